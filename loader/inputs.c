/* Finds what an epoch goes through: the caller's nodes or pairs, a mask, a split, or everything. */
#include <inttypes.h>
#include <stdio.h>

#include "loader/loader.h"

enum { TEXTS_AT_ONCE = 1 << 16, TEXT_SEARCH_BYTES = 128, IDS_PER_REPORT = 1 << 18 };

const char *const gnn_split_names[GNN_N_SPLITS] = {GNN_TRAIN, GNN_VALID, GNN_TEST};

typedef struct finding {
    gnn_loader *loader;
    gnn_inputs *inputs;
    gnn_reader *reader;
    const gnn_observer *observer;
    const gnn_field *nodes, *mask, *ends[2];
} finding;

static int64_t count_nodes(const gnn_loader *l, int type)
{
    return gnn_store_type(l->store, type)->n_nodes;
}

static gnn_status load(const gnn_array *a, gnn_reader *r, gnn_buffer *out, gnn_error *err)
{
    int64_t n = gnn_array_describe(a)->n_rows;
    gnn_status rc = gnn_buffer_alloc(out, (size_t)n, gnn_array_row_bytes(a), err);
    return rc ? rc : gnn_array_load(r, a, 0, n, out->data, err);
}

/* Loads a list of a type's nodes, which can then serve as indices. */
static gnn_status load_nodes(const gnn_loader *l, gnn_reader *r, int type, const char *name, gnn_buffer *out,
                             gnn_error *err)
{
    const gnn_array *a = gnn_store_array(l->store, GNN_OF_TYPE, type, name);
    gnn_status rc = load(a, r, out, err);
    for (int64_t i = 0, n = gnn_array_describe(a)->n_rows, end = count_nodes(l, type); i < n && !rc; i++)
        if (((const gnn_node *)out->data)[i] >= end)
            rc = gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: row %" PRId64 " of %s is out of range",
                          l->graph.path, i, name);
    return rc;
}

gnn_status gnn_splits_load(gnn_loader *l, gnn_reader *r, gnn_error *err)
{
    gnn_buffer nodes = {0};
    gnn_status rc = GNN_OK;
    for (int type = 0; type < l->graph.topology.n_types; type++)
        for (int k = 0; k < GNN_N_SPLITS && !rc; k++) {
            const gnn_array *a = gnn_store_array(l->store, GNN_OF_TYPE, type, gnn_split_names[k]);
            if (!a) continue;
            if (!l->splits[type].data) rc = gnn_buffer_alloc(&l->splits[type], (size_t)count_nodes(l, type), 1, err);
            if (!rc) rc = load_nodes(l, r, type, gnn_split_names[k], &nodes, err);
            for (int64_t i = 0, n = gnn_array_describe(a)->n_rows; i < n && !rc; i++)
                ((uint8_t *)l->splits[type].data)[((const gnn_node *)nodes.data)[i]] |= 1 << k;
        }
    gnn_buffer_free(&nodes);
    return rc;
}

static gnn_status fail_unknown(const finding *f, const gnn_field *ids, int type, int64_t i, const char *id,
                               gnn_error *err)
{
    const gnn_graph *g = &f->loader->graph;
    return gnn_fail(err, GNN_ERANGE, "%s[%" PRId64 "] is '%.200s', and %s has no %s of that id", ids->name, i, id,
                    g->path, g->topology.n_types > 1 ? g->topology.type_names[type] : "node");
}

/* The rank of an id, or -1. Ids are mostly 0, 1, 2 and so on, so that is tried first. */
static int64_t find_rank(const int64_t *ids, const gnn_node *by_id, int64_t n, int64_t id)
{
    if (id >= 0 && id < n && ids[by_id[id]] == id) return id;
    for (int64_t low = 0, high = n; low < high;) {
        int64_t middle = (low + high) / 2;
        if (ids[by_id[middle]] == id) return middle;
        if (ids[by_id[middle]] < id) low = middle + 1;
        else high = middle;
    }
    return -1;
}

/* Lists of pairs are far longer than the nodes are many, so integers are searched in memory. */
static gnn_status find_integers(const finding *f, const gnn_field *given, int type, gnn_node *out, int stride,
                                gnn_error *err)
{
    const gnn_loader *l = f->loader;
    if (gnn_ids_are_text(l->store, type) && given->shape[0])
        return gnn_fail(err, GNN_EUSAGE, "%s has integers, but the ids of %s are text", given->name, l->graph.path);
    gnn_buffer ids = {0}, by_id = {0};
    gnn_status rc = load(gnn_store_array(l->store, GNN_OF_TYPE, type, GNN_IDS), f->reader, &ids, err);
    if (!rc) rc = load_nodes(l, f->reader, type, GNN_BY_ID, &by_id, err);
    f->inputs->passing_bytes = (size_t)gnn_max(f->inputs->passing_bytes, ids.capacity + by_id.capacity);
    for (int64_t i = 0, n_nodes = count_nodes(l, type); i < given->shape[0] && !rc; i++) {
        int64_t id = ((const int64_t *)given->data)[i], rank = find_rank(ids.data, by_id.data, n_nodes, id);
        if (rank < 0) {
            char text[24];
            snprintf(text, sizeof text, "%" PRId64, id);
            rc = fail_unknown(f, given, type, i, text, err);
            break;
        }
        out[i * stride] = ((const gnn_node *)by_id.data)[rank] + (gnn_node)l->graph.topology.first_of_type[type];
        if (i % IDS_PER_REPORT == 0) rc = gnn_progress(f->observer, "finding inputs", i, given->shape[0], err);
    }
    gnn_buffer_free(&ids);
    gnn_buffer_free(&by_id);
    return rc;
}

static gnn_status find_texts(const finding *f, const gnn_field *given, int type, gnn_node *out, int stride,
                             gnn_error *err)
{
    gnn_buffer room = {0};
    gnn_status rc = gnn_buffer_alloc(&room, TEXTS_AT_ONCE, sizeof(int64_t) + sizeof(char *), err);
    if (rc) return rc;
    int64_t *nodes = room.data;
    const char **texts = (const char **)(nodes + TEXTS_AT_ONCE);
    size_t at = 0;
    f->inputs->passing_bytes = (size_t)gnn_max(f->inputs->passing_bytes, TEXTS_AT_ONCE * TEXT_SEARCH_BYTES);
    for (int64_t first = 0; first < given->shape[0] && !rc; first += TEXTS_AT_ONCE) {
        int64_t n = gnn_min(TEXTS_AT_ONCE, given->shape[0] - first);
        for (int64_t i = 0; i < n && !rc; i++) {
            texts[i] = (const char *)given->data + at;
            at += strnlen(texts[i], given->bytes - at) + 1;
            if (at > given->bytes)
                rc = gnn_fail(err, GNN_EUSAGE, "%s has fewer texts than its shape says", given->name);
        }
        if (!rc) rc = gnn_nodes_of_ids(f->reader, type, texts, n, nodes, err);
        for (int64_t i = 0; i < n && !rc; i++)
            if (nodes[i] == GNN_UNKNOWN_NODE) rc = fail_unknown(f, given, type, first + i, texts[i], err);
            else out[(first + i) * stride] = (gnn_node)(nodes[i] + f->loader->graph.topology.first_of_type[type]);
        if (!rc) rc = gnn_progress(f->observer, "finding inputs", first + n, given->shape[0], err);
    }
    gnn_buffer_free(&room);
    return rc;
}

static gnn_status find_ids(const finding *f, const gnn_field *given, int type, gnn_node *out, int stride,
                           gnn_error *err)
{
    return (given->element == GNN_ELEMENT_TEXT ? find_texts : find_integers)(f, given, type, out, stride, err);
}

/* A batch's first rows are its seeds, and a node has one row. */
static gnn_status refuse_repeats(const finding *f, gnn_error *err)
{
    const gnn_node *nodes = f->inputs->items.data;
    gnn_buffer marks = {0};
    gnn_status rc = gnn_buffer_alloc(&marks, (size_t)f->loader->graph.n_nodes / 8 + 1, 1, err);
    uint8_t *seen = marks.data;
    for (int64_t i = 0, first = 0; i < f->inputs->n && !rc; i++) {
        bool repeats = seen[nodes[i] / 8] >> nodes[i] % 8 & 1;
        seen[nodes[i] / 8] |= 1 << nodes[i] % 8;
        if (!repeats) continue;
        while (nodes[first] != nodes[i]) first++;
        rc = gnn_fail(err, GNN_EINPUT, "nodes[%" PRId64 "] repeats nodes[%" PRId64 "]; list each node once", i, first);
    }
    gnn_buffer_free(&marks);
    return rc;
}

/* The split's number, or GNN_N_SPLITS if there is none of that name. */
static int find_split(const char *name)
{
    int k = 0;
    while (k < GNN_N_SPLITS && strcmp(name, gnn_split_names[k]) != 0) k++;
    return k;
}

/* Without a name, it is the only type, or the only one with the split. */
static gnn_status choose_type(const finding *f, gnn_error *err)
{
    const gnn_loader *l = f->loader;
    const gnn_topology *t = &l->graph.topology;
    const char *name = l->options.type, *split = l->options.split;
    char names[600] = "";
    int n = 0;
    for (int type = 0; type < t->n_types; type++) {
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", type ? "|" : "", t->type_names[type]);
        if (name ? !strcmp(name, t->type_names[type])
                 : t->n_types == 1 || (split && gnn_store_array(l->store, GNN_OF_TYPE, type, split)))
            f->inputs->type = type, n++;
    }
    if (n == 1) return GNN_OK;
    if (name) return gnn_fail(err, GNN_EUSAGE, "--type: %s has no type '%s', only %s", l->graph.path, name, names);
    return gnn_fail(err, GNN_EUSAGE, "%s: name the type of the input nodes, one of %s", l->graph.path, names);
}

/* Takes the nodes of a mask, of a split or all, in the order of their ids. */
static gnn_status select_nodes(const finding *f, gnn_error *err)
{
    const gnn_loader *l = f->loader;
    gnn_inputs *in = f->inputs;
    const char *split = l->options.split;
    int64_t n_nodes = count_nodes(l, in->type);
    int k = split ? find_split(split) : 0;
    if (split && (k == GNN_N_SPLITS || !gnn_store_array(l->store, GNN_OF_TYPE, in->type, split)))
        return gnn_fail(err, GNN_EUSAGE, "--split: %s has no split '%s' of these nodes", l->graph.path, split);
    if (f->mask && f->mask->shape[0] != n_nodes)
        return gnn_fail(err, GNN_EINPUT, "the mask has %" PRId64 " entries, and %s has %" PRId64 " such nodes",
                        f->mask->shape[0], l->graph.path, n_nodes);
    gnn_status rc = load_nodes(l, f->reader, in->type, GNN_BY_ID, &in->items, err);
    if (!rc) rc = gnn_buffer_alloc(&in->ranks, (size_t)n_nodes, sizeof(uint32_t), err);
    gnn_node *nodes = in->items.data;
    for (int64_t rank = 0; rank < n_nodes && !rc; rank++) {
        if (f->mask && !((const uint8_t *)f->mask->data)[rank]) continue;
        if (split && !(((const uint8_t *)l->splits[in->type].data)[nodes[rank]] >> k & 1)) continue;
        ((uint32_t *)in->ranks.data)[in->n] = (uint32_t)rank;
        nodes[in->n++] = nodes[rank] + (gnn_node)l->graph.topology.first_of_type[in->type];
    }
    return rc;
}

static gnn_status find_nodes(const finding *f, gnn_error *err)
{
    gnn_inputs *in = f->inputs;
    gnn_status rc = choose_type(f, err);
    if (rc || !f->nodes) return rc ? rc : select_nodes(f, err);
    in->n = f->nodes->shape[0];
    rc = gnn_buffer_alloc(&in->items, (size_t)in->n, sizeof(gnn_node), err);
    if (!rc) rc = find_ids(f, f->nodes, in->type, in->items.data, 1, err);
    return rc || f->loader->options.kind != GNN_LOAD_NODE ? rc : refuse_repeats(f, err);
}

static gnn_status load_held_out(const finding *f, const char *split, gnn_error *err)
{
    static const char *const arrays[][2] = {{GNN_VALID, GNN_VALID_EDGES},
                                            {GNN_TEST, GNN_TEST_EDGES},
                                            {GNN_VALID_NEGATIVES, GNN_VALID_NEGATIVES},
                                            {GNN_TEST_NEGATIVES, GNN_TEST_NEGATIVES}};
    gnn_inputs *in = f->inputs;
    const gnn_array *a = NULL;
    for (size_t i = 0; i < GNN_COUNT_OF(arrays); i++)
        if (!strcmp(split, arrays[i][0]))
            a = gnn_store_array(f->loader->store, GNN_OF_RELATION, in->links.relation, arrays[i][1]);
    if (!a)
        return gnn_fail(err, GNN_EUSAGE, "--split: %s holds out no '%s' pairs of %s; see --holdout of gnn-ingest",
                        f->loader->graph.path, split, in->links.name.text);
    in->n = gnn_array_describe(a)->n_rows;
    gnn_status rc = load(a, f->reader, &in->items, err);
    for (int64_t i = 0; i < 2 * in->n && !rc; i++)
        rc = gnn_links_adopt(&in->links, (int)(i % 2), (gnn_node *)in->items.data + i, err);
    return rc;
}

static gnn_status find_pairs(const finding *f, gnn_error *err)
{
    const gnn_loader *l = f->loader;
    gnn_inputs *in = f->inputs;
    const char *split = l->options.split;
    gnn_status rc = gnn_links_open(&in->links, &l->graph, l->options.relation, err);
    if (rc) return rc;
    if (split && l->graph.relations[in->links.relation].in_time_order)
        return gnn_fail(err, GNN_EUSAGE, "--split: the graph of %s has its held-out events too; use a temporal loader",
                        l->graph.path);
    if (split && strcmp(split, GNN_TRAIN) != 0) return load_held_out(f, split, err);
    in->n = f->ends[0] ? f->ends[0]->shape[0] : in->links.n_edges;
    if (!f->ends[0]) return GNN_OK;
    rc = gnn_buffer_alloc(&in->items, (size_t)in->n, sizeof(gnn_pair), err);
    for (int end = 0; end < 2 && !rc; end++)
        rc = find_ids(f, f->ends[end], in->links.types[end], (gnn_node *)in->items.data + end, 2, err);
    return rc;
}

static gnn_status find_events(const finding *f, gnn_error *err)
{
    const gnn_timeline *t = &f->loader->timeline;
    const char *split = f->loader->options.split;
    int k = split ? find_split(split) : 0;
    if (k == GNN_N_SPLITS) return gnn_fail(err, GNN_EUSAGE, "--split: expected train, valid or test, not '%s'", split);
    f->inputs->first_event = t->bounds[k];
    f->inputs->n = split ? t->bounds[k + 1] - t->bounds[k] : t->n_events;
    if (!(f->loader->options.negatives.value > 0)) return GNN_OK;
    f->inputs->passing_bytes = (size_t)gnn_min(t->n_events * (int64_t)sizeof(gnn_pair), GNN_TIMELINE_SCAN_BYTES);
    return gnn_negatives_open(&f->loader->negatives, t, f->reader, true, f->observer, err);
}

static gnn_status accept_field(finding *f, const gnn_field *given, gnn_error *err)
{
    const char *name = given->name ? given->name : "";
    const gnn_field **slot = !strcmp(name, "nodes")  ? &f->nodes
                             : !strcmp(name, "mask") ? &f->mask
                             : !strcmp(name, "src")  ? &f->ends[0]
                             : !strcmp(name, "dst")  ? &f->ends[1]
                                                     : NULL;
    if (!slot || *slot)
        return gnn_fail(err, GNN_EUSAGE, "unexpected input '%s'; give nodes, a mask, or src and dst", name);
    *slot = given;
    bool is_mask = slot == &f->mask, is_text = !is_mask && given->element == GNN_ELEMENT_TEXT;
    if (given->n_dims != 1 || given->shape[0] < 0 ||
        (!is_text && given->element != (is_mask ? GNN_ELEMENT_BOOL : GNN_ELEMENT_I64)))
        return gnn_fail(err, GNN_EUSAGE, "the input %s must be a vector of %s", name,
                        is_mask ? "booleans" : "64-bit integers or texts");
    if ((given->shape[0] && !given->data) || given->bytes / (is_mask || is_text ? 1 : 8) < (size_t)given->shape[0])
        return gnn_fail(err, GNN_EUSAGE, "the input %s has fewer bytes than its shape needs", name);
    return GNN_OK;
}

gnn_status gnn_inputs_find(gnn_loader *l, gnn_reader *r, const gnn_field *given, int32_t n_given,
                           const gnn_observer *observer, gnn_error *err)
{
    const gnn_loader_options *o = &l->options;
    finding f = {l, &l->inputs, r, .observer = observer};
    gnn_status rc = GNN_OK;
    for (int32_t i = 0; i < n_given && !rc; i++) rc = accept_field(&f, &given[i], err);
    if (rc) return rc;
    if ((f.ends[0] || f.ends[1]) && (!f.ends[0] || !f.ends[1] || f.ends[0]->shape[0] != f.ends[1]->shape[0]))
        return gnn_fail(err, GNN_EUSAGE, "the inputs src and dst come together, and are equally long");
    if (!!f.nodes + !!f.mask + !!f.ends[0] + !!o->split > 1)
        return gnn_fail(err, GNN_EUSAGE, "give only one of nodes, a mask, pairs and --split");
    if (o->kind == GNN_LOAD_TEMPORAL)
        return n_given > 0 ? gnn_fail(err, GNN_EUSAGE, "a temporal loader takes --split, and no inputs")
                           : find_events(&f, err);
    bool of_pairs = f.ends[0] || o->pairs || o->relation || o->kind == GNN_LOAD_LINK || o->negatives.value > 0;
    if (of_pairs && (f.nodes || f.mask || o->type || o->kind == GNN_LOAD_NODE))
        return gnn_fail(err, GNN_EUSAGE,
                        "nodes, a mask and --type are for loaders of nodes; pairs, --relation and "
                        "--negatives for those of links");
    l->inputs.are_pairs = of_pairs;
    return of_pairs ? find_pairs(&f, err) : find_nodes(&f, err);
}
