/* Streams are queues that run only when the host waits or polls, so that a missing wait changes the result. */
#ifndef GNN_SIM_SCHEDULE_H
#define GNN_SIM_SCHEDULE_H

#include <stdint.h>

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "tests/sim/machine.h"

namespace sim
{

/* The point just after a stream's nth item. With n = 0 it is reached from the start. */
struct Point {
    uint32_t stream, n;
};

/* For each stream, how many of its items CUDA guarantees to come first, whatever has in fact run. */
struct Clock {
    std::vector<uint32_t> n_items;

    bool follows(Point p) const
    {
        return !p.n || (p.stream < n_items.size() && n_items[p.stream] >= p.n);
    }
    void join(Point p);
    void join(const Clock &other);
};

/* The clock is complete only once the point is reached: a collective's partners may not have been queued yet. */
struct Mark {
    Point point;
    std::shared_ptr<Clock> clock;
};

/* Items of several streams, none of which can run until all head their streams. */
struct Meeting {
    std::vector<Point> seats; /* n is 0 until the item is queued */
    bool held = false, cancelled = false;
};

struct Work {
    const char *name;
    int device;
    DeviceSet reach; /* whose memory it may touch */
    uint32_t id;     /* rises with each submission, from 1 */
    Mark end, awaited;
    std::function<void()> run;
    std::shared_ptr<Meeting> meeting;
    std::function<void()> arrive; /* runs at the meeting, before any partner's `run` */
    bool endless;

    bool follows(Point p) const
    {
        return end.clock->follows(p);
    }
};

} // namespace sim

struct CUstream_st {
    uint32_t index;
    int device;
    bool destroyed = false;
    uint32_t n_done = 0;
    std::deque<sim::Work> queue = {};
    sim::Clock clock = {}; /* of the items that are done */
    sim::Mark end = {};    /* of the newest item */
};

namespace sim
{

CUstream_st &new_stream(int device);

/* Returns the item for the caller to complete, or null if the device has failed. */
Work *append(const char *name, CUstream_st &stream, std::function<void()> run);

/* Empties the item that ends at a seat, if it has not run; its partners then wait for ever. */
void withdraw(Point seat);

bool reached(Point p);

/* Whether a wait or a successful query, by any host thread, has shown that the point is reached. */
bool host_knows(Point p);

/* Other threads' calls may run in the meantime. */
void wait_for(const Mark &mark);
void finish_device(int device);

/* Whether the mark had been reached. If not, runs a little work. */
bool poll(const Mark &mark);

/* Null between items. */
const Work *running_work();

} // namespace sim

#endif
