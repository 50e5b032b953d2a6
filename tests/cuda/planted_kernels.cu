/* Bugs inside kernels. */
#include "tests/cuda/planted.h"

constexpr int last = n_items - 1, total = n_items * last / 2;

/* Every thread reads what thread 0 wrote, which happens to work when threads run in order. */
static __global__ void broadcast(const int *in, int *out, bool sync_warp, bool sync_block)
{
    __shared__ int value;
    if (threadIdx.x == 0) value = in[7];
    if (sync_warp) __syncwarp();
    if (sync_block) __syncthreads();
    out[threadIdx.x] = value;
}

static bool missing_barrier(Rig &r, bool bug)
{
    LAUNCH(broadcast, 1, n_items, r.stream, r.in, r.out, false, !bug);
    return r.out_is(7, 0);
}

static bool missing_warp_barrier(Rig &r, bool bug)
{
    LAUNCH(broadcast, 1, 32, r.stream, r.in, r.out, !bug, false);
    return r.out_is(7, 0, 32);
}

static __global__ void barrier_for_some(int *out, unsigned n_waiting)
{
    if (threadIdx.x < n_waiting) __syncthreads();
    out[threadIdx.x] = 1;
}

static bool divergent_barrier(Rig &r, bool bug)
{
    LAUNCH(barrier_for_some, 1, n_items, r.stream, r.out, bug ? 64 : n_items);
    return r.out_is(1, 0);
}

static __global__ void warp_calls(const int *in, int *out, unsigned n_lanes)
{
    if (threadIdx.x >= n_lanes) return;
    int sum = in[threadIdx.x];
    for (int flip = 16; flip; flip /= 2) sum += __shfl_xor_sync(~0u, sum, flip);
    out[threadIdx.x] = sum + __shfl_sync(~0u, in[threadIdx.x], 3) + __ballot_sync(~0u, threadIdx.x < 4);
}

static bool shuffle_with_exited_lane(Rig &r, bool bug)
{
    LAUNCH(warp_calls, 1, 32, r.stream, r.in, r.out, bug ? 20 : 32);
    return r.out_is(31 * 32 / 2 + 3 + 0xF, 0, 32);
}

static __global__ void add_up(const int *in, int *sum, bool atomically)
{
    int value = in[blockIdx.x * blockDim.x + threadIdx.x];
    if (atomically) atomicAdd(sum, value);
    else *sum += value;
}

static bool empty_grid(Rig &r, bool bug)
{
    r.clear_out();
    LAUNCH(add_up, bug ? 0 : 4, 32, r.stream, r.in, r.out, true);
    return r.out_is(total, 0, 1);
}

static bool missing_memset(Rig &r, bool bug)
{
    if (!bug) r.clear_out();
    LAUNCH(add_up, 4, 32, r.stream, r.in, r.out, true);
    return r.out_is(total, 0, 1);
}

static bool plain_add(Rig &r, bool bug)
{
    r.clear_out();
    LAUNCH(add_up, 4, 32, r.stream, r.in, r.out, !bug);
    return r.out_is(total, 0, 1);
}

/* All keys start probing at the same slot, and fill the table. */
static __global__ void insert(int *table, bool with_cas)
{
    int key = threadIdx.x + 1;
    for (int *slot = table;; slot++) {
        if (with_cas ? atomicCAS(slot, 0, key) != 0 : *slot != 0) continue;
        if (!with_cas) *slot = key;
        return;
    }
}

static bool insert_without_cas(Rig &r, bool bug)
{
    cudaMemsetAsync(r.in, 0, n_items * sizeof(int), r.stream);
    r.clear_out();
    LAUNCH(insert, 1, n_items, r.stream, r.in, !bug);
    LAUNCH(add_up, 4, 32, r.stream, r.in, r.out, true);
    return r.out_is(total + n_items, 0, 1);
}

struct Arrays {
    const int *in;
    int *out;
};

static __global__ void copy_with_extras(Arrays a, int also_read, int also_written)
{
    a.out[threadIdx.x] = a.in[threadIdx.x];
    if (threadIdx.x != last) return;
    volatile int unused = a.in[also_read];
    (void)unused;
    a.out[also_written] = last;
}

static bool host_pointer_in_struct(Rig &r, bool bug)
{
    std::vector<int> pageable(r.host, r.host + n_items);
    LAUNCH(copy_with_extras, 1, n_items, r.stream, Arrays{bug ? pageable.data() : r.in, r.out}, last, last);
    return r.out_is(0, 1);
}

static bool write_out_of_bounds(Rig &r, bool bug)
{
    LAUNCH(copy_with_extras, 1, n_items, r.stream, Arrays{r.in, r.out}, last, last + bug);
    return r.out_is(0, 1);
}

static bool unused_read_out_of_bounds(Rig &r, bool bug)
{
    LAUNCH(copy_with_extras, 1, n_items, r.stream, Arrays{r.in, r.out}, last + bug, last);
    return r.out_is(0, 1);
}

static __global__ void copy_vector(const int *in, int *out)
{
    *reinterpret_cast<float4 *>(out) = *reinterpret_cast<const float4 *>(in);
}

static bool misaligned_vector(Rig &r, bool bug)
{
    int first = bug ? 1 : 4;
    LAUNCH(copy_vector, 1, 1, r.stream, r.in + first, r.out);
    return r.out_is(first, 1, 4);
}

static __global__ void keep_in_shared(int *out, unsigned n_writing_blocks)
{
    __shared__ int value;
    if (blockIdx.x < n_writing_blocks) value = 5;
    __syncthreads();
    out[blockIdx.x] = value;
}

static bool shared_memory_of_earlier_block(Rig &r, bool bug)
{
    LAUNCH(keep_in_shared, 2, 1, r.stream, r.out, bug ? 1 : 2);
    return r.out_is(5, 0, 2);
}

std::vector<Scenario> kernel_scenarios()
{
    return {SCENARIO(missing_barrier),
            SCENARIO(missing_warp_barrier),
            SCENARIO(divergent_barrier),
            SCENARIO(shuffle_with_exited_lane),
            SCENARIO(empty_grid),
            SCENARIO(missing_memset),
            SCENARIO(plain_add),
            SCENARIO(insert_without_cas),
            SCENARIO(host_pointer_in_struct),
            SCENARIO(write_out_of_bounds),
            SCENARIO(unused_read_out_of_bounds),
            SCENARIO(misaligned_vector),
            SCENARIO(shared_memory_of_earlier_block)};
}
