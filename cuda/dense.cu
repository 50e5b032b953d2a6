/* The dense ops: cuBLAS for the products, and one pass for bias, activation and dropout together. */
#include "cuda/sweep.cuh"

namespace
{

constexpr int linear_bias = 4, activate_bias = 1; /* which input it is */

struct Ending {
    gnn_activation activation;
    gnn_dropout dropout;
    const gnn_node *nodes;

    explicit Ending(const gnn_op_args &args) : activation(args.activation), dropout(args.dropout), nodes(args.nodes)
    {
    }

    __host__ __device__ bool changes_values() const
    {
        return activation != GNN_IDENTITY || dropout.threshold;
    }

    template <int N> __device__ Pack<N> factors(int64_t row, int64_t column) const
    {
        Pack<N> p;
        gnn_key key = dropout.threshold ? gnn_key_fold(dropout.key, nodes[row]) : 0;
        EACH_OF (i, N) p.at[i] = dropout.threshold ? gnn_dropout_factor(dropout, key, column + i) : 1;
        return p;
    }
};

template <int N> struct Finish {
    Ending ending;
    const float *in, *bias;
    float *out; /* may be `in` */
    int64_t width;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        Pack<N> x = load<N>(in + row * width + column), factors = ending.factors<N>(row, column);
        if (bias) add_scaled(x, 1, load<N>(bias + column));
        EACH_OF (i, N) x.at[i] = gnn_finish(ending.activation, factors.at[i], x.at[i]);
        store(out + row * width + column, x);
    }
};

template <int N> struct Unfinish {
    Ending ending;
    const float *out, *grad_out;
    float *grad_in; /* may be NULL, or grad_out */
    int64_t width;
    bool add;

    __device__ Pack<N> operator()(int64_t row, int64_t column) const
    {
        Pack<N> grad = load<N>(grad_out + row * width + column);
        if (ending.changes_values()) {
            Pack<N> y = load<N>(out + row * width + column), factors = ending.factors<N>(row, column);
            EACH_OF (i, N) grad.at[i] *= gnn_finish_slope(ending.activation, factors.at[i], y.at[i]);
        }
        if (grad_in) store(grad_in + row * width + column, grad, add);
        return grad;
    }
};

void finish(Gpu &gpu, const gnn_call &c, const float *in, int bias_input)
{
    const float *bias = c.in[bias_input].width ? c.in[bias_input].data : nullptr;
    with_pack_size(c.out.width, {in, bias, c.out.data}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        sweep<N>(gpu, c.out.n_rows, c.out.width, Finish<N>{Ending(c.args), in, bias, c.out.data, c.out.width});
    });
}

/* The gradient before the ending goes to grad_in, and its column sums to the bias's gradient. */
void unfinish(Gpu &gpu, const gnn_call &c, float *grad_in, bool add, int bias_input)
{
    float *grad_bias = c.grad_in[bias_input];
    if (!grad_in && !grad_bias) return;
    with_pack_size(c.out.width, {c.out.data, c.grad_out, grad_in, grad_bias}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        Unfinish<N> visit = {Ending(c.args), c.out.data, c.grad_out, grad_in, c.out.width, add};
        sweep_and_sum<N>(gpu, c.out.n_rows, c.out.width, visit, grad_bias, c.add[bias_input]);
    });
}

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
