/* The frozen temporal model under a classifier. It comes from a link run, or from a classifier's own files, each of
 * which keeps a copy of its weights and of what that run recorded. Its learned rows become the classifier's tables,
 * which no step looks up. */
#ifndef GNN_TRAIN_TEMPORAL_FROZEN_H
#define GNN_TRAIN_TEMPORAL_FROZEN_H

#include "train/sheet.h"
#include "train/temporal/answer.h"
#include "train/temporal/label_rows.h"

#define GNN_DESTINATIONS_KEY "labels_destinations" /* true in a classifier's files if its nodes are not the sources */

/* For a file of either kind of run: sets the link run's options, as suits inference on this store. */
gnn_status gnn_frozen_recall(const gnn_weights_file *file, const char *store_path, const gnn_observer *observer,
                             gnn_train_options *options, gnn_error *err);
/* For a trainer opened with those. Fails with GNN_EINPUT if its store's features are not as wide as the run's, or its
 * nodes not those of the run's learned rows. */
gnn_status gnn_frozen_check(const gnn_weights_file *file, const gnn_trainer *t, gnn_error *err);
/* What stands before the names of the model's tensors: nothing, except in a classifier's file. */
const char *gnn_frozen_prefix(const gnn_weights_file *file);

typedef struct gnn_frozen {
    json_t *about; /* of the link run */
    const char *model;
    int32_t width; /* of an embedding */
    gnn_params params;
    gnn_buffer weights;
    json_t *tables; /* the version of its learned rows in inference.run_folder, or NULL */

    gnn_train_options options; /* the link run's, on this machine */
    gnn_inference inference;
    gnn_trainer *trainer; /* until the embeddings are made */
} gnn_frozen;

/* Opens the model of `owner`'s --from on its store and devices, and makes it the owner's frozen weights. Close `f`
 * after a failure too. */
gnn_status gnn_frozen_open(gnn_frozen *f, gnn_trainer *owner, gnn_error *err);
void gnn_frozen_close(gnn_frozen *f);

/* The least memory for embedding the rows, with all that the process holds now. */
size_t gnn_frozen_least_bytes(const gnn_frozen *f, const gnn_label_rows *rows);
/* Fills the sheet with each row's embedding, within a budget for the whole process, and then closes the trainer. */
gnn_status gnn_frozen_embed(gnn_frozen *f, const gnn_label_rows *rows, size_t budget_bytes, gnn_sheet *out,
                            gnn_error *err);

#endif
