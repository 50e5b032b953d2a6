/* The end of a layer, for one value: an activation, then dropout. Both back ends compile these same functions. */
#ifndef GNN_NN_ACTIVATION_H
#define GNN_NN_ACTIVATION_H

#include <math.h>
#include <stdbool.h>

#include "base/random.h"
#include "nn/elementary.h"

typedef enum gnn_activation { GNN_IDENTITY, GNN_RELU, GNN_ELU, GNN_TANH } gnn_activation;

/* The zero value drops nothing. A row's key is gnn_key_fold(key, its node). */
typedef struct gnn_dropout {
    gnn_key key;
    uint32_t threshold; /* a value is dropped when its draw is below this */
    float boost;        /* kept values are multiplied by 1 + boost */
} gnn_dropout;

/* For 0 <= p < 1. */
GNN_INLINE gnn_dropout gnn_dropout_make(gnn_key key, double p)
{
    gnn_dropout d = {key, (uint32_t)(p * 4294967296.0), (float)(p / (1 - p))};
    return d;
}

/* What dropout multiplies value number `counter` of a row by. */
GNN_INLINE float gnn_dropout_factor(gnn_dropout d, gnn_key row_key, uint32_t counter)
{
    return gnn_random32(row_key, counter) < d.threshold ? 0.0f : 1.0f + d.boost;
}

/* NaN passes through, so that a diverged run is noticed. */
GNN_INLINE float gnn_finish(gnn_activation activation, float factor, float x)
{
    if (activation == GNN_RELU) x = x < 0 ? 0 : x;
    if (activation == GNN_ELU) x = x < 0 ? gnn_expm1(x) : x;
    if (activation == GNN_TANH) x = gnn_tanh(x);
    return x * factor;
}

/* The derivative of gnn_finish, from its result y, so that its input need not be kept. */
GNN_INLINE float gnn_finish_slope(gnn_activation activation, float factor, float y)
{
    if (activation == GNN_RELU) return y > 0 ? factor : 0;
    if (activation == GNN_ELU) return y > 0 ? factor : y + factor;
    if (activation == GNN_TANH) return factor > 0 ? factor - y * y / factor : 0;
    return factor;
}

#endif
