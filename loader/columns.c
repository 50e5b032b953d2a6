/* Turns rows of the store's arrays into a batch's fields. */
#include <math.h>
#include <stdlib.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "loader/loader.h"

void gnn_columns_find(gnn_loader *l)
{
    const gnn_store *s = l->store;
    bool is_static = l->options.kind != GNN_LOAD_TEMPORAL;
    for (int type = 0; type < l->graph.topology.n_types; type++) {
        gnn_column *c = l->of_type[type];
        if (!gnn_ids_are_text(s, type)) c[GNN_COLUMN_IDS].array = gnn_store_array(s, GNN_OF_TYPE, type, GNN_IDS);
        if (!is_static) continue;
        bool has_classes = gnn_store_type(s, type)->label_kind == GNN_LABELS_CLASSES;
        c[GNN_COLUMN_LABELS].array = gnn_store_array(s, GNN_OF_TYPE, type, has_classes ? GNN_LABELS : GNN_TARGETS);
        c[GNN_COLUMN_FEATURES].array = gnn_store_array(s, GNN_OF_TYPE, type, GNN_FEATURES);
    }
    for (int r = 0; r < l->graph.topology.n_relations; r++) {
        gnn_column *c = l->of_relation[r];
        if (!is_static && r == l->timeline.relation)
            c[GNN_COLUMN_LABELS].array = gnn_store_edge_table(s, r, GNN_LABELS);
        if (!is_static) continue;
        c[GNN_COLUMN_IDS].array = gnn_store_array(s, GNN_OF_RELATION, r, GNN_EDGE_IDS);
        c[GNN_COLUMN_WEIGHTS].array = gnn_store_array(s, GNN_OF_RELATION, r, GNN_WEIGHTS);
        c[GNN_COLUMN_TIMES].array = gnn_store_array(s, GNN_OF_RELATION, r, GNN_TIMES);
        c[GNN_COLUMN_FEATURES].array = gnn_store_edge_table(s, r, GNN_FEATURES);
        c[GNN_COLUMN_LABELS].array = gnn_store_edge_table(s, r, GNN_LABELS);
    }
}

typedef struct miss {
    int64_t row;
    char *to;
} miss;

static int by_row(const void *left, const void *right)
{
    const miss *a = left, *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

/* Sends each row of a fetch to a place of its own. */
static gnn_status aim(gnn_row_list *list, gnn_error *err)
{
    (void)err;
    list->out = ((const miss *)list->context)[list->n_delivered].to;
    list->full = list->out + 1;
    return GNN_OK;
}

/* As gnn_table_copy, to an aligned `out`. A batch's features are larger than the CPU's caches, so they are written past
 * those, which saves reading each line before it is overwritten. */
static int64_t stream_rows(const gnn_column *c, const int64_t *rows, int64_t n, void *out)
{
#ifdef __SSE2__
    enum { PIECE = 1024, AHEAD = 8, LINE_BYTES = 64, PREFETCH_BYTES = 512, MIN_BYTES = 16 << 20 };
    size_t row_bytes = gnn_array_row_bytes(c->array);
    if (row_bytes % sizeof(__m128i) || (size_t)n * row_bytes < MIN_BYTES ||
        gnn_array_describe(c->array)->kind != GNN_OF_TYPE)
        return gnn_table_copy(c->table, rows, n, out);
    __m128i *to = out;
    int64_t n_done = 0;
    for (int64_t n_found = PIECE; n_found == PIECE; n_done += n_found) {
        gnn_node nodes[PIECE];
        const void *from[PIECE];
        int64_t n_wanted = gnn_min(PIECE, n - n_done);
        for (int64_t i = 0; i < n_wanted; i++) nodes[i] = (gnn_node)rows[n_done + i];
        n_found = n_wanted ? gnn_table_locate(c->table, nodes, n_wanted, from) : 0;
        for (int64_t i = 0; i < n_found; i++) {
            for (size_t at = 0; i + AHEAD < n_found && at < row_bytes && at < PREFETCH_BYTES; at += LINE_BYTES)
                __builtin_prefetch((const char *)from[i + AHEAD] + at);
            for (size_t k = 0; k < row_bytes / sizeof *to; k++)
                _mm_stream_si128(to++, _mm_loadu_si128((const __m128i *)from[i] + k));
        }
    }
    _mm_sfence();
    return n_done;
#else
    return gnn_table_copy(c->table, rows, n, out);
#endif
}

gnn_status gnn_column_gather(gnn_maker *m, const gnn_column *c, const int64_t *rows, int64_t n, void *out,
                             gnn_error *err)
{
    size_t row_bytes = gnn_array_row_bytes(c->array);
    int64_t i = stream_rows(c, rows, n, out), n_misses = 0;
    if (i == n) return GNN_OK;
    gnn_status rc = gnn_buffer_reserve(&m->misses, (size_t)(n - i), sizeof(miss) + sizeof(int64_t), err);
    if (rc) return rc;
    miss *misses = m->misses.data;
    while (i < n) {
        misses[n_misses++] = (miss){rows[i], (char *)out + (size_t)i * row_bytes};
        i++;
        i += gnn_table_copy(c->table, rows + i, n - i, (char *)out + (size_t)i * row_bytes);
    }
    qsort(misses, (size_t)n_misses, sizeof *misses, by_row);
    int64_t *wanted = (int64_t *)(misses + n_misses);
    for (i = 0; i < n_misses; i++) wanted[i] = misses[i].row;
    gnn_row_list list = {.rows = wanted, .n = n_misses, .drain = aim, .context = misses};
    aim(&list, err);
    return gnn_reader_fetch(m->reader, c->array, &list, 1, err);
}

gnn_status gnn_column_emit(gnn_maker *m, const gnn_column *c, const char *name, gnn_owner_of owner, const int64_t *rows,
                           int64_t n, gnn_error *err)
{
    static const gnn_element elements[GNN_DTYPE_COUNT] = {
        [GNN_F32] = GNN_ELEMENT_F32, [GNN_F16] = GNN_ELEMENT_F16, [GNN_BF16] = GNN_ELEMENT_BF16,
        [GNN_I32] = GNN_ELEMENT_I64, [GNN_I64] = GNN_ELEMENT_I64,
    };
    if (!c->array) return GNN_OK;
    const gnn_array_spec *stored = gnn_array_describe(c->array);
    bool is_matrix = !strcmp(stored->name, GNN_FEATURES) || !strcmp(stored->name, GNN_TARGETS);
    char *out;
    gnn_status rc = gnn_minibatch_add(m->batch, name, owner, elements[stored->dtype], n,
                                      is_matrix ? stored->width : GNN_VECTOR, &out, err);
    if (!out) return rc;
    rc = gnn_column_gather(m, c, rows, n, out, err);
    for (int64_t i = n - 1; i >= 0 && stored->dtype == GNN_I32; i--) {
        int32_t narrow;
        memcpy(&narrow, out + (size_t)i * sizeof narrow, sizeof narrow);
        memcpy(out + (size_t)i * sizeof(int64_t), &(int64_t){narrow}, sizeof(int64_t));
    }
    return rc;
}

gnn_status gnn_times_add(gnn_maker *m, int relation, const char *name, gnn_owner_of owner, int64_t n, int64_t **times,
                         gnn_error *err)
{
    bool are_whole = !gnn_store_relation(m->loader->store, relation)->time_digits;
    return gnn_minibatch_add(m->batch, name, owner, are_whole ? GNN_ELEMENT_I64 : GNN_ELEMENT_F64, n, GNN_VECTOR, times,
                             err);
}

void gnn_times_convert(const gnn_maker *m, int relation, int64_t *times, int64_t n)
{
    int digits = gnn_store_relation(m->loader->store, relation)->time_digits;
    double scale = pow(10, digits);
    for (int64_t i = 0; i < n && digits; i++) memcpy(&times[i], &(double){(double)times[i] / scale}, sizeof(double));
}

gnn_status gnn_ids_emit(gnn_maker *m, int type, const char *name, const int64_t *rows, int64_t n, gnn_error *err)
{
    const gnn_column *ids = &m->loader->of_type[type][GNN_COLUMN_IDS];
    if (ids->array) return gnn_column_emit(m, ids, name, GNN_FIELD_OF_TYPE(type), rows, n, err);
    gnn_status rc = gnn_buffer_reserve(&m->misses, (size_t)n, sizeof(gnn_node), err);
    for (int64_t i = 0; i < n && !rc; i++) ((gnn_node *)m->misses.data)[i] = (gnn_node)rows[i];
    if (!rc) rc = gnn_ids_of_nodes(m->reader, type, m->misses.data, n, m->texts, err);
    if (rc) return rc;
    int64_t bytes = 0;
    for (int64_t i = 0; i < n; i++) bytes += (int64_t)strlen(gnn_text_at(m->texts, i)) + 1;
    m->working_bytes += (size_t)(64 * n + bytes);
    char *out;
    rc = gnn_minibatch_add(m->batch, name, GNN_FIELD_OF_TYPE(type), GNN_ELEMENT_TEXT, n, bytes, &out, err);
    for (int64_t i = 0; i < n && out; i++) out = stpcpy(out, gnn_text_at(m->texts, i)) + 1;
    return rc;
}
