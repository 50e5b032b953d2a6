/* The losses that take one output x at a time, with its target y and the weight of a positive. `op` is squared_error or
 * binary_cross_entropy. A target of NaN is missing, and counts for nothing. Both back ends compile these functions. */
#ifndef GNN_NN_LOSS_H
#define GNN_NN_LOSS_H

#include "nn/op.h"

GNN_INLINE float gnn_class_weight(const float *weights, int64_t k)
{
    return weights ? weights[k] : 1;
}

GNN_INLINE float gnn_target_loss(gnn_op op, float x, float y, float weight)
{
    if (isnan(y)) return 0;
    if (op == GNN_OP_squared_error) return (x - y) * (x - y);
    float tail = log1pf(expf(-fabsf(x))); /* -log sigmoid(x) is this plus max(-x, 0), and neither can overflow. */
    return weight * y * (tail + fmaxf(-x, 0)) + (1 - y) * (tail + fmaxf(x, 0));
}

GNN_INLINE float gnn_target_slope(gnn_op op, float x, float y, float weight)
{
    if (isnan(y)) return 0;
    if (op == GNN_OP_squared_error) return 2 * (x - y);
    return (1 - y) / (1 + expf(-x)) - weight * y / (1 + expf(x));
}

#endif
