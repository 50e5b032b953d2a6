/* The ops that gather rows. They read scattered features where they lie and in their stored type, so no input matrix
 * is built. Aggregations' gradients gather too, over the transposed block. */
#include "cuda/gather.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/sweep.cuh"

namespace
{

template <int N> struct DenseRows {
    static constexpr int pack_size = N;
    const float *data;
    int32_t stride;

    __device__ const float *row(int64_t i) const
    {
        return data + i * stride;
    }

    __device__ static Pack<N> read(const float *from)
    {
        return load<N>(from);
    }
};

template <int N, class T> struct ScatteredRows {
    static constexpr int pack_size = N;
    const void *const *rows;

    __device__ const T *row(int64_t i) const
    {
        return static_cast<const T *>(rows[i]);
    }

    /* The host cannot see these addresses, so each proves its own alignment. */
    __device__ static Pack<N, T> read(const T *from)
    {
        Pack<N, T> p;
        if (uintptr_t(from) / sizeof(T) % N == 0) {
            p = load<N>(from);
        } else {
            EACH_OF (i, N) p.at[i] = from[i];
        }
        return p;
    }
};

template <int N, class T> __device__ Pack<N> widen(Pack<N, T> stored)
{
    Pack<N> p;
    EACH_OF (i, N) p.at[i] = float(stored.at[i]);
    return p;
}

/* Calls f with the reader for x, whose packs do not straddle a multiple of `unit` columns. */
template <class F> void with_rows(const gnn_tensor &x, int32_t stride, int32_t unit, const float *out, F f)
{
    with_pack_size(x.width | stride | unit, {x.data, out}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        if (!x.rows) f(DenseRows<N>{x.data, stride});
        else if (x.dtype == GNN_F16) f(ScatteredRows<N, __half>{x.rows});
        else if (x.dtype == GNN_BF16) f(ScatteredRows<N, __nv_bfloat16>{x.rows});
        else f(ScatteredRows<N, float>{x.rows});
    });
}

/* `normalize` needs teams within a warp. */
template <class Rows>
__global__ void copy_rows(int64_t n_rows, int32_t width, Rows x, const int32_t *index, bool normalize, float *out)
{
    constexpr int N = Rows::pack_size;
    int64_t row = team_row();
    if (row >= n_rows) return;
    const auto *from = x.row(index ? index[row] : row);
    float scale = 1;
    if (normalize) {
        float norm = 0;
        EACH_PACK (column, N, width) {
            Pack<N> p = widen(x.read(from + column));
            EACH_OF (i, N) norm += fabsf(p.at[i]);
        }
        scale = 1 / fmaxf(team_sum(norm), GNN_MIN_ROW_NORM);
    }
    EACH_PACK (column, N, width) store(out + row * width + column, scaled(scale, widen(x.read(from + column))));
}

void copy(Gpu &gpu, const gnn_call &c, const int32_t *index, bool normalize)
{
    int32_t width = c.out.width;
    with_rows(c.in[0], width, width, c.out.data, [&](auto rows) {
        using Rows = decltype(rows);
        dim3 block = teams_for(width / Rows::pack_size, warp_threads);
        LAUNCH_TEAMS(gpu, copy_rows<Rows>, c.out.n_rows, block, width, rows, index, normalize, c.out.data);
    });
}

/* Terms go a few at a time, each stage loading for all of them before any is used, so that their latencies overlap. */
constexpr int in_flight = 4;
using Indices = Pack<in_flight, int32_t>;

__device__ Indices look_up(const int32_t *table, Indices indices)
{
    EACH_OF (i, in_flight) indices.at[i] = table[indices.at[i]];
    return indices;
}

__device__ Pack<in_flight> weights_of(const Gather &g, Indices terms, Indices from, int32_t head)
{
    Pack<in_flight> w;
    if (g.mean_offsets) {
        Indices first = look_up(g.mean_offsets, from), end = look_up(g.mean_offsets + 1, from);
        EACH_OF (i, in_flight) w.at[i] = 1.0f / (end.at[i] - first.at[i]);
    } else if (g.weights) {
        Indices edges = g.edges ? look_up(g.edges, terms) : terms;
        EACH_OF (i, in_flight) w.at[i] = g.weights[int64_t(edges.at[i]) * g.weight_stride + head];
    } else {
        EACH_OF (i, in_flight) w.at[i] = 1;
    }
    return w;
}

template <class Rows>
__device__ Pack<Rows::pack_size> sum_terms(const Gather &g, Rows x, int64_t k, int64_t end, int64_t column)
{
    int32_t head = g.weights ? int32_t(column) / g.head_width : 0;
    Pack<Rows::pack_size> sum = {};
    for (; k < end; k += in_flight) {
        /* Past the end the last term repeats, which costs a cache hit and saves a branch. */
        Indices terms;
        EACH_OF (i, in_flight) terms.at[i] = k + i < end ? k + i : end - 1;
        Indices from = look_up(g.index, terms);
        decltype(x.row(0)) rows[in_flight];
        decltype(x.read(nullptr)) values[in_flight];
        EACH_OF (i, in_flight) rows[i] = x.row(from.at[i]);
        EACH_OF (i, in_flight) values[i] = x.read(rows[i] + column);
        Pack<in_flight> weights = weights_of(g, terms, from, head);
        EACH_OF (i, in_flight)
            if (k + i < end) add_scaled(sum, weights.at[i], widen(values[i]));
    }
    return sum;
}

template <class Rows> __global__ void gather_rows(int64_t n_rows, Gather g, Rows x)
{
    int64_t row = team_row();
    if (row >= n_rows) return;
    int32_t first = g.offsets[row], end = g.offsets[row + 1];
    if (g.add && first == end) return;
    float scale = g.mean && end > first ? 1.0f / (end - first) : 1;
    EACH_PACK (column, Rows::pack_size, g.x.width)
        store(g.out + row * g.x.width + column, scaled(scale, sum_terms(g, x, first, end, column)), g.add);
}

/* No two dst share a src row, so no two threads share a target. */
template <int N> struct ScatterToSrc {
    const float *grad_out;
    const int32_t *dst_in_src;
    float *grad_in;
    int64_t width;
    bool add;

    __device__ void operator()(int64_t v, int64_t column) const
    {
        store(grad_in + dst_in_src[v] * width + column, load<N>(grad_out + v * width + column), add);
    }
};

Gather of_rows(const gnn_tensor &x, const int32_t *offsets, const int32_t *index, float *out, int32_t n_rows)
{
    Gather g = {};
    g.x = x;
    g.x_stride = g.head_width = x.width;
    g.offsets = offsets;
    g.index = index;
    g.out = out;
    g.n_rows = n_rows;
    g.weight_stride = 1;
    return g;
}

} // namespace

Gather over_edges(const gnn_call &c)
{
    const gnn_block &block = *c.args.block;
    return of_rows(c.in[0], block.offsets, block.src, c.out.data, block.n_dst);
}

Gather over_out_edges(const gnn_call &c)
{
    const gnn_block &block = *c.args.block;
    Gather g = of_rows(c.out, block.out_offsets, block.out_dst, c.grad_in[0], block.n_src);
    g.x.data = c.grad_out;
    g.edges = block.out_edge;
    g.add = c.add[0];
    return g;
}

void gather(Gpu &gpu, const Gather &g)
{
    with_rows(g.x, g.x_stride, g.head_width, g.out, [&](auto rows) {
        using Rows = decltype(rows);
        dim3 block = teams_for(g.x.width / Rows::pack_size, block_threads);
        LAUNCH_TEAMS(gpu, gather_rows<Rows>, g.n_rows, block, g, rows);
    });
}

void load_forward(Gpu &gpu, const gnn_call &c)
{
    copy(gpu, c, nullptr, c.args.normalize);
}

void dst_rows_forward(Gpu &gpu, const gnn_call &c)
{
    copy(gpu, c, c.args.block->dst_in_src, false);
}

void dst_rows_backward(Gpu &gpu, const gnn_call &c)
{
    int32_t width = c.out.width;
    if (!c.add[0]) gpu.clear(c.grad_in[0], int64_t(c.in[0].n_rows) * width);
    with_pack_size(width, {c.grad_out, c.grad_in[0]}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        ScatterToSrc<N> scatter = {c.grad_out, c.args.block->dst_in_src, c.grad_in[0], width, c.add[0]};
        sweep<N>(gpu, c.out.n_rows, width, scatter);
    });
}

void neighbor_mean_forward(Gpu &gpu, const gnn_call &c)
{
    Gather g = over_edges(c);
    g.mean = true;
    gather(gpu, g);
}

void neighbor_mean_backward(Gpu &gpu, const gnn_call &c)
{
    Gather g = over_out_edges(c);
    g.mean_offsets = c.args.block->offsets;
    gather(gpu, g);
}

void neighbor_sum_forward(Gpu &gpu, const gnn_call &c)
{
    Gather g = over_edges(c);
    g.weights = c.args.block->coefficients;
    gather(gpu, g);
}

void neighbor_sum_backward(Gpu &gpu, const gnn_call &c)
{
    Gather g = over_out_edges(c);
    g.weights = c.args.block->coefficients;
    gather(gpu, g);
}
