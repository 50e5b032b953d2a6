/* The labels of a timeline's nodes: rows of (node, time, class), in order of time. They are a type's timed labels, or
 * else the events' own, each of which speaks of its src. Rows without a class or a part are left out. */
#ifndef GNN_TRAIN_TEMPORAL_LABEL_ROWS_H
#define GNN_TRAIN_TEMPORAL_LABEL_ROWS_H

#include "sampler/timeline.h"
#include "train/data.h"

enum { GNN_LABEL_NODES, GNN_LABEL_TIMES, GNN_LABEL_CLASSES, GNN_LABEL_PARTS, GNN_N_LABEL_COLUMNS };

typedef struct gnn_label_rows {
    int64_t n, n_of_part[GNN_N_PARTS];
    int32_t n_classes; /* the largest, and 1 */
    int type;          /* of their nodes */

    /* The rest is their own. */
    const gnn_timeline *timeline;
    gnn_reader *reader;
    const gnn_array *columns[GNN_N_LABEL_COLUMNS];
    int n_ends;                /* without a column of parts: how many end before the events do, */
    int64_t ends[GNN_N_PARTS]; /* and at which times */
} gnn_label_rows;

/* Finds and counts them, and borrows both arguments. Fails with GNN_EINPUT if there is nothing to learn. */
gnn_status gnn_label_rows_open(gnn_label_rows *rows, const gnn_timeline *l, gnn_reader *r, const gnn_observer *observer,
                               gnn_error *err);
/* Fills the splits, in which a row's rank among the rows stands for a node. */
gnn_status gnn_label_rows_split(const gnn_label_rows *rows, gnn_split splits[GNN_N_PARTS], gnn_error *err);

typedef struct gnn_label_row {
    gnn_node node; /* of the timeline */
    int64_t time;
    int32_t label;
    gnn_part part;
} gnn_label_row;

/* Passes each row to `visit`, in order. Between its reads it holds gnn_label_rows_bytes. */
typedef gnn_status gnn_label_fn(void *context, const gnn_label_row *row, gnn_error *err);
gnn_status gnn_label_rows_scan(const gnn_label_rows *rows, gnn_label_fn *visit, void *context, gnn_error *err);
size_t gnn_label_rows_bytes(const gnn_label_rows *rows);

#endif
