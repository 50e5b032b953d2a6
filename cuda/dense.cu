/* The dense ops: cuBLAS for the products, and one pass over memory for each of the rest. */
#include "cuda/ending.cuh"
#include "cuda/product.cuh"

namespace
{

constexpr int linear_bias = 4, activate_bias = 1; /* which input it is */

template <int N> struct Add {
    const float *x, *y;
    float *out;
    int64_t width;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        Pack<N> sum = load<N>(x + row * width + column);
        add_scaled(sum, 1, load<N>(y + row * width + column));
        store(out + row * width + column, sum);
    }
};

template <int N> struct Share {
    const float *grad;
    float *to_x, *to_y; /* either may be NULL */
    int64_t width;
    bool add_x, add_y;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        Pack<N> g = load<N>(grad + row * width + column);
        if (to_x) store(to_x + row * width + column, g, add_x);
        if (to_y) store(to_y + row * width + column, g, add_y);
    }
};

template <int N> struct Times {
    const float *x, *y;
    float *out;
    int64_t width;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        int64_t at = row * width + column;
        store(out + at, times(load<N>(x + at), load<N>(y + at)));
    }
};

template <int N> struct TimesGrads {
    const float *x, *y;
    Share<N> share;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        int64_t at = row * share.width + column;
        Pack<N> g = load<N>(share.grad + at);
        if (share.to_x) store(share.to_x + at, times(g, load<N>(y + at)), share.add_x);
        if (share.to_y) store(share.to_y + at, times(g, load<N>(x + at)), share.add_y);
    }
};

} // namespace

void linear_forward(Gpu &gpu, const gnn_call &c)
{
    for (int i = 0; i < linear_bias && c.in[i].width; i += 2) {
        const gnn_tensor &x = c.in[i], &w = c.in[i + 1];
        multiply(gpu, x.n_rows, w.n_rows, x.width, plain(x), transposed(w), c.out.data, i > 0);
    }
    if (c.in[linear_bias].width || Ending(c.args).changes_values()) finish(gpu, c, c.out.data, linear_bias);
}

void linear_backward(Gpu &gpu, const gnn_call &c)
{
    unfinish(gpu, c, Ending(c.args).changes_values() ? c.grad_out : nullptr, false, linear_bias);
    gnn_tensor grad = output_gradient(c);
    for (int i = 0; i < linear_bias && c.in[i].width; i += 2) {
        const gnn_tensor &x = c.in[i], &w = c.in[i + 1];
        if (c.grad_in[i]) multiply(gpu, x.n_rows, x.width, w.n_rows, plain(grad), plain(w), c.grad_in[i], c.add[i]);
        if (c.grad_in[i + 1])
            multiply(gpu, w.n_rows, w.width, x.n_rows, transposed(grad), plain(x), c.grad_in[i + 1], c.add[i + 1]);
    }
}

void activate_forward(Gpu &gpu, const gnn_call &c)
{
    finish(gpu, c, c.in[0].data, activate_bias);
}

void activate_backward(Gpu &gpu, const gnn_call &c)
{
    unfinish(gpu, c, c.grad_in[0], c.add[0], activate_bias);
}

void add_forward(Gpu &gpu, const gnn_call &c)
{
    with_pack_size(c.out.width, {c.in[0].data, c.in[1].data, c.out.data}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        sweep<N>(gpu, c.out.n_rows, c.out.width, Add<N>{c.in[0].data, c.in[1].data, c.out.data, c.out.width});
    });
}

void add_backward(Gpu &gpu, const gnn_call &c)
{
    with_pack_size(c.out.width, {c.grad_out, c.grad_in[0], c.grad_in[1]}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        Share<N> visit = {c.grad_out, c.grad_in[0], c.grad_in[1], c.out.width, c.add[0], c.add[1]};
        sweep<N>(gpu, c.out.n_rows, c.out.width, visit);
    });
}

void multiply_forward(Gpu &gpu, const gnn_call &c)
{
    with_pack_size(c.out.width, {c.in[0].data, c.in[1].data, c.out.data}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        sweep<N>(gpu, c.out.n_rows, c.out.width, Times<N>{c.in[0].data, c.in[1].data, c.out.data, c.out.width});
    });
}

void multiply_backward(Gpu &gpu, const gnn_call &c)
{
    with_pack_size(c.out.width, {c.in[0].data, c.in[1].data, c.grad_out, c.grad_in[0], c.grad_in[1]}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        Share<N> share = {c.grad_out, c.grad_in[0], c.grad_in[1], c.out.width, c.add[0], c.add[1]};
        sweep<N>(gpu, c.out.n_rows, c.out.width, TimesGrads<N>{c.in[0].data, c.in[1].data, share});
    });
}
