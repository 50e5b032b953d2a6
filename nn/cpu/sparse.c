/* A matrix product that skips the zeros of its left side. Behind ReLU and dropout about three quarters of a gradient is
 * zero, and this takes well under half of sgemm's time.
 *
 * A panel of b, DEPTH rows by as many vectors as there are registers, is copied into the L1 cache. Each row of a then
 * gives one word whose bits say which of those rows count, and its row of c stays in registers while they are added. */
#include "nn/cpu/lanes.h"

enum { DEPTH = 64, HALF = DEPTH / 2, STRIP = 16, MAX_VECTORS = LANES == 16 ? 8 : 13 };

typedef uint32_t words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

typedef struct panel {
    _Alignas(64) floats b[DEPTH * MAX_VECTORS];
    int64_t first, depth; /* its rows */
    int64_t at;           /* its first column */
    int n_vectors;
} panel;

/* STRIP rows of a, over the panel's depth. If a is transposed, row i has element k at copy[k * STRIP + i]. */
typedef struct strip {
    _Alignas(64) float copy[DEPTH * STRIP];
    uint32_t nonzero[2][STRIP];
} strip;

static void fill_panel(const gnn_product *p, panel *b)
{
    for (int64_t k = 0; k < b->depth; k++)
        for (int64_t j = 0, at = b->at; j < b->n_vectors; j++, at += LANES)
            b->b[k * MAX_VECTORS + j] = load_lanes(p->b + (b->first + k) * p->n + at, p->n - at);
}

/* The ragged edges of a, one element at a time. */
static void read_edge(const gnn_product *p, const panel *b, int64_t top, int n_rows, strip *s)
{
    int64_t row_step = p->a_transposed ? 1 : p->k, step = p->a_transposed ? p->m : 1;
    const float *a = p->a + top * row_step + b->first * step;
    memset(s->nonzero, 0, sizeof s->nonzero);
    for (int i = 0; i < n_rows; i++)
        for (int k = 0; k < b->depth; k++) {
            float x = s->copy[k * STRIP + i] = a[i * row_step + k * step];
            s->nonzero[k / HALF][i] |= (uint32_t)(x != 0) << k % HALF;
        }
}

/* The elements of a row lie far apart and would evict each other from the cache, so they are copied. */
static void read_columns(const gnn_product *p, const panel *b, int64_t top, strip *s)
{
    for (int half = 0; half < 2; half++) {
        words bits[STRIP / LANES] = {0}, bit = (words){0} + 1;
        for (int k = half * HALF; k < (half + 1) * HALF; k++, bit += bit)
            for (int j = 0; j < STRIP / LANES; j++) {
                floats x = ((floats *)(s->copy + k * STRIP))[j] =
                    ((const floats *)(p->a + (b->first + k) * p->m + top))[j];
                bits[j] |= (words)(x != 0) & bit;
            }
        memcpy(s->nonzero[half], bits, sizeof bits);
    }
}

static void read_rows(const gnn_product *p, const panel *b, int64_t top, strip *s)
{
    words first_bits;
    for (int j = 0; j < LANES; j++) first_bits[j] = 1u << j;
    for (int i = 0; i < STRIP; i++)
        for (int half = 0; half < 2; half++) {
            const floats *x = (const floats *)(p->a + (top + i) * p->k + b->first + half * HALF);
            words bits = {0};
            for (int j = 0; j < HALF / LANES; j++) bits |= (words)(x[j] != 0) & first_bits << j * LANES;
            uint32_t all = 0;
            for (int j = 0; j < LANES; j++) all |= bits[j];
            s->nonzero[half][i] = all;
        }
}

SPECIALISED void fetch_ahead(gnn_ahead *ahead)
{
    for (int i = 0; i < GNN_N_AHEAD; i++)
        for (int j = 0; j < ahead->pace[i] && ahead->next[i] < ahead->end[i]; j++, ahead->next[i] += GNN_WIDEST_VECTOR)
            __builtin_prefetch(ahead->next[i], 0, 2);
}

SPECIALISED void add_strip(const gnn_product *p, const panel *b, const strip *s, int64_t top, int n_rows, int n_vectors,
                           bool transposed)
{
    bool add = p->add || b->first > 0;
    for (int i = 0; i < n_rows; i++) {
        if (p->ahead) fetch_ahead(p->ahead);
        floats total[MAX_VECTORS], *c = (floats *)(p->c + (top + i) * p->c_stride + b->at);
        for (int j = 0; j < n_vectors; j++) total[j] = add ? c[j] : (floats){0};
        const float *a = transposed ? s->copy + i : p->a + (top + i) * p->k + b->first;
        for (uint64_t bits = (uint64_t)s->nonzero[1][i] << HALF | s->nonzero[0][i]; bits; bits &= bits - 1) {
            int64_t k = __builtin_ctzll(bits);
            float x = a[k * (transposed ? STRIP : 1)];
            const floats *row = b->b + k * MAX_VECTORS;
            __asm__("" : "+r"(row)); /* An indexed address would cost each multiply-add a second micro-op. */
            for (int j = 0; j < n_vectors; j++) total[j] += x * row[j];
        }
        for (int j = 0; j < n_vectors; j++) c[j] = total[j];
    }
}

static void add_strip_of_width(const gnn_product *p, const panel *b, const strip *s, int64_t top, int n_rows)
{
#pragma GCC unroll 16
    for (int n_vectors = 1; n_vectors <= MAX_VECTORS; n_vectors++) {
        if (b->n_vectors != n_vectors) continue;
        if (p->a_transposed) add_strip(p, b, s, top, n_rows, n_vectors, true);
        else add_strip(p, b, s, top, n_rows, n_vectors, false);
    }
}

static void add_panel(const gnn_product *p, const panel *b)
{
    strip s;
    for (int64_t top = 0; top < p->m; top += STRIP) {
        int n_rows = p->m - top < STRIP ? (int)(p->m - top) : STRIP;
        if (n_rows < STRIP || b->depth < DEPTH) read_edge(p, b, top, n_rows, &s);
        else if (p->a_transposed) read_columns(p, b, top, &s);
        else read_rows(p, b, top, &s);
        add_strip_of_width(p, b, &s, top, n_rows);
    }
}

void GNN_FOR_ISA(gnn_sparse_product)(const gnn_product *p)
{
    panel b;
    int64_t n_vectors = (p->n + LANES - 1) / LANES, n_panels = (n_vectors + MAX_VECTORS - 1) / MAX_VECTORS;
    for (int64_t i = 0; i < n_panels; i++) {
        b.at = i * n_vectors / n_panels * LANES;
        b.n_vectors = (int)((i + 1) * n_vectors / n_panels - b.at / LANES);
        for (b.first = 0; b.first < p->k; b.first += DEPTH) {
            b.depth = p->k - b.first < DEPTH ? p->k - b.first : DEPTH;
            fill_panel(p, &b);
            add_panel(p, &b);
        }
    }
}
