/* What the processes of one job tell each other beside the collective's sums and rows. Each does nothing in a process
 * that is alone. docs/machines.md has the whole picture. */
#ifndef GNN_TRAIN_MACHINES_H
#define GNN_TRAIN_MACHINES_H

#include "train/trainer.h"

/* Gives the others the first process's JSON, which may be NULL. Theirs starts as NULL, and is theirs to release. */
gnn_status gnn_machines_send_json(gnn_world *w, json_t **json, gnn_error *err);
/* Fails unless all have the same store, options and number of devices. */
gnn_status gnn_machines_compare(const gnn_trainer *t, gnn_error *err);
/* Once a step's own results are on the host: fetches the other ranks', and in training their tables' gradients. */
gnn_status gnn_machines_share_step(gnn_trainer *t, const gnn_step *step, gnn_error *err);
/* Replaces the others' tables by the first process's, which it seals. None of their rows may be pinned. */
gnn_status gnn_machines_send_tables(gnn_trainer *t, gnn_error *err);
/* The host memory that all this and the collective add, given one rank's largest output and most look-ups. */
size_t gnn_machines_bytes(const gnn_trainer *t, size_t output_bytes, int64_t n_lookups);

#endif
