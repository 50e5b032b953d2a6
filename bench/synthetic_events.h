/* A seeded, learnable stream of timed events. Any event is computed from its index alone, so it takes no memory. */
#ifndef GNN_BENCH_SYNTHETIC_EVENTS_H
#define GNN_BENCH_SYNTHETIC_EVENTS_H

#include "ingest/ingest.h"

typedef struct gnn_events_shape {
    int64_t n_nodes, n_events;  /* at least two nodes */
    int64_t node_dim, edge_dim; /* 0 for no features */
} gnn_events_shape;

/* As gnn_dataset_build. */
gnn_status gnn_synthetic_events_build(const gnn_events_shape *shape, const char *path, const gnn_build_options *options,
                                      const gnn_observer *observer, json_t *summary, gnn_error *err);

#endif
