/* Sums messages over whole neighbourhoods, on the host.
 *
 * The sums of a range of nodes stay in memory with those nodes' edges, while the messages that the edges name go by in
 * one ascending sweep. A range is as long as memory allows; if the edges of even one batch do not fit, they are taken
 * in several sweeps. Either way each node adds its neighbours in ascending order, so memory changes no bit. */
#ifndef GNN_TRAIN_PREDICT_SUMS_H
#define GNN_TRAIN_PREDICT_SUMS_H

#include "train/predict/halves.h"

typedef struct gnn_sums gnn_sums;

/* What it needs on a graph of this size. More memory makes ranges longer. */
size_t gnn_sums_least_bytes(const gnn_cut *cut, int64_t n_nodes);

/* Borrows all its arguments. Close *out after a failure too. */
gnn_status gnn_sums_open(const gnn_trainer *t, const gnn_cut *cut, const gnn_node_rows *messages, size_t memory_bytes,
                         gnn_sums **out, gnn_error *err);
void gnn_sums_close(gnn_sums *s);

typedef struct gnn_range {
    int64_t n_nodes; /* whole batches, or all that were left */
    int64_t n_edges, n_sweeps;
    const float *sums; /* (n_nodes, width), valid until the next range */
} gnn_range;

/* Does the range of `nodes` that starts at `first`. Progress is reported as of all n. */
gnn_status gnn_sums_next(gnn_sums *s, const gnn_node *nodes, int64_t first, int64_t n, const char *stage,
                         gnn_range *range, gnn_error *err);

#endif
