/* Sums and exchanges among the ranks of several processes, through host memory and MPI. Each call waits for the work
 * on the collective streams, queues the way back there, and marks GNN_FENCE_REDUCED. */
#ifndef GNN_NN_RELAY_H
#define GNN_NN_RELAY_H

#include "nn/devices.h"

/* Start from the zero value. */
typedef struct gnn_relay {
    gnn_buffer out[GNN_MAX_DEVICES], in[GNN_MAX_DEVICES]; /* pinned; only for GPUs */
    gnn_message messages[2 * GNN_MAX_DEVICES * GNN_MAX_RANKS];
} gnn_relay;

/* These take an array or a transfer for each of this process's devices. */
gnn_status gnn_relay_sum(gnn_relay *y, const gnn_devices *ds, float *const *arrays, int64_t n, gnn_error *err);
gnn_status gnn_relay_exchange(gnn_relay *y, const gnn_devices *ds, const gnn_transfer *transfers, gnn_error *err);
void gnn_relay_close(gnn_relay *y, const gnn_devices *ds);

#endif
