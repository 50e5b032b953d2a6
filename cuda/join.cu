/* join: one pass over memory in each direction. */
#include "cuda/sweep.cuh"

namespace
{

struct Join {
    gnn_call c;

    __device__ void operator()(int64_t row, int64_t j) const
    {
        int64_t a = c.in[0].width, b = c.in[1].width;
        c.out.data[row * (a + b) + j] = j < a ? c.in[0].data[row * a + j] : c.in[1].data[row * b + j - a];
    }
};

struct Part {
    gnn_call c;

    __device__ void operator()(int64_t row, int64_t j) const
    {
        int64_t a = c.in[0].width, b = c.in[1].width;
        float grad = c.grad_out[row * (a + b) + j];
        if (j < a) gnn_put_grad(&c, 0, row * a + j, grad);
        else gnn_put_grad(&c, 1, row * b + j - a, grad);
    }
};

} // namespace

void join_forward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.out.n_rows, c.out.width, Join{c});
}

void join_backward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.out.n_rows, c.out.width, Part{c});
}
