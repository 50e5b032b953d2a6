/* attend_rows's inner loops. A vector of a row is widened once, for several heads whose totals stay in registers. */
#include "nn/cpu/lanes.h"

enum { HEADS_AT_ONCE = 4, OTHERS_AT_ONCE = LANES == 16 ? 4 : 2 }; /* The others are rows, or vectors of columns. */

/* As many as fit of a row's n > 0 values from column `at` on, then zeros. */
SPECIALISED floats widen(const void *row, gnn_dtype dtype, int64_t at, int64_t n)
{
    typedef uint32_t words __attribute__((vector_size(4 * LANES)));
    typedef uint16_t halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
    if (dtype == GNN_F32) return load_lanes((const float *)row + at, n);
    halves h = {0};
    if (n >= LANES) h = *(const halves *)((const uint16_t *)row + at);
    else
        for (int j = 0; j < n; j++) h[j] = ((const uint16_t *)row)[at + j];
    words w = __builtin_convertvector(h, words);
    if (dtype == GNN_BF16) return (floats)(w << 16);
#if LANES == 16
    return _mm512_cvtph_ps((__m256i)h);
#else
    return (floats)GNN_F16_SPREAD(w) * GNN_F16_REBIAS;
#endif
}

typedef struct dot_block {
    const void *rows[OTHERS_AT_ONCE];
    const char *next[OTHERS_AT_ONCE]; /* to prefetch */
    floats totals[OTHERS_AT_ONCE][HEADS_AT_ONCE];
} dot_block;

SPECIALISED void add_products(dot_block *b, gnn_dtype dtype, const float *with, int64_t width, int n_heads, int64_t at,
                              int64_t n)
{
    for (int k = 0; k < OTHERS_AT_ONCE; k++) {
        __builtin_prefetch(b->next[k] + at * (dtype == GNN_F32 ? 4 : 2));
        floats x = widen(b->rows[k], dtype, at, n);
        for (int h = 0; h < n_heads; h++) b->totals[k][h] += x * load_lanes(with + h * width + at, n);
    }
}

SPECIALISED void take_dots(const gnn_head_rows *p, gnn_dtype dtype, int64_t head, int n_heads)
{
    int64_t width = p->width;
    const float *with = p->with + head * width;
    for (int first = 0; first < p->n; first += OTHERS_AT_ONCE) {
        int n = at_most(OTHERS_AT_ONCE, p->n - first);
        dot_block b = {0};
        for (int k = 0; k < OTHERS_AT_ONCE; k++) {
            b.rows[k] = p->rows[first + at_most(k, n - 1)];
            b.next[k] = p->rows[at_most(first + n + k, p->n_listed - 1)];
        }
        int64_t at = 0;
        for (; at + LANES <= width; at += LANES) add_products(&b, dtype, with, width, n_heads, at, LANES);
        if (at < width) add_products(&b, dtype, with, width, n_heads, at, width - at);
        for (int k = 0; k < OTHERS_AT_ONCE; k++)
            for (int h = 0; h < n_heads && k < n; h++)
                p->terms[((first + k) * p->heads + head + h) * p->term_stride] = sum_lanes(b.totals[k][h]);
    }
}

/* Over n_vectors vectors, with n columns in each. */
SPECIALISED void sum_span(const gnn_head_rows *p, gnn_dtype dtype, int64_t head, int n_heads, int64_t at, int n_vectors,
                          int64_t n)
{
    floats totals[HEADS_AT_ONCE][OTHERS_AT_ONCE] = {0};
    for (int64_t k = 0; k < p->n; k++)
        for (int64_t j = 0; j < n_vectors; j++) {
            floats x = widen(p->rows[k], dtype, at + j * LANES, n);
            for (int h = 0; h < n_heads; h++) totals[h][j] += p->terms[(k * p->heads + head + h) * p->term_stride] * x;
        }
    for (int h = 0; h < n_heads; h++)
        for (int64_t j = 0; j < n_vectors; j++)
            store_lanes(p->sums + (head + h) * p->width + at + j * LANES, totals[h][j], n, p->add);
}

SPECIALISED void take_heads(const gnn_head_rows *p, gnn_dtype dtype, int64_t head, int n_heads)
{
    if (p->with) {
        take_dots(p, dtype, head, n_heads);
        return;
    }
    int64_t at = 0, span = (int64_t)OTHERS_AT_ONCE * LANES;
    for (; at + span <= p->width; at += span) sum_span(p, dtype, head, n_heads, at, OTHERS_AT_ONCE, LANES);
    for (; at < p->width; at += LANES) sum_span(p, dtype, head, n_heads, at, 1, p->width - at);
}

SPECIALISED void take_all(const gnn_head_rows *p, gnn_dtype dtype)
{
    int64_t head = 0;
    for (; head + HEADS_AT_ONCE <= p->heads; head += HEADS_AT_ONCE) take_heads(p, dtype, head, HEADS_AT_ONCE);
    for (; head < p->heads; head++) take_heads(p, dtype, head, 1);
}

void GNN_FOR_ISA(gnn_take_head_rows)(const gnn_head_rows *shared)
{
    gnn_head_rows p = *shared; /* A private copy cannot alias the output. */
    if (p.dtype == GNN_F16) take_all(&p, GNN_F16);
    else if (p.dtype == GNN_BF16) take_all(&p, GNN_BF16);
    else take_all(&p, GNN_F32);
}
