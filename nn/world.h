/* The processes of one job, which mpirun or srun started. NULL stands for a process that is alone, and every function
 * accepts it.
 *
 * All processes make the same calls in the same order, from one thread at a time. Each call opens with a roll call, and
 * a process that has failed answers the next one through gnn_world_agree. So whatever the others were about to do
 * fails with its message, as does every later call. */
#ifndef GNN_NN_WORLD_H
#define GNN_NN_WORLD_H

#include "base/error.h"
#include "nn/mpi_plugin.h"

/* gnnstream.h opens and closes it. The plugin is $GNN_MPI_PLUGIN, where "none" keeps the processes apart, or else the
 * libgnn-mpi.so of gnn_plugin_path. */
int gnn_world_size(const gnn_world *w);

/* Takes this process's status, with its message in `err`, and returns that of the first process that failed. */
gnn_status gnn_world_agree(gnn_world *w, gnn_status own, gnn_error *err);
/* Sets *flag if any process has it set. */
gnn_status gnn_world_any(gnn_world *w, bool *flag, gnn_error *err);
/* As in gnn_mpi. */
gnn_status gnn_world_sum(gnn_world *w, float *array, int64_t n, gnn_error *err);
gnn_status gnn_world_swap(gnn_world *w, const gnn_message *messages, int n, gnn_error *err);
/* Gives every process the first one's bytes. */
gnn_status gnn_world_broadcast(gnn_world *w, void *data, size_t bytes, gnn_error *err);
/* Each process has filled its n_each of the pieces, in turn, and gets the others. There are GNN_MAX_RANKS at most. */
gnn_status gnn_world_share(gnn_world *w, void *const *pieces, const size_t *bytes, int n_each, gnn_error *err);

#endif
