/* Puts the results in the user's order. It takes as many rows as memory holds, picks them from the sheet in one
 * ascending pass, and has the threads format them. */
#include <stdlib.h>

#include "base/parallel.h"
#include "store/names.h"
#include "train/predict/job.h"

#define SLACK_BYTES (40 * GNN_MIB) /* a scan of the store, the parcels, and the file's dirty pages */
#define MIN_WINDOW_BYTES (4 * GNN_MIB)
#define ALL_PARCELS_BYTES (4 * GNN_MIB)
enum { MAX_PARCELS = 32, BOOKKEEPING_BYTES = 136, INTEGER_ID_BYTES = 32 }; /* for each row, and for each id */

typedef struct window {
    gnn_prediction *prediction;
    gnn_outfile *files;
    const gnn_row_format *formats;
    int n_files;
    int64_t n_done, n, max_rows; /* before the window, in it, and its size */
    int n_ends;
    const gnn_node *nodes[GNN_MAX_ENDS]; /* the roster's, or those listed */
    gnn_buffer listed, picks, results, keys;
    gnn_texts ids[GNN_MAX_ENDS];
    size_t time_cursor, key_bytes; /* the latter of the window's longest */
} window;

/* Consecutive runs of rows, which threads format side by side. */
typedef struct parcels {
    const window *window;
    gnn_row_format format;
    int64_t first, n_each;
    size_t stride, scratch_bytes;
    gnn_buffer memory; /* for each, scratch and then the bytes */
    char *ends[MAX_PARCELS];
} parcels;

static const float *results_at(const window *w, int64_t row)
{
    return (const float *)w->results.data + row * w->prediction->columns.width;
}

static char *parcel_at(const parcels *p, int64_t k)
{
    return (char *)p->memory.data + (size_t)k * p->stride + p->scratch_bytes;
}

static void fill_parcel(void *context, int64_t k)
{
    parcels *p = context;
    const window *w = p->window;
    char *to = parcel_at(p, k), *scratch = to - p->scratch_bytes;
    for (int64_t i = p->first + k * p->n_each; i < gnn_min(p->first + (k + 1) * p->n_each, w->n); i++)
        to = gnn_columns_put_row(&w->prediction->columns, p->format, (const gnn_row_key *)w->keys.data + i,
                                 results_at(w, i), scratch, to);
    p->ends[k] = to;
}

static gnn_status write_window(const window *w, int file, gnn_error *err)
{
    const gnn_prediction *job = w->prediction;
    parcels p = {.window = w, .format = w->formats[file], .scratch_bytes = 2 * sizeof(float) * job->columns.width};
    size_t row_bytes = gnn_columns_row_bytes(&job->columns, p.format, w->key_bytes);
    int64_t n_at_once = gnn_max(1, (int64_t)(ALL_PARCELS_BYTES / row_bytes)), n = gnn_min(n_at_once, MAX_PARCELS);
    p.n_each = n_at_once / n;
    p.stride = gnn_round_up(p.scratch_bytes + (size_t)p.n_each * row_bytes, 64);
    gnn_status rc = gnn_buffer_alloc(&p.memory, (size_t)n, p.stride, err);
    for (; p.first < w->n && !rc; p.first += n * p.n_each) {
        gnn_parallel_for(job->n_threads, n, fill_parcel, &p);
        for (int64_t k = 0; k < n && !rc; k++)
            rc = gnn_outfile_write(&w->files[file], parcel_at(&p, k), (size_t)(p.ends[k] - parcel_at(&p, k)), err);
        if (!rc)
            rc =
                gnn_progress(job->observer, "writing", w->n_done + (file ? w->n : p.first), job->selection.n_rows, err);
    }
    gnn_buffer_free(&p.memory);
    return rc;
}

static int by_row(const void *left, const void *right)
{
    const gnn_sheet_pick *a = left, *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

static gnn_status read_results(window *w, gnn_error *err)
{
    const gnn_prediction *p = w->prediction;
    const int32_t *places = p->places.data;
    gnn_sheet_pick *picks = w->picks.data;
    for (int32_t i = 0; i < w->n; i++) {
        int32_t index = (int32_t)(w->n_done + i);
        if (p->selection.set.words) gnn_node_set_rank(&p->selection.set, w->nodes[0] + i, 1, &index);
        picks[i] = (gnn_sheet_pick){places ? places[index] : index, i};
    }
    qsort(picks, (size_t)w->n, sizeof *picks, by_row);
    return gnn_sheet_gather(p->results, picks, w->n, w->results.data, err);
}

static gnn_status name_rows(window *w, gnn_error *err)
{
    const gnn_roster *roster = &w->prediction->selection.roster;
    gnn_status rc = GNN_OK;
    for (int end = 0; end < w->n_ends && !rc; end++)
        rc = gnn_ids_of_nodes(w->prediction->reader, roster->types[end], w->nodes[end], w->n, &w->ids[end], err);
    w->key_bytes = 0;
    for (int64_t i = 0; i < w->n && !rc; i++) {
        gnn_row_key *key = (gnn_row_key *)w->keys.data + i;
        key->time = gnn_roster_next_time(roster, &w->time_cursor);
        size_t bytes = key->time ? strlen(key->time) : 0;
        for (int end = 0; end < w->n_ends; end++) bytes += strlen(key->ids[end] = gnn_text_at(&w->ids[end], i));
        if (bytes > w->key_bytes) w->key_bytes = bytes;
    }
    return rc;
}

static gnn_status inspect_rows(const window *w, gnn_error *err)
{
    for (int64_t i = 0; i < w->n; i++) {
        const char *id = gnn_text_at(&w->ids[0], i);
        bool finite = true;
        for (const float *value = results_at(w, i), *end = results_at(w, i + 1); value < end; value++)
            finite &= isfinite(*value);
        if (!finite)
            return gnn_fail(
                err, GNN_ENUMERIC,
                "the result for id '%.200s' is NaN or infinite; are these features on the scale of the run's?", id);
    }
    return GNN_OK;
}

static gnn_status empty_window(window *w, gnn_error *err)
{
    gnn_status rc = name_rows(w, err);
    if (!rc) rc = read_results(w, err);
    if (!rc) rc = inspect_rows(w, err);
    for (int file = 0; file < w->n_files && !rc; file++) rc = write_window(w, file, err);
    w->n_done += w->n;
    w->n = 0;
    return rc;
}

/* Takes the selected ones among these nodes. */
static gnn_status take_nodes(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    (void)first;
    window *w = context;
    const gnn_node_set *set = &w->prediction->selection.set;
    gnn_status rc = GNN_OK;
    for (const gnn_node *node = rows, *end = node + n; node < end && !rc; node++) {
        if (gnn_node_set_has(set, *node)) ((gnn_node *)w->listed.data)[w->n++] = *node;
        if (w->n == w->max_rows) rc = empty_window(w, err);
    }
    return rc;
}

static gnn_status take_set(window *w, gnn_error *err)
{
    const gnn_prediction *p = w->prediction;
    int type = p->selection.roster.types[0];
    gnn_status rc = gnn_buffer_alloc(&w->listed, (size_t)w->max_rows, sizeof(gnn_node), err);
    w->nodes[0] = w->listed.data;
    if (!rc)
        rc = gnn_array_scan(p->reader, gnn_store_array(p->store, GNN_OF_TYPE, type, GNN_BY_ID), 0,
                            gnn_store_type(p->store, type)->n_nodes, take_nodes, w, err);
    return !rc && w->n ? empty_window(w, err) : rc;
}

static gnn_status take_roster(window *w, const gnn_roster *roster, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    while (w->n_done < roster->n_rows && !rc) {
        w->n = gnn_min(w->max_rows, roster->n_rows - w->n_done);
        for (int end = 0; end < w->n_ends; end++) w->nodes[end] = (const gnn_node *)roster->nodes[end].data + w->n_done;
        rc = empty_window(w, err);
    }
    return rc;
}

/* Text ids take at most their limit each, and at most the store's whole text together. */
static int64_t window_rows(const gnn_prediction *p, int n_ends)
{
    int64_t room = gnn_max((int64_t)MIN_WINDOW_BYTES, gnn_prediction_room(p, SLACK_BYTES)), text_bytes = 0;
    int64_t row_bytes =
        p->columns.width * (int64_t)sizeof(float) + BOOKKEEPING_BYTES + (int64_t)n_ends * INTEGER_ID_BYTES;
    for (int end = 0; end < n_ends; end++) {
        const gnn_array *text = gnn_store_array(p->store, GNN_OF_TYPE, p->selection.roster.types[end], GNN_ID_TEXT);
        text_bytes += text ? gnn_array_describe(text)->n_rows : 0;
    }
    int64_t n = gnn_max(room / (row_bytes + (int64_t)n_ends * GNN_TEXT_BYTES), (room - text_bytes) / row_bytes);
    return gnn_max(1, gnn_min(gnn_min(n, INT32_MAX), p->selection.n_rows));
}

gnn_status gnn_export(gnn_prediction *p, gnn_outfile *files, const gnn_row_format *formats, int n_files, gnn_error *err)
{
    const gnn_selection *s = &p->selection;
    window w = {.prediction = p, .files = files, .formats = formats, .n_files = n_files};
    w.n_ends = s->roster.n_ends == 2 ? 2 : 1;
    w.max_rows = window_rows(p, w.n_ends);
    gnn_status rc = gnn_buffer_alloc(&w.keys, (size_t)w.max_rows, sizeof(gnn_row_key), err);
    if (!rc) rc = gnn_buffer_alloc(&w.picks, (size_t)w.max_rows, sizeof(gnn_sheet_pick), err);
    if (!rc) rc = gnn_buffer_alloc(&w.results, (size_t)w.max_rows, (size_t)p->columns.width * sizeof(float), err);
    for (int k = 0; k < n_files && !rc; k++)
        rc = gnn_columns_write_header(&p->columns, formats[k], s->n_rows, &files[k], err);
    if (!rc) rc = s->roster.n_rows ? take_roster(&w, &s->roster, err) : take_set(&w, err);
    gnn_buffer *buffers[] = {&w.listed, &w.picks, &w.results, &w.keys};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    for (int end = 0; end < GNN_MAX_ENDS; end++) gnn_texts_free(&w.ids[end]);
    return rc;
}
