#include "nn/collective.h"

#include <assert.h>

#include "nn/relay.h"

struct gnn_collective {
    const gnn_devices *devices;
    gnn_team *team;
    bool linked;
    gnn_buffer total, term; /* for copies, on rank 0 */
    gnn_relay relay;        /* in their place, among processes */
    float *arrays[GNN_MAX_DEVICES];
    int64_t lengths[GNN_MAX_DEVICES];
    gnn_transfer transfers[GNN_MAX_DEVICES];
};

/* Makes a failure of NCCL in any process one in all, which they can still recover from. */
static gnn_status fail_together(gnn_world *w, gnn_status own, gnn_error *err)
{
    bool has_failed = own;
    gnn_status rc = gnn_world_any(w, &has_failed, err);
    if (rc || own || !has_failed) return rc ? rc : own;
    return gnn_fail(err, GNN_EDEVICE, "NCCL does not load or connect in another process");
}

static gnn_status link_all(const gnn_devices *ds, gnn_error *err)
{
    const gnn_backend *be = ds->backend;
    if (!ds->world) return be->link(ds->list, ds->n, NULL, err);
    gnn_link_place place = {.first_rank = gnn_devices_first(ds), .n_ranks = gnn_devices_ranks(ds)};
    gnn_status rc = fail_together(ds->world, be->draw_link_id(place.first_rank ? NULL : &place.id, err), err);
    if (!rc) rc = gnn_world_broadcast(ds->world, &place.id, sizeof place.id, err);
    if (rc) return rc;
    gnn_status own = be->link(ds->list, ds->n, &place, err);
    rc = fail_together(ds->world, own, err);
    if (rc && !own) be->unlink(ds->list[0]);
    return rc;
}

static gnn_status try_nccl(gnn_collective *c, gnn_transport wanted, const gnn_observer *observer, gnn_error *err)
{
    const gnn_devices *ds = c->devices;
    bool is_unfit = ds->backend->is_host || gnn_devices_crowd(ds) > 1;
    gnn_status rc = gnn_world_any(ds->world, &is_unfit, err);
    if (rc) return rc;
    if (wanted == GNN_TRANSPORT_NCCL && is_unfit)
        return gnn_fail(err, GNN_EUSAGE, "--collective nccl needs a different GPU for each of --devices");
    if (wanted == GNN_TRANSPORT_COPY || is_unfit) return GNN_OK;
    rc = link_all(ds, err);
    c->linked = !rc;
    if (!rc || wanted == GNN_TRANSPORT_NCCL) return rc;
    gnn_note(observer, "%s; summing gradients through copies, which is slower", err->message);
    return GNN_OK;
}

gnn_status gnn_collective_create(const gnn_devices *ds, gnn_team *team, gnn_transport transport, int64_t max_floats,
                                 const gnn_observer *observer, gnn_collective **out, gnn_error *err)
{
    *out = NULL;
    if (gnn_devices_ranks(ds) == 1 && transport == GNN_TRANSPORT_AUTO) return GNN_OK;
    gnn_collective *c = gnn_calloc(1, sizeof *c);
    if (!c) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *c = (gnn_collective){.devices = ds, .team = team};
    size_t bytes = (size_t)max_floats * sizeof(float);
    gnn_status rc = try_nccl(c, transport, observer, err);
    if (!rc && !c->linked && !ds->world) rc = ds->backend->alloc(ds->list[0], GNN_DEVICE_MEMORY, bytes, &c->total, err);
    if (!rc && !c->linked && !ds->world) rc = ds->backend->alloc(ds->list[0], GNN_DEVICE_MEMORY, bytes, &c->term, err);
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
    gnn_relay_close(&c->relay, ds);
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
    if (!c->linked && ds->world) return gnn_relay_sum(&c->relay, ds, c->arrays, n, err);
    return c->linked ? ds->backend->all_reduce(ds->list[rank], c->arrays, n, err) : sum_by_copies(c, n, err);
}

/* Once the rank's compute stream has come this far. */
static gnn_status meet(gnn_collective *c, int rank, int64_t n_floats, gnn_member_fn *deed, gnn_error *err)
{
    gnn_device *d = c->devices->list[rank];
    __atomic_fetch_add(&d->counts[GNN_COLLECTIVE_BYTES], n_floats * (int64_t)sizeof(float), __ATOMIC_RELAXED);
    gnn_status rc = d->backend->mark(d, GNN_COMPUTE_STREAM, GNN_FENCE_OFFERED, err);
    if (!rc) rc = d->backend->follow(d, GNN_COLLECTIVE_STREAM, d, GNN_FENCE_OFFERED, err);
    return rc ? rc : gnn_team_meet(c->team, rank, deed, c, err);
}

gnn_status gnn_collective_sum(gnn_collective *c, int rank, float *array, int64_t n, gnn_error *err)
{
    c->arrays[rank] = array;
    c->lengths[rank] = n;
    return meet(c, rank, n, sum_for_all, err);
}

/* Holds back every collective stream until all have come this far. */
static gnn_status line_up(const gnn_devices *ds, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int r = 0; r < ds->n && !rc; r++)
        rc = ds->backend->mark(ds->list[r], GNN_COLLECTIVE_STREAM, GNN_FENCE_OFFERED, err);
    for (int k = 0; k < ds->n * ds->n && !rc; k++)
        rc = ds->backend->follow(ds->list[k / ds->n], GNN_COLLECTIVE_STREAM, ds->list[k % ds->n], GNN_FENCE_OFFERED,
                                 err);
    return rc;
}

/* Each rank fetches its rows, and none goes on to overwrite what it sent before all have. */
static gnn_status exchange_by_copies(gnn_collective *c, gnn_error *err)
{
    const gnn_devices *ds = c->devices;
    int64_t n_taken[GNN_MAX_DEVICES] = {0}; /* floats, of each sender */
    gnn_status rc = line_up(ds, err);
    for (int r = 0; r < ds->n; r++) {
        const gnn_transfer *to = &c->transfers[r];
        for (int64_t k = 0, at = 0, n; k < ds->n && !rc; n_taken[k++] += n, at += n) {
            n = (int64_t)to->n_received[k] * to->width;
            if (n)
                rc = ds->backend->copy(ds->list[r], GNN_COLLECTIVE_STREAM, to->received + at, ds->list[k],
                                       c->transfers[k].sent + n_taken[k], (size_t)n * sizeof(float), err);
        }
    }
    if (!rc) rc = line_up(ds, err);
    for (int r = 0; r < ds->n && !rc; r++)
        rc = ds->backend->mark(ds->list[r], GNN_COLLECTIVE_STREAM, GNN_FENCE_REDUCED, err);
    return rc;
}

static gnn_status exchange_for_all(void *context, int rank, gnn_error *err)
{
    gnn_collective *c = context;
    const gnn_devices *ds = c->devices;
    if (!c->linked && ds->world) return gnn_relay_exchange(&c->relay, ds, c->transfers, err);
    return c->linked ? ds->backend->exchange(ds->list[rank], c->transfers, err) : exchange_by_copies(c, err);
}

gnn_status gnn_collective_exchange(gnn_collective *c, int rank, gnn_transfer transfer, gnn_error *err)
{
    c->transfers[rank] = transfer;
    int64_t n_rows = 0;
    for (int r = 0; r < gnn_devices_ranks(c->devices); r++)
        n_rows += r == gnn_devices_first(c->devices) + rank ? 0 : transfer.n_sent[r];
    return meet(c, rank, n_rows * transfer.width, exchange_for_all, err);
}

gnn_status gnn_collective_join(gnn_collective *c, int rank, gnn_error *err)
{
    gnn_device *d = c->devices->list[rank];
    return d->backend->follow(d, GNN_COMPUTE_STREAM, d, GNN_FENCE_REDUCED, err);
}
