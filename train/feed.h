/* Puts the pipeline's batches where the device can compute on them. The CPU uses them in place. For a GPU, a batch's
 * arrays and the rows that its cache lacks are packed into one of two pinned buffers and sent in one copy, on the copy
 * stream, while the batch before is being computed. */
#ifndef GNN_TRAIN_FEED_H
#define GNN_TRAIN_FEED_H

#include "nn/device.h"
#include "train/pipeline.h"

typedef struct gnn_feed gnn_feed;

/* A batch whose arrays are in the device's memory. */
typedef struct gnn_input {
    int32_t n_seeds;
    gnn_block blocks[GNN_MAX_LAYERS];
    gnn_tensor features; /* of the first block's src nodes */
    const int32_t *labels;
    const int32_t *host_labels;
} gnn_input;

/* Fills the device's cache as the data's placement says. Borrows its arguments. */
gnn_status gnn_feed_create(const gnn_data *d, gnn_pipeline *pipeline, gnn_device *device, int n_threads,
                           const gnn_observer *observer, gnn_feed **out, gnn_error *err);
void gnn_feed_destroy(gnn_feed *f);

void gnn_feed_start(gnn_feed *f, const gnn_pass *pass);
/* For each batch of the pass: next, queue the forward pass, release_features, queue the rest, look_ahead, use the
 * results, release. */
gnn_status gnn_feed_next(gnn_feed *f, const gnn_input **out, gnn_error *err);
void gnn_feed_release_features(gnn_feed *f);
gnn_status gnn_feed_look_ahead(gnn_feed *f, gnn_error *err);
void gnn_feed_release(gnn_feed *f);

#endif
