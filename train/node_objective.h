/* The parts of gnn_node_objective that serve any workload whose labels lie in t->data's splits. */
#ifndef GNN_TRAIN_NODE_OBJECTIVE_H
#define GNN_TRAIN_NODE_OBJECTIVE_H

#include "train/trainer.h"

/* Opens t->task, and sets t->traits and the first members of t->scorer. */
gnn_status gnn_node_open_task(gnn_trainer *t, const gnn_train_options *options, gnn_error *err);
/* Opens the scorer, and gives each rank the class weights. */
gnn_status gnn_node_place_task(gnn_trainer *t, gnn_error *err);

gnn_pass gnn_node_pass_over(const gnn_trainer *t, gnn_part part, int64_t epoch);
gnn_status gnn_node_begin(gnn_trainer *t, gnn_error *err);
gnn_status gnn_node_conclude(gnn_trainer *t, gnn_pass_result *result, gnn_error *err);
json_t *gnn_node_score_json(const gnn_trainer *t, const gnn_pass_result *result);

#endif
