/* How threads are laid over a matrix. A team of threads, along threadIdx.x, shares a row and takes its packs of
 * columns in turn, so neighbouring threads touch neighbouring memory. Narrow rows get small teams, many to a warp. */
#ifndef GNN_CUDA_LAYOUT_CUH
#define GNN_CUDA_LAYOUT_CUH

#include <initializer_list>
#include <type_traits>

#include "cuda/gpu.cuh"

constexpr int block_threads = 256, warp_threads = 32;

/* N adjacent elements, moved by one instruction for each 16 bytes. */
template <int N, class T = float> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack {
    T at[N];
};

#define EACH_OF(i, n) _Pragma("unroll") for (int i = 0; (i) < (n); (i)++)

template <int N, class T> __device__ inline Pack<N, T> load(const T *from)
{
    return *reinterpret_cast<const Pack<N, T> *>(from);
}

template <int N> __device__ inline void add_scaled(Pack<N> &sum, float scale, Pack<N> term)
{
    EACH_OF (i, N) sum.at[i] += scale * term.at[i];
}

template <int N> __device__ inline Pack<N> scaled(float scale, Pack<N> p)
{
    EACH_OF (i, N) p.at[i] *= scale;
    return p;
}

template <int N> __device__ inline Pack<N> times(Pack<N> a, Pack<N> b)
{
    EACH_OF (i, N) a.at[i] *= b.at[i];
    return a;
}

template <int N> __device__ inline void store(float *to, Pack<N> p, bool add = false)
{
    if (add) add_scaled(p, 1, load<N>(to));
    *reinterpret_cast<Pack<N> *>(to) = p;
}

/* Calls f(size), where size() is a constant: 4 if rows of this width in all these arrays split into aligned packs of
 * four floats, else 1. */
template <class F> void with_pack_size(int64_t width, std::initializer_list<const float *> arrays, F f)
{
    bool aligned = width % 4 == 0;
    for (const float *array : arrays) aligned &= uintptr_t(array) % sizeof(Pack<4>) == 0;
    if (aligned) f(std::integral_constant<int, 4>());
    else f(std::integral_constant<int, 1>());
}

/* A block of teams, each the power of two that covers n_packs, up to `largest`. */
inline dim3 teams_for(int64_t n_packs, int largest)
{
    int size = 1;
    while (size < n_packs && size < largest) size *= 2;
    return dim3(size, block_threads / size);
}

/* Runs `kernel` with a team for each of n_rows rows, which it receives as its first argument. Rows go along the grid's
 * x, the only dimension that may pass 65535. */
#define LAUNCH_TEAMS(gpu, kernel, n_rows, block, ...)                                                                  \
    do {                                                                                                               \
        unsigned n_blocks = gnn_ceil_div(n_rows, (block).y);                                                           \
        if (n_blocks) LAUNCH_ON(gpu, kernel, n_blocks, block, n_rows, __VA_ARGS__);                                    \
    } while (0)

__device__ inline int64_t team_row()
{
    return int64_t(blockIdx.x) * blockDim.y + threadIdx.y;
}

/* The first column of each pack of n that falls to this thread. */
#define EACH_PACK(column, n, width)                                                                                    \
    for (int64_t column = threadIdx.x * (n); (column) < (width); (column) += blockDim.x * (n))

/* For teams no larger than a warp. All members must call, and all get the same result. */
template <class F> __device__ inline float team_reduce(float x, F combine)
{
    unsigned mask = ~0u >> (warp_threads - blockDim.x) << (threadIdx.y * blockDim.x % warp_threads);
    for (unsigned flip = blockDim.x / 2; flip; flip /= 2) x = combine(x, __shfl_xor_sync(mask, x, flip));
    return x;
}

struct Plus {
    __device__ float operator()(float a, float b) const
    {
        return a + b;
    }
};

struct Larger {
    __device__ float operator()(float a, float b) const
    {
        return fmaxf(a, b);
    }
};

__device__ inline float team_sum(float x)
{
    return team_reduce(x, Plus());
}

template <int N> __device__ inline float team_dot(const float *a, const float *b, int32_t width)
{
    float sum = 0;
    EACH_PACK (j, N, width) {
        Pack<N> x = load<N>(a + j), y = load<N>(b + j);
        EACH_OF (i, N) sum += x.at[i] * y.at[i];
    }
    return team_sum(sum);
}

__device__ inline unsigned thread_in_block()
{
    return threadIdx.y * blockDim.x + threadIdx.x;
}

/* A function of its own, so that all of a kernel's reductions use one array. */
template <int N> __device__ inline Pack<N> *reduction_tree()
{
    __shared__ Pack<N> tree[block_threads];
    return tree;
}

/* Combines the values at each place in a team over all the block's teams. All threads must call, and all get their
 * place's result. */
template <int N, class F> __device__ inline Pack<N> across_teams(Pack<N> x, F combine)
{
    Pack<N> *tree = reduction_tree<N>();
    unsigned me = thread_in_block();
    tree[me] = x;
    __syncthreads();
    for (unsigned reach = block_threads / 2; reach >= blockDim.x; reach /= 2) {
        if (me < reach) {
            EACH_OF (i, N) x.at[i] = combine(x.at[i], tree[me + reach].at[i]);
            tree[me] = x;
        }
        __syncthreads();
    }
    x = tree[threadIdx.x];
    __syncthreads();
    return x;
}

#endif
