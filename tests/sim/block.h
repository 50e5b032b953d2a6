/* Runs one thread block: a fiber for each thread, and each warp alone as far as the next barrier. */
#ifndef GNN_SIM_BLOCK_H
#define GNN_SIM_BLOCK_H

#include "tests/sim/fiber.h"
#include "tests/sim/kernel.h"

namespace sim
{

constexpr unsigned warp_size = 32, max_block_threads = 1024;

struct Thread {
    enum class State { ready, in_warp_call, at_barrier, exited } state;
    Fiber *fiber; /* only between the thread's start and exit */
    uint3 place;
    uint32_t index, block;                /* both linear */
    uint16_t n_barriers, n_warp_barriers; /* passed so far, modulo 2^16 */
    int barrier_line;
    WarpCall call;
    unsigned mask, from_lane;
    uint64_t given, received;
};

/* The place of item `index` in a box whose x varies fastest. */
inline uint3 place_in(dim3 box, uint32_t index)
{
    return {index % box.x, index / box.x % box.y, index / box.x / box.y};
}

void run_block(const Kernel &launched, uint32_t block);

/* Null unless the calling host thread is inside a kernel. */
const Thread *running_thread();

} // namespace sim

#endif
