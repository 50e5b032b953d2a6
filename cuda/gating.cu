/* gelu and mix: one pass over memory in each direction. */
#include "cuda/sweep.cuh"
#include "nn/gating.h"

namespace
{

struct Gelu {
    gnn_call c;

    __device__ void operator()(int64_t row, int64_t j) const
    {
        gnn_gelu_at(&c, row * c.out.width + j);
    }
};

struct GeluGrads {
    gnn_call c;

    __device__ void operator()(int64_t row, int64_t j) const
    {
        gnn_gelu_grad_at(&c, row * c.out.width + j);
    }
};

struct Mix {
    gnn_call c;

    __device__ void operator()(int64_t row, int64_t j) const
    {
        gnn_mix_at(&c, gnn_sigmoid(*c.in[2].data), row * c.out.width + j);
    }
};

struct MixGrads {
    gnn_call c;

    __device__ float operator()(int64_t row) const
    {
        float share = gnn_sigmoid(*c.in[2].data), sum = 0;
        EACH_PACK (j, 1, c.out.width) sum += gnn_mix_grads_at(&c, share, row * c.out.width + j);
        return sum;
    }
};

} // namespace

void gelu_forward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.out.n_rows, c.out.width, Gelu{c});
}

void gelu_backward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.out.n_rows, c.out.width, GeluGrads{c});
}

void mix_forward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.out.n_rows, c.out.width, Mix{c});
}

void mix_backward(Gpu &gpu, const gnn_call &c)
{
    sum_all(gpu, c.out, MixGrads{c}, c.grad_in[2], c.add[2]);
}
