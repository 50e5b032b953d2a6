/* Streams and events. While the host waits, GNN_SIM_ORDER picks what runs next: only what the wait needs (forward),
 * the newest item that can run (reverse), or any item that can (random). */
#include "tests/sim/streams.h"

#include <algorithm>
#include <deque>

#include "tests/sim/machine.h"
#include "tests/sim/memory.h"

using namespace sim;

struct CUstream_st {
    uint32_t index;
    int device;
    bool destroyed = false;
    uint32_t n_done = 0;
    std::deque<Work> queue = {};
    Clock clock = {}; /* of the newest item */

    Point end() const
    {
        return {index, uint32_t(n_done + queue.size())};
    }
};

struct CUevent_st {
    int device;
    bool destroyed = false;
    Point point = {}; /* Never recorded: already reached. */
    Clock clock = {};
};

namespace sim
{

/* Handles outlive their destruction, so that a late use is recognised. */
static auto &streams = *new std::deque<CUstream_st>;
static auto &events = *new std::deque<CUevent_st>;
static auto &host_clock = *new Clock;
static const Work *running;

template <class Handle> static Handle &alive(const char *user, Handle *handle)
{
    if (!handle) finding("%s: the default stream, or a null event", user);
    if (handle->destroyed) finding("%s: a destroyed stream or event", user);
    return *handle;
}

static void join(Clock &clock, const Clock &other)
{
    clock.resize(std::max(clock.size(), other.size()));
    for (size_t i = 0; i < other.size(); i++) clock[i] = std::max(clock[i], other[i]);
}

static bool reached(Point p)
{
    return !p.n || streams[p.stream].n_done >= p.n;
}

static CUstream_st &next_stream(Point goal)
{
    if (settings().order == Order::forward) {
        while (!reached(streams[goal.stream].queue.front().awaited)) goal = streams[goal.stream].queue.front().awaited;
        return streams[goal.stream];
    }
    std::vector<CUstream_st *> ready;
    for (CUstream_st &s : streams)
        if (!s.queue.empty() && reached(s.queue.front().awaited)) ready.push_back(&s);
    if (settings().order == Order::random) return *ready[random_below(ready.size())];
    return **std::max_element(ready.begin(), ready.end(),
                              [](auto *a, auto *b) { return a->queue.front().id < b->queue.front().id; });
}

static void step_towards(Point goal)
{
    CUstream_st &s = next_stream(goal);
    running = &s.queue.front();
    if (running->run) {
        expose_memory(s.device);
        running->run();
    }
    running = nullptr;
    s.queue.pop_front();
    s.n_done++;
}

static void wait_for(Point goal, const Clock &clock)
{
    while (!reached(goal)) step_towards(goal);
    join(host_clock, clock);
}

static cudaError_t poll(Point goal, const Clock &clock)
{
    if (!reached(goal)) step_towards(goal);
    if (!reached(goal)) return cudaErrorNotReady;
    join(host_clock, clock);
    return cudaSuccess;
}

void enqueue(const char *name, cudaStream_t stream, std::function<void()> run)
{
    static uint32_t n_submitted;
    CUstream_st &s = alive(name, stream);
    if (s.device != current_device())
        finding("%s: wrong device: a stream of device %d is used on device %d", name, s.device, current_device());
    join(s.clock, host_clock);
    Point end = {s.index, ++s.clock[s.index]};
    s.queue.push_back({name, s.device, ++n_submitted, end, {}, s.clock, std::move(run)});
}

void finish_stream(cudaStream_t stream)
{
    wait_for(stream->end(), stream->clock);
}

void finish_device(int device)
{
    for (CUstream_st &s : streams)
        if (s.device == device) finish_stream(&s);
}

const Work *running_work()
{
    return running;
}

} // namespace sim

extern "C" cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    ApiCall call;
    if (flags != cudaStreamNonBlocking) finding("only non-blocking streams are modelled");
    *pStream = &streams.emplace_back(CUstream_st{uint32_t(streams.size()), current_device()});
    (*pStream)->clock.resize(streams.size());
    acquired(Resource::stream);
    return cudaSuccess;
}

/* As in CUDA, the work that is queued still runs. */
extern "C" cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    ApiCall call;
    alive(__func__, stream).destroyed = true;
    released(Resource::stream);
    return cudaSuccess;
}

extern "C" cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    ApiCall call;
    finish_stream(&alive(__func__, stream));
    return cudaSuccess;
}

extern "C" cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    ApiCall call;
    const CUstream_st &s = alive(__func__, stream);
    return poll(s.end(), s.clock);
}

extern "C" cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /* flags */)
{
    ApiCall call;
    enqueue(__func__, stream, nullptr);
    stream->queue.back().awaited = alive(__func__, event).point;
    join(stream->clock, event->clock);
    return cudaSuccess;
}

extern "C" cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    ApiCall call;
    if (!(flags & cudaEventDisableTiming)) finding("events with timing are not modelled");
    *event = &events.emplace_back(CUevent_st{current_device()});
    acquired(Resource::event);
    return cudaSuccess;
}

extern "C" cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    ApiCall call;
    alive(__func__, event).destroyed = true;
    released(Resource::event);
    return cudaSuccess;
}

extern "C" cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    ApiCall call;
    enqueue(__func__, stream, nullptr);
    if (alive(__func__, event).device != stream->device)
        finding("wrong device: an event of device %d is recorded on device %d", event->device, stream->device);
    event->point = stream->end();
    event->clock = stream->clock;
    return cudaSuccess;
}

extern "C" cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    ApiCall call;
    const CUevent_st &e = alive(__func__, event);
    wait_for(e.point, e.clock);
    return cudaSuccess;
}
