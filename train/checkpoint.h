/* Saves and restores a run's state. A checkpoint is one file, so it is always one consistent state: the latest weights
 * under their own names, Adam's two arrays, the best weights so far, and the history.
 * It names the versions of node memory and of the embeddings that belong to those. */
#ifndef GNN_TRAIN_CHECKPOINT_H
#define GNN_TRAIN_CHECKPOINT_H

#include "train/history.h"

/* Flat arrays on the host. */
typedef struct gnn_snapshot {
    gnn_buffer memory;
    float *last, *mean, *square, *best;
    int64_t exported_step; /* whose weights the run folder has */
} gnn_snapshot;

gnn_status gnn_snapshot_create(gnn_snapshot *s, const gnn_trainer *t, gnn_error *err);
void gnn_snapshot_destroy(gnn_snapshot *s);
/* The weights that a run is used with: the best, or without validation the last. */
float *gnn_snapshot_kept(const gnn_snapshot *s, const gnn_history *h);
/* Those as a file. `about` is what the run folder records of the run. */
gnn_status gnn_snapshot_export(const gnn_snapshot *s, const gnn_trainer *t, const gnn_history *h, json_t *about,
                               gnn_buffer *file, gnn_error *err);

/* Takes a snapshot between two steps, and saves it in t->run, with the kept weights if they have changed. */
gnn_status gnn_checkpoint_save(gnn_snapshot *s, gnn_trainer *t, gnn_history *h, json_t *about, gnn_error *err);
gnn_status gnn_checkpoint_restore(const gnn_weights_file *f, gnn_snapshot *s, gnn_trainer *t, gnn_history *h,
                                  gnn_error *err);
/* Gives the trainer the weights of any safetensors file that fits its model, and the embeddings of that file's run if
 * they fit too. */
gnn_status gnn_checkpoint_init(const char *path, gnn_snapshot *s, gnn_trainer *t, const json_t *about, gnn_error *err);

#endif
