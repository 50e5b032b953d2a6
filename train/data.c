#include "train/data.h"

#include <inttypes.h>

#include "store/names.h"

static const char *const part_names[GNN_N_PARTS] = {GNN_TRAIN, GNN_VALID, GNN_TEST};

static const gnn_array *node_array(const gnn_data *d, const char *name)
{
    return gnn_store_array(d->store, GNN_OF_TYPE, 0, name);
}

static const gnn_array *edge_array(const gnn_data *d, const char *name)
{
    return gnn_store_array(d->store, GNN_OF_RELATION, 0, name);
}

static const gnn_array *label_array(const gnn_data *d)
{
    return node_array(d, d->label_kind == GNN_LABELS_CLASSES ? GNN_LABELS : GNN_TARGETS);
}

static gnn_status read_schema(gnn_data *d, gnn_error *err)
{
    const char *path = gnn_store_path(d->store);
    if (gnn_store_n_types(d->store) != 1 || gnn_store_n_relations(d->store) != 1)
        return gnn_fail(err, GNN_EINPUT, "%s: these models need one node type and one relation", path);
    d->feature_array = node_array(d, GNN_FEATURES);
    d->label_kind = gnn_store_type(d->store, 0)->label_kind;
    if (!d->feature_array)
        return gnn_fail(err, GNN_EINPUT, "%s: the store has no features, which these models need", path);
    d->n_classes = gnn_label_count(d->store, 0);
    d->labels_are_named = gnn_labels_are_named(d->store, 0);
    d->dtype = gnn_array_describe(d->feature_array)->dtype;
    d->n_features = gnn_array_describe(d->feature_array)->width;
    d->row_bytes = gnn_array_row_bytes(d->feature_array);
    return GNN_OK;
}

static gnn_status read_split(gnn_data *d, gnn_part part, gnn_error *err)
{
    const gnn_array *array = node_array(d, part_names[part]);
    gnn_split *s = &d->splits[part];
    *s = (gnn_split){.kind = d->label_kind, .width = gnn_array_describe(label_array(d))->width};
    if (!array) return GNN_OK;
    s->n = gnn_array_describe(array)->n_rows;
    gnn_status rc = gnn_buffer_alloc(&s->nodes, (size_t)s->n, sizeof(gnn_node), err);
    if (!rc) rc = gnn_split_reserve(s, err);
    if (!rc) rc = gnn_array_load(d->reader, array, 0, s->n, s->nodes.data, err);
    const gnn_node *nodes = s->nodes.data;
    for (int64_t i = 0; i < s->n && !rc; i++)
        if (nodes[i] >= d->graph.n_nodes || (i && nodes[i] <= nodes[i - 1]))
            rc =
                gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: row %" PRId64 " of its %s split is out of order",
                         d->graph.path, i, part_names[part]);
    return rc;
}

typedef struct label_scan {
    gnn_data *data;
    int64_t next[GNN_N_PARTS];
} label_scan;

static gnn_status pick_labels(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    label_scan *scan = context;
    gnn_data *d = scan->data;
    for (int part = 0; part < GNN_N_PARTS; part++) {
        gnn_split *s = &d->splits[part];
        const gnn_node *nodes = s->nodes.data;
        for (int64_t *i = &scan->next[part]; *i < s->n && nodes[*i] < first + n; ++*i)
            if (!gnn_split_set(s, *i, (const char *)rows + (nodes[*i] - first) * s->width * GNN_LABEL_BYTES,
                               d->n_classes))
                return gnn_fail(err, GNN_EINPUT, "%s: a node of the %s split has no label, or an invalid one",
                                d->graph.path, part_names[part]);
    }
    return GNN_OK;
}

static gnn_status reopen_table(gnn_data *d, const gnn_array *a, int64_t first, int64_t n_cached,
                               const gnn_observer *observer, gnn_table **table, gnn_error *err)
{
    gnn_table_close(*table);
    *table = NULL;
    return a ? gnn_table_open(d->reader, a, first, n_cached, observer, table, err) : GNN_OK;
}

static gnn_status read_labels(gnn_data *d, gnn_error *err)
{
    const gnn_array *train = node_array(d, GNN_TRAIN);
    if (!label_array(d) || !train || !gnn_array_describe(train)->n_rows)
        return gnn_fail(err, GNN_EINPUT, "%s: the store has no %s, which training needs", d->graph.path,
                        label_array(d) ? "training nodes" : "labels");
    gnn_status rc = GNN_OK;
    for (gnn_part part = 0; part < GNN_N_PARTS && !rc; part++) rc = read_split(d, part, err);
    label_scan scan = {.data = d};
    return rc ? rc : gnn_array_scan(d->reader, label_array(d), 0, d->graph.n_nodes, pick_labels, &scan, err);
}

gnn_status gnn_data_open_unlabelled(gnn_data *d, const char *path, gnn_engine engine, const gnn_observer *observer,
                                    gnn_error *err)
{
    *d = (gnn_data){0};
    gnn_status rc = gnn_store_open(path, &d->store, err);
    if (!rc) rc = read_schema(d, err);
    if (!rc && edge_array(d, GNN_TIMES))
        gnn_note(observer, "%s: these models ignore the edges' times, so a node sees later events too", path);
    if (!rc && edge_array(d, GNN_WEIGHTS)) gnn_note(observer, "%s: these models ignore the edges' weights", path);
    if (!rc) rc = gnn_reader_open(d->store, engine, observer, &d->reader, err);
    if (!rc) rc = gnn_graph_open(&d->graph, d->store, d->reader, err);
    if (!rc) rc = gnn_reader_measure(d->reader, d->feature_array, &d->costs, err);
    return rc ? rc : gnn_data_place(d, (gnn_placement){.offsets_on_disk = true}, observer, err);
}

gnn_status gnn_data_open(gnn_data *d, const char *path, gnn_engine engine, const gnn_observer *observer, gnn_error *err)
{
    gnn_status rc = gnn_data_open_unlabelled(d, path, engine, observer, err);
    return rc ? rc : read_labels(d, err);
}

gnn_status gnn_data_place(gnn_data *d, gnn_placement placement, const gnn_observer *observer, gnn_error *err)
{
    const gnn_placement *p = &placement;
    d->placement = placement;
    gnn_status rc = gnn_graph_place(&d->graph, d->reader, p->n_host_edges, p->offsets_on_disk, NULL, observer, err);
    if (!rc) rc = reopen_table(d, d->feature_array, p->n_device_rows, p->n_host_rows, observer, &d->features, err);
    return rc;
}

void gnn_data_close(gnn_data *d)
{
    for (int part = 0; part < GNN_N_PARTS; part++) {
        gnn_buffer_free(&d->splits[part].nodes);
        gnn_buffer_free(&d->splits[part].labels);
    }
    gnn_table_close(d->features);
    gnn_graph_close(&d->graph);
    gnn_reader_close(d->reader);
    gnn_store_close(d->store);
}
