/* Batches around nodes and pairs: one subgraph for all of them, or one for each, side by side. */
#include <stdlib.h>

#include "loader/loader.h"
#include "sampler/hop.h"

/* What the sampler, the lists here and a gather's sorting hold for each, with room to grow. */
enum { NODE_WORKING_BYTES = 104, EDGE_WORKING_BYTES = 56, EDGE_COLUMN_BYTES = 56, EXAMPLE_WORKING_BYTES = 128 };

static const gnn_topology *topology_of(const gnn_maker *m)
{
    return &m->loader->graph.topology;
}

static bool has_columns(const gnn_loader *l, int relation)
{
    for (int c = 0; c < GNN_N_COLUMNS; c++)
        if (l->of_relation[relation][c].array) return true;
    return false;
}

static bool is_induced(const gnn_loader_options *o)
{
    return o->edges ? o->edges == GNN_EDGES_INDUCED : o->kind == GNN_LOAD_SUBGRAPH;
}

/* Lengthens a list, and returns where the new items go, or NULL after a failure, which *rc then has. */
static void *append(gnn_list *list, int64_t n, size_t size, gnn_status *rc, gnn_error *err)
{
    if (*rc || (*rc = gnn_buffer_extend(&list->memory, list->n, n, size, err))) return NULL;
    list->n += n;
    return (char *)list->memory.data + (size_t)(list->n - n) * size;
}

static gnn_status append_edges(gnn_maker *m, int r, gnn_error *err)
{
    const gnn_subgraph_edges *e = &m->subgraph.relations[r];
    const gnn_relation_ends *ends = &topology_of(m)->relations[r];
    int32_t n_src = (int32_t)m->nodes[ends->src_type].n, n_dst = (int32_t)m->nodes[ends->dst_type].n;
    gnn_status rc = GNN_OK;
    int32_t *src = append(&m->src[r], e->n, sizeof *src, &rc, err);
    int32_t *dst = append(&m->dst[r], e->n, sizeof *dst, &rc, err);
    for (int32_t i = 0; i < e->n && !rc; i++) src[i] = e->src[i] + n_src, dst[i] = e->dst[i] + n_dst;
    m->working_bytes += (size_t)e->n * EDGE_WORKING_BYTES;
    if (!has_columns(m->loader, r)) return rc;
    int64_t *positions = append(&m->positions[r], e->n, sizeof *positions, &rc, err);
    if (positions) memcpy(positions, e->positions, (size_t)e->n * sizeof *positions);
    m->working_bytes += (size_t)e->n * EDGE_COLUMN_BYTES;
    return rc;
}

/* Samples around examples [first, first + n), notes where their seeds are, and adds the subgraph to the lists. */
static gnn_status add_subgraph(gnn_maker *m, int64_t first, int64_t n, gnn_key key, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    const gnn_inputs *in = &l->inputs;
    const gnn_topology *t = topology_of(m);
    int n_each = in->are_pairs ? 2 : 1;
    gnn_request request = {(const gnn_node *)m->pairs.data + first * n_each, (int32_t)(n * n_each), .key = key};
    request.series_key = key;
    if (in->are_pairs && !l->options.keep_targets)
        request.excluded = (gnn_excluded){in->links.relation, (const gnn_pair *)m->pairs.data + first, (int32_t)n};
    gnn_status rc = gnn_subgraph_sample(
        m->sampler, &request, is_induced(&l->options) ? GNN_SUBGRAPH_INDUCED : GNN_SUBGRAPH_DRAWN, &m->subgraph, err);
    for (int32_t i = 0; i < request.n_seeds && !rc; i++)
        ((int64_t *)m->places.data)[first * n_each + i] =
            m->subgraph.seed_places[i] + m->nodes[in->are_pairs ? in->links.types[i % 2] : in->type].n;
    for (int type = 0; type < t->n_types && !rc; type++)
        if (m->nodes[type].n + m->subgraph.types[type].n > INT32_MAX)
            rc = gnn_fail(err, GNN_ERANGE, "a batch passes the limit of 2^31 nodes; lower --batch-size or --fanout");
    for (int r = 0; r < t->n_relations && !rc; r++) rc = append_edges(m, r, err);
    for (int type = 0; type < t->n_types && !rc; type++) {
        const gnn_subgraph_nodes *found = &m->subgraph.types[type];
        int64_t *rows = append(&m->nodes[type], found->n, sizeof *rows, &rc, err);
        for (int32_t i = 0; i < found->n && rows; i++) rows[i] = found->nodes[i] - t->first_of_type[type];
        m->working_bytes += (size_t)found->n * NODE_WORKING_BYTES;
    }
    return rc;
}

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Puts the inputs' nodes or pairs in m->pairs, and then the negatives. */
static gnn_status list_examples(gnn_maker *m, int64_t n_examples, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    const gnn_inputs *in = &l->inputs;
    int64_t *chosen = m->inputs.data, n = m->n_inputs;
    size_t size = in->are_pairs ? sizeof(gnn_pair) : sizeof(gnn_node);
    gnn_status rc = gnn_buffer_reserve(&m->pairs, (size_t)n_examples, size, err);
    if (!rc) rc = gnn_buffer_reserve(&m->places, (size_t)n_examples, 2 * sizeof(int64_t), err);
    if (rc) return rc;
    for (int64_t i = 0; i < n && in->items.data; i++)
        memcpy((char *)m->pairs.data + (size_t)i * size, (const char *)in->items.data + (size_t)chosen[i] * size, size);
    gnn_pair *pairs = m->pairs.data;
    if (!in->items.data) {
        qsort(chosen, (size_t)n, sizeof *chosen, ascending);
        rc = gnn_links_at(&in->links, m->reader, chosen, n, pairs, err);
    }
    gnn_key of_batch = gnn_key_fold(gnn_maker_key(m, GNN_FOR_NEGATIVES), (uint64_t)m->number);
    for (int64_t i = 0; i < n_examples - n && !rc; i++) {
        gnn_key key = gnn_key_fold(of_batch, (uint64_t)i);
        gnn_node src = l->options.triplets ? pairs[i / (int64_t)l->options.negatives.value].src
                                           : gnn_links_draw(&in->links, 0, key);
        pairs[n + i] = (gnn_pair){src, gnn_links_draw(&in->links, 1, key)};
    }
    return rc;
}

static gnn_status put_counts(gnn_maker *m, const char *name, gnn_owner_of owner, const int32_t *counts, int n,
                             gnn_error *err)
{
    int64_t wide[GNN_MAX_LAYERS + 1];
    for (int i = 0; i < n; i++) wide[i] = counts[i];
    return gnn_minibatch_put(m->batch, name, owner, wide, n, err);
}

static gnn_status sample_together(gnn_maker *m, int64_t n_examples, gnn_error *err)
{
    const gnn_topology *t = topology_of(m);
    int n_hops = m->loader->how.n_layers;
    gnn_key key = gnn_key_fold(gnn_maker_key(m, GNN_FOR_SAMPLING), (uint64_t)m->number);
    gnn_status rc = add_subgraph(m, 0, n_examples, key, err);
    for (int type = 0; type < t->n_types && !rc; type++)
        rc = put_counts(m, "num_sampled_nodes", GNN_FIELD_OF_TYPE(type), m->subgraph.types[type].n_by_hop, n_hops + 1,
                        err);
    for (int r = 0; r < t->n_relations && !rc && !is_induced(&m->loader->options); r++)
        rc = put_counts(m, "num_sampled_edges", GNN_FIELD_OF_RELATION(r), m->subgraph.relations[r].n_by_hop, n_hops,
                        err);
    return rc;
}

static gnn_status emit_membership(gnn_maker *m, int type, const int64_t *starts, int64_t n_examples, gnn_error *err)
{
    int64_t *of_node = NULL;
    gnn_status rc = gnn_minibatch_put(m->batch, "ptr", GNN_FIELD_OF_TYPE(type), starts, n_examples + 1, err);
    if (!rc)
        rc = gnn_minibatch_add(m->batch, "batch", GNN_FIELD_OF_TYPE(type), GNN_ELEMENT_I64, m->nodes[type].n,
                               GNN_VECTOR, &of_node, err);
    for (int64_t k = 0; k < n_examples && of_node; k++)
        for (int64_t i = starts[k]; i < starts[k + 1]; i++) of_node[i] = k;
    return rc;
}

static gnn_status sample_apart(gnn_maker *m, int64_t n_examples, gnn_error *err)
{
    const gnn_topology *t = topology_of(m);
    int64_t n_starts = n_examples + 1, n_all = n_starts * (t->n_types + t->n_relations);
    gnn_status rc = gnn_buffer_reserve(&m->ends, (size_t)n_all, sizeof(int64_t), err);
    if (rc) return rc;
    m->working_bytes += (size_t)n_all * sizeof(int64_t);
    int64_t *of_types = m->ends.data, *of_relations = of_types + n_starts * t->n_types;
    gnn_key key = gnn_key_fold(gnn_maker_key(m, GNN_FOR_SAMPLING), (uint64_t)m->number);
    for (int64_t k = 0; k <= n_examples && !rc; k++) {
        for (int type = 0; type < t->n_types; type++) of_types[type * n_starts + k] = m->nodes[type].n;
        for (int r = 0; r < t->n_relations; r++) of_relations[r * n_starts + k] = m->src[r].n;
        if (m->loader->is_stopping) rc = gnn_fail(err, GNN_ESTOPPED, "interrupted");
        else if (m->working_bytes > m->loader->plan.max_sampler_bytes)
            rc = gnn_fail(err, GNN_ENOMEM, "a batch's subgraphs do not fit in memory");
        else if (k < n_examples) rc = add_subgraph(m, k, 1, gnn_key_fold(key, (uint64_t)k), err);
        if (!rc) rc = gnn_progress(m->observer, "measuring batches", k, n_examples, err);
    }
    for (int type = 0; type < t->n_types && !rc; type++)
        rc = emit_membership(m, type, of_types + type * n_starts, n_examples, err);
    for (int r = 0; r < t->n_relations && !rc; r++)
        rc = gnn_minibatch_put(m->batch, "edge_ptr", GNN_FIELD_OF_RELATION(r), of_relations + r * n_starts, n_starts,
                               err);
    return rc;
}

static gnn_status emit_nodes(gnn_maker *m, int type, gnn_error *err)
{
    static const char *const masks[GNN_N_SPLITS] = {"train_mask", "val_mask", "test_mask"};
    const gnn_loader *l = m->loader;
    const gnn_column *columns = l->of_type[type];
    const int64_t *rows = m->nodes[type].memory.data, n = m->nodes[type].n;
    const uint8_t *splits = l->splits[type].data;
    gnn_owner_of owner = GNN_FIELD_OF_TYPE(type);
    gnn_status rc = gnn_ids_emit(m, type, "n_id", rows, n, err);
    if (!rc) rc = gnn_column_emit(m, &columns[GNN_COLUMN_FEATURES], "x", owner, rows, n, err);
    if (!rc) rc = gnn_column_emit(m, &columns[GNN_COLUMN_LABELS], "y", owner, rows, n, err);
    for (int k = 0; k < GNN_N_SPLITS && splits && !rc; k++) {
        uint8_t *mask;
        rc = gnn_minibatch_add(m->batch, masks[k], owner, GNN_ELEMENT_BOOL, n, GNN_VECTOR, &mask, err);
        for (int64_t i = 0; i < n && mask; i++) mask[i] = splits[rows[i]] >> k & 1;
    }
    return rc;
}

static gnn_status emit_edges(gnn_maker *m, int r, gnn_error *err)
{
    const gnn_column *columns = m->loader->of_relation[r];
    const int32_t *src = m->src[r].memory.data, *dst = m->dst[r].memory.data;
    const int64_t *positions = m->positions[r].memory.data, *ids = positions, n = m->src[r].n;
    gnn_owner_of owner = GNN_FIELD_OF_RELATION(r);
    int64_t *index, *times = NULL;
    gnn_status rc = gnn_minibatch_add(m->batch, "edge_index", owner, GNN_ELEMENT_I64, 2, n, &index, err);
    for (int64_t i = 0; i < n && index; i++) index[i] = src[i], index[n + i] = dst[i];
    if (!rc) rc = gnn_column_emit(m, &columns[GNN_COLUMN_IDS], "e_id", owner, positions, n, err);
    if (!rc && index && columns[GNN_COLUMN_IDS].array) ids = m->batch->fields[m->batch->n_fields - 1].data;
    if (!rc) rc = gnn_column_emit(m, &columns[GNN_COLUMN_FEATURES], "edge_attr", owner, ids, n, err);
    if (!rc) rc = gnn_column_emit(m, &columns[GNN_COLUMN_LABELS], "edge_y", owner, ids, n, err);
    if (!rc) rc = gnn_column_emit(m, &columns[GNN_COLUMN_WEIGHTS], "edge_weight", owner, positions, n, err);
    if (!rc && columns[GNN_COLUMN_TIMES].array) rc = gnn_times_add(m, r, "edge_time", owner, n, &times, err);
    if (times) rc = gnn_column_gather(m, &columns[GNN_COLUMN_TIMES], positions, n, times, err);
    if (times) gnn_times_convert(m, r, times, n);
    return rc;
}

/* Adds where one end of the pairs from `first` on is. */
static gnn_status emit_end(gnn_maker *m, const char *name, int end, int64_t first, int64_t n, int64_t width,
                           gnn_error *err)
{
    int64_t *out;
    gnn_status rc = gnn_minibatch_add(m->batch, name, GNN_FIELD_OF_TYPE(m->loader->inputs.links.types[end]),
                                      GNN_ELEMENT_I64, n, width > 1 ? width : GNN_VECTOR, &out, err);
    for (int64_t i = 0; i < n * width && out; i++) out[i] = ((const int64_t *)m->places.data)[2 * (first + i) + end];
    return rc;
}

static gnn_status emit_pairs(gnn_maker *m, int64_t n_examples, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    gnn_owner_of owner = GNN_FIELD_OF_RELATION(l->inputs.links.relation);
    int64_t n = m->n_inputs, *index;
    gnn_status rc = gnn_minibatch_put(m->batch, "input_id", owner, m->inputs.data, n, err);
    if (rc) return rc;
    if (l->options.triplets) {
        rc = emit_end(m, "src_index", 0, 0, n, 1, err);
        if (!rc) rc = emit_end(m, "dst_pos_index", 1, 0, n, 1, err);
        return rc ? rc : emit_end(m, "dst_neg_index", 1, n, n, (int64_t)l->options.negatives.value, err);
    }
    rc = gnn_minibatch_add(m->batch, "edge_label_index", owner, GNN_ELEMENT_I64, 2, n_examples, &index, err);
    for (int64_t i = 0; i < 2 * n_examples && index; i++)
        index[i % 2 * n_examples + i / 2] = ((const int64_t *)m->places.data)[i];
    if (rc || n_examples == n) return rc;
    float *labels;
    rc = gnn_minibatch_add(m->batch, "edge_label", owner, GNN_ELEMENT_F32, n_examples, GNN_VECTOR, &labels, err);
    for (int64_t i = 0; i < n_examples && labels; i++) labels[i] = i < n;
    return rc;
}

static gnn_status emit_seeds(gnn_maker *m, gnn_error *err)
{
    const gnn_inputs *in = &m->loader->inputs;
    gnn_owner_of owner = GNN_FIELD_OF_TYPE(in->type);
    int64_t *chosen = m->inputs.data;
    for (int64_t i = 0; i < m->n_inputs && in->ranks.data; i++)
        chosen[i] = ((const uint32_t *)in->ranks.data)[chosen[i]];
    gnn_status rc = gnn_minibatch_put(m->batch, "input_id", owner, chosen, m->n_inputs, err);
    if (rc || m->loader->options.kind != GNN_LOAD_SUBGRAPH) return rc;
    return gnn_minibatch_put(m->batch, "root_index", owner, m->places.data, m->n_inputs, err);
}

gnn_status gnn_graphs_make(gnn_maker *m, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    const gnn_topology *t = topology_of(m);
    for (int type = 0; type < t->n_types; type++) m->nodes[type].n = 0;
    for (int r = 0; r < t->n_relations; r++) m->src[r].n = m->dst[r].n = m->positions[r].n = 0;
    int64_t n_examples = m->n_inputs + gnn_negative_count(l, m->n_inputs);
    m->working_bytes = (size_t)n_examples * EXAMPLE_WORKING_BYTES;
    gnn_status rc = list_examples(m, n_examples, err);
    if (!rc) rc = (l->options.kind == GNN_LOAD_SUBGRAPH ? sample_apart : sample_together)(m, n_examples, err);
    m->working_bytes += gnn_node_set_bytes(l->graph.n_nodes) + GNN_SCAN_BYTES;
    for (int type = 0; type < t->n_types && !rc; type++) rc = emit_nodes(m, type, err);
    for (int r = 0; r < t->n_relations && !rc; r++) rc = emit_edges(m, r, err);
    if (rc) return rc;
    return l->inputs.are_pairs ? emit_pairs(m, n_examples, err) : emit_seeds(m, err);
}
