/* A batch: the blocks of every layer, whole and by type and relation, and the memory that holds them. A batch with only
 * its counts stands for the size of others, in planning. */
#ifndef GNN_SAMPLER_BATCH_H
#define GNN_SAMPLER_BATCH_H

#include "sampler/graph.h"
#include "sampler/sampling.h"

/* One layer's, in which the relations follow each other. */
typedef struct gnn_block_memory {
    gnn_buffer edges; /* first the edges' positions, then their sources, then the blocks' src and src_nodes */
    gnn_buffer dst_in_src, offsets, coefficients, out_offsets, out_edge, out_dst;
} gnn_block_memory;

/* A rank's part of the rows that enter one layer of a split batch, or that leave the last. */
typedef struct gnn_level {
    const gnn_route *routes; /* (n_types): to the layer's src, or to the rank's seeds */
    const gnn_node *held;    /* its own nodes among all ranks', ascending: the dst of the layer below, or its inputs */
    int32_t n_held;
    gnn_buffer heads, words;
} gnn_level;

/* Start from the zero value, and reuse it: its memory only grows. It points into itself, so it must not be copied. */
typedef struct gnn_batch {
    int n_layers;
    /* The input layer's first; unless it is split, each one's dst are the next one's src. Unless the graph is plain,
     * they have only src_nodes and dst_nodes, with their counts. */
    gnn_block blocks[GNN_MAX_LAYERS];
    gnn_typed_layer typed[GNN_MAX_LAYERS];
    gnn_block_memory memory[GNN_MAX_LAYERS];
    gnn_level levels[GNN_MAX_LAYERS + 1]; /* without routes, unless it is split */
    gnn_buffer parts;                     /* gnn_block: those of `typed`, unless the graph is plain */
    gnn_buffer pairs, holes;              /* the excluded edges, and where the graph has them */
} gnn_batch;

/* Gives the batch n_layers of empty blocks. */
gnn_status gnn_batch_reset(gnn_batch *batch, const gnn_graph *graph, int n_layers, gnn_error *err);
void gnn_batch_free(gnn_batch *batch);

/* typed[layer]'s blocks, to write to. */
static inline gnn_block *gnn_batch_types(gnn_batch *batch, int layer)
{
    return (gnn_block *)batch->typed[layer].types;
}

static inline gnn_block *gnn_batch_relations(gnn_batch *batch, int layer)
{
    return (gnn_block *)batch->typed[layer].relations;
}

/* Completes the counts of a batch that passed gnn_sampler_limit with the most that they can be. */
void gnn_batch_bound(gnn_batch *batch, const gnn_graph *graph, const gnn_sampling *how, bool training);

/* The memory of a batch with these counts, of which `typed` is read only if the graph is not plain. */
size_t gnn_batch_bytes(const gnn_graph *graph, const gnn_sampling *how, const gnn_block *blocks,
                       const gnn_typed_layer *typed);

/* What a route with these counts adds to that. */
size_t gnn_route_bytes(const gnn_route *r, int n_ranks);

/* Fills a block's arrays by src, in the caller's room for n_src + 2 offsets and n_edges of the others. */
void gnn_block_transpose(gnn_block *g, int32_t *offsets, int32_t *edge, int32_t *dst);

#endif
