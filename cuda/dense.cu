/* The dense ops: cuBLAS for the products, and one pass over memory for each of the rest. */
#include "cuda/ending.cuh"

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

/* A row-major matrix as one side of a product. */
struct Factor {
    const float *data;
    int32_t width; /* as stored */
    cublasOperation_t op;
};

Factor plain(const gnn_tensor &t)
{
    return {t.data, t.width, CUBLAS_OP_N};
}

Factor transposed(const gnn_tensor &t)
{
    return {t.data, t.width, CUBLAS_OP_T};
}

cublasComputeType_t compute_type(gnn_precision precision)
{
    if (precision == GNN_PRECISION_TF32) return CUBLAS_COMPUTE_32F_FAST_TF32;
    return precision == GNN_PRECISION_BF16 ? CUBLAS_COMPUTE_32F_FAST_16BF : CUBLAS_COMPUTE_32F;
}

/* Row-major out (m, n) (+)= a (m, k) b (k, n). cuBLAS is column-major and so sees each matrix transposed: it is asked
 * for out' = b' a'. */
void multiply(Gpu &gpu, int32_t m, int32_t n, int32_t k, Factor a, Factor b, float *out, bool add)
{
    const float one = 1, keep = add;
    if (m && n && k)
        gpu.launched(cublasGemmEx(gpu.card.blas, b.op, a.op, n, m, k, &one, b.data, CUDA_R_32F, b.width, a.data,
                                  CUDA_R_32F, a.width, &keep, out, CUDA_R_32F, n, compute_type(gpu.card.precision),
                                  CUBLAS_GEMM_DEFAULT));
    else if (!add) gpu.clear(out, int64_t(m) * n);
}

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
    gnn_tensor grad = c.out;
    grad.data = c.grad_out;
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
