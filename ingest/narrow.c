#include "ingest/narrow.h"

#include <math.h>

enum { LANES = 16 }; /* Loops of a fixed length and without branches are the ones that vectorise. */

static inline uint32_t bits_of(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline uint32_t shift_to_nearest_even(uint32_t bits, int shift)
{
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static inline uint16_t to_bf16(float x)
{
    return (uint16_t)shift_to_nearest_even(bits_of(x), 16);
}

static inline uint16_t to_f16(float x)
{
    uint32_t magnitude = bits_of(fabsf(x));
    uint32_t normal = shift_to_nearest_even(magnitude - bits_of(0x1p-15f), 13);
    /* Floats just above 0.5 are as far apart as f16's subnormals, so the addition does the rounding. */
    uint32_t subnormal = bits_of(fabsf(x) + 0.5f) - bits_of(0.5f);
    uint32_t is_small = -(uint32_t)((int32_t)magnitude < (int32_t)bits_of(0x1p-14f));
    return (uint16_t)((bits_of(x) >> 16 & 0x8000) | (subnormal & is_small) | (normal & ~is_small));
}

int64_t gnn_find_overflow(const float *values, int64_t n, gnn_dtype dtype)
{
    if (dtype == GNN_F32) return -1;
    float limit = dtype == GNN_F16 ? 0x1.ffep15f : 0x1.ffp127f; /* half a step past the largest */
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        int n_over = 0;
        for (int lane = 0; lane < LANES; lane++) n_over += fabsf(values[i + lane]) >= limit;
        if (n_over) break;
    }
    for (; i < n; i++)
        if (fabsf(values[i]) >= limit) return i;
    return -1;
}

void gnn_narrow(const float *restrict values, int64_t n, gnn_dtype dtype, void *restrict out)
{
    if (dtype == GNN_F32) {
        memcpy(out, values, (size_t)n * sizeof *values);
        return;
    }
    uint16_t *halves = out;
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        if (dtype == GNN_F16)
            for (int lane = 0; lane < LANES; lane++) halves[i + lane] = to_f16(values[i + lane]);
        else
            for (int lane = 0; lane < LANES; lane++) halves[i + lane] = to_bf16(values[i + lane]);
    }
    for (; i < n; i++) halves[i] = dtype == GNN_F16 ? to_f16(values[i]) : to_bf16(values[i]);
}
