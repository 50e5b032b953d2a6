/* Runs the sampler alone, to learn what training will touch. */
#ifndef GNN_SAMPLER_PARTITION_PRESAMPLE_H
#define GNN_SAMPLER_PARTITION_PRESAMPLE_H

#include "sampler/partition/partition.h"

/* What every step of partitioning works on. */
typedef struct gnn_partitioner {
    const gnn_graph *graph;
    gnn_reader *reader;
    const gnn_partitioning *how;
    const gnn_observer *observer;
    gnn_key key;
    uint8_t *owner;
    size_t spare_bytes; /* beside the arrays by node */
} gnn_partitioner;

typedef struct gnn_presampling {
    int64_t n_batches;
    int share, n_shares; /* only every n_shares-th training node is a seed, and batches shrink alike; 0 stands for 1 */
    size_t memory_bytes; /* batches are made smaller until they fit */
    gnn_status (*visit)(void *context, const gnn_batch *batch, gnn_error *err);
    void *context;
} gnn_presampling;

gnn_status gnn_presample(const gnn_partitioner *p, const gnn_presampling *job, gnn_error *err);

/* A type's training nodes, or NULL. */
static inline const gnn_array *gnn_training_nodes(const gnn_graph *graph, int type)
{
    return gnn_store_array(graph->store, GNN_OF_TYPE, type, GNN_TRAIN);
}

#endif
