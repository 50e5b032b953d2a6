#include "train/pipeline.h"

#include <pthread.h>

#include "base/budget.h"

typedef struct slot {
    gnn_slot public;
    gnn_buffer pack; /* rows that came from the disk */
    bool sampled;
} slot;

typedef struct worker {
    gnn_pipeline *pipeline;
    pthread_t thread;
    bool running;
    gnn_reader *reader;
    gnn_sampler *sampler; /* NULL for the reader thread */
    gnn_buffer rows;
} worker;

struct gnn_pipeline {
    const gnn_data *data;
    gnn_pipeline_shape shape;
    slot *slots;     /* batch i is in slot i % n_slots */
    worker *workers; /* the samplers, then the reader */

    pthread_mutex_t lock; /* guards what follows, and each slot's `sampled` */
    pthread_cond_t changed;
    gnn_pass pass;
    int64_t n_claimed, n_read, n_taken, n_released; /* batches that have reached each stage */
    gnn_pipeline_counts counts;
    bool closing;
    gnn_status status;
    gnn_error error;
};

static slot *slot_of(const gnn_pipeline *p, int64_t batch)
{
    return &p->slots[batch % p->shape.n_slots];
}

/* The two stages are entered and left with the lock held. */

static gnn_status sample_next(worker *w, gnn_error *err)
{
    gnn_pipeline *p = w->pipeline;
    int64_t index = p->n_claimed++;
    pthread_mutex_unlock(&p->lock);
    double started = gnn_seconds();
    gnn_status rc = gnn_pass_sample(&p->pass, index, w->sampler, &slot_of(p, index)->public.sample, err);
    pthread_mutex_lock(&p->lock);
    p->counts.sample_seconds += gnn_seconds() - started;
    slot_of(p, index)->sampled = !rc;
    return rc;
}

static gnn_status locate_rows(worker *w, slot *s, gnn_error *err)
{
    const gnn_data *d = w->pipeline->data;
    const gnn_block *g = &s->public.sample.batch.blocks[0];
    int32_t skipped = 0;
    while (skipped < g->n_src && g->src_nodes[skipped] < d->placement.n_device_rows) skipped++;
    s->public.n_on_device = skipped;
    int64_t n = g->n_src - skipped;
    gnn_status rc = gnn_buffer_reserve(&w->rows, (size_t)n, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_reserve(&s->public.where, (size_t)n, sizeof(void *), err);
    if (rc) return rc;
    int64_t *rows = w->rows.data;
    for (int64_t i = 0; i < n; i++) rows[i] = g->src_nodes[skipped + i];
    return gnn_reader_locate(w->reader, d->features, rows, n, &s->pack, s->public.where.data, err);
}

static gnn_status read_next(worker *w, gnn_error *err)
{
    gnn_pipeline *p = w->pipeline;
    slot *s = slot_of(p, p->n_read);
    s->sampled = false;
    pthread_mutex_unlock(&p->lock);
    double started = gnn_seconds();
    int64_t hits_before = gnn_reader_counts(w->reader).n_hits;
    gnn_status rc = p->shape.sample_only ? GNN_OK : locate_rows(w, s, err);
    pthread_mutex_lock(&p->lock);
    p->counts.read_seconds += gnn_seconds() - started;
    p->counts.n_rows += s->public.sample.batch.blocks[0].n_src;
    p->counts.n_device_rows += s->public.n_on_device;
    p->counts.n_host_rows += gnn_reader_counts(w->reader).n_hits - hits_before;
    p->n_read += !rc;
    return rc;
}

static bool has_work(const worker *w)
{
    const gnn_pipeline *p = w->pipeline;
    if (!w->sampler) return slot_of(p, p->n_read)->sampled;
    return p->n_claimed < p->pass.n_batches && p->n_claimed < p->n_released + p->shape.n_slots;
}

static void *work(void *context)
{
    worker *w = context;
    gnn_pipeline *p = w->pipeline;
    pthread_mutex_lock(&p->lock);
    while (!p->closing && !p->status) {
        if (!has_work(w)) {
            pthread_cond_wait(&p->changed, &p->lock);
            continue;
        }
        gnn_error err;
        gnn_status rc = w->sampler ? sample_next(w, &err) : read_next(w, &err);
        if (rc && !p->status) p->status = rc, p->error = err;
        pthread_cond_broadcast(&p->changed);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static gnn_status start_worker(gnn_pipeline *p, worker *w, const gnn_sampling *how, gnn_error *err)
{
    const gnn_data *d = p->data;
    w->pipeline = p;
    gnn_status rc = gnn_reader_open(d->store, gnn_reader_engine(d->reader), NULL, &w->reader, err);
    if (!rc && how) rc = gnn_sampler_create(&d->graph, how, w->reader, &w->sampler, err);
    if (rc) return rc;
    int cause = pthread_create(&w->thread, NULL, work, w);
    w->running = !cause;
    return cause ? gnn_fail(err, GNN_ENOMEM, "cannot start a thread: %s", strerror(cause)) : GNN_OK;
}

gnn_status gnn_pipeline_create(const gnn_data *d, const gnn_sampling *how, gnn_pipeline_shape shape, gnn_pipeline **out,
                               gnn_error *err)
{
    *out = NULL;
    gnn_pipeline *p = gnn_calloc(1, sizeof *p);
    if (!p) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *p = (gnn_pipeline){.data = d,
                        .shape = shape,
                        .slots = gnn_calloc((size_t)shape.n_slots, sizeof *p->slots),
                        .workers = gnn_calloc((size_t)shape.n_samplers + 1, sizeof *p->workers),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
    gnn_status rc = p->slots && p->workers ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int i = 0; i <= shape.n_samplers && !rc; i++)
        rc = start_worker(p, &p->workers[i], i < shape.n_samplers ? how : NULL, err);
    if (rc) gnn_pipeline_destroy(p);
    else *out = p;
    return rc;
}

void gnn_pipeline_destroy(gnn_pipeline *p)
{
    if (!p) return;
    pthread_mutex_lock(&p->lock);
    p->closing = true;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
    for (int i = 0; p->workers && i <= p->shape.n_samplers; i++) {
        worker *w = &p->workers[i];
        if (w->running) pthread_join(w->thread, NULL);
        gnn_sampler_destroy(w->sampler);
        gnn_reader_close(w->reader);
        gnn_buffer_free(&w->rows);
    }
    for (int i = 0; p->slots && i < p->shape.n_slots; i++) {
        gnn_sample_free(&p->slots[i].public.sample);
        gnn_buffer_free(&p->slots[i].public.where);
        gnn_buffer_free(&p->slots[i].pack);
    }
    gnn_free(p->workers);
    gnn_free(p->slots);
    gnn_free(p);
}

void gnn_pipeline_start(gnn_pipeline *p, const gnn_pass *pass)
{
    pthread_mutex_lock(&p->lock);
    p->pass = *pass;
    p->n_claimed = p->n_read = p->n_taken = p->n_released = 0;
    p->counts = (gnn_pipeline_counts){0};
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
}

gnn_status gnn_pipeline_take(gnn_pipeline *p, const gnn_slot **out, gnn_error *err)
{
    double started = gnn_seconds();
    pthread_mutex_lock(&p->lock);
    while (p->n_taken == p->n_read && !p->status) pthread_cond_wait(&p->changed, &p->lock);
    p->counts.wait_seconds += gnn_seconds() - started;
    gnn_status rc = p->status;
    if (rc) *err = p->error;
    else *out = &slot_of(p, p->n_taken++)->public;
    pthread_mutex_unlock(&p->lock);
    return rc;
}

void gnn_pipeline_release(gnn_pipeline *p)
{
    pthread_mutex_lock(&p->lock);
    p->n_released++;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
}

gnn_pipeline_counts gnn_pipeline_totals(gnn_pipeline *p)
{
    pthread_mutex_lock(&p->lock);
    gnn_pipeline_counts counts = p->counts;
    pthread_mutex_unlock(&p->lock);
    return counts;
}
