/* Layer norm, with the layer's ending in the same pass. */
#include "cuda/ending.cuh"

namespace
{

constexpr int norm_weight = 1, norm_bias = 2; /* which input it is */

struct Moments {
    float mean, inverse; /* of the deviation */
};

/* A layer norm's input, whose rows each have a team of at most a warp. As a visitor, it gives the weight's gradient. */
template <int N> struct Normed {
    const float *in, *weight, *grad; /* `grad` is from before the ending */
    Moments *moments;
    int32_t width;

    explicit Normed(const gnn_call &c)
        : in(c.in[0].data), weight(c.in[norm_weight].data), grad(c.grad_out),
          moments(reinterpret_cast<Moments *>(c.saved.data)), width(c.out.width)
    {
    }

    __device__ Pack<N> at(int64_t row, int64_t column, Moments m) const
    {
        Pack<N> x = load<N>(in + row * width + column);
        EACH_OF (i, N) x.at[i] = (x.at[i] - m.mean) * m.inverse;
        return x;
    }

    __device__ float team_mean(Pack<N> sums) const
    {
        float sum = 0;
        EACH_OF (i, N) sum += sums.at[i];
        return team_sum(sum) / float(width);
    }

    __device__ Moments measure(int64_t row) const
    {
        Pack<N> sums = {}, squares = {};
        EACH_PACK (column, N, width) add_scaled(sums, 1, load<N>(in + row * width + column));
        Moments m = {team_mean(sums), 1};
        EACH_PACK (column, N, width) add_scaled(squares, 1, times(at(row, column, m), at(row, column, m)));
        return {m.mean, 1 / sqrtf(team_mean(squares) + GNN_LAYER_NORM_EPSILON)};
    }

    __device__ Pack<N> weighted_grad(int64_t row, int64_t column) const
    {
        return times(load<N>(grad + row * width + column), load<N>(weight + column));
    }

    __device__ Pack<N> operator()(int64_t row, int64_t column) const
    {
        return times(load<N>(grad + row * width + column), at(row, column, moments[row]));
    }
};

template <int N> __global__ void normalize_rows(int64_t n_rows, Normed<N> x, Finish<N> finish)
{
    int64_t row = team_row();
    if (row >= n_rows) return;
    Moments m = x.measure(row);
    if (threadIdx.x == 0) x.moments[row] = m;
    EACH_PACK (column, N, x.width) finish.put(row, column, times(x.at(row, column, m), load<N>(x.weight + column)));
}

/* With z the normalised row and g its gradient, that of x is (g - mean(g) - z mean(g z)) / deviation. */
template <int N> __global__ void unnormalize_rows(int64_t n_rows, Normed<N> x, float *grad_in, bool add)
{
    int64_t row = team_row();
    if (row >= n_rows) return;
    Moments m = x.moments[row];
    Pack<N> g_sums = {}, gz_sums = {};
    EACH_PACK (column, N, x.width) {
        Pack<N> g = x.weighted_grad(row, column);
        add_scaled(g_sums, 1, g);
        add_scaled(gz_sums, 1, times(g, x.at(row, column, m)));
    }
    float g_mean = x.team_mean(g_sums), gz_mean = x.team_mean(gz_sums);
    EACH_PACK (column, N, x.width) {
        Pack<N> g = x.weighted_grad(row, column), z = x.at(row, column, m);
        EACH_OF (i, N) g.at[i] = (g.at[i] - g_mean - z.at[i] * gz_mean) * m.inverse;
        store(grad_in + row * x.width + column, g, add);
    }
}

} // namespace

void layer_norm_forward(Gpu &gpu, const gnn_call &c)
{
    const float *bias = c.in[norm_bias].data;
    with_pack_size(c.out.width, {c.in[0].data, c.in[norm_weight].data, bias, c.out.data}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        dim3 block = teams_for(c.out.width / N, warp_threads);
        Finish<N> ending = {Ending(c.args), nullptr, bias, c.out.data, c.out.width};
        LAUNCH_TEAMS(gpu, normalize_rows<N>, c.out.n_rows, block, Normed<N>(c), ending);
    });
}

void layer_norm_backward(Gpu &gpu, const gnn_call &c)
{
    unfinish(gpu, c, Ending(c.args).changes_values() ? c.grad_out : nullptr, false, norm_bias);
    float *grad_in = c.grad_in[0], *grad_weight = c.grad_in[norm_weight];
    with_pack_size(
        c.out.width, {c.in[0].data, c.in[norm_weight].data, c.grad_out, grad_in, grad_weight}, [&](auto size) {
            constexpr int N = decltype(size)::value;
            dim3 block = teams_for(c.out.width / N, warp_threads);
            if (grad_weight)
                sweep_and_sum<N>(gpu, c.out.n_rows, c.out.width, Normed<N>(c), grad_weight, c.add[norm_weight]);
            if (grad_in) LAUNCH_TEAMS(gpu, unnormalize_rows<N>, c.out.n_rows, block, Normed<N>(c), grad_in, c.add[0]);
        });
}
