/* The calls that -fsanitize=thread plants before every load and store. The checker build links these in place of
 * ThreadSanitizer, which knows nothing of blocks or streams. */
#include "tests/sim/kernel.h"

using sim::Use;

#define HOOK(name, bytes, use)                                                                                         \
    extern "C" void __tsan_##name(void *address)                                                                       \
    {                                                                                                                  \
        sim::check_kernel_access(address, bytes, use);                                                                 \
    }
#define HOOKS(bytes)                                                                                                   \
    HOOK(read##bytes, bytes, Use::read)                                                                                \
    HOOK(write##bytes, bytes, Use::write)                                                                              \
    HOOK(unaligned_read##bytes, bytes, Use::read)                                                                      \
    HOOK(unaligned_write##bytes, bytes, Use::write)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

extern "C" void __tsan_read_range(void *address, size_t bytes)
{
    sim::check_kernel_access(address, bytes, Use::read);
}

extern "C" void __tsan_write_range(void *address, size_t bytes)
{
    sim::check_kernel_access(address, bytes, Use::write);
}

/* The plugin's host code, not its kernels, uses the compiler's atomics. */
extern "C" int64_t __tsan_atomic64_fetch_add(int64_t *word, int64_t value, int /* order */)
{
    return __atomic_fetch_add(word, value, __ATOMIC_SEQ_CST);
}

extern "C" char __tsan_atomic8_load(const char *word, int /* order */)
{
    return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

extern "C" void __tsan_init()
{
    sim::enable_checker();
}

extern "C" void __tsan_func_entry(void *)
{
}

extern "C" void __tsan_func_exit()
{
}

extern "C" void __tsan_vptr_update(void **, void *)
{
}
