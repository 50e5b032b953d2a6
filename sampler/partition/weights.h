/* What pre-sampling tells of each node, and the steps that place nodes by it.
 *
 * A row goes once to each part that wants it, so cutting one of d edges that leave a node in a layer costs a row only
 * if none of the other d - 1 leads to the same part. That chance is the edge's cost: a hub's edges are nearly free. */
#ifndef GNN_SAMPLER_PARTITION_WEIGHTS_H
#define GNN_SAMPLER_PARTITION_WEIGHTS_H

#include "sampler/partition/methods.h"

#define GNN_UNPLACED UINT8_MAX

/* What the parts should have equally much of: edges to compute, input rows to load, and training nodes. */
enum { GNN_LOAD_EDGES, GNN_LOAD_ROWS, GNN_LOAD_TRAIN, GNN_N_LOADS };

/* Sums over all batches and layers. */
typedef struct gnn_node_weight {
    float n_drawn; /* edges into it */
    union {
        struct {
            float n_out, cost; /* edges from it, and what they cost */
        };
        struct {
            float rate, edge_cost; /* in stream.c: how often an edge into it is drawn, and what one from it costs */
        };
    };
    uint16_t n_loaded;
    bool trains; /* only set if that is to be balanced */
} gnn_node_weight;

typedef struct gnn_sampled_edge {
    gnn_node src, dst;
    float cost;
} gnn_sampled_edge;

typedef struct gnn_weights {
    gnn_buffer nodes; /* gnn_node_weight */
    gnn_buffer edges; /* gnn_sampled_edge: the first n_edges that were drawn, without loops */
    int64_t n_edges;
    double total_cost, totals[GNN_N_LOADS];
} gnn_weights;

/* A node that no batch reached still counts a little, since later batches will. */
static inline double gnn_load_of(const gnn_node_weight *w, int load)
{
    return load == GNN_LOAD_EDGES ? w->n_drawn + 0.25 : load == GNN_LOAD_ROWS ? w->n_loaded + 0.05 : w->trains;
}

/* core.c. Places as many of the hottest nodes as METIS can in `memory_bytes`, and overwrites the edges. */
gnn_status gnn_place_core(const gnn_partitioner *p, gnn_weights *w, size_t memory_bytes, gnn_error *err);
/* stream.c. Passes over the whole graph, of which the first places the remaining nodes. */
gnn_status gnn_place_all(const gnn_partitioner *p, gnn_weights *w, gnn_error *err);

#endif
