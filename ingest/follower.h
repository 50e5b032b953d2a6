/* Reads a stream a row at a time, beside another whose rows it must match in number. */
#ifndef GNN_INGEST_FOLLOWER_H
#define GNN_INGEST_FOLLOWER_H

#include "ingest/stream.h"

/* Starts as {.stream = s}. One without a stream may only be closed. */
typedef struct gnn_follower {
    gnn_stream *stream;
    void *cells; /* of the current row */
    int64_t row; /* its index in the stream's latest read */
    int64_t n_rows, n_passed;
    gnn_buffer batch;
} gnn_follower;

/* Moves to the row that goes with the leader's next. */
gnn_status gnn_follower_next(gnn_follower *c, const gnn_stream *leader, gnn_error *err);
/* Refuses rows that are left, unless `rc` tells of a failure, which it passes on. */
gnn_status gnn_follower_close(gnn_follower *c, const gnn_stream *leader, gnn_status rc, gnn_error *err);

#endif
