/* The CPU back end. Kernels cut their rows into tiles whose bounds follow from the shape alone, threads take whole
 * tiles, and sums over rows are kept per group of tiles and combined in order. So results are the same, bit for bit,
 * for any number of threads. */
#ifndef GNN_NN_CPU_CPU_H
#define GNN_NN_CPU_CPU_H

#include "nn/cpu/vector.h"
#include "nn/device.h"

extern const gnn_backend gnn_cpu_backend;

typedef struct gnn_cpu {
    gnn_device device;
    int n_threads;
    const gnn_vector_kernels *vector;
    gnn_buffer workspace, transposed; /* for one kernel at a time */
} gnn_cpu;

/* What a kernel's tiles share. */
typedef struct gnn_cpu_job {
    gnn_cpu *cpu;
    const gnn_call *call;
    const void *extra;
} gnn_cpu_job;

/* Works on rows [first, end). Under gnn_cpu_reduce, it adds its share of the sums to `partial`. */
typedef void gnn_tile_fn(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial);

void gnn_cpu_map(const gnn_cpu_job *job, int64_t n_rows, gnn_tile_fn *tile);
/* Sets *sums to n_sums totals over all rows, which are valid until the workspace is used again. */
gnn_status gnn_cpu_reduce(const gnn_cpu_job *job, int64_t n_rows, gnn_tile_fn *tile, int64_t n_sums, const float **sums,
                          gnn_error *err);
/* Sets out[k] to the transpose of each of n matrices, valid until the next call. */
gnn_status gnn_cpu_transpose(gnn_cpu *cpu, const gnn_tensor *weights, int n, const float **out, gnn_error *err);
/* A dense product on this thread, whose a and b have rows this far apart. False means that memory ran out. */
bool gnn_cpu_sgemm(const gnn_product *p, int64_t a_stride, int64_t b_stride);
/* Computes n_rows rows of a gathered sum. */
void gnn_cpu_sum(gnn_device *d, const gnn_sum *sum, int64_t n_rows);
/* The unweighted sum of a call's first input over its block's edges, and the sum that gives that input's gradient. */
gnn_sum gnn_cpu_over_edges(const gnn_call *c);
gnn_sum gnn_cpu_over_out_edges(const gnn_call *c);

/* The same sum, with a weight for each edge and head. */
static inline gnn_sum gnn_cpu_by_heads(gnn_sum sum, const float *weights, int32_t stride, int32_t heads)
{
    sum.weights = weights;
    sum.weight_stride = stride;
    sum.heads = heads;
    return sum;
}

/* What attention's dropout multiplies head h of v's edge e by. */
static inline float gnn_cpu_kept(const gnn_call *c, int64_t v, int64_t e, int32_t h)
{
    const gnn_block *g = c->args.block;
    if (!c->args.dropout.threshold) return 1;
    gnn_key key = gnn_key_fold(c->args.dropout.key, g->dst_nodes[v]);
    return gnn_dropout_factor(c->args.dropout, key, (uint32_t)((e - g->offsets[v]) * c->args.heads + h));
}

#define GNN_DECLARE_FORWARD_ONLY(name) gnn_kernel gnn_cpu_##name;
#define GNN_DECLARE_BACKWARD(name) gnn_kernel gnn_cpu_##name, gnn_cpu_##name##_backward;
#define GNN_OP(name, gradient, tolerance) GNN_DECLARE_##gradient(name)
#include "nn/ops.def"
#undef GNN_OP

#endif
