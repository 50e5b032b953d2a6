/* tests/sim/ runs CUDA source on the CPU, to test the plugin where there is no GPU. It is strict on purpose: whatever
 * CUDA leaves undefined ends the process with a finding. docs/simulator.md lists what it models.
 *
 * This header is forced into every .cu file that the host compiler builds, and supplies what nvcc would have. NVIDIA's
 * own headers declare the API and the simulator defines it, so a call that is not modelled fails to link. */
#ifndef GNN_SIM_DIALECT_H
#define GNN_SIM_DIALECT_H

#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include <type_traits>

#include "tests/sim/kernel.h"

#define NVTX_NO_IMPL
#undef __shared__
#undef __launch_bounds__
#define __shared__ static thread_local /* Blocks run one at a time, and the module's TLS is wiped between them. */
#define __launch_bounds__(...)

static const uint3 &threadIdx = sim::position.thread;
static const uint3 &blockIdx = sim::position.block;
static const dim3 &blockDim = sim::position.block_size;
static const dim3 &gridDim = sim::position.grid_size;

#define __syncthreads() sim::block_barrier(__LINE__)
#define LAUNCH(kernel, grid, block, stream, ...) sim::launch(#kernel, kernel, grid, block, stream, __VA_ARGS__)

namespace sim
{

template <class T> const void *as_pointer(T argument)
{
    if constexpr (std::is_pointer_v<T>) return argument;
    else return nullptr;
}

/* decay_t stops deduction from the arguments, so that they convert to the kernel's parameters as under nvcc. */
template <class... P>
cudaError_t launch(const char *name, void (*kernel)(P...), dim3 grid, dim3 block, cudaStream_t stream,
                   std::decay_t<P>... arguments)
{
    auto call = [=] { kernel(arguments...); };
    using Call = decltype(call);
    static_assert(std::is_trivially_copyable_v<Call> && sizeof call <= 4096, "arguments are at most 4 KiB of bytes");
    const void *pointers[] = {as_pointer(arguments)...};
    auto run = [](const void *closure) { (*static_cast<const Call *>(closure))(); };
    submit({name, grid, block, run, &call, sizeof call}, stream, pointers, sizeof...(P));
    return cudaGetLastError();
}

template <class T> T shuffle(unsigned mask, T value, unsigned from_lane)
{
    static_assert(std::is_arithmetic_v<T> && sizeof value >= 4 && sizeof value <= 8, "CUDA has no such shuffle");
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = warp_call(WarpCall::shuffle, mask, bits, from_lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Hidden from the checker's instrumentation, which would take the update for a plain store. */
template <class T, class Update> __attribute__((no_sanitize("thread"), noinline)) T update(T *word, Update next)
{
    before_atomic(word, sizeof *word);
    T old = *word;
    *word = next(old);
    return old;
}

} // namespace sim

template <class T> T __shfl_sync(unsigned mask, T value, int lane)
{
    return sim::shuffle(mask, value, lane & 31);
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip)
{
    return sim::shuffle(mask, value, (sim::position.lane ^ flip) & 31);
}

inline unsigned __ballot_sync(unsigned mask, int vote)
{
    return sim::warp_call(sim::WarpCall::ballot, mask, vote != 0, 0);
}

inline void __syncwarp(unsigned mask = ~0u)
{
    sim::warp_call(sim::WarpCall::barrier, mask, 0, 0);
}

/* Overloads, where a template would accept types that nvcc refuses. */
inline int atomicAdd(int *word, int value)
{
    return sim::update(word, [=](int old) { return old + value; });
}

inline int atomicMin(int *word, int value)
{
    return sim::update(word, [=](int old) { return old < value ? old : value; });
}

inline unsigned atomicOr(unsigned *word, unsigned value)
{
    return sim::update(word, [=](unsigned old) { return old | value; });
}

inline int atomicCAS(int *word, int expected, int value)
{
    return sim::update(word, [=](int old) { return old == expected ? value : old; });
}

inline unsigned atomicInc(unsigned *word, unsigned last)
{
    return sim::update(word, [=](unsigned old) { return old >= last ? 0 : old + 1; });
}

/* These go past the L1 cache, so that blocks can pass values to each other. The checker takes them for atomics. */
inline float __ldcg(const float *word)
{
    return sim::update(const_cast<float *>(word), [](float old) { return old; });
}

inline void __stcg(float *word, float value)
{
    sim::update(word, [=](float) { return value; });
}

inline void __threadfence() /* Blocks run one at a time, so there is nothing to order. */
{
}

#define __popc __builtin_popcount
#define __ffs __builtin_ffs

#endif
