/* Writes a sorted list of texts as a type's ids: the categories' values, or the rows' own ids. */
#include <string.h>

#include "ingest/clicks_build.h"

enum { TEXT_STEP = 1 << 14, ID_STEP = 4096 };

typedef struct text_sweep {
    gnn_texts_fn *visit;
    void *context;
    int64_t n_done;
    size_t held; /* the start of a text that the last piece cut */
    gnn_buffer bytes;
    const char *texts[TEXT_STEP];
} text_sweep;

static gnn_status cut_texts(void *context, int64_t first, int64_t n_bytes, void *piece, gnn_error *err)
{
    (void)first;
    text_sweep *t = context;
    gnn_status rc = t->bytes.data ? GNN_OK : gnn_buffer_alloc(&t->bytes, (size_t)n_bytes + GNN_TEXT_BYTES, 1, err);
    if (rc) return rc;
    const char *p = t->bytes.data, *end = mempcpy((char *)t->bytes.data + t->held, piece, (size_t)n_bytes);
    for (int64_t n = TEXT_STEP; n == TEXT_STEP && !rc; t->n_done += n) {
        n = 0;
        for (const char *stop; n < TEXT_STEP && (stop = memchr(p, '\0', (size_t)(end - p))); p = stop + 1)
            t->texts[n++] = p;
        if (n) rc = t->visit(t->context, t->n_done, n, t->texts, err);
    }
    memmove(t->bytes.data, p, t->held = (size_t)(end - p));
    return rc;
}

gnn_status gnn_clicks_sweep_texts(gnn_clicks_build *b, const char *stage, const gnn_text_list *list,
                                  gnn_texts_fn *visit, void *context, gnn_error *err)
{
    text_sweep *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    t->visit = visit;
    t->context = context;
    const gnn_stretch all = {.end = list->bytes, .last_use = true};
    gnn_status rc = gnn_clicks_sweep(b, stage, list->spill, all, 1, cut_texts, t, err);
    gnn_buffer_free(&t->bytes);
    gnn_free(t);
    return rc;
}

enum { TEXT, ENDS, BY_ID, IDS, N_ARRAYS };

typedef struct naming {
    const uint32_t *nodes;
    uint32_t *ranks; /* by node, among the texts that have one */
    int64_t n_kept, n_bytes;
    gnn_array_writer *arrays[N_ARRAYS];
} naming;

static gnn_status write_texts(void *context, int64_t first, int64_t n, const char *const *texts, gnn_error *err)
{
    naming *m = context;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; i++) {
        const uint32_t node = m->nodes[first + i];
        if (node == GNN_NO_RANK) continue;
        const int64_t bytes = (int64_t)strlen(texts[i]);
        m->ranks[node] = (uint32_t)m->n_kept++;
        m->n_bytes += bytes;
        rc = gnn_writer_append(m->arrays[TEXT], texts[i], bytes, err);
        if (!rc) rc = gnn_writer_append(m->arrays[ENDS], &m->n_bytes, 1, err);
        if (!rc) rc = gnn_writer_append(m->arrays[BY_ID], &node, 1, err);
    }
    return rc;
}

gnn_status gnn_clicks_write_text_ids(gnn_clicks_build *b, int type, const gnn_text_list *list, const uint32_t *nodes,
                                     int64_t n_nodes, gnn_error *err)
{
    static const char *const names[N_ARRAYS] = {GNN_ID_TEXT, GNN_ID_ENDS, GNN_BY_ID, GNN_IDS};
    static const gnn_dtype dtypes[N_ARRAYS] = {GNN_U8, GNN_I64, GNN_U32, GNN_I64};
    gnn_buffer ranks = {0};
    gnn_status rc = gnn_buffer_alloc(&ranks, (size_t)n_nodes, sizeof(uint32_t), err);
    naming m = {nodes, .ranks = ranks.data};
    for (int i = 0; i < N_ARRAYS && !rc; i++)
        rc = gnn_clicks_begin(&b->out, type, names[i], dtypes[i], 1, &m.arrays[i], err);
    if (!rc) rc = gnn_clicks_sweep_texts(b, "writing names", list, write_texts, &m, err);
    for (int64_t done = 0, n; done < n_nodes && !rc; done += n) {
        int64_t ids[ID_STEP];
        n = gnn_min(ID_STEP, n_nodes - done);
        for (int64_t i = 0; i < n; i++) ids[i] = m.ranks[done + i];
        rc = gnn_writer_append(m.arrays[IDS], ids, n, err);
    }
    for (int i = 0; i < N_ARRAYS && !rc; i++) rc = gnn_writer_finish(m.arrays[i], err);
    gnn_buffer_free(&ranks);
    return rc;
}

typedef struct row_ids {
    gnn_dictionary *dictionary;
    gnn_buffer rows; /* uint32_t by rank */
    int64_t repeat;  /* the first row whose id an earlier one has, or -1 */
} row_ids;

static gnn_status add_ids(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    const row_ids *r = context;
    const char *const *ids = cells;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; i++)
        if (!*ids[i]) rc = gnn_fail_row(err, s, i, "%s", "the id is empty");
        else if (r->dictionary) rc = gnn_dictionary_add(r->dictionary, ids[i], true, err);
        else if (first + i == r->repeat)
            rc = gnn_fail_row(err, s, i, "an earlier row has the id '%s' too", gnn_excerpt_text(ids[i]).text);
    return rc;
}

static gnn_status scan_ids(gnn_clicks_build *b, row_ids *r, gnn_error *err)
{
    const gnn_click_columns *c = &b->roles[GNN_CLICK_ID];
    gnn_stream *s = c->file->stream;
    gnn_status rc = gnn_stream_deselect(s, err);
    if (!rc) gnn_stream_select(s, *c->at, GNN_CELL_TEXT);
    const gnn_scan scan = {"reading ids", "the first pass", b->out.n_rows, add_ids, r};
    return rc ? rc : gnn_stream_scan(s, &scan, b->out.job.observer, err);
}

static gnn_status invert(void *context, int64_t first, int64_t n, void *ranks, gnn_error *err)
{
    (void)err;
    row_ids *r = context;
    for (int64_t i = 0; i < n; i++) {
        uint32_t *row = (uint32_t *)r->rows.data + ((uint32_t *)ranks)[i];
        if (*row != GNN_NO_RANK && r->repeat < 0) r->repeat = first + i;
        *row = (uint32_t)(first + i);
    }
    return GNN_OK;
}

static gnn_status rank_ids(gnn_clicks_build *b, row_ids *r, gnn_spill *ranks, gnn_text_list *list, gnn_error *err)
{
    size_t bytes;
    gnn_status rc = gnn_clicks_workspace(b, 0, "ids", &bytes, err);
    if (!rc) rc = gnn_dictionary_create(&b->out.job, bytes, ranks, &r->dictionary, err);
    if (!rc) rc = scan_ids(b, r, err);
    if (!rc) rc = gnn_dictionary_finish(r->dictionary, list, err);
    gnn_dictionary_destroy(r->dictionary);
    r->dictionary = NULL;
    if (!rc) rc = gnn_buffer_alloc(&r->rows, (size_t)list->n, sizeof(uint32_t), err);
    if (rc) return rc;
    memset(r->rows.data, 0xff, (size_t)list->n * sizeof(uint32_t));
    const gnn_stretch all = {.end = b->out.n_rows * (int64_t)sizeof(uint32_t), .last_use = true};
    return gnn_clicks_sweep(b, "ordering ids", ranks, all, sizeof(uint32_t), invert, r, err);
}

gnn_status gnn_clicks_write_ids(gnn_clicks_build *b, gnn_error *err)
{
    if (!b->roles[GNN_CLICK_ID].n) return gnn_clicks_write_plain_ids(&b->out, GNN_EXAMPLE_TYPE, b->out.n_rows, err);
    row_ids r = {.repeat = -1};
    gnn_spill *ranks = NULL;
    gnn_text_list list = {0};
    gnn_status rc = gnn_spill_create(&b->out.job, 0, &ranks, err);
    if (!rc) rc = rank_ids(b, &r, ranks, &list, err);
    if (!rc && r.repeat >= 0) rc = scan_ids(b, &r, err); /* which fails there, and so names the line */
    if (!rc) rc = gnn_clicks_write_text_ids(b, GNN_EXAMPLE_TYPE, &list, r.rows.data, b->out.n_rows, err);
    gnn_buffer_free(&r.rows);
    gnn_spill_destroy(ranks);
    gnn_spill_destroy(list.spill);
    return rc;
}
