/* The run folder: weights.safetensors and summary.json. */
#ifndef GNN_TRAIN_RUN_H
#define GNN_TRAIN_RUN_H

#include <jansson.h>

#include "nn/params.h"

#define GNN_RUN_VERSION 1

/* Fails if the folder holds a run, unless `force` is set. Changes nothing. */
gnn_status gnn_run_check(const char *folder, bool force, gnn_error *err);
/* Creates the folder and makes sure that it can be written, before any time is spent on training. */
gnn_status gnn_run_create(const char *folder, gnn_error *err);
/* `weights` is a host copy of the flat array. */
gnn_status gnn_run_save(const char *folder, const gnn_params *params, const float *weights, const json_t *summary,
                        gnn_error *err);

#endif
