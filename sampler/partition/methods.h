/* Each starts from a random map, and allocates so many bytes a node beside its spare bytes. */
#ifndef GNN_SAMPLER_PARTITION_METHODS_H
#define GNN_SAMPLER_PARTITION_METHODS_H

#include "sampler/partition/presample.h"

#define GNN_FREQUENCY_NODE_BYTES 4
gnn_status gnn_partition_by_frequency(const gnn_partitioner *p, gnn_error *err);

#define GNN_METIS_NODE_BYTES 24
gnn_status gnn_partition_by_weights(const gnn_partitioner *p, gnn_error *err);

#endif
