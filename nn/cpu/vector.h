/* The CPU's inner loops. The files that include isa.h are compiled once for each instruction set, and a device picks
 * one table when it opens. */
#ifndef GNN_NN_CPU_VECTOR_H
#define GNN_NN_CPU_VECTOR_H

#include "nn/adam.h"
#include "nn/op.h"

/* out[i] (+)= the sum over e in [offsets[i], offsets[i + 1]) of weight(e) * x[index[e]], in that order. */
typedef struct gnn_sum {
    gnn_tensor x;
    float *out; /* rows of x.width */
    bool add;
    const int32_t *offsets; /* NULL: e = i alone */
    const int32_t *index;   /* NULL: e itself */

    /* At most one of these; otherwise the weights are 1. */
    bool mean;                   /* the sum is divided by its number of terms */
    const int32_t *mean_offsets; /* its transpose: 1 / the number of edges that these offsets give index[e] */
    const float *weights;        /* weights[(weight_index ? weight_index[e] : e) * weight_stride + head] */

    const int32_t *weight_index;
    int32_t weight_stride, heads; /* the columns form this many equal runs, each with its own weights */
} gnn_sum;

#define GNN_WIDEST_VECTOR 16 /* floats: a cache line */

/* Arrays that are wanted soon, of which a sparse product fetches `pace` cache lines for each row that it adds. */
enum { GNN_N_AHEAD = 4 };
typedef struct gnn_ahead {
    const float *next[GNN_N_AHEAD], *end[GNN_N_AHEAD];
    int pace[GNN_N_AHEAD];
} gnn_ahead;

/* c (m, n) (+)= a (m, k) b (k, n), all row-major. */
typedef struct gnn_product {
    int64_t m, n, k;
    const float *a, *b;
    float *c;
    int64_t c_stride;
    bool a_transposed; /* a is stored as (k, m) */
    bool add;
    gnn_ahead *ahead; /* or NULL */
} gnn_product;

/* n rows, with a term for each of them and each head: terms[(row * heads + head) * term_stride]. */
typedef struct gnn_head_rows {
    const void *const *rows; /* (n_listed): those after the first n are only prefetched */
    int32_t n, n_listed, width, heads, term_stride;
    gnn_dtype dtype;
    float *terms;
    const float *with; /* (heads, width): the terms become the rows' dot products with these. Or NULL, and then: */
    float *sums;       /* (heads, width) (+)= the sum of the rows times their terms */
    bool add;
} gnn_head_rows;

typedef struct gnn_vector_kernels {
    const char *name;
    /* For output rows [first, end). */
    void (*sum)(const gnn_sum *s, int64_t first, int64_t end);
    /* Rows [first, end) of c->out become finish(x + bias). x is the whole matrix and may be c->out; bias may be NULL.
     */
    void (*finish)(const gnn_call *c, const float *x, const float *bias, int64_t first, int64_t end);
    /* Takes those rows of c->grad_out back through finish, in place, and adds them to bias_grad unless it is NULL. */
    void (*unfinish)(const gnn_call *c, float *bias_grad, int64_t first, int64_t end);
    /* layer_norm without its bias and finish, for those rows. It saves each one's mean and 1 / deviation. */
    void (*normalize)(const gnn_call *c, int64_t first, int64_t end);
    /* Takes c->grad_out back through that, overwriting it, into c->grad_in[0] if wanted; and adds to weight_grad. */
    void (*unnormalize)(const gnn_call *c, float *weight_grad, int64_t first, int64_t end);
    /* Rows [first, end) of moments, added to the (2, d) sums of x and of squares; and of its gradient. */
    void (*moments)(const gnn_call *c, float *sums, int64_t first, int64_t end);
    void (*moment_grads)(const gnn_call *c, int64_t first, int64_t end);
    /* Those of batch_norm without its bias and finish, given each column's weight / deviation; and back from there,
     * adding g (x - mean) to `sums`. */
    void (*rescale)(const gnn_call *c, const float *scales, int64_t first, int64_t end);
    void (*rescale_grads)(const gnn_call *c, const float *scales, float *sums, int64_t first, int64_t end);
    /* For an a that is mostly 0. It writes whole vectors, so c_stride is a multiple of GNN_WIDEST_VECTOR. */
    void (*sparse_product)(const gnn_product *p);
    void (*head_rows)(const gnn_head_rows *p);
    float (*dot)(const float *a, const float *b, int32_t n);
    /* y = a x, or y += a x. */
    void (*axpy)(float *y, float a, const float *x, int64_t n, bool add);
    /* The same with an a for each element. */
    void (*times)(float *y, const float *a, const float *x, int64_t n, bool add);
    void (*adam)(const gnn_adam_step *s, int64_t first, int64_t end);

    /* Rows [first, end) of encode_time, gru and attend_events. To time_sums they add the frequency's gradient, and
     * after it the phase's; attend_events does without when it is NULL. */
    void (*encode)(const gnn_call *c, int64_t first, int64_t end);
    void (*encode_grads)(const gnn_call *c, float *time_sums, int64_t first, int64_t end);
    void (*gru)(const gnn_call *c, int64_t first, int64_t end);
    void (*gru_grads)(const gnn_call *c, int64_t first, int64_t end);
    void (*attend)(const gnn_call *c, bool backward, float *time_sums, int64_t first, int64_t end);
    /* Those rows of h's gradient, once every dst has been through the backward pass. */
    void (*attend_src_grads)(const gnn_call *c, int64_t first, int64_t end);
} gnn_vector_kernels;

extern const gnn_vector_kernels gnn_vector_portable, gnn_vector_avx2, gnn_vector_avx512;

#endif
