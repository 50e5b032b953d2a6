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
        g->dst_nodes = l + 1 < batch->n_layers ? g[1].src_nodes : pack_words(p, host->dst_nodes, g->n_dst);
        g->src_nodes = pack_words(p, host->src_nodes, g->n_src);
        pack_indices(p, host, g);
    }
}

/* Returns where the rows start, behind the arrays. */
static size_t pack_arrays(const gnn_feed_stage *into, const gnn_share *share, gnn_input *input)
{
    packer p = {into, 0};
    pack_blocks(&p, &share->sample.batch, input->blocks); /* It has no layers if the GPU sampled. */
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

static gnn_status upload(gnn_feed *f, const gnn_share *share, gnn_feed_stage *s, gnn_input *input, gnn_error *err)
{
    gnn_device *d = f->device;
    gnn_locating at = *f->cache;
    at.n_nodes = input->blocks[0].n_src;
    at.n_staged = at.n_nodes - share->n_on_device;
    size_t rows_at = pack_arrays(NULL, share, input), bytes = rows_at + (size_t)at.n_staged * at.row_bytes;
    gnn_status rc = make_room(f, s, bytes, at.n_nodes, err);
    if (rc) return rc;
    pack_arrays(s, share, input);
    row_job job = {share->where, (char *)s->pinned.data + rows_at, at.n_staged, at.row_bytes};
    gnn_parallel_for(f->n_threads, gnn_ceil_div(job.n_rows, PACK_TASK_ROWS), pack_rows, &job);

    at.nodes = input->blocks[0].src_nodes;
    at.staged = (const char *)s->on_device.data + rows_at;
    input->features[0].rows = at.addresses = f->addresses.data;
    rc = gnn_feed_upload(d, s, bytes, err);
    return rc ? rc : d->backend->locate(d, &at, err);
}

gnn_status gnn_feed_send(gnn_feed *f, const gnn_share *share, int stage, gnn_input *input, gnn_error *err)
{
    memcpy(input->blocks, share->blocks, sizeof input->blocks);
    input->n_seeds = share->sample.n_seeds;
    input->labels = share->sample.labels.data;
    input->extras = share->sample.extras;
    for (int l = 0; l < GNN_MAX_LAYERS; l++) input->typed[l] = (gnn_typed_layer){&input->blocks[l], &input->blocks[l]};
    input->features[0] = (gnn_tensor){input->blocks[0].n_src, f->data->n_features, NULL, share->where, f->data->dtype};
    return f->device->backend->is_host ? GNN_OK : upload(f, share, &f->stages[stage], input, err);
}
