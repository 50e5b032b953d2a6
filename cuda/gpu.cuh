/* cuda/ is the second back end of nn/device.h, built as a plugin so that the programs start without CUDA. The tests
 * also compile these files for a simulator; docs/cuda.md has the rules that this imposes.
 *
 * This header is the state of one GPU, and the ops as the host calls them. An op only queues work on the compute
 * stream: it never allocates or waits. No kernel uses atomics, so every sum has an order fixed by the shapes. */
#ifndef GNN_CUDA_GPU_CUH
#define GNN_CUDA_GPU_CUH

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "nn/device.h"

#ifndef LAUNCH /* The simulator brings its own. */
#define LAUNCH(kernel, grid, block, stream, ...) (kernel<<<grid, block, 0, stream>>>(__VA_ARGS__), cudaGetLastError())
#endif

constexpr int64_t n_partial_floats = 1 << 19;

struct Gpu : gnn_device {
    int index;
    cudaStream_t compute, copy;
    cudaEvent_t fences[GNN_N_FENCES];
    cublasHandle_t blas;
    void *blas_workspace;
    float *partials;     /* (n_partial_floats), between the two stages of a column sum */
    const char *failure; /* the first of the present call, so that ops need not stop at each step */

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

    void clear(float *array, int64_t n)
    {
        if (n) check(cudaMemsetAsync(array, 0, n * sizeof(float), compute));
    }
};

using Op = void(Gpu &gpu, const gnn_call &c);

#define GNN_OP(name, gradient, tolerance) Op name##_forward, name##_backward;
#include "nn/ops.def"
#undef GNN_OP

void adam_step(Gpu &gpu, const gnn_adam_step &step);

#endif
