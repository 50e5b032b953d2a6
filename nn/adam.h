/* Adam (Kingma and Ba, 2015) over one flat array of all parameters. Weight decay is added to the gradient, as in
 * torch.optim.Adam. Adagrad (Duchi et al., 2011) can take its place, and keeps its sums in `square`. Both back ends
 * compile this same update. */
#ifndef GNN_NN_ADAM_H
#define GNN_NN_ADAM_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/inline.h"

#define GNN_ADAM_BETA1 0.9
#define GNN_ADAM_BETA2 0.999
#define GNN_ADAM_EPSILON 1e-8f
#define GNN_ADAGRAD_EPSILON 1e-10f

typedef struct gnn_adam_step {
    int64_t n;
    float *weights, *mean, *square; /* (n) each, in the device's memory */
    const float *grads;
    float weight_decay;
    float rate;         /* the learning rate / (1 - beta1^t) */
    float square_boost; /* 1 / sqrt(1 - beta2^t) */
    int64_t n_relative; /* The first weights move in proportion to their size. */
    bool is_adagrad;    /* Then `rate` is the learning rate. */
} gnn_adam_step;

/* Sets the two factors for step t, counted from 1. */
static inline void gnn_adam_schedule(gnn_adam_step *s, double learning_rate, int64_t t)
{
    s->rate = (float)(s->is_adagrad ? learning_rate : learning_rate / (1 - pow(GNN_ADAM_BETA1, (double)t)));
    s->square_boost = (float)(1 / sqrt(1 - pow(GNN_ADAM_BETA2, (double)t)));
}

GNN_INLINE void gnn_adam_moments(float *mean, float *square, float g)
{
    *mean = *mean + (float)(1 - GNN_ADAM_BETA1) * (g - *mean);
    *square = (float)GNN_ADAM_BETA2 * *square + (float)(1 - GNN_ADAM_BETA2) * g * g;
}

/* Returns what a weight falls by at a rate of 1. */
GNN_INLINE float gnn_adagrad(float *squares, float g)
{
    *squares += g * g;
    return g / (sqrtf(*squares) + GNN_ADAGRAD_EPSILON);
}

GNN_INLINE void gnn_adam_update(const gnn_adam_step *s, int64_t i)
{
    float g = s->grads[i] + s->weight_decay * s->weights[i];
    float rate = i < s->n_relative ? s->rate * fabsf(s->weights[i]) : s->rate;
    if (s->is_adagrad) {
        s->weights[i] -= rate * gnn_adagrad(&s->square[i], g);
        return;
    }
    float mean = s->mean[i], square = s->square[i];
    gnn_adam_moments(&mean, &square, g);
    s->mean[i] = mean;
    s->square[i] = square;
    s->weights[i] -= rate * mean / (sqrtf(square) * s->square_boost + GNN_ADAM_EPSILON);
}

#endif
