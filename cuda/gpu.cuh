/* cuda/ is the second back end of nn/device.h, built as a plugin so that the programs start without CUDA. The tests
 * also compile these files for a simulator; docs/cuda.md has the rules that this imposes.
 *
 * This header is the state of one GPU, and the ops as the host calls them. An op only queues work: it never allocates
 * or waits, and every sum has an order fixed by the shapes and the degrees. */
#ifndef GNN_CUDA_GPU_CUH
#define GNN_CUDA_GPU_CUH

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "nn/device.h"

#ifndef LAUNCH /* The simulator brings its own. */
#define LAUNCH(kernel, grid, block, stream, ...) (kernel<<<grid, block, 0, stream>>>(__VA_ARGS__), cudaGetLastError())
#endif
#define LAUNCH_ON(gpu, kernel, grid, block, ...) (gpu).launched(LAUNCH(kernel, grid, block, (gpu).stream, __VA_ARGS__))

constexpr int64_t n_partial_floats = 1 << 19;

/* An open GPU. */
struct Card : gnn_device {
    cudaStream_t streams[GNN_N_STREAMS];
    cudaEvent_t fences[GNN_N_FENCES];
    /* The compute stream's. */
    cublasHandle_t blas;
    void *blas_workspace;
    float *partials;   /* (n_partial_floats), the blocks' parts of a sum, and tickets that start as 0 */
    struct Link *link; /* the GPUs that NCCL joins it to, or null */
    bool lost;         /* atomic: it stopped answering, so its memory is left alone, as freeing that would block */
};

/* One call's use of a card and one of its streams. Every entry to the plugin makes one, because the calling thread may
 * be new, or last have used another GPU. */
struct Gpu {
    Card &card;
    cudaStream_t stream;
    const char *failure = nullptr; /* the first, so that ops need not stop at each step */
    int culprit = card.index;      /* the GPU that it is due to */

    explicit Gpu(gnn_device *d, gnn_stream s = GNN_COMPUTE_STREAM)
        : card(*static_cast<Card *>(d)), stream(card.streams[s])
    {
        check(cudaSetDevice(card.index));
    }

    bool check(cudaError_t result)
    {
        if (result != cudaSuccess && !failure) failure = cudaGetErrorString(result);
        return !failure;
    }

    bool check(cublasStatus_t result)
    {
        if (result != CUBLAS_STATUS_SUCCESS && !failure) failure = cublasGetStatusString(result);
        return !failure;
    }

    void count(gnn_count which, int64_t n = 1)
    {
        __atomic_fetch_add(&card.counts[which], n, __ATOMIC_RELAXED);
    }

    bool is_sampling() const
    {
        return stream == card.streams[GNN_SAMPLING_STREAM];
    }

    template <class Result> bool launched(Result result)
    {
        count(is_sampling() ? GNN_SAMPLING_LAUNCHES : GNN_LAUNCHES);
        return check(result);
    }

    template <class T> void clear(T *array, int64_t n)
    {
        if (n) launched(cudaMemsetAsync(array, 0, n * sizeof(T), stream));
    }

    /* Between pinned and device memory. */
    void transfer(void *to, const void *from, size_t bytes, cudaMemcpyKind direction);
    void mark(int fence);
    void wait(int fence);
    /* Gives up when the card is interrupted, NCCL or a linked GPU fails, or it has waited for too long. */
    bool await(const Card &owner, int fence);
    /* Waits for all of the card's streams, and returns false if it is lost. */
    bool drain();
    /* Ends the call: "cuda:N: <deed> failed: ...", if it did. */
    gnn_status status(const char *deed, gnn_error *err) const;
};

/* The plugin links nothing of base/, so that nvcc alone can build it. */
__attribute__((format(printf, 3, 4))) gnn_status fail(gnn_error *err, gnn_status status, const char *format, ...);

using Op = void(Gpu &gpu, const gnn_call &c);

#define GNN_OP(name, gradient, tolerance) Op name##_forward, name##_backward;
#include "nn/ops.def"
#undef GNN_OP

void adam_step(Gpu &gpu, const gnn_adam_step &step);

#endif
