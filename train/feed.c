#include "train/feed.h"

#include "base/parallel.h"

enum { ALIGN_BYTES = 256, PACK_TASK_ROWS = 4096, PREFETCH_ROWS = 8 };

static gnn_status make_room(gnn_feed *f, gnn_feed_stage *s, size_t bytes, int32_t n_input_nodes, gnn_error *err)
{
    gnn_status rc = gnn_device_reserve(f->device, GNN_PINNED_MEMORY, &s->pinned, bytes, err);
    if (!rc) rc = gnn_device_reserve(f->device, GNN_DEVICE_MEMORY, &s->on_device, bytes, err);
    return rc ? rc
              : gnn_device_reserve(f->device, GNN_DEVICE_MEMORY, &f->addresses, (size_t)n_input_nodes * sizeof(void *),
                                   err);
}

gnn_status gnn_feed_reserve(gnn_feed *f, size_t stage_bytes, int32_t n_input_nodes, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int k = 0; k < GNN_MAX_IN_FLIGHT && !rc; k++)
        rc = make_room(f, &f->stages[k], stage_bytes, n_input_nodes, err);
    return rc;
}

void gnn_feed_close(gnn_feed *f)
{
    const gnn_backend *be = f->device->backend;
    for (int k = 0; k < GNN_MAX_IN_FLIGHT; k++) {
        be->release(f->device, GNN_PINNED_MEMORY, &f->stages[k].pinned);
        be->release(f->device, GNN_DEVICE_MEMORY, &f->stages[k].on_device);
    }
    be->release(f->device, GNN_DEVICE_MEMORY, &f->addresses);
    gnn_buffer_free(&f->typed_blocks);
    gnn_buffer_free(&f->routes);
}

/* Lays arrays out one after another in a stage. Without a stage it only measures. */
typedef struct packer {
    const gnn_feed_stage *stage;
    size_t used;
} packer;

/* Returns the array's address on the device. */
static const void *pack(packer *p, const void *array, size_t bytes)
{
    size_t at = p->used;
    p->used += gnn_round_up(bytes, ALIGN_BYTES);
    if (!p->stage) return NULL;
    if (array) memcpy((char *)p->stage->pinned.data + at, array, bytes);
    return (const char *)p->stage->on_device.data + at;
}

static const void *pack_words(packer *p, const void *array, int64_t n)
{
    return array ? pack(p, array, (size_t)n * 4) : NULL;
}

/* All but the lists of nodes, which blocks share. */
static void pack_indices(packer *p, const gnn_block *host, gnn_block *g)
{
    g->dst_in_src = pack_words(p, host->dst_in_src, g->n_dst);
    g->offsets = pack_words(p, host->offsets, g->n_dst + 1);
    g->src = pack_words(p, host->src, g->n_edges);
    g->coefficients = pack_words(p, host->coefficients, g->n_edges);
    g->out_offsets = pack_words(p, host->out_offsets, g->n_src + 1);
    g->out_edge = pack_words(p, host->out_edge, g->n_edges);
    g->out_dst = pack_words(p, host->out_dst, g->n_edges);
}

static void pack_blocks(packer *p, const gnn_batch *batch, gnn_block *blocks)
{
    for (int l = batch->n_layers - 1; l >= 0; l--) {
        const gnn_block *host = &batch->blocks[l];
        gnn_block *g = &blocks[l];
        g->dst_nodes = l + 1 < batch->n_layers && !batch->levels->routes ? g[1].src_nodes
                                                                         : pack_words(p, host->dst_nodes, g->n_dst);
        g->src_nodes = pack_words(p, host->src_nodes, g->n_src);
        pack_indices(p, host, g);
    }
}

/* The device's address of a run of a list that it has. */
static const gnn_node *run_of(const gnn_node *on_device, const gnn_node *on_host, const gnn_node *run)
{
    return on_device && run ? on_device + (run - on_host) : NULL;
}

/* After the whole layers, whose lists of nodes these share. */
static void pack_typed(packer *p, const gnn_feed *f, const gnn_batch *batch, gnn_input *input)
{
    int n_types = f->data->n_types, n_blocks = gnn_data_typed_blocks(f->data);
    gnn_block *g = f->typed_blocks.data;
    for (int l = 0; l < batch->n_layers && n_blocks; l++) {
        const gnn_block *whole = &batch->blocks[l];
        input->typed[l] = (gnn_typed_layer){g, g + n_types};
        for (int k = 0; k < n_blocks; k++, g++) {
            const gnn_block *host = k < n_types ? &batch->typed[l].types[k] : &batch->typed[l].relations[k - n_types];
            *g = *host;
            g->src_nodes = run_of(input->blocks[l].src_nodes, whole->src_nodes, host->src_nodes);
            g->dst_nodes = run_of(input->blocks[l].dst_nodes, whole->dst_nodes, host->dst_nodes);
            pack_indices(p, host, g);
        }
    }
}

static void pack_routes(packer *p, const gnn_feed *f, const gnn_share *share, gnn_input *input)
{
    const gnn_batch *batch = &share->sample.batch;
    gnn_route *route = f->routes.data;
    for (int l = 0; l <= batch->n_layers; l++) {
        input->routes[l] = route;
        for (int type = 0; type < f->data->n_types; type++, route++) {
            const gnn_route *host = &batch->levels[l].routes[type];
            *route = *host;
            route->gather.src_nodes = NULL;
            pack_indices(p, &host->gather, &route->gather);
            pack_indices(p, &host->place, &route->place);
        }
    }
    size_t at = p->used;
    input->cached_as = pack(p, NULL, (size_t)share->n_input_nodes * sizeof(gnn_node));
    for (int type = 0; type < f->data->n_types && p->stage; type++) {
        const gnn_tiers *run = &share->tiers[type];
        gnn_gpu_cache_find_owned(f->cache, type, share->input_nodes + run->first, run->n_on_device,
                                 (gnn_node *)((char *)p->stage->pinned.data + at) + run->first);
    }
}

/* Returns where the rows start, behind the arrays. */
static size_t pack_arrays(const gnn_feed *f, const gnn_feed_stage *into, const gnn_share *share, gnn_input *input)
{
    packer p = {into, 0};
    pack_blocks(&p, &share->sample.batch, input->blocks); /* It has no layers if the GPU sampled. */
    pack_typed(&p, f, &share->sample.batch, input);
    if (share->sample.batch.levels->routes) pack_routes(&p, f, share, input);
    else input->cached_as = input->blocks[0].src_nodes;
    input->labels = pack_words(&p, share->sample.labels.data, share->sample.n_labels);
    const gnn_extras *extras = &share->sample.extras;
    for (int k = 0; k < GNN_MAX_EXTRAS; k++) {
        gnn_block *g = &input->extras.blocks[k];
        g->src_nodes = pack_words(&p, extras->blocks[k].src_nodes, g->n_src);
        g->dst_nodes = pack_words(&p, extras->blocks[k].dst_nodes, g->n_dst);
        pack_indices(&p, &extras->blocks[k], g);
        input->extras.arrays[k] = extras->arrays[k] ? pack(&p, extras->arrays[k], extras->array_bytes[k]) : NULL;
    }
    return p.used;
}

typedef struct row_job {
    const void *const *where;
    char *rows;
    int64_t n_rows;
    size_t row_bytes;
} row_job;

static void pack_rows(void *context, int64_t task)
{
    const row_job *job = context;
    int64_t end = gnn_min((task + 1) * PACK_TASK_ROWS, job->n_rows);
    for (int64_t i = task * PACK_TASK_ROWS; i < end; i++) {
        if (i + PREFETCH_ROWS < end) __builtin_prefetch(job->where[i + PREFETCH_ROWS]);
        memcpy(job->rows + (size_t)i * job->row_bytes, job->where[i], job->row_bytes);
    }
}

gnn_status gnn_feed_upload(gnn_device *d, const gnn_feed_stage *s, size_t bytes, gnn_error *err)
{
    gnn_status rc = d->backend->upload(d, GNN_COPY_STREAM, s->on_device.data, s->pinned.data, bytes, err);
    if (!rc) rc = d->backend->mark(d, GNN_COPY_STREAM, GNN_FENCE_COPIED, err);
    return rc ? rc : d->backend->follow(d, GNN_COMPUTE_STREAM, d, GNN_FENCE_COPIED, err);
}

static size_t staged_bytes(const gnn_feed *f, const gnn_share *share, int type)
{
    const gnn_tiers *tiers = &share->tiers[type];
    return (size_t)(tiers->n - tiers->n_on_device) * f->data->features[type].row_bytes;
}

/* Queues the listing of a type's addresses, given where the stage has its rows. */
static gnn_status locate(gnn_feed *f, const gnn_share *share, int type, const char *staged, gnn_input *input,
                         gnn_error *err)
{
    const gnn_tiers *tiers = &share->tiers[type];
    gnn_locating at = gnn_gpu_cache_view(f->cache, f->rank, type);
    input->features[type].rows = at.row_bytes ? f->addresses.data : NULL;
    if (!tiers->n || !at.row_bytes) return GNN_OK;
    at.nodes = input->cached_as + tiers->first;
    at.n_nodes = tiers->n;
    at.n_staged = tiers->n - tiers->n_on_device;
    at.staged = staged;
    input->features[type].rows = at.addresses = (const void **)f->addresses.data + tiers->first;
    int64_t n_peer_rows =
        gnn_gpu_cache_count_peer_rows(f->cache, f->rank, type, share->input_nodes + tiers->first, tiers->n_on_device);
    f->n_peer_rows += n_peer_rows;
    f->n_peer_bytes += n_peer_rows * (int64_t)at.row_bytes;
    return f->device->backend->locate(f->device, &at, err);
}

static gnn_status upload(gnn_feed *f, const gnn_share *share, gnn_feed_stage *s, gnn_input *input, gnn_error *err)
{
    const gnn_data *d = f->data;
    size_t n_blocks = (size_t)gnn_data_typed_blocks(d) * (size_t)share->sample.batch.n_layers;
    gnn_status rc = n_blocks ? gnn_buffer_reserve(&f->typed_blocks, n_blocks, sizeof(gnn_block), err) : GNN_OK;
    if (!rc && input->routes[0])
        rc = gnn_buffer_reserve(&f->routes, (size_t)d->n_types * (GNN_MAX_LAYERS + 1), sizeof(gnn_route), err);
    if (rc) return rc;
    size_t starts[GNN_MAX_TYPES], bytes = pack_arrays(f, NULL, share, input);
    for (int type = 0; type < d->n_types; type++) {
        starts[type] = gnn_round_up(bytes, ALIGN_BYTES);
        bytes = starts[type] + staged_bytes(f, share, type);
    }
    rc = make_room(f, s, bytes, share->n_input_nodes, err);
    if (rc) return rc;
    pack_arrays(f, s, share, input);
    for (int type = 0; type < d->n_types; type++) {
        const gnn_tiers *tiers = &share->tiers[type];
        if (!staged_bytes(f, share, type)) continue;
        row_job job = {tiers->where, (char *)s->pinned.data + starts[type], tiers->n - tiers->n_on_device,
                       d->features[type].row_bytes};
        gnn_parallel_for(f->n_threads, gnn_ceil_div(job.n_rows, PACK_TASK_ROWS), pack_rows, &job);
    }
    rc = gnn_feed_upload(f->device, s, bytes, err);
    for (int type = 0; type < d->n_types && !rc; type++)
        rc = locate(f, share, type, (const char *)s->on_device.data + starts[type], input, err);
    return rc;
}

gnn_status gnn_feed_send(gnn_feed *f, const gnn_share *share, int stage, gnn_input *input, gnn_error *err)
{
    const gnn_data *d = f->data;
    memcpy(input->blocks, share->blocks, sizeof input->blocks);
    for (int l = 0; l < GNN_MAX_LAYERS; l++)
        input->typed[l] = gnn_data_typed_blocks(d) ? share->sample.batch.typed[l]
                                                   : (gnn_typed_layer){&input->blocks[l], &input->blocks[l]};
    for (int l = 0; l <= GNN_MAX_LAYERS; l++) input->routes[l] = share->sample.batch.levels[l].routes;
    input->n_seeds = share->sample.n_seeds;
    input->labels = share->sample.labels.data;
    input->extras = share->sample.extras;
    for (int type = 0; type < d->n_types; type++)
        input->features[type] = (gnn_tensor){share->tiers[type].n, d->features[type].width, NULL,
                                             share->tiers[type].where, d->features[type].dtype};
    return f->device->backend->is_host ? GNN_OK : upload(f, share, &f->stages[stage], input, err);
}
