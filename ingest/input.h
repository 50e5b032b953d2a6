/* An input is a file's bytes in order, unpacked: a plain, .gz or .zst file. */
#ifndef GNN_INGEST_INPUT_H
#define GNN_INGEST_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ingest/pipes.h"

typedef struct gnn_input gnn_input; /* One thread at a time. */

/* Borrows `name`. */
gnn_status gnn_input_open(const char *name, gnn_input **out, gnn_error *err);
/* Reads `copy` instead of the file, unless it is NULL. */
gnn_status gnn_input_open_copy(const char *name, const gnn_pipe_copy *copy, gnn_input **out, gnn_error *err);
void gnn_input_close(gnn_input *in);

/* Reads until `bytes`, at most 1 GiB, or the end. Checksums are at the end, so the data is only proven once *got <
 * bytes. */
gnn_status gnn_input_read(gnn_input *in, void *out, size_t bytes, size_t *got, gnn_error *err);

/* The most bytes that the input can yield. */
int64_t gnn_input_most_bytes(const gnn_input *in);
/* The size of the file as it is on the disk, and how much of it has been read. */
int64_t gnn_input_file_bytes(const gnn_input *in);
int64_t gnn_input_file_offset(const gnn_input *in);
/* "gzip", "Zstandard" or NULL. */
const char *gnn_input_codec(const gnn_input *in);

/* Whether a name ends with `suffix`, in either case. */
bool gnn_name_ends(const char *name, const char *suffix);

#endif
