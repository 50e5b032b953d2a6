#include "nn/relay.h"

#include <string.h>

/* One device's data on its way, and where the host has it. */
typedef struct parcel {
    const float *from;
    float *to;
    size_t out_bytes, in_bytes;
    char *out, *in;
} parcel;

/* Its wait also ends the upload before, so `in` is free again. */
static gnn_status bring_down(gnn_relay *y, const gnn_devices *ds, parcel *parcels, gnn_error *err)
{
    const gnn_backend *be = ds->backend;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < ds->n && !rc; r++) {
        gnn_device *d = ds->list[r];
        parcel *p = &parcels[r];
        p->out = (char *)p->from, p->in = (char *)p->to;
        if (be->is_host) continue;
        rc = gnn_device_reserve(d, GNN_PINNED_MEMORY, &y->out[r], p->out_bytes, err);
        if (!rc) rc = gnn_device_reserve(d, GNN_PINNED_MEMORY, &y->in[r], p->in_bytes, err);
        p->out = y->out[r].data, p->in = y->in[r].data;
        if (!rc) rc = be->download(d, GNN_COLLECTIVE_STREAM, p->out, p->from, p->out_bytes, err);
        if (!rc) rc = be->mark(d, GNN_COLLECTIVE_STREAM, GNN_FENCE_OFFERED, err);
    }
    for (int r = 0; r < ds->n && !rc && !be->is_host; r++) rc = be->wait(ds->list[r], GNN_FENCE_OFFERED, err);
    return rc;
}

static gnn_status send_up(const gnn_devices *ds, const parcel *parcels, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int r = 0; r < ds->n && !rc && !ds->backend->is_host; r++) {
        const parcel *p = &parcels[r];
        rc = ds->backend->upload(ds->list[r], GNN_COLLECTIVE_STREAM, p->to, p->in, p->in_bytes, err);
        if (!rc) rc = ds->backend->mark(ds->list[r], GNN_COLLECTIVE_STREAM, GNN_FENCE_REDUCED, err);
    }
    return rc;
}

gnn_status gnn_relay_sum(gnn_relay *y, const gnn_devices *ds, float *const *arrays, int64_t n, gnn_error *err)
{
    size_t bytes = (size_t)n * sizeof(float);
    parcel parcels[GNN_MAX_DEVICES] = {0};
    for (int r = 0; r < ds->n; r++) parcels[r] = (parcel){arrays[r], arrays[r], bytes, .in_bytes = bytes};
    gnn_status rc = bring_down(y, ds, parcels, err);
    if (rc) return rc;
    float *total = (float *)parcels[0].out;
    for (int r = 1; r < ds->n; r++)
        for (int64_t i = 0; i < n; i++) total[i] += ((const float *)parcels[r].out)[i];
    rc = gnn_world_sum(ds->world, total, n, err);
    for (int r = 0; r < ds->n && !rc; r++)
        if (parcels[r].in != (char *)total) memcpy(parcels[r].in, total, bytes);
    return rc ? rc : send_up(ds, parcels, err);
}

static size_t rows_bytes(const gnn_transfer *t, int32_t n_rows)
{
    return (size_t)n_rows * (size_t)t->width * sizeof(float);
}

gnn_status gnn_relay_exchange(gnn_relay *y, const gnn_devices *ds, const gnn_transfer *transfers, gnn_error *err)
{
    int n_ranks = gnn_devices_ranks(ds), n = 0;
    parcel parcels[GNN_MAX_DEVICES] = {0};
    for (int r = 0; r < ds->n; r++) {
        const gnn_transfer *t = &transfers[r];
        parcels[r] = (parcel){.from = t->sent, .to = t->received};
        for (int k = 0; k < n_ranks; k++) {
            parcels[r].out_bytes += rows_bytes(t, t->n_sent[k]);
            parcels[r].in_bytes += rows_bytes(t, t->n_received[k]);
        }
    }
    gnn_status rc = bring_down(y, ds, parcels, err);
    if (rc) return rc;
    /* Both ends list their messages by sending rank, and then by receiving rank. */
    for (size_t r = 0, at = 0; r < (size_t)ds->n; r++, at = 0)
        for (int k = 0; k < n_ranks; k++) {
            size_t bytes = rows_bytes(&transfers[r], transfers[r].n_sent[k]);
            if (bytes) y->messages[n++] = (gnn_message){k / ds->n, true, parcels[r].out + at, bytes};
            at += bytes;
        }
    size_t filled[GNN_MAX_DEVICES] = {0};
    for (int k = 0; k < n_ranks; k++)
        for (int r = 0; r < ds->n; r++) {
            size_t bytes = rows_bytes(&transfers[r], transfers[r].n_received[k]);
            if (bytes) y->messages[n++] = (gnn_message){k / ds->n, false, parcels[r].in + filled[r], bytes};
            filled[r] += bytes;
        }
    rc = gnn_world_swap(ds->world, y->messages, n, err);
    return rc ? rc : send_up(ds, parcels, err);
}

void gnn_relay_close(gnn_relay *y, const gnn_devices *ds)
{
    for (int r = 0; r < ds->n; r++) {
        ds->backend->release(ds->list[r], GNN_PINNED_MEMORY, &y->out[r]);
        ds->backend->release(ds->list[r], GNN_PINNED_MEMORY, &y->in[r]);
    }
}
