/* What every call of the plugin may do: copy, wait, and report. */
#include "cuda/gpu.cuh"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cuda/link.cuh"

namespace
{

constexpr double default_timeout_seconds = 300, busy_seconds = 1e-3;
constexpr int nap_microseconds = 50;
const char *const interruption = "it was interrupted";

double seconds()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return double(now.tv_sec) + 1e-9 * double(now.tv_nsec);
}

double timeout_seconds()
{
    const char *text = getenv("GNN_GPU_TIMEOUT");
    double asked = text ? strtod(text, nullptr) : 0;
    return asked > 0 ? asked : default_timeout_seconds;
}

} // namespace

gnn_status fail(gnn_error *err, gnn_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return status;
}

void Gpu::transfer(void *to, const void *from, size_t bytes, cudaMemcpyKind direction)
{
    count(direction == cudaMemcpyHostToDevice ? GNN_UPLOAD_BYTES : GNN_DOWNLOAD_BYTES, int64_t(bytes));
    if (bytes) check(cudaMemcpyAsync(to, from, bytes, direction, stream));
}

void Gpu::mark(int fence)
{
    check(cudaEventRecord(card.fences[fence], stream));
}

void Gpu::wait(int fence)
{
    count(is_sampling() ? GNN_SAMPLING_WAITS : GNN_WAITS);
    await(card.fences[fence]);
}

/* It polls, since nothing could wake a thread that is blocked in the driver. */
bool Gpu::await(cudaEvent_t event)
{
    double started = seconds(), limit = timeout_seconds();
    while (!failure) {
        cudaError_t result = cudaEventQuery(event);
        if (result != cudaErrorNotReady) return check(result);
        cudaGetLastError();
        double waited = seconds() - started;
        if (__atomic_load_n(&card.interrupted, __ATOMIC_RELAXED)) failure = interruption;
        else if (waited > limit) failure = "the GPU did not answer in time (GNN_GPU_TIMEOUT sets the seconds)";
        else failure = link_failure(card);
        if (waited < busy_seconds) sched_yield();
        else usleep(nap_microseconds);
    }
    return false;
}

gnn_status Gpu::status(const char *deed, gnn_error *err) const
{
    if (!failure) return GNN_OK;
    cudaGetLastError(); /* or else the next launch would report it again */
    return fail(err, failure == interruption ? GNN_ESTOPPED : GNN_EDEVICE, "cuda:%d: %s failed: %s", card.index, deed,
                failure);
}
