/* Reads a whole store, which checks every checksum, and tests what schema.h promises of the values. Each array is one
 * scan; the only arrays held whole are one type's ids or ends of texts, or one relation's offsets and loops. */
#include "store/open_store.h"

#include <inttypes.h>
#include <math.h>

#include "base/random.h"
#include "store/clicks.h"
#include "store/names.h"

typedef struct audit audit;
/* Returns NULL, or what is wrong with the row. */
typedef const char *row_check(audit *v, int64_t row, const void *data);

struct audit {
    const gnn_store *store;
    gnn_reader *reader;
    const gnn_observer *observer;
    int64_t done_bytes, total_bytes;

    /* Of the array being scanned: */
    const gnn_array *array;
    row_check *check;
    int64_t limit;    /* values lie below this */
    int64_t previous; /* the last row's value */
    gnn_buffer key;   /* its owner's ids, offsets or ends of texts */
    gnn_buffer loops; /* of each dst, those not yet met */
    bool timed, same_type;
    int64_t dst;                       /* of the current edge */
    uint64_t asymmetry;                /* a sum of hashes, in which an edge and its reverse cancel */
    int64_t n_texts;                   /* that have ended */
    size_t text_bytes;                 /* of the current one so far */
    char texts[2][GNN_TEXT_BYTES + 1]; /* the current one and the one before, in turns */
};

static int64_t integer(const audit *v, const void *data)
{
    if (v->array->spec.dtype == GNN_U8) return *(const uint8_t *)data;
    if (v->array->spec.dtype == GNN_U32) return *(const uint32_t *)data;
    return v->array->spec.dtype == GNN_I32 ? *(const int32_t *)data : *(const int64_t *)data;
}

/* Remembers a value, and tells whether it is above the one before, or equal where that is allowed. */
static bool ascends(audit *v, int64_t value, bool is_first, bool may_repeat)
{
    bool ok = is_first || value > v->previous || (may_repeat && value == v->previous);
    v->previous = value;
    return ok;
}

static const char *check_range(audit *v, int64_t row, const void *data)
{
    (void)row;
    int64_t value = integer(v, data);
    return value >= 0 && value < v->limit ? NULL : "is out of range";
}

static const char *check_label(audit *v, int64_t row, const void *data)
{
    return integer(v, data) == GNN_NO_LABEL ? NULL : check_range(v, row, data);
}

static const char *check_split(audit *v, int64_t row, const void *data)
{
    return ascends(v, integer(v, data), !row, false) ? check_range(v, row, data) : "does not ascend";
}

/* Strictly ascending ids also show that every node is listed once. */
static const char *check_by_id(audit *v, int64_t row, const void *data)
{
    const char *wrong = check_range(v, row, data);
    if (wrong) return wrong;
    return ascends(v, ((const int64_t *)v->key.data)[integer(v, data)], !row, false) ? NULL : "is not in order of id";
}

static const char *check_text_end(audit *v, int64_t row, const void *data)
{
    int64_t value = integer(v, data), before = row ? v->previous : 0;
    v->previous = value;
    if (row == v->array->spec.n_rows - 1 && value != v->limit) return "does not match the count of bytes";
    return value >= before && value - before <= GNN_TEXT_BYTES ? NULL : "does not ascend, or ends an overlong text";
}

static const char *check_text_byte(audit *v, int64_t row, const void *data)
{
    const int64_t *ends = v->key.data;
    const bool ids = !strcmp(v->array->spec.name, GNN_ID_TEXT);
    for (; v->n_texts < v->limit && ends[v->n_texts] == row; v->n_texts++)
        if (ids) return "follows an empty id";
    if (v->n_texts == v->limit) return "belongs to no text";
    char *text = v->texts[v->n_texts % 2];
    text[v->text_bytes++] = *(const char *)data;
    if (row + 1 < ends[v->n_texts]) return NULL;
    size_t bytes = v->text_bytes;
    text[bytes] = '\0';
    v->text_bytes = 0;
    if (gnn_valid_text_bytes(text, bytes) < bytes) return "ends a text that is not UTF-8";
    return v->n_texts++ && ids && strcmp(v->texts[v->n_texts % 2], text) >= 0 ? "ends an id that is out of order"
                                                                              : NULL;
}

static const char *check_targets(audit *v, int64_t row, const void *data)
{
    (void)row;
    bool multilabel = v->store->catalog.types[v->array->spec.owner].label_kind == GNN_LABELS_MULTILABEL;
    for (const float *x = data; x < (const float *)data + v->array->spec.width; x++) {
        if (isinf(*x)) return "is not finite";
        if (multilabel && !isnan(*x) && *x != 0 && *x != 1) return "is not 0 or 1";
    }
    return NULL;
}

static const char *check_features(audit *v, int64_t row, const void *data)
{
    (void)row;
    const gnn_array_spec *spec = &v->array->spec;
    const uint32_t exponent = spec->dtype == GNN_F16 ? 0x7c00 : 0x7f80;
    const int step = spec->dtype == GNN_F32 ? 2 : 1; /* The upper half of an f32 is a bf16. */
    const uint16_t *halves = data;
    bool finite = true;
    for (int i = step - 1; i < spec->width * step; i += step) finite &= (halves[i] & exponent) != exponent;
    return finite ? NULL : "is not finite";
}

static const char *check_offset(audit *v, int64_t row, const void *data)
{
    int64_t value = integer(v, data);
    if ((!row && value) || (row == v->array->spec.n_rows - 1 && value != v->limit))
        return "does not match the count of edges";
    return ascends(v, value, !row, true) ? NULL : "does not ascend";
}

/* Moves v->dst on to an edge's, and tells whether this is its first edge. */
static bool enter_edge(audit *v, int64_t edge)
{
    const int64_t *offsets = v->key.data;
    while (offsets[v->dst + 1] <= edge) v->dst++;
    return offsets[v->dst] == edge;
}

static const char *check_source(audit *v, int64_t row, const void *data)
{
    int64_t src = integer(v, data);
    if (!ascends(v, src, enter_edge(v, row), true) && !v->timed) return "does not ascend";
    v->asymmetry += gnn_mix((uint64_t)src << 32 | (uint64_t)v->dst) - gnn_mix((uint64_t)v->dst << 32 | (uint64_t)src);
    if (v->same_type && src == v->dst) ((uint32_t *)v->loops.data)[src]--;
    return check_range(v, row, data);
}

static const char *check_time(audit *v, int64_t row, const void *data)
{
    return ascends(v, integer(v, data), enter_edge(v, row), true) ? NULL : "is not in order of time";
}

static const char *check_event_time(audit *v, int64_t row, const void *data)
{
    return ascends(v, integer(v, data), !row, true) ? NULL : "is not in order of time";
}

/* A source and a destination, or only destinations. */
static const char *check_held_out(audit *v, int64_t row, const void *data)
{
    (void)row;
    const gnn_catalog *c = &v->store->catalog;
    const int64_t n_dst = c->types[c->relations[v->array->spec.owner].dst_type].n_nodes;
    for (int i = 0; i < v->array->spec.width; i++)
        if (((const uint32_t *)data)[i] >= (i ? n_dst : v->limit)) return "is out of range";
    return NULL;
}

/* The nodes below the width are the fields' unknowns. */
static const char *check_categories(audit *v, int64_t row, const void *data)
{
    (void)row;
    const uint32_t *nodes = data, n_fields = (uint32_t)v->array->spec.width;
    for (uint32_t field = 0; field < n_fields; field++) {
        if (nodes[field] >= v->limit) return "is out of range";
        if (nodes[field] < n_fields && nodes[field] != field) return "has another field's unknown";
    }
    return NULL;
}

static const char *check_click(audit *v, int64_t row, const void *data)
{
    (void)row;
    return integer(v, data) == 0 || integer(v, data) == 1 ? NULL : "is not 0 or 1";
}

static gnn_status visit(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    audit *v = context;
    size_t row_bytes = v->array->row_bytes;
    for (int64_t i = 0; i < n && v->check; i++) {
        const char *wrong = v->check(v, first + i, (const char *)rows + (size_t)i * row_bytes);
        if (wrong)
            return gnn_damaged(err, v->store->path, "row %" PRId64 " of %s %s", first + i, gnn_array_key(v->array).text,
                               wrong);
    }
    v->done_bytes += n * (int64_t)row_bytes;
    return gnn_progress(v->observer, "verifying", v->done_bytes, v->total_bytes, err);
}

static gnn_status scan(audit *v, row_check *check, int64_t limit, gnn_error *err)
{
    v->check = check;
    v->limit = limit;
    v->dst = 0;
    return gnn_array_scan(v->reader, v->array, 0, v->array->spec.n_rows, visit, v, err);
}

static const gnn_array *sibling(const audit *v, const char *name)
{
    return gnn_store_array(v->store, v->array->spec.kind, v->array->spec.owner, name);
}

static gnn_status load(const audit *v, const gnn_array *a, gnn_buffer *out, gnn_error *err)
{
    gnn_status rc = gnn_buffer_alloc(out, (size_t)a->spec.n_rows, a->row_bytes, err);
    return rc ? rc : gnn_array_load(v->reader, a, 0, a->spec.n_rows, out->data, err);
}

static bool is(const audit *v, const char *name)
{
    return !strcmp(v->array->spec.name, name);
}

static bool is_split(const audit *v)
{
    return is(v, GNN_TRAIN) || is(v, GNN_VALID) || is(v, GNN_TEST);
}

/* Arrays come in order of name, so a list's ends are checked before its bytes. */
static gnn_status verify_texts(audit *v, const gnn_array *ends, gnn_error *err)
{
    v->n_texts = 0;
    gnn_status rc = load(v, ends, &v->key, err);
    return rc ? rc : scan(v, check_text_byte, ends->spec.n_rows, err);
}

static gnn_status verify_of_type(audit *v, const gnn_node_type *t, gnn_error *err)
{
    if (is(v, GNN_CATEGORIES))
        return scan(v, check_categories, v->store->catalog.types[GNN_CATEGORY_TYPE].n_nodes, err);
    if (is(v, GNN_LABELS)) return scan(v, sibling(v, GNN_CATEGORIES) ? check_click : check_label, t->n_classes, err);
    if (is(v, GNN_TARGETS)) return scan(v, check_targets, 0, err);
    if (is(v, GNN_TIMED_NODES)) return scan(v, check_range, t->n_nodes, err);
    if (is(v, GNN_TIMED_TIMES)) return scan(v, check_event_time, 0, err);
    if (is(v, GNN_TIMED_LABELS)) return scan(v, check_range, INT32_MAX, err);
    if (is(v, GNN_TIMED_SPLITS)) return scan(v, check_range, 3, err);
    if (is(v, GNN_ID_ENDS) || is(v, GNN_LABEL_ENDS))
        return scan(v, check_text_end, sibling(v, is(v, GNN_ID_ENDS) ? GNN_ID_TEXT : GNN_LABEL_TEXT)->spec.n_rows, err);
    if (is(v, GNN_ID_TEXT) || is(v, GNN_LABEL_TEXT))
        return verify_texts(v, sibling(v, is(v, GNN_ID_TEXT) ? GNN_ID_ENDS : GNN_LABEL_ENDS), err);
    if (is(v, GNN_IDS) && sibling(v, GNN_ID_ENDS)) return scan(v, check_range, t->n_nodes, err);
    if (!is(v, GNN_BY_ID)) return scan(v, is_split(v) ? check_split : NULL, t->n_nodes, err);
    gnn_status rc = load(v, sibling(v, GNN_IDS), &v->key, err);
    return rc ? rc : scan(v, check_by_id, t->n_nodes, err);
}

static gnn_status verify_sources(audit *v, const gnn_relation *r, gnn_error *err)
{
    const gnn_node_type *types = v->store->catalog.types;
    const gnn_array *loops = sibling(v, GNN_LOOPS);
    int64_t n_dst = types[r->dst_type].n_nodes;
    v->timed = sibling(v, GNN_TIMES) != NULL;
    v->same_type = r->src_type == r->dst_type;
    v->asymmetry = 0;
    gnn_status rc = loops ? load(v, loops, &v->loops, err) : gnn_buffer_alloc(&v->loops, (size_t)n_dst, 4, err);
    if (!rc) rc = scan(v, check_source, types[r->src_type].n_nodes, err);
    for (int64_t dst = 0; dst < n_dst && !rc; dst++)
        if (((const uint32_t *)v->loops.data)[dst])
            rc = gnn_damaged(err, v->store->path, "row %" PRId64 " of relation/%d/loops does not match the edges", dst,
                             v->array->spec.owner);
    if (!rc && r->undirected && v->asymmetry)
        rc = gnn_damaged(err, v->store->path, "relation %d is undirected, but an edge lacks its reverse",
                         v->array->spec.owner);
    return rc;
}

/* Arrays come in order of name, so a relation's offsets are checked and loaded before its sources and times. */
static gnn_status verify_of_relation(audit *v, const gnn_relation *r, gnn_error *err)
{
    if (is(v, GNN_SOURCES)) return verify_sources(v, r, err);
    if (is(v, GNN_TIMES)) return scan(v, check_time, 0, err);
    if (is(v, GNN_OFFSETS)) {
        gnn_status rc = scan(v, check_offset, r->n_edges, err);
        return rc ? rc : load(v, v->array, &v->key, err);
    }
    const int64_t n_src = v->store->catalog.types[r->src_type].n_nodes,
                  n_dst = v->store->catalog.types[r->dst_type].n_nodes;
    if (is(v, GNN_WEIGHTS) || is(v, GNN_EDGE_WEIGHTS)) return scan(v, check_features, 0, err);
    if (is(v, GNN_EDGE_TIMES)) return scan(v, check_event_time, 0, err);
    if (is(v, GNN_LABELS)) return scan(v, check_label, INT32_MAX, err);
    if (is(v, GNN_EDGE_SRC) || is(v, GNN_EDGE_DST))
        return scan(v, check_range, is(v, GNN_EDGE_SRC) ? n_src : n_dst, err);
    if (is(v, GNN_VALID_NEGATIVE_DSTS) || is(v, GNN_TEST_NEGATIVE_DSTS)) return scan(v, check_held_out, n_dst, err);
    if (is(v, GNN_VALID_EDGES) || is(v, GNN_TEST_EDGES) || is(v, GNN_VALID_NEGATIVES) || is(v, GNN_TEST_NEGATIVES))
        return scan(v, check_held_out, n_src, err);
    const gnn_array *by_id = gnn_store_edge_table(v->store, v->array->spec.owner, GNN_EDGE_SRC);
    if (!by_id) by_id = gnn_store_edge_table(v->store, v->array->spec.owner, GNN_FEATURES);
    row_check *check = is(v, GNN_EDGE_IDS) ? check_range : is_split(v) ? check_split : NULL;
    return scan(v, check, by_id ? by_id->spec.n_rows : INT64_MAX, err);
}

gnn_status gnn_store_verify(const gnn_store *s, const gnn_observer *observer, gnn_error *err)
{
    const gnn_catalog *c = &s->catalog;
    audit v = {.store = s, .observer = observer};
    for (int i = 0; i < c->n_arrays; i++) v.total_bytes += c->arrays[i].spec.n_rows * (int64_t)c->arrays[i].row_bytes;
    gnn_status rc = gnn_reader_open(s, GNN_IO_PREAD, NULL, &v.reader, err);
    for (int i = 0; i < c->n_arrays && !rc; i++) {
        v.array = &c->arrays[i];
        if (is(&v, GNN_FEATURES)) rc = scan(&v, check_features, 0, err);
        else if (v.array->spec.kind == GNN_OF_TYPE) rc = verify_of_type(&v, &c->types[v.array->spec.owner], err);
        else rc = verify_of_relation(&v, &c->relations[v.array->spec.owner], err);
    }
    gnn_buffer_free(&v.key);
    gnn_buffer_free(&v.loops);
    for (int i = 0; i < c->n_relations && !rc; i++) rc = gnn_store_verify_events(s, v.reader, i, err);
    json_t *columns = NULL;
    if (!rc && gnn_store_has_clicks(s)) rc = gnn_clicks_columns(s, &columns, err);
    json_decref(columns);
    gnn_reader_close(v.reader);
    return rc;
}
