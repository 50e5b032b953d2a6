#include "nn/world.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/route.h"
#include "nn/device.h"

typedef enum errand { AGREE, VOTE, SUM, SWAP } errand;

typedef struct answer {
    int32_t status, errand, flag;
} answer;

struct gnn_world {
    const gnn_mpi *mpi;
    int n, index;
    bool is_broken;
    gnn_status status; /* of the first failure, which all know of unless it is broken */
    gnn_error error;
};

static long count_launched(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < GNN_COUNT_OF(names); i++) {
        const char *text = getenv(names[i]);
        if (text) return strtol(text, NULL, 10);
    }
    return 1;
}

static gnn_status load(const char *named, long n, const gnn_mpi **out, gnn_error *err)
{
    char path[PATH_MAX];
    if (named && *named) snprintf(path, sizeof path, "%s", named);
    else gnn_plugin_path("libgnn-mpi.so", path);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_GLOBAL); /* Open MPI's own plugins look for its symbols. */
    if (!plugin)
        return gnn_fail(err, GNN_EDEVICE,
                        "started as one of %ld processes, but the MPI plugin does not load (%s); build with MPI "
                        "installed, or set GNN_MPI_PLUGIN=none for separate runs",
                        n, dlerror());
    *out = dlsym(plugin, GNN_MPI_SYMBOL);
    if (*out && (*out)->abi == GNN_MPI_ABI) return GNN_OK;
    return gnn_fail(err, GNN_EDEVICE, "%s: not the MPI plugin of this version of gnnstream", path);
}

gnn_status gnn_world_open(gnn_world **out, gnn_error *err)
{
    *out = NULL;
    const char *named = getenv("GNN_MPI_PLUGIN");
    long n = count_launched();
    if (n < 2 || (named && !strcmp(named, "none"))) return GNN_OK;
    if (n > GNN_MAX_RANKS)
        return gnn_fail(err, GNN_EUSAGE, "%ld processes were started, and at most %d are supported", n, GNN_MAX_RANKS);
    gnn_world w = {0};
    gnn_status rc = load(named, n, &w.mpi, err);
    if (rc) return rc;
    const char *failure = w.mpi->start(&w.n, &w.index);
    if (failure) return gnn_fail(err, GNN_EDEVICE, "MPI failed: %s", failure);
    if (w.n != n)
        return gnn_fail(err, GNN_EDEVICE,
                        "%ld processes were started, but MPI joins %d; use the mpirun of the MPI that gnnstream was "
                        "built with, or srun --mpi=pmix",
                        n, w.n);
    if (!(*out = gnn_calloc(1, sizeof w))) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    **out = w;
    return GNN_OK;
}

void gnn_world_close(gnn_world *w)
{
    if (w && !w->is_broken) w->mpi->finish(); /* Leaving without it has the launcher end the others. */
    gnn_free(w);
}

int gnn_world_size(const gnn_world *w)
{
    return w ? w->n : 1;
}

int gnn_world_index(const gnn_world *w)
{
    return w ? w->index : 0;
}

bool gnn_world_is_whole(const gnn_world *w)
{
    return !w || !w->is_broken;
}

static gnn_status outcome(gnn_world *w, const char *failure, gnn_error *err)
{
    if (failure) {
        w->is_broken = true;
        w->status = gnn_fail(&w->error, GNN_EDEVICE, "process %d lost touch with the others: %s", w->index, failure);
    }
    if (w->status) *err = w->error;
    return w->status;
}

static const char *send_from(gnn_world *w, int root, void *data, size_t bytes)
{
    gnn_message messages[GNN_MAX_RANKS];
    int n = 0;
    for (int p = 0; p < w->n; p++)
        if (p != w->index && (p == root || w->index == root))
            messages[n++] = (gnn_message){p, w->index == root, data, bytes};
    return w->mpi->swap(messages, n);
}

/* A failure that every process met is not put down to one of them. */
static const char *hear_failure(gnn_world *w, const answer *answers, int culprit, const gnn_error *own)
{
    bool is_common = true;
    for (int p = 0; p < w->n; p++) is_common &= answers[p].status == answers[culprit].status;
    if (culprit == w->index) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, HOST_NAME_MAX);
        if (is_common) w->error = *own;
        else gnn_error_set(&w->error, "process %d on %s: %s", culprit, host, own->message);
    }
    w->status = (gnn_status)answers[culprit].status;
    return send_from(w, culprit, &w->error, sizeof w->error);
}

static gnn_status call_roll(gnn_world *w, gnn_status own, errand next, bool *flag, gnn_error *err)
{
    if (w->status) return outcome(w, NULL, err);
    answer answers[GNN_MAX_RANKS];
    answers[w->index] = (answer){own, next, flag && *flag};
    const char *failure = w->mpi->gather(answers, sizeof *answers);
    if (failure) return outcome(w, failure, err);
    for (int p = 0; p < w->n; p++)
        if (answers[p].status) return outcome(w, hear_failure(w, answers, p, err), err);
    for (int p = 0; p < w->n; p++) {
        if (flag) *flag |= answers[p].flag;
        if (answers[p].errand != (int32_t)next)
            w->status =
                gnn_fail(&w->error, GNN_EDEVICE, "the processes fell out of step; use one build on all machines");
    }
    return outcome(w, NULL, err);
}

gnn_status gnn_world_agree(gnn_world *w, gnn_status own, gnn_error *err)
{
    return w ? call_roll(w, own, AGREE, NULL, err) : own;
}

gnn_status gnn_world_any(gnn_world *w, bool *flag, gnn_error *err)
{
    return w ? call_roll(w, GNN_OK, VOTE, flag, err) : GNN_OK;
}

gnn_status gnn_world_sum(gnn_world *w, float *array, int64_t n, gnn_error *err)
{
    if (!w) return GNN_OK;
    gnn_status rc = call_roll(w, GNN_OK, SUM, NULL, err);
    return rc ? rc : outcome(w, w->mpi->sum(array, n), err);
}

gnn_status gnn_world_swap(gnn_world *w, const gnn_message *messages, int n, gnn_error *err)
{
    if (!w) return GNN_OK;
    gnn_status rc = call_roll(w, GNN_OK, SWAP, NULL, err);
    return rc ? rc : outcome(w, w->mpi->swap(messages, n), err);
}

gnn_status gnn_world_broadcast(gnn_world *w, void *data, size_t bytes, gnn_error *err)
{
    if (!w) return GNN_OK;
    gnn_status rc = call_roll(w, GNN_OK, SWAP, NULL, err);
    return rc ? rc : outcome(w, send_from(w, 0, data, bytes), err);
}

gnn_status gnn_world_share(gnn_world *w, void *const *pieces, const size_t *bytes, int n_each, gnn_error *err)
{
    if (!w) return GNN_OK;
    gnn_message messages[2 * GNN_MAX_RANKS];
    int n = 0;
    for (int k = 0; k < w->n * n_each; k++) {
        int peer = k / n_each, own = w->index * n_each + k % n_each;
        if (peer == w->index) continue;
        messages[n++] = (gnn_message){peer, false, pieces[k], bytes[k]};
        messages[n++] = (gnn_message){peer, true, pieces[own], bytes[own]};
    }
    return gnn_world_swap(w, messages, n, err);
}
