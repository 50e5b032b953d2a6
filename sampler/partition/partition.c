#include "base/budget.h"
#include "sampler/node_set.h"
#include "sampler/partition/methods.h"

#define LEAST_SPARE_BYTES (4 * GNN_MIB)

gnn_status gnn_partition(const gnn_graph *graph, gnn_reader *reader, const gnn_partitioning *p,
                         const gnn_observer *observer, gnn_owners *owners, gnn_error *err)
{
    bool draws = p->method == GNN_PARTITION_RANDOM || p->n_parts == 1;
    size_t held = (size_t)graph->n_nodes * (1 + GNN_FREQUENCY_NODE_BYTES) + gnn_node_set_bytes(graph->n_nodes);
    if (!draws && p->memory_bytes < held + LEAST_SPARE_BYTES)
        return gnn_fail(err, GNN_ENOMEM, "%s: partitioning needs %s more memory; raise --memory", graph->path,
                        gnn_size_text(held + LEAST_SPARE_BYTES - p->memory_bytes).text);
    gnn_status rc = gnn_owners_draw(owners, graph->n_nodes, p->n_parts, p->seed, err);
    if (rc || draws) return rc;
    if (p->method == GNN_PARTITION_METIS) return gnn_fail(err, GNN_EUSAGE, "this build has no METIS");
    const gnn_partitioner job = {graph,
                                 reader,
                                 p,
                                 observer,
                                 gnn_mix(gnn_key_for(p->seed, GNN_FOR_OWNERS)),
                                 owners->of_node.data,
                                 p->memory_bytes - held};
    return gnn_partition_by_frequency(&job, err);
}
