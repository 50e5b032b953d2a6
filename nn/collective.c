#include "nn/collective.h"

#include <assert.h>

struct gnn_collective {
    const gnn_devices *devices;
    gnn_team *team;
    bool linked;
    gnn_buffer total, term; /* for copies, on rank 0 */
    float *arrays[GNN_MAX_DEVICES];
    int64_t lengths[GNN_MAX_DEVICES];
};

static gnn_status try_nccl(gnn_collective *c, gnn_transport wanted, const gnn_observer *observer, gnn_error *err)
{
    const gnn_devices *ds = c->devices;
    bool possible = !ds->backend->is_host && gnn_devices_crowd(ds) == 1;
    if (wanted == GNN_TRANSPORT_NCCL && !possible)
        return gnn_fail(err, GNN_EUSAGE, "--collective nccl needs a different GPU for each of --devices");
    if (wanted == GNN_TRANSPORT_COPY || !possible) return GNN_OK;
    gnn_status rc = ds->backend->link(ds->list, ds->n, err);
    c->linked = !rc;
    if (!rc || wanted == GNN_TRANSPORT_NCCL) return rc;
    gnn_note(observer, "%s; summing gradients through copies, which is slower", err->message);
    return GNN_OK;
}

gnn_status gnn_collective_create(const gnn_devices *ds, gnn_team *team, gnn_transport transport, int64_t max_floats,
                                 const gnn_observer *observer, gnn_collective **out, gnn_error *err)
{
    *out = NULL;
    if (ds->n == 1 && transport == GNN_TRANSPORT_AUTO) return GNN_OK;
    gnn_collective *c = gnn_calloc(1, sizeof *c);
    if (!c) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *c = (gnn_collective){.devices = ds, .team = team};
    size_t bytes = (size_t)max_floats * sizeof(float);
    gnn_status rc = try_nccl(c, transport, observer, err);
    if (!rc && !c->linked) rc = ds->backend->alloc(ds->list[0], GNN_DEVICE_MEMORY, bytes, &c->total, err);
    if (!rc && !c->linked) rc = ds->backend->alloc(ds->list[0], GNN_DEVICE_MEMORY, bytes, &c->term, err);
    if (rc) gnn_collective_destroy(c);
    else *out = c;
    return rc;
}

void gnn_collective_destroy(gnn_collective *c)
{
    if (!c) return;
    const gnn_devices *ds = c->devices;
    if (c->linked) ds->backend->unlink(ds->list[0]);
    gnn_devices_drain(ds);
    ds->backend->release(ds->list[0], GNN_DEVICE_MEMORY, &c->total);
    ds->backend->release(ds->list[0], GNN_DEVICE_MEMORY, &c->term);
    gnn_free(c);
}

gnn_transport gnn_collective_transport(const gnn_collective *c)
{
    return c->linked ? GNN_TRANSPORT_NCCL : GNN_TRANSPORT_COPY;
}

/* Rank 0 adds the arrays in rank order, and every rank fetches the total. */
static gnn_status sum_by_copies(gnn_collective *c, int64_t n, gnn_error *err)
{
    const gnn_devices *ds = c->devices;
    const gnn_backend *be = ds->backend;
    const gnn_stream s = GNN_COLLECTIVE_STREAM;
    gnn_device *root = ds->list[0];
    size_t bytes = (size_t)n * sizeof(float);
    gnn_status rc = GNN_OK;
    /* An offer also says that its rank has fetched the total before, so all are in before that is overwritten. */
    for (int r = 0; r < ds->n && !rc; r++) {
        rc = be->mark(ds->list[r], s, GNN_FENCE_OFFERED, err);
        if (!rc) rc = be->follow(root, s, ds->list[r], GNN_FENCE_OFFERED, err);
    }
    for (int r = 0; r < ds->n && !rc; r++) {
        rc = be->copy(root, s, r ? c->term.data : c->total.data, ds->list[r], c->arrays[r], bytes, err);
        if (!rc && r) rc = be->add(root, s, c->total.data, c->term.data, n, err);
    }
    if (!rc) rc = be->mark(root, s, GNN_FENCE_OFFERED, err);
    for (int r = 0; r < ds->n && !rc; r++) {
        rc = be->follow(ds->list[r], s, root, GNN_FENCE_OFFERED, err);
        if (!rc) rc = be->copy(ds->list[r], s, c->arrays[r], root, c->total.data, bytes, err);
        if (!rc) rc = be->mark(ds->list[r], s, GNN_FENCE_REDUCED, err);
    }
    return rc;
}

static gnn_status sum_for_all(void *context, int rank, gnn_error *err)
{
    gnn_collective *c = context;
    const gnn_devices *ds = c->devices;
    int64_t n = c->lengths[rank];
    for (int r = 0; r < ds->n; r++) assert(c->lengths[r] == n);
    return c->linked ? ds->backend->all_reduce(ds->list[rank], c->arrays, n, err) : sum_by_copies(c, n, err);
}

gnn_status gnn_collective_sum(gnn_collective *c, int rank, float *array, int64_t n, gnn_error *err)
{
    gnn_device *d = c->devices->list[rank];
    c->arrays[rank] = array;
    c->lengths[rank] = n;
    __atomic_fetch_add(&d->counts[GNN_COLLECTIVE_BYTES], n * (int64_t)sizeof(float), __ATOMIC_RELAXED);
    gnn_status rc = d->backend->mark(d, GNN_COMPUTE_STREAM, GNN_FENCE_OFFERED, err);
    if (!rc) rc = d->backend->follow(d, GNN_COLLECTIVE_STREAM, d, GNN_FENCE_OFFERED, err);
    return rc ? rc : gnn_team_meet(c->team, rank, sum_for_all, c, err);
}

gnn_status gnn_collective_join(gnn_collective *c, int rank, gnn_error *err)
{
    gnn_device *d = c->devices->list[rank];
    return d->backend->follow(d, GNN_COMPUTE_STREAM, d, GNN_FENCE_REDUCED, err);
}
