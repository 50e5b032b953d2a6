/* Batches of events, with negatives and the past of each end. That past is a tree for each root, as a node that comes
 * twice has two pasts, and the later one would give the earlier event away. The roots are the sources, the destinations
 * and the negatives; each hop's nodes follow, and past event i leads from node n_roots + i. */
#include "loader/loader.h"

enum { NODE_WORKING_BYTES = 96 };

static double count_most_nodes(const gnn_loader *l, int64_t n_events)
{
    double n_last = (double)(2 * n_events + gnn_negative_count(l, n_events)), n = n_last;
    for (int hop = 0; hop < l->how.n_layers; hop++) n += n_last *= l->how.fanout[hop];
    return n;
}

double gnn_events_most_nodes(const gnn_loader *l)
{
    return count_most_nodes(l, gnn_min(l->options.batch_size, l->inputs.n));
}

/* Each array has an entry for each node, though a root has no event and no parent. */
typedef struct forest {
    int64_t n_roots, n_nodes;
    gnn_node *nodes;
    int64_t *times, *events, *parents, *rows;
    int64_t n_by_hop[GNN_MAX_LAYERS + 1];
} forest;

static gnn_status plant(gnn_maker *m, forest *f, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    const gnn_timeline *t = &l->timeline;
    const int64_t n = m->n_inputs, n_negatives = gnn_negative_count(l, n);
    size_t most = (size_t)count_most_nodes(l, n);
    gnn_buffer *buffers[] = {&m->pairs, &m->times, &m->events, &m->places, &m->rows, &m->offsets};
    gnn_status rc = GNN_OK;
    for (size_t i = 0; i < GNN_COUNT_OF(buffers) && !rc; i++)
        rc = gnn_buffer_reserve(buffers[i], most + 1, sizeof(int64_t), err);
    if (rc) return rc;
    int64_t n_roots = 2 * n + n_negatives;
    *f = (forest){n_roots,        n_roots,        m->pairs.data, m->times.data,
                  m->events.data, m->places.data, m->rows.data,  {n_roots}};
    m->working_bytes = most * NODE_WORKING_BYTES + gnn_temporal_sampler_bytes((int64_t)most, (int64_t)most);
    for (int64_t i = 0; i < n; i++) ((int64_t *)m->inputs.data)[i] += l->inputs.first_event;
    rc = gnn_timeline_events(t, m->reader, *(const int64_t *)m->inputs.data, n, f->nodes, f->nodes + n, f->times, err);
    if (rc) return rc;
    gnn_key key = gnn_negatives_key((uint64_t)l->options.seed, m->epoch);
    for (int64_t i = 0; i < n_negatives; i++) {
        int64_t event = ((const int64_t *)m->inputs.data)[i % n];
        f->nodes[2 * n + i] = gnn_negative(&l->negatives, event < t->bounds[1], key, event, (int32_t)(i / n));
    }
    for (int64_t i = n; i < n_roots; i++) f->times[i] = f->times[i - n];
    return GNN_OK;
}

static gnn_status grow(gnn_maker *m, forest *f, int hop, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    int64_t end = f->n_nodes, first = end - f->n_by_hop[hop];
    gnn_hop_rule rule = {l->how.fanout[hop], l->options.uniform_past,
                         .key = gnn_key_fold(gnn_maker_key(m, GNN_FOR_SAMPLING), (uint64_t)hop)};
    gnn_hop found = {m->offsets.data, f->nodes + end, f->times + end, f->events + end};
    gnn_status rc = gnn_temporal_sample(m->temporal_sampler, &rule, f->nodes + first, f->times + first,
                                        (int32_t)(end - first), &found, err);
    if (rc) return rc;
    for (int64_t i = 0; i < end - first; i++)
        for (int32_t e = found.offsets[i]; e < found.offsets[i + 1]; e++) f->parents[end + e] = first + i;
    f->n_nodes += f->n_by_hop[hop + 1] = found.offsets[end - first];
    return GNN_OK;
}

/* Lists in f->rows those of n nodes that are of one type, and returns how many. */
static int64_t list_rows(const gnn_timeline *t, const forest *f, int type, const gnn_node *nodes, int64_t n)
{
    int64_t n_rows = 0;
    for (int64_t i = 0; i < n; i++)
        if (gnn_timeline_type(t, nodes[i]) == type) f->rows[n_rows++] = nodes[i] - t->first_of_type[type];
    return n_rows;
}

static gnn_status emit_end(gnn_maker *m, const forest *f, const char *name, int type, int64_t first, int64_t n,
                           gnn_error *err)
{
    return gnn_ids_emit(m, type, name, f->rows, list_rows(&m->loader->timeline, f, type, f->nodes + first, n), err);
}

/* Ids of both types in one field: as text if either type's are. */
static gnn_status emit_past_texts(gnn_maker *m, const forest *f, gnn_error *err)
{
    const gnn_timeline *t = &m->loader->timeline;
    int64_t bytes = 0, n_used[2] = {0};
    gnn_status rc = GNN_OK;
    for (int type = 0; type < t->n_types && !rc; type++) {
        int64_t n = list_rows(t, f, type, f->nodes, f->n_nodes);
        gnn_node *own = m->offsets.data;
        for (int64_t i = 0; i < n; i++) own[i] = (gnn_node)f->rows[i];
        rc = gnn_ids_of_nodes(m->reader, type, own, n, &m->texts[type], err);
        for (int64_t i = 0; i < n && !rc; i++) bytes += (int64_t)strlen(gnn_text_at(&m->texts[type], i)) + 1;
    }
    m->working_bytes += (size_t)(64 * f->n_nodes + bytes);
    char *out = NULL;
    if (!rc)
        rc = gnn_minibatch_add(m->batch, "past_n_id", GNN_FIELD_OF_ALL, GNN_ELEMENT_TEXT, f->n_nodes, bytes, &out, err);
    for (int64_t i = 0; i < f->n_nodes && out; i++) {
        int type = gnn_timeline_type(t, f->nodes[i]);
        out = stpcpy(out, gnn_text_at(&m->texts[type], n_used[type]++)) + 1;
    }
    return rc;
}

static gnn_status emit_past_ids(gnn_maker *m, const forest *f, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    const gnn_timeline *t = &l->timeline;
    if (gnn_ids_are_text(l->store, t->src_type) || gnn_ids_are_text(l->store, t->dst_type))
        return emit_past_texts(m, f, err);
    int64_t *out, *ids = m->offsets.data;
    gnn_status rc =
        gnn_minibatch_add(m->batch, "past_n_id", GNN_FIELD_OF_ALL, GNN_ELEMENT_I64, f->n_nodes, GNN_VECTOR, &out, err);
    for (int type = 0; type < t->n_types && out && !rc; type++) {
        int64_t n = list_rows(t, f, type, f->nodes, f->n_nodes);
        rc = gnn_column_gather(m, &l->of_type[type][GNN_COLUMN_IDS], f->rows, n, ids, err);
        for (int64_t i = 0, k = 0; i < f->n_nodes; i++)
            if (gnn_timeline_type(t, f->nodes[i]) == type) out[i] = ids[k++];
    }
    return rc;
}

static gnn_status emit_times(gnn_maker *m, const char *name, const int64_t *times, int64_t n, gnn_error *err)
{
    int64_t *out;
    gnn_status rc = gnn_times_add(m, m->loader->timeline.relation, name, GNN_FIELD_OF_ALL, n, &out, err);
    if (out) gnn_times_convert(m, m->loader->timeline.relation, memcpy(out, times, (size_t)n * sizeof *out), n);
    return rc;
}

static gnn_status emit_messages(gnn_maker *m, const char *name, const int64_t *events, int64_t n, gnn_error *err)
{
    const gnn_timeline *t = &m->loader->timeline;
    if (!t->n_event_features) return GNN_OK;
    float *out;
    gnn_status rc =
        gnn_minibatch_add(m->batch, name, GNN_FIELD_OF_ALL, GNN_ELEMENT_F32, n, t->n_event_features, &out, err);
    return out ? gnn_timeline_event_features(t, m->reader, events, n, out, &(int64_t){0}, err) : rc;
}

static gnn_status emit_past_nodes(gnn_maker *m, const forest *f, gnn_error *err)
{
    const gnn_timeline *t = &m->loader->timeline;
    gnn_minibatch *b = m->batch;
    int64_t *types = NULL, n = f->n_nodes;
    float *x = NULL;
    gnn_status rc = emit_past_ids(m, f, err);
    if (!rc) rc = emit_times(m, "past_node_time", f->times, n, err);
    if (!rc && t->n_types > 1)
        rc = gnn_minibatch_add(b, "past_node_type", GNN_FIELD_OF_ALL, GNN_ELEMENT_I64, n, GNN_VECTOR, &types, err);
    for (int64_t i = 0; i < n && types; i++) types[i] = gnn_timeline_type(t, f->nodes[i]);
    if (!rc && t->n_node_features)
        rc = gnn_minibatch_add(b, "past_x", GNN_FIELD_OF_ALL, GNN_ELEMENT_F32, n, t->n_node_features, &x, err);
    return x ? gnn_timeline_node_features(t, m->reader, f->nodes, n, x, &(int64_t){0}, err) : rc;
}

static gnn_status emit_past_events(gnn_maker *m, const forest *f, gnn_error *err)
{
    gnn_minibatch *b = m->batch;
    int n_hops = m->loader->how.n_layers;
    int64_t first = f->n_roots, n = f->n_nodes - first, *index;
    gnn_status rc = gnn_minibatch_add(b, "past_edge_index", GNN_FIELD_OF_ALL, GNN_ELEMENT_I64, 2, n, &index, err);
    for (int64_t i = 0; i < n && index; i++) index[i] = first + i, index[n + i] = f->parents[first + i];
    if (!rc) rc = gnn_minibatch_put(b, "past_e_id", GNN_FIELD_OF_ALL, f->events + first, n, err);
    if (!rc) rc = emit_times(m, "past_t", f->times + first, n, err);
    if (!rc) rc = emit_messages(m, "past_msg", f->events + first, n, err);
    if (!rc) rc = gnn_minibatch_put(b, "past_num_sampled_nodes", GNN_FIELD_OF_ALL, f->n_by_hop, n_hops + 1, err);
    return rc ? rc : gnn_minibatch_put(b, "past_num_sampled_edges", GNN_FIELD_OF_ALL, f->n_by_hop + 1, n_hops, err);
}

/* The past grows as an epoch goes on, so a plan counts on the fullest there can be. */
static void fill_up(const gnn_maker *m, forest *f)
{
    f->n_nodes = (int64_t)count_most_nodes(m->loader, m->n_inputs);
    for (int64_t i = f->n_roots; i < f->n_nodes; i++) f->nodes[i] = f->nodes[i - f->n_roots];
}

gnn_status gnn_events_make(gnn_maker *m, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    const gnn_timeline *t = &l->timeline;
    const int64_t n = m->n_inputs, *events = m->inputs.data;
    forest f;
    gnn_status rc = plant(m, &f, err);
    if (!rc) rc = emit_end(m, &f, "src", t->src_type, 0, n, err);
    if (!rc) rc = emit_end(m, &f, "dst", t->dst_type, n, n, err);
    if (!rc && l->options.negatives.value > 0)
        rc = emit_end(m, &f, "neg_dst", t->dst_type, 2 * n, f.n_roots - 2 * n, err);
    if (!rc) rc = emit_times(m, "t", f.times, n, err);
    if (!rc) rc = gnn_minibatch_put(m->batch, "e_id", GNN_FIELD_OF_ALL, events, n, err);
    if (!rc) rc = emit_messages(m, "msg", events, n, err);
    if (!rc)
        rc = gnn_column_emit(m, &l->of_relation[t->relation][GNN_COLUMN_LABELS], "y", GNN_FIELD_OF_ALL, events, n, err);
    if (rc || !l->how.n_layers) return rc;
    if (m->batch->only_counts) fill_up(m, &f);
    for (int hop = 0; hop < l->how.n_layers && !m->batch->only_counts && !rc; hop++) rc = grow(m, &f, hop, err);
    if (!rc) rc = emit_past_nodes(m, &f, err);
    return rc ? rc : emit_past_events(m, &f, err);
}
