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

/* Column sums in one launch. Blocks along x divide the columns into strips, and those along y divide the rows into
 * parts. Each block leaves its part's sums in the card's partials and takes a ticket, and whichever takes a strip's
 * last one adds the parts up, in their own order. The tickets start as 0, and each launch leaves them so. */
struct Sums {
    static constexpr int64_t n_tickets = 1 << 12, most_parts = 512;
    float *out, *parts;
    unsigned *tickets;
    int32_t width;
    bool add;

    Sums(const Gpu &gpu, float *sums, int32_t n_columns, bool add_to)
        : out(sums), parts(gpu.card.partials + n_tickets), tickets(reinterpret_cast<unsigned *>(gpu.card.partials)),
          width(n_columns), add(add_to)
    {
    }

    /* With as many of the parts wanted as there is room for. */
    dim3 grid(int64_t n_strips, int64_t n_parts) const
    {
        int64_t room = n_strips > n_tickets ? 1 : gnn_min(most_parts, (n_partial_floats - n_tickets) / width);
        return dim3(n_strips, gnn_max(gnn_min(n_parts, room), 1));
    }

    /* All threads must call, with their shares. Those whose column lies past the width only take part. Returns true in
     * the one thread of the grid whose `sum` is now the column's total. */
    template <int N> __device__ bool complete(int64_t column, Pack<N> &sum) const
    {
        bool writes = threadIdx.y == 0 && column < width;
        sum = across_teams(sum, Plus());
        if (gridDim.y > 1) {
            if (writes)
                EACH_OF (i, N) __stcg(parts + int64_t(blockIdx.y) * width + column + i, sum.at[i]);
            if (!is_last_of_strip()) return false;
            sum = {};
            for (int64_t part = threadIdx.y; column < width && part < gridDim.y; part += blockDim.y)
                EACH_OF (i, N) sum.at[i] += __ldcg(parts + part * width + column + i);
            sum = across_teams(sum, Plus());
        }
        return writes;
    }

    template <int N> __device__ void finish(int64_t column, Pack<N> sum) const
    {
        if (complete(column, sum)) store(out + column, sum, add);
    }

    __device__ bool is_last_of_strip() const
    {
        __shared__ bool is_last;
        __threadfence(); /* Whoever sees this block's ticket also sees its part. */
        __syncthreads();
        if (thread_in_block() == 0) {
            is_last = atomicInc(tickets + blockIdx.x, gridDim.y - 1) == gridDim.y - 1;
            __threadfence();
        }
        __syncthreads();
        return is_last;
    }
};

/* The rows that fall to this team under Sums::grid. */
template <class F> __device__ void each_row_of_part(int64_t n_rows, F f)
{
    for (int64_t row = blockIdx.y * blockDim.y + threadIdx.y; row < n_rows; row += gridDim.y * blockDim.y) f(row);
}

template <int N, class Visitor> static __global__ void sum_columns(int64_t n_rows, Visitor visit, Sums sums)
{
    int64_t column = (int64_t(blockIdx.x) * blockDim.x + threadIdx.x) * N;
    Pack<N> sum = {};
    if (column < sums.width) each_row_of_part(n_rows, [&](int64_t row) { add_scaled(sum, 1, visit(row, column)); });
    sums.finish(column, sum);
}

/* Like sweep, and sets or adds to out (width), unless that is NULL. The order of a sum depends on the shape and on N,
 * not on the GPU. */
template <int N, class Visitor>
void sweep_and_sum(Gpu &gpu, int64_t n_rows, int32_t width, Visitor visit, float *out, bool add)
{
    if (!out) return sweep<N>(gpu, n_rows, width, visit);
    constexpr int64_t fewest_rows_a_thread = 4;
    Sums sums(gpu, out, width, add);
    dim3 block = teams_for(width / N, warp_threads / 2);
    dim3 grid = sums.grid(gnn_ceil_div(width / N, block.x), n_rows / (block.y * fewest_rows_a_thread));
    LAUNCH_ON(gpu, (sum_columns<N, Visitor>), grid, block, n_rows, visit, sums);
}

template <class Visitor> static __global__ void sum_rows(int64_t n_rows, Visitor visit, Sums sums)
{
    Pack<1> sum = {};
    each_row_of_part(n_rows, [&](int64_t row) { sum.at[0] += team_sum(visit(row)); });
    sums.finish(threadIdx.x, sum);
}

/* Sets or adds to *out one total for a whole matrix. Each thread of a row's team, which is at most a warp, calls
 * visit(row) for its share. */
template <class Visitor> void sum_all(Gpu &gpu, const gnn_tensor &shape, Visitor visit, float *out, bool add = false)
{
    dim3 block = teams_for(shape.width, warp_threads);
    Sums sums(gpu, out, 1, add);
    LAUNCH_ON(gpu, sum_rows<Visitor>, sums.grid(1, gnn_ceil_div(shape.n_rows, block.y)), block, shape.n_rows, visit,
              sums);
}

#endif
