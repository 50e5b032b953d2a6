/* Correct programs that look for the effect of one GNN_SIM_* setting. Each is right only if it sees that effect. */
#include <cublas_v2.h>
#include <stdio.h>
#include <stdlib.h>

#include <thread>

#include "tests/cuda/planted_ranks.h"

/* Prints a row of 0 and 1 for each device. */
static bool peer_table(Rig &, bool)
{
    for (int device = 0; device < n_gpus; device++) {
        cudaSetDevice(device);
        for (int peer = 0, can; peer < n_gpus; peer++) {
            cudaDeviceCanAccessPeer(&can, device, peer);
            if (cudaDeviceEnablePeerAccess(peer, 0) != (can ? cudaSuccess : cudaErrorInvalidDevice)) return false;
            printf("%d%s", can, peer == n_gpus - 1 ? "\n" : "");
        }
    }
    return cudaSetDevice(0) == cudaSuccess;
}

static bool refused_nccl(Rig &, bool)
{
    return Ranks().connect() == ncclSystemError;
}

/* The fifth allocation on device 1. */
static bool failed_allocation(Rig &, bool)
{
    Ranks r;
    r[1].use();
    bool right = true;
    for (cudaError_t expected : {cudaSuccess, cudaErrorMemoryAllocation, cudaSuccess}) {
        void *more;
        right &= cudaMalloc(&more, 1) == expected && cudaGetLastError() == expected;
        cudaFree(more);
    }
    return right;
}

/* Whether the streams are stuck until their communicators are aborted. */
static bool abort_frees(Ranks &r, std::initializer_list<int> ranks)
{
    bool right = true;
    for (int i : ranks) {
        right &= poll_a_while(r[i].stream) == cudaErrorNotReady;
        r[i].abort();
        right &= poll_a_while(r[i].stream) == cudaSuccess;
    }
    return right;
}

/* The second kernel on device 1. */
static bool failed_kernel(Rig &, bool)
{
    Ranks r;
    r.connect();
    bool right = r[1].fill(r[1].in, 7) == cudaSuccess && r.reduce() == ncclSuccess;
    cudaEventRecord(r[1].event, r[1].stream);
    cudaStreamWaitEvent(r[0].use().other_stream, r[1].event, 0);
    right &= cudaStreamSynchronize(r[0].other_stream) == cudaSuccess;

    void *more;
    for (cudaError_t result : {r[1].fill(r[1].in, 7), cudaGetLastError(), cudaMalloc(&more, 1),
                               cudaEventQuery(r[1].event), cudaStreamSynchronize(r[1].other_stream)})
        right &= result == cudaErrorIllegalAddress;
    return right && r[1].reduce() == ncclUnhandledCudaError && abort_frees(r, {0, 2, 3});
}

/* The second collective on device 1. */
static bool failed_collective(Rig &, bool)
{
    Ranks r;
    r.connect();
    ncclResult_t before, after;
    bool right = !r.reduce() && r.have_sum();
    ncclCommGetAsyncError(r[1].comm, &before);
    r.reduce();
    std::thread blocked([&] { cudaStreamSynchronize(r[3].stream); });
    poll_a_while(r[0].stream);
    ncclCommGetAsyncError(r[1].comm, &after);
    right &= abort_frees(r, {0, 1, 2, 3});
    blocked.join();
    return right && before == ncclSuccess && after == ncclSystemError;
}

/* The second kernel on device 1. Exits, since nothing on that device can be freed. */
static bool wedged_kernel(Rig &, bool)
{
    Ranks r;
    r[1].fill(r[1].in, 7);
    std::thread([&] {
        cudaStreamSynchronize(r[1].stream);
        abort();
    }).detach();
    std::this_thread::sleep_for(std::chrono::milliseconds(1300)); /* longer than the test's GNN_SIM_PATIENCE */
    exit(poll_a_while(r[1].stream) == cudaErrorNotReady && r[0].holds(r[0].in, 1) ? 0 : 1);
}

/* A different amount of each kind of work, on device 1. */
static bool counted_work(Rig &, bool)
{
    Ranks ranks;
    const Rank &r = ranks[1].use();
    const float one = 1, zero = 0;
    cublasHandle_t blas;
    cublasCreate(&blas);
    cublasSetStream(blas, r.stream);
    for (int i = 0; i < 5; i++)
        cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, r.in, 1, r.in, 1, &zero, r.out, 1);
    cublasDestroy(blas);
    for (int i = 0; i < 4; i++) cudaMemsetAsync(r.out, 0, 1, r.stream);
    cudaMemcpyAsync(r.out, r.host, 10, cudaMemcpyHostToDevice, r.stream);
    cudaMemcpyAsync(r.out, r.in, 20, cudaMemcpyDeviceToDevice, r.stream);
    cudaMemcpyPeerAsync(r.out, 1, ranks[2].in, 2, 30, r.stream);
    return !ranks.connect() && !ranks.reduce() && !ranks.reduce() && ranks.have_sum();
}

std::vector<Scenario> setting_scenarios()
{
    return {SCENARIO(peer_table),        SCENARIO(refused_nccl),  SCENARIO(failed_allocation), SCENARIO(failed_kernel),
            SCENARIO(failed_collective), SCENARIO(wedged_kernel), SCENARIO(counted_work)};
}
