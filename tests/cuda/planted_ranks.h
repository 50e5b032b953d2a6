/* What the scenarios with several GPUs start from. */
#ifndef GNN_TESTS_CUDA_PLANTED_RANKS_H
#define GNN_TESTS_CUDA_PLANTED_RANKS_H

#include <nccl.h>

#include <functional>

#include "tests/cuda/planted.h"

constexpr int n_gpus = 4;
constexpr size_t float_bytes = n_items * sizeof(float);
constexpr float sum_of_gpus = 1 + 2 + 3 + 4;

struct Rank {
    int device;
    cudaStream_t stream, other_stream;
    cudaEvent_t event;
    float *host;     /* pinned */
    float *in, *out; /* `in` starts as device + 1 throughout, and `out` uninitialised */
    ncclComm_t comm; /* null unless connected */

    /* Makes the device current, as do the next four, which queue on `stream`. */
    const Rank &use() const;
    cudaError_t fill(float *array, float value) const;
    cudaError_t copy_by_kernel(float *to, const float *from) const;
    void follow(const Rank &other, cudaStream_t others_stream) const;
    /* Whether the array holds the value throughout, once `stream` has finished. */
    bool holds(const float *array, float value) const;
    ncclResult_t reduce(size_t count = n_items, ncclDataType_t type = ncclFloat) const;
    void abort();
};

/* Rank r is on device r % n_gpus. */
struct Ranks : std::vector<Rank> {
    explicit Ranks(int n = n_gpus);
    ~Ranks();
    ncclResult_t connect();
    /* Sums `in` into `out`, in one group. */
    ncclResult_t reduce() const;
    bool have_sum() const;
    bool on_threads(const std::function<bool(const Rank &)> &is_right) const;
};

/* Queries the stream until it is no longer busy, or a bounded number of times. */
cudaError_t poll_a_while(cudaStream_t stream);

#endif
