/* The race checker. It judges accesses by what CUDA guarantees to order them, not by the order in which they ran, so
 * it sees the lost updates that fibers hide. These calls do nothing unless a module built for the checker is loaded. */
#ifndef GNN_SIM_CHECKER_H
#define GNN_SIM_CHECKER_H

#include "tests/sim/kernel.h"

namespace sim
{

struct Range {
    uintptr_t start;
    size_t bytes;

    bool holds(const void *address, size_t n) const
    {
        size_t offset = uintptr_t(address) - start;
        return offset <= bytes && n <= bytes - offset;
    }
};

/* What a kernel may touch besides allocations and its stack. */
struct KernelMemory {
    Range shared, constants, arguments;
};

void check_new_block(const KernelMemory &memory);

/* An access by the running stream item, within one allocation. */
void check_access(const void *address, size_t bytes, Use use);

/* A copy may carry uninitialised bytes, such as padding; they stay uninitialised. */
void check_copy(void *dst, const void *src, size_t bytes);

/* Before a free: the host must know that the work of every device on the allocation is over. */
struct Allocation;
void check_release(const char *user, const Allocation &a);

/* Once work has been dropped, what follows it reads garbage through no fault of the program. */
void stop_checker();

} // namespace sim

#endif
