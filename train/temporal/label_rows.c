#include "train/temporal/label_rows.h"

#include <inttypes.h>

enum { WINDOW_ROWS = 1 << 19, MAX_CLASSES = 1 << 20 };

static int64_t count_stored(const gnn_label_rows *rows)
{
    return gnn_array_describe(rows->columns[GNN_LABEL_CLASSES])->n_rows;
}

static size_t window_rows(const gnn_label_rows *rows)
{
    return (size_t)gnn_min(WINDOW_ROWS, count_stored(rows));
}

size_t gnn_label_rows_bytes(const gnn_label_rows *rows)
{
    size_t row_bytes = 0;
    for (int k = 0; k < GNN_N_LABEL_COLUMNS; k++)
        row_bytes += rows->columns[k] ? gnn_array_row_bytes(rows->columns[k]) : 0;
    return window_rows(rows) * row_bytes;
}

static gnn_part part_at(const gnn_label_rows *rows, int64_t time)
{
    int part = 0;
    while (part < rows->n_ends && time >= rows->ends[part]) part++;
    return (gnn_part)part;
}

typedef struct scan {
    const gnn_label_rows *rows;
    gnn_label_fn *visit;
    void *context;
    gnn_buffer window[GNN_N_LABEL_COLUMNS];
    int64_t latest_time;
} scan;

static gnn_status visit_window(scan *s, int64_t first, int64_t n, gnn_error *err)
{
    const gnn_timeline *l = s->rows->timeline;
    const gnn_node *nodes = s->window[GNN_LABEL_NODES].data;
    const int64_t *times = s->window[GNN_LABEL_TIMES].data, *of_type = &l->first_of_type[s->rows->type];
    const int32_t *labels = s->window[GNN_LABEL_CLASSES].data;
    const uint8_t *parts = s->window[GNN_LABEL_PARTS].data;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; s->latest_time = times[i++]) {
        if (nodes[i] >= of_type[1] - of_type[0] || times[i] < s->latest_time)
            return gnn_fail(err, GNN_ECORRUPT,
                            "%s: the store is damaged: label %" PRId64 " is of no node, or out of order", l->path,
                            first + i);
        gnn_label_row row = {(gnn_node)(of_type[0] + nodes[i]), times[i], labels[i],
                             parts ? (gnn_part)parts[i] : part_at(s->rows, times[i])};
        if (row.label >= 0 && row.part < GNN_N_PARTS) rc = s->visit(s->context, &row, err);
    }
    return rc;
}

gnn_status gnn_label_rows_scan(const gnn_label_rows *rows, gnn_label_fn *visit, void *context, gnn_error *err)
{
    const gnn_array *const *columns = rows->columns;
    scan s = {rows, visit, context, .latest_time = INT64_MIN};
    gnn_status rc = GNN_OK;
    for (int k = 0; k < GNN_N_LABEL_COLUMNS && !rc; k++)
        if (columns[k]) rc = gnn_buffer_alloc(&s.window[k], window_rows(rows), gnn_array_row_bytes(columns[k]), err);
    for (int64_t first = 0; first < count_stored(rows) && !rc; first += WINDOW_ROWS) {
        int64_t n = gnn_min(WINDOW_ROWS, count_stored(rows) - first);
        for (int k = 0; k < GNN_N_LABEL_COLUMNS && !rc; k++)
            if (columns[k]) rc = gnn_array_load(rows->reader, columns[k], first, n, s.window[k].data, err);
        if (!rc) rc = visit_window(&s, first, n, err);
    }
    for (int k = 0; k < GNN_N_LABEL_COLUMNS; k++) gnn_buffer_free(&s.window[k]);
    return rc;
}

static gnn_status find_columns(gnn_label_rows *rows, const gnn_observer *observer, gnn_error *err)
{
    static const char *const of_type[] = {GNN_TIMED_NODES, GNN_TIMED_TIMES, GNN_TIMED_LABELS, GNN_TIMED_SPLITS};
    static const char *const of_events[] = {GNN_EDGE_SRC, GNN_EDGE_TIMES, GNN_LABELS};
    const gnn_timeline *l = rows->timeline;
    bool of_src = gnn_store_array(l->store, GNN_OF_TYPE, l->src_type, GNN_TIMED_LABELS);
    bool of_dst = gnn_store_array(l->store, GNN_OF_TYPE, l->dst_type, GNN_TIMED_LABELS);
    rows->type = of_dst && !of_src ? l->dst_type : l->src_type;
    if (of_src && of_dst && l->n_types > 1)
        gnn_note(observer, "%s: both node types have timed labels; those of %s are learned", l->path,
                 gnn_store_type(l->store, rows->type)->name);
    if (of_src || of_dst)
        for (size_t k = 0; k < GNN_COUNT_OF(of_type); k++)
            rows->columns[k] = gnn_store_array(l->store, GNN_OF_TYPE, rows->type, of_type[k]);
    else
        for (size_t k = 0; k < GNN_COUNT_OF(of_events); k++)
            rows->columns[k] = gnn_store_array(l->store, GNN_OF_RELATION, l->relation, of_events[k]);
    if (rows->columns[GNN_LABEL_CLASSES]) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: the store has no labels with times; ingest it with --timed-labels, or a label in --columns",
                    l->path);
}

static gnn_status find_ends(gnn_label_rows *rows, gnn_error *err)
{
    const gnn_timeline *l = rows->timeline;
    gnn_status rc = GNN_OK;
    for (; rows->n_ends < GNN_N_PARTS && l->bounds[rows->n_ends + 1] < l->n_events && !rc; rows->n_ends++)
        rc = gnn_array_load(rows->reader, l->arrays[GNN_TIMELINE_EVENT_TIMES], l->bounds[rows->n_ends + 1], 1,
                            &rows->ends[rows->n_ends], err);
    return rc;
}

static gnn_status count_row(void *context, const gnn_label_row *row, gnn_error *err)
{
    gnn_label_rows *rows = context;
    const char *path = rows->timeline->path;
    if (row->label >= MAX_CLASSES)
        return gnn_fail(err, GNN_EINPUT, "%s: it has the class %d, but classes must be numbered from 0 to at most %d",
                        path, row->label, MAX_CLASSES - 1);
    rows->n_classes = (int32_t)gnn_max(rows->n_classes, row->label + 1);
    rows->n_of_part[row->part]++;
    if (++rows->n <= INT32_MAX) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: it has more than the %d labels that a classifier can take", path, INT32_MAX);
}

gnn_status gnn_label_rows_open(gnn_label_rows *rows, const gnn_timeline *l, gnn_reader *r, const gnn_observer *observer,
                               gnn_error *err)
{
    *rows = (gnn_label_rows){.timeline = l, .reader = r};
    gnn_status rc = find_columns(rows, observer, err);
    if (!rc && !rows->columns[GNN_LABEL_PARTS]) rc = find_ends(rows, err);
    if (!rc) rc = gnn_label_rows_scan(rows, count_row, rows, err);
    if (rc) return rc;
    if (!rows->n_of_part[GNN_PART_TRAIN])
        return gnn_fail(err, GNN_EINPUT, "%s: none of its %" PRId64 " labels is in the training split", l->path,
                        rows->n);
    if (rows->n_classes > 1) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: all its labels are of class 0, so there is nothing to learn", l->path);
}

typedef struct filling {
    gnn_split *splits;
    gnn_node n_rows;
    int64_t n_filled[GNN_N_PARTS];
} filling;

static gnn_status file_row(void *context, const gnn_label_row *row, gnn_error *err)
{
    (void)err;
    filling *f = context;
    gnn_split *s = &f->splits[row->part];
    int64_t i = f->n_filled[row->part]++;
    ((gnn_node *)s->nodes.data)[i] = f->n_rows++;
    gnn_split_set(s, i, &row->label, MAX_CLASSES);
    return GNN_OK;
}

gnn_status gnn_label_rows_split(const gnn_label_rows *rows, gnn_split splits[GNN_N_PARTS], gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (gnn_part part = 0; part < GNN_N_PARTS && !rc; part++) {
        gnn_split *s = &splits[part];
        *s = (gnn_split){.n = rows->n_of_part[part], .kind = GNN_LABELS_CLASSES, .width = 1};
        rc = gnn_buffer_alloc(&s->nodes, (size_t)s->n, sizeof(gnn_node), err);
        if (!rc) rc = gnn_split_reserve(s, err);
    }
    return rc ? rc : gnn_label_rows_scan(rows, file_row, &(filling){.splits = splits}, err);
}
