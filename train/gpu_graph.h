/* The adjacency where GPUs can sample from it: a copy on each, or one in pinned memory that all read. */
#ifndef GNN_TRAIN_GPU_GRAPH_H
#define GNN_TRAIN_GPU_GRAPH_H

#include "nn/devices.h"
#include "train/data.h"

/* In the order of --sampler. */
typedef enum gnn_sampler_place {
    GNN_SAMPLER_AUTO,
    GNN_SAMPLER_CPU,
    GNN_SAMPLER_GPU,
    GNN_SAMPLER_PINNED
} gnn_sampler_place;

typedef struct gnn_gpu_graph {
    const gnn_devices *devices;
    gnn_memory_kind kind;
    gnn_buffer copies[GNN_MAX_DEVICES];
    gnn_device_sampler *samplers[GNN_MAX_DEVICES];
} gnn_gpu_graph;

/* Of one copy. */
size_t gnn_gpu_graph_bytes(const gnn_data *d);
/* `expected` is as in sampler/sampling.h. Close `g` after a failure too. */
gnn_status gnn_gpu_graph_open(gnn_gpu_graph *g, const gnn_data *d, const gnn_devices *ds, gnn_sampler_place place,
                              const gnn_sampling *how, const gnn_block *expected, const gnn_observer *observer,
                              gnn_error *err);
void gnn_gpu_graph_close(gnn_gpu_graph *g);

gnn_status gnn_gpu_graph_sample(const gnn_gpu_graph *g, int rank, const gnn_request *request, bool training,
                                gnn_device_batch *batch, gnn_error *err);
void gnn_gpu_graph_release(const gnn_gpu_graph *g, int rank, gnn_device_batch *batch);

#endif
