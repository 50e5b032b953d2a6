/* A vector of the instruction set at hand, of which only the first lanes need lie in memory. A row's last few columns
 * then cost one more vector, and not a scalar loop. */
#ifndef GNN_NN_CPU_LANES_H
#define GNN_NN_CPU_LANES_H

#include "nn/cpu/isa.h"

#if LANES > 4
#include <immintrin.h>
#endif

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* A loop that becomes one vector operation. Were it unrolled first, it would stay scalar. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): j is declared. */
#define EACH_LANE(j) _Pragma("GCC unroll 1") for (int j = 0; (j) < LANES; (j)++)

#if LANES == 16
#define FIRST_LANES(n) ((__mmask16)((1u << (n)) - 1))
#elif LANES == 8
#define FIRST_LANES(n) _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(n)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
#endif

/* As many of n > 0 floats as fit, then zeros. */
SPECIALISED floats load_lanes(const float *from, int64_t n)
{
    if (n >= LANES) return *(const floats *)from;
#if LANES == 16
    return _mm512_maskz_loadu_ps(FIRST_LANES(n), from);
#elif LANES == 8
    return _mm256_maskload_ps(from, FIRST_LANES(n));
#else
    return (floats){from[0], n > 1 ? from[1] : 0, n > 2 ? from[2] : 0, 0};
#endif
}

/* Sets or adds to as many of n > 0 floats as there are lanes. */
SPECIALISED void store_lanes(float *to, floats x, int64_t n, bool add)
{
    if (add) x += load_lanes(to, n);
    if (n >= LANES) {
        *(floats *)to = x;
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_ps(to, FIRST_LANES(n), x);
#elif LANES == 8
    _mm256_maskstore_ps(to, FIRST_LANES(n), x);
#else
    to[0] = x[0];
    if (n > 1) to[1] = x[1];
    if (n > 2) to[2] = x[2];
#endif
}

SPECIALISED float sum_lanes(floats x)
{
#if LANES == 16
    return _mm512_reduce_add_ps(x);
#elif LANES == 8
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
#else
    return (x[0] + x[2]) + (x[1] + x[3]);
#endif
}

SPECIALISED int at_most(int limit, int64_t n)
{
    return n < limit ? (int)n : limit;
}

#endif
