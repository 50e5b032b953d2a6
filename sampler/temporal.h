/* One hop of temporal sampling. A query is a node at a time, and its candidates are the node's events strictly before
 * that time, found by a search of its own.
 *
 * A uniform draw is keyed by the query's time, the number of its candidates and the id of the latest. These are all in
 * its past, while a node's number is not: it follows from how many events the node will have. */
#ifndef GNN_SAMPLER_TEMPORAL_H
#define GNN_SAMPLER_TEMPORAL_H

#include "base/random.h"
#include "sampler/timeline.h"

typedef struct gnn_hop_rule {
    int32_t fanout;   /* from 0 */
    bool uniform;     /* with replacement, if there are more candidates than that; else the latest */
    int64_t duration; /* in stored units; above 0, candidates have t - (snapshot + 1) duration <= time < t - snapshot
                         duration */
    int snapshot;
    gnn_key key;
} gnn_hop_rule;

/* The caller's arrays, with room for n_queries + 1 offsets and n_queries * fanout of the rest. Query i's events are
 * [offsets[i], offsets[i + 1]), oldest first. */
typedef struct gnn_hop {
    int32_t *offsets;
    gnn_node *neighbors;
    int64_t *times, *events;
} gnn_hop;

typedef struct gnn_temporal_sampler gnn_temporal_sampler; /* One per thread. */

/* Its memory, for hops of at most this many queries and events. */
size_t gnn_temporal_sampler_bytes(int64_t max_queries, int64_t max_events);
/* Borrows the timeline, whose caches are placed, and the reader. */
gnn_status gnn_temporal_sampler_create(const gnn_timeline *l, gnn_reader *r, int64_t max_queries, int64_t max_events,
                                       gnn_temporal_sampler **out, gnn_error *err);
void gnn_temporal_sampler_destroy(gnn_temporal_sampler *s);

/* Queries may repeat and be in any order. Allocates nothing. Fails with GNN_EIO or GNN_ECORRUPT. */
gnn_status gnn_temporal_sample(gnn_temporal_sampler *s, const gnn_hop_rule *rule, const gnn_node *nodes,
                               const int64_t *times, int32_t n_queries, const gnn_hop *out, gnn_error *err);

#endif
