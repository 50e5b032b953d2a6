/* The ops that batch norm is made of. */
#include "cuda/ending.cuh"
#include "nn/statistics.h"

namespace
{

/* Visits (n, 3 d): ones, x, and the squares, so that one launch sums all three. */
struct Moments {
    const float *x, *center;
    int32_t width;

    __device__ Pack<1> operator()(int64_t row, int64_t column) const
    {
        int32_t moment = int32_t(column) / width, j = int32_t(column) % width;
        if (moment == 0) return {{1}};
        float value = x[row * width + j], offset = center ? value - center[j] : value;
        return {{moment == 1 ? value : offset * offset}};
    }
};

struct MomentGrads {
    gnn_call c;

    __device__ void operator()(int64_t row, int64_t j) const
    {
        int64_t width = c.out.width, at = row * width + j;
        float offset = c.in[0].data[at] - (c.in[1].width ? c.in[1].data[j] : 0);
        gnn_put_grad(&c, 0, at, c.grad_out[width + j] + 2 * c.grad_out[2 * width + j] * offset);
    }
};

struct Average {
    gnn_call c;

    __device__ void operator()(int64_t j, int64_t) const
    {
        gnn_average_column(&c, j);
    }
};

struct AverageGrads {
    gnn_call c;

    __device__ void operator()(int64_t j, int64_t) const
    {
        gnn_average_column_grads(&c, j);
    }
};

template <int N> struct Columns {
    const float *x, *weight, *mean, *variance;
    int64_t width;

    explicit Columns(const gnn_call &c)
        : x(c.in[GNN_NORM_X].data), weight(c.in[GNN_NORM_WEIGHT].data), mean(c.in[GNN_NORM_MEAN].data),
          variance(c.in[GNN_NORM_VARIANCE].data), width(c.out.width)
    {
    }

    __device__ Pack<N> centered(int64_t row, int64_t column) const
    {
        Pack<N> p = load<N>(x + row * width + column);
        add_scaled(p, -1, load<N>(mean + column));
        return p;
    }

    __device__ Pack<N> scales(int64_t column) const
    {
        Pack<N> p = load<N>(variance + column);
        EACH_OF (i, N) p.at[i] = gnn_inverse_deviation(p.at[i]);
        return times(p, load<N>(weight + column));
    }
};

template <int N> struct Normalize {
    Columns<N> x;
    Finish<N> finish;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        finish.put(row, column, times(x.centered(row, column), x.scales(column)));
    }
};

/* Gives x's gradient, and sums g (x - mean). */
template <int N> struct Unnormalize {
    Columns<N> x;
    const float *grad; /* from before the ending */
    float *grad_in;
    bool add;

    __device__ Pack<N> operator()(int64_t row, int64_t column) const
    {
        Pack<N> g = load<N>(grad + row * x.width + column);
        if (grad_in) store(grad_in + row * x.width + column, times(g, x.scales(column)), add);
        return times(g, x.centered(row, column));
    }
};

struct ColumnGrads {
    gnn_call c;

    __device__ void operator()(int64_t j, int64_t) const
    {
        gnn_batch_norm_column_grads(&c, c.saved.data, j);
    }
};

template <class F> void with_norm_packs(const gnn_call &c, F f)
{
    with_pack_size(c.out.width,
                   {c.in[0].data, c.in[1].data, c.in[2].data, c.in[3].data, c.in[4].data, c.out.data, c.saved.data,
                    c.grad_out, c.grad_in[0]},
                   f);
}

} // namespace

void moments_forward(Gpu &gpu, const gnn_call &c)
{
    Moments visit = {c.in[0].data, c.in[1].width ? c.in[1].data : nullptr, c.out.width};
    sweep_and_sum<1>(gpu, c.in[0].n_rows, 3 * c.out.width, visit, c.out.data, false);
}

void moments_backward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.in[0].n_rows, c.out.width, MomentGrads{c});
}

void average_forward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.out.width, 1, Average{c});
}

void average_backward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.out.width, 1, AverageGrads{c});
}

void batch_norm_forward(Gpu &gpu, const gnn_call &c)
{
    with_norm_packs(c, [&](auto size) {
        constexpr int N = decltype(size)::value;
        Finish<N> ending = {Ending(c.args), nullptr, c.in[GNN_NORM_BIAS].data, c.out.data, c.out.width};
        sweep<N>(gpu, c.out.n_rows, c.out.width, Normalize<N>{Columns<N>(c), ending});
    });
}

/* `saved` takes the two sums that the columns' gradients follow from. */
void batch_norm_backward(Gpu &gpu, const gnn_call &c)
{
    int32_t width = c.out.width;
    with_norm_packs(c, [&](auto size) {
        constexpr int N = decltype(size)::value;
        Unfinish<N> ending = {Ending(c.args), c.out.data, c.grad_out, c.grad_out, width, false};
        sweep_and_sum<N>(gpu, c.out.n_rows, width, ending, c.saved.data, false);
        Unnormalize<N> visit = {Columns<N>(c), c.grad_out, c.grad_in[0], c.add[0]};
        sweep_and_sum<N>(gpu, c.out.n_rows, width, visit, c.saved.data + width, false);
    });
    sweep<1>(gpu, width, 1, ColumnGrads{c});
}
