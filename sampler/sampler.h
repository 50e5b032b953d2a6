/* sampler/ turns seeds into blocks. Sampling is layered: at each hop every node so far draws its in-neighbours afresh,
 * uniformly and without replacement. A draw depends only on the batch's key, the hop and the node.
 *
 * A hop is a few passes over sorted arrays: read the nodes' offsets, draw edge positions, read those edges, and number
 * the sources by their rank. All reads ascend, which suits the cache as well as the disk. Threads sample different
 * batches, each with its own sampler, and so never wait for each other. */
#ifndef GNN_SAMPLER_SAMPLER_H
#define GNN_SAMPLER_SAMPLER_H

#include "sampler/sampling.h"
#include "store/reader.h"

/* A relation from a node type to itself. */
typedef struct gnn_graph {
    const char *path; /* for messages */
    int64_t n_nodes, n_edges;
    const gnn_array *source_array;
    gnn_table *offsets, *sources, *loops; /* loops may be NULL */
} gnn_graph;

typedef struct gnn_block_memory {
    gnn_buffer edges; /* first the edges' positions, then their sources, then the block's src and src_nodes */
    gnn_buffer dst_in_src, offsets, coefficients, out_offsets, out_edge, out_dst;
} gnn_block_memory;

/* Start from the zero value, and reuse it: its memory only grows. */
typedef struct gnn_batch {
    int n_layers;
    gnn_block blocks[GNN_MAX_LAYERS]; /* the input layer's first; each one's dst are the next one's src */
    gnn_block_memory memory[GNN_MAX_LAYERS];
} gnn_batch;

void gnn_batch_free(gnn_batch *batch);
/* Fills a block's arrays by src, in the caller's room for n_src + 2 offsets and n_edges of the others. */
void gnn_block_transpose(gnn_block *g, int32_t *offsets, int32_t *edge, int32_t *dst);

typedef struct gnn_sampler gnn_sampler; /* One per thread. */

/* Borrows the graph and the reader. */
gnn_status gnn_sampler_create(const gnn_graph *graph, const gnn_sampling *how, gnn_reader *reader, gnn_sampler **out,
                              gnn_error *err);
void gnn_sampler_destroy(gnn_sampler *s);
/* Makes a batch that would take more memory than this fail with GNN_ENOMEM. Its unfinished block then has n_dst, and
 * n_edges if they were counted, but no n_src. */
void gnn_sampler_limit(gnn_sampler *s, size_t batch_bytes);

/* Seeds ascend strictly, and are borrowed as the last block's dst_nodes. Blocks are transposed only for `training`.
 * Fails with GNN_ECORRUPT, GNN_EIO, GNN_ENOMEM, or GNN_ERANGE when a block would pass 2^31 nodes and edges. */
gnn_status gnn_sampler_sample(gnn_sampler *s, const gnn_node *seeds, int32_t n_seeds, gnn_key key, bool training,
                              gnn_batch *batch, gnn_error *err);

/* The same for a window of batches, hop by hop, so that each hop passes over the uncached edges only once. */
#define GNN_MAX_WINDOW 128
typedef struct gnn_request {
    const gnn_node *seeds;
    int32_t n_seeds;
    gnn_key key;
    gnn_batch *batch;
} gnn_request;
gnn_status gnn_sampler_sample_window(gnn_sampler *s, const gnn_request *requests, int n, bool training, gnn_error *err);

/* The memory of a sampler, and of a batch, whose blocks have these counts. */
size_t gnn_sampler_bytes(int64_t n_nodes, const gnn_sampling *how, const gnn_block *blocks);
size_t gnn_batch_bytes(const gnn_sampling *how, const gnn_block *blocks);

#endif
