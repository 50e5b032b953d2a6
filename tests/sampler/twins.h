/* One graph held by both the CPU's sampler and a device's, to compare what they make. A failure fails the test. */
#ifndef GNN_TESTS_SAMPLER_TWINS_H
#define GNN_TESTS_SAMPLER_TWINS_H

#include "nn/device.h"
#include "sampler/sampler.h"
#include "tests/store/fixture.h"

/* Start with only `device` set. */
typedef struct twins {
    gnn_device *device;

    gnn_test_path folder;
    gnn_store *store;
    gnn_reader *reader;
    gnn_graph graph;
    gnn_sampler *sampler;
    gnn_batch batch;

    gnn_memory_kind kind; /* of the arrays */
    gnn_buffer arrays[3];
    gnn_device_graph device_graph;
    gnn_sampling how;
    gnn_device_sampler *device_sampler;
    gnn_device_batch device_batch;
} twins;

typedef struct placement {
    gnn_memory_kind kind;
    int64_t first_edge; /* the device's offsets start here, as if other edges came before */
    bool scrambled;     /* each node's sources are in no order, like those of a timed relation */
} placement;

void twins_open(twins *t, int64_t n_nodes, const gnn_test_edge *edges, int64_t n_edges, placement where);
/* Makes both samplers anew, and empties the device's batch. */
void twins_start(twins *t, gnn_sampling how, const gnn_block *expected);
/* Releases all but the device, and so may be followed by twins_open. */
void twins_close(twins *t);

/* Has both sample, and requires the same bits. */
void twins_compare(twins *t, const gnn_node *seeds, int32_t n_seeds, gnn_key key, bool training);

#endif
