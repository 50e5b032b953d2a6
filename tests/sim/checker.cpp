/* Every byte has a shadow that names its last writer and a reader. Two accesses race if one writes and nothing orders
 * them: streams and events between items of work, and program order and barriers within a kernel. */
#include "tests/sim/checker.h"

#include <stdlib.h>
#include <string.h>

#include "tests/sim/block.h"
#include "tests/sim/machine.h"
#include "tests/sim/memory.h"
#include "tests/sim/streams.h"

namespace sim
{

struct Access {
    uint32_t work : 30; /* 0 for none */
    uint32_t atomic : 1, undefined : 1;
    uint32_t block : 22, thread : 10;
    uint16_t n_barriers, n_warp_barriers;
};

struct Shadow {
    Access write, read;

    bool defined() const
    {
        return write.work && !write.undefined;
    }
};

struct PastWork {
    const char *name;
    Point end;
};

static bool enabled;
static KernelMemory kernel_memory;
static auto &shared_shadow = *new std::vector<Shadow>;
static auto &history = *new std::vector<PastWork>; /* by id */

void enable_checker()
{
    enabled = true;
}

static Access present_access(Use use)
{
    const Work &work = *running_work();
    if (history.size() <= work.id) history.resize(2 * work.id);
    history[work.id] = {work.name, work.end};
    static const Thread whole_item = {};
    const Thread &t = running_thread() ? *running_thread() : whole_item;
    return {work.id, use == Use::atomic, 0, t.block, t.index, t.n_barriers, t.n_warp_barriers};
}

static bool ordered(const Access &past, const Access &now)
{
    if (!past.work) return true;
    if (past.work != now.work) return running_work()->follows(history[past.work].end);
    if (past.block != now.block) return false;
    if (past.thread == now.thread || past.n_barriers != now.n_barriers) return true;
    return past.thread / warp_size == now.thread / warp_size && past.n_warp_barriers != now.n_warp_barriers;
}

static void check_pair(const Access &past, const char *deed, const Access &now)
{
    if (ordered(past, now) || (past.atomic && now.atomic)) return;
    finding("%s: race: block %d thread %d is not ordered after a %s by %s, block %d thread %d", running_work()->name,
            now.block, now.thread, deed, history[past.work].name, past.block, past.thread);
}

static void record_byte(Shadow &s, Use use, const Access &now, bool must_be_defined)
{
    check_pair(s.write, "write", now);
    if (must_be_defined && !s.defined())
        finding("%s: uninitialised read by block %d thread %d", running_work()->name, now.block, now.thread);
    if (use == Use::read) {
        /* Of two unordered readers keep the earlier, since the later one is the likelier to write next. */
        if (ordered(s.read, now)) s.read = now;
        return;
    }
    check_pair(s.read, "read", now);
    s.write = now;
}

static void record(Shadow *shadow, size_t bytes, Use use, bool must_be_defined)
{
    Access now = present_access(use);
    for (size_t i = 0; i < bytes;) {
        Shadow before = shadow[i];
        record_byte(shadow[i], use, now, must_be_defined);
        /* Neighbours with the same past have the same future. */
        for (i++; i < bytes && !memcmp(&shadow[i], &before, sizeof before); i++) shadow[i] = shadow[i - 1];
    }
}

/* A kernel alternates among a few arrays, so the latest ones are tried before the full search. */
static Allocation &allocation_for(const void *address, size_t bytes)
{
    static Allocation *recent[8];
    static unsigned n_searches;
    const Work &work = *running_work();
    for (Allocation *a : recent)
        if (a && a->holds(address, bytes) && !a->freed && a->device == work.device) return *a;
    return *(recent[n_searches++ % 8] = &usable_range(work.name, work.device, address, bytes));
}

static Shadow *shadow_of(Allocation &a, const void *address)
{
    if (!a.shadow) a.shadow = static_cast<Shadow *>(calloc(a.bytes, sizeof(Shadow)));
    if (!a.shadow) finding("the host has no memory to shadow %zu bytes; give the checker a smaller graph", a.bytes);
    return a.shadow + (static_cast<const char *>(address) - a.start);
}

void check_access(const void *address, size_t bytes, Use use)
{
    if (!enabled) return;
    Allocation &a = allocation_for(address, bytes);
    /* The host's writes to pinned memory go unseen. */
    record(shadow_of(a, address), bytes, use, use != Use::write && a.device != no_device);
}

void check_copy(void *dst, const void *src, size_t bytes)
{
    if (!enabled) return;
    Allocation &source = allocation_for(src, bytes);
    Shadow *from = shadow_of(source, src), *to = shadow_of(allocation_for(dst, bytes), dst);
    record(from, bytes, Use::read, false);
    record(to, bytes, Use::write, false);
    if (source.device != no_device)
        for (size_t i = 0; i < bytes; i++) to[i].write.undefined = !from[i].defined();
}

void check_new_block(const KernelMemory &memory)
{
    if (!enabled) return;
    kernel_memory = memory;
    shared_shadow.assign(memory.shared.bytes, {});
}

static bool is_constant(const void *address, size_t bytes)
{
    return Range{uintptr_t(&position), sizeof position}.holds(address, bytes) ||
           kernel_memory.arguments.holds(address, bytes) || kernel_memory.constants.holds(address, bytes);
}

void check_kernel_access(const void *address, size_t bytes, Use use)
{
    const Thread *t = running_thread();
    if (!enabled || !t || t->fiber->on_stack(address) || (use == Use::read && is_constant(address, bytes))) return;
    if (!kernel_memory.shared.holds(address, bytes)) return check_access(address, bytes, use);
    record(&shared_shadow[uintptr_t(address) - kernel_memory.shared.start], bytes, use, use != Use::write);
}

} // namespace sim
