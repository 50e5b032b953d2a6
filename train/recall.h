/* What a run records of itself, in its folder and in each file of weights, and how a later command takes that up. */
#ifndef GNN_TRAIN_RECALL_H
#define GNN_TRAIN_RECALL_H

#include "train/trainer.h"

#define GNN_NODES_KEY "nodes_fingerprint"
#define GNN_EMBEDDED_KEY "embedded_types" /* their names, in the order of their rows */

/* `options` are the trainer's with every default spelled out. Returns NULL when out of memory. */
json_t *gnn_about_make(const gnn_trainer *t, const gnn_train_options *options);

/* Fills in the recorded options that define the model and its training, which then borrow from `f`. Fails with
 * GNN_EUSAGE if one was given differently. Limits are taken over unless any is given, and nothing about the machine. */
gnn_status gnn_recall_options(const gnn_weights_file *f, gnn_train_options *options, gnn_error *err);
/* Fails with GNN_EINPUT unless the store has the contents that the run was trained on. */
gnn_status gnn_recall_check_store(const gnn_weights_file *f, const char *store_path, gnn_error *err);

/* A run that learns a row for each node records which nodes those are. The second fails with GNN_EINPUT if `about`, of
 * the file at `path`, has such a record, and the store's nodes differ. */
void gnn_about_add_nodes(const gnn_trainer *t, json_t *about);
gnn_status gnn_recall_check_nodes(const json_t *about, const char *path, const gnn_store *store, gnn_error *err);

#endif
