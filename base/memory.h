/* Checked allocation. Everything that we allocate passes through here, so it can be counted and made to fail. */
#ifndef GNN_BASE_MEMORY_H
#define GNN_BASE_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define GNN_KIB ((size_t)1 << 10)
#define GNN_MIB ((size_t)1 << 20)
#define GNN_GIB ((size_t)1 << 30)
#define GNN_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t gnn_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t gnn_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t gnn_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline size_t gnn_round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* Small objects. NULL means failure or overflow, never a count of 0. Release with gnn_free. */
void *gnn_calloc(size_t count, size_t size);
void *gnn_realloc(void *old, size_t count, size_t size);
char *gnn_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
void gnn_free(void *memory);

/* Large arrays: aligned to 4096 bytes (fit for O_DIRECT), on huge pages where the system offers them, and handed back
 * to the system when freed, so that a budget can count on it. The zero value is an empty buffer. */
typedef struct gnn_buffer {
    void *data;
    size_t capacity;
} gnn_buffer;

/* Replaces the buffer by one of count * size zero bytes. */
gnn_status gnn_buffer_alloc(gnn_buffer *b, size_t count, size_t size, gnn_error *err);
/* Makes room for count * size bytes of unspecified contents. It grows with headroom, so that a buffer reused for
 * batches of similar size soon stops allocating. */
gnn_status gnn_buffer_reserve(gnn_buffer *b, size_t count, size_t size, gnn_error *err);
void gnn_buffer_free(gnn_buffer *b);

/* The size to allocate when a reused buffer must grow to hold `bytes`. */
static inline size_t gnn_with_headroom(size_t bytes)
{
    return bytes + bytes / 8 + 4 * GNN_KIB;
}

/* How many allocations this process has made through this header. */
int64_t gnn_allocation_count(void);

#endif
