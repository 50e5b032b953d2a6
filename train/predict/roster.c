/* Reads the file twice: once to size the roster, and once to look its ids up, a batch at a time. */
#include "train/predict/roster.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "ingest/times.h"
#include "store/names.h"
#include "train/predict/id_file.h"

enum { BATCH_IDS = 1 << 16 };

typedef struct reading {
    gnn_roster *roster;
    const gnn_roster_request *request;
    gnn_part part;
    bool has_times;
    int64_t n_counted;
    size_t n_text_bytes, n_counted_bytes;
    gnn_buffer texts, digits, nodes[GNN_MAX_ENDS]; /* of a batch */
} reading;

static int64_t power_of_ten(int n)
{
    int64_t power = 1;
    while (n--) power *= 10;
    return power;
}

static gnn_short_text decimal_text(int64_t units, int digits)
{
    if (!digits) return gnn_integer_text(units);
    gnn_short_text decimal;
    uint64_t size = units < 0 ? -(uint64_t)units : (uint64_t)units, scale = (uint64_t)power_of_ten(digits);
    int n = snprintf(decimal.text, sizeof decimal.text, "%s%" PRIu64 ".", units < 0 ? "-" : "", size / scale);
    for (; digits--; size %= scale, scale /= 10) decimal.text[n++] = (char)('0' + size % scale / (scale / 10));
    decimal.text[n] = '\0';
    return decimal;
}

/* Returns NULL, or what is wrong with the time. */
static const char *round_up(gnn_time time, int digits, int64_t *out)
{
    if (time.digits <= digits)
        return gnn_time_scale(time, digits, out) ? NULL : "does not fit in 64 bits at the step of the store's times";
    int64_t step = power_of_ten(time.digits - digits);
    *out = time.units / step + (time.units % step > 0);
    return NULL;
}

static gnn_status settle_fallback(gnn_roster *r, const gnn_roster_request *q, gnn_error *err)
{
    const gnn_roster_clock *c = q->clock;
    if (c->fallback) {
        gnn_time time;
        const char *problem = gnn_time_parse(c->fallback, &time);
        if (!problem) problem = round_up(time, c->digits, &r->fallback);
        if (problem) return gnn_fail(err, GNN_EUSAGE, "--time: '%s' %s", c->fallback, problem);
    } else if (__builtin_add_overflow(c->last_time, 1, &r->fallback))
        return gnn_fail(err, GNN_EINPUT, "%s: no time in 64 bits follows its last event; give --time",
                        gnn_store_path(q->store));
    r->fallback_text = gnn_format("%s", c->fallback ? c->fallback : decimal_text(r->fallback, c->digits).text);
    return r->fallback_text ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
}

static const void *cell_at(const reading *g, void *cells, int64_t row, int index)
{
    return (const int64_t *)gnn_row_at(g->part.stream, cells, row) + index;
}

/* Reads a row's time, and keeps it once the roster has room. An array's float is its shortest decimal, as in ingest. */
static gnn_status take_time(reading *g, void *cells, int64_t row, int64_t index, gnn_error *err)
{
    gnn_roster *r = g->roster;
    const gnn_stream *s = g->part.stream;
    const char *text = *(const char *const *)cell_at(g, cells, row, r->n_ends);
    if (!*text && !g->request->clock->fallback)
        return gnn_fail_row(err, s, row, "%s", "the time is missing; --time gives one to such rows");
    gnn_time time = {0};
    int64_t stored = r->fallback;
    bool is_float = !s->top && !gnn_plain_integer(text, strlen(text), &time.units);
    double real = is_float ? strtod(text, NULL) : 0;
    gnn_status rc = is_float ? gnn_time_read(s, row, GNN_CELL_DOUBLE, &real, &time, err)
                    : *text  ? gnn_time_read(s, row, GNN_CELL_TEXT, &text, &time, err)
                             : GNN_OK;
    if (rc) return rc;
    gnn_short_text decimal;
    if (is_float) decimal = decimal_text(time.units, time.digits), text = decimal.text;
    const char *problem = *text ? round_up(time, g->request->clock->digits, &stored) : NULL;
    if (problem) return gnn_fail_row(err, s, row, "the time '%s' %s", gnn_excerpt_text(text).text, problem);

    size_t at = g->n_text_bytes;
    g->n_text_bytes += strlen(text) + 1;
    if (!r->times.data || g->n_text_bytes > g->n_counted_bytes) return GNN_OK;
    ((int64_t *)r->times.data)[index] = stored;
    memcpy((char *)r->time_texts.data + at, text, g->n_text_bytes - at);
    return GNN_OK;
}

static gnn_status take_times(void *context, const gnn_stream *stream, int64_t first, int64_t n, void *cells,
                             gnn_error *err)
{
    (void)stream;
    reading *g = context;
    gnn_status rc = GNN_OK;
    for (int64_t row = 0; row < n && g->has_times && !rc; row++) rc = take_time(g, cells, row, first + row, err);
    return rc;
}

static const char *id_at(const reading *g, void *cells, int64_t row, int end, gnn_short_text *digits)
{
    const void *cell = cell_at(g, cells, row, end);
    if (gnn_ids_are_text(g->request->store, g->roster->types[end])) return *(const char *const *)cell;
    *digits = gnn_integer_text(*(const int64_t *)cell);
    return digits->text;
}

static gnn_status fail_unknown(const reading *g, void *cells, int64_t row, int end, gnn_error *err)
{
    const gnn_roster_request *q = g->request;
    bool may_be_header =
        gnn_ids_are_text(q->store, q->types[end]) && !g->part.has_header && !q->header && !g->roster->n_rows;
    const char *noun = gnn_store_n_types(q->store) > 1 ? gnn_store_type(q->store, q->types[end])->name : "node";
    return gnn_fail_row(err, g->part.stream, row, "%s has no %s with the id '%.200s'%s", gnn_store_path(q->store), noun,
                        id_at(g, cells, row, end, &(gnn_short_text){0}),
                        may_be_header ? "; if this is a header, add --header yes" : "");
}

static gnn_status fail_damaged(const gnn_roster_request *q, gnn_error *err)
{
    return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged; run gnn-info --verify", gnn_store_path(q->store));
}

/* Takes rows [first, first + n) of the latest read. */
static gnn_status look_up(reading *g, void *cells, int64_t first, int64_t n, gnn_error *err)
{
    gnn_roster *r = g->roster;
    const gnn_roster_request *q = g->request;
    const char **texts = g->texts.data;
    gnn_status rc = GNN_OK;
    for (int end = 0; end < r->n_ends && !rc; end++) {
        for (int64_t i = 0; i < n; i++)
            texts[i] = id_at(g, cells, first + i, end, (gnn_short_text *)g->digits.data + i);
        rc = gnn_nodes_of_ids(q->reader, r->types[end], texts, n, g->nodes[end].data, err);
    }
    for (int64_t i = 0; i < n && !rc; i++, r->n_rows++)
        for (int end = 0; end < r->n_ends; end++) {
            int64_t node = ((const int64_t *)g->nodes[end].data)[i];
            if (node == GNN_UNKNOWN_NODE) return fail_unknown(g, cells, first + i, end, err);
            if (node >= gnn_store_type(q->store, r->types[end])->n_nodes) return fail_damaged(q, err);
            ((gnn_node *)r->nodes[end].data)[r->n_rows] = (gnn_node)node;
        }
    return rc;
}

static gnn_status fail_changed(const reading *g, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: has changed since the first pass over it", g->request->path);
}

static gnn_status take_rows(void *context, const gnn_stream *stream, int64_t first, int64_t n, void *cells,
                            gnn_error *err)
{
    reading *g = context;
    gnn_status rc = first + n > g->n_counted ? fail_changed(g, err) : take_times(g, stream, first, n, cells, err);
    for (int64_t at = 0; at < n && !rc; at += BATCH_IDS) rc = look_up(g, cells, at, gnn_min(BATCH_IDS, n - at), err);
    return rc;
}

static gnn_status make_room(const reading *g, gnn_error *err)
{
    gnn_roster *r = g->roster;
    const gnn_roster_request *q = g->request;
    size_t n = (size_t)g->n_counted, row_bytes = (size_t)r->n_ends * sizeof(gnn_node) + g->has_times * sizeof(int64_t);
    gnn_status rc = q->admit ? q->admit(q->context, g->n_counted, n * row_bytes + g->n_counted_bytes, err) : GNN_OK;
    for (int end = 0; end < r->n_ends && !rc; end++) rc = gnn_buffer_alloc(&r->nodes[end], n, sizeof(gnn_node), err);
    if (rc || !g->has_times) return rc;
    rc = gnn_buffer_alloc(&r->times, n, sizeof(int64_t), err);
    return rc ? rc : gnn_buffer_alloc(&r->time_texts, g->n_counted_bytes, 1, err);
}

static gnn_status count_file(reading *g, gnn_error *err)
{
    const gnn_roster_request *q = g->request;
    gnn_status rc = gnn_id_file_open(&g->part, q, err);
    if (rc) return rc;
    g->has_times = gnn_part_count(&g->part, GNN_USE_TIME);
    rc = gnn_part_scan(&g->part, "counting rows", take_times, g, q->observer, err);
    g->n_counted = g->part.n_rows, g->n_counted_bytes = g->n_text_bytes, g->n_text_bytes = 0;
    if (!rc && !g->n_counted) return gnn_fail(err, GNN_EINPUT, "%s: lists no ids", q->path);
    if (!rc && g->has_times && q->clock->fallback)
        gnn_note(q->observer, "%s: has times, so --time applies only where one is empty", q->path);
    return rc;
}

static gnn_status read_file(reading *g, gnn_error *err)
{
    gnn_status rc = count_file(g, err);
    if (!rc) rc = make_room(g, err);
    if (!rc) rc = gnn_buffer_alloc(&g->texts, BATCH_IDS, sizeof(char *), err);
    if (!rc) rc = gnn_buffer_alloc(&g->digits, BATCH_IDS, sizeof(gnn_short_text), err);
    for (int end = 0; end < g->roster->n_ends && !rc; end++)
        rc = gnn_buffer_alloc(&g->nodes[end], BATCH_IDS, sizeof(int64_t), err);
    if (!rc) gnn_stream_rewind(g->part.stream);
    if (!rc) rc = gnn_part_scan(&g->part, "reading ids", take_rows, g, g->request->observer, err);
    if (!rc && (g->roster->n_rows != g->n_counted || g->n_text_bytes != g->n_counted_bytes)) rc = fail_changed(g, err);
    gnn_buffer *buffers[] = {&g->texts, &g->digits, &g->nodes[0], &g->nodes[1]};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    gnn_part_close(&g->part);
    return rc;
}

static gnn_status list_all(reading *g, gnn_error *err)
{
    gnn_roster *r = g->roster;
    const gnn_roster_request *q = g->request;
    int64_t n = g->n_counted = gnn_store_type(q->store, r->types[0])->n_nodes;
    const gnn_array *by_id = gnn_store_array(q->store, GNN_OF_TYPE, r->types[0], GNN_BY_ID);
    gnn_status rc = make_room(g, err);
    if (!rc) rc = gnn_array_load(q->reader, by_id, 0, n, r->nodes[0].data, err);
    for (; r->n_rows < n && !rc; r->n_rows++)
        if (gnn_roster_node(r, 0, r->n_rows) >= n) rc = fail_damaged(q, err);
    return rc;
}

gnn_status gnn_roster_read(gnn_roster *r, const gnn_roster_request *request, gnn_error *err)
{
    *r = (gnn_roster){.n_ends = request->n_ends};
    memcpy(r->types, request->types, sizeof r->types);
    reading g = {.roster = r, .request = request};
    gnn_status rc = request->clock ? settle_fallback(r, request, err) : GNN_OK;
    return rc ? rc : request->path ? read_file(&g, err) : list_all(&g, err);
}

void gnn_roster_free(gnn_roster *r)
{
    gnn_buffer *buffers[] = {&r->nodes[0], &r->nodes[1], &r->times, &r->time_texts};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    gnn_free(r->fallback_text);
}

const char *gnn_roster_next_time(const gnn_roster *r, size_t *cursor)
{
    if (!r->times.data) return r->fallback_text;
    const char *text = (const char *)r->time_texts.data + *cursor;
    *cursor += strlen(text) + 1;
    return *text ? text : r->fallback_text;
}
