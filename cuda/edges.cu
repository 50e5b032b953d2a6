/* Dot-product attention in three ops, so that one softmax can span several blocks. */
#include "cuda/gather.cuh"
#include "cuda/sweep.cuh"

namespace
{

int32_t head_width(const gnn_call &c)
{
    return c.in[0].width / c.args.heads;
}

/* A strip is a head. A team takes the dot product of an edge's src row in the first input with its dst's row. */
template <int N> struct Ends {
    const float *src_rows, *dst_rows;
    const int32_t *src;
    int64_t heads;
    int32_t d;

    __device__ float dot(const Task &t, int64_t e) const
    {
        return team_dot<N>(src_rows + (src[e] * heads + t.strip) * d, dst_rows + (t.node * heads + t.strip) * d, d);
    }
};

template <template <int> class Visitor> void sweep_ends(Gpu &gpu, const gnn_call &c, const float *dst_rows)
{
    const gnn_block &g = *c.args.block;
    int32_t d = head_width(c);
    with_pack_size(d, {c.in[0].data, dst_rows}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        Visitor<N> visit = {{c.in[0].data, dst_rows, g.src, c.args.heads, d}, c};
        sweep_nodes(gpu, g.n_dst, g.offsets, teams_for(d / N, small_team), c.args.heads, visit);
    });
}

template <int N> struct Dots {
    Ends<N> ends;
    gnn_call c;

    __device__ void operator()(const Task &t) const
    {
        t.each_edge([&](int64_t e) {
            float dot = ends.dot(t, e);
            if (threadIdx.x == 0) c.out.data[e * ends.heads + t.strip] = dot / sqrtf(ends.d);
        });
    }
};

struct Scale {
    float *values, factor;

    __device__ void operator()(int64_t at, int64_t) const
    {
        values[at] *= factor;
    }
};

struct Total {
    gnn_call c;

    __device__ void operator()(Task t) const
    {
        int64_t heads = c.out.width, h = t.pack(), at = t.node * heads + h;
        if (h >= heads) t.end = t.first; /* A thread with no head still joins the reductions. */
        float before = c.in[1].width && h < heads ? c.in[1].data[at] : GNN_LOG_NOTHING, highest = before, total = 0;
        t.each_edge([&](int64_t e) { highest = fmaxf(highest, c.in[0].data[e * heads + h]); });
        highest = t.crew.reduce(highest, Larger());
        t.each_edge([&](int64_t e) { total += expf(c.in[0].data[e * heads + h] - highest); });
        total = t.crew.reduce(total, Plus()) + expf(before - highest);
        if (h < heads && t.crew.member == 0) c.out.data[at] = highest + logf(total);
    }
};

struct TotalGrads {
    gnn_call c;

    __device__ void operator()(const Task &t) const
    {
        int64_t heads = c.out.width, h = t.pack(), at = t.node * heads + h;
        if (h >= heads) return;
        float grad = c.grad_out[at], total = c.out.data[at];
        t.each_edge(
            [&](int64_t e) { gnn_put_grad(&c, 0, e * heads + h, grad * expf(c.in[0].data[e * heads + h] - total)); });
        if (c.in[1].width && t.crew.member == 0) gnn_put_grad(&c, 1, at, grad * expf(c.in[1].data[at] - total));
    }
};

/* Into `saved`. */
struct Weights {
    gnn_call c;
    EdgeDropout kept;

    __device__ void operator()(const Task &t) const
    {
        int64_t heads = c.args.heads, h = t.pack();
        if (h >= heads) return;
        float total = c.in[2].data[t.node * heads + h];
        t.each_edge([&](int64_t e) {
            c.saved.data[e * heads + h] = expf(c.in[1].data[e * heads + h] - total) * kept(t, e, h);
        });
    }
};

template <int N> struct WeightGrads {
    Ends<N> ends;
    gnn_call c;

    __device__ void operator()(const Task &t) const
    {
        float shares = 0;
        t.each_edge([&](int64_t e) {
            int64_t at = e * ends.heads + t.strip;
            float share = ends.dot(t, e) * c.saved.data[at];
            if (threadIdx.x == 0) gnn_put_grad(&c, 1, at, share);
            shares += share;
        });
        shares = t.crew.reduce(shares, Plus());
        if (threadIdx.x == 0 && t.crew.member == 0) gnn_put_grad(&c, 2, t.node * ends.heads + t.strip, -shares);
    }
};

void gather_by_heads(Gpu &gpu, const gnn_call &c, Gather g, const float *weights)
{
    g.weights = weights;
    g.weight_stride = c.args.heads;
    g.head_width = head_width(c);
    gather(gpu, g);
}

} // namespace

void edge_dot_forward(Gpu &gpu, const gnn_call &c)
{
    sweep_ends<Dots>(gpu, c, c.in[1].data);
}

/* Each end's gradient is the other end's rows, weighted by the scores' gradients. */
void edge_dot_backward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, int64_t(c.out.n_rows) * c.out.width, 1, Scale{c.grad_out, 1 / sqrtf(float(head_width(c)))});
    for (int k = 0; k < 2; k++) {
        Gather g = k ? over_edges(c) : over_out_edges(c);
        g.x = c.in[1 - k];
        g.x_stride = g.x.width;
        g.out = c.grad_in[k];
        g.add = c.add[k];
        if (g.out) gather_by_heads(gpu, c, g, c.grad_out);
    }
}

void edge_total_forward(Gpu &gpu, const gnn_call &c)
{
    sweep_heads(gpu, *c.args.block, c.out.width, Total{c});
}

void edge_total_backward(Gpu &gpu, const gnn_call &c)
{
    sweep_heads(gpu, *c.args.block, c.out.width, TotalGrads{c});
}

void edge_sum_forward(Gpu &gpu, const gnn_call &c)
{
    sweep_heads(gpu, *c.args.block, c.args.heads, Weights{c, EdgeDropout(c)});
    gather_by_heads(gpu, c, over_edges(c), c.saved.data);
}

void edge_sum_backward(Gpu &gpu, const gnn_call &c)
{
    gather_by_heads(gpu, c, over_out_edges(c), c.saved.data);
    sweep_ends<WeightGrads>(gpu, c, c.grad_out);
}
