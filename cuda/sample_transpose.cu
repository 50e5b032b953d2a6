/* Transposes a block by a radix sort of its edges by src, lowest digit first. The sort is stable, so each src's edges
 * ascend, and it takes the same time however they are shared among the src.
 *
 * A pass cuts the edges into runs. A bin is the edges of one digit in one run, and bins are laid out digit by digit. */
#include "cuda/sample_hop.cuh"
#include "cuda/sample_scan.cuh"

namespace
{

constexpr int min_run_bits = 8;

struct Pass {
    Hop h;
    const int32_t *from; /* the edges' order so far; NULL for their own */
    int32_t *to;
    int shift, digit_bits, run_bits;

    __device__ int64_t size() const
    {
        return h.n_src.gate(h.n_edges.get());
    }

    __device__ int64_t n_runs() const
    {
        return (size() + (1 << run_bits) - 1) >> run_bits;
    }

    __device__ int32_t edge(int64_t i) const
    {
        return from ? from[i] : int32_t(i);
    }

    __device__ int digit(int32_t e) const
    {
        return h.src[e] >> shift & ((1 << digit_bits) - 1);
    }

    __device__ int32_t &bin(int of_digit, int64_t run) const
    {
        return h.bins[of_digit * n_runs() + run];
    }
};

/* Which lanes have this lane's digit. All must call. */
__device__ unsigned lanes_alike(int digit, int n_bits)
{
    unsigned alike = whole_warp;
    for (int bit = 0; bit < n_bits; bit++) {
        unsigned ones = __ballot_sync(whole_warp, digit >> bit & 1);
        alike &= digit >> bit & 1 ? ones : ~ones;
    }
    return alike;
}

/* A block is one warp. It finds the size of each bin of its run, and each edge's place in its bin. */
__global__ void fill_bins(Pass p)
{
    __shared__ int32_t n_seen[1 << max_digit_bits];
    int64_t n = p.size(), first = int64_t(blockIdx.x) << p.run_bits;
    if (first >= n) return;
    int64_t end = first + (1 << p.run_bits) < n ? first + (1 << p.run_bits) : n;
    for (int digit = threadIdx.x; digit < 1 << p.digit_bits; digit += warp_threads) n_seen[digit] = 0;
    __syncwarp();
    for (int64_t i = first + threadIdx.x; i - threadIdx.x < end; i += warp_threads) {
        int digit = i < end ? p.digit(p.edge(i)) : 0;
        unsigned alike = __ballot_sync(whole_warp, i < end);
        alike &= lanes_alike(digit, p.digit_bits);
        int32_t rank = n_seen[digit] + __popc(alike & lower_lanes());
        __syncwarp();
        if (i < end) p.h.ranks_in_run[i] = rank;
        if (alike >> threadIdx.x == 1) n_seen[digit] = rank + 1; /* the last of them */
        __syncwarp();
    }
    for (int digit = threadIdx.x; digit < 1 << p.digit_bits; digit += warp_threads)
        p.bin(digit, blockIdx.x) = n_seen[digit];
}

struct PlaceBins : ScanJob {
    Pass p;

    __device__ int64_t size() const
    {
        return p.n_runs() << p.digit_bits;
    }

    __device__ int64_t length(int64_t bin) const
    {
        return p.h.bins[bin];
    }

    __device__ void place(int64_t bin, int64_t start) const
    {
        p.h.bins[bin] = int32_t(start);
    }
};

struct MoveEdges : Pass {
    __device__ void operator()(int64_t i) const
    {
        int32_t e = edge(i);
        to[bin(digit(e), i >> run_bits) + h.ranks_in_run[i]] = e;
    }
};

/* The sorted edges, then the src and one more. */
struct IndexEdges {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_src.gate(h.n_edges.get() + h.n_src.get() + 1);
    }

    __device__ void operator()(int64_t i) const
    {
        int64_t n_edges = h.n_edges.get(), u = i - n_edges;
        if (u < 0) h.out_dst[i] = h.edge_dst[h.out_edge[i]];
        else h.out_offsets[u] = count_while(int32_t(n_edges), [&](int32_t k) { return h.src[h.out_edge[k]] < u; });
    }
};

} // namespace

void transpose(Gpu &gpu, const Hop &h)
{
    int n_bits = 1;
    while (h.n_src.room > int64_t(1) << n_bits) n_bits++;
    int n_passes = gnn_ceil_div(n_bits, max_digit_bits), digit_bits = gnn_ceil_div(n_bits, n_passes);
    int run_bits = gnn_max(digit_bits, min_run_bits); /* so that a run has no more bins than edges */
    int64_t n_runs = gnn_max(1, gnn_ceil_div(h.n_edges.room, 1 << run_bits));

    Pass p = {h, nullptr, nullptr, 0, digit_bits, run_bits};
    for (int n_left = n_passes; n_left > 0; n_left--) {
        p.to = n_left % 2 ? h.out_edge : h.spare_order;
        LAUNCH_ON(gpu, fill_bins, unsigned(n_runs), warp_threads, p);
        scan(gpu, n_runs << digit_bits, h.of_part, PlaceBins{{}, p});
        for_each(gpu, h.n_edges.room, MoveEdges{p});
        p.from = p.to;
        p.shift += digit_bits;
    }
    for_each(gpu, h.n_edges.room + h.n_src.room + 1, IndexEdges{h});
}
