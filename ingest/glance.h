/* A glance reads the start of a part, and tells how its columns are understood and about how many rows it has. */
#ifndef GNN_INGEST_GLANCE_H
#define GNN_INGEST_GLANCE_H

#include "ingest/part.h"

/* Gets each id of the rows that are read: as `text` or, if that is NULL, as `value`. */
typedef void gnn_glance_id_fn(void *context, gnn_use use, const char *text, int64_t value);

typedef struct gnn_glance {
    gnn_glance_id_fn *visit;
    void *context;

    /* Results: */
    int64_t n_read, n_rows; /* n_rows is -1 if there is no telling */
    bool whole, exact;      /* all rows were read; n_rows is no estimate */
    json_t *report;         /* the caller's to release */
} gnn_glance;

/* Writes nothing. Settles a key that is in doubt by the rows that it reads. */
gnn_status gnn_part_glance(gnn_part *p, gnn_glance *g, const gnn_observer *observer, gnn_error *err);

#endif
