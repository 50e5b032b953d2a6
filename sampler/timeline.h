/* A timeline is a store seen as events in order of time: (src, dst, time), with features on events and on nodes. It has
 * one timed relation, within one node type or between two, and perhaps that relation's reverse. The nodes of two types
 * share one numbering, the second type's after the first's. An event's id is its rank in time. */
#ifndef GNN_SAMPLER_TIMELINE_H
#define GNN_SAMPLER_TIMELINE_H

#include "store/cache.h"

/* The arrays that a timeline reads. Those of nodes come in pairs: add the node's type. */
enum {
    GNN_TIMELINE_OFFSETS = 0,
    GNN_TIMELINE_SOURCES = 2,
    GNN_TIMELINE_TIMES = 4,
    GNN_TIMELINE_EDGE_IDS = 6,
    GNN_TIMELINE_EVENT_SRC = 8,
    GNN_TIMELINE_EVENT_DST,
    GNN_TIMELINE_EVENT_TIMES,
    GNN_TIMELINE_EVENT_FEATURES,
    GNN_TIMELINE_NODE_FEATURES,
    GNN_TIMELINE_N_ARRAYS = GNN_TIMELINE_NODE_FEATURES + 2
};

typedef struct gnn_timeline {
    const gnn_store *store;
    const char *path;
    int relation;
    int64_t n_nodes, n_events;
    int n_types, src_type, dst_type;
    int64_t first_of_type[3]; /* each type's first node, then n_nodes */
    bool is_undirected;       /* both ends of an event find it among their neighbours, not only its dst */
    int64_t first_time, last_time;
    double unit; /* the user's time in one of ours */
    /* The first event of training, of validation and of the test, then the end of the test. They follow the store's
     * split, or without one divide the events 70/15/15. Training starts at 0, and an event with no stored split joins
     * the part before it, unless no later event has a split. */
    int64_t bounds[4];
    bool split_is_stored;
    int32_t n_event_features, n_node_features; /* 0 without any; of two types the wider, and the other gets zeros */

    /* The rest is the timeline's own. */
    const gnn_array *arrays[GNN_TIMELINE_N_ARRAYS]; /* NULL where absent, as for a type that no relation leads to */
    gnn_cache *caches[GNN_TIMELINE_N_ARRAYS];
    size_t cache_bytes[GNN_TIMELINE_N_ARRAYS];
    gnn_buffer
        hints; /* unless the adjacency is whole: a uint32_t by node, how far into its events a search last ended */
} gnn_timeline;

/* Whether the store has times at all. */
bool gnn_store_is_timed(const gnn_store *s);

/* Borrows the store, and caches nothing yet. Close `l` after a failure too. Fails with GNN_EINPUT, saying why, if the
 * store is no timeline or its split is not in order of time. */
gnn_status gnn_timeline_open(gnn_timeline *l, const gnn_store *s, gnn_reader *r, gnn_error *err);
void gnn_timeline_close(gnn_timeline *l);

/* What a model reads beside the events. */
typedef struct gnn_timeline_use {
    bool neighbors, event_features, node_features;
} gnn_timeline_use;

typedef struct gnn_timeline_sizes {
    size_t adjacency_bytes, feature_bytes;
} gnn_timeline_sizes;

/* The memory that holds all that is used, and the least that works, which grows by at most 4 bytes a node. The events'
 * own ends and times count as adjacency. */
gnn_timeline_sizes gnn_timeline_whole(const gnn_timeline *l, gnn_timeline_use use);
gnn_timeline_sizes gnn_timeline_least(const gnn_timeline *l, gnn_timeline_use use);
/* Opens the caches within those sizes. One thread at a time may then read the adjacency, and one the features; any
 * number may read what is whole. */
gnn_status gnn_timeline_place(gnn_timeline *l, gnn_reader *r, gnn_timeline_use use, gnn_timeline_sizes sizes,
                              const gnn_observer *observer, gnn_error *err);

/* Reads events [first, first + n). Any of the three may be NULL. Nodes are checked to be in range. */
gnn_status gnn_timeline_events(const gnn_timeline *l, gnn_reader *r, int64_t first, int64_t n, gnn_node *src,
                               gnn_node *dst, int64_t *times, gnn_error *err);
/* Passes events [first, first + n) to `visit` in runs, past the caches, so also before they are placed. It holds at
 * most GNN_TIMELINE_SCAN_BYTES. */
#define GNN_TIMELINE_SCAN_BYTES (24 * GNN_MIB)
typedef gnn_status gnn_events_fn(void *context, int64_t first, int64_t n, const gnn_node *src, const gnn_node *dst,
                                 const int64_t *times, gnn_error *err);
gnn_status gnn_timeline_scan(const gnn_timeline *l, gnn_reader *r, int64_t first, int64_t n, gnn_events_fn *visit,
                             void *context, gnn_error *err);

/* These fill n dense rows of floats, for ids in any order, and add to *n_misses the rows that memory lacked. */
gnn_status gnn_timeline_event_features(const gnn_timeline *l, gnn_reader *r, const int64_t *events, int64_t n,
                                       float *out, int64_t *n_misses, gnn_error *err);
gnn_status gnn_timeline_node_features(const gnn_timeline *l, gnn_reader *r, const gnn_node *nodes, int64_t n,
                                      float *out, int64_t *n_misses, gnn_error *err);

static inline int gnn_timeline_type(const gnn_timeline *l, gnn_node node)
{
    return node >= l->first_of_type[1];
}

/* Refuses, with GNN_ERANGE, a node that is not below n_nodes. */
gnn_status gnn_timeline_fail_node(const gnn_timeline *l, gnn_node node, gnn_error *err);

/* From `then` to a time that is not before it, in the user's units. It subtracts first, and cannot overflow. */
static inline double gnn_timeline_age(const gnn_timeline *l, int64_t now, int64_t then)
{
    return (double)((uint64_t)now - (uint64_t)then) * l->unit;
}

#endif
