/* Where a split run's map comes from. */
#ifndef GNN_TRAIN_OWNERSHIP_H
#define GNN_TRAIN_OWNERSHIP_H

#include "base/error.h"

struct gnn_trainer;

/* Before the plan is made. In split mode, reads --partition or partitions the graph, in the first process for all. */
gnn_status gnn_ownership_settle(struct gnn_trainer *t, gnn_error *err);

#endif
