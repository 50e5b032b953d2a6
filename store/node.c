/* Looks a node up by binary search on the disk, and collects what the store says of it. */
#include "store/node.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "store/open_reader.h"

typedef struct edge {
    int64_t src_id, time;
    float weight;
} edge;

static const gnn_array *of_type(const gnn_reader *r, int type, const char *name)
{
    return gnn_store_array(r->store, GNN_OF_TYPE, type, name);
}

static const gnn_array *of_relation(const gnn_reader *r, int relation, const char *name)
{
    return gnn_store_array(r->store, GNN_OF_RELATION, relation, name);
}

static gnn_status read_rows(gnn_reader *r, const gnn_array *a, const int64_t *rows, int64_t n, void *out,
                            gnn_error *err)
{
    gnn_table *t;
    gnn_status rc = gnn_table_open(r, a, 0, 0, NULL, &t, err);
    if (!rc) rc = gnn_reader_gather(r, t, rows, n, out, err);
    gnn_table_close(t);
    return rc;
}

/* Searches a list of nodes that ascends by `keys` or, without them, by number. Sets *found to a node, or to -1. */
static gnn_status search(gnn_reader *r, const gnn_array *list, const gnn_array *keys, int64_t wanted, int64_t *found,
                         gnn_error *err)
{
    *found = -1;
    for (int64_t low = 0, high = list ? list->spec.n_rows : 0; low < high && *found < 0;) {
        int64_t middle = low + (high - low) / 2;
        gnn_node node = 0;
        gnn_status rc = read_rows(r, list, &middle, 1, &node, err);
        int64_t key = node;
        if (!rc && keys) rc = read_rows(r, keys, &(int64_t){node}, 1, &key, err);
        if (rc) return rc;
        if (key == wanted) *found = node;
        else if (key < wanted) low = middle + 1;
        else high = middle;
    }
    return GNN_OK;
}

gnn_status gnn_node_find(gnn_reader *r, int type, int64_t id, gnn_node *out, gnn_error *err)
{
    int64_t found;
    gnn_status rc = search(r, of_type(r, type, GNN_BY_ID), of_type(r, type, GNN_IDS), id, &found, err);
    *out = (gnn_node)found;
    if (rc || found >= 0) return rc;
    return gnn_fail(err, GNN_ERANGE, "%s: no node of type '%s' has the id %" PRId64, r->store->path,
                    gnn_store_type(r->store, type)->name, id);
}

/* Both take `value` over, and accept the NULL of a failed allocation. */
static gnn_status put(json_t *object, const char *key, json_t *value, gnn_error *err)
{
    return json_object_set_new(object, key, value) ? gnn_fail(err, GNN_ENOMEM, "out of memory") : GNN_OK;
}

static gnn_status append(json_t *object, const char *key, json_t *value, gnn_error *err)
{
    gnn_status rc = json_is_array(json_object_get(object, key)) ? GNN_OK : put(object, key, json_array(), err);
    return json_array_append_new(json_object_get(object, key), value) ? gnn_fail(err, GNN_ENOMEM, "out of memory") : rc;
}

static gnn_status add_label_and_splits(gnn_reader *r, int type, gnn_node node, json_t *json, gnn_error *err)
{
    const gnn_array *labels = of_type(r, type, GNN_LABELS);
    int32_t label = GNN_NO_LABEL;
    gnn_status rc = labels ? gnn_array_load(r, labels, node, 1, &label, err) : GNN_OK;
    if (!rc && label != GNN_NO_LABEL) rc = put(json, "label", json_integer(label), err);
    const char *splits[] = {GNN_TRAIN, GNN_VALID, GNN_TEST};
    for (size_t i = 0; i < GNN_COUNT_OF(splits) && !rc; i++) {
        int64_t found;
        rc = search(r, of_type(r, type, splits[i]), NULL, node, &found, err);
        if (!rc && found >= 0) rc = append(json, "splits", json_string(splits[i]), err);
    }
    return rc;
}

static gnn_status add_features(gnn_reader *r, const gnn_array *features, gnn_node node, json_t *json, gnn_error *err)
{
    gnn_buffer row = {0};
    gnn_status rc = gnn_buffer_alloc(&row, 1, features->row_bytes, err);
    if (!rc) rc = gnn_array_load(r, features, node, 1, row.data, err);
    for (int i = 0; i < features->spec.width && !rc; i++)
        rc = append(json, "features", gnn_json_number(gnn_load_float(row.data, features->spec.dtype, i)), err);
    gnn_buffer_free(&row);
    return rc;
}

static gnn_status read_edges(gnn_reader *r, int relation, int64_t first, int64_t n, edge *edges, gnn_error *err)
{
    const gnn_array *times = of_relation(r, relation, GNN_TIMES), *weights = of_relation(r, relation, GNN_WEIGHTS);
    const gnn_array *ids = of_type(r, gnn_store_relation(r->store, relation)->src_type, GNN_IDS);
    gnn_buffer column = {0}, rows = {0};
    gnn_status rc = gnn_buffer_alloc(&column, (size_t)n, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&rows, (size_t)n, sizeof(int64_t), err);
    if (!rc) rc = gnn_array_load(r, of_relation(r, relation, GNN_SOURCES), first, n, column.data, err);
    for (int64_t i = 0; i < n && !rc; i++) ((int64_t *)rows.data)[i] = ((gnn_node *)column.data)[i];
    if (!rc) rc = read_rows(r, ids, rows.data, n, column.data, err);
    for (int64_t i = 0; i < n && !rc; i++) edges[i].src_id = ((int64_t *)column.data)[i];
    if (!rc && times) rc = gnn_array_load(r, times, first, n, column.data, err);
    for (int64_t i = 0; i < n && !rc && times; i++) edges[i].time = ((int64_t *)column.data)[i];
    if (!rc && weights) rc = gnn_array_load(r, weights, first, n, column.data, err);
    for (int64_t i = 0; i < n && !rc && weights; i++) edges[i].weight = ((float *)column.data)[i];
    gnn_buffer_free(&column);
    gnn_buffer_free(&rows);
    return rc;
}

static int by_time_then_id(const void *left, const void *right)
{
    const edge *a = left, *b = right;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    return (a->src_id > b->src_id) - (a->src_id < b->src_id);
}

static gnn_status add_edge(const gnn_reader *r, int relation, edge e, json_t *json, gnn_error *err)
{
    int digits = gnn_store_relation(r->store, relation)->time_digits;
    gnn_status rc = append(json, "ids", json_integer(e.src_id), err);
    if (!rc && of_relation(r, relation, GNN_TIMES))
        rc = append(json, "times", digits ? gnn_json_number(e.time / pow(10, digits)) : json_integer(e.time), err);
    if (!rc && of_relation(r, relation, GNN_WEIGHTS)) rc = append(json, "weights", gnn_json_number(e.weight), err);
    return rc;
}

static gnn_status add_neighbors(gnn_reader *r, int relation, gnn_node node, json_t *json, gnn_error *err)
{
    const gnn_relation *about = gnn_store_relation(r->store, relation);
    json_t *entry = json_pack("{ss ss s[]}", "relation", about->name, "type",
                              gnn_store_type(r->store, about->src_type)->name, "ids");
    int64_t range[2] = {0};
    gnn_buffer edges = {0};
    gnn_status rc = append(json, "neighbors", entry, err);
    if (!rc) rc = gnn_array_load(r, of_relation(r, relation, GNN_OFFSETS), node, 2, range, err);
    int64_t n = range[1] - range[0];
    if (!rc) rc = gnn_buffer_alloc(&edges, (size_t)n, sizeof(edge), err);
    if (!rc) rc = read_edges(r, relation, range[0], n, edges.data, err);
    if (!rc) qsort(edges.data, (size_t)n, sizeof(edge), by_time_then_id);
    for (int64_t i = 0; i < n && !rc; i++) rc = add_edge(r, relation, ((edge *)edges.data)[i], entry, err);
    gnn_buffer_free(&edges);
    return rc;
}

gnn_status gnn_node_describe(gnn_reader *r, int type, int64_t id, json_t **out, gnn_error *err)
{
    *out = NULL;
    const gnn_store *s = r->store;
    const gnn_array *features = of_type(r, type, GNN_FEATURES);
    json_t *json = json_pack("{sI ss sn s[] sn s[]}", "id", (json_int_t)id, "type", gnn_store_type(s, type)->name,
                             "label", "splits", "features", "neighbors");
    gnn_node node = 0;
    gnn_status rc = json ? gnn_node_find(r, type, id, &node, err) : gnn_no_memory(err, s->path);
    if (!rc) rc = add_label_and_splits(r, type, node, json, err);
    if (!rc && features) rc = add_features(r, features, node, json, err);
    for (int i = 0; i < gnn_store_n_relations(s) && !rc; i++)
        if (gnn_store_relation(s, i)->dst_type == type) rc = add_neighbors(r, i, node, json, err);
    if (rc) json_decref(json);
    else *out = json;
    return rc;
}
