/* Elementary functions without calls or branches, so that a loop over them vectorises. Both back ends compile these
 * same functions, and NaN passes through each. */
#ifndef GNN_NN_ELEMENTARY_H
#define GNN_NN_ELEMENTARY_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/inline.h"

/* Given a constant to select, gcc would branch to a precomputed result. */
GNN_INLINE float gnn_clamp(float x, float bound)
{
    return fabsf(x) > bound ? copysignf(bound, x) : x;
}

/* exp(x) - 1 for x up to 60, and constant from there on. With x = n log 2 + r, it is 2^n (exp(r) - 1) + 2^n - 1. */
GNN_INLINE float gnn_expm1(float x)
{
    const float rounder = 12582912; /* 1.5 * 2^23: a sum with it holds the nearest whole number in its lowest bits */
    x = gnn_clamp(x, 60);
    float power = x * 1.44269504f + rounder, n = power - rounder;
    float r = x - n * 0.693359375f + n * 2.12194440e-4f; /* The first product is exact. */
    float series = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    series = r + r * r * (0.5f + r * (1.0f / 6 + r * series));
    uint32_t bits;
    memcpy(&bits, &power, sizeof bits);
    bits = (bits + 127) << 23;
    memcpy(&power, &bits, sizeof bits);
    return power * series + (power - 1);
}

GNN_INLINE float gnn_sigmoid(float x)
{
    return 1 / (2 + gnn_expm1(-x));
}

GNN_INLINE float gnn_tanh(float x)
{
    float e = gnn_expm1(2 * x);
    return e / (e + 2);
}

/* Angles below are in turns, which makes their reduction exact. */
GNN_INLINE double gnn_turns(float radians)
{
    return radians * 0.15915494309189535;
}

/* frequency * age + phase, reduced to [-1/2, 1/2]. Beside its final rounding, it is off by 3e-16 of the whole angle. */
GNN_INLINE float gnn_angle_at(double frequency, double phase, float age)
{
    double angle = frequency * age + phase;
    return (float)(angle - rint(angle));
}

/* Taylor's series, which is within 6e-8 for a quarter of a turn either way. */
GNN_INLINE float gnn_sin_near_zero(float angle)
{
    float x = angle * 6.28318531f, s = x * x;
    float series = -1.0f / 5040 + s * (1.0f / 362880 - s * (1.0f / 39916800));
    return gnn_clamp(x + x * s * (-1.0f / 6 + s * (1.0f / 120 + s * series)), 1);
}

/* These two take what gnn_angle_at gives. */
GNN_INLINE float gnn_cos(float angle)
{
    return gnn_sin_near_zero(0.25f - fabsf(angle));
}

GNN_INLINE float gnn_sin(float angle)
{
    float mirrored = copysignf(0.5f, angle) - angle;
    return gnn_sin_near_zero(fabsf(angle) > 0.25f ? mirrored : angle);
}

#endif
