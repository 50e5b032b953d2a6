/* SIGSEGV is a touch of protected memory; SIGILL and SIGTRAP are the compiler's alignment traps in kernels. */
#include "tests/sim/faults.h"

#include <signal.h>

#include "tests/sim/block.h"
#include "tests/sim/machine.h"
#include "tests/sim/memory.h"

namespace sim
{

static struct sigaction earlier[NSIG];

static void on_fault(int number, siginfo_t *info, void *)
{
    if (const Work *work = running_work()) {
        if (number == SIGSEGV && expose_memory(info->si_addr, work->reach)) return;
        if (number == SIGSEGV) reachable_range(work->name, work->device, work->reach, info->si_addr, 1);
        else if (running_thread()) finding("%s: misaligned access", work->name);
    }
    if (number == SIGSEGV && allocation_at(info->si_addr))
        finding("the host touched device memory, or pinned memory that it does not own, at %p", info->si_addr);
    sigaction(number, &earlier[number], nullptr); /* The instruction faults again on return. */
}

void handle_faults()
{
    struct sigaction action = {}, replaced;
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO;
    for (int number : {SIGSEGV, SIGILL, SIGTRAP})
        if (!sigaction(number, &action, &replaced) && replaced.sa_sigaction != on_fault) earlier[number] = replaced;
}

} // namespace sim
