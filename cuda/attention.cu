/* Graph attention. A matrix (n, heads * d) is read as n * heads rows of d, with a team for each. For each edge, `saved`
 * holds the heads' weights after dropout, then their softmax values, which backward turns into the scores' gradients.
 */
#include "cuda/gather.cuh"
#include "cuda/sweep.cuh"

namespace
{

template <int N>
__global__ void dot_heads(int64_t n_pairs, int32_t heads, int32_t d, const float *z, const float *a, float *out)
{
    int64_t pair = team_row();
    if (pair >= n_pairs) return;
    float dot = team_dot<N>(z + pair * d, a + pair % heads * d, d);
    if (threadIdx.x == 0) out[pair] = dot;
}

template <int N> struct HeadDotGrads {
    const float *z, *a, *grad_out;
    float *grad_z;
    int32_t heads, d;
    bool add;

    __device__ Pack<N> operator()(int64_t row, int64_t column) const
    {
        int64_t at = row * heads * d + column;
        float grad = grad_out[row * heads + int32_t(column) / d];
        Pack<N> share = scaled(grad, load<N>(z + at));
        if (grad_z) store(grad_z + at, scaled(grad, load<N>(a + column)), add);
        return share;
    }
};

struct Edges {
    const int32_t *offsets, *src;
    const float *src_scores, *dst_scores;
    float *saved;
    int64_t heads;

    explicit Edges(const gnn_call &c)
        : offsets(c.args.block->offsets), src(c.args.block->src), src_scores(c.in[1].data), dst_scores(c.in[2].data),
          saved(c.saved.data), heads(c.args.heads)
    {
    }

    __device__ float raw_score(int64_t v, int64_t e, int64_t h) const
    {
        return src_scores[src[e] * heads + h] + dst_scores[v * heads + h];
    }

    __device__ float &weight(int64_t e, int64_t h) const
    {
        return saved[2 * e * heads + h];
    }

    __device__ float &alpha(int64_t e, int64_t h) const
    {
        return saved[(2 * e + 1) * heads + h];
    }
};

__device__ float leaky_slope(float score)
{
    return score > 0 ? 1 : GNN_ATTENTION_SLOPE;
}

/* One thread for each dst and head: sampled degrees are small, and the sum stays in the order of the edges. */
struct Softmax {
    Edges edges;
    gnn_dropout dropout;
    const gnn_node *dst_nodes;

    __device__ void operator()(int64_t v, int64_t h) const
    {
        int64_t first = edges.offsets[v], end = edges.offsets[v + 1];
        float highest = -INFINITY, total = 0;
        for (int64_t e = first; e < end; e++) {
            float score = edges.raw_score(v, e, h);
            highest = fmaxf(highest, score * leaky_slope(score));
        }
        for (int64_t e = first; e < end; e++) total += exponential(v, e, h, highest);
        gnn_key key = dropout.threshold ? gnn_key_fold(dropout.key, dst_nodes[v]) : 0;
        for (int64_t e = first; e < end; e++) {
            float alpha = exponential(v, e, h, highest) / total;
            edges.alpha(e, h) = alpha;
            edges.weight(e, h) = alpha * gnn_dropout_factor(dropout, key, (e - first) * edges.heads + h);
        }
    }

    /* Recomputed from cached scores, which is cheaper than a round trip through `saved`. */
    __device__ float exponential(int64_t v, int64_t e, int64_t h, float highest) const
    {
        float score = edges.raw_score(v, e, h);
        return expf(score * leaky_slope(score) - highest);
    }
};

/* The softmax's gradient, once the weights have become the edges' shares. The mean that it subtracts is summed from
 * those very shares, so that the two cancel cleanly where one edge has all the weight. */
__device__ float unsoftmax(const Edges &edges, int64_t v, int64_t h, float all_shares)
{
    float total = 0;
    for (int64_t e = edges.offsets[v], end = edges.offsets[v + 1]; e < end; e++) {
        float &alpha = edges.alpha(e, h);
        alpha = (edges.weight(e, h) - alpha * all_shares) * leaky_slope(edges.raw_score(v, e, h));
        total += alpha;
    }
    return total;
}

struct Messages {
    const float *z, *grad_out;
    int32_t d;
};

/* An edge's share is its weight times the dot product of its message with the output's gradient. */
template <int N> __global__ void score_grads(int64_t n_pairs, Edges edges, Messages m, float *grad_dst_scores, bool add)
{
    int64_t pair = team_row();
    if (pair >= n_pairs) return;
    int64_t v = pair / edges.heads, h = pair % edges.heads;
    float all_shares = 0;
    for (int64_t e = edges.offsets[v], end = edges.offsets[v + 1]; e < end; e++) {
        float dot = team_dot<N>(m.grad_out + pair * m.d, m.z + (edges.src[e] * edges.heads + h) * m.d, m.d);
        if (threadIdx.x == 0) all_shares += edges.weight(e, h) *= dot;
    }
    if (threadIdx.x == 0) store(grad_dst_scores + pair, Pack<1>{{unsoftmax(edges, v, h, all_shares)}}, add);
}

int32_t head_width(const gnn_call &c)
{
    return c.in[0].width / c.args.heads;
}

void gather_weighted(Gpu &gpu, const gnn_call &c, Gather g)
{
    g.weights = c.saved.data;
    g.weight_stride = c.saved.width;
    g.head_width = head_width(c);
    gather(gpu, g);
}

/* A src score's gradient is the sum of its edges'. */
void gather_src_score_grads(Gpu &gpu, const gnn_call &c)
{
    Gather g = over_out_edges(c);
    g.x.data = c.saved.n_rows ? c.saved.data + c.args.heads : nullptr;
    g.x.width = g.head_width = c.args.heads;
    g.x_stride = c.saved.width;
    g.index = g.edges;
    g.out = c.grad_in[1];
    g.add = c.add[1];
    gather(gpu, g);
}

} // namespace

void head_dot_forward(Gpu &gpu, const gnn_call &c)
{
    const float *z = c.in[0].data, *a = c.in[1].data;
    int32_t heads = c.args.heads, d = head_width(c);
    with_pack_size(d, {z, a}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        dim3 block = teams_for(d / N, warp_threads);
        LAUNCH_TEAMS(gpu, dot_heads<N>, int64_t(c.out.n_rows) * heads, block, heads, d, z, a, c.out.data);
    });
}

void head_dot_backward(Gpu &gpu, const gnn_call &c)
{
    const float *z = c.in[0].data, *a = c.in[1].data;
    with_pack_size(head_width(c), {z, a, c.grad_in[0], c.grad_in[1]}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        HeadDotGrads<N> visit = {z, a, c.grad_out, c.grad_in[0], c.args.heads, head_width(c), c.add[0]};
        sweep_and_sum<N>(gpu, c.out.n_rows, c.in[0].width, visit, c.grad_in[1], c.add[1]);
    });
}

void attend_forward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.out.n_rows, c.args.heads, Softmax{Edges(c), c.args.dropout, c.args.block->dst_nodes});
    gather_weighted(gpu, c, over_edges(c));
}

void attend_backward(Gpu &gpu, const gnn_call &c)
{
    gather_weighted(gpu, c, over_out_edges(c)); /* First, as score_grads overwrites the weights. */
    Messages m = {c.in[0].data, c.grad_out, head_width(c)};
    int64_t n_pairs = int64_t(c.out.n_rows) * c.args.heads;
    with_pack_size(m.d, {m.z, m.grad_out}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        dim3 block = teams_for(m.d / N, warp_threads);
        LAUNCH_TEAMS(gpu, score_grads<N>, n_pairs, block, Edges(c), m, c.grad_in[2], c.add[2]);
    });
    gather_src_score_grads(gpu, c);
}
