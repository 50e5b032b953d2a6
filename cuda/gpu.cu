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

constexpr double default_timeout_seconds = 300, grace_seconds = 2, busy_seconds = 1e-3, suspect_seconds = 0.1;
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

/* Waits poll, since nothing could wake a thread that is blocked in the driver. */
struct Polling {
    double started = seconds(), limit = timeout_seconds();

    double waited() const
    {
        return seconds() - started;
    }

    void pause() const
    {
        if (waited() < busy_seconds) sched_yield();
        else usleep(nap_microseconds);
    }
};

bool is_set(const bool &flag)
{
    return __atomic_load_n(&flag, __ATOMIC_RELAXED);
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
    await(card, fence);
}

bool Gpu::await(const Card &owner, int fence)
{
    for (Polling polling; !failure; polling.pause()) {
        cudaError_t result = cudaEventQuery(owner.fences[fence]);
        if (result == cudaSuccess) return true;
        cudaGetLastError();
        if (result != cudaErrorNotReady) failure = cudaGetErrorString(result), culprit = owner.index;
        else if (is_set(card.interrupted)) failure = interruption;
        else if (polling.waited() >= polling.limit) {
            failure = "it, or a GPU that it waits for, did not answer in time (GNN_GPU_TIMEOUT sets the seconds)";
            __atomic_store_n(&card.lost, true, __ATOMIC_RELAXED);
        } else if (polling.waited() > suspect_seconds) check_link(*this);
    }
    return false;
}

bool Gpu::drain()
{
    Polling polling;
    for (cudaStream_t s : card.streams)
        for (; s && !is_set(card.lost) && cudaStreamQuery(s) == cudaErrorNotReady; polling.pause())
            if (polling.waited() > (is_set(card.interrupted) ? grace_seconds : polling.limit))
                __atomic_store_n(&card.lost, true, __ATOMIC_RELAXED);
    cudaGetLastError();
    return !is_set(card.lost);
}

gnn_status Gpu::status(const char *deed, gnn_error *err) const
{
    if (!failure) return GNN_OK;
    cudaGetLastError(); /* or else the next launch would report it again */
    return fail(err, failure == interruption ? GNN_ESTOPPED : GNN_EDEVICE, "cuda:%d: %s failed: %s", culprit, deed,
                failure);
}
