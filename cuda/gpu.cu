/* What every call of the plugin may do: copy, wait, and report. */
#include "cuda/gpu.cuh"

#include <stdarg.h>
#include <stdio.h>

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
    check(cudaEventSynchronize(card.fences[fence]));
}

gnn_status Gpu::status(const char *deed, gnn_error *err) const
{
    if (!failure) return GNN_OK;
    cudaGetLastError(); /* or else the next launch would report it again */
    return fail(err, GNN_EDEVICE, "cuda:%d: %s failed: %s", card.index, deed, failure);
}
