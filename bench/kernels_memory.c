#include <assert.h>

#include "bench/kernels.h"

void *gnn_workspace_host(gnn_workspace *w, int64_t count, size_t size)
{
    if (w->status) return NULL;
    assert(w->n_on_host < GNN_COUNT_OF(w->on_host));
    gnn_buffer *b = &w->on_host[w->n_on_host++];
    w->status = gnn_buffer_alloc(b, (size_t)count, size, w->err);
    return w->status ? NULL : b->data;
}

void *gnn_workspace_place(gnn_workspace *w, const void *from, int64_t count, size_t size)
{
    if (w->status || !count) return NULL;
    assert(w->n_on_device < GNN_COUNT_OF(w->on_device));
    gnn_buffer *b = &w->on_device[w->n_on_device++];
    size_t bytes = (size_t)count * size;
    w->status = w->device->backend->alloc(w->device, GNN_DEVICE_MEMORY, bytes, b, w->err);
    if (!w->status && from) w->status = gnn_device_write(w->device, b->data, from, bytes, w->err);
    return w->status ? NULL : b->data;
}

const float *gnn_workspace_fetch(gnn_workspace *w, const float *from, int64_t n)
{
    float *copy = gnn_workspace_host(w, n, sizeof *copy);
    if (copy) w->status = gnn_device_read(w->device, copy, from, (size_t)n * sizeof *copy, w->err);
    return w->status ? NULL : copy;
}

void gnn_workspace_release(gnn_workspace *w)
{
    while (w->n_on_host) gnn_buffer_free(&w->on_host[--w->n_on_host]);
    while (w->n_on_device) w->device->backend->release(w->device, GNN_DEVICE_MEMORY, &w->on_device[--w->n_on_device]);
}
