/* An epoch's threads. Each makes whole batches, in the order of their numbers, while there is room for another. */
#include <math.h>
#include <signal.h>
#include <time.h>

#include "base/budget.h"
#include "loader/loader.h"

/* A loop holds one batch while it takes the next. What a caller keeps beyond those is outside the budget. */
enum { MOST_HELD = 2 };

typedef struct slot {
    bool is_ready;
    gnn_status status;
    gnn_error error;
    gnn_minibatch *batch;
} slot;

typedef struct worker {
    gnn_loader *loader;
    gnn_maker *maker;
    pthread_t thread;
    bool is_running;
} worker;

/* Guarded by the pool's lock. */
typedef struct gnn_epoch {
    int64_t number;
    int64_t n_started, n_given;
    bool is_awaited; /* the caller has asked for batch n_given */
    bool has_failed;
    size_t largest_bytes;
    slot *slots; /* (plan.n_batches), a ring */
    worker *workers;
} gnn_epoch;

gnn_status gnn_maker_open(const gnn_loader *l, gnn_maker **out, gnn_error *err)
{
    gnn_maker *m = *out = gnn_calloc(1, sizeof *m);
    if (!m) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    m->loader = l;
    gnn_status rc = gnn_reader_open(l->store, l->options.io, NULL, &m->reader, err);
    if (rc) return rc;
    if (l->plan.costs.max_gap_bytes) gnn_reader_adopt(m->reader, &l->plan.costs);
    if (l->options.kind == GNN_LOAD_TEMPORAL) {
        int64_t most = (int64_t)gnn_events_most_nodes(l);
        if (!l->how.n_layers) return GNN_OK;
        return gnn_temporal_sampler_create(&l->timeline, m->reader, most, most, &m->temporal_sampler, err);
    }
    rc = gnn_sampler_create(&l->graph, &l->how, m->reader, &m->sampler, err);
    if (!rc) gnn_sampler_limit(m->sampler, l->plan.max_sampler_bytes);
    return rc;
}

void gnn_maker_close(gnn_maker *m)
{
    if (!m) return;
    gnn_buffer *buffers[] = {&m->inputs, &m->pairs, &m->places, &m->ends,   &m->misses,
                             &m->rows,   &m->times, &m->events, &m->offsets};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    for (size_t i = 0; i < GNN_COUNT_OF(m->texts); i++) gnn_texts_free(&m->texts[i]);
    for (size_t i = 0; i < GNN_COUNT_OF(m->nodes); i++) gnn_buffer_free(&m->nodes[i].memory);
    for (size_t r = 0; r < GNN_COUNT_OF(m->src); r++) {
        gnn_buffer_free(&m->src[r].memory);
        gnn_buffer_free(&m->dst[r].memory);
        gnn_buffer_free(&m->positions[r].memory);
    }
    gnn_subgraph_free(&m->subgraph);
    gnn_sampler_destroy(m->sampler);
    gnn_temporal_sampler_destroy(m->temporal_sampler);
    gnn_reader_close(m->reader);
    gnn_free(m);
}

gnn_status gnn_maker_fill(gnn_maker *m, int64_t epoch, int64_t step, gnn_minibatch *b, gnn_error *err)
{
    m->batch = b;
    gnn_status rc = gnn_order_take(m, epoch, step, err);
    if (!rc) rc = (m->loader->options.kind == GNN_LOAD_TEMPORAL ? gnn_events_make : gnn_graphs_make)(m, err);
    m->batch = NULL;
    if (rc != GNN_ENOMEM) return rc;
    gnn_error cause = *err;
    return gnn_fail(err, rc, "%.900s; raise --memory, or lower --batch-size or --fanout", cause.message);
}

static bool has_room(const gnn_loader *l)
{
    const gnn_epoch *e = l->epoch;
    int64_t n_ahead = e->n_started - e->n_given, n_held = gnn_min(l->pool->n_taken - n_ahead, MOST_HELD);
    if (!n_ahead && e->is_awaited) return true;
    int64_t n_after = n_ahead + gnn_max(n_held, 1) + 1;
    return n_after <= l->plan.n_batches && (size_t)n_after * e->largest_bytes <= l->plan.room_bytes;
}

static void *work(void *context)
{
    worker *w = context;
    gnn_loader *l = w->loader;
    gnn_epoch *e = l->epoch;
    gnn_pool *p = l->pool;
    pthread_mutex_lock(&p->lock);
    while (!l->is_stopping && !e->has_failed && e->n_started < l->length) {
        if (!has_room(l)) {
            pthread_cond_wait(&p->changed, &p->lock);
            continue;
        }
        int64_t step = e->n_started++;
        slot made = {.is_ready = true, .batch = gnn_pool_take(p)};
        pthread_mutex_unlock(&p->lock);
        if (made.batch) made.batch->max_bytes = l->plan.max_batch_bytes;
        made.status = made.batch ? gnn_maker_fill(w->maker, e->number, step, made.batch, &made.error)
                                 : gnn_fail(&made.error, GNN_ENOMEM, "out of memory");
        pthread_mutex_lock(&p->lock);
        e->slots[step % l->plan.n_batches] = made;
        if (made.status) e->has_failed = true;
        else if (made.batch->bytes > e->largest_bytes) {
            e->largest_bytes = made.batch->bytes;
            p->n_kept = gnn_min(l->plan.n_batches, (int64_t)(l->plan.room_bytes / e->largest_bytes));
        }
        pthread_cond_broadcast(&p->changed);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

void gnn_loader_stop(gnn_loader *l)
{
    gnn_epoch *e = l ? l->epoch : NULL;
    if (!e) return;
    pthread_mutex_lock(&l->pool->lock);
    l->is_stopping = true;
    pthread_cond_broadcast(&l->pool->changed);
    pthread_mutex_unlock(&l->pool->lock);
    for (int i = 0; i < l->plan.n_threads && e->workers; i++)
        if (e->workers[i].is_running) gnn_reader_cancel(e->workers[i].maker->reader);
    for (int i = 0; i < l->plan.n_threads && e->workers; i++) {
        if (e->workers[i].is_running) pthread_join(e->workers[i].thread, NULL);
        gnn_maker_close(e->workers[i].maker);
    }
    gnn_pool_keep(l->pool, 0); /* Between epochs, another loader can use the memory. */
    for (int i = 0; i < l->plan.n_batches && e->slots; i++) gnn_minibatch_free(e->slots[i].batch);
    gnn_free(e->slots);
    gnn_free(e->workers);
    gnn_free(e);
    l->epoch = NULL;
    l->is_stopping = false;
}

/* Signals are for the caller's threads. */
static gnn_status launch(worker *w, gnn_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&w->thread, NULL, work, w);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    w->is_running = !code;
    return code ? gnn_fail(err, GNN_ENOMEM, "cannot start a thread: %s", strerror(code)) : GNN_OK;
}

gnn_status gnn_loader_start(gnn_loader *l, int64_t epoch, gnn_error *err)
{
    gnn_loader_stop(l);
    gnn_epoch *e = l->epoch = gnn_calloc(1, sizeof *e);
    if (!e) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    e->number = epoch;
    e->slots = gnn_calloc((size_t)l->plan.n_batches, sizeof *e->slots);
    e->workers = gnn_calloc((size_t)l->plan.n_threads, sizeof *e->workers);
    gnn_pool_keep(l->pool, l->plan.n_batches);
    gnn_status rc = e->slots && e->workers ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int i = 0; i < l->plan.n_threads && !rc; i++) {
        e->workers[i].loader = l;
        rc = gnn_maker_open(l, &e->workers[i].maker, err);
        if (!rc) rc = launch(&e->workers[i], err);
    }
    if (rc) gnn_loader_stop(l);
    return rc;
}

/* With the lock held. Without a deadline it waits for ever. */
static bool await_next(gnn_loader *l, const struct timespec *deadline)
{
    gnn_epoch *e = l->epoch;
    gnn_pool *p = l->pool;
    if (e->n_given == l->length) return true;
    const slot *s = &e->slots[e->n_given % l->plan.n_batches];
    e->is_awaited = true;
    pthread_cond_broadcast(&p->changed);
    for (int code = 0; !s->is_ready && !code;)
        code = deadline ? pthread_cond_timedwait(&p->changed, &p->lock, deadline)
                        : pthread_cond_wait(&p->changed, &p->lock);
    return s->is_ready;
}

bool gnn_loader_wait(gnn_loader *l, double seconds)
{
    if (!l->epoch) return true;
    double whole, part = modf(gnn_seconds() + fmin(fmax(seconds, 0), 1e9), &whole);
    pthread_mutex_lock(&l->pool->lock);
    bool is_ready = await_next(l, &(struct timespec){(time_t)whole, (long)(part * 1e9)});
    pthread_mutex_unlock(&l->pool->lock);
    return is_ready;
}

gnn_status gnn_loader_next(gnn_loader *l, gnn_minibatch **out, gnn_error *err)
{
    gnn_epoch *e = l->epoch;
    *out = NULL;
    if (!e) return gnn_fail(err, GNN_EUSAGE, "no epoch is under way; call gnn_loader_start");
    pthread_mutex_lock(&l->pool->lock);
    await_next(l, NULL);
    slot *s = &e->slots[e->n_given % l->plan.n_batches];
    gnn_status rc = s->status; /* A failure stays, until the epoch is stopped. */
    if (rc) *err = s->error;
    else if (s->is_ready) {
        *out = s->batch;
        s->batch = NULL, s->is_ready = e->is_awaited = false;
        e->n_given++;
        pthread_cond_broadcast(&l->pool->changed);
    }
    pthread_mutex_unlock(&l->pool->lock);
    return rc;
}
