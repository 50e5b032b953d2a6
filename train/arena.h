/* Arrays laid one after another in host memory, which a device may have a copy of. */
#ifndef GNN_TRAIN_ARENA_H
#define GNN_TRAIN_ARENA_H

#include <assert.h>

#include "train/feed.h"

typedef struct gnn_arena {
    gnn_feed_stage stage; /* `on_device` is empty for the CPU */
    size_t used;
} gnn_arena;

enum { GNN_ARENA_ALIGNMENT = 256 };

/* Close it after a failure too. */
static inline gnn_status gnn_arena_open(gnn_arena *a, gnn_device *d, size_t bytes, gnn_error *err)
{
    gnn_status rc = d->backend->alloc(d, GNN_PINNED_MEMORY, bytes, &a->stage.pinned, err);
    return rc || d->backend->is_host ? rc : d->backend->alloc(d, GNN_DEVICE_MEMORY, bytes, &a->stage.on_device, err);
}

static inline void gnn_arena_close(gnn_arena *a, gnn_device *d)
{
    d->backend->release(d, GNN_PINNED_MEMORY, &a->stage.pinned);
    d->backend->release(d, GNN_DEVICE_MEMORY, &a->stage.on_device);
}

static inline gnn_status gnn_arena_send(const gnn_arena *a, gnn_device *d, gnn_error *err)
{
    return d->backend->is_host ? GNN_OK : gnn_feed_upload(d, &a->stage, a->used, err);
}

static inline void *gnn_arena_take(gnn_arena *a, int64_t count, size_t size)
{
    void *array = (char *)a->stage.pinned.data + a->used;
    a->used += gnn_round_up((size_t)count * size, GNN_ARENA_ALIGNMENT);
    assert(a->used <= a->stage.pinned.capacity);
    return array;
}

static inline void *gnn_arena_on_device(const gnn_arena *a, void *array)
{
    char *copy = a->stage.on_device.data;
    return copy ? copy + ((char *)array - (char *)a->stage.pinned.data) : array;
}

/* Adds a copy of an array, and returns where the device will have it. */
static inline void *gnn_arena_put(gnn_arena *a, const void *array, int64_t count, size_t size)
{
    void *copy = gnn_arena_take(a, count, size);
    if (count) memcpy(copy, array, (size_t)count * size);
    return gnn_arena_on_device(a, copy);
}

#endif
