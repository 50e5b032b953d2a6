/* The bytes of one array, by offset, whether it is a .npy file or lies packed in a .npz. */
#ifndef GNN_INGEST_ARRAY_FILE_H
#define GNN_INGEST_ARRAY_FILE_H

#include "ingest/stream.h"

typedef struct gnn_array_file gnn_array_file;

/* `count` runs of `bytes` each, whose starts are `stride` apart: some rows of an array, or of each of its columns. */
typedef struct gnn_runs {
    int64_t offset, bytes, stride, count;
} gnn_runs;

/* Borrows `name`. Sets *out on failure too. */
gnn_status gnn_array_file_open(const char *name, const gnn_stream_options *options, gnn_array_file **out,
                               gnn_error *err);
void gnn_array_file_close(gnn_array_file *f);
int64_t gnn_array_file_bytes(const gnn_array_file *f);

/* Joins the runs in `out`. Reading the last byte of a packed array checks its CRC. More than two runs need `scratch`,
 * a folder, to unpack it in. */
gnn_status gnn_array_file_read(gnn_array_file *f, gnn_runs runs, const char *scratch, void *out, gnn_error *err);

#endif
