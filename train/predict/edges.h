/* Reads whole neighbourhoods, in pieces of a fixed size, so that no hub has to fit in memory. Nodes ascend. */
#ifndef GNN_TRAIN_PREDICT_EDGES_H
#define GNN_TRAIN_PREDICT_EDGES_H

#include "train/data.h"

#define GNN_EDGE_SCAN_BYTES (3 * GNN_MIB)

/* Gets n > 0 more of the sources of nodes[dst], ascending. It may use the reader. */
typedef gnn_status gnn_edges_fn(void *context, int64_t dst, const gnn_node *sources, int64_t n, gnn_error *err);
/* `self_loops` is as in sampler/sampling.h. */
gnn_status gnn_edges_scan(const gnn_data *d, bool self_loops, const gnn_node *nodes, int64_t n, gnn_edges_fn *visit,
                          void *context, gnn_error *err);

/* The stored edges into these nodes. */
gnn_status gnn_edges_count(const gnn_data *d, const gnn_node *nodes, int64_t n, int64_t *n_edges, gnn_error *err);
/* Each node's degree, as gnn_coefficient takes it. */
gnn_status gnn_edges_degrees(const gnn_data *d, bool self_loops, const gnn_node *nodes, int64_t n, float *degrees,
                             gnn_error *err);

#endif
