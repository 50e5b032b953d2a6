/* Stacks that take turns on one host thread. */
#ifndef GNN_SIM_FIBER_H
#define GNN_SIM_FIBER_H

#include <stddef.h>
#include <ucontext.h>

/* Our own switch is several times faster than swapcontext, which makes a system call. */
#if defined(__x86_64__) && !defined(GNN_SIM_UCONTEXT)
#define GNN_SIM_OWN_SWITCH 1
#endif

namespace sim
{

constexpr size_t stack_bytes = 256 << 10;

class Fiber
{
  public:
    /* The fiber calls `body` each time round, and suspends after each call. It lives as long as the process. */
    explicit Fiber(void (*body)());
    void resume();
    /* From inside the fiber: back to whoever resumed it. */
    void suspend();
    bool on_stack(const void *address) const
    {
        return size_t(address) - size_t(stack_) < stack_bytes;
    }

#ifdef GNN_SIM_OWN_SWITCH
    using Context = void *;
#else
    using Context = ucontext_t;
#endif

  private:
    static void start();

    void (*body_)();
    char *stack_;
    Context inside_ = {}, outside_ = {};
    [[maybe_unused]] const void *outer_stack_ = nullptr;
    [[maybe_unused]] size_t outer_stack_bytes_ = 0;
};

} // namespace sim

#endif
