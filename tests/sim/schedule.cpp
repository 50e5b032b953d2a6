/* While the host waits, GNN_SIM_ORDER picks what runs next: only what the wait needs (forward), the newest item that
 * can run (reverse), or any item that can (random). */
#include "tests/sim/schedule.h"

#include <algorithm>

#include "tests/sim/checker.h"
#include "tests/sim/counts.h"
#include "tests/sim/faults.h"
#include "tests/sim/memory.h"

namespace sim
{

constexpr int items_per_poll = 8;

/* Streams outlive their destruction, so that a late use is recognised. */
static auto &streams = *new std::deque<CUstream_st>;
static auto &host_clock = *new Clock;
__attribute__((tls_model("initial-exec"))) static thread_local const Work *running;

void Clock::join(Point p)
{
    if (n_items.size() <= p.stream) n_items.resize(p.stream + 1);
    n_items[p.stream] = std::max(n_items[p.stream], p.n);
}

void Clock::join(const Clock &other)
{
    for (uint32_t i = other.n_items.size(); i--;) join(Point{i, other.n_items[i]});
}

CUstream_st &new_stream(int device)
{
    return streams.emplace_back(CUstream_st{uint32_t(streams.size()), device});
}

Work *append(const char *name, CUstream_st &stream, std::function<void()> run)
{
    static uint32_t n_submitted;
    if (has_failed(stream.device)) return nullptr;
    stream.end = {{stream.index, stream.end.point.n + 1}, std::make_shared<Clock>(host_clock)};
    Work &work = stream.queue.emplace_back();
    work.name = name;
    work.device = stream.device;
    work.reach = only(stream.device);
    work.id = ++n_submitted;
    work.end = stream.end;
    work.run = std::move(run);
    announce_change();
    return &work;
}

bool reached(Point p)
{
    return !p.n || streams[p.stream].n_done >= p.n;
}

bool host_knows(Point p)
{
    return host_clock.follows(p);
}

static void drop(Work &work)
{
    if (work.meeting && !work.meeting->held) work.meeting->cancelled = true;
    work.meeting = nullptr;
    work.run = nullptr;
}

void withdraw(Point seat)
{
    if (reached(seat)) return;
    stop_checker();
    CUstream_st &s = streams[seat.stream];
    drop(s.queue[seat.n - s.n_done - 1]);
    announce_change();
}

static bool has_arrived(Point seat)
{
    return seat.n && reached({seat.stream, seat.n - 1});
}

static bool can_run(const CUstream_st &s)
{
    if (s.queue.empty()) return false;
    const Work &work = s.queue.front();
    if (work.endless || !reached(work.awaited.point)) return false;
    const Meeting *m = work.meeting.get();
    return !m || m->held || (!m->cancelled && std::all_of(m->seats.begin(), m->seats.end(), has_arrived));
}

/* A stream that can run and that the goal depends on, or null. */
static CUstream_st *needed_for(Point goal, std::vector<bool> &visited)
{
    if (reached(goal) || visited[goal.stream]) return nullptr;
    visited[goal.stream] = true;
    CUstream_st &s = streams[goal.stream];
    if (can_run(s)) return &s;
    const Work &work = s.queue.front();
    if (!work.meeting) return needed_for(work.awaited.point, visited);
    for (Point seat : work.meeting->seats)
        if (CUstream_st *found = seat.n ? needed_for({seat.stream, seat.n - 1}, visited) : nullptr) return found;
    return nullptr;
}

static CUstream_st *next_stream(Point goal)
{
    if (settings().order == Order::forward) {
        std::vector<bool> visited(streams.size());
        return needed_for(goal, visited);
    }
    std::vector<CUstream_st *> ready;
    for (CUstream_st &s : streams)
        if (can_run(s)) ready.push_back(&s);
    if (ready.empty()) return nullptr;
    if (settings().order == Order::random) return ready[random_below(ready.size())];
    return *std::max_element(ready.begin(), ready.end(),
                             [](auto *a, auto *b) { return a->queue.front().id < b->queue.front().id; });
}

/* Runs one part of the stream's first item. */
static void execute(CUstream_st &s, const std::function<void()> &part)
{
    const Work &work = s.queue.front();
    work.end.clock->join(s.clock);
    if (work.awaited.clock) work.end.clock->join(*work.awaited.clock);
    if (!part) return;
    handle_faults();
    hide_memory_beyond(work.reach);
    running = &work;
    part();
    running = nullptr;
}

/* Each partner ends after all have begun, but not after any other has ended. */
static void hold(Meeting &meeting)
{
    Clock before_all;
    for (Point seat : meeting.seats) {
        CUstream_st &s = streams[seat.stream];
        execute(s, s.queue.front().arrive);
        before_all.join(*s.queue.front().end.clock);
    }
    for (Point seat : meeting.seats) streams[seat.stream].queue.front().end.clock->join(before_all);
    meeting.held = true;
}

static void complete_first(CUstream_st &s)
{
    const Work &work = s.queue.front();
    execute(s, work.run);
    work.end.clock->join(work.end.point);
    s.clock = *work.end.clock;
    s.queue.pop_front();
    s.n_done++;
}

static void drop_queues(int device)
{
    stop_checker();
    for (CUstream_st &s : streams)
        while (s.device == device && !s.queue.empty()) {
            drop(s.queue.front());
            complete_first(s);
        }
}

/* False if nothing can run. */
static bool step_towards(Point goal)
{
    CUstream_st *s = next_stream(goal);
    if (!s) return false;
    Meeting *meeting = s->queue.front().meeting.get();
    if (meeting && !meeting->held) hold(*meeting);
    complete_first(*s);
    if (has_failed(s->device)) drop_queues(s->device);
    announce_change();
    return true;
}

static void learn(const Mark &mark)
{
    if (mark.clock) host_clock.join(*mark.clock);
}

void wait_for(const Mark &mark)
{
    const Mark goal = mark; /* Another thread may move the original. */
    int patience = settings().patience_seconds;
    while (!reached(goal.point))
        if (!step_towards(goal.point) && !await_change(patience) && !is_wedged())
            finding("deadlock: a wait on device %d needs a collective that nobody has joined or aborted in %d s",
                    streams[goal.point.stream].device, patience);
    learn(goal);
}

void finish_device(int device)
{
    for (size_t i = 0, n = streams.size(); i < n; i++) /* Streams may be added during a wait. */
        if (streams[i].device == device) wait_for(streams[i].end);
}

bool poll(const Mark &mark)
{
    if (reached(mark.point)) {
        learn(mark);
        return true;
    }
    for (int i = 0; i < items_per_poll && !reached(mark.point) && step_towards(mark.point); i++) continue;
    return false;
}

const Work *running_work()
{
    return running;
}

} // namespace sim
