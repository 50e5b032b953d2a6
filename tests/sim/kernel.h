/* What the simulator offers to code built with dialect.h: launching a kernel, and the calls of a running one. */
#ifndef GNN_SIM_KERNEL_H
#define GNN_SIM_KERNEL_H

#include <cuda_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

namespace sim
{

struct Position {
    uint3 thread, block;
    dim3 block_size, grid_size;
    unsigned lane;
};
extern Position position; /* of the running thread */

struct Kernel {
    const char *name;
    dim3 grid, block;
    void (*run)(const void *closure); /* one thread's work */
    const void *closure;              /* the arguments; submit() copies them */
    size_t closure_bytes;
};
void submit(const Kernel &kernel, cudaStream_t stream, const void *const *pointers, size_t n_pointers);

enum class WarpCall { shuffle, ballot, barrier };
uint64_t warp_call(WarpCall call, unsigned mask, uint64_t value, unsigned from_lane);
void block_barrier(int line);
void before_atomic(const void *word, size_t bytes);

/* For hooks.cpp. */
enum class Use { read, write, atomic };
void enable_checker();
void check_kernel_access(const void *address, size_t bytes, Use use);

} // namespace sim

#endif
