/* A reel holds runs of 64-bit keys in a spill, as compressed blocks. Keys in any order come back as they were, and
 * sorted ones take a third to a half of their size. One thread at a time. */
#ifndef GNN_INGEST_REEL_H
#define GNN_INGEST_REEL_H

#include "ingest/spill.h"

#define GNN_BLOCK_KEYS ((int64_t)1 << 14)
#define GNN_BATCH_BLOCKS 8 /* coded at once, each by a thread */
/* The most that a reel holds beside its resident bytes, page cache included. */
#define GNN_REEL_BYTES (GNN_SPILL_BYTES + 4 * GNN_MIB)

typedef struct gnn_reel gnn_reel;

typedef struct gnn_reel_options {
    int key_bits;
    int64_t block_keys; /* at most GNN_BLOCK_KEYS */
    size_t resident_bytes;
    bool plain; /* skips the compression, for keys that will stay in memory */
} gnn_reel_options;

gnn_status gnn_reel_create(gnn_job *job, const gnn_reel_options *options, gnn_reel **out, gnn_error *err);
void gnn_reel_destroy(gnn_reel *r);

gnn_status gnn_reel_append(gnn_reel *r, const uint64_t *keys, int64_t n_keys, gnn_error *err);
/* Makes a run of the keys appended since the last one. */
gnn_status gnn_reel_end_run(gnn_reel *r, gnn_error *err);

/* Finds the run at run->offset, and sets run->end. The first run is at 0, and each other at the end of the last. */
gnn_status gnn_reel_find_run(gnn_reel *r, gnn_stretch *run, gnn_error *err);
/* Reads the run's next blocks, up to n_blocks <= GNN_BATCH_BLOCKS. *n_keys is 0 at its end. */
gnn_status gnn_reel_read(gnn_reel *r, gnn_stretch *run, int n_blocks, uint64_t *keys, int64_t *n_keys, gnn_error *err);

#endif
