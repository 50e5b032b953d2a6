/* Divides memory between the step, the batches in flight and the caches. It changes speed, never results. */
#ifndef GNN_TRAIN_PLAN_H
#define GNN_TRAIN_PLAN_H

#include "train/pipeline.h"

typedef struct gnn_plan {
    size_t budget_bytes, working_bytes;
    gnn_placement placement;
    gnn_pipeline_shape pipeline;
} gnn_plan;

struct gnn_trainer;

/* For a trainer whose data, model and tape are open. Fails with GNN_ENOMEM, naming a budget that would do. */
gnn_status gnn_plan_make(struct gnn_trainer *t, gnn_plan *plan, gnn_error *err);

#endif
