/* Which events each step of a pass scores, and which it then writes to memory. */
#ifndef GNN_TRAIN_TEMPORAL_ITINERARY_H
#define GNN_TRAIN_TEMPORAL_ITINERARY_H

#include "train/pass.h"
#include "train/temporal/config.h"

/* One step. A batch with many negatives takes several, of which the last writes it. */
typedef struct gnn_leg {
    int64_t first;        /* the batch's first event: memory shows what was written before its time */
    int64_t first_scored; /* an event, or a question */
    int32_t n_written, n_scored;
} gnn_leg;

/* Batches are cut at `lead` events before each multiple of the batch size. */
typedef struct gnn_itinerary {
    int64_t first, first_scored, end; /* the events before first_scored are only replayed */
    int64_t batch_size, lead;
    int32_t n_negatives;
    bool writes;
} gnn_itinerary;

/* `n_seen` is how many events memory holds from training. Validation goes on from there, and the test starts again. */
gnn_itinerary gnn_itinerary_make(const gnn_temporal_config *c, const gnn_timeline *l, const gnn_pass *pass,
                                 int64_t n_seen);
int64_t gnn_itinerary_length(const gnn_itinerary *it);
gnn_leg gnn_itinerary_leg(const gnn_itinerary *it, int64_t index);

/* The most events that a step scores, so that it has about as many queries as one of training. */
static inline int64_t gnn_leg_capacity(int64_t batch_size, int32_t n_negatives)
{
    return gnn_max(1, 3 * batch_size / (n_negatives + 2));
}

#endif
