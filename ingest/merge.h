/* Merges sorted runs of a reel. While one batch of keys is being used, a second thread merges the next. */
#ifndef GNN_INGEST_MERGE_H
#define GNN_INGEST_MERGE_H

#include "ingest/reel.h"

/* The most keys in one visit. */
#define GNN_KEY_BATCH (GNN_BATCH_BLOCKS * GNN_BLOCK_KEYS)
#define GNN_MAX_FAN_IN 512

/* May overwrite the keys. Calls come one at a time, but on any thread, so they must not report progress. */
typedef gnn_status gnn_keys_fn(void *context, uint64_t *keys, int64_t n_keys, gnn_error *err);

/* One pass over a reel whose keys are all below UINT64_MAX. */
typedef struct gnn_merge_pass {
    gnn_job *job;
    const char *stage;
    gnn_reel *reel;
    int64_t block_keys;     /* the reel's: each run takes a block of memory */
    int64_t ahead_bytes;    /* of page cache, for all runs together */
    int64_t n_keys;         /* on the reel */
    int64_t offset, n_done; /* how far the pass has come; start at 0 */
} gnn_merge_pass;

/* Passes the keys of the next n_runs to `visit` in ascending order, and gives their disk space back. */
gnn_status gnn_merge_runs(gnn_merge_pass *pass, int64_t n_runs, gnn_keys_fn *visit, void *context, gnn_error *err);

#endif
