/* Every byte has a shadow that names its last writer and its readers. Two accesses race if one writes and nothing
 * orders them: streams, events and collectives between items of work, program order and barriers within a kernel. */
#include "tests/sim/checker.h"

#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "tests/sim/block.h"
#include "tests/sim/machine.h"
#include "tests/sim/memory.h"

namespace sim
{

/* Not bit-fields, which the compiler stores in pieces and then stalls to load whole. */
struct Access {
    static constexpr uint32_t atomic_bit = 1u << 30, undefined_bit = 1u << 31;
    uint32_t deed;     /* the work's id, 0 for none, and the two bits */
    uint32_t place;    /* of the thread in its grid */
    uint32_t barriers; /* passed so far: the block's in the high half, the warp's in the low */

    uint32_t work() const
    {
        return deed % atomic_bit;
    }
    uint32_t block() const
    {
        return place / max_block_threads;
    }
    uint32_t thread() const
    {
        return place % max_block_threads;
    }
};

struct Shadow {
    Access write, read;
    uint32_t other_readers; /* in reader_sets: the items that `read` does not follow */

    bool defined() const
    {
        return write.work() && !(write.deed & Access::undefined_bit);
    }
};

struct PastWork {
    const char *name;
    Point end;
};

static bool enabled;
static KernelMemory kernel_memory;
static size_t shared_begin, shared_end; /* the part of shared_shadow that this block has touched */
static auto &shared_shadow = *new std::vector<Shadow>;
static auto &history = *new std::vector<PastWork>;                    /* by id */
static auto &reader_sets = *new std::deque<std::vector<uint32_t>>(1); /* of ids; the first is empty */

void enable_checker()
{
    enabled = true;
}

void stop_checker()
{
    enabled = false;
}

static Access present_access(Use use)
{
    const Work &work = *running_work();
    if (history.size() <= work.id) history.resize(2 * work.id);
    history[work.id] = {work.name, work.end.point};
    static const Thread whole_item = {};
    const Thread *thread = running_thread(), &t = thread ? *thread : whole_item;
    return {work.id | (use == Use::atomic ? Access::atomic_bit : 0), t.block * max_block_threads + t.index,
            uint32_t(t.n_barriers) << 16 | t.n_warp_barriers};
}

static inline bool ordered(const Access &past, const Access &now)
{
    if (!past.work()) return true;
    if (past.work() != now.work()) return running_work()->follows(history[past.work()].end);
    if (past.block() != now.block()) return false;
    if (past.place == now.place || past.barriers >> 16 != now.barriers >> 16) return true;
    return past.thread() / warp_size == now.thread() / warp_size && past.barriers != now.barriers;
}

static inline void check_pair(const Access &past, const char *deed, const Access &now)
{
    if (ordered(past, now) || past.deed & now.deed & Access::atomic_bit) return;
    finding("%s: race: block %u thread %u is not ordered after a %s by %s, block %u thread %u", running_work()->name,
            now.block(), now.thread(), deed, history[past.work()].name, past.block(), past.thread());
}

/* The readers so far that the running item does not follow: at most one of each stream. Bytes with the same past share
 * the set. */
static uint32_t concurrent_readers(const Shadow &s)
{
    static auto &known = *new std::unordered_map<uint64_t, uint32_t>;
    static uint32_t known_for;
    const Work &work = *running_work();
    if (!s.other_readers && (!s.read.work() || work.follows(history[s.read.work()].end))) return 0;
    if (std::exchange(known_for, work.id) != work.id) known.clear();
    auto [entry, is_new] = known.try_emplace(uint64_t(s.other_readers) << 32 | s.read.work(), 0);
    if (!is_new) return entry->second;

    std::vector<uint32_t> readers;
    for (uint32_t id : reader_sets[s.other_readers])
        if (!work.follows(history[id].end)) readers.push_back(id);
    if (!work.follows(history[s.read.work()].end)) readers.push_back(s.read.work());
    if (readers.empty()) return 0;
    reader_sets.push_back(std::move(readers));
    return entry->second = reader_sets.size() - 1;
}

/* These two update bytes that have the same past. They store single fields, as reloading a whole shadow that was just
 * changed would stall the processor. */
static void record_read(Shadow *first, Shadow *end, Access now)
{
    bool is_same_work = first->read.work() == now.work();
    /* Of a kernel's unordered readers keep the earlier, since the later one is the likelier to write next. */
    if (is_same_work && !ordered(first->read, now)) return;
    uint32_t others = is_same_work ? first->other_readers : concurrent_readers(*first);
    for (Shadow *s = first; s < end; s++) s->read = now, s->other_readers = others;
}

static void record_write(Shadow *first, Shadow *end, Access now)
{
    check_pair(first->read, "read", now);
    if (first->other_readers) {
        const Work &work = *running_work();
        for (uint32_t id : reader_sets[first->other_readers])
            if (!work.follows(history[id].end))
                finding("%s: race: a write is not ordered after a read by %s", work.name, history[id].name);
    }
    for (Shadow *s = first; s < end; s++) s->write = now;
}

static void record(Shadow *shadow, size_t bytes, Use use, bool must_be_defined)
{
    Access now = present_access(use);
    for (Shadow *first = shadow, *end; first < shadow + bytes; first = end) {
        /* Neighbours with the same past have the same future. */
        for (end = first + 1; end < shadow + bytes && !memcmp(end, first, sizeof *first);) end++;
        check_pair(first->write, "write", now);
        if (must_be_defined && !first->defined())
            finding("%s: uninitialised read by block %u thread %u", running_work()->name, now.block(), now.thread());
        if (use == Use::read) record_read(first, end, now);
        else record_write(first, end, now);
    }
}

/* A kernel alternates among a few arrays, so the latest ones are tried before the full search. */
static Allocation &allocation_for(const void *address, size_t bytes)
{
    static Allocation *recent[8];
    static unsigned n_searches;
    const Work &work = *running_work();
    for (Allocation *a : recent)
        if (a && a->holds(address, bytes) && !a->freed && a->is_within(work.reach)) return *a;
    return *(recent[n_searches++ % 8] = &reachable_range(work.name, work.device, work.reach, address, bytes));
}

static Shadow *shadow_of(Allocation &a, const void *address)
{
    if (!a.shadow) a.shadow = static_cast<Shadow *>(calloc(a.bytes, sizeof(Shadow)));
    if (!a.shadow) finding("the host has no memory to shadow %zu bytes; give the checker a smaller graph", a.bytes);
    if (Point now = running_work()->end.point; !a.uses.follows(now)) a.uses.join(now);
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
        for (size_t i = 0; i < bytes; i++)
            if (!from[i].defined()) to[i].write.deed |= Access::undefined_bit;
}

void check_release(const char *user, const Allocation &a)
{
    for (uint32_t stream = 0; enabled && stream < a.uses.n_items.size(); stream++)
        if (!host_knows({stream, a.uses.n_items[stream]}))
            finding("%s: race: a free is not ordered after another device's use of the memory", user);
}

void check_new_block(const KernelMemory &memory)
{
    if (!enabled) return;
    kernel_memory = memory;
    if (shared_begin < shared_end)
        memset(&shared_shadow[shared_begin], 0, (shared_end - shared_begin) * sizeof(Shadow));
    shared_shadow.resize(memory.shared.bytes);
    shared_begin = SIZE_MAX;
    shared_end = 0;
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
    size_t offset = uintptr_t(address) - kernel_memory.shared.start;
    shared_begin = std::min(shared_begin, offset);
    shared_end = std::max(shared_end, offset + bytes);
    record(&shared_shadow[offset], bytes, use, use != Use::write);
}

} // namespace sim
