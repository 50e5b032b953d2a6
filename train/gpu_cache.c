#include "train/gpu_cache.h"

enum { PROBE_FLOATS = 256, ALIGN_BYTES = 256 };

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
    int type;
    const gnn_observer *observer;
    gnn_buffer pinned; /* a chunk, which all GPUs fetch at once */
} loading;

/* Sends rows [first, first + n), which are all replicated or all sharded, to the ranks that hold `shard`. */
static gnn_status deal(const loading *l, int shard, int64_t first, int64_t n, const char *rows, char **next,
                       gnn_error *err)
{
    const gnn_gpu_cache *c = l->cache;
    const gnn_gpu_rows *held = &c->rows[l->type];
    size_t row_bytes = c->data->features[l->type].row_bytes;
    int64_t v = first - held->n_replicated, n_shards = v < 0 ? 1 : c->shards.n;
    if (shard >= n_shards) return GNN_OK;
    int64_t skipped = v < 0 ? 0 : (shard + n_shards - v % n_shards) % n_shards;
    if (v >= 0) first = held->n_replicated + (v + skipped) / n_shards;
    const char *from = *next;
    for (int64_t i = skipped; i < n; i += n_shards) *next = mempcpy(*next, rows + (size_t)i * row_bytes, row_bytes);
    gnn_status rc = GNN_OK;
    for (int r = 0; r < c->devices->n && !rc; r++)
        if (v < 0 || c->shards.own[r] == shard)
            rc = c->devices->backend->upload(c->devices->list[r], GNN_COMPUTE_STREAM,
                                             (char *)c->memory[r].data + held->start + (size_t)first * row_bytes, from,
                                             (size_t)(*next - from), err);
    return rc;
}

/* Sends the rank those of rows [first, first + n) that it owns. */
static gnn_status hand_over(const loading *l, int rank, int64_t first, int64_t n, const char *rows, char **next,
                            gnn_error *err)
{
    const gnn_gpu_cache *c = l->cache;
    const gnn_features *f = &c->data->features[l->type];
    const char *from = *next;
    size_t place = 0;
    for (int64_t i = 0; i < n; i++) {
        if (gnn_owner(&c->data->owners, f->first + first + i) != gnn_devices_first(c->devices) + rank) continue;
        if (*next == from) place = ((const uint32_t *)c->rows[l->type].places.data)[first + i];
        *next = mempcpy(*next, rows + (size_t)i * f->row_bytes, f->row_bytes);
    }
    char *to = (char *)c->memory[rank].data + c->rows[l->type].start + place * f->row_bytes;
    return c->devices->backend->upload(c->devices->list[rank], GNN_COMPUTE_STREAM, to, from, (size_t)(*next - from),
                                       err);
}

/* Returns the most that one rank owns of a type's first n rows. `places` may be NULL. */
static int64_t number_owned(const gnn_data *d, int type, int64_t n, uint32_t *places)
{
    int64_t counts[GNN_MAX_RANKS] = {0}, most = 0;
    for (int64_t i = 0; i < n && d->features[type].array; i++) {
        int64_t place = counts[gnn_owner(&d->owners, d->features[type].first + i)]++;
        if (places) places[i] = (uint32_t)place;
        most = gnn_max(most, place + 1);
    }
    return most;
}

size_t gnn_gpu_cache_owned_bytes(const gnn_data *d, const int64_t *n_rows)
{
    size_t bytes = 0;
    for (int type = 0; type < d->n_types; type++)
        bytes += (size_t)number_owned(d, type, n_rows[type], NULL) * d->features[type].row_bytes;
    return bytes;
}

void gnn_gpu_cache_find_owned(const gnn_gpu_cache *c, int type, const gnn_node *nodes, int32_t n, gnn_node *out)
{
    const uint32_t *places = c->rows[type].places.data;
    for (int32_t i = 0; i < n; i++) out[i] = places[nodes[i] - c->data->features[type].first];
}

static gnn_status keep_rows(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    loading *l = context;
    const gnn_devices *ds = l->cache->devices;
    const gnn_data *d = l->cache->data;
    gnn_status rc = gnn_progress(l->observer, "filling the GPU cache", first, d->placement.n_device_rows[l->type], err);
    if (!rc)
        rc = gnn_device_reserve(ds->list[0], GNN_PINNED_MEMORY, &l->pinned, (size_t)n * d->features[l->type].row_bytes,
                                err);
    char *next = l->pinned.data;
    for (int k = 0; k < (d->owners.n_ranks ? ds->n : l->cache->shards.n) && !rc; k++)
        rc = (d->owners.n_ranks ? hand_over : deal)(l, k, first, n, rows, &next, err);
    return rc ? rc : gnn_devices_wait(ds, err);
}

gnn_status gnn_gpu_cache_open(gnn_gpu_cache *c, const gnn_data *d, const gnn_devices *ds, const gnn_shards *shards,
                              const int64_t *n_replicated, const gnn_observer *observer, gnn_error *err)
{
    *c = (gnn_gpu_cache){.data = d, .devices = ds, .shards = *shards};
    size_t bytes = 0;
    gnn_status rc = GNN_OK;
    for (int type = 0; type < d->n_types && !rc; type++) {
        gnn_gpu_rows *held = &c->rows[type];
        int64_t n_cached = d->placement.n_device_rows[type];
        *held = (gnn_gpu_rows){gnn_round_up(bytes, ALIGN_BYTES), .n_replicated = n_replicated[type],
                               .n_sharded = n_cached - n_replicated[type]};
        int64_t n_own = held->n_replicated + gnn_ceil_div(held->n_sharded, shards->n);
        if (d->owners.n_ranks) rc = gnn_buffer_alloc(&held->places, (size_t)n_cached, sizeof(uint32_t), err);
        if (d->owners.n_ranks && !rc) n_own = number_owned(d, type, n_cached, held->places.data);
        bytes = held->start + (size_t)n_own * d->features[type].row_bytes;
    }
    for (int r = 0; r < ds->n && bytes && !rc; r++)
        rc = ds->backend->alloc(ds->list[r], GNN_DEVICE_MEMORY, bytes, &c->memory[r], err);
    loading l = {.cache = c, .observer = observer};
    for (; l.type < d->n_types && !rc; l.type++) {
        const gnn_array *array = d->features[l.type].array;
        const gnn_gpu_rows *held = &c->rows[l.type];
        if (held->n_replicated) rc = gnn_array_scan(d->reader, array, 0, held->n_replicated, keep_rows, &l, err);
        if (!rc && held->n_sharded)
            rc = gnn_array_scan(d->reader, array, held->n_replicated, held->n_sharded, keep_rows, &l, err);
    }
    gnn_devices_drain(ds);
    ds->backend->release(ds->list[0], GNN_PINNED_MEMORY, &l.pinned);
    return rc;
}

void gnn_gpu_cache_close(gnn_gpu_cache *c)
{
    for (int r = 0; c->devices && r < c->devices->n; r++)
        c->devices->backend->release(c->devices->list[r], GNN_DEVICE_MEMORY, &c->memory[r]);
    for (int type = 0; type < GNN_MAX_TYPES; type++) gnn_buffer_free(&c->rows[type].places);
}

gnn_locating gnn_gpu_cache_view(const gnn_gpu_cache *c, int rank, int type)
{
    const gnn_features *f = &c->data->features[type];
    const gnn_gpu_rows *held = &c->rows[type];
    gnn_locating view = {
        .n_shards = c->shards.n, .first_node = f->first, .n_replicated = held->n_replicated, .row_bytes = f->row_bytes};
    if (c->data->owners.n_ranks) view.first_node = 0, view.n_replicated = held->n_sharded;
    if (view.n_replicated) view.replicas = (const char *)c->memory[rank].data + held->start;
    if (c->data->owners.n_ranks) return view;
    for (int k = 0; k < c->shards.n && held->n_sharded; k++)
        view.shards[k] = (const char *)c->memory[c->shards.holders[rank][k]].data + held->start +
                         (size_t)held->n_replicated * f->row_bytes;
    return view;
}

int64_t gnn_gpu_cache_count_peer_rows(const gnn_gpu_cache *c, int rank, int type, const gnn_node *nodes, int32_t n)
{
    if (c->data->owners.n_ranks) return 0;
    int64_t n_peer_rows = 0, first_sharded = c->data->features[type].first + c->rows[type].n_replicated;
    uint32_t n_shards = (uint32_t)c->shards.n, own = (uint32_t)c->shards.own[rank];
    while (n-- > 0 && nodes[n] >= first_sharded) n_peer_rows += (uint32_t)(nodes[n] - first_sharded) % n_shards != own;
    return n_peer_rows;
}
