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

struct Access {
    uint32_t work : 30; /* 0 for none */
    uint32_t atomic : 1, undefined : 1;
    uint32_t block : 22, thread : 10;
    uint16_t n_barriers, n_warp_barriers;
};

struct Shadow {
    Access write, read;
    uint32_t other_readers; /* in reader_sets: the items that `read` does not follow */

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

/* The readers so far that the running item does not follow: at most one of each stream. Bytes with the same past share
 * the set. */
static uint32_t concurrent_readers(const Shadow &s)
{
    static auto &known = *new std::unordered_map<uint64_t, uint32_t>;
    static uint32_t known_for;
    const Work &work = *running_work();
    if (!s.other_readers && (!s.read.work || work.follows(history[s.read.work].end))) return 0;
    if (std::exchange(known_for, work.id) != work.id) known.clear();
    auto [entry, is_new] = known.try_emplace(uint64_t(s.other_readers) << 32 | s.read.work, 0);
    if (!is_new) return entry->second;

    std::vector<uint32_t> readers;
    for (uint32_t id : reader_sets[s.other_readers])
        if (!work.follows(history[id].end)) readers.push_back(id);
    if (!work.follows(history[s.read.work].end)) readers.push_back(uint32_t(s.read.work));
    if (readers.empty()) return 0;
    reader_sets.push_back(std::move(readers));
    return entry->second = reader_sets.size() - 1;
}

static void record_read(Shadow &s, const Access &now)
{
    if (s.read.work != now.work) s.other_readers = concurrent_readers(s);
    /* Of a kernel's unordered readers keep the earlier, since the later one is the likelier to write next. */
    else if (!ordered(s.read, now)) return;
    s.read = now;
}

static void record_write(Shadow &s, const Access &now)
{
    const Work &work = *running_work();
    check_pair(s.read, "read", now);
    if (s.other_readers)
        for (uint32_t id : reader_sets[s.other_readers])
            if (!work.follows(history[id].end))
                finding("%s: race: a write is not ordered after a read by %s", work.name, history[id].name);
    s.write = now;
}

static void record_byte(Shadow &s, Use use, const Access &now, bool must_be_defined)
{
    check_pair(s.write, "write", now);
    if (must_be_defined && !s.defined())
        finding("%s: uninitialised read by block %d thread %d", running_work()->name, now.block, now.thread);
    if (use == Use::read) record_read(s, now);
    else record_write(s, now);
}

static void record(Shadow *shadow, size_t bytes, Use use, bool must_be_defined)
{
    Access now = present_access(use);
    for (size_t i = 0, end; i < bytes; i = end) {
        /* Neighbours with the same past have the same future. */
        for (end = i + 1; end < bytes && !memcmp(&shadow[end], &shadow[i], sizeof *shadow);) end++;
        Shadow next = shadow[i];
        record_byte(next, use, now, must_be_defined);
        std::fill(shadow + i, shadow + end, next);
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
    a.uses.join(running_work()->end.point);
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
