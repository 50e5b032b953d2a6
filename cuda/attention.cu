/* Graph attention. A matrix (n, heads * d) is read as n * heads rows of d, with a team for each. For each edge, `saved`
 * holds the heads' weights after dropout, then their softmax values, which backward turns into the scores' gradients.
 */
#include "cuda/gather.cuh"
#include "cuda/sweep.cuh"
#include "nn/event_attention.h"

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
    const int32_t *src;
    const float *src_scores, *dst_scores;
    float *saved;
    int64_t heads;

    explicit Edges(const gnn_call &c)
        : src(c.args.block->src), src_scores(c.in[1].data), dst_scores(c.in[2].data), saved(c.saved.data),
          heads(c.args.heads)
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

/* A thread for each head. */
struct Softmax {
    Edges edges;
    EdgeDropout kept;

    /* Recomputed in each pass from cached inputs, which is cheaper than a round trip through `saved`. */
    __device__ float score(int64_t v, int64_t e, int64_t h) const
    {
        return gnn_leaky(edges.raw_score(v, e, h));
    }

    __device__ void operator()(Task t) const
    {
        int64_t v = t.node, h = t.pack();
        if (h >= edges.heads) t.end = t.first; /* A thread with no head still joins the reductions. */
        float highest = -INFINITY, total = 0;
        t.each_edge([&](int64_t e) { highest = fmaxf(highest, score(v, e, h)); });
        highest = t.crew.reduce(highest, Larger());
        t.each_edge([&](int64_t e) { total += expf(score(v, e, h) - highest); });
        total = t.crew.reduce(total, Plus());
        t.each_edge([&](int64_t e) {
            float alpha = expf(score(v, e, h) - highest) / total;
            edges.alpha(e, h) = alpha;
            edges.weight(e, h) = alpha * kept(t, e, h);
        });
    }
};

/* A strip is a head. Teams take the dot products, and their first threads do the rest. */
template <int N> struct ScoreGrads {
    Edges edges;
    const float *z, *grad_out;
    float *grad_dst_scores;
    int32_t d;
    bool add;

    /* Turns each weight into the edge's share: times the dot product of its message with the output's gradient. */
    __device__ float find_shares(const Task &t) const
    {
        int64_t h = t.strip;
        float total = 0;
        t.each_edge([&](int64_t e) {
            float dot =
                team_dot<N>(grad_out + (t.node * edges.heads + h) * d, z + (edges.src[e] * edges.heads + h) * d, d);
            if (threadIdx.x == 0) total += edges.weight(e, h) *= dot;
        });
        return total;
    }

    /* The softmax's gradient. The mean that it subtracts is summed from the very shares that it is subtracted from, so
     * that the two cancel cleanly where one edge has all the weight. */
    __device__ float unsoftmax(const Task &t, float all_shares) const
    {
        int64_t h = t.strip;
        float total = 0;
        t.each_edge([&](int64_t e) {
            float &alpha = edges.alpha(e, h);
            alpha = (edges.weight(e, h) - alpha * all_shares) * gnn_leaky_slope(edges.raw_score(t.node, e, h));
            total += alpha;
        });
        return total;
    }

    __device__ void operator()(const Task &t) const
    {
        float all_shares = t.crew.reduce(find_shares(t), Plus());
        float grad = t.crew.reduce(threadIdx.x == 0 ? unsoftmax(t, all_shares) : 0, Plus());
        if (threadIdx.x == 0 && t.crew.member == 0)
            store(grad_dst_scores + t.node * edges.heads + t.strip, Pack<1>{{grad}}, add);
    }
};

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
    sweep_heads(gpu, *c.args.block, c.args.heads, Softmax{Edges(c), EdgeDropout(c)});
    gather_weighted(gpu, c, over_edges(c));
}

void attend_backward(Gpu &gpu, const gnn_call &c)
{
    gather_weighted(gpu, c, over_out_edges(c)); /* First, as ScoreGrads overwrites the weights. */
    const gnn_block &g = *c.args.block;
    int32_t d = head_width(c);
    with_pack_size(d, {c.in[0].data, c.grad_out}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        ScoreGrads<N> visit = {Edges(c), c.in[0].data, c.grad_out, c.grad_in[2], d, c.add[2]};
        sweep_nodes(gpu, g.n_dst, g.offsets, teams_for(d / N, small_team), c.args.heads, visit);
    });
    gather_src_score_grads(gpu, c);
}
