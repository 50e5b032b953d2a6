/* Sums over ranks and exchanges of rows, through NCCL or through plain copies. Copies serve what NCCL refuses or lacks:
 * CPU ranks, and several ranks on one GPU. Among processes they go through a relay.
 *
 * Ranks meet on the host, and the last to arrive queues the work for all of them. So no GPU ever waits inside a
 * collective for a thread that may have failed. */
#ifndef GNN_NN_COLLECTIVE_H
#define GNN_NN_COLLECTIVE_H

#include "base/team.h"
#include "nn/devices.h"

/* In the order of --collective. Auto is NCCL for several GPUs where it works, and copies otherwise. */
typedef enum gnn_transport { GNN_TRANSPORT_AUTO, GNN_TRANSPORT_NCCL, GNN_TRANSPORT_COPY } gnn_transport;

typedef struct gnn_collective gnn_collective;

/* Borrows the devices and their team. Ranks here are numbered within the process. One device in all that is left to
 * choose needs none, and gets NULL. */
gnn_status gnn_collective_create(const gnn_devices *ds, gnn_team *team, gnn_transport transport, int64_t max_floats,
                                 const gnn_observer *observer, gnn_collective **out, gnn_error *err);
void gnn_collective_destroy(gnn_collective *c);
gnn_transport gnn_collective_transport(const gnn_collective *c);

/* Replaces each rank's array by the sum of all, the same bits on each. Every rank calls it, with the same n. It starts
 * after the work on the compute stream so far, and runs beside later work, which must leave the array alone. */
gnn_status gnn_collective_sum(gnn_collective *c, int rank, float *array, int64_t n, gnn_error *err);
/* Likewise, hands each rank the rows that the others send it. */
gnn_status gnn_collective_exchange(gnn_collective *c, int rank, gnn_transfer transfer, gnn_error *err);
/* Holds back the rank's compute stream until its sums and exchanges are over. */
gnn_status gnn_collective_join(gnn_collective *c, int rank, gnn_error *err);

#endif
