#include "cuda/exchange.cuh"

namespace
{

constexpr int block_threads = 256;

__global__ void add(float *to, const float *from, int64_t n)
{
    int64_t i = int64_t(blockIdx.x) * block_threads + threadIdx.x;
    if (i < n) to[i] += from[i];
}

__global__ void locate(const gnn_locating at)
{
    int64_t i = int64_t(blockIdx.x) * block_threads + threadIdx.x;
    if (i >= at.n_nodes) return;
    int64_t row = i - (at.n_nodes - at.n_staged);
    const char *rows = at.staged;
    if (row < 0) row = at.nodes[i] - at.first_node, rows = at.replicas;
    if (i < at.n_nodes - at.n_staged && row >= at.n_replicated) {
        uint32_t v = uint32_t(row - at.n_replicated), shard = v % uint32_t(at.n_shards);
        row = v / uint32_t(at.n_shards);
#pragma unroll /* An index that varies would send the arguments to local memory. */
        for (uint32_t k = 0; k < GNN_MAX_DEVICES; k++)
            if (k == shard) rows = at.shards[k];
    }
    at.addresses[i] = rows + size_t(row) * at.row_bytes;
}

} // namespace

gnn_status add_arrays(gnn_device *d, gnn_stream s, float *to, const float *from, int64_t n, gnn_error *err)
{
    Gpu gpu(d, s);
    if (n) LAUNCH_ON(gpu, add, unsigned(gnn_ceil_div(n, block_threads)), block_threads, to, from, n);
    return gpu.status("launching a kernel", err);
}

gnn_status locate_rows(gnn_device *d, const gnn_locating *rows, gnn_error *err)
{
    Gpu gpu(d);
    if (rows->n_nodes)
        LAUNCH_ON(gpu, locate, unsigned(gnn_ceil_div(rows->n_nodes, block_threads)), block_threads, *rows);
    return gpu.status("launching a kernel", err);
}
