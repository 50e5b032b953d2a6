#include "train/pipeline.h"

#include <pthread.h>
#include <time.h>

#include "base/budget.h"

enum { WATCH_NANOSECONDS = 100000000 };

typedef struct worker {
    gnn_pipeline *pipeline;
    gnn_pipeline_stage stage;
    pthread_t thread;
    bool running;
    gnn_reader *reader;
} worker;

struct gnn_pipeline {
    gnn_stages stages;
    worker *workers; /* the samplers come first */
    int n_workers;
    const gnn_observer *observer;
    const char *stage_name;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    gnn_pass pass;
    bool *sampled;                                           /* for each slot */
    int64_t n_begun[GNN_MAX_STAGES], n_done[GNN_MAX_STAGES]; /* batches, counted from the start of the pass */
    int64_t n_taken, n_rows_released, n_released;
    int n_shares_read;
    gnn_pipeline_counts counts;
    bool closing;
    gnn_status status;
    gnn_error error;
};

/* How many batches the stage can begin now: a whole span, the rest of the pass, or none. */
static int n_available(const gnn_pipeline *p, gnn_pipeline_stage s)
{
    const gnn_stages *stages = &p->stages;
    int64_t end = gnn_min(p->n_begun[s] + stages->span[s], p->pass.n_batches);
    bool has_input = s == GNN_SAMPLE ? end <= p->n_released + stages->n_slots : end <= p->n_done[s - 1];
    bool has_packs = s != stages->takes_packs || end <= p->n_rows_released + stages->n_packs;
    bool is_near = (int)s + 1 < stages->n_stages || !stages->max_ready || end <= p->n_released + stages->max_ready;
    return has_input && has_packs && is_near ? (int)(end - p->n_begun[s]) : 0;
}

/* Samplers finish in any order; their batches go on in order. */
static void finish(gnn_pipeline *p, const gnn_stage_job *job)
{
    p->counts.n_rows += job->counts.n_rows;
    p->counts.n_device_rows += job->counts.n_device_rows;
    p->counts.n_host_rows += job->counts.n_host_rows;
    if (job->stage != GNN_SAMPLE) {
        p->n_done[job->stage] += job->n;
        return;
    }
    for (int k = 0; k < job->n; k++) p->sampled[(job->first + k) % p->stages.n_slots] = true;
    for (bool *next; *(next = &p->sampled[p->n_done[GNN_SAMPLE] % p->stages.n_slots]); p->n_done[GNN_SAMPLE]++)
        *next = false;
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
        gnn_stage_job job = {&p->pass, w->stage, (int)(w - p->workers), w->reader, .first = p->n_begun[w->stage],
                             .n = n};
        p->n_begun[w->stage] += n;
        pthread_mutex_unlock(&p->lock);
        gnn_error err;
        double started = gnn_seconds();
        gnn_status rc = p->stages.run(p->stages.context, &job, &err);
        pthread_mutex_lock(&p->lock);
        *(w->stage == GNN_SAMPLE ? &p->counts.sample_seconds : &p->counts.read_seconds) += gnn_seconds() - started;
        if (!rc) finish(p, &job);
        else if (!p->status) p->status = rc, p->error = err;
        pthread_cond_broadcast(&p->changed);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static gnn_status start_worker(gnn_pipeline *p, const gnn_data *d, gnn_pipeline_stage s, gnn_error *err)
{
    worker *w = &p->workers[p->n_workers++];
    *w = (worker){.pipeline = p, .stage = s};
    bool samples = s == GNN_SAMPLE && p->stages.equip;
    gnn_status rc = GNN_OK;
    if (samples || s == GNN_FETCH) rc = gnn_reader_open(d->store, gnn_reader_engine(d->reader), NULL, &w->reader, err);
    if (w->reader) gnn_reader_adopt(w->reader, &d->costs);
    if (!rc && samples) rc = p->stages.equip(p->stages.context, p->n_workers - 1, w->reader, err);
    if (rc) return rc;
    int cause = pthread_create(&w->thread, NULL, work, w);
    w->running = !cause;
    return cause ? gnn_fail(err, GNN_ENOMEM, "cannot start a thread: %s", strerror(cause)) : GNN_OK;
}

gnn_status gnn_pipeline_open(const gnn_data *d, const gnn_stages *stages, gnn_pipeline **out, gnn_error *err)
{
    *out = NULL;
    gnn_pipeline *p = gnn_calloc(1, sizeof *p);
    if (!p) {
        stages->destroy(stages->context);
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    }
    *p = (gnn_pipeline){.stages = *stages,
                        .workers = gnn_calloc((size_t)stages->n_samplers + GNN_MAX_STAGES, sizeof *p->workers),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .sampled = gnn_calloc((size_t)stages->n_slots, sizeof *p->sampled)};
    gnn_status rc = p->workers && p->sampled ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int i = 0; i < stages->n_samplers && !rc; i++) rc = start_worker(p, d, GNN_SAMPLE, err);
    for (int s = GNN_FETCH; s < stages->n_stages && !rc; s++) rc = start_worker(p, d, (gnn_pipeline_stage)s, err);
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
    for (int i = 0; i < p->n_workers; i++)
        if (p->workers[i].running) pthread_join(p->workers[i].thread, NULL);
    p->stages.destroy(p->stages.context);
    for (int i = 0; i < p->n_workers; i++) gnn_reader_close(p->workers[i].reader);
    gnn_free(p->sampled);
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
    p->pass = *pass;
    for (gnn_pipeline_stage s = 0; s < GNN_MAX_STAGES; s++) p->n_begun[s] = p->n_done[s] = 0;
    p->n_taken = p->n_rows_released = p->n_released = 0;
    p->counts = (gnn_pipeline_counts){0};
    unlock_and_wake(p);
}

/* Sets *out if the next batch is ready, or becomes so in a moment. */
static gnn_status try_to_take(gnn_pipeline *p, void **out, gnn_error *err)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += (limit.tv_nsec + WATCH_NANOSECONDS) / 1000000000;
    limit.tv_nsec = (limit.tv_nsec + WATCH_NANOSECONDS) % 1000000000;
    const int64_t *n_ready = &p->n_done[p->stages.n_stages - 1];
    double started = gnn_seconds();
    pthread_mutex_lock(&p->lock);
    if (p->n_taken == *n_ready && !p->status) pthread_cond_timedwait(&p->changed, &p->lock, &limit);
    p->counts.wait_seconds += gnn_seconds() - started;
    gnn_status rc = p->status;
    if (rc) *err = p->error;
    else if (p->n_taken < *n_ready) *out = p->stages.batch(p->stages.context, p->n_taken++);
    pthread_mutex_unlock(&p->lock);
    return rc;
}

gnn_status gnn_pipeline_next(gnn_pipeline *p, void **out, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (*out = NULL; !*out && !rc;) {
        rc = gnn_progress(p->observer, p->stage_name, p->n_taken, p->pass.n_batches, err);
        if (!rc) rc = try_to_take(p, out, err);
    }
    return rc;
}

void gnn_pipeline_release_rows(gnn_pipeline *p)
{
    pthread_mutex_lock(&p->lock);
    if (++p->n_shares_read == p->stages.n_shares) p->n_shares_read = 0, p->n_rows_released = p->n_taken;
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
