#include "train/data.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/names.h"

static const char *const part_names[GNN_N_PARTS] = {GNN_TRAIN, GNN_VALID, GNN_TEST};

static const gnn_array *node_array(const gnn_data *d, const char *name)
{
    return gnn_store_array(d->store, GNN_OF_TYPE, d->type, name);
}

static const gnn_array *label_array(const gnn_data *d)
{
    return node_array(d, d->label_kind == GNN_LABELS_CLASSES ? GNN_LABELS : GNN_TARGETS);
}

static void find_features(gnn_data *d, int type)
{
    const gnn_topology *t = &d->graph.topology;
    gnn_features *f = &d->features[type];
    *f = (gnn_features){.array = gnn_store_array(d->store, GNN_OF_TYPE, type, GNN_FEATURES),
                        .first = t->first_of_type[type],
                        .n_rows = t->first_of_type[type + 1] - t->first_of_type[type]};
    if (!f->array) return;
    f->dtype = gnn_array_describe(f->array)->dtype;
    f->width = gnn_array_describe(f->array)->width;
    f->row_bytes = gnn_array_row_bytes(f->array);
    f->is_fetched = !gnn_reader_maps(d->reader, f->array);
}

/* On the largest table that is fetched, as most reads will be of that. */
static gnn_status measure_disk(gnn_data *d, gnn_error *err)
{
    const gnn_features *largest = d->features;
    for (const gnn_features *f = d->features; f < d->features + d->n_types; f++)
        if (f->is_fetched != largest->is_fetched
                ? f->is_fetched
                : (size_t)f->n_rows * f->row_bytes >= (size_t)largest->n_rows * largest->row_bytes && f->array)
            largest = f;
    return gnn_reader_measure(d->reader, largest->array ? largest->array : d->graph.relations->source_array, &d->costs,
                              err);
}

static bool any_relation_has(const gnn_data *d, const char *name)
{
    for (int r = 0; r < d->graph.topology.n_relations; r++)
        if (gnn_store_array(d->store, GNN_OF_RELATION, r, name)) return true;
    return false;
}

static bool is_labelled(const gnn_data *d, int type)
{
    return gnn_store_array(d->store, GNN_OF_TYPE, type, GNN_LABELS) ||
           gnn_store_array(d->store, GNN_OF_TYPE, type, GNN_TARGETS);
}

typedef struct type_list {
    char text[400];
} type_list;

static type_list list_types(const gnn_data *d, bool only_labelled)
{
    type_list list = {""};
    for (int type = 0; type < d->n_types; type++) {
        size_t used = strlen(list.text);
        if (only_labelled && !is_labelled(d, type)) continue;
        snprintf(list.text + used, sizeof list.text - used, "%s%s", used ? "|" : "",
                 d->graph.topology.type_names[type]);
    }
    return list;
}

gnn_status gnn_data_find_type_for(const gnn_data *d, const char *option, const char *name, int *type, gnn_error *err)
{
    for (int k = 0; k < d->n_types; k++)
        if (!strcmp(name, d->graph.topology.type_names[k])) return *type = k, GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--%s: expected one of %s, the types of %s, not '%s'", option,
                    list_types(d, false).text, d->graph.path, name);
}

gnn_status gnn_data_find_type(const gnn_data *d, const char *name, int *type, gnn_error *err)
{
    return gnn_data_find_type_for(d, "type", name, type, err);
}

static gnn_status choose_type(gnn_data *d, const char *name, gnn_error *err)
{
    int n_labelled = 0;
    for (int type = 0; type < d->n_types; type++)
        if (is_labelled(d, type)) d->type = type, n_labelled++;
    if (!name && n_labelled > 1)
        return gnn_fail(err, GNN_EUSAGE, "%s: several types have labels; choose one with --type %s", d->graph.path,
                        list_types(d, true).text);
    gnn_status rc = name ? gnn_data_find_type(d, name, &d->type, err) : GNN_OK;
    if (rc || !n_labelled || is_labelled(d, d->type)) return rc;
    return gnn_fail(err, GNN_EUSAGE, "--type: '%s' has no labels in %s; expected %s", name, d->graph.path,
                    list_types(d, true).text);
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
        if (nodes[i] >= d->features[d->type].n_rows || (i && nodes[i] <= nodes[i - 1]))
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

gnn_status gnn_data_read_labels(gnn_data *d, const char *type_name, gnn_error *err)
{
    gnn_status rc = choose_type(d, type_name, err);
    if (rc) return rc;
    d->label_kind = gnn_store_type(d->store, d->type)->label_kind;
    d->n_classes = gnn_label_count(d->store, d->type);
    d->labels_are_named = gnn_labels_are_named(d->store, d->type);
    const gnn_array *train = node_array(d, GNN_TRAIN);
    if (!label_array(d) || !train || !gnn_array_describe(train)->n_rows)
        return gnn_fail(err, GNN_EINPUT, "%s: the store has no %s, which training needs", d->graph.path,
                        label_array(d) ? "training nodes" : "labels");
    for (gnn_part part = 0; part < GNN_N_PARTS && !rc; part++) rc = read_split(d, part, err);
    const gnn_features *own = &d->features[d->type];
    if (!rc) rc = gnn_array_scan(d->reader, label_array(d), 0, own->n_rows, pick_labels, &(label_scan){.data = d}, err);
    for (gnn_split *s = d->splits; s < d->splits + GNN_N_PARTS && !rc; s++)
        for (int64_t i = 0; i < s->n; i++) ((gnn_node *)s->nodes.data)[i] += (gnn_node)own->first;
    return rc;
}

gnn_status gnn_data_open_unlabelled(gnn_data *d, const char *path, gnn_engine engine, const gnn_observer *observer,
                                    gnn_error *err)
{
    *d = (gnn_data){0};
    gnn_status rc = gnn_store_open(path, &d->store, err);
    if (!rc) rc = gnn_reader_open(d->store, engine, observer, &d->reader, err);
    if (!rc) rc = gnn_graph_open(&d->graph, d->store, d->reader, err);
    if (!rc && !d->graph.topology.n_relations)
        rc = gnn_fail(err, GNN_EINPUT, "%s: the store has no relation, which these models need", path);
    if (rc) return rc;
    d->n_types = d->graph.topology.n_types;
    for (int type = 0; type < d->n_types; type++) find_features(d, type);
    if (any_relation_has(d, GNN_TIMES))
        gnn_note(observer, "%s: these models ignore the edges' times, so a node sees later events too", path);
    rc = measure_disk(d, err);
    return rc ? rc : gnn_data_place(d, (gnn_placement){.offsets_on_disk = true}, observer, err);
}

gnn_status gnn_data_open(gnn_data *d, const char *path, gnn_engine engine, const gnn_observer *observer, gnn_error *err)
{
    gnn_status rc = gnn_data_open_unlabelled(d, path, engine, observer, err);
    if (!rc && !gnn_data_widest_row(d)) return gnn_fail(err, GNN_EINPUT, "%s: the store has no features", path);
    return rc ? rc : gnn_data_read_labels(d, NULL, err);
}

static void close_tables(gnn_data *d)
{
    for (gnn_features *f = d->features; f < d->features + d->n_types; f++) {
        gnn_table_close(f->table);
        f->table = NULL;
    }
}

void gnn_data_forget_features(gnn_data *d)
{
    close_tables(d);
    for (gnn_features *f = d->features; f < d->features + d->n_types; f++)
        *f = (gnn_features){.first = f->first, .n_rows = f->n_rows};
}

gnn_status gnn_data_place(gnn_data *d, gnn_placement placement, const gnn_observer *observer, gnn_error *err)
{
    const gnn_placement *p = &placement;
    d->placement = placement;
    close_tables(d);
    gnn_status rc =
        gnn_graph_place(&d->graph, d->reader, p->n_host_edges, p->offsets_on_disk, p->relation_uses, observer, err);
    for (int type = 0; type < d->n_types && !rc; type++) {
        gnn_features *f = &d->features[type];
        if (f->array)
            rc = gnn_table_open(d->reader, f->array, p->n_device_rows[type], p->n_host_rows[type], observer, &f->table,
                                err);
    }
    return rc;
}

void gnn_data_close(gnn_data *d)
{
    for (int part = 0; part < GNN_N_PARTS; part++) {
        gnn_buffer_free(&d->splits[part].nodes);
        gnn_buffer_free(&d->splits[part].labels);
    }
    close_tables(d);
    gnn_buffer_free(&d->owners.of_node);
    gnn_graph_close(&d->graph);
    gnn_reader_close(d->reader);
    gnn_store_close(d->store);
}

size_t gnn_data_feature_bytes(const gnn_data *d, const int64_t *n_rows)
{
    size_t bytes = 0;
    for (int type = 0; type < d->n_types; type++)
        bytes += (size_t)(n_rows ? n_rows[type] : d->features[type].n_rows) * d->features[type].row_bytes;
    return bytes;
}

size_t gnn_data_widest_row(const gnn_data *d)
{
    size_t bytes = 0;
    for (int type = 0; type < d->n_types; type++)
        if (d->features[type].row_bytes > bytes) bytes = d->features[type].row_bytes;
    return bytes;
}

bool gnn_data_maps_features(const gnn_data *d)
{
    for (int type = 0; type < d->n_types; type++)
        if (d->features[type].array && !d->features[type].is_fetched) return true;
    return false;
}
