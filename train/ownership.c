#include "train/ownership.h"

#include "base/budget.h"
#include "sampler/partition/partition.h"
#include "train/trainer.h"

/* A map decides the order of sums, so neither its method nor its memory may follow from --memory. */
#define WORK_BYTES (64 * GNN_MIB)
#define MOST_METIS_NODES (1 << 24) /* beyond these, its arrays by node would break the promise of 16 bytes a node */

static gnn_status partition(gnn_trainer *t, int n_ranks, gnn_error *err)
{
    gnn_data *d = &t->data;
    gnn_partitioning p = {.method = d->graph.n_nodes > MOST_METIS_NODES ? GNN_PARTITION_FREQUENCY : GNN_PARTITION_METIS,
                          .n_parts = n_ranks,
                          .sampling = &t->settings.sampling,
                          .batch_size = t->settings.batch_size,
                          .seed = t->settings.seed,
                          .quick = true};
    p.memory_bytes = gnn_partition_bytes(&d->graph, p.method) + WORK_BYTES;
    t->partition_bytes = gnn_plan_base_bytes(t) + p.memory_bytes;
    /* The plan will refuse such a budget, and needs some map to name one that would do. */
    if (gnn_plan_usable_bytes(gnn_budget_bytes(t->options->memory, NULL)) < t->partition_bytes)
        p.method = GNN_PARTITION_RANDOM;
    if (p.method == GNN_PARTITION_FREQUENCY)
        gnn_note(t->observer, "on a graph this large, a --partition from gnn-partition exchanges fewer rows");
    return gnn_partition(&d->graph, d->reader, &p, t->observer, &d->owners, err);
}

gnn_status gnn_ownership_settle(gnn_trainer *t, gnn_error *err)
{
    gnn_data *d = &t->data;
    const char *path = t->options->partition;
    int n_ranks = gnn_devices_ranks(&t->devices);
    if (!gnn_trainer_splits(t)) {
        if (path) gnn_note(t->observer, "--partition is not used, as there is one device");
        return GNN_OK;
    }
    gnn_status rc = !gnn_trainer_leads(t) ? gnn_owners_draw(&d->owners, d->graph.n_nodes, n_ranks, 0, err)
                    : path                ? gnn_owners_read(path, &d->graph, d->reader, n_ranks, &d->owners, err)
                                          : partition(t, n_ranks, err);
    t->settings.sampling.owners = &d->owners;
    return rc ? rc : gnn_world_broadcast(t->devices.world, d->owners.of_node.data, (size_t)d->graph.n_nodes, err);
}
