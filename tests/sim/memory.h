/* Device and pinned memory. Device memory is inaccessible until work that may reach it faults on it, so an item pays
 * only for what it touches. Any other fault is a finding. Allocations start as 0xFF bytes (NaN, or -1), lie between red
 * zones, and are never reused. */
#ifndef GNN_SIM_MEMORY_H
#define GNN_SIM_MEMORY_H

#include <stddef.h>

#include "tests/sim/schedule.h"

namespace sim
{

constexpr int no_device = -1;

struct Shadow;
struct Allocation {
    char *start;
    size_t bytes;
    int device;          /* no_device for pinned memory */
    bool freed, exposed; /* Pinned memory is always exposed. */
    Allocation *next_exposed;
    Shadow *shadow; /* the checker's, from calloc */
    Clock uses;     /* the checker's: each stream's latest */

    bool is_within(DeviceSet reach) const
    {
        return device == no_device || reach & only(device);
    }

    bool holds(const void *address, size_t n) const
    {
        size_t offset = size_t(address) - size_t(start);
        return offset <= bytes && n <= bytes - offset;
    }
};

inline bool overlap(const void *a, const void *b, size_t bytes)
{
    return size_t(a) < size_t(b) + bytes && size_t(b) < size_t(a) + bytes;
}

/* The allocation whose pages, guard page included, cover the address; null for ordinary host memory. */
Allocation *allocation_at(const void *address);

/* The allocation that holds the range, if it is pinned or of a device in `reach`; anything else is a finding that names
 * `user` and its device. */
Allocation &reachable_range(const char *user, int device, DeviceSet reach, const void *address, size_t bytes);
/* The same for pinned memory and the device's own, and for its own alone. */
Allocation &usable_range(const char *user, int device, const void *address, size_t bytes);
void check_device_range(const char *user, int device, const void *address, size_t bytes);

/* Makes the allocation at the address accessible. False if that would not help: it is so already, or must not be. */
bool expose_memory(const void *address, DeviceSet reach);
void hide_memory_beyond(DeviceSet reach);

/* Of the exposed allocations, since no other can have been written. */
void check_red_zones(const char *culprit);

} // namespace sim

#endif
