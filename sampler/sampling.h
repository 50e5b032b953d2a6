/* What to sample, and the interface of a device that can sample by itself. */
#ifndef GNN_SAMPLER_SAMPLING_H
#define GNN_SAMPLER_SAMPLING_H

#include <stdbool.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/topology.h"
#include "sampler/owners.h"

#define GNN_ALL_NEIGHBORS (-1)

/* In the order of --sampling uniform|weighted|labor. */
typedef enum gnn_draw_method { GNN_DRAW_UNIFORM, GNN_DRAW_WEIGHTED, GNN_DRAW_LABOR } gnn_draw_method;

typedef struct gnn_own_fanout {
    bool set;
    int32_t fanout[GNN_MAX_LAYERS];
} gnn_own_fanout;

typedef struct gnn_sampling {
    int n_layers;
    int32_t fanout[GNN_MAX_LAYERS]; /* from the seeds outwards */
    bool self_loops;                /* each dst gets exactly one edge from itself, in place of any that are stored */
    /* Gives edges GCN's coefficient 1 / sqrt(degree(u) degree(v)), from the graph's in-degrees, self-loop included. A
     * sampled edge also stands for those that were not drawn, so a sum estimates the full one. */
    bool normalize;
    bool input_gradient; /* the first block too needs its transpose */
    bool has_eval_fanout;
    int32_t eval_fanout[GNN_MAX_LAYERS];
    /* The rest is for the CPU's sampler alone. */
    gnn_draw_method method;
    int32_t labor_batches; /* how many batches in a row a node keeps its random number for; 0 means 1 */
    int32_t max_excluded;  /* the most pairs that a request excludes; only for reckoning memory */
    gnn_own_fanout of_relation[2 * GNN_MAX_RELATIONS]; /* in training and evaluation alike */
    /* Splits each batch, or NULL. A window then has a request for each rank of each batch, and a rank's blocks have the
     * edges into its own nodes, whoever's seeds reached them. */
    const gnn_owners *owners;
} gnn_sampling;

static inline int32_t gnn_sampling_fanout(const gnn_sampling *how, int hop, bool training)
{
    return (training || !how->has_eval_fanout ? how->fanout : how->eval_fanout)[hop];
}

static inline int32_t gnn_relation_fanout(const gnn_sampling *how, int relation, int hop, bool training)
{
    const gnn_own_fanout *own = &how->of_relation[relation];
    return own->set ? own->fanout[hop] : gnn_sampling_fanout(how, hop, training);
}

struct gnn_device;
typedef struct gnn_device_sampler gnn_device_sampler; /* One per device, for one thread at a time. */

/* The arrays of store/schema.h, in the device's memory or in pinned memory. Their ranges have been checked. */
typedef struct gnn_device_graph {
    int64_t n_nodes, n_edges;
    const int64_t *offsets;
    const gnn_node *sources;
    const uint32_t *loops; /* or NULL */
} gnn_device_graph;

/* Start from the zero value, reuse it, and release its two buffers through the device. */
typedef struct gnn_device_batch {
    gnn_block blocks[GNN_MAX_LAYERS]; /* their arrays are in the device's memory */
    const gnn_node *input_nodes;      /* the host's copy of blocks[0].src_nodes */
    gnn_buffer on_device, pinned;
} gnn_device_batch;

/* Gives exactly the blocks of sampler.h. `expected` is a block for each layer, of which only the counts are read: room
 * is made for batches of that size, and a larger one is sampled again with more. */
typedef struct gnn_device_sampling {
    gnn_status (*create)(struct gnn_device *d, const gnn_device_graph *graph, const gnn_sampling *how,
                         const gnn_block *expected, gnn_device_sampler **out, gnn_error *err);
    void (*destroy)(gnn_device_sampler *s);
    /* Works on the sampling stream, and waits for it once. Seeds are in host memory and ascend strictly; there may be
     * none. The device must have finished with the batch's earlier contents. Fails as gnn_sampler_sample does. */
    gnn_status (*sample)(gnn_device_sampler *s, const gnn_node *seeds, int32_t n_seeds, gnn_key key, bool training,
                         gnn_device_batch *batch, gnn_error *err);
    /* The device memory of a sampler, and of a batch. A batch also pins about 4 bytes an input node. */
    size_t (*sampler_bytes)(int64_t n_nodes, const gnn_sampling *how, const gnn_block *expected);
    size_t (*batch_bytes)(const gnn_sampling *how, const gnn_block *expected);
} gnn_device_sampling;

#endif
