/* What a node task adds to a run's JSON, as workload.h describes. */
#ifndef GNN_TRAIN_NODE_REPORT_H
#define GNN_TRAIN_NODE_REPORT_H

#include "train/trainer.h"

json_t *gnn_node_model_json(const gnn_trainer *t);
/* What a typed model's weights depend on: {"types": [{name, features}], "relations": [{src, name, dst}]}. */
json_t *gnn_node_schema_json(const gnn_store *store);
void gnn_node_describe_run(const gnn_trainer *t, json_t *about);
void gnn_node_describe_start(const gnn_trainer *t, json_t *event);
void gnn_node_describe_result(const gnn_trainer *t, const gnn_pass_result *test, json_t *summary);

#endif
