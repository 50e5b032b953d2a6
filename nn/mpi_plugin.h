/* What the programs ask of MPI. It is a plugin, so that they neither need MPI nor pay for it when run alone. One thread
 * at a time may call it. Each function returns NULL, or MPI's words for its failure. */
#ifndef GNN_NN_MPI_PLUGIN_H
#define GNN_NN_MPI_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GNN_MPI_ABI 1
#define GNN_MPI_SYMBOL "gnn_mpi_plugin"

typedef struct gnn_message {
    int peer; /* a process, which may be this one */
    bool is_sent;
    void *data;
    size_t bytes;
} gnn_message;

typedef struct gnn_mpi {
    int abi;
    const char *(*start)(int *n_processes, int *index);
    void (*finish)(void);
    /* `all` has a part of `bytes` for each process, and this one's is filled. Waiting here leaves the core idle. */
    const char *(*gather)(void *all, int bytes);
    /* Leaves the same bits on each process. */
    const char *(*sum)(float *array, int64_t n);
    /* Those between two processes pair up in the order listed. */
    const char *(*swap)(const gnn_message *messages, int n);
} gnn_mpi;

#endif
