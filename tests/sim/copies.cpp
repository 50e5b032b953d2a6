/* Copies and fills. Host memory must be pinned: from pageable memory CUDA may silently wait for the stream. */
#include <string.h>

#include "tests/sim/checker.h"
#include "tests/sim/counts.h"
#include "tests/sim/memory.h"
#include "tests/sim/streams.h"

using namespace sim;

static void check_end(const char *name, const void *address, size_t bytes, bool on_host)
{
    if (!on_host) return check_device_range(name, current_device(), address, bytes);
    if (usable_range(name, current_device(), address, bytes).device != no_device)
        finding("%s: %p is not pinned memory", name, address);
}

static std::function<void()> copying(void *dst, const void *src, size_t bytes)
{
    if (overlap(dst, src, bytes)) finding("a copy overlaps itself");
    return [=] {
        check_copy(dst, src, bytes);
        memcpy(dst, src, bytes);
    };
}

static Count count_of(cudaMemcpyKind kind)
{
    switch (kind) {
    case cudaMemcpyHostToDevice: return Count::host_to_device_bytes;
    case cudaMemcpyDeviceToHost: return Count::device_to_host_bytes;
    case cudaMemcpyDeviceToDevice: return Count::device_to_device_bytes;
    default: finding("this kind of copy is not modelled");
    }
}

extern "C" cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, cudaMemcpyKind kind,
                                       cudaStream_t stream)
{
    ApiCall call;
    tally(current_device(), count_of(kind), count);
    check_end(__func__, dst, count, kind == cudaMemcpyDeviceToHost);
    check_end(__func__, src, count, kind == cudaMemcpyHostToDevice);
    enqueue(__func__, stream, copying(dst, src, count));
    return health(stream->device);
}

/* Needs no peer access, and the stream may be any device's. */
extern "C" cudaError_t cudaMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice, size_t count,
                                           cudaStream_t stream)
{
    ApiCall call;
    if (!exists(dstDevice) || !exists(srcDevice)) return refuse(cudaErrorInvalidDevice);
    check_device_range(__func__, dstDevice, dst, count);
    check_device_range(__func__, srcDevice, src, count);
    tally(alive(__func__, stream).device, Count::peer_copy_bytes, count);
    if (Work *work = append(__func__, *stream, copying(dst, src, count)))
        work->reach = only(dstDevice) | only(srcDevice);
    return health(stream->device);
}

extern "C" cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    ApiCall call;
    tally(current_device(), Count::memsets);
    check_end(__func__, devPtr, count, false);
    enqueue(__func__, stream, [=] {
        check_access(devPtr, count, Use::write);
        memset(devPtr, value, count);
    });
    return health(stream->device);
}
