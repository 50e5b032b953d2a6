/* The pipeline's threads, and the rules for when each stage may run. */
#include <pthread.h>
#include <time.h>

#include "base/budget.h"
#include "train/stages.h"

typedef enum stage { SAMPLE, FETCH, LOAD, N_STAGES } stage;
enum { WATCH_NANOSECONDS = 100000000 };

typedef struct worker {
    gnn_pipeline *pipeline;
    stage stage;
    pthread_t thread;
    bool running;
    gnn_reader *reader;
    gnn_sampler *sampler;
} worker;

struct gnn_pipeline {
    gnn_ring ring;
    int span[N_STAGES]; /* how many batches a stage takes at once */
    worker *workers;
    int n_workers;
    const gnn_observer *observer;
    const char *stage_name;

    pthread_mutex_t lock; /* guards what follows, the pass, and each slot's `sampled` */
    pthread_cond_t changed;
    int64_t n_begun[N_STAGES], n_done[N_STAGES]; /* batches, counted from the start of the pass */
    int64_t n_taken, n_rows_released, n_released;
    int n_shares_read;
    gnn_pipeline_counts counts;
    bool closing;
    gnn_status status;
    gnn_error error;
};

/* How many batches the stage can begin now: a whole span, the rest of the pass, or none. */
static int n_available(const gnn_pipeline *p, stage s)
{
    const gnn_pipeline_shape *shape = &p->ring.shape;
    int64_t end = gnn_min(p->n_begun[s] + p->span[s], p->ring.pass.n_batches);
    bool has_input = s == SAMPLE ? end <= p->n_released + shape->n_slots : end <= p->n_done[s - 1];
    bool takes_packs = s == (p->ring.spool ? LOAD : FETCH);
    return has_input && (!takes_packs || end <= p->n_rows_released + shape->n_packs) ? (int)(end - p->n_begun[s]) : 0;
}

static gnn_status run_stage(worker *w, int64_t first, int n, gnn_error *err)
{
    gnn_ring *ring = &w->pipeline->ring;
    if (w->stage == SAMPLE) return gnn_stage_sample(ring, w->sampler, first, n, err);
    return w->stage == FETCH ? gnn_stage_fetch(ring, w->reader, first, n, err) : gnn_stage_load(ring, first, err);
}

/* Samplers finish in any order; their batches go on in order. */
static void finish_sampling(gnn_pipeline *p, int64_t first, int n)
{
    for (int k = 0; k < n; k++) gnn_ring_at(&p->ring, first + k)->sampled = true;
    for (gnn_ring_slot *s; (s = gnn_ring_at(&p->ring, p->n_done[SAMPLE]))->sampled; p->n_done[SAMPLE]++) {
        s->sampled = false;
        for (const gnn_share *share = s->shares; share < s->shares + p->ring.shape.n_shares; share++) {
            p->counts.n_rows += share->blocks[0].n_src;
            p->counts.n_device_rows += share->n_on_device;
            p->counts.n_host_rows += share->n_in_memory - share->n_on_device;
        }
    }
}

static void *work(void *context)
{
    worker *w = context;
    gnn_pipeline *p = w->pipeline;
    pthread_mutex_lock(&p->lock);
    while (!p->closing && !p->status) {
        int n = n_available(p, w->stage);
        if (!n) {
            pthread_cond_wait(&p->changed, &p->lock);
            continue;
        }
        int64_t first = p->n_begun[w->stage];
        p->n_begun[w->stage] += n;
        pthread_mutex_unlock(&p->lock);
        gnn_error err;
        double started = gnn_seconds();
        gnn_status rc = run_stage(w, first, n, &err);
        pthread_mutex_lock(&p->lock);
        *(w->stage == SAMPLE ? &p->counts.sample_seconds : &p->counts.read_seconds) += gnn_seconds() - started;
        if (rc && !p->status) p->status = rc, p->error = err;
        else if (w->stage == SAMPLE && !rc) finish_sampling(p, first, n);
        else if (!rc) p->n_done[w->stage] += n;
        pthread_cond_broadcast(&p->changed);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static gnn_status start_worker(gnn_pipeline *p, stage s, const gnn_sampling *how, gnn_error *err)
{
    const gnn_data *d = p->ring.data;
    worker *w = &p->workers[p->n_workers++];
    *w = (worker){.pipeline = p, .stage = s};
    bool samples = s == SAMPLE && !p->ring.shape.gpu_graph;
    gnn_status rc = GNN_OK;
    if (samples || s == FETCH) rc = gnn_reader_open(d->store, gnn_reader_engine(d->reader), NULL, &w->reader, err);
    if (w->reader) gnn_reader_adopt(w->reader, &d->costs);
    if (!rc && samples) rc = gnn_sampler_create(&d->graph, how, w->reader, &w->sampler, err);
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
    *p = (gnn_pipeline){.workers = gnn_calloc((size_t)shape.n_samplers + 2, sizeof *p->workers),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
    gnn_status rc = p->workers ? gnn_ring_open(&p->ring, d, shape, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
    p->span[SAMPLE] = !shape.gpu_graph && d->placement.n_host_edges < d->graph.n_edges ? p->ring.shape.window : 1;
    p->span[FETCH] = p->ring.shape.window;
    p->span[LOAD] = 1;
    for (int i = 0; i < shape.n_samplers && !rc; i++) rc = start_worker(p, SAMPLE, how, err);
    for (stage s = FETCH; s < N_STAGES && !rc; s++) rc = start_worker(p, s, how, err);
    if (rc) gnn_pipeline_destroy(p);
    else *out = p;
    return rc;
}

static void unlock_and_wake(gnn_pipeline *p)
{
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
}

void gnn_pipeline_destroy(gnn_pipeline *p)
{
    if (!p) return;
    pthread_mutex_lock(&p->lock);
    p->closing = true;
    unlock_and_wake(p);
    for (int i = 0; i < p->n_workers; i++) gnn_reader_cancel(p->workers[i].reader);
    for (int i = 0; i < p->n_workers; i++) {
        worker *w = &p->workers[i];
        if (w->running) pthread_join(w->thread, NULL);
        gnn_sampler_destroy(w->sampler);
        gnn_reader_close(w->reader);
    }
    gnn_ring_close(&p->ring);
    gnn_free(p->workers);
    gnn_free(p);
}

void gnn_pipeline_watch(gnn_pipeline *p, const gnn_observer *observer, const char *stage_name)
{
    p->observer = observer;
    p->stage_name = stage_name;
}

void gnn_pipeline_start(gnn_pipeline *p, const gnn_pass *pass)
{
    pthread_mutex_lock(&p->lock);
    p->ring.pass = *pass;
    for (stage s = 0; s < N_STAGES; s++) p->n_begun[s] = p->n_done[s] = 0;
    p->n_taken = p->n_rows_released = p->n_released = 0;
    p->counts = (gnn_pipeline_counts){0};
    unlock_and_wake(p);
}

/* Sets *out if the next batch is ready, or becomes so in a moment. */
static gnn_status try_to_take(gnn_pipeline *p, const gnn_share **out, gnn_error *err)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += (limit.tv_nsec + WATCH_NANOSECONDS) / 1000000000;
    limit.tv_nsec = (limit.tv_nsec + WATCH_NANOSECONDS) % 1000000000;
    double started = gnn_seconds();
    pthread_mutex_lock(&p->lock);
    if (p->n_taken == p->n_done[LOAD] && !p->status) pthread_cond_timedwait(&p->changed, &p->lock, &limit);
    p->counts.wait_seconds += gnn_seconds() - started;
    gnn_status rc = p->status;
    if (rc) *err = p->error;
    else if (p->n_taken < p->n_done[LOAD]) *out = gnn_ring_at(&p->ring, p->n_taken++)->shares;
    pthread_mutex_unlock(&p->lock);
    return rc;
}

gnn_status gnn_pipeline_take(gnn_pipeline *p, const gnn_share **out, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (*out = NULL; !*out && !rc;) {
        rc = gnn_progress(p->observer, p->stage_name, p->n_taken, p->ring.pass.n_batches, err);
        if (!rc) rc = try_to_take(p, out, err);
    }
    return rc;
}

void gnn_pipeline_release_rows(gnn_pipeline *p)
{
    pthread_mutex_lock(&p->lock);
    if (++p->n_shares_read == p->ring.shape.n_shares) p->n_shares_read = 0, p->n_rows_released = p->n_taken;
    unlock_and_wake(p);
}

void gnn_pipeline_release(gnn_pipeline *p)
{
    pthread_mutex_lock(&p->lock);
    p->n_rows_released = gnn_max(p->n_rows_released, ++p->n_released);
    unlock_and_wake(p);
}

gnn_pipeline_counts gnn_pipeline_take_counts(gnn_pipeline *p)
{
    pthread_mutex_lock(&p->lock);
    gnn_pipeline_counts counts = p->counts;
    p->counts = (gnn_pipeline_counts){0};
    pthread_mutex_unlock(&p->lock);
    return counts;
}
