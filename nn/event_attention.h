/* What both back ends' kernels for attend_events agree on.
 *
 * Each direction takes the dot product of every edge's x with a row of its dst, turns those into a weight for each
 * edge, and sums x with these weights. Forwards that leads from u to the output, and backwards from the output's
 * gradient to u's. The gradient of x is the sum over heads of WEIGHT * the output's gradient + SCORE_GRAD * u. */
#ifndef GNN_NN_EVENT_ATTENTION_H
#define GNN_NN_EVENT_ATTENTION_H

#include "nn/op.h"

enum { GNN_EVENT_U, GNN_EVENT_H, GNN_EVENT_E, GNN_EVENT_FREQUENCY, GNN_EVENT_PHASE }; /* the inputs */

/* `saved` is (n_edges, heads) of these. */
typedef struct gnn_edge_head {
    float score;         /* before LeakyReLU */
    float alpha, weight; /* before and after dropout */
    float score_grad;    /* before that is known, the dot product of x with the output's gradient */
} gnn_edge_head;

GNN_INLINE float gnn_leaky_slope(float score)
{
    return score > 0 ? 1 : GNN_ATTENTION_SLOPE;
}

GNN_INLINE float gnn_leaky(float score)
{
    return score * gnn_leaky_slope(score);
}

#endif
