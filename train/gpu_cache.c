#include "train/gpu_cache.h"

enum { PROBE_FLOATS = 256 };

typedef struct group {
    int n, ranks[GNN_MAX_DEVICES];
} group;

/* A driver may grant peer access that then reads garbage, as happens behind some IOMMUs, so a kernel tries it. */
static gnn_status try_to_read(gnn_device *d, gnn_device *peer, bool *reads, gnn_error *err)
{
    const gnn_backend *be = d->backend;
    *reads = be->reach(d, peer);
    if (!*reads) return GNN_OK;
    float sent[PROBE_FLOATS], seen[PROBE_FLOATS] = {0};
    for (int i = 0; i < PROBE_FLOATS; i++) sent[i] = (float)(i + 1);
    gnn_buffer here = {0}, there = {0};
    gnn_status rc = be->alloc(d, GNN_DEVICE_MEMORY, sizeof seen, &here, err);
    if (!rc) rc = be->alloc(peer, GNN_DEVICE_MEMORY, sizeof sent, &there, err);
    if (!rc) rc = gnn_device_write(d, here.data, seen, sizeof seen, err);
    if (!rc) rc = gnn_device_write(peer, there.data, sent, sizeof sent, err);
    if (!rc) rc = be->add(d, GNN_COMPUTE_STREAM, here.data, there.data, PROBE_FLOATS, err);
    if (!rc) rc = gnn_device_read(d, seen, here.data, sizeof seen, err);
    for (int i = 0; i < PROBE_FLOATS; i++) *reads &= seen[i] == sent[i];
    be->release(d, GNN_DEVICE_MEMORY, &here);
    be->release(peer, GNN_DEVICE_MEMORY, &there);
    return rc;
}

static gnn_status try_to_join(const gnn_devices *ds, group *g, int rank, bool *joined, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    *joined = true;
    for (int k = 0; k < g->n && *joined && !rc; k++) {
        rc = try_to_read(ds->list[rank], ds->list[g->ranks[k]], joined, err);
        if (!rc && *joined) rc = try_to_read(ds->list[g->ranks[k]], ds->list[rank], joined, err);
    }
    if (*joined) g->ranks[g->n++] = rank;
    return rc;
}

gnn_status gnn_shards_find(const gnn_devices *ds, gnn_shards *out, gnn_error *err)
{
    group groups[GNN_MAX_DEVICES + 1] = {0};
    for (int rank = 0; rank < ds->n; rank++) {
        bool joined = false;
        for (group *g = groups; !joined; g++) {
            gnn_status rc = try_to_join(ds, g, rank, &joined, err);
            if (rc) return rc;
        }
    }
    gnn_shards s = {.n = ds->n};
    for (const group *g = groups; g->n; g++) s.n = (int)gnn_min(s.n, g->n);
    for (const group *g = groups; g->n; g++)
        for (int k = 0; k < g->n; k++) {
            int rank = g->ranks[k];
            memcpy(s.holders[rank], g->ranks, sizeof g->ranks);
            s.own[rank] = k % s.n;
            s.holders[rank][s.own[rank]] = rank;
        }
    *out = s;
    return GNN_OK;
}

typedef struct loading {
    gnn_gpu_cache *cache;
    const gnn_data *data;
    const gnn_observer *observer;
    gnn_buffer pinned; /* a chunk, which all GPUs fetch at once */
} loading;

/* Sends rows [first, first + n), which are all replicated or all sharded, to the ranks that hold `shard`. */
static gnn_status deal(const loading *l, int shard, int64_t first, int64_t n, const char *rows, char **next,
                       gnn_error *err)
{
    const gnn_gpu_cache *c = l->cache;
    size_t row_bytes = l->data->row_bytes;
    int64_t v = first - c->views[0].n_replicated, n_shards = v < 0 ? 1 : c->shards.n;
    if (shard >= n_shards) return GNN_OK;
    int64_t skipped = v < 0 ? 0 : (shard + n_shards - v % n_shards) % n_shards;
    if (v >= 0) first = c->views[0].n_replicated + (v + skipped) / n_shards;
    const char *from = *next;
    for (int64_t i = skipped; i < n; i += n_shards) *next = mempcpy(*next, rows + (size_t)i * row_bytes, row_bytes);
    gnn_status rc = GNN_OK;
    for (int r = 0; r < c->devices->n && !rc; r++)
        if (v < 0 || c->shards.own[r] == shard)
            rc = c->devices->backend->upload(c->devices->list[r], GNN_COMPUTE_STREAM,
                                             (char *)c->memory[r].data + (size_t)first * row_bytes, from,
                                             (size_t)(*next - from), err);
    return rc;
}

static gnn_status keep_rows(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    loading *l = context;
    const gnn_devices *ds = l->cache->devices;
    gnn_status rc = gnn_progress(l->observer, "filling the GPU cache", first, l->data->placement.n_device_rows, err);
    if (!rc) rc = gnn_device_reserve(ds->list[0], GNN_PINNED_MEMORY, &l->pinned, (size_t)n * l->data->row_bytes, err);
    char *next = l->pinned.data;
    for (int shard = 0; shard < l->cache->shards.n && !rc; shard++) rc = deal(l, shard, first, n, rows, &next, err);
    return rc ? rc : gnn_devices_wait(ds, err);
}

gnn_status gnn_gpu_cache_open(gnn_gpu_cache *c, const gnn_data *d, const gnn_devices *ds, const gnn_shards *shards,
                              int64_t n_replicated, const gnn_observer *observer, gnn_error *err)
{
    *c = (gnn_gpu_cache){.devices = ds, .shards = *shards};
    int64_t n_sharded = d->placement.n_device_rows - n_replicated;
    size_t bytes = (size_t)(n_replicated + gnn_ceil_div(n_sharded, shards->n)) * d->row_bytes;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < ds->n && bytes && !rc; r++)
        rc = ds->backend->alloc(ds->list[r], GNN_DEVICE_MEMORY, bytes, &c->memory[r], err);
    for (int r = 0; r < ds->n && !rc; r++) {
        gnn_locating *view = &c->views[r];
        *view = (gnn_locating){.n_shards = shards->n,
                               .n_replicated = n_replicated,
                               .row_bytes = d->row_bytes,
                               .replicas = c->memory[r].data};
        for (int k = 0; k < shards->n && n_sharded; k++)
            view->shards[k] = (const char *)c->memory[shards->holders[r][k]].data + (size_t)n_replicated * d->row_bytes;
    }
    loading l = {c, d, observer, {0}};
    if (!rc) rc = gnn_array_scan(d->reader, d->feature_array, 0, n_replicated, keep_rows, &l, err);
    if (!rc) rc = gnn_array_scan(d->reader, d->feature_array, n_replicated, n_sharded, keep_rows, &l, err);
    gnn_devices_drain(ds);
    ds->backend->release(ds->list[0], GNN_PINNED_MEMORY, &l.pinned);
    return rc;
}

void gnn_gpu_cache_close(gnn_gpu_cache *c)
{
    for (int r = 0; c->devices && r < c->devices->n; r++)
        c->devices->backend->release(c->devices->list[r], GNN_DEVICE_MEMORY, &c->memory[r]);
}

int64_t gnn_gpu_cache_count_peer_rows(const gnn_gpu_cache *c, int rank, const gnn_node *nodes, int32_t n)
{
    int64_t n_peer_rows = 0, n_replicated = c->views[rank].n_replicated;
    uint32_t n_shards = (uint32_t)c->shards.n, own = (uint32_t)c->shards.own[rank];
    while (n-- > 0 && nodes[n] >= n_replicated) n_peer_rows += (uint32_t)(nodes[n] - n_replicated) % n_shards != own;
    return n_peer_rows;
}
