/* A block is the bipartite graph of one layer and relation: what the sampler makes and the ops compute on. Messages
 * flow from src to dst. Both sides are listed in ascending node order, so a sum over ascending local indices has the
 * same order in any batch and on any device.
 *
 * For the edges 2 -> 5, 9 -> 5 and 2 -> 9:
 *     dst_nodes 5 9    src_nodes 2 5 9    dst_in_src 1 2    offsets 0 2 3    src 0 2 0
 *     out_offsets 0 2 2 3    out_edge 0 2 1    out_dst 0 1 0 */
#ifndef GNN_BASE_BLOCK_H
#define GNN_BASE_BLOCK_H

#include "base/dtype.h"

#define GNN_MAX_LAYERS 8

typedef struct gnn_block {
    int32_t n_src, n_dst, n_edges;
    const gnn_node *src_nodes; /* (n_src) */
    const gnn_node *dst_nodes; /* (n_dst) */
    const int32_t *dst_in_src; /* (n_dst), strictly ascending: each dst's index among the src */
    const int32_t *offsets;    /* (n_dst + 1): dst v's edges are [offsets[v], offsets[v + 1]) */
    const int32_t *src;        /* (n_edges): each edge's src index */
    const float *coefficients; /* (n_edges) or NULL: what a weighted sum multiplies each message by */

    /* The same edges by src, for the backward pass; NULL when no gradient flows to the src side. */
    const int32_t *out_offsets; /* (n_src + 1) */
    const int32_t *out_edge;    /* (n_edges), ascending for each src: the edge's index above */
    const int32_t *out_dst;     /* (n_edges): its dst index */
} gnn_block;

/* A block whose edges are past events. It has no src_nodes or dst_in_src; when no rows of the src side are read, it has
 * no src or transpose either. */
typedef struct gnn_event_edges {
    gnn_block block;
    const float *ages;   /* (n_edges) or NULL: the time from each event to its dst's query */
    const int32_t *rows; /* (n_edges) or NULL: each event's row of edge features */
} gnn_event_edges;

#endif
