/* Copies and fills. Host memory must be pinned: from pageable memory CUDA may silently wait for the stream. */
#include <string.h>

#include "tests/sim/checker.h"
#include "tests/sim/machine.h"
#include "tests/sim/memory.h"
#include "tests/sim/streams.h"

using namespace sim;

static void check_end(const char *name, const void *address, size_t bytes, bool on_host)
{
    bool pinned = usable_range(name, current_device(), address, bytes).device == no_device;
    if (pinned != on_host) finding("%s: %p is not %s memory", name, address, on_host ? "pinned" : "device");
}

extern "C" cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, cudaMemcpyKind kind,
                                       cudaStream_t stream)
{
    ApiCall call;
    if (kind == cudaMemcpyDefault || kind == cudaMemcpyHostToHost) finding("this kind of copy is not modelled");
    check_end(__func__, dst, count, kind == cudaMemcpyDeviceToHost);
    check_end(__func__, src, count, kind == cudaMemcpyHostToDevice);
    if (size_t(dst) < size_t(src) + count && size_t(src) < size_t(dst) + count) finding("a copy overlaps itself");
    enqueue(__func__, stream, [=] {
        check_copy(dst, src, count);
        memcpy(dst, src, count);
    });
    return cudaSuccess;
}

extern "C" cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    ApiCall call;
    check_end(__func__, devPtr, count, false);
    enqueue(__func__, stream, [=] {
        check_access(devPtr, count, Use::write);
        memset(devPtr, value, count);
    });
    return cudaSuccess;
}
