/* The ops that gather rows. They read scattered features where they lie and in their stored type, so no input matrix
 * is built. Aggregations' gradients gather too, over the transposed block. */
#include "cuda/gather.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/sweep.cuh"

namespace
{

template <int N> struct DenseRows {
    using Element = float;
    static constexpr int pack_size = N, in_flight = 4, largest_team = small_team;
    const float *data;
    int32_t stride;

    __device__ const float *row(int64_t i) const
    {
        return data + i * stride;
    }

    __device__ static bool aligned(uintptr_t /* address */)
    {
        return true;
    }
};

/* These rows may lie across NVLink or PCIe, which want many long reads under way at once. Five suit the usual
 * fanouts, and more would cost in registers, and so in threads, what they gain. */
template <int N, class T> struct ScatteredRows {
    using Element = T;
    static constexpr int pack_size = N, in_flight = 5, largest_team = warp_threads;
    const void *const *rows;

    __device__ const T *row(int64_t i) const
    {
        return static_cast<const T *>(rows[i]);
    }

    /* The host cannot see these addresses, so they prove their own alignment. */
    __device__ static bool aligned(uintptr_t address)
    {
        return address / sizeof(T) % N == 0;
    }
};

template <int N, class T> __device__ Pack<N> widen(Pack<N, T> stored)
{
    Pack<N> p;
    EACH_OF (i, N) p.at[i] = float(stored.at[i]);
    return p;
}

/* A pack as whole words. Held as 16-bit elements, it would take a register for each, and be split on arrival. */
template <int N, class T> struct RawPack {
    using Word = std::conditional_t<N == 1, T, uint32_t>;
    static constexpr int n_words = sizeof(Pack<N, T>) / sizeof(Word);
    Pack<n_words, Word> words;

    __device__ void load_from(const T *from)
    {
        words = load<n_words>(reinterpret_cast<const Word *>(from));
    }

    __device__ Pack<N> widened() const
    {
        Pack<N, T> stored;
        memcpy(static_cast<void *>(&stored), &words, sizeof stored);
        return widen(stored);
    }
};

/* One pack, at any alignment. */
template <class Rows> __device__ Pack<Rows::pack_size> read(const typename Rows::Element *from)
{
    if (Rows::aligned(uintptr_t(from))) return widen(load<Rows::pack_size>(from));
    Pack<Rows::pack_size> p;
    EACH_OF (i, Rows::pack_size) p.at[i] = float(from[i]);
    return p;
}

template <int N, class F> void with_short_rows(const gnn_tensor &x, F f)
{
    if (x.dtype == GNN_F16) f(ScatteredRows<N, __half>{x.rows});
    else f(ScatteredRows<N, __nv_bfloat16>{x.rows});
}

/* Calls f with the reader for x, whose packs do not straddle a multiple of `unit` columns. */
template <class F> void with_rows(const gnn_tensor &x, int32_t stride, int32_t unit, const float *out, F f)
{
    int32_t widths = x.width | stride | unit;
    with_pack_size(widths, {x.data, out}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        if (!x.rows) f(DenseRows<N>{x.data, stride});
        else if (x.dtype == GNN_F32) f(ScatteredRows<N, float>{x.rows});
        else if (N == 4 && widths % 8 == 0) with_short_rows<8>(x, f);
        else with_short_rows<N>(x, f);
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
            Pack<N> p = read<Rows>(from + column);
            EACH_OF (i, N) norm += fabsf(p.at[i]);
        }
        scale = 1 / fmaxf(team_sum(norm), GNN_MIN_ROW_NORM);
    }
    EACH_PACK (column, N, width) store(out + row * width + column, scaled(scale, read<Rows>(from + column)));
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

template <int K> __device__ Pack<K, int32_t> look_up(const int32_t *table, Pack<K, int32_t> indices)
{
    EACH_OF (i, K) indices.at[i] = table[indices.at[i]];
    return indices;
}

/* Terms go K at a time, each stage loading for all of them before any is used, so that their latencies overlap. */
template <class Rows> struct SumRows {
    static constexpr int N = Rows::pack_size, K = Rows::in_flight;
    using Indices = Pack<K, int32_t>;
    Gather g;
    Rows x;

    __device__ Pack<K> weights_of(Indices terms, Indices from, int32_t head) const
    {
        Pack<K> w;
        if (g.mean_offsets) {
            Indices first = look_up(g.mean_offsets, from), end = look_up(g.mean_offsets + 1, from);
            EACH_OF (i, K) w.at[i] = 1.0f / (end.at[i] - first.at[i]);
        } else if (g.weights) {
            Indices edges = g.edges ? look_up(g.edges, terms) : terms;
            EACH_OF (i, K) w.at[i] = g.weights[int64_t(edges.at[i]) * g.weight_stride + head];
        } else {
            EACH_OF (i, K) w.at[i] = 1;
        }
        return w;
    }

    /* Adds the n terms from k on, where 0 < n <= K. */
    __device__ void add_terms(Pack<N> &sum, int32_t k, int32_t n, int64_t column, int32_t head) const
    {
        /* Past the end the last term's index repeats, which costs a cache hit and saves a branch. */
        Indices terms;
        EACH_OF (i, K) terms.at[i] = k + (i < n ? i : n - 1);
        Indices from = look_up(g.index, terms);
        const typename Rows::Element *packs[K];
        uintptr_t address_bits = 0;
        EACH_OF (i, K) address_bits |= uintptr_t(packs[i] = x.row(from.at[i]) + column);
        /* One test for all, since a branch between two loads would make the second wait for the first. */
        if (Rows::aligned(address_bits)) {
            RawPack<N, typename Rows::Element> values[K] = {};
            EACH_OF (i, K)
                if (i < n) values[i].load_from(packs[i]);
            Pack<K> weights = weights_of(terms, from, head);
            EACH_OF (i, K)
                if (i < n) add_scaled(sum, weights.at[i], values[i].widened());
        } else {
            Pack<K> weights = weights_of(terms, from, head);
            EACH_OF (i, K)
                if (i < n) add_scaled(sum, weights.at[i], read<Rows>(packs[i]));
        }
    }

    __device__ void operator()(const Task &t) const
    {
        if (g.add && t.first == t.end) return;
        int64_t column = t.pack() * N;
        bool inside = column < g.x.width;
        int32_t head = g.weights ? int32_t(column) / g.head_width : 0;
        Pack<N> sum = {};
        for (int64_t k = t.first + t.crew.member * K; inside && k < t.end; k += t.crew.size * K)
            add_terms(sum, k, t.end - k < K ? t.end - k : K, column, head);
        sum = t.crew.reduce(sum, Plus());
        float scale = g.mean && t.end > t.first ? 1.0f / int32_t(t.end - t.first) : 1;
        if (inside && t.crew.member == 0) store(g.out + t.node * g.x.width + column, scaled(scale, sum), g.add);
    }
};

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
        int32_t n_packs = g.x.width / Rows::pack_size;
        dim3 block = teams_for(n_packs, Rows::largest_team);
        sweep_nodes(gpu, g.n_rows, g.offsets, block, gnn_ceil_div(n_packs, block.x), SumRows<Rows>{g, rows});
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
