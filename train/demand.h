/* What a device's share of one of a run's larger batches asks for. It is found by sampling a few, and rehearsing a step
 * on their counts. */
#ifndef GNN_TRAIN_DEMAND_H
#define GNN_TRAIN_DEMAND_H

#include "train/feed.h"

#define GNN_DEMAND_BINS 256

typedef struct gnn_demand {
    gnn_input shape; /* only its counts */
    int64_t n_nodes;
    double rows_from[GNN_DEMAND_BINS + 1]; /* its feature rows in this and later bins, which divide the nodes equally */
    size_t step_bytes, batch_bytes, sampler_bytes;
    size_t output_bytes, target_bytes; /* of its seeds or pairs; classes have no targets */
    size_t score_bytes;                /* all that scoring an evaluation takes */
} gnn_demand;

struct gnn_trainer;

/* For a trainer whose data, model and tape are open. It samples within room_bytes, and gives bounds for what needs
 * more. */
gnn_status gnn_demand_measure(struct gnn_trainer *t, size_t room_bytes, gnn_demand *d, gnn_error *err);
/* Allocates a rank's tensors for a step of this size. */
gnn_status gnn_demand_reserve(struct gnn_trainer *t, int rank, const gnn_demand *d, gnn_error *err);
/* How many of the share's feature rows lie past the first n_cached. */
double gnn_demand_misses(const gnn_demand *d, int64_t n_cached);

#endif
