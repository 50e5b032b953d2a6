/* attend_events, in the steps of nn/event_attention.h. An edge's x is never stored: its parts are read or computed
 * where they are needed. The final 1 of x makes the usual widths odd, so threads take one float at a time. */
#include "cuda/gather.cuh"
#include "cuda/waves.cuh"
#include "nn/event_attention.h"

namespace
{

constexpr int in_flight = 5; /* edges whose loads overlap; half of the usual fanout */

/* The parts of x are matrices with a row for each edge. Like Waves, they give value (e, j) as column(j)(row(e)), so
 * that a loop looks either up only once. */
struct PickedRows {
    const float *data;
    const int32_t *index;
    int32_t width;

    struct Column {
        int64_t j;

        __device__ float operator()(const float *of_row) const
        {
            return of_row[j];
        }
    };

    __device__ const float *row(int64_t e) const
    {
        return data + int64_t(index[e]) * width;
    }

    __device__ Column column(int64_t j) const
    {
        return {j};
    }
};

struct Events {
    PickedRows states, features;
    Waves waves;
    gnn_edge_head *saved;
    int32_t heads, d;

    explicit Events(const gnn_call &c)
        : states{c.in[GNN_EVENT_H].data, c.args.block->src, c.in[GNN_EVENT_H].width}, features{c.in[GNN_EVENT_E].data,
                                                                                               c.args.edge_rows,
                                                                                               c.in[GNN_EVENT_E].width},
          waves(c.args.ages, &c.in[GNN_EVENT_FREQUENCY]), saved(reinterpret_cast<gnn_edge_head *>(c.saved.data)),
          heads(c.args.heads), d(c.out.width / heads)
    {
    }

    __device__ gnn_edge_head &at(int64_t e, int64_t h) const
    {
        return saved[e * heads + h];
    }

    /* Where a dst's columns for a head start, in u, the output and their gradients. */
    __device__ int64_t head_at(int64_t v, int64_t h) const
    {
        return (v * heads + h) * d;
    }

    __device__ int32_t first_time_column() const
    {
        return states.width + features.width;
    }
};

using Edges = Pack<in_flight, int32_t>;

/* This team's edges from e on. Past the end e repeats, which costs a cache hit and saves a branch. */
__device__ Edges edges_from(const Task &t, int64_t e)
{
    Edges edges;
    EACH_OF (i, in_flight) edges.at[i] = e + i * t.crew.size < t.end ? e + i * t.crew.size : e;
    return edges;
}

template <class Part> __device__ void add_dots(Pack<in_flight> &dots, const Part &part, Edges edges, const float *with)
{
    if (!part.width) return;
    decltype(part.row(0)) rows[in_flight];
    EACH_OF (i, in_flight) rows[i] = part.row(edges.at[i]);
    EACH_PACK (j, 1, part.width) {
        auto column = part.column(j);
        EACH_OF (i, in_flight) dots.at[i] += with[j] * column(rows[i]);
    }
}

/* A team's edges are dealt out to its threads, each of which alone touches their saved values. */
template <class F> __device__ void each_own_edge(Task t, F f)
{
    t.crew = {int32_t(t.crew.member + threadIdx.x * t.crew.size), int32_t(t.crew.size * blockDim.x)};
    t.each_edge(f);
}

/* The team takes the dot product of each of its edges' x with `with`, and the edge's thread calls keep(e, dot). */
template <class F> __device__ void take_dots(const Task &t, const Events &x, const float *with, F keep)
{
    unsigned n_done = 0;
    for (int64_t e = t.first + t.crew.member; e < t.end; e += in_flight * t.crew.size, n_done += in_flight) {
        Edges edges = edges_from(t, e);
        Pack<in_flight> dots = {};
        add_dots(dots, x.states, edges, with);
        add_dots(dots, x.features, edges, with + x.states.width);
        add_dots(dots, x.waves, edges, with + x.first_time_column());
        EACH_OF (i, in_flight) {
            float dot = team_sum(dots.at[i]) + with[x.d - 1];
            bool is_mine = ((n_done + i) & (blockDim.x - 1)) == threadIdx.x;
            if (is_mine && e + i * t.crew.size < t.end) keep(edges.at[i], dot);
        }
    }
}

/* Over all threads of the crew, which must all call. */
template <class F> __device__ float across_crew(const Task &t, float x, F combine)
{
    return t.crew.reduce(team_reduce(x, combine), combine);
}

/* A strip is a head. */
struct Softmax {
    Events x;
    const float *u;
    gnn_dropout dropout;
    const gnn_node *dst_nodes;

    __device__ void operator()(const Task &t) const
    {
        if (t.first == t.end) return;
        int64_t h = t.strip;
        float highest = -INFINITY, total = 0;
        take_dots(t, x, u + x.head_at(t.node, h), [&](int64_t e, float score) {
            x.at(e, h).score = score;
            highest = fmaxf(highest, gnn_leaky(score));
        });
        highest = across_crew(t, highest, Larger());
        each_own_edge(t, [&](int64_t e) { total += x.at(e, h).alpha = expf(gnn_leaky(x.at(e, h).score) - highest); });
        total = across_crew(t, total, Plus());
        gnn_key key = dropout.threshold ? gnn_key_fold(dropout.key, dst_nodes[t.node]) : 0;
        each_own_edge(t, [&](int64_t e) {
            float alpha = x.at(e, h).alpha /= total;
            x.at(e, h).weight = alpha * gnn_dropout_factor(dropout, key, (e - t.first) * x.heads + h);
        });
    }
};

/* A strip is a head. As in attend, the sum is of the very shares that it is subtracted from. */
struct Unsoftmax {
    Events x;
    const float *grad_out;

    __device__ void operator()(const Task &t) const
    {
        if (t.first == t.end) return;
        int64_t h = t.strip;
        float shares = 0;
        take_dots(t, x, grad_out + x.head_at(t.node, h),
                  [&](int64_t e, float dot) { shares += x.at(e, h).score_grad = dot * x.at(e, h).weight; });
        shares = across_crew(t, shares, Plus());
        each_own_edge(t, [&](int64_t e) {
            gnn_edge_head &s = x.at(e, h);
            s.score_grad = (s.score_grad - s.alpha * shares) * gnn_leaky_slope(s.score);
        });
    }
};

/* The weighted sums of x, with a thread for each column of each head. */
struct Weigh {
    Events x;
    float *out;
    bool backward, add;

    template <class F> __device__ float sum(const Task &t, int64_t h, F value) const
    {
        float total = 0;
        for (int64_t e = t.first + t.crew.member; e < t.end; e += in_flight * t.crew.size) {
            Edges edges = edges_from(t, e);
            Pack<in_flight> values, weights;
            EACH_OF (i, in_flight) {
                const gnn_edge_head &s = x.at(edges.at[i], h);
                values.at[i] = value(edges.at[i]), weights.at[i] = backward ? s.score_grad : s.weight;
            }
            EACH_OF (i, in_flight)
                if (e + i * t.crew.size < t.end) total += weights.at[i] * values.at[i];
        }
        return total;
    }

    template <class Part> __device__ float sum_part(const Task &t, int64_t h, const Part &part, int32_t j) const
    {
        auto column = part.column(j);
        return sum(t, h, [&](int64_t e) { return column(part.row(e)); });
    }

    __device__ float sum_column(const Task &t, int32_t h, int32_t j) const
    {
        if (j < x.states.width) return sum_part(t, h, x.states, j);
        if (j < x.first_time_column()) return sum_part(t, h, x.features, j - x.states.width);
        if (j < x.d - 1) return sum_part(t, h, x.waves, j - x.first_time_column());
        return sum(t, h, [](int64_t) { return 1.0f; });
    }

    __device__ void operator()(const Task &t) const
    {
        int32_t column = t.pack(), h = column / x.d;
        Pack<1> total = t.crew.reduce(Pack<1>{{h < x.heads ? sum_column(t, h, column % x.d) : 0}}, Plus());
        if (h < x.heads && t.crew.member == 0) store(out + x.head_at(t.node, 0) + column, total, add);
    }
};

/* The gradient of x, once the scores' are known. */
struct EventGrads {
    Events x;
    const float *u, *grad_out;

    /* Of column j of edge e, which leads to v. */
    __device__ float operator()(int64_t v, int64_t e, int64_t j) const
    {
        float grad = 0;
        for (int64_t h = 0; h < x.heads; h++)
            grad += x.at(e, h).weight * grad_out[x.head_at(v, h) + j] + x.at(e, h).score_grad * u[x.head_at(v, h) + j];
        return grad;
    }
};

/* Over each src's edges, with a thread for each column. */
struct StateGrads {
    EventGrads grads;
    const int32_t *out_edge, *out_dst;
    float *out;
    bool add;

    __device__ void operator()(const Task &t) const
    {
        if (add && t.first == t.end) return;
        int64_t j = t.pack(), width = grads.x.states.width;
        Pack<1> total = {};
        if (j < width) t.each_edge([&](int64_t k) { total.at[0] += grads(out_dst[k], out_edge[k], j); });
        total = t.crew.reduce(total, Plus());
        if (j < width && t.crew.member == 0) store(out + t.node * width + j, total, add);
    }
};

struct TimeGrads {
    EventGrads grads;
    const int32_t *offsets;

    __device__ Pack<2> operator()(int64_t v, int64_t j, Wave wave) const
    {
        Pack<2> total = {};
        for (int64_t e = offsets[v]; e < offsets[v + 1]; e++)
            add_scaled(total, 1, wave.grads(grads.x.waves.row(e), grads(v, e, grads.x.first_time_column() + j)));
        return total;
    }
};

template <class Visitor> void sweep_heads(Gpu &gpu, const gnn_block &g, Visitor visit)
{
    if (g.n_edges) sweep_nodes(gpu, g.n_dst, g.offsets, teams_for(visit.x.d, warp_threads), visit.x.heads, visit);
}

template <class Visitor>
void sweep_columns(Gpu &gpu, int32_t n_nodes, const int32_t *offsets, int32_t width, Visitor visit)
{
    dim3 block = teams_for(width, warp_threads);
    sweep_nodes(gpu, n_nodes, offsets, block, gnn_ceil_div(width, block.x), visit);
}

} // namespace

void attend_events_forward(Gpu &gpu, const gnn_call &c)
{
    const gnn_block &g = *c.args.block;
    Events x(c);
    sweep_heads(gpu, g, Softmax{x, c.in[GNN_EVENT_U].data, c.args.dropout, g.dst_nodes});
    sweep_columns(gpu, g.n_dst, g.offsets, c.out.width, Weigh{x, c.out.data, false, false});
}

void attend_events_backward(Gpu &gpu, const gnn_call &c)
{
    const gnn_block &g = *c.args.block;
    Events x(c);
    EventGrads grads = {x, c.in[GNN_EVENT_U].data, c.grad_out};
    sweep_heads(gpu, g, Unsoftmax{x, c.grad_out});
    if (float *out = c.grad_in[GNN_EVENT_U])
        sweep_columns(gpu, g.n_dst, g.offsets, c.out.width, Weigh{x, out, true, c.add[GNN_EVENT_U]});
    if (float *out = c.grad_in[GNN_EVENT_H])
        sweep_columns(gpu, g.n_src, g.out_offsets, x.states.width,
                      StateGrads{grads, g.out_edge, g.out_dst, out, c.add[GNN_EVENT_H]});
    sum_wave_grads(gpu, c, GNN_EVENT_FREQUENCY, x.waves, TimeGrads{grads, g.offsets});
}
