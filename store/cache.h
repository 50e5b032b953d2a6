/* A cache that follows its reader, for arrays whose hot rows move: those in order of time, and the CSR of a temporal
 * graph. It keeps the lines, which are runs of rows, that were wanted lately. Where the hot rows are fixed, a gnn_table
 * is faster. */
#ifndef GNN_STORE_CACHE_H
#define GNN_STORE_CACHE_H

#include "store/reader.h"

typedef struct gnn_cache gnn_cache; /* One thread at a time, unless it is whole; close it before its store. */

/* What holds the whole array, and the least that works. Both count all of the cache's memory. */
size_t gnn_cache_whole_bytes(const gnn_array *a);
size_t gnn_cache_least_bytes(const gnn_array *a);

/* Holds at most the larger of `bytes` and the least. If the whole array fits, or the reader maps it, it is a table
 * that is loaded at once. */
gnn_status gnn_cache_open(gnn_reader *r, const gnn_array *a, size_t bytes, const gnn_observer *observer,
                          gnn_cache **out, gnn_error *err);
void gnn_cache_close(gnn_cache *c);

/* Copies rows[0..n), which may repeat and be in any order and any number, into an (n, width) array of the array's
 * dtype. The lines that it lacks are read together. Adds to *n_misses, unless that is NULL, the rows that it lacked.
 * `out` must not overlap `rows`. Allocates nothing. Fails with GNN_ERANGE (no such row), GNN_EIO or GNN_ECORRUPT. */
gnn_status gnn_cache_gather(gnn_cache *c, gnn_reader *r, const int64_t *rows, int64_t n, void *out, int64_t *n_misses,
                            gnn_error *err);

#endif
