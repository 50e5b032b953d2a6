/* The weighted sum of gathered rows, which is every aggregation and its gradient. */
#ifndef GNN_CUDA_GATHER_CUH
#define GNN_CUDA_GATHER_CUH

#include "cuda/gpu.cuh"

/* out[r] (+)= the sum, over k in [offsets[r], offsets[r + 1]) ascending, of weight(k) * x[index[k]]. */
struct Gather {
    gnn_tensor x;
    int32_t x_stride; /* floats between dense rows */
    const int32_t *offsets, *index;
    float *out; /* (n_rows, x.width) */
    int32_t n_rows;
    bool add;

    /* The weight is 1, unless one of these is set. */
    bool mean;                   /* 1 / the number of terms, applied to the sum */
    const int32_t *mean_offsets; /* 1 / the number of terms that these offsets give to row index[k] */
    const float *weights;        /* weights[edge * weight_stride + column / head_width] */
    const int32_t *edges;        /* the edge of term k, if it is not k */
    int32_t weight_stride, head_width;
};

/* c.in[0] into c.out, over each dst's edges. */
Gather over_edges(const gnn_call &c);
/* c.grad_out into c.grad_in[0], over each src's edges. */
Gather over_out_edges(const gnn_call &c);

void gather(Gpu &gpu, const Gather &g);

#endif
