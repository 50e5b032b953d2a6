/* sampler/ turns seeds into blocks. Sampling is layered: at each hop every node so far draws its in-neighbours afresh
 * in each relation, without replacement. A draw depends only on the batch's key, the hop, the relation and the node.
 *
 * A hop is a few passes over sorted arrays: read the nodes' offsets, draw edge positions, read those edges, and number
 * the sources by their rank. All reads ascend, which suits the cache as well as the disk. Threads sample different
 * batches, each with its own sampler, and so never wait for each other. */
#ifndef GNN_SAMPLER_SAMPLER_H
#define GNN_SAMPLER_SAMPLER_H

#include "sampler/batch.h"

typedef struct gnn_sampler gnn_sampler; /* One per thread. */

/* Borrows the graph and the reader. Weighted sampling needs gnn_graph_use_weights, and coefficients a plain graph. */
gnn_status gnn_sampler_create(const gnn_graph *graph, const gnn_sampling *how, gnn_reader *reader, gnn_sampler **out,
                              gnn_error *err);
void gnn_sampler_destroy(gnn_sampler *s);
/* Makes a batch that would take more memory than this fail with GNN_ENOMEM. Its unfinished layer then has n_dst, and
 * n_edges if they were counted, but no n_src; see gnn_batch_bound. */
void gnn_sampler_limit(gnn_sampler *s, size_t batch_bytes);

/* Seeds, of any types, ascend strictly and are borrowed as the last block's dst_nodes. Blocks are transposed only for
 * `training`. Fails with GNN_ECORRUPT, GNN_EIO, GNN_ENOMEM, or GNN_ERANGE when a layer would pass 2^31 nodes and edges.
 */
gnn_status gnn_sampler_sample(gnn_sampler *s, const gnn_node *seeds, int32_t n_seeds, gnn_key key, bool training,
                              gnn_batch *batch, gnn_error *err);

typedef struct gnn_pair {
    gnn_node src, dst;
} gnn_pair;

/* Edges to sample without, as if the graph had neither them, their parallel copies nor their reverses. */
typedef struct gnn_excluded {
    int relation;
    const gnn_pair *pairs; /* in any order; they may repeat, and need not be edges */
    int32_t n;
} gnn_excluded;

typedef struct gnn_request {
    const gnn_node *seeds;
    int32_t n_seeds;
    gnn_key key;
    gnn_batch *batch;
    gnn_excluded excluded;
    /* For LABOR's batch dependency: a key that a series of batches share, such as an epoch's, and this one's place. */
    gnn_key series_key;
    int64_t place;
} gnn_request;

/* The same for a window of batches, hop by hop, so that each hop passes over the uncached edges only once. */
#define GNN_MAX_WINDOW 128
gnn_status gnn_sampler_sample_window(gnn_sampler *s, const gnn_request *requests, int n, bool training, gnn_error *err);

/* The memory of a sampler whose batches have these counts, as for gnn_batch_bytes. */
size_t gnn_sampler_bytes(const gnn_graph *graph, const gnn_sampling *how, const gnn_block *blocks,
                         const gnn_typed_layer *typed);

#endif
