/* The scheduler of a block's threads, with the barriers and warp calls at which they give way. */
#include "tests/sim/block.h"

#include <algorithm>
#include <vector>

#include "tests/sim/machine.h"

namespace sim
{

using State = Thread::State;

Position position;

static const Kernel *kernel;
static Thread threads[max_block_threads];
static unsigned waiting_lanes; /* of the running warp */
static auto &idle_fibers = *new std::vector<Fiber *>;
__attribute__((tls_model("initial-exec"))) static thread_local Thread *running;

const Thread *running_thread()
{
    return running;
}

static void thread_body()
{
    kernel->run(kernel->closure);
    running->state = State::exited;
}

static void resume(Thread &t)
{
    if (!t.fiber) {
        if (idle_fibers.empty()) idle_fibers.push_back(new Fiber(thread_body));
        t.fiber = idle_fibers.back();
        idle_fibers.pop_back();
    }
    position.thread = t.place;
    position.lane = t.index % warp_size;
    running = &t;
    t.fiber->resume();
    running = nullptr;
    if (t.state == State::exited) idle_fibers.push_back(t.fiber);
}

static void run_warp(Thread *lanes, unsigned n_lanes)
{
    unsigned turns[warp_size];
    take_turns(turns, n_lanes);
    for (bool moved = true; moved;) {
        moved = false;
        for (unsigned i = 0; i < n_lanes; i++) {
            if (lanes[turns[i]].state != State::ready) continue;
            resume(lanes[turns[i]]);
            moved = true;
        }
    }
    if (waiting_lanes)
        finding("%s: a warp call of lanes %08x waits for a lane that has exited or is elsewhere", kernel->name,
                waiting_lanes);
}

/* With every thread stopped: lets them through the barrier, or returns false if the block has ended. */
static bool open_barrier(unsigned n_threads)
{
    for (unsigned i = 1; i < n_threads; i++)
        if (threads[i].state != threads[0].state || threads[i].barrier_line != threads[0].barrier_line)
            finding("%s: divergent barrier: threads 0 and %u do not reach the same __syncthreads", kernel->name, i);
    if (threads[0].state == State::exited) return false;
    for (unsigned i = 0; i < n_threads; i++) {
        threads[i].state = State::ready;
        threads[i].n_barriers++;
    }
    return true;
}

void run_block(const Kernel &launched, uint32_t block)
{
    kernel = &launched;
    position = {{}, place_in(launched.grid, block), launched.block, launched.grid, 0};
    unsigned n_threads = launched.block.x * launched.block.y * launched.block.z;
    uint3 place = {};
    for (unsigned i = 0; i < n_threads; i++) {
        threads[i] = {};
        threads[i].place = place;
        threads[i].index = i;
        threads[i].block = block;
        if (++place.x == launched.block.x) place = place_in(launched.block, i + 1);
    }
    unsigned n_warps = (n_threads + warp_size - 1) / warp_size, turns[max_block_threads / warp_size];
    do {
        take_turns(turns, n_warps);
        for (unsigned i = 0; i < n_warps; i++)
            run_warp(threads + turns[i] * warp_size, std::min(warp_size, n_threads - turns[i] * warp_size));
    } while (open_barrier(n_threads));
}

void block_barrier(int line)
{
    running->state = State::at_barrier;
    running->barrier_line = line;
    running->fiber->suspend();
}

/* Hands out the results, once every lane of the mask has arrived. */
static void complete_warp_call(Thread *lanes, WarpCall call, unsigned mask)
{
    uint64_t votes = 0;
    for (unsigned rest = mask; rest; rest &= rest - 1) votes |= (lanes[__builtin_ctz(rest)].given & 1) * (rest & -rest);
    for (unsigned rest = mask; rest; rest &= rest - 1) {
        Thread &t = lanes[__builtin_ctz(rest)];
        if (t.call != call || t.mask != mask) finding("%s: lanes meet in different warp calls", kernel->name);
        t.received = call == WarpCall::shuffle ? lanes[t.from_lane].given : votes;
        t.n_warp_barriers += call == WarpCall::barrier;
        t.state = State::ready;
    }
    waiting_lanes &= ~mask;
}

uint64_t warp_call(WarpCall call, unsigned mask, uint64_t value, unsigned from_lane)
{
    Thread &t = *running;
    unsigned lane = t.index % warp_size;
    if (!(mask >> lane & 1) || (call == WarpCall::shuffle && !(mask >> from_lane & 1)))
        finding("%s: a warp call of lane %u involves a lane outside its mask %08x", kernel->name, lane, mask);
    t.state = State::in_warp_call;
    t.call = call;
    t.mask = mask;
    t.given = value;
    t.from_lane = from_lane;
    waiting_lanes |= 1u << lane;
    if ((waiting_lanes & mask) == mask) complete_warp_call(&t - lane, call, mask);
    t.fiber->suspend();
    return t.received;
}

void before_atomic(const void *word, size_t bytes)
{
    running->fiber->suspend(); /* Other lanes may win the word. */
    check_kernel_access(word, bytes, Use::atomic);
}

} // namespace sim
