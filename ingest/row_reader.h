/* Integers a row at a time, for layouts that look into a table, or that make edges out of two arrays. */
#ifndef GNN_INGEST_ROW_READER_H
#define GNN_INGEST_ROW_READER_H

#include "ingest/stream.h"

enum { GNN_ROW_READER_CELLS = 1 << 16 };

/* The zero value may be closed. */
typedef struct gnn_row_reader {
    gnn_stream *stream;
    gnn_buffer cells;
    int64_t n_rows, at; /* the rows of the latest read, and the one that was last returned */
} gnn_row_reader;

/* The table has exactly n_columns, of which `first` and all after it are read. Borrows `path`. */
typedef struct gnn_row_shape {
    int64_t n_columns, first;
    bool has_header;
} gnn_row_shape;
gnn_status gnn_row_reader_open(gnn_row_reader *c, const char *path, gnn_row_shape shape, gnn_error *err);
void gnn_row_reader_close(gnn_row_reader *c);
/* *row is NULL at the end. */
gnn_status gnn_row_reader_next(gnn_row_reader *c, const int64_t **row, gnn_error *err);

/* A stream of (src, dst) that `next` makes of two readers. Its creator opens those, and sets base.n_rows. */
typedef struct gnn_pair_stream gnn_pair_stream;
typedef gnn_status gnn_pair_fn(gnn_pair_stream *p, int64_t index, int64_t pair[2], gnn_error *err);
struct gnn_pair_stream {
    gnn_stream base;
    gnn_row_reader in[2];
    gnn_pair_fn *next;
    int64_t setting, state[2]; /* for `next`; rewinding sets the state to 0 */
};
/* Borrows `name`. *out is the base of a gnn_pair_stream. */
gnn_status gnn_pair_stream_open(const char *name, gnn_pair_fn *next, gnn_stream **out, gnn_error *err);

#endif
