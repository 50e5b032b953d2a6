/* gnn-bench kernels: kernels.c lists the benchmarks and times them, kernels_memory.c holds their arrays,
 * kernels_inputs.c fills those, and kernels_verify.c checks the answers. */
#ifndef GNN_BENCH_KERNELS_H
#define GNN_BENCH_KERNELS_H

#include "base/random.h"
#include "nn/device.h"

/* The arrays of one benchmark. The first failure sticks, and later calls then do nothing and return NULL. */
typedef struct gnn_workspace {
    gnn_device *device;
    gnn_buffer on_host[48], on_device[32];
    size_t n_on_host, n_on_device;
    gnn_status status;
    gnn_error *err;
} gnn_workspace;

/* Zeroed host memory. */
void *gnn_workspace_host(gnn_workspace *w, int64_t count, size_t size);
/* Device memory that starts as a copy of `from`, unless that is NULL. */
void *gnn_workspace_place(gnn_workspace *w, const void *from, int64_t count, size_t size);
/* A host copy of n floats of the device's, once queued work is over. */
const float *gnn_workspace_fetch(gnn_workspace *w, const float *from, int64_t n);
void gnn_workspace_release(gnn_workspace *w);

typedef enum gnn_hubs { GNN_NO_HUBS, GNN_HUB_DST, GNN_HOT_SRC } gnn_hubs;

typedef struct gnn_op_case {
    gnn_op op; /* neighbor_mean, activate, attend or linear */
    int32_t width;
    bool scattered, backward;
    gnn_dtype dtype; /* of scattered rows */
    gnn_hubs hubs;
    gnn_precision precision;
} gnn_op_case;

/* One call of an op, both as nn/reference.h and as the device takes it. */
typedef struct gnn_op_trial {
    gnn_call on_host, on_device;
    gnn_block host_block, device_block;
    double *in[GNN_MAX_INPUTS], *grad_out;
    /* The least that each kernel must move: every array that it needs, once. */
    double forward_bytes, backward_bytes;
} gnn_op_trial;

/* For an output of n_rows rows. */
void gnn_op_trial_prepare(gnn_workspace *w, const gnn_op_case *c, int32_t n_rows, gnn_op_trial *t);
/* After its kernels have run once. A wrong answer fails with GNN_ENUMERIC. */
void gnn_op_trial_verify(gnn_workspace *w, const char *name, gnn_op_trial *t);

/* Fails with GNN_ENUMERIC unless element i of a benchmark's result is close to `wanted`, of order 1. */
void gnn_expect_element(gnn_workspace *w, const char *name, int64_t i, double got, double wanted);

/* Odd multiples of 1/128 in (-1, 1), which every type and precision holds exactly. */
static inline double gnn_trial_value(int array, int64_t i)
{
    return ((double)(gnn_random32(gnn_mix((uint64_t)array + 1), (uint32_t)i) % 128) * 2 - 127) / 128;
}

static inline int64_t gnn_tensor_size(const gnn_tensor *t)
{
    return (int64_t)t->n_rows * t->width;
}

#endif
