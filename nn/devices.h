/* The devices of one run, all of one back end. Each is a rank. A GPU or the CPU may be named more than once, and then
 * serves several ranks, each with streams and memory of its own. */
#ifndef GNN_NN_DEVICES_H
#define GNN_NN_DEVICES_H

#include "base/progress.h"
#include "base/route.h"
#include "nn/device.h"
#include "nn/world.h"

typedef struct gnn_devices {
    int n;
    gnn_device *list[GNN_MAX_DEVICES];
    const gnn_backend *backend;
    char name[256];    /* for people: "4 x NVIDIA A100" */
    bool is_simulated; /* so its speed says nothing of any GPU's */
    gnn_world *world;  /* of processes with as many each, or NULL; its owner's to set */
} gnn_devices;

/* Over all processes. Each has its ranks in a run, from gnn_devices_first. */
static inline int gnn_devices_ranks(const gnn_devices *ds)
{
    return ds->n * gnn_world_size(ds->world);
}

static inline int gnn_devices_first(const gnn_devices *ds)
{
    return ds->n * gnn_world_index(ds->world);
}

/* A rank's place in an array of all that starts with this process's own, so that device r has seat r. */
static inline int gnn_seat(int rank, int first, int n_ranks)
{
    return (rank - first + n_ranks) % n_ranks;
}

static inline int gnn_devices_seat(const gnn_devices *ds, int rank)
{
    return gnn_seat(rank, gnn_devices_first(ds), gnn_devices_ranks(ds));
}

/* `names` is a list such as "cuda:0,cuda:1", or "auto": every GPU that works, or else the CPU. CPU ranks divide the
 * threads. Close `ds` after a failure too. Fails with GNN_EUSAGE or GNN_EDEVICE. */
gnn_status gnn_devices_open(gnn_devices *ds, const char *names, int n_threads, const gnn_observer *observer,
                            gnn_error *err);
void gnn_devices_close(gnn_devices *ds);

/* The most ranks on any one GPU. */
int gnn_devices_crowd(const gnn_devices *ds);
/* Makes every wait, now and later, fail. Any thread may call it. */
void gnn_devices_interrupt(const gnn_devices *ds);
/* Waits for every compute stream. */
gnn_status gnn_devices_wait(const gnn_devices *ds, gnn_error *err);
/* Devices read each other's memory, so all must be idle before any releases it. */
void gnn_devices_drain(const gnn_devices *ds);

#endif
