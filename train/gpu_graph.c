#include "train/gpu_graph.h"

enum { OFFSETS, SOURCES, LOOPS, N_ARRAYS, ALIGN_BYTES = 256 };
static const char *const array_names[N_ARRAYS] = {GNN_OFFSETS, GNN_SOURCES, GNN_LOOPS};

static const gnn_array *array_of(const gnn_data *d, int which)
{
    return gnn_store_array(d->store, GNN_OF_RELATION, 0, array_names[which]);
}

/* The arrays follow each other in a copy. */
static size_t start_of(const gnn_data *d, int which)
{
    size_t at = 0;
    for (int k = 0; k < which && k < N_ARRAYS; k++) {
        const gnn_array *a = array_of(d, k);
        if (a) at += gnn_round_up((size_t)gnn_array_describe(a)->n_rows * gnn_array_row_bytes(a), ALIGN_BYTES);
    }
    return at;
}

size_t gnn_gpu_graph_bytes(const gnn_data *d)
{
    return start_of(d, N_ARRAYS);
}

static int count_copies(const gnn_gpu_graph *g)
{
    return g->kind == GNN_PINNED_MEMORY ? 1 : g->devices->n;
}

typedef struct loading {
    gnn_gpu_graph *graph;
    const gnn_data *data;
    const gnn_observer *observer;
    int which;
    int64_t last_offset;
    gnn_buffer pinned; /* a chunk, which all GPUs fetch at once */
} loading;

/* Kernels index with these unchecked. */
static bool is_in_range(loading *l, const void *rows, int64_t n)
{
    const int64_t *offsets = rows;
    const gnn_node *sources = rows;
    bool sound = true;
    for (int64_t i = 0; i < n && l->which == OFFSETS; l->last_offset = offsets[i++])
        sound &= offsets[i] >= l->last_offset;
    for (int64_t i = 0; i < n && l->which == SOURCES; i++) sound &= sources[i] < l->data->graph.n_nodes;
    return sound && l->last_offset <= l->data->graph.n_edges;
}

static gnn_status send_to_all(loading *l, size_t at, const void *rows, size_t bytes, gnn_error *err)
{
    const gnn_devices *ds = l->graph->devices;
    gnn_status rc = gnn_device_reserve(ds->list[0], GNN_PINNED_MEMORY, &l->pinned, bytes, err);
    if (!rc) memcpy(l->pinned.data, rows, bytes);
    for (int r = 0; r < ds->n && !rc; r++)
        rc = ds->backend->upload(ds->list[r], GNN_COMPUTE_STREAM, (char *)l->graph->copies[r].data + at, l->pinned.data,
                                 bytes, err);
    return rc ? rc : gnn_devices_wait(ds, err);
}

static gnn_status keep_rows(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    loading *l = context;
    gnn_gpu_graph *g = l->graph;
    if (!is_in_range(l, rows, n))
        return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: its %s are out of range; run gnn-info --verify",
                        l->data->graph.path, array_names[l->which]);
    size_t row_bytes = gnn_array_row_bytes(array_of(l->data, l->which)), bytes = (size_t)n * row_bytes;
    size_t at = start_of(l->data, l->which) + (size_t)first * row_bytes;
    gnn_status rc = GNN_OK;
    if (g->kind == GNN_PINNED_MEMORY) memcpy((char *)g->copies[0].data + at, rows, bytes);
    else rc = send_to_all(l, at, rows, bytes, err);
    return rc ? rc
              : gnn_progress(l->observer, "loading the graph", (int64_t)(at + bytes),
                             (int64_t)gnn_gpu_graph_bytes(l->data), err);
}

gnn_status gnn_gpu_graph_open(gnn_gpu_graph *g, const gnn_data *d, const gnn_devices *ds, gnn_sampler_place place,
                              const gnn_sampling *how, const gnn_block *expected, const gnn_observer *observer,
                              gnn_error *err)
{
    *g = (gnn_gpu_graph){.devices = ds, .kind = place == GNN_SAMPLER_PINNED ? GNN_PINNED_MEMORY : GNN_DEVICE_MEMORY};
    gnn_status rc = GNN_OK;
    for (int r = 0; r < count_copies(g) && !rc; r++)
        rc = ds->backend->alloc(ds->list[r], g->kind, gnn_gpu_graph_bytes(d), &g->copies[r], err);
    loading l = {g, d, observer, OFFSETS, 0, {0}};
    for (int which = 0; which < N_ARRAYS && !rc; which++) {
        l.which = which;
        const gnn_array *a = array_of(d, which);
        if (a) rc = gnn_array_scan(d->reader, a, 0, gnn_array_describe(a)->n_rows, keep_rows, &l, err);
    }
    gnn_devices_drain(ds);
    ds->backend->release(ds->list[0], GNN_PINNED_MEMORY, &l.pinned);
    for (int r = 0; r < ds->n && !rc; r++) {
        const char *copy = g->copies[r % count_copies(g)].data;
        gnn_device_graph graph = {d->graph.n_nodes, d->graph.n_edges, (const int64_t *)copy,
                                  (const gnn_node *)(copy + start_of(d, SOURCES)),
                                  array_of(d, LOOPS) ? (const uint32_t *)(copy + start_of(d, LOOPS)) : NULL};
        rc = ds->backend->sampling->create(ds->list[r], &graph, how, expected, &g->samplers[r], err);
    }
    return rc;
}

void gnn_gpu_graph_close(gnn_gpu_graph *g)
{
    const gnn_devices *ds = g->devices;
    for (int r = 0; ds && r < ds->n; r++) {
        ds->backend->sampling->destroy(g->samplers[r]);
        ds->backend->release(ds->list[r], g->kind, &g->copies[r]);
    }
}

gnn_status gnn_gpu_graph_sample(const gnn_gpu_graph *g, int rank, const gnn_request *request, bool training,
                                gnn_device_batch *batch, gnn_error *err)
{
    const gnn_backend *be = g->devices->backend;
    be->annotate("sample");
    gnn_status rc =
        be->sampling->sample(g->samplers[rank], request->seeds, request->n_seeds, request->key, training, batch, err);
    be->annotate(NULL);
    return rc;
}

void gnn_gpu_graph_release(const gnn_gpu_graph *g, int rank, gnn_device_batch *batch)
{
    g->devices->backend->release(g->devices->list[rank], GNN_DEVICE_MEMORY, &batch->on_device);
    g->devices->backend->release(g->devices->list[rank], GNN_PINNED_MEMORY, &batch->pinned);
}
