/* A ticket lock that sleeps. ThreadSanitizer is told to ignore all that a call does, kernels included: if it saw the
 * lock, every call would seem to order the host threads, and hide their races. The fibers need no annotations, because
 * their calls and returns balance by the end of each block. */
#include "tests/sim/lock.h"

#include <condition_variable>
#include <mutex>

#include "tests/sim/memory.h"

#ifdef GNN_SIM_UNDER_TSAN
extern "C" void AnnotateIgnoreSyncBegin(const char *file, int line), AnnotateIgnoreSyncEnd(const char *file, int line),
    AnnotateIgnoreWritesBegin(const char *file, int line), AnnotateIgnoreWritesEnd(const char *file, int line);
/* "Writes" covers reads too. */
#define TSAN_IGNORING(edge)                                                                                            \
    (AnnotateIgnoreSync##edge(__FILE__, __LINE__), AnnotateIgnoreWrites##edge(__FILE__, __LINE__))
#else
#define TSAN_IGNORING(edge)
#endif

namespace sim
{

using Guard = std::unique_lock<std::mutex>;

constexpr unsigned n_bells = 64; /* so that a turn wakes one thread, not all */

static std::mutex desk;
static uint64_t n_tickets, n_served, n_changes;
/* Never destroyed, because a thread may still be waiting at exit. */
static auto *const bells = new std::condition_variable[n_bells];
static auto &changed = *new std::condition_variable;

static void begin_turn(Guard &guard)
{
    uint64_t ticket = n_tickets++;
    bells[ticket % n_bells].wait(guard, [=] { return n_served == ticket; });
}

static void end_turn()
{
    hide_memory_beyond(0);
    bells[++n_served % n_bells].notify_all();
}

ApiCall::ApiCall()
{
    TSAN_IGNORING(Begin);
    Guard guard(desk);
    begin_turn(guard);
}

ApiCall::~ApiCall()
{
    Guard guard(desk);
    end_turn();
    guard.unlock();
    TSAN_IGNORING(End);
}

bool await_change(int seconds)
{
    Guard guard(desk);
    auto has_changed = [seen = n_changes] { return n_changes != seen; };
    end_turn();
    changed.wait_for(guard, std::chrono::seconds(seconds), has_changed);
    begin_turn(guard);
    return has_changed();
}

void announce_change()
{
    Guard guard(desk);
    n_changes++;
    changed.notify_all();
}

} // namespace sim
