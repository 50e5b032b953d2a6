/* Looks a node up by binary search on the disk, and collects what the store says of it. */
#include "store/node.h"

#include <math.h>
#include <stdlib.h>

#include "store/open_reader.h"
#include "store/texts.h"

typedef struct edge {
    int64_t src_id, time, id;
    gnn_node src;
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

static gnn_status is_listed(gnn_reader *r, const gnn_array *list, gnn_node wanted, bool *found, gnn_error *err)
{
    *found = false;
    for (int64_t low = 0, high = list ? list->spec.n_rows : 0; low < high && !*found;) {
        int64_t middle = low + (high - low) / 2, node = middle;
        gnn_status rc = gnn_look_up(r, list, &node, 1, err);
        if (rc) return rc;
        *found = node == wanted;
        if (node < wanted) low = middle + 1;
        else high = middle;
    }
    return GNN_OK;
}

static gnn_status find(gnn_reader *r, int type, const char *id, gnn_node *out, gnn_error *err)
{
    int64_t found = GNN_UNKNOWN_NODE;
    gnn_status rc = gnn_nodes_of_ids(r, type, &id, 1, &found, err);
    *out = (gnn_node)found;
    if (rc || found != GNN_UNKNOWN_NODE) return rc;
    return gnn_fail(err, GNN_ERANGE, "%s: no node of type '%s' has the id %s", r->store->path,
                    gnn_store_type(r->store, type)->name, id);
}

static json_t *id_to_json(const gnn_store *s, int type, const char *id)
{
    return gnn_ids_are_text(s, type) ? json_string(id) : json_integer(strtoll(id, NULL, 10));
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

static gnn_status add_class(gnn_reader *r, int type, gnn_node node, json_t *json, gnn_error *err)
{
    int32_t label = GNN_NO_LABEL;
    gnn_status rc = gnn_array_load(r, of_type(r, type, GNN_LABELS), node, 1, &label, err);
    if (rc || label == GNN_NO_LABEL) return rc;
    if (!gnn_labels_are_named(r->store, type)) return put(json, "label", json_integer(label), err);
    gnn_texts name = {0};
    rc = gnn_label_names(r, type, label, 1, &name, err);
    if (!rc) rc = put(json, "label", json_string(gnn_text_at(&name, 0)), err);
    gnn_texts_free(&name);
    return rc;
}

static gnn_status add_targets(gnn_reader *r, int type, gnn_node node, json_t *json, gnn_error *err)
{
    const gnn_array *targets = of_type(r, type, GNN_TARGETS);
    gnn_buffer row = {0};
    gnn_texts names = {0};
    gnn_status rc = gnn_buffer_alloc(&row, 1, targets->row_bytes, err);
    if (!rc) rc = gnn_array_load(r, targets, node, 1, row.data, err);
    if (!rc) rc = gnn_label_names(r, type, 0, targets->spec.width, &names, err);
    if (!rc) rc = put(json, "label", json_object(), err);
    for (int i = 0; i < targets->spec.width && !rc; i++) {
        float x = ((float *)row.data)[i];
        rc = put(json_object_get(json, "label"), gnn_text_at(&names, i), isnan(x) ? json_null() : gnn_json_number(x),
                 err);
    }
    gnn_buffer_free(&row);
    gnn_texts_free(&names);
    return rc;
}

static gnn_status add_label_and_splits(gnn_reader *r, int type, gnn_node node, json_t *json, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    if (of_type(r, type, GNN_LABELS)) rc = add_class(r, type, node, json, err);
    else if (of_type(r, type, GNN_TARGETS)) rc = add_targets(r, type, node, json, err);
    const char *splits[] = {GNN_TRAIN, GNN_VALID, GNN_TEST};
    for (size_t i = 0; i < GNN_COUNT_OF(splits) && !rc; i++) {
        bool found;
        rc = is_listed(r, of_type(r, type, splits[i]), node, &found, err);
        if (!rc && found) rc = append(json, "splits", json_string(splits[i]), err);
    }
    return rc;
}

/* Adds a row's values to the list "features". */
static gnn_status add_features(gnn_reader *r, const gnn_array *features, int64_t index, json_t *json, gnn_error *err)
{
    gnn_buffer row = {0};
    gnn_status rc = gnn_buffer_alloc(&row, 1, features->row_bytes, err);
    if (!rc) rc = gnn_array_load(r, features, index, 1, row.data, err);
    for (int i = 0; i < features->spec.width && !rc; i++)
        rc = append(json, "features", gnn_json_number(gnn_load_float(row.data, features->spec.dtype, i)), err);
    gnn_buffer_free(&row);
    return rc;
}

static gnn_status add_categories(gnn_reader *r, const gnn_array *categories, gnn_node node, json_t *json,
                                 gnn_error *err)
{
    gnn_buffer row = {0};
    gnn_texts ids = {0};
    gnn_status rc = gnn_buffer_alloc(&row, 1, categories->row_bytes, err);
    if (!rc) rc = gnn_array_load(r, categories, node, 1, row.data, err);
    if (!rc) rc = gnn_ids_of_nodes(r, GNN_CATEGORY_TYPE, row.data, categories->spec.width, &ids, err);
    for (int i = 0; i < categories->spec.width && !rc; i++)
        rc = append(json, "categories", id_to_json(r->store, GNN_CATEGORY_TYPE, gnn_text_at(&ids, i)), err);
    gnn_buffer_free(&row);
    gnn_texts_free(&ids);
    return rc;
}

static gnn_status read_edges(gnn_reader *r, int relation, int64_t first, int64_t n, edge *edges, gnn_error *err)
{
    const gnn_array *times = of_relation(r, relation, GNN_TIMES), *weights = of_relation(r, relation, GNN_WEIGHTS);
    const gnn_array *ids = of_type(r, gnn_store_relation(r->store, relation)->src_type, GNN_IDS);
    gnn_buffer column = {0};
    gnn_status rc = gnn_buffer_alloc(&column, (size_t)n, sizeof(int64_t), err);
    if (!rc) rc = gnn_array_load(r, of_relation(r, relation, GNN_SOURCES), first, n, column.data, err);
    for (int64_t i = 0; i < n && !rc; i++) edges[i].src = ((gnn_node *)column.data)[i];
    for (int64_t i = 0; i < n && !rc; i++) ((int64_t *)column.data)[i] = edges[i].src;
    if (!rc) rc = gnn_look_up(r, ids, column.data, n, err);
    for (int64_t i = 0; i < n && !rc; i++) edges[i].src_id = ((int64_t *)column.data)[i];
    if (!rc && times) rc = gnn_array_load(r, times, first, n, column.data, err);
    for (int64_t i = 0; i < n && !rc && times; i++) edges[i].time = ((int64_t *)column.data)[i];
    const gnn_array *edge_ids = of_relation(r, relation, GNN_EDGE_IDS);
    if (!rc && edge_ids) rc = gnn_array_load(r, edge_ids, first, n, column.data, err);
    for (int64_t i = 0; i < n && !rc; i++) edges[i].id = edge_ids ? ((int64_t *)column.data)[i] : first + i;
    if (!rc && weights) rc = gnn_array_load(r, weights, first, n, column.data, err);
    for (int64_t i = 0; i < n && !rc && weights; i++) edges[i].weight = ((float *)column.data)[i];
    gnn_buffer_free(&column);
    return rc;
}

static int by_time_then_id(const void *left, const void *right)
{
    const edge *a = left, *b = right;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    if (a->src_id != b->src_id) return a->src_id < b->src_id ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static gnn_status add_edge_features(gnn_reader *r, const gnn_array *features, int64_t id, json_t *json, gnn_error *err)
{
    json_t *row = json_object();
    gnn_status rc = add_features(r, features, id, row, err);
    if (!rc) rc = append(json, "features", json_incref(json_object_get(row, "features")), err);
    json_decref(row);
    return rc;
}

static gnn_status add_edge(gnn_reader *r, int relation, edge e, json_t *json, gnn_error *err)
{
    int digits = gnn_store_relation(r->store, relation)->time_digits;
    gnn_status rc = GNN_OK;
    if (of_relation(r, relation, GNN_TIMES))
        rc = append(json, "times", digits ? gnn_json_number(e.time / pow(10, digits)) : json_integer(e.time), err);
    if (!rc && of_relation(r, relation, GNN_WEIGHTS)) rc = append(json, "weights", gnn_json_number(e.weight), err);
    const gnn_array *features = gnn_store_edge_table(r->store, relation, GNN_FEATURES);
    return rc || !features || !of_relation(r, relation, GNN_EDGE_IDS) ? rc
                                                                      : add_edge_features(r, features, e.id, json, err);
}

static gnn_status add_sources(gnn_reader *r, int type, const edge *edges, int64_t n, json_t *json, gnn_error *err)
{
    gnn_buffer nodes = {0};
    gnn_texts ids = {0};
    gnn_status rc = gnn_buffer_alloc(&nodes, (size_t)n, sizeof(gnn_node), err);
    for (int64_t i = 0; i < n && !rc; i++) ((gnn_node *)nodes.data)[i] = edges[i].src;
    if (!rc) rc = gnn_ids_of_nodes(r, type, nodes.data, n, &ids, err);
    for (int64_t i = 0; i < n && !rc; i++)
        rc = append(json, "ids", id_to_json(r->store, type, gnn_text_at(&ids, i)), err);
    gnn_buffer_free(&nodes);
    gnn_texts_free(&ids);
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
    if (!rc) rc = add_sources(r, about->src_type, edges.data, n, entry, err);
    for (int64_t i = 0; i < n && !rc; i++) rc = add_edge(r, relation, ((edge *)edges.data)[i], entry, err);
    gnn_buffer_free(&edges);
    return rc;
}

gnn_status gnn_node_describe(gnn_reader *r, int type, const char *id, json_t **out, gnn_error *err)
{
    *out = NULL;
    const gnn_store *s = r->store;
    const gnn_array *features = of_type(r, type, GNN_FEATURES);
    gnn_node node = 0;
    gnn_status rc = find(r, type, id, &node, err);
    if (rc) return rc;
    json_t *json = json_pack("{so ss sn s[] sn s[]}", "id", id_to_json(s, type, id), "type",
                             gnn_store_type(s, type)->name, "label", "splits", "features", "neighbors");
    if (!json) return gnn_no_memory(err, s->path);
    rc = add_label_and_splits(r, type, node, json, err);
    if (!rc && features) rc = add_features(r, features, node, json, err);
    const gnn_array *categories = of_type(r, type, GNN_CATEGORIES);
    if (!rc && categories) rc = add_categories(r, categories, node, json, err);
    for (int i = 0; i < gnn_store_n_relations(s) && !rc; i++)
        if (gnn_store_relation(s, i)->dst_type == type) rc = add_neighbors(r, i, node, json, err);
    if (rc) json_decref(json);
    else *out = json;
    return rc;
}
