#include "base/guard.h"

#include <errno.h>
#include <jansson.h>
#include <pthread.h>

static json_malloc_t earlier_malloc; /* The process may have one of its own, which outside a guard acts as before. */
static _Thread_local int depth;
static _Thread_local gnn_status held;
static _Thread_local gnn_error held_cause;

static void *allocate(size_t bytes)
{
    if (held) return NULL;
    void *block = earlier_malloc(bytes);
    if (!block && depth) held = gnn_fail(&held_cause, GNN_ENOMEM, "out of memory");
    return block;
}

static void install(void)
{
    json_free_t earlier_free;
    json_get_alloc_funcs(&earlier_malloc, &earlier_free);
    json_set_alloc_funcs(allocate, earlier_free);
}

void gnn_guard_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    depth++;
}

gnn_status gnn_guard_check(gnn_error *err)
{
    if (held) *err = held_cause;
    return held;
}

gnn_status gnn_guard_end(gnn_status rc, gnn_error *err)
{
    if (gnn_guard_check(err)) rc = held;
    if (!--depth) held = GNN_OK;
    return rc;
}

bool gnn_probe_fails(gnn_status rc, const gnn_error *cause)
{
    bool is_machine = errno == EIO || errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == ESTALE;
    if (depth && !held && (rc == GNN_ENOMEM || (rc == GNN_EIO && is_machine))) held = rc, held_cause = *cause;
    return rc;
}
