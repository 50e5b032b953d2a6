/* Attention over whole rows, which stay where they lie and in their stored type. The steps are those that
 * event_attention.h describes. A thread serves several heads from each value that it reads. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/gather.cuh"
#include "cuda/sweep.cuh"
#include "nn/event_attention.h"

namespace
{

constexpr int input_a = 1, input_dst_scores = 2;
constexpr int group = 4; /* of heads */

struct Edges {
    gnn_tensor x;
    const int32_t *src;
    gnn_edge_head *saved;
    int64_t heads;

    explicit Edges(const gnn_call &c)
        : x(c.in[0]), src(c.args.block->src), saved(reinterpret_cast<gnn_edge_head *>(c.saved.data)),
          heads(c.args.heads)
    {
    }

    __device__ const void *row(int64_t e) const
    {
        return x.rows ? x.rows[src[e]] : x.data + int64_t(src[e]) * x.width;
    }

    __device__ float value(const void *of_row, int64_t j) const
    {
        if (x.dtype == GNN_F16) return float(static_cast<const __half *>(of_row)[j]);
        if (x.dtype == GNN_BF16) return float(static_cast<const __nv_bfloat16 *>(of_row)[j]);
        return static_cast<const float *>(of_row)[j];
    }

    __device__ gnn_edge_head &at(int64_t e, int64_t h) const
    {
        return saved[e * heads + h];
    }
};

/* A strip is a group. Sets each score_grad to the dot product of the edge's row with its head's part of `with`. */
struct Dots {
    Edges edges;
    const float *with;
    int64_t dst_stride; /* in `with` */

    __device__ void operator()(const Task &t) const
    {
        int64_t first = int64_t(t.strip) * group, width = edges.x.width;
        const float *own = with + t.node * dst_stride + first * width;
        t.each_edge([&](int64_t e) {
            const void *row = edges.row(e);
            Pack<group> sums = {};
            EACH_PACK (j, 1, width) {
                float x = edges.value(row, j);
                EACH_OF (i, group)
                    if (first + i < edges.heads) sums.at[i] += x * own[i * width + j];
            }
            EACH_OF (i, group) {
                if (first + i >= edges.heads) continue;
                float dot = team_sum(sums.at[i]);
                if (threadIdx.x == 0) edges.at(e, first + i).score_grad = dot;
            }
        });
    }
};

struct Softmax {
    Edges edges;
    const float *dst_scores;
    EdgeDropout kept;

    __device__ void operator()(Task t) const
    {
        int64_t h = t.pack();
        if (h >= edges.heads) t.end = t.first; /* A thread with no head still joins the reductions. */
        float highest = -INFINITY, total = 0;
        t.each_edge([&](int64_t e) {
            gnn_edge_head &eh = edges.at(e, h);
            eh.score = eh.score_grad + dst_scores[t.node * edges.heads + h];
            highest = fmaxf(highest, gnn_leaky(eh.score));
        });
        highest = t.crew.reduce(highest, Larger());
        t.each_edge([&](int64_t e) { total += expf(gnn_leaky(edges.at(e, h).score) - highest); });
        total = t.crew.reduce(total, Plus());
        t.each_edge([&](int64_t e) {
            gnn_edge_head &eh = edges.at(e, h);
            eh.alpha = expf(gnn_leaky(eh.score) - highest) / total;
            eh.weight = eh.alpha * kept(t, e, h);
        });
    }
};

/* A thread for each column. */
struct WeightedSums {
    Edges edges;
    float *out;

    __device__ void operator()(Task t) const
    {
        int64_t j = t.pack(), width = edges.x.width;
        if (j >= width) t.end = t.first;
        for (int64_t first = 0; first < edges.heads; first += group) {
            Pack<group> sums = {};
            t.each_edge([&](int64_t e) {
                float x = edges.value(edges.row(e), j);
                EACH_OF (i, group)
                    if (first + i < edges.heads) sums.at[i] += x * edges.at(e, first + i).weight;
            });
            sums = t.crew.reduce(sums, Plus());
            EACH_OF (i, group)
                if (first + i < edges.heads && j < width && t.crew.member == 0)
                    out[(t.node * edges.heads + first + i) * width + j] = sums.at[i];
        }
    }
};

struct ScoreGrads {
    Edges edges;
    float *grad_dst_scores;
    bool add;

    __device__ void operator()(Task t) const
    {
        int64_t h = t.pack();
        if (h >= edges.heads) t.end = t.first;
        float shares = 0, total = 0;
        t.each_edge([&](int64_t e) { shares += edges.at(e, h).score_grad *= edges.at(e, h).weight; });
        shares = t.crew.reduce(shares, Plus());
        t.each_edge([&](int64_t e) {
            gnn_edge_head &eh = edges.at(e, h);
            total += eh.score_grad = (eh.score_grad - eh.alpha * shares) * gnn_leaky_slope(eh.score);
        });
        total = t.crew.reduce(total, Plus());
        if (grad_dst_scores && h < edges.heads && t.crew.member == 0)
            store(grad_dst_scores + t.node * edges.heads + h, Pack<1>{{total}}, add);
    }
};

/* Visits (n_edges, heads * D), whose column sums are a's gradient. */
struct ScoredRows {
    Edges edges;

    __device__ Pack<1> operator()(int64_t e, int64_t column) const
    {
        int32_t h = int32_t(column) / edges.x.width, j = int32_t(column) % edges.x.width;
        return {{edges.at(e, h).score_grad * edges.value(edges.row(e), j)}};
    }
};

/* Over each src's edges, with a thread for each column. */
struct SrcGrads {
    Edges edges;
    const int32_t *out_edge, *out_dst;
    const float *a, *grad_out;
    float *grad_x;
    bool add;

    __device__ void operator()(Task t) const
    {
        int64_t j = t.pack(), width = edges.x.width;
        if (j >= width) t.end = t.first;
        float sum = 0;
        t.each_edge([&](int64_t k) {
            for (int64_t h = 0; h < edges.heads; h++) {
                const gnn_edge_head &eh = edges.at(out_edge[k], h);
                sum +=
                    eh.weight * grad_out[(out_dst[k] * edges.heads + h) * width + j] + eh.score_grad * a[h * width + j];
            }
        });
        sum = t.crew.reduce(sum, Plus());
        if (j < width && t.crew.member == 0) store(grad_x + t.node * width + j, Pack<1>{{sum}}, add);
    }
};

void take_dots(Gpu &gpu, const gnn_call &c, const float *with, int64_t dst_stride)
{
    const gnn_block &g = *c.args.block;
    sweep_nodes(gpu, g.n_dst, g.offsets, teams_for(c.in[0].width, warp_threads), gnn_ceil_div(c.args.heads, group),
                Dots{Edges(c), with, dst_stride});
}

template <class Visitor> void sweep_columns(Gpu &gpu, int64_t n_nodes, const int32_t *offsets, Visitor visit)
{
    dim3 block = teams_for(visit.edges.x.width, warp_threads);
    sweep_nodes(gpu, n_nodes, offsets, block, gnn_ceil_div(visit.edges.x.width, block.x), visit);
}

} // namespace

void attend_rows_forward(Gpu &gpu, const gnn_call &c)
{
    const gnn_block &g = *c.args.block;
    take_dots(gpu, c, c.in[input_a].data, 0);
    sweep_heads(gpu, g, c.args.heads, Softmax{Edges(c), c.in[input_dst_scores].data, EdgeDropout(c)});
    sweep_columns(gpu, g.n_dst, g.offsets, WeightedSums{Edges(c), c.out.data});
}

void attend_rows_backward(Gpu &gpu, const gnn_call &c)
{
    const gnn_block &g = *c.args.block;
    take_dots(gpu, c, c.grad_out, c.out.width);
    sweep_heads(gpu, g, c.args.heads, ScoreGrads{Edges(c), c.grad_in[input_dst_scores], c.add[input_dst_scores]});
    if (c.grad_in[input_a])
        sweep_and_sum<1>(gpu, g.n_edges, c.out.width, ScoredRows{Edges(c)}, c.grad_in[input_a], c.add[input_a]);
    if (c.grad_in[0])
        sweep_columns(
            gpu, g.n_src, g.out_offsets,
            SrcGrads{Edges(c), g.out_edge, g.out_dst, c.in[input_a].data, c.grad_out, c.grad_in[0], c.add[0]});
}
