/* The queue over pread, for systems that deny io_uring. Each read in flight takes a sleeping thread; they start as they
 * are needed, and the caller reads too while it waits, so a refused thread costs only speed. */
#include "store/queue.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "base/memory.h"

#define MAX_THREADS 24
#define STACK_BYTES (256 * GNN_KIB)

typedef struct pread_queue {
    gnn_queue queue;
    pthread_mutex_t mutex; /* guards what follows, and every read's flags */
    pthread_cond_t has_work, has_arrived;
    gnn_read *first, *last; /* not yet taken */
    const gnn_read *awaited;
    int n_unfinished, n_threads;
    bool closing;
    pthread_t threads[MAX_THREADS];
} pread_queue;

/* Called with the mutex held. Does the oldest read, or else sleeps on `event`. */
static void read_or_sleep(pread_queue *p, pthread_cond_t *event)
{
    gnn_read *read = p->first;
    if (!read) {
        pthread_cond_wait(event, &p->mutex);
        return;
    }
    p->first = read->next;
    pthread_mutex_unlock(&p->mutex);
    ssize_t moved = read->is_write ? pwrite(read->fd, read->data, read->bytes, read->offset)
                                   : pread(read->fd, read->data, read->bytes, read->offset);
    pthread_mutex_lock(&p->mutex);
    read->whole = moved == (ssize_t)read->bytes;
    read->finished = true;
    p->n_unfinished--;
    if (read == p->awaited) pthread_cond_signal(&p->has_arrived);
}

static void *work(void *context)
{
    pread_queue *p = context;
    pthread_mutex_lock(&p->mutex);
    while (!p->closing) read_or_sleep(p, &p->has_work);
    pthread_mutex_unlock(&p->mutex);
    return NULL;
}

static void add_thread(pread_queue *p)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    p->n_threads += !pthread_create(&p->threads[p->n_threads], &attributes, work, p);
    pthread_attr_destroy(&attributes);
}

static void submit_read(gnn_queue *q, gnn_read *read)
{
    pread_queue *p = (pread_queue *)q;
    read->finished = read->whole = false;
    read->next = NULL;
    pthread_mutex_lock(&p->mutex);
    if (p->first) p->last->next = read;
    else p->first = read;
    p->last = read;
    if (++p->n_unfinished > p->n_threads && p->n_threads < MAX_THREADS) add_thread(p);
    pthread_mutex_unlock(&p->mutex);
    pthread_cond_signal(&p->has_work);
}

static void await_read(gnn_queue *q, gnn_read *read)
{
    pread_queue *p = (pread_queue *)q;
    pthread_mutex_lock(&p->mutex);
    p->awaited = read;
    while (!read->finished) read_or_sleep(p, &p->has_arrived);
    p->awaited = NULL;
    pthread_mutex_unlock(&p->mutex);
}

static void close_queue(gnn_queue *q)
{
    pread_queue *p = (pread_queue *)q;
    pthread_mutex_lock(&p->mutex);
    p->closing = true;
    pthread_mutex_unlock(&p->mutex);
    pthread_cond_broadcast(&p->has_work);
    for (int i = 0; i < p->n_threads; i++) pthread_join(p->threads[i], NULL);
    gnn_free(p);
}

int gnn_queue_open_pread(gnn_queue **out)
{
    pread_queue *p = gnn_calloc(1, sizeof *p);
    if (!p) return ENOMEM;
    *p = (pread_queue){.queue = {submit_read, await_read, close_queue},

                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .has_work = PTHREAD_COND_INITIALIZER,
                       .has_arrived = PTHREAD_COND_INITIALIZER};
    *out = &p->queue;
    return 0;
}
