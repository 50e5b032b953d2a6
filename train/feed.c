#include "train/feed.h"

#include "base/parallel.h"

enum { ALIGN_BYTES = 256, PACK_TASK_ROWS = 4096, PREFETCH_ROWS = 8 };

typedef struct stage {
    gnn_input input;
    gnn_buffer pinned, on_device;
} stage;

struct gnn_feed {
    const gnn_data *data;
    gnn_pipeline *pipeline;
    gnn_device *device;
    int n_threads;
    const gnn_observer *observer;
    gnn_buffer cache; /* the hottest rows, on the device */
    stage stages[2];  /* batch i uses stage i % 2 */
    int64_t n_batches, n_staged, n_used;
};

static gnn_status cache_rows(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    gnn_feed *f = context;
    size_t row_bytes = f->data->row_bytes;
    char *to = (char *)f->cache.data + (size_t)first * row_bytes;
    gnn_status rc = gnn_device_write(f->device, to, rows, (size_t)n * row_bytes, err);
    return rc ? rc
              : gnn_progress(f->observer, "filling the GPU cache", first + n, f->data->placement.n_device_rows, err);
}

gnn_status gnn_feed_create(const gnn_data *d, gnn_pipeline *pipeline, gnn_device *device, int n_threads,
                           const gnn_observer *observer, gnn_feed **out, gnn_error *err)
{
    *out = NULL;
    gnn_feed *f = gnn_calloc(1, sizeof *f);
    if (!f) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *f = (gnn_feed){.data = d, .pipeline = pipeline, .device = device, .n_threads = n_threads, .observer = observer};
    int64_t n_rows = d->placement.n_device_rows;
    gnn_status rc = GNN_OK;
    if (n_rows) rc = device->backend->alloc(device, GNN_DEVICE_MEMORY, (size_t)n_rows * d->row_bytes, &f->cache, err);
    if (n_rows && !rc) rc = gnn_array_scan(d->reader, d->feature_array, 0, n_rows, cache_rows, f, err);
    if (rc) gnn_feed_destroy(f);
    else *out = f;
    return rc;
}

void gnn_feed_destroy(gnn_feed *f)
{
    if (!f) return;
    const gnn_backend *be = f->device->backend;
    for (int k = 0; k < 2; k++) {
        be->release(f->device, GNN_PINNED_MEMORY, &f->stages[k].pinned);
        be->release(f->device, GNN_DEVICE_MEMORY, &f->stages[k].on_device);
    }
    be->release(f->device, GNN_DEVICE_MEMORY, &f->cache);
    gnn_free(f);
}

/* Lays arrays out one after another in a stage. Without a stage it only measures. */
typedef struct packer {
    const stage *stage;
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

static const void *pack_words(packer *p, const void *array, int32_t n)
{
    return array ? pack(p, array, (size_t)n * 4) : NULL;
}

static void pack_blocks(packer *p, const gnn_sample *sample, gnn_input *input)
{
    for (int l = sample->batch.n_layers - 1; l >= 0; l--) {
        const gnn_block *host = &sample->batch.blocks[l];
        gnn_block *g = &input->blocks[l];
        g->dst_nodes = l + 1 < sample->batch.n_layers ? g[1].src_nodes : pack_words(p, host->dst_nodes, g->n_dst);
        g->src_nodes = pack_words(p, host->src_nodes, g->n_src);
        g->dst_in_src = pack_words(p, host->dst_in_src, g->n_dst);
        g->offsets = pack_words(p, host->offsets, g->n_dst + 1);
        g->src = pack_words(p, host->src, g->n_edges);
        g->coefficients = pack_words(p, host->coefficients, g->n_edges);
        g->out_offsets = pack_words(p, host->out_offsets, g->n_src + 1);
        g->out_edge = pack_words(p, host->out_edge, g->n_edges);
        g->out_dst = pack_words(p, host->out_dst, g->n_edges);
    }
    input->labels = pack_words(p, sample->labels.data, sample->n_seeds);
}

typedef struct row_job {
    const gnn_feed *feed;
    const gnn_slot *slot;
    const void **addresses;  /* pinned: where each row will be on the device */
    char *rows;              /* pinned: the rows that the cache lacks */
    const char *device_rows; /* where those will be */
} row_job;

static void pack_rows(void *context, int64_t task)
{
    const row_job *job = context;
    const gnn_block *g = &job->slot->sample.batch.blocks[0];
    const void *const *where = job->slot->where;
    size_t row_bytes = job->feed->data->row_bytes;
    int64_t end = gnn_min((task + 1) * PACK_TASK_ROWS, g->n_src);
    for (int64_t i = task * PACK_TASK_ROWS; i < end; i++) {
        int64_t miss = i - job->slot->n_on_device;
        if (miss < 0) {
            job->addresses[i] = (const char *)job->feed->cache.data + g->src_nodes[i] * row_bytes;
            continue;
        }
        if (i + PREFETCH_ROWS < end) __builtin_prefetch(where[miss + PREFETCH_ROWS]);
        memcpy(job->rows + (size_t)miss * row_bytes, where[miss], row_bytes);
        job->addresses[i] = job->device_rows + (size_t)miss * row_bytes;
    }
}

static size_t pack_batch(const gnn_feed *f, const gnn_slot *slot, const stage *into, gnn_input *input)
{
    packer p = {into, 0};
    pack_blocks(&p, &slot->sample, input);
    int32_t n_src = input->blocks[0].n_src;
    size_t addresses_at = p.used;
    input->features.rows = pack(&p, NULL, (size_t)n_src * sizeof(void *));
    size_t rows_at = p.used;
    const char *device_rows = pack(&p, NULL, (size_t)(n_src - slot->n_on_device) * f->data->row_bytes);
    if (into) {
        char *pinned = into->pinned.data;
        row_job job = {f, slot, (const void **)(pinned + addresses_at), pinned + rows_at, device_rows};
        gnn_parallel_for(f->n_threads, gnn_ceil_div(n_src, PACK_TASK_ROWS), pack_rows, &job);
    }
    return p.used;
}

static gnn_status send(gnn_feed *f, const gnn_slot *slot, int k, gnn_error *err)
{
    gnn_device *d = f->device;
    stage *s = &f->stages[k];
    size_t bytes = pack_batch(f, slot, NULL, &s->input);
    gnn_status rc = gnn_device_reserve(d, GNN_PINNED_MEMORY, &s->pinned, bytes, err);
    if (!rc) rc = gnn_device_reserve(d, GNN_DEVICE_MEMORY, &s->on_device, bytes, err);
    if (rc) return rc;
    pack_batch(f, slot, s, &s->input);
    rc = d->backend->upload(d, GNN_COPY_STREAM, s->on_device.data, s->pinned.data, bytes, err);
    return rc ? rc : d->backend->mark(d, GNN_COPY_STREAM, GNN_FENCE_COPIED, err);
}

static gnn_status stage_next(gnn_feed *f, gnn_error *err)
{
    const gnn_slot *slot;
    gnn_status rc = gnn_pipeline_take(f->pipeline, &slot, err);
    if (rc) return rc;
    int k = (int)(f->n_staged++ % 2);
    gnn_input *input = &f->stages[k].input;
    memcpy(input->blocks, slot->sample.batch.blocks, sizeof input->blocks);
    input->n_seeds = slot->sample.n_seeds;
    input->labels = input->host_labels = slot->sample.labels.data;
    input->features = (gnn_tensor){input->blocks[0].n_src, f->data->n_features, NULL, slot->where, f->data->dtype};
    if (f->device->backend->is_host) return GNN_OK;
    rc = send(f, slot, k, err);
    gnn_pipeline_release_rows(f->pipeline);
    return rc;
}

void gnn_feed_start(gnn_feed *f, const gnn_pass *pass)
{
    f->n_batches = pass->n_batches;
    f->n_staged = f->n_used = 0;
    gnn_pipeline_start(f->pipeline, pass);
}

gnn_status gnn_feed_next(gnn_feed *f, const gnn_input **out, gnn_error *err)
{
    gnn_status rc = f->n_staged == f->n_used ? stage_next(f, err) : GNN_OK;
    int k = (int)(f->n_used % 2);
    *out = &f->stages[k].input;
    return rc ? rc : f->device->backend->follow(f->device, GNN_COMPUTE_STREAM, f->device, GNN_FENCE_COPIED, err);
}

void gnn_feed_release_features(gnn_feed *f)
{
    if (f->device->backend->is_host) gnn_pipeline_release_rows(f->pipeline);
}

gnn_status gnn_feed_look_ahead(gnn_feed *f, gnn_error *err)
{
    return f->device->backend->is_host || f->n_staged == f->n_batches ? GNN_OK : stage_next(f, err);
}

void gnn_feed_release(gnn_feed *f)
{
    f->n_used++;
    gnn_pipeline_release(f->pipeline);
}
