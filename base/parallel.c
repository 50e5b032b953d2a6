/* A pool of sleeping threads, not OpenMP. Loops share their cores with the threads that sample and read, and OpenMP's
 * barrier spins until every member of its team has been given a core, even one that took no task. Here the caller
 * starts at once, others join as they wake, and only those that did are waited for.
 *
 * Waking a thread can take longer than a small loop, so each side lingers briefly before it sleeps, yielding its core
 * to any thread that wants it.
 *
 * Each thread starts on a share of its own, and only then helps with the others. So a run of loops over the same rows
 * finds them in that core's cache. */
#include "base/parallel.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/budget.h"

#define LINGER_SECONDS 2e-4

typedef struct share {
    _Alignas(64) atomic_int_fast64_t next;
    int64_t end;
} share;

typedef struct loop {
    gnn_task_fn *run;
    void *context;
    share *shares; /* the caller's, and one for each helper wanted */
    atomic_bool is_drained;
    int n_wanted, n_joined; /* helpers */
    atomic_uint n_left;
    struct loop *older;
} loop;

static pthread_mutex_t lock =
    PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP; /* guards these, and each loop's counts of helpers */
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER, left = PTHREAD_COND_INITIALIZER;
static loop *newest;
static int n_helpers, n_wanted; /* by all the loops under way */

static atomic_uint n_posted;

/* Called with the lock, which it gives up meanwhile. Returns whether the count has changed. */
static bool linger(const atomic_uint *count)
{
    unsigned seen = *count;
    pthread_mutex_unlock(&lock);
    for (double until = gnn_seconds() + LINGER_SECONDS; *count == seen && gnn_seconds() < until;) sched_yield();
    pthread_mutex_lock(&lock);
    return *count != seen;
}

static void run_tasks(loop *l, int own)
{
    int setting = omp_get_max_threads();
    omp_set_num_threads(1); /* Or oneDNN would start threads of its own. */
    for (int i = 0; i <= l->n_wanted && !l->is_drained; i++) {
        share *s = &l->shares[(own + i) % (l->n_wanted + 1)];
        for (int64_t task; s->next < s->end && (task = s->next++) < s->end;) l->run(l->context, task);
    }
    l->is_drained = true;
    omp_set_num_threads(setting);
}

static void *help(void *unused)
{
    static int n_started;
    pthread_mutex_lock(&lock);
    for (int number = n_started++;;) {
        loop *l = newest;
        while (l && (l->n_joined == l->n_wanted || l->is_drained)) l = l->older;
        if (!l) {
            if (!linger(&n_posted)) pthread_cond_wait(&posted, &lock);
            continue;
        }
        l->n_joined++;
        pthread_mutex_unlock(&lock);
        run_tasks(l, 1 + number % l->n_wanted);
        pthread_mutex_lock(&lock);
        if (++l->n_left == (unsigned)l->n_joined) pthread_cond_broadcast(&left);
    }
    return unused;
}

/* A thread that cannot be started costs only speed. */
static void post(loop *l)
{
    pthread_mutex_lock(&lock);
    n_wanted += l->n_wanted;
    for (pthread_t thread; n_helpers < n_wanted && !pthread_create(&thread, NULL, help, NULL); n_helpers++)
        pthread_detach(thread);
    l->older = newest;
    newest = l;
    n_posted++;
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < l->n_wanted; i++) pthread_cond_signal(&posted);
}

static void withdraw(loop *l)
{
    pthread_mutex_lock(&lock);
    loop **link = &newest;
    while (*link != l) link = &(*link)->older;
    *link = l->older;
    n_wanted -= l->n_wanted;
    while (l->n_left < (unsigned)l->n_joined)
        if (!linger(&l->n_left)) pthread_cond_wait(&left, &lock);
    pthread_mutex_unlock(&lock);
}

void gnn_parallel_for(int n_threads, int64_t n_tasks, gnn_task_fn *run, void *context)
{
    int64_t n = n_tasks < n_threads ? n_tasks : n_threads;
    if (n < 1) n = 1;
    share shares[n];
    for (int64_t i = 0; i < n; i++) shares[i] = (share){i * n_tasks / n, (i + 1) * n_tasks / n};
    loop l = {.run = run, .context = context, .shares = shares, .n_wanted = (int)n - 1};
    if (l.n_wanted) post(&l);
    run_tasks(&l, 0);
    if (l.n_wanted) withdraw(&l);
}
