/* Finds arrays by name, and holds the rules of schema.h that can be checked without reading a row. The writer and
 * gnn_store_open apply the same ones. */
#include "store/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum row_rule {
    ANY_ROWS,
    ROW_PER_NODE,
    ROW_PER_NODE_AND_ONE,
    ROW_PER_LABEL,
    ROW_PER_EDGE,
    ROW_PER_EDGE_ID,
    ROW_PER_TIMED_NODE,
    ROW_PER_VALID_EDGE,
    ROW_PER_TEST_EDGE
} row_rule;

enum { ANY_WIDTH = -1 };

typedef struct rule {
    const char *name;
    gnn_owner_kind kind;
    gnn_dtype dtype;
    row_rule rows; /* a relation's nodes are those of its dst type */
    bool required;
    int width;
} rule;

static const rule rules[] = {
    {GNN_IDS, GNN_OF_TYPE, GNN_I64, ROW_PER_NODE, true, 1},
    {GNN_BY_ID, GNN_OF_TYPE, GNN_U32, ROW_PER_NODE, true, 1},
    {GNN_FEATURES, GNN_OF_TYPE, GNN_F32, ROW_PER_NODE, false, ANY_WIDTH},
    {GNN_LABELS, GNN_OF_TYPE, GNN_I32, ROW_PER_NODE, false, 1},
    {GNN_TARGETS, GNN_OF_TYPE, GNN_F32, ROW_PER_NODE, false, ANY_WIDTH},
    {GNN_ID_TEXT, GNN_OF_TYPE, GNN_U8, ANY_ROWS, false, 1},
    {GNN_ID_ENDS, GNN_OF_TYPE, GNN_I64, ROW_PER_NODE, false, 1},
    {GNN_LABEL_TEXT, GNN_OF_TYPE, GNN_U8, ANY_ROWS, false, 1},
    {GNN_LABEL_ENDS, GNN_OF_TYPE, GNN_I64, ROW_PER_LABEL, false, 1},
    {GNN_TRAIN, GNN_OF_TYPE, GNN_U32, ANY_ROWS, false, 1},
    {GNN_VALID, GNN_OF_TYPE, GNN_U32, ANY_ROWS, false, 1},
    {GNN_TEST, GNN_OF_TYPE, GNN_U32, ANY_ROWS, false, 1},
    {GNN_TIMED_NODES, GNN_OF_TYPE, GNN_U32, ANY_ROWS, false, 1},
    {GNN_TIMED_TIMES, GNN_OF_TYPE, GNN_I64, ROW_PER_TIMED_NODE, false, 1},
    {GNN_TIMED_LABELS, GNN_OF_TYPE, GNN_I32, ROW_PER_TIMED_NODE, false, 1},
    {GNN_TIMED_SPLITS, GNN_OF_TYPE, GNN_U8, ROW_PER_TIMED_NODE, false, 1},
    {GNN_CATEGORIES, GNN_OF_TYPE, GNN_U32, ROW_PER_NODE, false, ANY_WIDTH},
    {GNN_COLUMNS, GNN_OF_TYPE, GNN_U8, ANY_ROWS, false, 1},
    {GNN_OFFSETS, GNN_OF_RELATION, GNN_I64, ROW_PER_NODE_AND_ONE, true, 1},
    {GNN_SOURCES, GNN_OF_RELATION, GNN_U32, ROW_PER_EDGE, true, 1},
    {GNN_TIMES, GNN_OF_RELATION, GNN_I64, ROW_PER_EDGE, false, 1},
    {GNN_EDGE_IDS, GNN_OF_RELATION, GNN_I64, ROW_PER_EDGE, false, 1},
    {GNN_WEIGHTS, GNN_OF_RELATION, GNN_F32, ROW_PER_EDGE, false, 1},
    {GNN_LOOPS, GNN_OF_RELATION, GNN_U32, ROW_PER_NODE, false, 1},
    {GNN_FEATURES, GNN_OF_RELATION, GNN_F32, ROW_PER_EDGE_ID, false, ANY_WIDTH},
    {GNN_EDGE_SRC, GNN_OF_RELATION, GNN_U32, ANY_ROWS, false, 1},
    {GNN_EDGE_DST, GNN_OF_RELATION, GNN_U32, ROW_PER_EDGE_ID, false, 1},
    {GNN_EDGE_TIMES, GNN_OF_RELATION, GNN_I64, ROW_PER_EDGE_ID, false, 1},
    {GNN_EDGE_WEIGHTS, GNN_OF_RELATION, GNN_F32, ROW_PER_EDGE_ID, false, 1},
    {GNN_LABELS, GNN_OF_RELATION, GNN_I32, ROW_PER_EDGE_ID, false, 1},
    {GNN_VALID_EDGES, GNN_OF_RELATION, GNN_U32, ANY_ROWS, false, 2},
    {GNN_TEST_EDGES, GNN_OF_RELATION, GNN_U32, ANY_ROWS, false, 2},
    {GNN_VALID_NEGATIVES, GNN_OF_RELATION, GNN_U32, ANY_ROWS, false, 2},
    {GNN_TEST_NEGATIVES, GNN_OF_RELATION, GNN_U32, ANY_ROWS, false, 2},
    {GNN_VALID_NEGATIVE_DSTS, GNN_OF_RELATION, GNN_U32, ROW_PER_VALID_EDGE, false, ANY_WIDTH},
    {GNN_TEST_NEGATIVE_DSTS, GNN_OF_RELATION, GNN_U32, ROW_PER_TEST_EDGE, false, ANY_WIDTH},
    {GNN_TRAIN, GNN_OF_RELATION, GNN_I64, ANY_ROWS, false, 1},
    {GNN_VALID, GNN_OF_RELATION, GNN_I64, ANY_ROWS, false, 1},
    {GNN_TEST, GNN_OF_RELATION, GNN_I64, ANY_ROWS, false, 1},
};

static const char *kind_name(gnn_owner_kind kind)
{
    return kind == GNN_OF_TYPE ? "type" : "relation";
}

gnn_key_text gnn_array_key(const gnn_array *a)
{
    gnn_key_text key;
    snprintf(key.text, sizeof key.text, "%s/%d/%s", kind_name(a->spec.kind), a->spec.owner, a->spec.name);
    return key;
}

gnn_key_text gnn_chunk_key(const gnn_array *a, int64_t chunk)
{
    gnn_key_text key = gnn_array_key(a);
    size_t used = strlen(key.text);
    snprintf(key.text + used, sizeof key.text - used, "/%" PRId64, chunk);
    return key;
}

int gnn_array_compare(const void *left, const void *right)
{
    const gnn_array_spec *a = &((const gnn_array *)left)->spec, *b = &((const gnn_array *)right)->spec;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    if (a->owner != b->owner) return a->owner < b->owner ? -1 : 1;
    return strcmp(a->name, b->name);
}

const gnn_array *gnn_catalog_find(const gnn_catalog *c, gnn_owner_kind kind, int owner, const char *name)
{
    gnn_array key = {.spec = {.kind = kind, .owner = owner}};
    if (!c->n_arrays || snprintf(key.spec.name, GNN_NAME_BYTES, "%s", name) >= GNN_NAME_BYTES) return NULL;
    return bsearch(&key, c->arrays, (size_t)c->n_arrays, sizeof key, gnn_array_compare);
}

static bool is_terminated(const char *name)
{
    return memchr(name, '\0', GNN_NAME_BYTES) != NULL;
}

gnn_status gnn_array_measure(gnn_array *a, gnn_error *err)
{
    const gnn_array_spec *spec = &a->spec;
    if (!*spec->name || !is_terminated(spec->name))
        return gnn_fail(err, GNN_EINPUT, "an array's name must have 1 to %d bytes", GNN_NAME_BYTES - 1);
    if ((unsigned)spec->dtype >= GNN_DTYPE_COUNT || (unsigned)spec->kind > GNN_OF_RELATION)
        return gnn_fail(err, GNN_EINPUT, "array %s has an unknown element type or kind of owner", spec->name);
    size_t element_bytes = gnn_dtype_bytes(spec->dtype), max_width = GNN_CHUNK_BYTES / element_bytes;
    if (spec->width < 1 || (size_t)spec->width > max_width)
        return gnn_fail(err, GNN_EINPUT, "%s has %d values a row, and the limits are 1 and %zu", gnn_array_key(a).text,
                        spec->width, max_width);
    a->row_bytes = (size_t)spec->width * element_bytes;
    return GNN_OK;
}

static bool is_index(int value, int count)
{
    return value >= 0 && value < count;
}

static bool mirrors(const gnn_catalog *c, const gnn_relation *r)
{
    const gnn_relation *of = is_index(r->reverse_of, c->n_relations) ? &c->relations[r->reverse_of] : NULL;
    return of && !of->is_reverse && of->src_type == r->dst_type && of->dst_type == r->src_type &&
           of->n_edges == r->n_edges && of->time_digits == r->time_digits;
}

static gnn_status check_graph(const gnn_catalog *c, gnn_error *err)
{
    if (c->n_types < 1) return gnn_fail(err, GNN_EINPUT, "there is no node type");
    for (int i = 0; i < c->n_types; i++) {
        const gnn_node_type *t = &c->types[i];
        if (t->is_filled && !is_index(t->features_from, c->n_types))
            return gnn_fail(err, GNN_EINPUT, "type %d has its features from a type that does not exist", i);
        if (!is_terminated(t->name) || t->n_classes < 0)
            return gnn_fail(err, GNN_EINPUT, "type %d has an overlong name or a negative count of classes", i);
        if (t->n_nodes < 0 || t->n_nodes > GNN_MAX_NODES)
            return gnn_fail(err, GNN_EINPUT, "type %d has %" PRId64 " nodes, and the limit is %" PRId64, i, t->n_nodes,
                            GNN_MAX_NODES);
    }
    for (int i = 0; i < c->n_relations; i++) {
        const gnn_relation *r = &c->relations[i];
        if (!is_terminated(r->name) || r->n_edges < 0)
            return gnn_fail(err, GNN_EINPUT, "relation %d has an overlong name or a negative count of edges", i);
        if (!is_index(r->src_type, c->n_types) || !is_index(r->dst_type, c->n_types))
            return gnn_fail(err, GNN_EINPUT, "relation %d joins types %d and %d, of %d", i, r->src_type, r->dst_type,
                            c->n_types);
        if (r->undirected && r->src_type != r->dst_type)
            return gnn_fail(err, GNN_EINPUT, "relation %d is undirected, but joins two types", i);
        if (r->is_reverse && !mirrors(c, r))
            return gnn_fail(err, GNN_EINPUT, "relation %d is not the reverse of relation %d", i, r->reverse_of);
    }
    return GNN_OK;
}

static int count_owners(const gnn_catalog *c, gnn_owner_kind kind)
{
    return kind == GNN_OF_TYPE ? c->n_types : c->n_relations;
}

int32_t gnn_catalog_label_count(const gnn_catalog *c, int type)
{
    const gnn_array *targets = gnn_catalog_find(c, GNN_OF_TYPE, type, GNN_TARGETS);
    return targets ? targets->spec.width : c->types[type].n_classes;
}

static int64_t expected_rows(const gnn_catalog *c, const gnn_array_spec *spec, row_rule rows)
{
    if (rows == ANY_ROWS) return spec->n_rows;
    if (rows == ROW_PER_LABEL) return gnn_catalog_label_count(c, spec->owner);
    if (rows == ROW_PER_EDGE) return c->relations[spec->owner].n_edges;
    if (rows >= ROW_PER_EDGE_ID) {
        const char *name = rows == ROW_PER_EDGE_ID      ? GNN_EDGE_SRC
                           : rows == ROW_PER_TIMED_NODE ? GNN_TIMED_NODES
                           : rows == ROW_PER_VALID_EDGE ? GNN_VALID_EDGES
                                                        : GNN_TEST_EDGES;
        const gnn_array *leader = gnn_catalog_find(c, spec->kind, spec->owner, name);
        return leader ? leader->spec.n_rows : rows == ROW_PER_EDGE_ID ? spec->n_rows : 0;
    }
    int type = spec->kind == GNN_OF_TYPE ? spec->owner : c->relations[spec->owner].dst_type;
    return c->types[type].n_nodes + (rows == ROW_PER_NODE_AND_ONE);
}

static gnn_status check_rule(const gnn_catalog *c, const rule *r, int owner, gnn_error *err)
{
    const gnn_array *a = gnn_catalog_find(c, r->kind, owner, r->name);
    if (!a)
        return r->required ? gnn_fail(err, GNN_EINPUT, "%s/%d/%s is missing", kind_name(r->kind), owner, r->name)
                           : GNN_OK;
    const gnn_array_spec *has = &a->spec;
    bool features = !strcmp(r->name, GNN_FEATURES);
    gnn_dtype dtype = features && (has->dtype == GNN_F16 || has->dtype == GNN_BF16) ? has->dtype : r->dtype;
    int64_t n_rows = expected_rows(c, has, r->rows);
    int width = r->width == ANY_WIDTH ? has->width : r->width;
    if (has->dtype == dtype && has->n_rows == n_rows && has->width == width) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s is %s (%" PRId64 ", %d), and must be %s (%" PRId64 ", %d)",
                    gnn_array_key(a).text, gnn_dtype_name(has->dtype), has->n_rows, has->width, gnn_dtype_name(dtype),
                    n_rows, width);
}

static bool type_has(const gnn_catalog *c, int type, const char *name)
{
    return gnn_catalog_find(c, GNN_OF_TYPE, type, name) != NULL;
}

static gnn_status check_companions(const gnn_catalog *c, int type, gnn_error *err)
{
    const gnn_node_type *t = &c->types[type];
    bool targets = type_has(c, type, GNN_TARGETS);
    if ((unsigned)t->label_kind > GNN_LABELS_REGRESSION || targets != (t->label_kind != GNN_LABELS_CLASSES) ||
        (targets && (t->n_classes || type_has(c, type, GNN_LABELS))))
        return gnn_fail(err, GNN_EINPUT, "the labels or targets of type %d do not match its kind of labels", type);
    if (type_has(c, type, GNN_ID_TEXT) != type_has(c, type, GNN_ID_ENDS) ||
        type_has(c, type, GNN_LABEL_TEXT) != type_has(c, type, GNN_LABEL_ENDS))
        return gnn_fail(err, GNN_EINPUT, "a list of texts of type %d lacks its bytes or its ends", type);
    bool timed = type_has(c, type, GNN_TIMED_NODES);
    if (type_has(c, type, GNN_TIMED_TIMES) != timed || type_has(c, type, GNN_TIMED_LABELS) != timed)
        return gnn_fail(err, GNN_EINPUT, "the timed labels of type %d lack their nodes, times or classes", type);
    const gnn_array *categories = gnn_catalog_find(c, GNN_OF_TYPE, type, GNN_CATEGORIES);
    if (categories && (type != GNN_EXAMPLE_TYPE || c->n_types != 2 || c->n_relations ||
                       !type_has(c, type, GNN_COLUMNS) || c->types[GNN_CATEGORY_TYPE].n_nodes < categories->spec.width))
        return gnn_fail(err, GNN_EINPUT, "type %d has categories, but this is not a store of clicks", type);
    return GNN_OK;
}

gnn_status gnn_catalog_check(const gnn_catalog *c, gnn_error *err)
{
    gnn_status rc = check_graph(c, err);
    for (int i = 0; i < c->n_arrays && !rc; i++) {
        const gnn_array *a = &c->arrays[i];
        if (!is_index(a->spec.owner, count_owners(c, a->spec.kind)))
            rc = gnn_fail(err, GNN_EINPUT, "%s belongs to no %s", gnn_array_key(a).text, kind_name(a->spec.kind));
        else if (i && gnn_array_compare(a - 1, a) >= 0)
            rc = gnn_fail(err, GNN_EINPUT, "%s is repeated or out of order", gnn_array_key(a).text);
    }
    for (int type = 0; type < c->n_types && !rc; type++) rc = check_companions(c, type, err);
    for (const rule *r = rules; r < rules + GNN_COUNT_OF(rules); r++)
        for (int owner = 0; owner < count_owners(c, r->kind) && !rc; owner++) rc = check_rule(c, r, owner, err);
    return rc;
}

void gnn_catalog_free(gnn_catalog *c)
{
    for (int i = 0; i < c->n_arrays; i++) {
        gnn_free(c->arrays[i].chunks);
        gnn_free(c->arrays[i].frame_ends);
    }
    gnn_free(c->types);
    gnn_free(c->relations);
    gnn_free(c->arrays);
    *c = (gnn_catalog){0};
}
