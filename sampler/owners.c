#include "sampler/owners.h"

#include "base/random.h"

gnn_status gnn_owners_draw(gnn_owners *o, int64_t n_nodes, int n_ranks, uint64_t seed, gnn_error *err)
{
    o->n_ranks = n_ranks;
    gnn_key key = gnn_key_for(seed, GNN_FOR_OWNERS);
    gnn_status rc = gnn_buffer_alloc(&o->of_node, (size_t)n_nodes, 1, err);
    for (int64_t v = 0; v < n_nodes && !rc; v++)
        ((uint8_t *)o->of_node.data)[v] = (uint8_t)gnn_below(gnn_key_fold(key, (uint64_t)v), (uint64_t)n_ranks);
    return rc;
}
