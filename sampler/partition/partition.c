#include "base/budget.h"
#include "sampler/node_set.h"
#include "sampler/partition/methods.h"

#define LEAST_SPARE_BYTES (4 * GNN_MIB)

size_t gnn_partition_bytes(const gnn_graph *graph, gnn_partition_method method)
{
    if (method == GNN_PARTITION_RANDOM) return (size_t)graph->n_nodes;
    size_t node_bytes = 1 + (method == GNN_PARTITION_METIS ? GNN_METIS_NODE_BYTES : GNN_FREQUENCY_NODE_BYTES);
    return (size_t)graph->n_nodes * node_bytes + gnn_node_set_bytes(graph->n_nodes) + LEAST_SPARE_BYTES;
}

gnn_status gnn_partition(const gnn_graph *graph, gnn_reader *reader, const gnn_partitioning *p,
                         const gnn_observer *observer, gnn_owners *owners, gnn_error *err)
{
    bool draws = p->method == GNN_PARTITION_RANDOM || p->n_parts == 1;
    size_t least = gnn_partition_bytes(graph, p->method);
    if (!draws && p->memory_bytes < least)
        return gnn_fail(err, GNN_ENOMEM, "%s: partitioning needs %s more memory; raise --memory", graph->path,
                        gnn_size_text(least - p->memory_bytes).text);
    gnn_status rc = gnn_owners_draw(owners, graph->n_nodes, p->n_parts, p->seed, err);
    if (rc || draws) return rc;
    const gnn_partitioner job = {.graph = graph,
                                 .reader = reader,
                                 .how = p,
                                 .observer = observer,
                                 .key = gnn_mix(gnn_key_for(p->seed, GNN_FOR_OWNERS)),
                                 .owner = owners->of_node.data,
                                 .spare_bytes = p->memory_bytes - least + LEAST_SPARE_BYTES};
    return p->method == GNN_PARTITION_METIS ? gnn_partition_by_weights(&job, err)
                                            : gnn_partition_by_frequency(&job, err);
}
