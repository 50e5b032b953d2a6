/* Device and pinned memory. Each device has an arena that is accessible only while that device works, so a stray
 * pointer faults. Allocations start as 0xFF bytes (NaN, or -1), lie between red zones, and are never reused. */
#ifndef GNN_SIM_MEMORY_H
#define GNN_SIM_MEMORY_H

#include <stddef.h>

namespace sim
{

constexpr int no_device = -1;

struct Shadow;
struct Allocation {
    char *start;
    size_t bytes;
    int device; /* no_device for pinned memory */
    bool freed;
    Shadow *shadow; /* the checker's, from calloc */

    bool holds(const void *address, size_t n) const
    {
        size_t offset = size_t(address) - size_t(start);
        return offset <= bytes && n <= bytes - offset;
    }
};

/* The allocation whose pages, guard page included, cover the address; null for ordinary host memory. */
Allocation *allocation_at(const void *address);

/* The allocation that holds the range, if `device` may use it; anything else is a finding that names `user`. */
Allocation &usable_range(const char *user, int device, const void *address, size_t bytes);

/* Makes one device's memory accessible and hides all others'. */
void expose_memory(int device);

void check_red_zones(const char *culprit, int device);

} // namespace sim

#endif
