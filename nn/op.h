/* nn/ is the network: tensors, the op table (ops.def), the tape that records ops and replays them backwards, parameters
 * and their optimizer, the device interface, and its CPU back end (cpu/).
 *
 * This header describes one call of one op, which is all that a kernel sees. */
#ifndef GNN_NN_OP_H
#define GNN_NN_OP_H

#include <stdbool.h>

#include "base/block.h"
#include "nn/activation.h"

#define GNN_MAX_INPUTS 5
#define GNN_ATTENTION_SLOPE 0.2f /* of attend's LeakyReLU, for scores that are not above 0 */
#define GNN_MIN_ROW_NORM 1e-12f
#define GNN_LAYER_NORM_EPSILON 1e-5f
#define GNN_LOG_NOTHING (-1e30f) /* stands for log 0 */
#define GNN_CLIP_EPSILON 1e-6f

typedef enum gnn_op {
#define GNN_OP(name, gradient, tolerance) GNN_OP_##name,
#include "nn/ops.def"
#undef GNN_OP
    GNN_OP_COUNT
} gnn_op;

/* An (n_rows, width) matrix in a device's memory; an absent input has width 0. It is either dense and row-major, or
 * scattered rows that lie wherever their cache tier holds them, and have no gradient. Pointers are aligned only to
 * their element, and may be NULL when n_rows is 0. */
typedef struct gnn_tensor {
    int32_t n_rows, width;
    float *data;
    const void *const *rows; /* (n_rows), instead of data: the address of each row */
    gnn_dtype dtype;         /* of scattered rows: f32, f16 or bf16 */
} gnn_tensor;

/* What an op needs beside its inputs. The structs are in host memory, the arrays in the device's. */
typedef struct gnn_op_args {
    const gnn_block *block;
    const gnn_node *nodes;      /* the node of each output row; needed only with dropout */
    const int32_t *labels;      /* in [0, classes) */
    const float *targets;       /* in the shape of input 0 */
    const float *class_weights; /* one for each column of input 0, or NULL for ones */
    const float *ages;          /* one for each of the block's edges */
    const int32_t *edge_rows;   /* likewise */
    gnn_activation activation;
    gnn_dropout dropout;
    int32_t heads;
    int32_t moment; /* 1 or 2 */
    float scale;
    bool normalize;
} gnn_op_args;

typedef struct gnn_call {
    gnn_op op;
    gnn_op_args args;
    gnn_tensor in[GNN_MAX_INPUTS], out;
    gnn_tensor saved; /* the kernels' own: the forward one fills it, and the backward one, run once, may overwrite it */

    /* For the backward kernel, which still finds the above unchanged. Each has the shape of its tensor. */
    float *grad_out;
    float *grad_in[GNN_MAX_INPUTS]; /* NULL when not wanted */
    bool add[GNN_MAX_INPUTS];       /* add to grad_in; otherwise overwrite all of it, also when there are no rows */
} gnn_call;

/* Writes or adds one value of an input's gradient, if that is wanted. */
GNN_INLINE void gnn_put_grad(const gnn_call *c, int input, int64_t at, float grad)
{
    if (c->grad_in[input]) c->grad_in[input][at] = c->add[input] ? c->grad_in[input][at] + grad : grad;
}

const char *gnn_op_name(gnn_op op);

/* Sets the shapes of c->out and c->saved. Returns false if the inputs do not fit the op. */
bool gnn_op_shape(gnn_call *c);

#endif
