/* Puts a share of a batch where its device can compute on it. The CPU uses it in place. For a GPU, the rows that the
 * GPU cache lacks, and the blocks if the CPU sampled them, are packed into a pinned buffer and sent in one copy, on the
 * copy stream, while earlier steps are being computed. */
#ifndef GNN_TRAIN_FEED_H
#define GNN_TRAIN_FEED_H

#include "base/topology.h"
#include "train/gpu_cache.h"
#include "train/shares.h"

/* A share whose arrays are in the device's memory. */
typedef struct gnn_input {
    int32_t n_seeds;
    gnn_block blocks[GNN_MAX_LAYERS];
    gnn_typed_layer typed[GNN_MAX_LAYERS];       /* these point into this struct or the feed, until its next share */
    const gnn_route *routes[GNN_MAX_LAYERS + 1]; /* as these do; each NULL unless the batch is split */
    const gnn_node *cached_as;                   /* what the GPU cache knows each input node as */
    gnn_tensor features[GNN_MAX_TYPES];          /* of each type's input nodes; of width 0 if it has none */
    const void *labels;                          /* as in gnn_sample */
    gnn_extras extras;
} gnn_input;

typedef struct gnn_feed_stage {
    gnn_buffer pinned, on_device;
} gnn_feed_stage;

/* Queues the copy of a stage's first bytes to a GPU, and holds back later ops until it is over. */
gnn_status gnn_feed_upload(gnn_device *d, const gnn_feed_stage *s, size_t bytes, gnn_error *err);

/* Set the first members, and leave the rest zero. */
typedef struct gnn_feed {
    const gnn_data *data;
    gnn_device *device;
    const gnn_gpu_cache *cache; /* for a GPU */
    int rank, n_threads;

    gnn_feed_stage stages[GNN_MAX_IN_FLIGHT];
    gnn_buffer addresses;
    gnn_buffer typed_blocks, routes;   /* of a typed or split share, with the device's addresses */
    int64_t n_peer_rows, n_peer_bytes; /* read from other GPUs, since its owner last cleared them */
} gnn_feed;

/* Makes room for stages of this size, and for this many input nodes, so that steps need not. */
gnn_status gnn_feed_reserve(gnn_feed *f, size_t stage_bytes, int32_t n_input_nodes, gnn_error *err);
void gnn_feed_close(gnn_feed *f);

/* Fills `input`. The step that last used this stage must be over. A GPU has no more use for
 * the share's rows once this returns. */
gnn_status gnn_feed_send(gnn_feed *f, const gnn_share *share, int stage, gnn_input *input, gnn_error *err);

#endif
