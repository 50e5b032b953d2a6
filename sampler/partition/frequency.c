/* Deals the seeds out among the parts, and gives each node to the part whose seeds reach it most often. */
#include "sampler/partition/methods.h"

enum { BATCHES = 64, QUICK_BATCHES = 16 };

typedef struct reach {
    uint16_t now, best;
} reach;

static gnn_status count(void *context, const gnn_batch *batch, gnn_error *err)
{
    (void)err;
    reach *of_node = context;
    for (const gnn_block *g = batch->blocks; g < batch->blocks + batch->n_layers; g++)
        for (int32_t u = 0; u < g->n_src; u++)
            of_node[g->src_nodes[u]].now += of_node[g->src_nodes[u]].now < UINT16_MAX;
    return GNN_OK;
}

gnn_status gnn_partition_by_frequency(const gnn_partitioner *p, gnn_error *err)
{
    gnn_buffer counts = {0};
    gnn_status rc = gnn_buffer_alloc(&counts, (size_t)p->graph->n_nodes, sizeof(reach), err);
    reach *of_node = counts.data;
    int64_t n_batches = p->how->n_batches ? p->how->n_batches : p->how->quick ? QUICK_BATCHES : BATCHES;
    for (int part = 0; part < p->how->n_parts && !rc; part++) {
        rc =
            gnn_presample(p, &(gnn_presampling){n_batches, part, p->how->n_parts, p->spare_bytes, count, of_node}, err);
        for (int64_t v = 0; v < p->graph->n_nodes; of_node[v++].now = 0) {
            if (!of_node[v].now || of_node[v].now < of_node[v].best) continue;
            /* Hubs are in every batch of every part, so ties must favour none. */
            gnn_key lot = gnn_key_fold(~p->key, (uint64_t)v);
            if (of_node[v].now > of_node[v].best || gnn_key_fold(lot, (uint64_t)part) > gnn_key_fold(lot, p->owner[v]))
                p->owner[v] = (uint8_t)part, of_node[v].best = of_node[v].now;
        }
    }
    gnn_buffer_free(&counts);
    return rc;
}
