/* Loops and prefix sums whose length only the GPU knows. The host launches for the most that there is room for, and the
 * kernels ask a job for its size(). A negative size cancels the job. */
#ifndef GNN_CUDA_SAMPLE_SCAN_CUH
#define GNN_CUDA_SAMPLE_SCAN_CUH

#include "cuda/layout.cuh"

constexpr int max_loop_blocks = 4096, max_scan_parts = 1024;
constexpr unsigned whole_warp = ~0u;

inline unsigned blocks_for(int64_t n_threads, int most)
{
    return gnn_max(1, gnn_min(gnn_ceil_div(n_threads, block_threads), most));
}

__device__ inline unsigned lower_lanes()
{
    return (1u << threadIdx.x % warp_threads) - 1;
}

/* How many of [0, n) satisfy a condition that holds for a prefix. */
template <class Condition> __device__ inline int32_t count_while(int32_t n, Condition holds)
{
    int32_t low = 0;
    while (low < n) {
        int32_t middle = low + (n - low) / 2;
        if (holds(middle)) low = middle + 1;
        else n = middle;
    }
    return low;
}

template <class Job> static __global__ void run_each(Job job)
{
    int64_t n = job.size(), stride = int64_t(gridDim.x) * block_threads;
    for (int64_t i = int64_t(blockIdx.x) * block_threads + threadIdx.x; i < n; i += stride) job(i);
}

/* Calls job(i) for each i below its size, with i % 32 as the lane. */
template <class Job> void for_each(Gpu &gpu, int64_t room, Job job)
{
    LAUNCH_ON(gpu, run_each<Job>, blocks_for(room, max_loop_blocks), block_threads, job);
}

struct Sums {
    int64_t before, total;
};

/* The sum over the block's earlier threads, and over all. All must call. */
__device__ inline Sums sum_over_block(int64_t value)
{
    __shared__ int64_t of_warp[block_threads / warp_threads];
    int lane = threadIdx.x % warp_threads, warp = threadIdx.x / warp_threads;
    int64_t through = value;
    for (int reach = 1; reach < warp_threads; reach *= 2) {
        int64_t earlier = __shfl_sync(whole_warp, through, lane < reach ? lane : lane - reach);
        if (lane >= reach) through += earlier;
    }
    if (lane == warp_threads - 1) of_warp[warp] = through;
    __syncthreads();
    Sums sums = {through - value, 0};
    EACH_OF (w, block_threads / warp_threads) {
        if (w < warp) sums.before += of_warp[w];
        sums.total += of_warp[w];
    }
    __syncthreads();
    return sums;
}

/* This block's share of [0, n). Block 0 takes part even if n is 0. */
struct Part {
    int64_t first, end;

    __device__ explicit Part(int64_t n)
    {
        int64_t length = n > 0 ? ((n - 1) / (int64_t(gridDim.x) * block_threads) + 1) * block_threads : 1;
        first = blockIdx.x * length;
        end = first + length < n ? first + length : n;
    }

    __device__ bool is_idle() const
    {
        return blockIdx.x ? first >= end : end < 0;
    }
};

template <class Job> static __global__ void sum_parts(Job job, int64_t *of_part)
{
    Part part(job.size());
    if (part.is_idle()) return;
    int64_t sum = 0;
    for (int64_t i = part.first + threadIdx.x; i < part.end; i += block_threads) {
        job.prepare(i);
        sum += job.length(i);
    }
    sum = sum_over_block(sum).total;
    if (threadIdx.x == 0) of_part[blockIdx.x] = sum;
}

template <class Job> static __global__ void place_parts(Job job, const int64_t *of_part)
{
    int64_t n = job.size(), reached = 0;
    Part part(n);
    if (part.is_idle()) return;
    for (unsigned p = threadIdx.x; p < blockIdx.x; p += block_threads) reached += of_part[p];
    reached = sum_over_block(reached).total;
    for (int64_t i = part.first + threadIdx.x; i - threadIdx.x < part.end; i += block_threads) {
        Sums sums = sum_over_block(i < part.end ? job.length(i) : 0);
        if (i < part.end) job.place(i, reached + sums.before);
        reached += sums.total;
    }
    if (part.end == n && threadIdx.x == 0) job.finish(reached);
}

/* The optional steps of a scan's job. */
struct ScanJob {
    __device__ void prepare(int64_t /* i */) const
    {
    }

    __device__ void finish(int64_t /* total */) const
    {
    }
};

/* Lays items end to end, in two launches. The first calls prepare(i) for each. The second calls place(i, the sum of
 * length(j) over j < i), and finish(total) once. `of_part` is scratch of max_scan_parts. */
template <class Job> void scan(Gpu &gpu, int64_t room, int64_t *of_part, Job job)
{
    unsigned n_parts = blocks_for(room, max_scan_parts);
    LAUNCH_ON(gpu, sum_parts<Job>, n_parts, block_threads, job, of_part);
    LAUNCH_ON(gpu, place_parts<Job>, n_parts, block_threads, job, of_part);
}

#endif
