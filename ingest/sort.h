/* Sorts any number of 64-bit keys in fixed memory: a parallel radix sort of as many as fit, and if there are more, a
 * merge of such runs from a reel. */
#ifndef GNN_INGEST_SORT_H
#define GNN_INGEST_SORT_H

#include "ingest/merge.h"

typedef struct gnn_sorter gnn_sorter;

/* Keys are below 2^key_bits, and none is UINT64_MAX. Takes less than memory_bytes if most_keys need less. */
gnn_status gnn_sorter_create(gnn_job *job, const char *stage, int key_bits, int64_t most_keys, size_t memory_bytes,
                             gnn_sorter **out, gnn_error *err);
void gnn_sorter_destroy(gnn_sorter *s);

gnn_status gnn_sorter_add(gnn_sorter *s, const uint64_t *keys, int64_t n_keys, gnn_error *err);
/* Passes all keys to `visit` in ascending order. Only gnn_sorter_destroy may follow. */
gnn_status gnn_sorter_drain(gnn_sorter *s, gnn_keys_fn *visit, void *context, gnn_error *err);

#endif
