/* What a device's share of one of a run's larger batches asks for. It is found by sampling a few, and rehearsing a step
 * on their counts. */
#ifndef GNN_TRAIN_DEMAND_H
#define GNN_TRAIN_DEMAND_H

#include "train/cache_order.h"
#include "train/feed.h"

/* Start from the zero value, and do not copy it. */
typedef struct gnn_demand {
    gnn_input shape;   /* only its counts */
    gnn_batch counts;  /* holds those of the typed layers */
    gnn_route *routes; /* (n_layers + 1, n_types), in split mode */
    gnn_cache_order order;
    double relation_uses[2 * GNN_MAX_RELATIONS]; /* its dst nodes in each, over all layers */
    int64_t n_lookups;                           /* of embeddings */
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
void gnn_demand_free(gnn_demand *d);

#endif
