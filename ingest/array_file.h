/* The bytes of one array, by offset, however they lie in their file. */
#ifndef GNN_INGEST_ARRAY_FILE_H
#define GNN_INGEST_ARRAY_FILE_H

#include <limits.h>

#include "ingest/stream.h"

#define GNN_KEY_BYTES 1024

/* An array's name in parts, and its file. */
typedef struct gnn_array_input {
    const char *name;  /* whole; borrowed */
    const char *index; /* its end: "[1:]", or "" */
    char path[PATH_MAX], key[GNN_KEY_BYTES];
    int fd;
    int64_t bytes;
    gnn_stream_options options;
} gnn_array_input;

typedef enum gnn_packing {
    GNN_PACKED_NOT,
    GNN_PACKED_DEFLATE,
    GNN_PACKED_UTF8, /* each byte as a character, as pickle's protocol 2 has it */
} gnn_packing;

/* A part of a file that unpacks to `bytes`. */
typedef struct gnn_extent {
    int64_t offset, packed_bytes, bytes;
    gnn_packing packing;
    bool has_crc;
    uint32_t crc;
} gnn_extent;

static inline gnn_extent gnn_plain_extent(int64_t offset, int64_t bytes)
{
    return (gnn_extent){.offset = offset, .packed_bytes = bytes, .bytes = bytes};
}

/* `count` runs of `bytes` each, whose starts are `stride` apart: some rows of an array, or of each of its columns. */
typedef struct gnn_runs {
    int64_t offset, bytes, stride, count;
} gnn_runs;

typedef struct gnn_array_file gnn_array_file;

/* Borrows only in->name and the observer. Sets *out on failure too. */
gnn_status gnn_array_file_open(const gnn_array_input *in, gnn_extent extent, gnn_array_file **out, gnn_error *err);
void gnn_array_file_close(gnn_array_file *f);

/* Joins the runs, which lie within the extent, in `out`. More than two runs of a packed extent need `scratch`, a
 * folder, to unpack it in. */
gnn_status gnn_array_file_read(gnn_array_file *f, gnn_runs runs, const char *scratch, void *out, gnn_error *err);
/* Proves the extent's length and CRC, by going over what the reads have left out. */
gnn_status gnn_array_file_check(gnn_array_file *f, gnn_error *err);

#endif
