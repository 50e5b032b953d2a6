/* Counts the hits that four policies would have on a trace, at many capacities, in one pass and without storing it.
 *
 * A batch is a set of rows. Its hits are those in the cache when it starts; then the cache may keep any rows that it
 * held or the batch brought. Every cache starts full, at no cost, so that none is charged for warming up:
 *
 *     ours     rows [0, capacity), for good
 *     degree   the rows of highest out-degree, for good
 *     lru      starts as ours, and keeps the rows used last
 *     belady   starts with, and keeps, the rows needed soonest; no policy has more hits
 *
 * Ties go to the lower row. */
#ifndef GNN_BENCH_CACHE_REPLAY_H
#define GNN_BENCH_CACHE_REPLAY_H

#include "base/dtype.h"
#include "base/memory.h"

typedef enum gnn_policy {
    GNN_POLICY_OURS,
    GNN_POLICY_DEGREE,
    GNN_POLICY_LRU,
    GNN_POLICY_BELADY,
    GNN_N_POLICIES
} gnn_policy;

typedef struct gnn_replay gnn_replay;

typedef struct gnn_replay_shape {
    int64_t n_nodes, n_batches;
    int n_capacities;
    const int64_t *capacities; /* in rows; they may repeat */
} gnn_replay_shape;

/* Takes over `degrees`, a uint32_t for each node, after a failure too. */
gnn_status gnn_replay_create(gnn_replay_shape shape, gnn_buffer *degrees, gnn_replay **out, gnn_error *err);
void gnn_replay_destroy(gnn_replay *r);
/* Its memory, the degrees included. Does not read shape.capacities. */
size_t gnn_replay_bytes(gnn_replay_shape shape);

/* The next batch's rows, all distinct. */
void gnn_replay_batch(gnn_replay *r, const gnn_node *rows, int64_t n_rows);
/* So far, at one of the shape's capacities. */
int64_t gnn_replay_hits(const gnn_replay *r, gnn_policy policy, int64_t capacity);
int64_t gnn_replay_n_distinct(const gnn_replay *r);

#endif
