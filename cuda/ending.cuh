/* How a layer ends: one pass for bias, activation and dropout together, in each direction. */
#ifndef GNN_CUDA_ENDING_CUH
#define GNN_CUDA_ENDING_CUH

#include "cuda/sweep.cuh"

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
        put(row, column, load<N>(in + row * width + column));
    }

    __device__ void put(int64_t row, int64_t column, Pack<N> x) const
    {
        Pack<N> factors = ending.factors<N>(row, column);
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

inline void finish(Gpu &gpu, const gnn_call &c, const float *in, int bias_input)
{
    const float *bias = c.in[bias_input].width ? c.in[bias_input].data : nullptr;
    with_pack_size(c.out.width, {in, bias, c.out.data}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        sweep<N>(gpu, c.out.n_rows, c.out.width, Finish<N>{Ending(c.args), in, bias, c.out.data, c.out.width});
    });
}

/* The gradient before the ending goes to grad_in, and its column sums to the bias's gradient. */
inline void unfinish(Gpu &gpu, const gnn_call &c, float *grad_in, bool add, int bias_input)
{
    float *grad_bias = c.grad_in[bias_input];
    if (!grad_in && !grad_bias) return;
    with_pack_size(c.out.width, {c.out.data, c.grad_out, grad_in, grad_bias}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        Unfinish<N> visit = {Ending(c.args), c.out.data, c.grad_out, grad_in, c.out.width, add};
        sweep_and_sum<N>(gpu, c.out.n_rows, c.out.width, visit, grad_bias, c.add[bias_input]);
    });
}

#endif
