/* The runtime's calls for streams and events. Priorities are accepted and ignored: they promise no order. */
#include "tests/sim/streams.h"

#include <string.h>

#include "tests/sim/counts.h"

using namespace sim;

struct CUevent_st {
    int device;
    bool is_timed;
    bool destroyed = false;
    Mark end = {}; /* Never recorded: already reached. */
};

/* Events outlive their destruction, so that a late use is recognised. */
static auto &events = *new std::deque<CUevent_st>;

Work *sim::enqueue(const char *name, cudaStream_t stream, std::function<void()> run)
{
    CUstream_st &s = alive(name, stream);
    if (s.device != current_device())
        finding("%s: wrong device: a stream of device %d is used on device %d", name, s.device, current_device());
    if (!strncmp(name, "cublas", strlen("cublas"))) tally(s.device, Count::cublas_calls);
    return append(name, s, std::move(run));
}

template <class Handle> static cudaError_t synchronize(const char *user, Handle *handle)
{
    ApiCall call;
    wait_for(alive(user, handle).end);
    return health(handle->device);
}

template <class Handle> static cudaError_t query(const char *user, Handle *handle)
{
    ApiCall call;
    return poll(alive(user, handle).end) ? health(handle->device) : cudaErrorNotReady;
}

/* As in CUDA, the work that is queued still runs. */
template <class Handle> static cudaError_t destroy(const char *user, Handle *handle, Resource kind)
{
    ApiCall call;
    alive(user, handle).destroyed = true;
    released(kind);
    return health(handle->device);
}

extern "C" cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    if (leastPriority) *leastPriority = 0;
    if (greatestPriority) *greatestPriority = -5;
    return health(current_device());
}

extern "C" cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int /* priority */)
{
    ApiCall call;
    if (flags != cudaStreamNonBlocking) finding("only non-blocking streams are modelled");
    if (cudaError_t error = health(current_device())) return error;
    *pStream = &new_stream(current_device());
    acquired(Resource::stream);
    return cudaSuccess;
}

extern "C" cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    return cudaStreamCreateWithPriority(pStream, flags, 0);
}

extern "C" cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return destroy(__func__, stream, Resource::stream);
}

extern "C" cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return synchronize(__func__, stream);
}

extern "C" cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return query(__func__, stream);
}

extern "C" cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /* flags */)
{
    ApiCall call;
    const CUevent_st &e = alive(__func__, event);
    if (Work *work = enqueue(__func__, stream, nullptr)) work->awaited = e.end;
    return health(stream->device);
}

extern "C" cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    ApiCall call;
    if (flags & ~(cudaEventDisableTiming | cudaEventBlockingSync)) finding("event flags %u are not modelled", flags);
    if (cudaError_t error = health(current_device())) return error;
    *event = &events.emplace_back(CUevent_st{current_device(), !(flags & cudaEventDisableTiming)});
    acquired(Resource::event);
    return cudaSuccess;
}

extern "C" cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

extern "C" cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return destroy(__func__, event, Resource::event);
}

extern "C" cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    ApiCall call;
    const Work *work = enqueue(__func__, stream, nullptr);
    if (alive(__func__, event).device != stream->device)
        finding("wrong device: an event of device %d is recorded on device %d", event->device, stream->device);
    if (work) event->end = work->end;
    return health(stream->device);
}

extern "C" cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return synchronize(__func__, event);
}

extern "C" cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return query(__func__, event);
}

extern "C" cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    ApiCall call;
    if (alive(__func__, start).device != alive(__func__, end).device) finding("%s: events of two devices", __func__);
    if (cudaError_t error = health(end->device)) return error;
    for (const CUevent_st *e : {start, end})
        if (!e->is_timed || !e->end.clock) finding("%s: an event without timing, or never recorded", __func__);
    if (!poll(start->end) || !poll(end->end)) return cudaErrorNotReady;
    *ms = 1; /* The simulator has no time. */
    return cudaSuccess;
}
