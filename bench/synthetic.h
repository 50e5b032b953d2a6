/* A seeded, learnable power-law graph, as streams for the builder. Any row is computed from its index alone, so a graph
 * of any size takes no memory but the classes' centroids. */
#ifndef GNN_BENCH_SYNTHETIC_H
#define GNN_BENCH_SYNTHETIC_H

#include "ingest/ingest.h"

typedef struct gnn_graph_shape {
    int64_t n_nodes, n_edges, dim, n_classes; /* at least two nodes a class */
    double shares[GNN_N_SPLITS];
} gnn_graph_shape;

/* As gnn_dataset_build. */
gnn_status gnn_synthetic_build(const gnn_graph_shape *shape, const char *path, const gnn_build_options *options,
                               const gnn_observer *observer, json_t *summary, gnn_error *err);

#endif
