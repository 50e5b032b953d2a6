#include "base/memory.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE_BYTES (4 * GNN_KIB)
#define MIN_HUGE_BYTES (16 * GNN_MIB) /* below this, the unused part of a 2 MiB page would matter to a budget */

static atomic_int_fast64_t n_allocations;

int64_t gnn_allocation_count(void)
{
    return n_allocations;
}

void *gnn_calloc(size_t count, size_t size)
{
    n_allocations++;
    return calloc(count ? count : 1, size ? size : 1);
}

void *gnn_realloc(void *old, size_t count, size_t size)
{
    n_allocations++;
    return reallocarray(old, count ? count : 1, size ? size : 1);
}

char *gnn_format(const char *format, ...)
{
    n_allocations++;
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return length < 0 ? NULL : text;
}

void gnn_free(void *memory)
{
    free(memory);
}

#ifdef __SANITIZE_ADDRESS__
/* The sanitizer guards and tracks only what comes from the heap. */
static void *map_pages(size_t bytes)
{
    void *data;
    return posix_memalign(&data, PAGE_BYTES, bytes) ? NULL : memset(data, 0, bytes);
}

static void unmap_pages(void *data, size_t bytes)
{
    (void)bytes;
    free(data);
}
#else
static void *map_pages(size_t bytes)
{
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return NULL;
    if (bytes >= MIN_HUGE_BYTES) madvise(data, bytes, MADV_HUGEPAGE); /* Random gathers are bound by TLB misses. */
    return data;
}

static void unmap_pages(void *data, size_t bytes)
{
    munmap(data, bytes);
}
#endif

gnn_status gnn_buffer_alloc(gnn_buffer *b, size_t count, size_t size, gnn_error *err)
{
    gnn_buffer_free(b);
    n_allocations++;
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes < SIZE_MAX / 2) b->data = map_pages(bytes ? bytes : 1);
    if (!b->data) return gnn_fail(err, GNN_ENOMEM, "out of memory: %.0f MiB wanted", (double)count * size / GNN_MIB);
    b->capacity = bytes ? bytes : 1;
    return GNN_OK;
}

gnn_status gnn_buffer_reserve(gnn_buffer *b, size_t count, size_t size, gnn_error *err)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes >= SIZE_MAX / 2)
        return gnn_buffer_alloc(b, count, size, err); /* which refuses */
    return b->data && bytes <= b->capacity ? GNN_OK : gnn_buffer_alloc(b, gnn_with_headroom(bytes), 1, err);
}

void gnn_buffer_free(gnn_buffer *b)
{
    if (b->data) unmap_pages(b->data, b->capacity);
    *b = (gnn_buffer){0};
}
