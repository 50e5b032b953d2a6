/* An input is a file's bytes in order, unpacked: a plain, .gz or .zst file, or the array that FILE.npz:KEY names.
 */
#ifndef GNN_INGEST_INPUT_H
#define GNN_INGEST_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct gnn_input gnn_input; /* One thread at a time. */

/* Borrows `name`. Opening an array of a .npz does not unpack the arrays before it. */
gnn_status gnn_input_open(const char *name, gnn_input **out, gnn_error *err);
void gnn_input_close(gnn_input *in);

/* Reads until `bytes`, at most 1 GiB, or the end. Checksums are at the end, so the data is only proven once *got <
 * bytes. */
gnn_status gnn_input_read(gnn_input *in, void *out, size_t bytes, size_t *got, gnn_error *err);

/* The most bytes that the input can yield; for an array of a .npz, exactly what the archive declares. */
int64_t gnn_input_most_bytes(const gnn_input *in);
/* The size of the file as it is on the disk, and how much of it has been read. */
int64_t gnn_input_file_bytes(const gnn_input *in);
int64_t gnn_input_file_offset(const gnn_input *in);

/* Whether a name ends with `suffix`, in either case. */
bool gnn_name_ends(const char *name, const char *suffix);
/* The KEY of FILE.npz:KEY, or NULL for any other name. */
const char *gnn_npz_key(const char *name);

/* Passes the key of each array in a .npz to `visit`. */
typedef void gnn_key_fn(void *context, const char *key);
gnn_status gnn_npz_list(const char *path, gnn_key_fn *visit, void *context, gnn_error *err);

#endif
