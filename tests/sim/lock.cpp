/* A ticket lock that sleeps. */
#include "tests/sim/lock.h"

#include <condition_variable>
#include <mutex>

#include "tests/sim/memory.h"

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
    expose_memory(0);
    bells[++n_served % n_bells].notify_all();
}

ApiCall::ApiCall()
{
    Guard guard(desk);
    begin_turn(guard);
}

ApiCall::~ApiCall()
{
    Guard guard(desk);
    end_turn();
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
