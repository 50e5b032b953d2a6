/* Divides each GPU's memory between the step, sampling and the feature cache, before plan.h divides the host's. */
#ifndef GNN_TRAIN_GPU_PLAN_H
#define GNN_TRAIN_GPU_PLAN_H

#include "train/demand.h"

#define GNN_LATE_HOST_BYTES (256 * GNN_MIB) /* an allowance for the kernels that the real cuBLAS loads on first use */

typedef struct gnn_gpu_plan {
    size_t free_bytes; /* for each rank, before the run */
    gnn_shards shards;
    gnn_sampler_place sampler;
    int max_slots;                         /* the sampled batches that a GPU has room for */
    int64_t replicated_bytes, cache_bytes; /* of the cache order: on every GPU, and on any */
    int64_t n_replicated[GNN_MAX_TYPES];   /* the former, in rows */
    size_t stage_bytes;                    /* of the feed */
    size_t host_bytes;                     /* pinned, for all ranks */
} gnn_gpu_plan;

/* What keeps the sampling of this run on the CPU, or NULL. */
const char *gnn_gpu_sampling_obstacle(const struct gnn_trainer *t);

/* Asks the GPUs for their memory and their peers. */
gnn_status gnn_gpu_plan_survey(const gnn_devices *ds, gnn_gpu_plan *plan, gnn_error *err);
/* Fills the rest, for a pipeline of at most max_slots. It keeps a sampler that has been chosen, and does not choose to
 * pin a graph larger than max_pinned_bytes. */
void gnn_gpu_plan_make(const struct gnn_trainer *t, const gnn_demand *demand, size_t max_pinned_bytes, int max_slots,
                       gnn_gpu_plan *plan);

#endif
