/* What a run records of itself, in its folder and in each file of weights, and how a later command takes that up. */
#ifndef GNN_TRAIN_RECALL_H
#define GNN_TRAIN_RECALL_H

#include "train/trainer.h"

/* `options` are the trainer's with every default spelled out. Returns NULL when out of memory. */
json_t *gnn_about_make(const gnn_trainer *t, const gnn_train_options *options);

/* Fills in the recorded options that define the model and its training, which then borrow from `f`. Fails with
 * GNN_EUSAGE if one was given differently. Limits are taken over unless any is given, and nothing about the machine. */
gnn_status gnn_recall_options(const gnn_weights_file *f, gnn_train_options *options, gnn_error *err);
/* Fails with GNN_EINPUT unless the store has the contents that the run was trained on. */
gnn_status gnn_recall_check_store(const gnn_weights_file *f, const char *store_path, gnn_error *err);

#endif
