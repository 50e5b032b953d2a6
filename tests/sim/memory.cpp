/* The arenas behind cudaMalloc and cudaMallocHost. In pages, an allocation is: red zone, data, red zone, guard page. */
#include "tests/sim/memory.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tests/sim/checker.h"
#include "tests/sim/collectives.h"
#include "tests/sim/counts.h"
#include "tests/sim/faults.h"

namespace sim
{

#ifdef GNN_SIM_UNDER_TSAN
constexpr size_t arena_bytes = size_t(16) << 30; /* ThreadSanitizer leaves a program little address space. */
#else
constexpr size_t arena_bytes = size_t(128) << 30;
#endif
constexpr size_t red_bytes = 256; /* also all the alignment that CUDA promises */
constexpr int reserve_only = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Arena {
    char *base;
    size_t spent_bytes, live_bytes;
};

/* Never destroyed, because the code under test may release memory from its own destructors. */
static auto &allocations = *new std::map<const char *, Allocation>; /* by first page */
static Arena *const arenas = new Arena[max_devices + 1]();
static auto &pinned = *new std::set<Allocation *>;
static Allocation *first_exposed; /* A linked list, because a signal handler adds to it. */

static Arena &arena_of(int device)
{
    return arenas[device + 1];
}

static size_t page_bytes()
{
    static const size_t bytes = sysconf(_SC_PAGESIZE);
    return bytes;
}

static size_t span_bytes(size_t bytes)
{
    return (bytes + 2 * red_bytes + page_bytes() - 1) & -page_bytes();
}

Allocation *allocation_at(const void *address)
{
    auto next = allocations.upper_bound(static_cast<const char *>(address));
    if (next == allocations.begin()) return nullptr;
    auto &[pages, found] = *--next;
    return address < pages + span_bytes(found.bytes) + page_bytes() ? &found : nullptr;
}

Allocation &reachable_range(const char *user, int device, DeviceSet reach, const void *address, size_t bytes)
{
    Allocation *a = allocation_at(address);
    if (!a) finding("%s: %p is a host pointer", user, address);
    if (a->freed) finding("%s: use after free of %p", user, address);
    if (!a->is_within(reach))
        finding("%s: wrong device: memory of device %d is used on device %d", user, a->device, device);
    if (!a->holds(address, bytes))
        finding("%s: out of bounds: %zu bytes at offset %td of an allocation of %zu", user, bytes,
                static_cast<const char *>(address) - a->start, a->bytes);
    return *a;
}

Allocation &usable_range(const char *user, int device, const void *address, size_t bytes)
{
    return reachable_range(user, device, device == no_device ? 0 : only(device), address, bytes);
}

void check_device_range(const char *user, int device, const void *address, size_t bytes)
{
    if (usable_range(user, device, address, bytes).device != device)
        finding("%s: %p is not device memory", user, address);
}

static void protect(const Allocation &a, int access)
{
    if (mprotect(a.start - red_bytes, span_bytes(a.bytes), access))
        finding("the host refused to protect %zu bytes", a.bytes);
}

bool expose_memory(const void *address, DeviceSet reach)
{
    Allocation *a = allocation_at(address);
    if (!a || a->freed || a->exposed || !a->is_within(reach)) return false;
    if (address >= a->start - red_bytes + span_bytes(a->bytes)) return false; /* the guard page */
    protect(*a, PROT_READ | PROT_WRITE);
    a->exposed = true;
    a->next_exposed = std::exchange(first_exposed, a);
    return true;
}

void hide_memory_beyond(DeviceSet reach)
{
    for (Allocation **link = &first_exposed; Allocation *a = *link;) {
        if (a->is_within(reach)) {
            link = &a->next_exposed;
            continue;
        }
        protect(*a, PROT_NONE);
        a->exposed = false;
        *link = a->next_exposed;
    }
}

/* Not memcmp, which the sanitizers intercept. A zone has at least red_bytes, so the last piece may overlap. */
__attribute__((no_sanitize("address", "undefined"))) static bool intact(const char *zone, size_t bytes)
{
    using Piece __attribute__((vector_size(16), aligned(1), may_alias)) = uint64_t;
    Piece all = ~Piece{};
    for (size_t i = 0; i < bytes; i += red_bytes) {
        const Piece *pieces = reinterpret_cast<const Piece *>(zone + std::min(i, bytes - red_bytes));
#pragma GCC unroll 16
        for (size_t j = 0; j < red_bytes / sizeof all; j++) all &= pieces[j];
    }
    return !~(all[0] & all[1]);
}

static size_t tail_bytes(const Allocation &a)
{
    return span_bytes(a.bytes) - red_bytes - a.bytes;
}

static void check_red_zones(const char *culprit, const Allocation &a)
{
    if (!intact(a.start - red_bytes, red_bytes) || !intact(a.start + a.bytes, tail_bytes(a)))
        finding("%s: out of bounds: a write beside an allocation of %zu bytes", culprit, a.bytes);
}

void check_red_zones(const char *culprit)
{
    for (const Allocation *a = first_exposed; a; a = a->next_exposed) check_red_zones(culprit, *a);
    for (const Allocation *a : pinned) check_red_zones(culprit, *a);
}

static char *take_pages(Arena &arena, size_t bytes)
{
    if (!arena.base) {
        arena.base = static_cast<char *>(mmap(nullptr, arena_bytes, PROT_NONE, reserve_only, -1, 0));
        if (arena.base == MAP_FAILED) finding("the host refused to reserve an arena");
    }
    char *pages = arena.base + arena.spent_bytes;
    arena.spent_bytes += bytes + page_bytes();
    if (arena.spent_bytes > arena_bytes) finding("the arena is spent, as it never reuses memory");
    return pages;
}

static Resource resource_of(int device)
{
    return device == no_device ? Resource::pinned_memory : Resource::device_memory;
}

static cudaError_t allocate(const char *user, int device, size_t bytes, void **out)
{
    Arena &arena = arena_of(device);
    *out = nullptr;
    if (cudaError_t error = health(current_device())) return error;
    if (!bytes) return cudaSuccess;
    check_no_collective_in_flight(user);
    tally(current_device(), Count::allocations);
    if (is_due(Failure::alloc, current_device())) return refuse(cudaErrorMemoryAllocation);
    if (bytes > settings().device_bytes - arena.live_bytes) return refuse(cudaErrorMemoryAllocation);
    handle_faults();

    char *pages = take_pages(arena, span_bytes(bytes));
    Allocation &a =
        allocations[pages] = {pages + red_bytes, bytes, device, false, device == no_device, nullptr, nullptr, {}};
    /* A flag that the guard pages lack saves Linux from merging and splitting mappings at each change of access. */
    madvise(pages, span_bytes(bytes), MADV_DONTDUMP);
    protect(a, PROT_READ | PROT_WRITE);
    memset(pages, 0xFF, span_bytes(bytes));
    ASAN_POISON_MEMORY_REGION(pages, red_bytes);
    ASAN_POISON_MEMORY_REGION(a.start + bytes, tail_bytes(a));
    if (device == no_device) pinned.insert(&a);
    else protect(a, PROT_NONE);

    arena.live_bytes += bytes;
    acquired(resource_of(device));
    *out = a.start;
    return cudaSuccess;
}

static cudaError_t release(const char *user, int device, void *start)
{
    if (!start) return cudaSuccess;
    Allocation &a = usable_range(user, device, start, 0);
    if (a.start != start || a.device != device) finding("%s: %p is not from the matching allocator", user, start);
    check_no_collective_in_flight(user);
    finish_device(current_device()); /* CUDA's frees wait too, though not for other devices. */
    if (a.freed) finding("%s: two threads free %p", user, start);
    check_release(user, a);

    hide_memory_beyond(0);
    if (mmap(a.start - red_bytes, span_bytes(a.bytes), PROT_NONE, reserve_only | MAP_FIXED, -1, 0) == MAP_FAILED)
        finding("the host refused to drop %zu bytes", a.bytes);
    free(a.shadow);
    a.shadow = nullptr;
    a.freed = true;
    pinned.erase(&a);
    arena_of(device).live_bytes -= a.bytes;
    released(resource_of(device));
    return health(current_device());
}

} // namespace sim

using namespace sim;

extern "C" cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    ApiCall call;
    return allocate(__func__, current_device(), size, devPtr);
}

extern "C" cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    ApiCall call;
    if (flags & ~cudaHostAllocPortable) finding("cudaHostAlloc: flags %u are not modelled", flags);
    return allocate(__func__, no_device, size, pHost);
}

extern "C" cudaError_t cudaFree(void *devPtr)
{
    ApiCall call;
    return release("cudaFree", current_device(), devPtr);
}

extern "C" cudaError_t cudaFreeHost(void *ptr)
{
    ApiCall call;
    return release("cudaFreeHost", no_device, ptr);
}

extern "C" cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    ApiCall call;
    *total = settings().device_bytes;
    *free = *total - arena_of(current_device()).live_bytes;
    return health(current_device());
}
