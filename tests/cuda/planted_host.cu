/* Bugs in host code: pointers, devices, streams and cuBLAS. */
#include <cublas_v2.h>

#include <algorithm>
#include <thread>

#include "tests/cuda/planted.h"

static __global__ void twice(const int *in, int *out)
{
    out[threadIdx.x] = 2 * in[threadIdx.x];
}

static bool doubles(const Rig &r, const int *in)
{
    LAUNCH(twice, 1, n_items, r.stream, in, r.out);
    return r.out_is(0, 2);
}

static bool host_dereference(Rig &r, bool bug)
{
    return (bug ? r.in : r.host)[5] == 5;
}

static bool host_pointer_argument(Rig &r, bool bug)
{
    std::vector<int> pageable(r.host, r.host + n_items);
    return doubles(r, bug ? pageable.data() : r.in);
}

static bool use_after_free(Rig &r, bool bug)
{
    if (bug) cudaFree(r.in);
    return doubles(r, r.in);
}

static bool leak(Rig &r, bool bug)
{
    bool right = doubles(r, r.in);
    if (bug) r.in = nullptr;
    return right;
}

static bool thread_without_device(Rig &r, bool bug)
{
    bool right = false;
    std::thread([&] {
        if (!bug) cudaSetDevice(0);
        right = doubles(r, r.in);
    }).join();
    return right;
}

static bool memory_of_other_device(Rig &r, bool bug)
{
    cudaFree(r.out);
    cudaSetDevice(bug);
    cudaMalloc(&r.out, n_items * sizeof(int));
    cudaSetDevice(0);
    return doubles(r, r.in);
}

static bool stream_of_other_device(Rig &r, bool bug)
{
    cudaStreamDestroy(r.stream);
    cudaSetDevice(bug);
    cudaStreamCreateWithFlags(&r.stream, cudaStreamNonBlocking);
    cudaSetDevice(0);
    return doubles(r, r.in);
}

static bool event_of_other_device(Rig &r, bool bug)
{
    cudaEventDestroy(r.event);
    cudaSetDevice(bug);
    cudaEventCreateWithFlags(&r.event, cudaEventDisableTiming);
    cudaSetDevice(0);
    return cudaEventRecord(r.event, r.stream) == cudaSuccess;
}

static void order_streams(const Rig &r, cudaStream_t first, cudaStream_t second)
{
    cudaEventRecord(r.event, first);
    cudaStreamWaitEvent(second, r.event, 0);
}

static bool compute_before_upload(Rig &r, bool bug)
{
    std::fill_n(r.host, n_items, 4);
    r.upload(r.in, r.other_stream);
    if (!bug) order_streams(r, r.other_stream, r.stream);
    LAUNCH(twice, 1, n_items, r.stream, r.in, r.out);
    return r.out_is(8, 0);
}

static bool upload_over_input_in_use(Rig &r, bool bug)
{
    LAUNCH(twice, 1, n_items, r.stream, r.in, r.out);
    if (!bug) order_streams(r, r.stream, r.other_stream);
    std::fill_n(r.host, n_items, 4);
    r.upload(r.in, r.other_stream);
    cudaStreamSynchronize(r.other_stream);
    return r.out_is(0, 2);
}

static bool pinned_buffer_reused_early(Rig &r, bool bug)
{
    r.upload(r.in, r.stream);
    cudaEventRecord(r.event, r.stream);
    if (!bug) cudaEventSynchronize(r.event);
    std::fill_n(r.host, n_items, 4);
    return doubles(r, r.in);
}

static bool read_before_sync(Rig &r, bool bug)
{
    LAUNCH(twice, 1, n_items, r.stream, r.in, r.out);
    r.download(r.stream);
    while (!bug && cudaStreamQuery(r.stream) == cudaErrorNotReady) continue;
    return r.host[5] == 10;
}

/* Column-major: a transposed 3x2 matrix times a 3x1 one, into the two floats before out[c_end]. */
static bool multiplies(const Rig &r, int lda, int c_end, bool set_stream)
{
    const float a_and_b[] = {1, 2, 3, 4, 5, 6, 1, 10, 100}, one = 1, zero = 0;
    auto *host = reinterpret_cast<float *>(r.host), *in = reinterpret_cast<float *>(r.in);
    std::copy_n(a_and_b, 9, host);
    r.upload(r.in, r.stream);
    cublasHandle_t blas;
    cublasCreate(&blas);
    if (set_stream) cublasSetStream(blas, r.stream);
    float *c = reinterpret_cast<float *>(r.out) + c_end - 2;
    cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 1, 3, &one, in, lda, in + 6, 3, &zero, c, 2);
    r.download(r.stream);
    cublasDestroy(blas);
    return host[n_items - 2] == 321 && host[n_items - 1] == 654;
}

static bool gemm_leading_dimension(Rig &r, bool bug)
{
    return multiplies(r, bug ? 2 : 3, n_items, true);
}

static bool gemm_overrun(Rig &r, bool bug)
{
    return multiplies(r, 3, n_items + bug, true);
}

static bool gemm_without_stream(Rig &r, bool bug)
{
    return multiplies(r, 3, n_items, !bug);
}

std::vector<Scenario> host_scenarios()
{
    return {SCENARIO(host_dereference),
            SCENARIO(host_pointer_argument),
            SCENARIO(use_after_free),
            SCENARIO(leak),
            SCENARIO(thread_without_device),
            SCENARIO(memory_of_other_device),
            SCENARIO(stream_of_other_device),
            SCENARIO(event_of_other_device),
            SCENARIO(compute_before_upload),
            SCENARIO(upload_over_input_in_use),
            SCENARIO(pinned_buffer_reused_early),
            SCENARIO(read_before_sync),
            SCENARIO(gemm_leading_dimension),
            SCENARIO(gemm_overrun),
            SCENARIO(gemm_without_stream)};
}
