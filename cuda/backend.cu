/* The plugin's entry point and its table: opening a GPU, memory, copies and fences. */
#include <stdio.h>
#include <stdlib.h>

#include <nvtx3/nvToolsExt.h>

#include "cuda/exchange.cuh"
#include "cuda/link.cuh"
#include "cuda/sampling.cuh"

extern "C" __attribute__((visibility("default"))) const gnn_backend *gnn_plugin_backend();

namespace
{

int count_gpus()
{
    int n_gpus = 0;
    return cudaGetDeviceCount(&n_gpus) == cudaSuccess ? n_gpus : 0;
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
    Card &card = gpu.card;
    size_t bytes = (architecture >= 9 ? 32 : 4) * GNN_MIB; /* NVIDIA's advice */
    /* In this order, since setting the stream resets the workspace. */
    return gpu.check(cudaMalloc(&card.blas_workspace, bytes)) && gpu.check(cublasCreate(&card.blas)) &&
           gpu.check(cublasSetStream(card.blas, gpu.stream)) &&
           gpu.check(cublasSetWorkspace(card.blas, card.blas_workspace, bytes));
}

void start(Gpu &gpu)
{
    Card &card = gpu.card;
    cudaDeviceProp properties;
    if (!gpu.check(cudaGetDeviceProperties(&properties, card.index))) return;
    snprintf(card.name, sizeof card.name, "%.127s", properties.name);
    /* Sampling's and NCCL's short kernels go first, because a thread or the other GPUs are waiting for them. */
    int low = 0, high = 0;
    gpu.check(cudaDeviceGetStreamPriorityRange(&low, &high));
    for (int s = 0; s < GNN_N_STREAMS; s++) {
        int priority = s == GNN_COMPUTE_STREAM ? low : high;
        if (!gpu.check(cudaStreamCreateWithPriority(&card.streams[s], cudaStreamNonBlocking, priority))) return;
    }
    gpu.stream = card.streams[GNN_COMPUTE_STREAM];
    for (cudaEvent_t &fence : card.fences)
        if (!gpu.check(cudaEventCreateWithFlags(&fence, cudaEventDisableTiming))) return;
    /* A GPU too old for our code is refused now, while "auto" can still choose the CPU. */
    if (!LAUNCH_ON(gpu, do_nothing, 1, 1, 0)) return;
    if (!gpu.check(cudaMalloc(&card.partials, n_partial_floats * sizeof(float)))) return;
    gpu.clear(card.partials, n_partial_floats); /* for the tickets of sweep.cuh */
    start_blas(gpu, properties.major);
}

/* Closing and releasing cannot report; a GPU that has failed also fails the next call that can. */
void drain(gnn_device *d)
{
    Gpu gpu(d);
    Lull lull(gpu);
    gpu.drain();
}

void close_gpu(gnn_device *d)
{
    Gpu gpu(d);
    Card &card = gpu.card;
    if (!gpu.drain()) return free(&card);
    if (card.blas) cublasDestroy(card.blas);
    cudaFree(card.blas_workspace);
    cudaFree(card.partials);
    for (cudaEvent_t fence : card.fences)
        if (fence) cudaEventDestroy(fence);
    for (cudaStream_t stream : card.streams)
        if (stream) cudaStreamDestroy(stream);
    cudaGetLastError(); /* or else the next GPU that this thread opens would be blamed */
    free(&card);
}

gnn_status open_gpu(int index, int /* n_threads */, gnn_device **out, gnn_error *err)
{
    *out = nullptr;
    gnn_status rc = check_presence(index, err);
    if (rc) return rc;
    Card *card = static_cast<Card *>(calloc(1, sizeof(Card)));
    if (!card) return fail(err, GNN_ENOMEM, "out of memory");
    card->backend = gnn_plugin_backend();
    card->index = index;
    Gpu gpu(card);
    start(gpu);
    rc = gpu.status("starting the GPU", err);
    if (rc) close_gpu(card);
    else *out = card;
    return rc;
}

gnn_status free_bytes(gnn_device *d, size_t *out, gnn_error *err)
{
    Gpu gpu(d);
    size_t total;
    gpu.check(cudaMemGetInfo(out, &total));
    return gpu.status("asking for its free memory", err);
}

gnn_status alloc(gnn_device *d, gnn_memory_kind kind, size_t bytes, gnn_buffer *out, gnn_error *err)
{
    Gpu gpu(d);
    bool pinned = kind == GNN_PINNED_MEMORY;
    Lull lull(gpu);
    if (gpu.failure) return gpu.status("queued work", err);
    void *data = nullptr;
    cudaError_t result = pinned ? cudaHostAlloc(&data, bytes, cudaHostAllocPortable) : cudaMalloc(&data, bytes);
    gpu.check(result);
    gpu.count(GNN_ALLOCATIONS);
    if (result == cudaSuccess) *out = {data, bytes};
    gnn_status rc = gpu.status("an allocation", err);
    if (result != cudaErrorMemoryAllocation) return rc;
    return fail(
        err, GNN_ENOMEM,
        "cuda:%d: out of %s memory, asking for %.1f MiB more; lower --batch-size, --fanout, --hidden or --gpu-cache",
        d->index, pinned ? "pinned host" : "GPU", double(bytes) / GNN_MIB);
}

void release(gnn_device *d, gnn_memory_kind kind, gnn_buffer *b)
{
    if (!b->data) return;
    Gpu gpu(d);
    Lull lull(gpu);
    if (gpu.drain()) (void)(kind == GNN_PINNED_MEMORY ? cudaFreeHost(b->data) : cudaFree(b->data));
    cudaGetLastError();
    *b = {};
}

template <cudaMemcpyKind direction>
gnn_status transfer(gnn_device *d, gnn_stream s, void *to, const void *from, size_t bytes, gnn_error *err)
{
    Gpu gpu(d, s);
    gpu.transfer(to, from, bytes, direction);
    return gpu.status("a copy", err);
}

gnn_status copy(gnn_device *d, gnn_stream s, void *to, const gnn_device *owner, const void *from, size_t bytes,
                gnn_error *err)
{
    Gpu gpu(d, s);
    if (bytes) gpu.check(cudaMemcpyPeerAsync(to, d->index, from, owner->index, bytes, gpu.stream));
    return gpu.status("a copy", err);
}

bool reach(gnn_device *d, const gnn_device *peer)
{
    if (peer->index == d->index) return true;
    Gpu gpu(d);
    int possible = 0;
    gpu.check(cudaDeviceCanAccessPeer(&possible, d->index, peer->index));
    cudaError_t result = possible ? cudaDeviceEnablePeerAccess(peer->index, 0) : cudaErrorPeerAccessUnsupported;
    cudaGetLastError();
    return result == cudaSuccess || result == cudaErrorPeerAccessAlreadyEnabled;
}

gnn_status mark(gnn_device *d, gnn_stream s, int fence, gnn_error *err)
{
    Gpu gpu(d, s);
    gpu.mark(fence);
    return gpu.status("marking a fence", err);
}

gnn_status follow(gnn_device *d, gnn_stream s, const gnn_device *owner, int fence, gnn_error *err)
{
    Gpu gpu(d, s);
    gpu.check(cudaStreamWaitEvent(gpu.stream, static_cast<const Card *>(owner)->fences[fence], 0));
    return gpu.status("following a fence", err);
}

gnn_status wait_for(gnn_device *d, int fence, gnn_error *err)
{
    Gpu gpu(d);
    gpu.wait(fence);
    return gpu.status("queued work", err);
}

void annotate(const char *name)
{
    if (name) nvtxRangePushA(name);
    else nvtxRangePop();
}

template <auto op, class Arguments> gnn_status queue(gnn_device *d, const Arguments *arguments, gnn_error *err)
{
    Gpu gpu(d);
    op(gpu, *arguments);
    return gpu.status("launching a kernel", err);
}

gnn_backend make_table()
{
    gnn_backend b = {};
    b.abi = GNN_BACKEND_ABI;
    b.count = count_gpus;
    b.open = open_gpu;
    b.close = close_gpu;
    b.free_bytes = free_bytes;
    b.alloc = alloc;
    b.release = release;
    b.upload = transfer<cudaMemcpyHostToDevice>;
    b.download = transfer<cudaMemcpyDeviceToHost>;
    b.copy = copy;
    b.mark = mark;
    b.follow = follow;
    b.wait = wait_for;
    b.drain = drain;
    b.annotate = annotate;
    b.add = add_arrays;
    b.reach = reach;
    b.locate = locate_rows;
    b.link = link_gpus;
    b.draw_link_id = draw_link_id;
    b.unlink = unlink_gpus;
    b.all_reduce = all_reduce;
    b.exchange = exchange_rows;
    b.adam = queue<adam_step, gnn_adam_step>;
    b.sampling = &gpu_sampling;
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
