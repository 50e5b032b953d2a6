/* Switching stacks, and telling AddressSanitizer about it. */
#include "tests/sim/fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include "tests/sim/machine.h"

#ifdef __SANITIZE_ADDRESS__
#define IF_ASAN(statement) statement
#else
#define IF_ASAN(statement)
#endif

namespace sim
{

static Fiber *resumed;

#ifdef GNN_SIM_OWN_SWITCH

/* Saves the registers that a callee must preserve, and takes them back from the other stack. */
extern "C" __attribute__((visibility("hidden"))) void switch_context(void **from, void **to);
asm(R"(
    .pushsection .text
switch_context:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    pop %rax
    jmp *%rax
    .popsection
)");

static void prepare_context(void **context, char *stack, void (*entry)())
{
    static size_t n_prepared;
    size_t stagger = n_prepared++ % 64 * 320; /* so that the stacks' tops do not share cache sets */
    void **top = reinterpret_cast<void **>(stack + stack_bytes - stagger);
    top[-2] = reinterpret_cast<void *>(entry); /* top[-1] stands for its return address */
    *context = top - 8;
}

#else

static void switch_context(ucontext_t *from, ucontext_t *to)
{
    swapcontext(from, to);
}

static void prepare_context(ucontext_t *context, char *stack, void (*entry)())
{
    getcontext(context);
    context->uc_stack.ss_sp = stack;
    context->uc_stack.ss_size = stack_bytes;
    makecontext(context, entry, 0);
}

#endif

Fiber::Fiber(void (*body)()) : body_(body)
{
    void *pages = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, 1, PROT_NONE)) finding("the host has no memory for a stack");
    stack_ = static_cast<char *>(pages);
    prepare_context(&inside_, stack_, start);
}

void Fiber::start()
{
    Fiber *self = resumed;
    IF_ASAN(__sanitizer_finish_switch_fiber(nullptr, &self->outer_stack_, &self->outer_stack_bytes_));
    for (;;) {
        self->body_();
        self->suspend();
    }
}

void Fiber::resume()
{
    resumed = this;
    IF_ASAN(void *frames; __sanitizer_start_switch_fiber(&frames, stack_, stack_bytes));
    switch_context(&outside_, &inside_);
    IF_ASAN(__sanitizer_finish_switch_fiber(frames, nullptr, nullptr));
}

void Fiber::suspend()
{
    IF_ASAN(void *frames; __sanitizer_start_switch_fiber(&frames, outer_stack_, outer_stack_bytes_));
    switch_context(&inside_, &outside_);
    IF_ASAN(__sanitizer_finish_switch_fiber(frames, &outer_stack_, &outer_stack_bytes_));
}

} // namespace sim
