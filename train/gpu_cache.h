/* The feature rows that GPUs hold. Every GPU has the hottest. The next hottest are dealt out in turn among GPUs that
 * can read each other's memory, so each shard is as busy as the others, and no row is held twice in such a group.
 * In split mode, a row is held by its owner alone. */
#ifndef GNN_TRAIN_GPU_CACHE_H
#define GNN_TRAIN_GPU_CACHE_H

#include "nn/devices.h"
#include "train/data.h"

typedef struct gnn_shards {
    int n;
    int own[GNN_MAX_DEVICES];                      /* each rank's shard */
    int holders[GNN_MAX_DEVICES][GNN_MAX_DEVICES]; /* [rank][shard]: the rank that it reads that shard from */
} gnn_shards;

/* Groups the GPUs by peer access, which it turns on. There are as many shards as the smallest group has ranks. */
gnn_status gnn_shards_find(const gnn_devices *ds, gnn_shards *out, gnn_error *err);

/* One type's rows in each rank's memory: the replicas, then the shard. */
typedef struct gnn_gpu_rows {
    size_t start;
    int64_t n_replicated, n_sharded;
    gnn_buffer places; /* in split mode, uint32: where each row is among its owner's */
} gnn_gpu_rows;

typedef struct gnn_gpu_cache {
    const gnn_data *data;
    const gnn_devices *devices;
    gnn_shards shards;
    gnn_buffer memory[GNN_MAX_DEVICES];
    gnn_gpu_rows rows[GNN_MAX_TYPES];
} gnn_gpu_cache;

/* Loads the rows that the data's placement gives to devices, of which n_replicated[type] go to all. Close `c` after a
 * failure too. */
gnn_status gnn_gpu_cache_open(gnn_gpu_cache *c, const gnn_data *d, const gnn_devices *ds, const gnn_shards *shards,
                              const int64_t *n_replicated, const gnn_observer *observer, gnn_error *err);
void gnn_gpu_cache_close(gnn_gpu_cache *c);

/* How a rank finds a type's rows, without the members that describe a batch. */
gnn_locating gnn_gpu_cache_view(const gnn_gpu_cache *c, int rank, int type);
/* In split mode: what the view knows these cached nodes as, and the memory that so many rows of each type take on each
 * rank. */
void gnn_gpu_cache_find_owned(const gnn_gpu_cache *c, int type, const gnn_node *nodes, int32_t n, gnn_node *out);
size_t gnn_gpu_cache_owned_bytes(const gnn_data *d, const int64_t *n_rows);
/* How many of these cached nodes of one type the rank reads from another. */
int64_t gnn_gpu_cache_count_peer_rows(const gnn_gpu_cache *c, int rank, int type, const gnn_node *nodes, int32_t n);

#endif
