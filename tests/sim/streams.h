/* How the API's calls put work on a stream. */
#ifndef GNN_SIM_STREAMS_H
#define GNN_SIM_STREAMS_H

#include "tests/sim/schedule.h"

namespace sim
{

/* The stream or event behind a handle, which must be neither null nor destroyed. */
template <class Handle> Handle &alive(const char *user, Handle *handle)
{
    if (!handle) finding("%s: the default stream, or a null event", user);
    if (handle->destroyed) finding("%s: a destroyed stream or event", user);
    return *handle;
}

/* Like append, for a stream that must be a live one of the calling thread's device. An item whose name starts with
 * "cublas" counts as a cuBLAS call. */
Work *enqueue(const char *name, cudaStream_t stream, std::function<void()> run);

} // namespace sim

#endif
