/* Reads edges that have values. They get their ids in time order, through a stable sort unless the file has that order.
 * Their features go straight to the store, the rest to a spill, and those that training may see to the pairs. */
#include <inttypes.h>
#include <string.h>

#include "ingest/events.h"
#include "ingest/records.h"
#include "ingest/times.h"

enum { TRAIN_PERCENT = 70, PIECE_KEYS = 1 << 15, PIECE_ROWS = 512 };

typedef struct reading {
    gnn_relation_build *relation;
    gnn_follower followers[GNN_EDGE_VALUE_COUNT]; /* with a stream for each value that has its own */
    gnn_buffer record;                            /* a gnn_edge_event and its features */
    uint64_t previous;                            /* the latest event's key */
    gnn_records *sorter;
    gnn_appender out;
    gnn_array_writer *features;
    int64_t n_seen; /* how many of the first events may shape the numbering */
    gnn_buffer pairs;
    int64_t n_waiting;     /* pairs */
    gnn_edge_event latest; /* that was kept */
    gnn_stretch forbidden; /* rows */
    int64_t next_forbidden[PIECE_ROWS], n_forbidden,
        n_dropped; /* a piece of those, its length, and how many are past */
} reading;

static gnn_status flush_pairs(reading *g, gnn_error *err)
{
    const int64_t n = g->n_waiting;
    g->n_waiting = 0;
    g->relation->n_pairs += n;
    return gnn_reel_append(g->relation->build->pairs, g->pairs.data, n, err);
}

/* --holdout cuts events by their place in time, and never between equal times. */
static int64_t split_in_time(const reading *g, const gnn_edge_event *e)
{
    const gnn_relation_build *r = g->relation;
    if (r->n_events && e->key == g->latest.key) return g->latest.split;
    const double place = r->n_events ? ((double)r->n_events + 0.5) / (double)r->data->n_edges : 0;
    return GNN_ROLE_TRAIN + gnn_holdout_split(r->data->holdout, place);
}

/* Takes the events in order of id. */
static gnn_status keep_event(void *context, const void *record, gnn_error *err)
{
    reading *g = context;
    gnn_relation_build *r = g->relation;
    gnn_edge_event event = *(const gnn_edge_event *)record, *e = &event;
    if (r->data->holdout[0] > 0 && gnn_build_is_timed(r)) e->split = split_in_time(g, e);
    g->latest = event;
    const bool loop = r->src == r->dst && e->src == e->dst, stored = gnn_event_is_stored(r, e);
    if (e->split) r->n_in_split[e->split - GNN_ROLE_TRAIN]++;
    r->n_withheld += !stored;
    r->n_loops += stored && loop;
    r->n_stored += !stored ? 0 : r->symmetric && !loop ? 2 : 1;
    if (r->n_events++ < g->n_seen && e->split <= GNN_ROLE_TRAIN)
        ((uint64_t *)g->pairs.data)[g->n_waiting++] = gnn_pair_key(e->src, e->dst, r->build->id_bits, r->symmetric);
    gnn_status rc = g->n_waiting == PIECE_KEYS ? flush_pairs(g, err) : GNN_OK;
    if (!rc && g->features) rc = gnn_writer_append(g->features, (const gnn_edge_event *)record + 1, 1, err);
    return rc ? rc : gnn_append(&g->out, e, sizeof *e, err);
}

static gnn_status fail_changed(const gnn_stream *s, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: has changed since the first pass over it", s->name);
}

gnn_status gnn_event_take_time(gnn_edge_event *e, const gnn_stream *s, int64_t row, gnn_cell_type type,
                               const void *cell, int digits, gnn_error *err)
{
    gnn_time time;
    int64_t scaled;
    gnn_status rc = gnn_time_read(s, row, type, cell, &time, err);
    if (rc) return rc;
    if (time.digits > digits) return fail_changed(s, err);
    if (!gnn_time_scale(time, digits, &scaled))
        return gnn_fail_row(
            err, s, row,
            "this time does not fit in 64 bits with the %d decimal places that another has; round the times", digits);
    e->key = gnn_time_key(scaled);
    return GNN_OK;
}

static gnn_status take_time(reading *g, const gnn_stream *s, int64_t row, const void *cell, gnn_error *err)
{
    const gnn_edge_set *d = g->relation->data;
    gnn_edge_event *e = g->record.data;
    gnn_status rc = gnn_event_take_time(e, s, row, d->values[GNN_EDGE_TIME].type, cell, d->time_digits, err);
    if (!rc && !g->sorter && e->key < g->previous) return fail_changed(s, err);
    g->previous = e->key;
    return rc;
}

gnn_status gnn_event_take_split(gnn_edge_event *e, const gnn_stream *s, int64_t row, gnn_cell_type type,
                                const void *cell, gnn_error *err)
{
    const gnn_short_text word =
        type == GNN_CELL_TEXT ? gnn_excerpt_text(*(const char *const *)cell) : gnn_integer_text(*(const int64_t *)cell);
    e->split = gnn_is_one_of(word.text, "0|1|2|0.0|1.0|2.0") ? GNN_ROLE_TRAIN + (*word.text - '0')
                                                             : gnn_split_named(word.text);
    return e->split >= 0 ? GNN_OK
                         : gnn_fail_row(err, s, row, "'%s' is not train, valid, test, 0, 1, 2 or empty", word.text);
}

static gnn_status take_label(gnn_edge_event *e, const gnn_stream *s, int64_t row, int64_t label, gnn_error *err)
{
    e->label = (int32_t)label;
    if (label >= GNN_NO_LABEL && label < GNN_MAX_CLASSES) return GNN_OK;
    return gnn_fail_row(err, s, row,
                        "%" PRId64
                        " is not an edge's class: classes run from 0 to at most %d, and -1 is none; see --columns",
                        label, GNN_MAX_CLASSES - 1);
}

static gnn_status take_value(reading *g, gnn_edge_value value, int64_t row, const char *cells, gnn_error *err)
{
    const gnn_edge_set *d = g->relation->data;
    const gnn_edge_cells *v = &d->values[value];
    gnn_follower *c = &g->followers[value];
    gnn_edge_event *e = g->record.data;
    if (c->stream) {
        gnn_status rc = gnn_follower_next(c, d->edges, err);
        if (rc) return rc;
        row = c->row;
        cells = c->cells;
    }
    const void *cell = cells + v->offset;
    switch (value) {
    case GNN_EDGE_TIME: return take_time(g, v->stream, row, cell, err);
    case GNN_EDGE_LABEL: return take_label(e, v->stream, row, *(const int64_t *)cell, err);
    case GNN_EDGE_SPLIT: return gnn_event_take_split(e, v->stream, row, v->type, cell, err);
    case GNN_EDGE_FEATURES:
        return gnn_build_narrow(v->stream, row, cell, v->width, gnn_build_feature_dtype(g->relation->build), e + 1,
                                err);
    default: e->weight = *(const float *)cell; return GNN_OK;
    }
}

/* Due for each row in turn. */
static gnn_status check_forbidden(reading *g, int64_t row, bool *forbidden, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    if (g->n_dropped == g->n_forbidden && g->forbidden.offset < g->forbidden.end) {
        const size_t bytes = (size_t)gnn_min(sizeof g->next_forbidden, g->forbidden.end - g->forbidden.offset);
        rc = gnn_spill_read(g->relation->build->held, &g->forbidden, g->next_forbidden, bytes, err);
        g->n_forbidden = (int64_t)(bytes / sizeof row);
        g->n_dropped = 0;
    }
    *forbidden = g->n_dropped < g->n_forbidden && g->next_forbidden[g->n_dropped] == row;
    g->n_dropped += *forbidden;
    g->relation->n_withheld += *forbidden;
    return rc;
}

static gnn_status take_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    reading *g = context;
    gnn_relation_build *r = g->relation;
    r->n_listed = first + n;
    gnn_edge_event *e = g->record.data;
    gnn_status rc = GNN_OK;
    for (int64_t row = 0; row < n && !rc; row++) {
        const int64_t *ends = gnn_row_at(s, cells, row);
        rc = gnn_build_take_id(r->src, s, row, ends[0], &e->src, err);
        if (!rc) rc = gnn_build_take_id(r->dst, s, row, ends[1], &e->dst, err);
        for (gnn_edge_value v = 0; v < GNN_EDGE_VALUE_COUNT && !rc; v++)
            if (r->data->values[v].stream) rc = take_value(g, v, row, (const char *)ends, err);
        bool forbidden = false;
        if (!rc) rc = check_forbidden(g, first + row, &forbidden, err);
        if (!rc && !forbidden) rc = g->sorter ? gnn_records_add(g->sorter, e, err) : keep_event(g, e, err);
    }
    return rc;
}

static gnn_status start(reading *g, gnn_error *err)
{
    gnn_relation_build *r = g->relation;
    const gnn_edge_set *d = r->data;
    const gnn_build *b = r->build;
    const size_t record_bytes =
        sizeof(gnn_edge_event) + gnn_round_up((size_t)gnn_build_edge_row_bytes(r), sizeof(uint64_t));
    const int64_t width = d->values[GNN_EDGE_FEATURES].width;
    for (int v = 0; v < GNN_EDGE_VALUE_COUNT; v++)
        if (d->values[v].stream != d->edges) g->followers[v].stream = d->values[v].stream;
    const bool has_splits = d->values[GNN_EDGE_SPLIT].stream || d->holdout[0] > 0;
    g->n_seen = gnn_build_is_timed(r) && !has_splits ? d->n_edges * TRAIN_PERCENT / 100 : INT64_MAX;
    gnn_status rc = r->n_forbidden ? gnn_build_find_forbidden_rows(r, &g->forbidden, err) : GNN_OK;
    if (!rc) rc = gnn_buffer_alloc(&g->record, 1, record_bytes, err);
    if (!rc) rc = gnn_buffer_alloc(&g->pairs, PIECE_KEYS, sizeof(uint64_t), err);
    if (!rc) rc = gnn_spill_create(b->job, 0, &r->events, err);
    if (!rc) rc = gnn_appender_open(&g->out, r->events, 0, GNN_MIB, err);
    if (!rc && width)
        rc = gnn_build_begin(&r->owner, GNN_FEATURES, gnn_build_feature_dtype(b), width, &g->features, err);
    if (!rc && d->out_of_order)
        rc = gnn_records_create(b->job, "sorting events", record_bytes, d->n_edges, gnn_build_sort_bytes(b), &g->sorter,
                                err);
    return rc;
}

gnn_status gnn_build_read_events(gnn_relation_build *r, gnn_error *err)
{
    const gnn_edge_set *d = r->data;
    reading g = {.relation = r};
    gnn_status rc = start(&g, err);
    if (!rc)
        rc = gnn_stream_scan(d->edges, &(gnn_scan){"reading edges", d->n_edges_from, d->n_edges, take_rows, &g},
                             r->build->job->observer, err);
    for (int v = 0; v < GNN_EDGE_VALUE_COUNT; v++) rc = gnn_follower_close(&g.followers[v], d->edges, rc, err);
    if (!rc && g.sorter) rc = gnn_records_drain(g.sorter, keep_event, &g, err);
    gnn_records_destroy(g.sorter);
    if (!rc) rc = flush_pairs(&g, err);
    if (!rc && g.features) rc = gnn_writer_finish(g.features, err);
    rc = gnn_appender_close(&g.out, rc, err);
    gnn_buffer_free(&g.record);
    gnn_buffer_free(&g.pairs);
    return rc ? rc : gnn_spill_settle(r->events, err);
}
