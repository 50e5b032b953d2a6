/* Two ways to visit every pack of a matrix: with or without summing its columns. The visitor is a struct whose
 * operator()(row, column) handles the N values from there on, and returns their share of the sums. So a gradient and
 * the bias gradient that follows from it take one pass over memory. */
#ifndef GNN_CUDA_SWEEP_CUH
#define GNN_CUDA_SWEEP_CUH

#include "cuda/layout.cuh"

template <int N, class Visitor> static __global__ void visit_packs(int64_t n_rows, int32_t width, Visitor visit)
{
    int64_t row = team_row();
    if (row >= n_rows) return;
    EACH_PACK (column, N, width) visit(row, column);
}

template <int N, class Visitor> void sweep(Gpu &gpu, int64_t n_rows, int32_t width, Visitor visit)
{
    dim3 block = teams_for(width / N, block_threads);
    LAUNCH_TEAMS(gpu, (visit_packs<N, Visitor>), n_rows, block, width, visit);
}

/* Blocks along x divide the columns. Those along y take rows in turn, and each writes its own row of `sums`. */
template <int N, class Visitor>
static __global__ void sum_columns(int64_t n_rows, int32_t width, Visitor visit, float *sums, bool add)
{
    __shared__ Pack<N> tree[block_threads];
    int64_t column = (int64_t(blockIdx.x) * blockDim.x + threadIdx.x) * N;
    Pack<N> sum = {};
    if (column < width)
        for (int64_t row = blockIdx.y * blockDim.y + threadIdx.y; row < n_rows; row += gridDim.y * blockDim.y)
            add_scaled(sum, 1, visit(row, column));

    unsigned me = threadIdx.y * blockDim.x + threadIdx.x;
    for (unsigned reach = block_threads / 2; reach >= blockDim.x; reach /= 2) {
        if (me >= reach && me < 2 * reach) tree[me] = sum;
        __syncthreads();
        if (me < reach) add_scaled(sum, 1, tree[me + reach]);
    }
    if (threadIdx.y == 0 && column < width) store(sums + int64_t(blockIdx.y) * width + column, sum, add);
}

template <int N> struct ReadMatrix {
    const float *values;
    int32_t width;

    __device__ Pack<N> operator()(int64_t row, int64_t column) const
    {
        return load<N>(values + row * width + column);
    }
};

/* Like sweep, and sets or adds to sums (width), unless that is NULL. The order of a sum depends on the shape and on N,
 * not on the GPU. */
template <int N, class Visitor>
void sweep_and_sum(Gpu &gpu, int64_t n_rows, int32_t width, Visitor visit, float *sums, bool add)
{
    if (!sums) return sweep<N>(gpu, n_rows, width, visit);
    constexpr int64_t fewest_rows_a_thread = 4, most_parts = 256;
    dim3 block = teams_for(width / N, warp_threads / 2);
    unsigned n_strips = gnn_ceil_div(width / N, block.x);
    int64_t n_parts = gnn_min(n_rows / (block.y * fewest_rows_a_thread), gnn_min(most_parts, n_partial_floats / width));
    auto sum = [&](int64_t n, auto visitor, unsigned n_sums, float *to, bool add_to) {
        dim3 grid(n_strips, n_sums);
        LAUNCH_ON(gpu, (sum_columns<N, decltype(visitor)>), grid, block, n, width, visitor, to, add_to);
    };
    if (n_parts <= 1) return sum(n_rows, visit, 1, sums, add);
    sum(n_rows, visit, n_parts, gpu.card.partials, false);
    sum(n_parts, ReadMatrix<N>{gpu.card.partials, width}, 1, sums, add);
}

#endif
