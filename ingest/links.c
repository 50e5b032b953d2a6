/* A relation's parts become streams for the builder: ranked ends, and then the edges' values from their own columns or
 * from files beside them. Times are read once beforehand, for the decimal places that they need and for their order.
 * Timed labels share those places. */
#include <string.h>

#include "ingest/padded.h"
#include "ingest/source.h"
#include "ingest/times.h"

static const gnn_use uses[GNN_EDGE_VALUE_COUNT] = {
    [GNN_EDGE_TIME] = GNN_USE_TIME,   [GNN_EDGE_WEIGHT] = GNN_USE_WEIGHT, [GNN_EDGE_FEATURES] = GNN_USE_FEATURE,
    [GNN_EDGE_LABEL] = GNN_USE_LABEL, [GNN_EDGE_SPLIT] = GNN_USE_SPLIT,
};

typedef struct time_survey {
    gnn_cell_type type;
    int digits;
    bool out_of_order;
    int64_t n_padding;
    gnn_time previous;
} time_survey;

static gnn_status look_at_times(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells,
                                gnn_error *err)
{
    time_survey *v = context;
    for (int64_t row = gnn_max(v->n_padding - first, 0); row < n; row++) {
        const bool is_first = first + row == v->n_padding;
        gnn_time time;
        gnn_status rc = gnn_time_read(s, row, v->type, gnn_row_at(s, cells, row), &time, err);
        if (rc) return rc;
        if (!is_first && time.is_date != v->previous.is_date)
            return gnn_fail_row(err, s, row, "the time is a %s, unlike those before it",
                                time.is_date ? "date" : "number");
        v->out_of_order |= !is_first && gnn_time_precedes(time, v->previous);
        v->digits = (int)gnn_max(v->digits, time.digits);
        v->previous = time;
    }
    return GNN_OK;
}

static gnn_status survey_as(const gnn_source *s, gnn_part *p, gnn_cell_type type, time_survey *v, gnn_error *err)
{
    *v = (time_survey){type, .n_padding = gnn_part_padding(p)};
    gnn_status rc = gnn_part_select(p, GNN_CELL_SKIP, GNN_CELL_SKIP, err);
    if (rc) return rc;
    gnn_part_add(p, GNN_USE_TIME, type);
    return gnn_part_scan(p, "looking at the times", look_at_times, v, s->job.observer, err);
}

/* An array's times are read as integers, which a double could not hold, unless one is not. */
static gnn_status survey_times(gnn_source *s, gnn_part *p, const char *rows, time_survey *v, gnn_error *err)
{
    gnn_status rc = gnn_source_begin(s, err);
    if (rc) return rc;
    rc = survey_as(s, p, p->stream->top ? GNN_CELL_TEXT : GNN_CELL_INTEGER, v, err);
    if (rc == GNN_EINPUT && !p->stream->top) rc = survey_as(s, p, GNN_CELL_DOUBLE, v, err);
    if (!rc && v->out_of_order)
        gnn_note(s->job.observer, "%s: the %s are not in order of time, so they are sorted", p->stream->name, rows);
    return rc;
}

static gnn_status survey_events(gnn_relation_source *r, gnn_part *p, gnn_error *err)
{
    gnn_edge_set *d = r->data;
    time_survey v;
    gnn_status rc = survey_times(r->source, p, "edges", &v, err);
    if (rc) return rc;
    d->values[GNN_EDGE_TIME].type = v.type;
    d->time_digits = v.digits;
    d->out_of_order = v.out_of_order;
    if (!d->n_edges_from) d->n_edges = p->n_rows - gnn_part_padding(p), d->n_edges_from = p->stream->name;
    return GNN_OK;
}

/* Sets from[value] to the part that has it, or to NULL. */
static gnn_status find_values(gnn_relation_source *r, gnn_part **from, gnn_error *err)
{
    gnn_part *edges = &r->parts[GNN_PART_EDGES];
    for (int v = 0; v < GNN_EDGE_VALUE_COUNT; v++) {
        gnn_part *beside = &r->parts[GNN_PART_VALUES + v];
        from[v] = gnn_part_count(edges, uses[v]) ? edges : beside->stream ? beside : NULL;
        if (from[v] == edges && beside->stream)
            return gnn_fail(err, GNN_EUSAGE, "%s has a column of %ss, but there is also %s; see --columns",
                            edges->stream->name, gnn_use_name(uses[v]), beside->stream->name);
    }
    return GNN_OK;
}

static gnn_cell_type split_cells(const gnn_stream *s)
{
    return s->top ? GNN_CELL_TEXT : GNN_CELL_LABEL;
}

static void select_value(gnn_part *p, gnn_edge_value value, gnn_edge_cells *cells)
{
    const gnn_stream *s = p->stream;
    if (value == GNN_EDGE_WEIGHT || value == GNN_EDGE_FEATURES) cells->type = GNN_CELL_FLOAT;
    else if (value != GNN_EDGE_TIME) cells->type = value == GNN_EDGE_SPLIT ? split_cells(s) : GNN_CELL_LABEL;
    gnn_part_add(p, uses[value], cells->type);
    cells->width = gnn_part_count(p, uses[value]);
    cells->offset = cells->width ? s->columns[gnn_part_find(p, uses[value])].offset : 0;
}

static gnn_status hand_over(gnn_relation_source *r, gnn_part *p, gnn_part *const *from, gnn_error *err)
{
    const gnn_type_source *src = gnn_end_type(r, p, GNN_USE_SRC), *dst = gnn_end_type(r, p, GNN_USE_DST);
    gnn_status rc = gnn_part_explain(p, r->source->job.observer, err);
    if (!rc) rc = gnn_part_select(p, GNN_CELL_SKIP, GNN_CELL_SKIP, err);
    if (rc) return rc;
    if (!*r->files->count.from.text) gnn_part_note_positions(p, r->source->job.observer); /* A count would tell. */
    gnn_part_add(p, GNN_USE_SRC, gnn_id_cells(src));
    gnn_part_add(p, GNN_USE_DST, gnn_id_cells(dst));
    for (gnn_edge_value v = 0; v < GNN_EDGE_VALUE_COUNT; v++)
        if (from[v] == p) select_value(p, v, &r->data->values[v]);
    if (p->stream->width > 2 && p->role == GNN_ROLE_EDGES && !p->stream->advice)
        p->stream->advice = "--columns chooses the columns";
    rc = gnn_source_rank_ids(src, p, err);
    if (!rc && dst != src) rc = gnn_source_rank_ids(dst, p, err);
    return rc ? rc : gnn_padded_open(gnn_part_padding(p), &p->stream, err);
}

gnn_status gnn_source_hand_over_relation(gnn_relation_source *r, gnn_error *err)
{
    gnn_edge_set *d = r->data;
    gnn_part *from[GNN_EDGE_VALUE_COUNT] = {0};
    gnn_status rc = find_values(r, from, err);
    if (!rc && from[GNN_EDGE_SPLIT] && r->files->holdout[0] > 0)
        rc = gnn_fail(err, GNN_EUSAGE, "%s has a column of splits; leave out --holdout, or skip it with --columns",
                      from[GNN_EDGE_SPLIT]->stream->name);
    if (!rc) rc = gnn_source_read_count(r->source, &r->files->count, &d->n_edges, &d->n_edges_from, err);
    if (!rc && from[GNN_EDGE_TIME]) rc = survey_events(r, from[GNN_EDGE_TIME], err);
    for (gnn_part *p = r->parts; p < r->parts + GNN_N_RELATION_PARTS && !rc; p++)
        if (p->stream) rc = hand_over(r, p, from, err);
    d->edges = r->parts[GNN_PART_EDGES].stream;
    for (int v = 0; v < GNN_EDGE_VALUE_COUNT; v++) d->values[v].stream = from[v] ? from[v]->stream : NULL;
    memcpy(d->holdout, r->files->holdout, sizeof d->holdout);
    for (int split = 0; split < GNN_N_HELD_SPLITS; split++)
        for (int i = 0; i < GNN_HELD_COUNT; i++) d->held_out[split][i] = gnn_held_out_parts(r, split)[i].stream;
    return rc;
}

gnn_status gnn_source_hand_over_timed_labels(gnn_type_source *t, gnn_error *err)
{
    gnn_part *p = &t->parts[GNN_PART_TIMED_LABELS];
    gnn_edge_set *events = t->source->data.relations;
    if (t->source->data.n_relations > 1 || !events->values[GNN_EDGE_TIME].stream)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s: timed labels need a single relation, whose edges have times; see --columns",
                        p->stream->name);
    time_survey v;
    gnn_status rc = gnn_part_explain(p, t->job->observer, err);
    if (!rc) rc = survey_times(t->source, p, "labels", &v, err);
    if (!rc) rc = gnn_part_select(p, gnn_id_cells(t), GNN_CELL_LABEL, err);
    if (rc || !p->n_rows) return rc;
    events->time_digits = (int)gnn_max(events->time_digits, v.digits);
    const gnn_cell_type split = gnn_part_count(p, GNN_USE_SPLIT) ? split_cells(p->stream) : GNN_CELL_SKIP;
    gnn_part_add(p, GNN_USE_TIME, v.type);
    gnn_part_add(p, GNN_USE_SPLIT, split);
    rc = gnn_source_rank_ids(t, p, err);
    t->data->timed = (gnn_timed_labels){p->stream, p->n_rows, v.type, split};
    return rc;
}
