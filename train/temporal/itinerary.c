#include "train/temporal/itinerary.h"

gnn_itinerary gnn_itinerary_make(const gnn_temporal_config *c, const gnn_timeline *l, const gnn_pass *pass,
                                 int64_t n_seen)
{
    gnn_itinerary it = {.first = l->bounds[pass->part],
                        .first_scored = l->bounds[pass->part],
                        .end = l->bounds[pass->part + 1],
                        .batch_size = pass->batch_size,
                        .n_negatives = c->n_negatives[pass->part],
                        .writes = c->state_width > 0};
    if (pass->training) {
        int64_t n_chunks = c->options.temporal.chunks;
        gnn_key key = gnn_key_fold(gnn_key_for(pass->seed, GNN_FOR_SHUFFLE), (uint64_t)pass->epoch);
        it.lead = (int64_t)gnn_below(key, (uint64_t)n_chunks) * (it.batch_size / n_chunks);
    }
    if (it.writes && it.first < it.end) it.first = pass->part == GNN_PART_VALID ? n_seen : 0;
    return it;
}

static int64_t batch_of(const gnn_itinerary *it, int64_t event)
{
    return (event + it->lead) / it->batch_size;
}

static int64_t legs_in_batch(const gnn_itinerary *it)
{
    return gnn_ceil_div(it->batch_size, gnn_leg_capacity(it->batch_size, it->n_negatives));
}

int64_t gnn_itinerary_length(const gnn_itinerary *it)
{
    if (it->first_scored == it->end) return 0;
    int64_t first_scored = batch_of(it, it->first_scored);
    return first_scored - batch_of(it, it->first) + (batch_of(it, it->end - 1) + 1 - first_scored) * legs_in_batch(it);
}

gnn_leg gnn_itinerary_leg(const gnn_itinerary *it, int64_t index)
{
    int64_t n_legs = legs_in_batch(it), batch = batch_of(it, it->first) + index;
    int64_t past_replay = batch - batch_of(it, it->first_scored), leg = n_legs - 1;
    if (past_replay >= 0) batch += past_replay / n_legs - past_replay, leg = past_replay % n_legs;

    int64_t cut = batch * it->batch_size - it->lead, capacity = gnn_leg_capacity(it->batch_size, it->n_negatives);
    int64_t first = gnn_max(it->first, cut), end = gnn_min(it->end, cut + it->batch_size);
    int64_t first_scored = gnn_max(first, it->first_scored) + leg * capacity;
    return (gnn_leg){.first = first,
                     .first_scored = first_scored,
                     .n_written = it->writes && leg == n_legs - 1 ? (int32_t)(end - first) : 0,
                     .n_scored = (int32_t)gnn_max(0, gnn_min(capacity, end - first_scored))};
}
