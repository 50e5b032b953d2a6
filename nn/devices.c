#include "nn/devices.h"

#include <stdio.h>

static gnn_status open_next(gnn_devices *ds, const char *name, int n_threads, gnn_error *err)
{
    gnn_status rc = gnn_device_open(name, n_threads, &ds->list[ds->n], err);
    if (!rc) ds->backend = ds->list[ds->n++]->backend;
    return rc;
}

static gnn_status open_all(gnn_devices *ds, int n_threads, const gnn_observer *observer, gnn_error *err)
{
    for (int i = 0, n_gpus = gnn_gpu_count(); i < n_gpus && ds->n < GNN_MAX_DEVICES; i++) {
        char name[32];
        snprintf(name, sizeof name, "cuda:%d", i);
        if (open_next(ds, name, n_threads, err)) gnn_note(observer, "leaving out a GPU: %s", err->message);
    }
    return ds->n ? GNN_OK : open_next(ds, "cpu", n_threads, err);
}

static gnn_status open_listed(gnn_devices *ds, const char *names, int n_threads, gnn_error *err)
{
    int n = 1;
    for (const char *c = names; *c; c++) n += *c == ',';
    if (n > GNN_MAX_DEVICES) return gnn_fail(err, GNN_EUSAGE, "--devices: at most %d are supported", GNN_MAX_DEVICES);
    if (strstr(names, "cpu") && strstr(names, "cuda"))
        return gnn_fail(err, GNN_EUSAGE, "--devices: name either GPUs or the CPU, which would hold them back");
    char *copy = gnn_format("%s", names), *rest = copy;
    gnn_status rc = copy ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    while (rest && !rc) {
        const char *name = strsep(&rest, ",");
        rc = open_next(ds, name + strspn(name, " "), (int)gnn_max(1, n_threads / n), err);
    }
    gnn_free(copy);
    return rc;
}

gnn_status gnn_devices_open(gnn_devices *ds, const char *names, int n_threads, const gnn_observer *observer,
                            gnn_error *err)
{
    *ds = (gnn_devices){0};
    gnn_status rc =
        strcmp(names, "auto") ? open_listed(ds, names, n_threads, err) : open_all(ds, n_threads, observer, err);
    if (rc) return rc;
    const char *first = ds->list[0]->name;
    bool alike = true;
    for (int i = 1; i < ds->n; i++) alike &= !strcmp(ds->list[i]->name, first);
    if (ds->n == 1) snprintf(ds->name, sizeof ds->name, "%s", first);
    else snprintf(ds->name, sizeof ds->name, "%d x %s%s", ds->n, first, alike ? "" : " and others");
    ds->is_simulated = strstr(first, "simulated");
    return GNN_OK;
}

void gnn_devices_close(gnn_devices *ds)
{
    while (ds->n) gnn_device_close(ds->list[--ds->n]);
}

int gnn_devices_crowd(const gnn_devices *ds)
{
    int most = 0;
    for (int i = 0; i < ds->n; i++) {
        int n = 0;
        for (int j = 0; j < ds->n; j++) n += ds->list[j]->index == ds->list[i]->index;
        most = (int)gnn_max(most, n);
    }
    return most;
}

void gnn_devices_interrupt(const gnn_devices *ds)
{
    for (int i = 0; i < ds->n; i++) __atomic_store_n(&ds->list[i]->interrupted, true, __ATOMIC_RELAXED);
}

gnn_status gnn_devices_wait(const gnn_devices *ds, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int i = 0; i < ds->n && !rc; i++) {
        rc = ds->backend->mark(ds->list[i], GNN_COMPUTE_STREAM, GNN_FENCE_SYNC, err);
        if (!rc) rc = ds->backend->wait(ds->list[i], GNN_FENCE_SYNC, err);
    }
    return rc;
}

void gnn_devices_drain(const gnn_devices *ds)
{
    for (int i = 0; i < ds->n; i++) ds->backend->drain(ds->list[i]);
}
