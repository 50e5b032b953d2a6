#include "base/team.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

typedef struct member_thread {
    gnn_team *team;
    pthread_t thread;
} member_thread;

struct gnn_team {
    int n_members, n_threads;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    gnn_member_fn *job;
    void *context;
    int64_t n_jobs, n_meetings;
    int n_working, n_arrived;
    bool closing;
    gnn_status status;
    gnn_error error;
    member_thread members[];
};

static void announce(gnn_team *t, gnn_status rc, const gnn_error *err)
{
    if (rc && !t->status) t->status = rc, t->error = *err;
    pthread_cond_broadcast(&t->changed);
}

static gnn_status unlock_with_status(gnn_team *t, gnn_error *err)
{
    gnn_status rc = t->status;
    if (rc) *err = t->error;
    pthread_mutex_unlock(&t->lock);
    return rc;
}

/* With the lock held. */
static void do_job(gnn_team *t, int member)
{
    gnn_error err;
    pthread_mutex_unlock(&t->lock);
    gnn_status rc = t->job(t->context, member, &err);
    pthread_mutex_lock(&t->lock);
    if (--t->n_working == 0 || rc) announce(t, rc, &err);
}

static void *serve(void *context)
{
    member_thread *m = context;
    gnn_team *t = m->team;
    pthread_mutex_lock(&t->lock);
    for (int64_t n_done = 0; !t->closing;) {
        if (n_done == t->n_jobs) pthread_cond_wait(&t->changed, &t->lock);
        else n_done++, do_job(t, (int)(m - t->members));
    }
    pthread_mutex_unlock(&t->lock);
    return NULL;
}

gnn_status gnn_team_create(int n_members, gnn_team **out, gnn_error *err)
{
    *out = NULL;
    gnn_team *t = gnn_calloc(1, sizeof *t + (size_t)n_members * sizeof *t->members);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *t = (gnn_team){.n_members = n_members, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    for (; n_members > 1 && t->n_threads < n_members; t->n_threads++) {
        member_thread *m = &t->members[t->n_threads];
        m->team = t;
        int cause = pthread_create(&m->thread, NULL, serve, m);
        if (!cause) continue;
        gnn_team_destroy(t);
        return gnn_fail(err, GNN_ENOMEM, "cannot start a thread: %s", strerror(cause));
    }
    *out = t;
    return GNN_OK;
}

void gnn_team_destroy(gnn_team *t)
{
    if (!t) return;
    pthread_mutex_lock(&t->lock);
    t->closing = true;
    pthread_cond_broadcast(&t->changed);
    pthread_mutex_unlock(&t->lock);
    for (int i = 0; i < t->n_threads; i++) pthread_join(t->members[i].thread, NULL);
    gnn_free(t);
}

gnn_status gnn_team_run(gnn_team *t, gnn_member_fn *job, gnn_alarm_fn *alarm, void *context, gnn_error *err)
{
    pthread_mutex_lock(&t->lock);
    if (t->status) return unlock_with_status(t, err);
    t->job = job, t->context = context, t->n_working = t->n_members, t->n_jobs++;
    pthread_cond_broadcast(&t->changed);
    if (!t->n_threads) do_job(t, 0);
    while (t->n_working && !t->status) pthread_cond_wait(&t->changed, &t->lock);
    if (t->status) alarm(context, &t->error);
    while (t->n_working) pthread_cond_wait(&t->changed, &t->lock);
    return unlock_with_status(t, err);
}

gnn_status gnn_team_meet(gnn_team *t, int member, gnn_member_fn *deed, void *context, gnn_error *err)
{
    pthread_mutex_lock(&t->lock);
    int64_t meeting = t->n_meetings;
    if (++t->n_arrived == t->n_members && !t->status) {
        pthread_mutex_unlock(&t->lock);
        gnn_status rc = deed(context, member, err);
        pthread_mutex_lock(&t->lock);
        t->n_arrived = 0, t->n_meetings++;
        announce(t, rc, err);
    }
    while (t->n_meetings == meeting && !t->status) pthread_cond_wait(&t->changed, &t->lock);
    return unlock_with_status(t, err);
}
