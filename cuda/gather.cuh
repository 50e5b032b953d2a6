/* Loops over each node's edges, and the commonest of them: the weighted sum of gathered rows, which is every
 * aggregation and its gradient.
 *
 * A node's work is cut into strips, of columns or heads, and each strip goes to another thread block. There one team
 * takes the node, unless it is a hub, whose edges all the block's teams share. So the order of a node's sum follows
 * from its degree and the size of a team. */
#ifndef GNN_CUDA_GATHER_CUH
#define GNN_CUDA_GATHER_CUH

#include "cuda/layout.cuh"

constexpr int32_t most_edges_a_team = 64; /* a node with more is a hub */
/* With packs of 16 bytes a team this small still reads a whole cache line, and a block has 32 teams for a hub. */
constexpr int small_team = 8;

/* The teams that work on one node: this is number `member` of `size`. */
struct Crew {
    int32_t member, size;

    /* All of the crew's threads must call. */
    template <int N, class F> __device__ Pack<N> reduce(Pack<N> x, F combine) const
    {
        return size == 1 ? x : across_teams(x, combine);
    }

    template <class F> __device__ float reduce(float x, F combine) const
    {
        return reduce(Pack<1>{{x}}, combine).at[0];
    }
};

struct Task {
    int64_t node, first, end; /* its edges are [first, end) */
    int32_t strip;
    Crew crew;

    /* For strips as wide as a team: the pack that falls to this thread, which may lie past the row's end. */
    __device__ int64_t pack() const
    {
        return int64_t(strip) * blockDim.x + threadIdx.x;
    }

    /* Calls f(e) for the edges that fall to this team. */
    template <class F> __device__ void each_edge(F f) const
    {
        for (int64_t e = first + crew.member; e < end; e += crew.size) f(e);
    }
};

using BlockVotes = Pack<block_threads / warp_threads, unsigned>;

/* A bit for each thread of the block. All must call, and only once in a kernel. */
__device__ inline const BlockVotes &block_ballot(bool vote)
{
    __shared__ BlockVotes votes;
    unsigned of_warp = __ballot_sync(~0u, vote);
    if (thread_in_block() % warp_threads == 0) votes.at[thread_in_block() / warp_threads] = of_warp;
    __syncthreads();
    return votes;
}

/* A node's strips run side by side. Nodes are dealt out to the blocks like cards, because a store numbers its hubs
 * next to each other, and one block must not get them all. */
template <class Visitor>
static __global__ void visit_nodes(int64_t n_nodes, const int32_t *offsets, unsigned n_strips, Visitor visit)
{
    int32_t strip = blockIdx.x % n_strips;
    auto node_of = [&](unsigned team) { return int64_t(team) * (gridDim.x / n_strips) + blockIdx.x / n_strips; };
    int64_t node = node_of(threadIdx.y);
    int32_t first = 0, end = 0;
    if (node < n_nodes) first = offsets[node], end = offsets[node + 1];
    bool is_hub = end - first > most_edges_a_team;
    const BlockVotes &hubs = block_ballot(is_hub && threadIdx.x == 0);
    if (node < n_nodes && !is_hub) visit(Task{node, first, end, strip, {0, 1}});

    for (unsigned warp = 0; warp < block_threads / warp_threads; warp++)
        for (unsigned rest = hubs.at[warp]; rest; rest &= rest - 1) {
            int64_t hub = node_of((warp * warp_threads + __ffs(rest) - 1) / blockDim.x);
            visit(Task{hub, offsets[hub], offsets[hub + 1], strip, {int32_t(threadIdx.y), int32_t(blockDim.y)}});
        }
}

/* Calls visit(task) in every thread of a crew, for each strip of each node. Teams are no larger than a warp. */
template <class Visitor>
void sweep_nodes(Gpu &gpu, int64_t n_nodes, const int32_t *offsets, dim3 block, unsigned n_strips, Visitor visit)
{
    unsigned n_blocks = gnn_ceil_div(n_nodes, block.y) * n_strips;
    if (n_blocks) LAUNCH_ON(gpu, visit_nodes<Visitor>, n_blocks, block, n_nodes, offsets, n_strips, visit);
}

/* out[r] (+)= the sum, over k in [offsets[r], offsets[r + 1]), of weight(k) * x[index[k]]. */
struct Gather {
    gnn_tensor x;
    int32_t x_stride; /* floats between dense rows */
    const int32_t *offsets, *index;
    float *out; /* (n_rows, x.width) */
    int32_t n_rows;
    bool add;

    /* The weight is 1, unless one of these is set. */
    bool mean;                   /* 1 / the number of terms, applied to the sum */
    const int32_t *mean_offsets; /* 1 / the number of terms that these offsets give to row index[k] */
    const float *weights;        /* weights[edge * weight_stride + column / head_width] */
    const int32_t *edges;        /* the edge of term k, if it is not k */
    int32_t weight_stride, head_width;
};

/* c.in[0] into c.out, over each dst's edges. */
Gather over_edges(const gnn_call &c);
/* c.grad_out into c.grad_in[0], over each src's edges. */
Gather over_out_edges(const gnn_call &c);

void gather(Gpu &gpu, const Gather &g);

/* What attention's dropout multiplies one head of each of a dst's edges by. */
struct EdgeDropout {
    gnn_dropout dropout;
    const gnn_node *dst_nodes;
    int64_t heads;

    explicit EdgeDropout(const gnn_call &c)
        : dropout(c.args.dropout), dst_nodes(c.args.block->dst_nodes), heads(c.args.heads)
    {
    }

    __device__ float operator()(const Task &t, int64_t e, int64_t h) const
    {
        if (!dropout.threshold) return 1;
        return gnn_dropout_factor(dropout, gnn_key_fold(dropout.key, dst_nodes[t.node]), (e - t.first) * heads + h);
    }
};

/* sweep_nodes over a block's dst, with a thread for each head: Task::pack, which may lie past the last. */
template <class Visitor> void sweep_heads(Gpu &gpu, const gnn_block &g, int32_t heads, Visitor visit)
{
    dim3 block = teams_for(heads, small_team);
    sweep_nodes(gpu, g.n_dst, g.offsets, block, gnn_ceil_div(heads, block.x), visit);
}

#endif
