/* gelu and mix, for one value. Both back ends compile these same functions. */
#ifndef GNN_NN_GATING_H
#define GNN_NN_GATING_H

#include "nn/op.h"

GNN_INLINE float gnn_normal_below(float x)
{
    return 0.5f * erfcf(x * -0.70710678f);
}

GNN_INLINE void gnn_gelu_at(const gnn_call *c, int64_t at)
{
    c->out.data[at] = c->in[0].data[at] * gnn_normal_below(c->in[0].data[at]);
}

GNN_INLINE void gnn_gelu_grad_at(const gnn_call *c, int64_t at)
{
    float x = c->in[0].data[at];
    gnn_put_grad(c, 0, at, c->grad_out[at] * (gnn_normal_below(x) + x * 0.39894228f * expf(-0.5f * x * x)));
}

/* `share` is the sigmoid of the gate. */
GNN_INLINE void gnn_mix_at(const gnn_call *c, float share, int64_t at)
{
    c->out.data[at] = share * c->in[0].data[at] + (1 - share) * c->in[1].data[at];
}

/* Returns this value's part of the gate's gradient. */
GNN_INLINE float gnn_mix_grads_at(const gnn_call *c, float share, int64_t at)
{
    float grad = c->grad_out[at];
    gnn_put_grad(c, 0, at, share * grad);
    gnn_put_grad(c, 1, at, (1 - share) * grad);
    return grad * (c->in[0].data[at] - c->in[1].data[at]) * share * (1 - share);
}

#endif
