/* Which rank owns each node, in split parallelism. */
#ifndef GNN_SAMPLER_OWNERS_H
#define GNN_SAMPLER_OWNERS_H

#include "base/memory.h"
#include "base/route.h"

typedef struct gnn_owners {
    int n_ranks;        /* 0 stands for no map */
    gnn_buffer of_node; /* uint8 below n_ranks, in the shared numbering */
} gnn_owners;

/* Gives each node an owner that is a hash of the seed and its number. */
gnn_status gnn_owners_draw(gnn_owners *o, int64_t n_nodes, int n_ranks, uint64_t seed, gnn_error *err);

static inline int gnn_owner(const gnn_owners *o, int64_t node)
{
    return ((const uint8_t *)o->of_node.data)[node];
}

#endif
