/* Classes that change with time. Each row is an event with one end, and they pass through a stable sort by time. */
#include <inttypes.h>

#include "ingest/events.h"
#include "ingest/records.h"

enum { NODES, LABELS, TIMES, SPLITS, N_COLUMNS }; /* also the cells of a row */

typedef struct timed_pass {
    const gnn_type_build *type;
    gnn_records *sorter;
    gnn_array_writer *arrays[N_COLUMNS];
    int n_arrays;
    int64_t n_kept;
} timed_pass;

static gnn_status take_row(const timed_pass *p, const gnn_stream *s, int64_t row, const int64_t *cells,
                           gnn_edge_event *e, gnn_error *err)
{
    const gnn_timed_labels *d = &p->type->data->timed;
    if (cells[LABELS] < 0 || cells[LABELS] >= GNN_MAX_CLASSES)
        return gnn_fail_row(err, s, row, "%" PRId64 " is not a class: classes run from 0 to at most %d, and -1 is none",
                            cells[LABELS], GNN_MAX_CLASSES - 1);
    e->label = (int32_t)cells[LABELS];
    const int digits = p->type->owner.build->data->relations->time_digits;
    gnn_status rc = gnn_build_take_id(p->type, s, row, cells[NODES], &e->src, err);
    if (!rc) rc = gnn_event_take_time(e, s, row, d->time_type, &cells[TIMES], digits, err);
    if (rc || d->split_type == GNN_CELL_SKIP) return rc;
    rc = gnn_event_take_split(e, s, row, d->split_type, &cells[SPLITS], err);
    return rc || e->split ? rc
                          : gnn_fail_row(err, s, row, "%s", "has a label but no split; give one, or remove the row");
}

static gnn_status take_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first;
    timed_pass *p = context;
    gnn_status rc = GNN_OK;
    for (int64_t row = 0; row < n && !rc; row++) {
        const int64_t *of_row = gnn_row_at(s, cells, row);
        if (of_row[LABELS] == GNN_NO_LABEL) continue;
        gnn_edge_event e = {0};
        rc = take_row(p, s, row, of_row, &e, err);
        if (!rc) rc = gnn_records_add(p->sorter, &e, err);
        p->n_kept++;
    }
    return rc;
}

static gnn_status write_row(void *context, const void *record, gnn_error *err)
{
    const timed_pass *p = context;
    const gnn_edge_event *e = record;
    const int64_t time = gnn_event_time(e);
    const uint8_t split = (uint8_t)(e->split - GNN_ROLE_TRAIN);
    const void *values[N_COLUMNS] = {(const gnn_node *)p->type->numbers.data + e->src, &e->label, &time, &split};
    gnn_status rc = GNN_OK;
    for (int i = 0; i < p->n_arrays && !rc; i++) rc = gnn_writer_append(p->arrays[i], values[i], 1, err);
    return rc;
}

static gnn_status write_arrays(timed_pass *p, gnn_error *err)
{
    static const char *const names[N_COLUMNS] = {GNN_TIMED_NODES, GNN_TIMED_LABELS, GNN_TIMED_TIMES, GNN_TIMED_SPLITS};
    static const gnn_dtype dtypes[N_COLUMNS] = {GNN_U32, GNN_I32, GNN_I64, GNN_U8};
    gnn_status rc = GNN_OK;
    for (int i = 0; i < p->n_arrays && !rc; i++)
        rc = gnn_build_begin(&p->type->owner, names[i], dtypes[i], 1, &p->arrays[i], err);
    if (!rc) rc = gnn_records_drain(p->sorter, write_row, p, err);
    for (int i = 0; i < p->n_arrays && !rc; i++) rc = gnn_writer_finish(p->arrays[i], err);
    return rc;
}

gnn_status gnn_build_write_timed_labels(gnn_type_build *t, gnn_error *err)
{
    const gnn_timed_labels *d = &t->data->timed;
    timed_pass p = {t, .n_arrays = d->split_type == GNN_CELL_SKIP ? SPLITS : N_COLUMNS};
    const gnn_scan scan = {"reading timed labels", "the first pass over it", d->n_rows, take_rows, &p};
    gnn_status rc = gnn_records_create(t->job, "sorting timed labels", sizeof(gnn_edge_event), d->n_rows,
                                       gnn_build_sort_bytes(t->owner.build), &p.sorter, err);
    if (!rc) rc = gnn_stream_scan(d->stream, &scan, t->job->observer, err);
    if (!rc && p.n_kept < d->n_rows)
        gnn_note(t->job->observer, "%s: %" PRId64 " of %" PRId64 " rows have no label, and are left out",
                 d->stream->name, d->n_rows - p.n_kept, d->n_rows);
    if (!rc && p.n_kept) rc = write_arrays(&p, err);
    gnn_records_destroy(p.sorter);
    return rc;
}
