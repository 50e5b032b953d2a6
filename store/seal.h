/* Private to store/: a checksum of LMDB's own pages, kept after the last of them, where LMDB never looks.
 *
 * LMDB trusts its file, and crashes or hangs on a damaged tree. The seal lists every block that is not part of a chunk,
 * so these can be checked before LMDB sees them, with no knowledge of their layout. */
#ifndef GNN_STORE_SEAL_H
#define GNN_STORE_SEAL_H

#include "store/catalog.h"

/* A run of bytes in the data file. */
typedef struct gnn_extent {
    int64_t begin, end;
} gnn_extent;

/* Seals the first `end` bytes of the file, but for the blocks that `chunks` touch. Sorts `chunks`. */
gnn_status gnn_seal_write(int fd, const char *path, int64_t end, gnn_extent *chunks, size_t n_chunks, gnn_error *err);
/* A file without a seal passes, with *sealed false: mdb_copy leaves it behind. */
gnn_status gnn_seal_check(int fd, const char *path, int64_t file_bytes, bool *sealed, gnn_error *err);

#endif
