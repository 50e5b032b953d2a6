/* sampler/partition/ decides which device owns each node in split parallelism, so that few rows cross between devices
 * and all have equal work.
 *
 *     presample -> weights -> core (METIS on the hot nodes) -> stream (the others, then all again) -> map_file
 */
#ifndef GNN_SAMPLER_PARTITION_PARTITION_H
#define GNN_SAMPLER_PARTITION_PARTITION_H

#include "sampler/sampler.h"

/* In the order of --method metis|frequency|random. */
typedef enum gnn_partition_method {
    GNN_PARTITION_METIS,
    GNN_PARTITION_FREQUENCY,
    GNN_PARTITION_RANDOM
} gnn_partition_method;

typedef struct gnn_partitioning {
    gnn_partition_method method;
    int n_parts;
    const gnn_sampling *sampling; /* as in training; its owners are ignored */
    int64_t batch_size;           /* over all parts */
    uint64_t seed;
    size_t memory_bytes; /* the most to hold, with the map and METIS's own, but without the graph and the reader */
    bool balance_train;  /* METIS also gives the parts equally many training nodes */
    bool quick;          /* fewer batches and passes, for a map that serves one run */
    int64_t n_batches;   /* to sample; 0 for the default */
} gnn_partitioning;

/* Fills `owners`, whose buffer the caller frees, after a failure too. Batches are drawn from the training nodes, or by
 * degree if the store has none. The map depends only on the store and on `p`. Fails with GNN_ENOMEM if memory_bytes
 * cannot hold the arrays by node, and as gnn_sampler_sample does. */
gnn_status gnn_partition(const gnn_graph *graph, gnn_reader *reader, const gnn_partitioning *p,
                         const gnn_observer *observer, gnn_owners *owners, gnn_error *err);

/* The least memory_bytes that a method takes. */
size_t gnn_partition_bytes(const gnn_graph *graph, gnn_partition_method method);

/* Adds to a JSON object what the map does to other batches than those that it was made from. */
gnn_status gnn_partition_measure(const gnn_graph *graph, gnn_reader *reader, const gnn_partitioning *p,
                                 const gnn_observer *observer, const gnn_owners *owners, json_t *summary,
                                 gnn_error *err);

/* A map's file is a .npy vector of each node's part, in ascending order of the user's ids, one type after another. It
 * is written as int8, and read as any integer type. Reading fails with GNN_EINPUT for a wrong length, or a part that is
 * not below n_parts. */
gnn_status gnn_owners_read(const char *path, const gnn_graph *graph, gnn_reader *reader, int n_parts,
                           gnn_owners *owners, gnn_error *err);
gnn_status gnn_owners_write(const char *path, const gnn_graph *graph, gnn_reader *reader, const gnn_owners *owners,
                            gnn_error *err);

#endif
