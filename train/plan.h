/* Divides memory between the step, the two caches and the look-ahead window. It changes speed, never results.
 *
 * A longer window shares each pass over the disk among more batches, and a larger cache leaves less to read, but both
 * draw on one budget. So the plan tries each way of dividing it, and keeps the one that the disk's measured costs
 * favour. */
#ifndef GNN_TRAIN_PLAN_H
#define GNN_TRAIN_PLAN_H

#include "train/gpu_plan.h"

typedef struct gnn_plan {
    size_t budget_bytes;
    size_t working_bytes, window_bytes; /* with the caches, these are all that the run holds */
    int64_t cache_bytes;                /* of features on the host */
    size_t scratch_bytes;               /* on the disk */
    gnn_placement placement;
    gnn_pipeline_shape pipeline;
} gnn_plan;

/* For a trainer whose data, model and tape are open; also sets its `demand` and `gpu_plan`. Fails with GNN_ENOMEM,
 * naming a budget that would do. */
gnn_status gnn_plan_make(struct gnn_trainer *t, gnn_plan *plan, gnn_error *err);

/* For any workload's plan: what the process holds before its batches, caches and tensors; what CPU ranks add to that
 * for their parameters; what a budget leaves after the kernel's share; and the failure that names a budget. */
size_t gnn_plan_base_bytes(const struct gnn_trainer *t);
size_t gnn_plan_rank_bytes(const struct gnn_trainer *t);
size_t gnn_plan_usable_bytes(size_t budget_bytes);
gnn_status gnn_plan_refuse(const struct gnn_trainer *t, size_t budget_bytes, size_t least_bytes, gnn_error *err);
/* For a start event: the sizes that every plan states, all 0. */
json_t *gnn_plan_blank_json(void);

#endif
