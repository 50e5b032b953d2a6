/* Gives each distinct value a node, by its count in the training rows or by another store, and writes the cells as
 * nodes. Holds 8 bytes for each distinct value. */
#include <inttypes.h>
#include <string.h>

#include "ingest/clicks_build.h"
#include "ingest/sort.h"
#include "store/names.h"

enum { AHEAD = 16, KEY_STEP = 1024 };

typedef struct numbering {
    gnn_clicks_build *build;
    int64_t n_fields;
    uint32_t *nodes; /* by rank: first a count, and then a node or GNN_NO_RANK */
    gnn_array_writer *array;
    int64_t n_unknown[GNN_MAX_CLICK_COLUMNS];
    gnn_reader *reader; /* of `like` */
    gnn_buffer found;
} numbering;

static gnn_stretch cells_of(const numbering *m, int64_t n_rows)
{
    const int64_t row_bytes = m->n_fields * (int64_t)sizeof(uint32_t);
    return (gnn_stretch){.offset = row_bytes, .end = (1 + n_rows) * row_bytes};
}

static gnn_status count_cells(void *context, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first, (void)err;
    const uint32_t *ranks = cells;
    uint32_t *counts = ((numbering *)context)->nodes;
    for (int64_t i = 0; i < n; i++) {
        __builtin_prefetch(counts + ranks[gnn_min(i + AHEAD, n - 1)], 1);
        counts[ranks[i]]++;
    }
    return GNN_OK;
}

static gnn_status number_unknowns(void *context, int64_t first, int64_t n, void *ranks, gnn_error *err)
{
    (void)err;
    for (int64_t i = 0; i < n; i++) ((numbering *)context)->nodes[((uint32_t *)ranks)[i]] = (uint32_t)(first + i);
    return GNN_OK;
}

static gnn_status number_keys(void *context, uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    (void)err;
    numbering *m = context;
    for (int64_t i = 0; i < n_keys; i++) m->nodes[(uint32_t)keys[i]] = (uint32_t)m->build->out.n_categories++;
    return GNN_OK;
}

/* By falling count, and then by text. */
static gnn_status sort_by_count(numbering *m, size_t memory_bytes, gnn_error *err)
{
    gnn_clicks_build *b = m->build;
    const int64_t n_train = b->out.n_in_split[0], least = gnn_max(b->options->clicks.min_count, 1);
    gnn_sorter *sorter;
    gnn_status rc = gnn_sorter_create(&b->out.job, "ordering categories", 96 - __builtin_clzll((uint64_t)n_train),
                                      b->values.n, memory_bytes, &sorter, err);
    for (int64_t rank = 0; rank < b->values.n && !rc;) {
        uint64_t keys[KEY_STEP];
        int64_t n = 0;
        for (; rank < b->values.n && n < KEY_STEP; m->nodes[rank++] = GNN_NO_RANK)
            if (m->nodes[rank] >= least) keys[n++] = (uint64_t)(n_train - m->nodes[rank]) << 32 | (uint64_t)rank;
        rc = gnn_sorter_add(sorter, keys, n, err);
    }
    b->out.n_categories = m->n_fields;
    if (!rc) rc = gnn_sorter_drain(sorter, number_keys, m, err);
    gnn_sorter_destroy(sorter);
    return rc;
}

static gnn_status number_by_count(numbering *m, size_t memory_bytes, gnn_error *err)
{
    gnn_clicks_build *b = m->build;
    const gnn_stretch training = cells_of(m, b->out.n_in_split[0]), unknowns = {.end = training.offset};
    gnn_status rc =
        gnn_clicks_sweep(b, "counting categories", b->ranks, training, sizeof(uint32_t), count_cells, m, err);
    if (!rc) rc = sort_by_count(m, memory_bytes, err);
    if (!rc)
        rc = gnn_clicks_sweep(b, "ordering categories", b->ranks, unknowns, sizeof(uint32_t), number_unknowns, m, err);
    return rc ? rc : gnn_clicks_write_text_ids(b, GNN_CATEGORY_TYPE, &b->values, m->nodes, b->out.n_categories, err);
}

static gnn_status look_up(void *context, int64_t first, int64_t n, const char *const *texts, gnn_error *err)
{
    numbering *m = context;
    gnn_status rc = gnn_buffer_reserve(&m->found, (size_t)n, sizeof(int64_t), err);
    int64_t *found = m->found.data;
    if (!rc) rc = gnn_nodes_of_ids(m->reader, GNN_CATEGORY_TYPE, texts, n, found, err);
    for (int64_t i = 0; i < n && !rc; i++)
        m->nodes[first + i] = found[i] == GNN_UNKNOWN_NODE ? GNN_NO_RANK : (uint32_t)found[i];
    return rc;
}

static gnn_status copy_rows(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    (void)first;
    numbering *m = context;
    gnn_status rc = gnn_writer_append(m->array, rows, n, err);
    return rc ? rc : gnn_progress(m->build->out.job.observer, "copying categories", 0, 0, err);
}

static gnn_status number_like(numbering *m, gnn_error *err)
{
    static const char *const copied[] = {GNN_IDS, GNN_BY_ID, GNN_ID_TEXT, GNN_ID_ENDS};
    gnn_clicks_build *b = m->build;
    b->out.n_categories = gnn_store_type(b->like, GNN_CATEGORY_TYPE)->n_nodes;
    gnn_status rc = gnn_reader_open(b->like, GNN_IO_AUTO, NULL, &m->reader, err);
    for (size_t i = 0; i < GNN_COUNT_OF(copied) && !rc; i++) {
        const gnn_array *a = gnn_store_array(b->like, GNN_OF_TYPE, GNN_CATEGORY_TYPE, copied[i]);
        rc = gnn_writer_begin(b->out.job.writer, gnn_array_describe(a), &m->array, err);
        if (!rc) rc = gnn_array_scan(m->reader, a, 0, gnn_array_describe(a)->n_rows, copy_rows, m, err);
        if (!rc) rc = gnn_writer_finish(m->array, err);
    }
    if (!rc) rc = gnn_clicks_sweep_texts(b, "finding categories", &b->values, look_up, m, err);
    gnn_reader_close(m->reader);
    gnn_buffer_free(&m->found);
    return rc;
}

static gnn_status write_rows(void *context, int64_t first, int64_t n_rows, void *rows, gnn_error *err)
{
    (void)first;
    numbering *m = context;
    uint32_t *cells = rows;
    for (int64_t i = 0, n = n_rows * m->n_fields; i < n;)
        for (int64_t field = 0; field < m->n_fields; field++, i++) {
            __builtin_prefetch(m->nodes + cells[gnn_min(i + AHEAD, n - 1)]);
            const uint32_t node = m->nodes[cells[i]];
            m->n_unknown[field] += node == GNN_NO_RANK;
            cells[i] = node == GNN_NO_RANK ? (uint32_t)field : node;
        }
    return gnn_writer_append(m->array, rows, n_rows, err);
}

/* A field with nothing known is of no use to a model, and usually means values that are spelled another way. */
static void count_unknowns(const numbering *m)
{
    gnn_clicks_build *b = m->build;
    int64_t n_useless = 0, first = 0;
    for (int64_t field = m->n_fields; field--;) {
        b->out.n_unknown += m->n_unknown[field];
        if (m->n_unknown[field] == b->out.n_rows) n_useless++, first = field;
    }
    if (n_useless)
        gnn_note(b->out.job.observer, "%s: every value of column '%s'%s is unknown, as %s", b->source,
                 gnn_excerpt_text(gnn_click_name(&b->roles[GNN_CLICK_CATEGORICAL], first)).text,
                 n_useless > 1 ? " and of others" : "",
                 b->like ? "training had none that is spelled the same" : "none reaches --min-count");
}

static gnn_status write_cells(numbering *m, gnn_error *err)
{
    gnn_clicks_build *b = m->build;
    gnn_stretch all = cells_of(m, b->out.n_rows);
    all.last_use = true;
    gnn_status rc = gnn_clicks_begin(&b->out, GNN_EXAMPLE_TYPE, GNN_CATEGORIES, GNN_U32, m->n_fields, &m->array, err);
    if (!rc) rc = gnn_clicks_sweep(b, "writing categories", b->ranks, all, (size_t)all.offset, write_rows, m, err);
    if (!rc) count_unknowns(m);
    return rc ? rc : gnn_writer_finish(m->array, err);
}

gnn_status gnn_clicks_write_categories(gnn_clicks_build *b, gnn_error *err)
{
    const int64_t n = b->values.n, n_ids = b->roles[GNN_CLICK_ID].n ? b->out.n_rows : 0;
    if (n >= GNN_MAX_NODES)
        return gnn_fail(err, GNN_EINPUT, "%s: has %" PRId64 " distinct values, and the limit is %" PRId64, b->source, n,
                        GNN_MAX_NODES - 1);
    numbering *m = gnn_calloc(1, sizeof *m);
    if (!m) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_buffer nodes = {0};
    size_t bytes; /* The ids come later, but a budget that is named has to serve them too. */
    gnn_status rc = gnn_clicks_workspace(b, gnn_max(n, n_ids) * 2 * (int64_t)sizeof(uint32_t),
                                         n_ids > n ? "ids" : "distinct values", &bytes, err);
    if (!rc) rc = gnn_buffer_alloc(&nodes, (size_t)n, sizeof(uint32_t), err);
    m->build = b;
    m->n_fields = b->roles[GNN_CLICK_CATEGORICAL].n;
    m->nodes = nodes.data;
    if (!rc) rc = b->like ? number_like(m, err) : number_by_count(m, bytes, err);
    if (!rc) rc = write_cells(m, err);
    gnn_buffer_free(&nodes);
    gnn_free(m);
    return rc;
}
