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

/* The plugin's host code, not its kernels, uses the compiler's atomics. Each gets the strongest order. */
#define UPDATE_HOOK(bits, name, builtin)                                                                               \
    extern "C" int##bits##_t __tsan_atomic##bits##_##name(int##bits##_t *word, int##bits##_t value, int)               \
    {                                                                                                                  \
        return builtin(word, value, __ATOMIC_SEQ_CST);                                                                 \
    }
#define ATOMIC_HOOKS(bits)                                                                                             \
    extern "C" int##bits##_t __tsan_atomic##bits##_load(const int##bits##_t *word, int)                                \
    {                                                                                                                  \
        return __atomic_load_n(word, __ATOMIC_SEQ_CST);                                                                \
    }                                                                                                                  \
    extern "C" void __tsan_atomic##bits##_store(int##bits##_t *word, int##bits##_t value, int)                         \
    {                                                                                                                  \
        __atomic_store_n(word, value, __ATOMIC_SEQ_CST);                                                               \
    }                                                                                                                  \
    UPDATE_HOOK(bits, exchange, __atomic_exchange_n)                                                                   \
    UPDATE_HOOK(bits, fetch_add, __atomic_fetch_add)                                                                   \
    UPDATE_HOOK(bits, fetch_sub, __atomic_fetch_sub)

ATOMIC_HOOKS(8)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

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
