/* What average and batch_norm do for one column. Both back ends compile these same functions. */
#ifndef GNN_NN_STATISTICS_H
#define GNN_NN_STATISTICS_H

#include "nn/op.h"

#define GNN_RUNNING_SHARE 0.1f /* of a batch in the running statistics */

enum { GNN_NORM_X, GNN_NORM_WEIGHT, GNN_NORM_BIAS, GNN_NORM_MEAN, GNN_NORM_VARIANCE }; /* batch_norm's inputs */

/* The running variance is the unbiased one, as in PyTorch. One row has none, so it leaves the running statistics alone.
 */
GNN_INLINE void gnn_average_column(const gnn_call *c, int64_t j)
{
    float n = c->in[0].data[j], sum = c->in[0].data[(int64_t)c->args.moment * c->out.width + j];
    if (!c->in[1].width) c->out.data[j] = sum / fmaxf(n, 1);
    else if (n < 2) c->out.data[j] = c->in[1].data[j];
    else
        c->out.data[j] =
            c->in[1].data[j] + GNN_RUNNING_SHARE * (sum / (c->args.moment == 2 ? n - 1 : n) - c->in[1].data[j]);
}

GNN_INLINE void gnn_average_column_grads(const gnn_call *c, int64_t j)
{
    float n = c->in[0].data[j], grad = c->grad_out[j] / fmaxf(n, 1);
    gnn_put_grad(c, 0, j, n > 1 ? -grad * c->out.data[j] : 0);
    for (int64_t k = 1; k < 3; k++) gnn_put_grad(c, 0, k * c->out.width + j, k == c->args.moment ? grad : 0);
}

GNN_INLINE float gnn_inverse_deviation(float variance)
{
    return 1 / sqrtf(variance + GNN_LAYER_NORM_EPSILON);
}

/* With g the gradient before the ending, `sums` is (2, d): of g, and of g (x - mean). */
GNN_INLINE void gnn_batch_norm_column_grads(const gnn_call *c, const float *sums, int64_t j)
{
    float inverse = gnn_inverse_deviation(c->in[GNN_NORM_VARIANCE].data[j]);
    float scale = c->in[GNN_NORM_WEIGHT].data[j] * inverse, weight_grad = sums[c->out.width + j] * inverse;
    gnn_put_grad(c, GNN_NORM_WEIGHT, j, weight_grad);
    gnn_put_grad(c, GNN_NORM_BIAS, j, sums[j]);
    gnn_put_grad(c, GNN_NORM_MEAN, j, -scale * sums[j]);
    gnn_put_grad(c, GNN_NORM_VARIANCE, j, -0.5f * scale * inverse * weight_grad);
}

#endif
