/* Ranks on several GPUs, and the small steps that the scenarios are made of. */
#include "tests/cuda/planted_ranks.h"

#include <algorithm>
#include <thread>

static __global__ void fill_kernel(float *array, float value)
{
    array[threadIdx.x] = value;
}

static __global__ void copy_kernel(float *to, const float *from)
{
    to[threadIdx.x] = from[threadIdx.x];
}

const Rank &Rank::use() const
{
    cudaSetDevice(device);
    return *this;
}

cudaError_t Rank::fill(float *array, float value) const
{
    use();
    return LAUNCH(fill_kernel, 1, n_items, stream, array, value);
}

cudaError_t Rank::copy_by_kernel(float *to, const float *from) const
{
    use();
    return LAUNCH(copy_kernel, 1, n_items, stream, to, from);
}

void Rank::follow(const Rank &other, cudaStream_t others_stream) const
{
    cudaEventRecord(other.use().event, others_stream);
    cudaStreamWaitEvent(use().stream, other.event, 0);
}

bool Rank::holds(const float *array, float value) const
{
    cudaMemcpyAsync(host, array, float_bytes, cudaMemcpyDeviceToHost, use().stream);
    return cudaStreamSynchronize(stream) == cudaSuccess && std::count(host, host + n_items, value) == n_items;
}

ncclResult_t Rank::reduce(size_t count, ncclDataType_t type) const
{
    return ncclAllReduce(in, out, count, type, ncclSum, comm, stream);
}

void Rank::abort()
{
    ncclCommAbort(comm);
    comm = nullptr;
}

Ranks::Ranks(int n) : vector(n)
{
    for (int i = 0; i < n; i++) {
        Rank &r = at(i);
        r.device = i % n_gpus;
        int least, greatest;
        r.use();
        cudaDeviceGetStreamPriorityRange(&least, &greatest);
        cudaStreamCreateWithPriority(&r.stream, cudaStreamNonBlocking, least);
        cudaStreamCreateWithPriority(&r.other_stream, cudaStreamNonBlocking, greatest);
        cudaEventCreateWithFlags(&r.event, cudaEventDisableTiming);
        cudaHostAlloc(&r.host, float_bytes, cudaHostAllocPortable);
        cudaMalloc(&r.in, float_bytes);
        cudaMalloc(&r.out, float_bytes);
        r.fill(r.in, r.device + 1);
        cudaStreamSynchronize(r.stream);
    }
}

Ranks::~Ranks()
{
    for (const Rank &r : *this) ncclCommDestroy(r.comm);
    for (const Rank &r : *this) cudaStreamSynchronize(r.stream);
    for (const Rank &r : *this) {
        cudaFree(r.use().out);
        cudaFree(r.in);
        cudaFreeHost(r.host);
        cudaEventDestroy(r.event);
        cudaStreamDestroy(r.other_stream);
        cudaStreamDestroy(r.stream);
    }
    cudaSetDevice(0);
}

ncclResult_t Ranks::connect()
{
    std::vector<int> devices;
    for (const Rank &r : *this) devices.push_back(r.device);
    std::vector<ncclComm_t> comms(size());
    ncclResult_t result = ncclCommInitAll(comms.data(), int(size()), devices.data());
    for (size_t i = 0; i < size(); i++) at(i).comm = comms[i];
    return result;
}

ncclResult_t Ranks::reduce() const
{
    ncclGroupStart();
    for (const Rank &r : *this) r.reduce();
    return ncclGroupEnd();
}

bool Ranks::have_sum() const
{
    return std::all_of(begin(), end(), [](const Rank &r) { return r.holds(r.out, sum_of_gpus); });
}

bool Ranks::on_threads(const std::function<bool(const Rank &)> &is_right) const
{
    std::vector<char> right(size());
    std::vector<std::thread> threads(size());
    for (size_t i = 0; i < size(); i++) threads[i] = std::thread([&, i] { right[i] = is_right(at(i)); });
    for (std::thread &thread : threads) thread.join();
    return !std::count(right.begin(), right.end(), false);
}

cudaError_t poll_a_while(cudaStream_t stream)
{
    cudaError_t result = cudaErrorNotReady;
    for (int i = 0; i < 100 && result == cudaErrorNotReady; i++) result = cudaStreamQuery(stream);
    return result;
}
