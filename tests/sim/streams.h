/* Streams are queues that run only when the host waits, so that a missing wait changes the result. */
#ifndef GNN_SIM_STREAMS_H
#define GNN_SIM_STREAMS_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#include <functional>
#include <vector>

namespace sim
{

/* For each stream ever created, how many of its items are known to come first. */
using Clock = std::vector<uint32_t>;

/* The point just after a stream's nth item. */
struct Point {
    uint32_t stream, n;
};

struct Work {
    const char *name;
    int device;
    uint32_t id; /* rises with each submission, from 1 */
    Point end;
    Point awaited;
    Clock clock; /* what CUDA guarantees to precede this, whatever has in fact run */
    std::function<void()> run;

    bool follows(Point p) const
    {
        return p.stream < clock.size() && clock[p.stream] >= p.n;
    }
};

/* The stream must be a live one of the calling thread's device. */
void enqueue(const char *name, cudaStream_t stream, std::function<void()> run);
void finish_stream(cudaStream_t stream);
void finish_device(int device);

/* Null between items. */
const Work *running_work();

} // namespace sim

#endif
