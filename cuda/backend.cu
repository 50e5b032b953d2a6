/* The plugin's entry point and its table: opening a GPU, memory, copies and fences. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <initializer_list>

#include "cuda/gpu.cuh"

extern "C" __attribute__((visibility("default"))) const gnn_backend *gnn_plugin_backend();

namespace
{

/* The plugin links nothing of base/, so that nvcc alone can build it. */
__attribute__((format(printf, 3, 4))) gnn_status fail(gnn_error *err, gnn_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return status;
}

/* Every entry passes through here, because the calling thread may be new, or last have used another GPU. */
Gpu &enter(gnn_device *d)
{
    Gpu &gpu = *static_cast<Gpu *>(d);
    gpu.failure = nullptr;
    gpu.check(cudaSetDevice(gpu.index));
    return gpu;
}

gnn_status leave(const Gpu &gpu, const char *deed, gnn_error *err)
{
    if (!gpu.failure) return GNN_OK;
    cudaGetLastError(); /* or else the next launch would report it again */
    return fail(err, GNN_EDEVICE, "cuda:%d: %s failed: %s", gpu.index, deed, gpu.failure);
}

gnn_status check_presence(int index, gnn_error *err)
{
    int n_gpus = 0, driver = 0;
    cudaError_t result = cudaGetDeviceCount(&n_gpus);
    cudaDriverGetVersion(&driver);
    if (!driver) return fail(err, GNN_EDEVICE, "no GPU: this machine has no NVIDIA driver");
    if (result == cudaErrorNoDevice) return fail(err, GNN_EDEVICE, "no GPU: the driver sees no NVIDIA device");
    if (result == cudaErrorInsufficientDriver)
        return fail(err, GNN_EDEVICE, "no GPU: the driver is for CUDA %d.%d, too old for a plugin built with CUDA %d",
                    driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    if (result != cudaSuccess) return fail(err, GNN_EDEVICE, "no GPU: %s", cudaGetErrorString(result));
    if (index < 0 || index >= n_gpus)
        return fail(err, GNN_EDEVICE, "no GPU cuda:%d: this machine has %d, numbered from 0", index, n_gpus);
    return GNN_OK;
}

__global__ void do_nothing(int /* unused */)
{
}

bool start_blas(Gpu &gpu, int architecture)
{
    size_t bytes = (architecture >= 9 ? 32 : 4) * GNN_MIB; /* NVIDIA's advice */
    /* In this order, since setting the stream resets the workspace. */
    return gpu.check(cudaMalloc(&gpu.blas_workspace, bytes)) && gpu.check(cublasCreate(&gpu.blas)) &&
           gpu.check(cublasSetStream(gpu.blas, gpu.compute)) &&
           gpu.check(cublasSetWorkspace(gpu.blas, gpu.blas_workspace, bytes));
}

void start(Gpu &gpu)
{
    cudaDeviceProp properties;
    if (!gpu.check(cudaGetDeviceProperties(&properties, gpu.index))) return;
    snprintf(gpu.name, sizeof gpu.name, "%.127s", properties.name);
    for (cudaStream_t *stream : {&gpu.compute, &gpu.copy})
        if (!gpu.check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking))) return;
    /* A waiting thread sleeps, and leaves its core to the samplers. */
    for (cudaEvent_t &fence : gpu.fences)
        if (!gpu.check(cudaEventCreateWithFlags(&fence, cudaEventDisableTiming | cudaEventBlockingSync))) return;
    /* A GPU too old for our code is refused now, while "auto" can still choose the CPU. */
    if (!gpu.check(LAUNCH(do_nothing, 1, 1, gpu.compute, 0))) return;
    if (gpu.check(cudaMalloc(&gpu.partials, n_partial_floats * sizeof(float)))) start_blas(gpu, properties.major);
}

/* Closing and releasing cannot report; a GPU that has failed also fails the next call that can. */
void drain(const Gpu &gpu)
{
    for (cudaStream_t stream : {gpu.compute, gpu.copy})
        if (stream) cudaStreamSynchronize(stream);
}

void close_gpu(gnn_device *d)
{
    Gpu &gpu = enter(d);
    drain(gpu);
    if (gpu.blas) cublasDestroy(gpu.blas);
    cudaFree(gpu.blas_workspace);
    cudaFree(gpu.partials);
    for (cudaEvent_t fence : gpu.fences)
        if (fence) cudaEventDestroy(fence);
    for (cudaStream_t stream : {gpu.compute, gpu.copy})
        if (stream) cudaStreamDestroy(stream);
    free(&gpu);
}

gnn_status open_gpu(int index, int /* n_threads */, gnn_device **out, gnn_error *err)
{
    *out = nullptr;
    gnn_status rc = check_presence(index, err);
    if (rc) return rc;
    Gpu *gpu = static_cast<Gpu *>(calloc(1, sizeof(Gpu)));
    if (!gpu) return fail(err, GNN_ENOMEM, "out of memory");
    gpu->backend = gnn_plugin_backend();
    gpu->index = index;
    start(enter(gpu));
    rc = leave(*gpu, "starting the GPU", err);
    if (rc) close_gpu(gpu);
    else *out = gpu;
    return rc;
}

gnn_status free_bytes(gnn_device *d, size_t *out, gnn_error *err)
{
    Gpu &gpu = enter(d);
    size_t total;
    gpu.check(cudaMemGetInfo(out, &total));
    return leave(gpu, "asking for its free memory", err);
}

gnn_status alloc(gnn_device *d, gnn_memory_kind kind, size_t bytes, gnn_buffer *out, gnn_error *err)
{
    Gpu &gpu = enter(d);
    bool pinned = kind == GNN_PINNED_MEMORY;
    void *data = nullptr;
    cudaError_t result = pinned ? cudaHostAlloc(&data, bytes, cudaHostAllocPortable) : cudaMalloc(&data, bytes);
    gpu.check(result);
    if (result == cudaSuccess) *out = {data, bytes};
    gnn_status rc = leave(gpu, "an allocation", err);
    if (result != cudaErrorMemoryAllocation) return rc;
    return fail(err, GNN_ENOMEM, "cuda:%d: out of %s memory, asking for %.1f MiB more", gpu.index,
                pinned ? "pinned host" : "GPU", double(bytes) / GNN_MIB);
}

void release(gnn_device *d, gnn_memory_kind kind, gnn_buffer *b)
{
    if (!b->data) return;
    drain(enter(d));
    if (kind == GNN_PINNED_MEMORY) cudaFreeHost(b->data);
    else cudaFree(b->data);
    *b = {};
}

cudaStream_t stream_of(const Gpu &gpu, gnn_stream s)
{
    return s == GNN_COPY_STREAM ? gpu.copy : gpu.compute;
}

template <cudaMemcpyKind direction>
gnn_status copy(gnn_device *d, gnn_stream s, void *to, const void *from, size_t bytes, gnn_error *err)
{
    Gpu &gpu = enter(d);
    if (bytes) gpu.check(cudaMemcpyAsync(to, from, bytes, direction, stream_of(gpu, s)));
    return leave(gpu, "a copy", err);
}

gnn_status mark(gnn_device *d, gnn_stream s, int fence, gnn_error *err)
{
    Gpu &gpu = enter(d);
    gpu.check(cudaEventRecord(gpu.fences[fence], stream_of(gpu, s)));
    return leave(gpu, "marking a fence", err);
}

gnn_status follow(gnn_device *d, gnn_stream s, int fence, gnn_error *err)
{
    Gpu &gpu = enter(d);
    gpu.check(cudaStreamWaitEvent(stream_of(gpu, s), gpu.fences[fence], 0));
    return leave(gpu, "following a fence", err);
}

gnn_status wait_for(gnn_device *d, int fence, gnn_error *err)
{
    Gpu &gpu = enter(d);
    gpu.check(cudaEventSynchronize(gpu.fences[fence]));
    return leave(gpu, "queued work", err);
}

template <auto op, class Arguments> gnn_status queue(gnn_device *d, const Arguments *arguments, gnn_error *err)
{
    Gpu &gpu = enter(d);
    op(gpu, *arguments);
    return leave(gpu, "launching a kernel", err);
}

gnn_backend make_table()
{
    gnn_backend b = {};
    b.abi = GNN_BACKEND_ABI;
    b.open = open_gpu;
    b.close = close_gpu;
    b.free_bytes = free_bytes;
    b.alloc = alloc;
    b.release = release;
    b.upload = copy<cudaMemcpyHostToDevice>;
    b.download = copy<cudaMemcpyDeviceToHost>;
    b.mark = mark;
    b.follow = follow;
    b.wait = wait_for;
    b.adam = queue<adam_step, gnn_adam_step>;
#define BACKWARD(name) queue<name##_backward, gnn_call>
#define FORWARD_ONLY(name) nullptr
#define GNN_OP(name, gradient, tolerance)                                                                              \
    b.forward[GNN_OP_##name] = queue<name##_forward, gnn_call>;                                                        \
    b.backward[GNN_OP_##name] = gradient(name);
#include "nn/ops.def"
#undef GNN_OP
    return b;
}

const gnn_backend table = make_table();

} // namespace

const gnn_backend *gnn_plugin_backend()
{
    return &table;
}
