#include "train/gpu_plan.h"

#include "train/trainer.h"

#define SPARE_BYTES (512 * GNN_MIB) /* cuBLAS, NCCL and the driver */
enum { MIN_SLOTS = GNN_MAX_IN_FLIGHT + 2, SLOTS_SHARE = 8, REPLICA_STEPS = 16 };
#define MISS_COST 8.0 /* beside a row from a peer: a miss is gathered by the CPU and then crosses PCIe */

const char *gnn_gpu_sampling_obstacle(const gnn_trainer *t)
{
    const gnn_sampling *how = &t->settings.sampling;
    if (!gnn_graph_is_plain(&t->data.graph)) return "a graph of several types or relations";
    if (t->options->full_graph) return "with --full-graph";
    if (gnn_trainer_splits(t)) return "for --parallel split";
    if (gnn_trainer_samples_all(t)) return "for embeddings in several processes";
    if (t->objective != &gnn_node_objective) return "for links";
    if (how->method != GNN_DRAW_UNIFORM) return "other than uniformly";
    return how->of_relation[0].set ? "with a relation's own fan-out" : NULL;
}

gnn_status gnn_gpu_plan_survey(const gnn_devices *ds, gnn_gpu_plan *plan, gnn_error *err)
{
    *plan = (gnn_gpu_plan){.free_bytes = SIZE_MAX};
    for (int r = 0; r < ds->n; r++) {
        size_t bytes;
        gnn_status rc = ds->backend->free_bytes(ds->list[r], &bytes, err);
        if (rc) return rc;
        bytes = (bytes > SPARE_BYTES ? bytes - SPARE_BYTES : 0) / (size_t)gnn_devices_crowd(ds);
        if (bytes < plan->free_bytes) plan->free_bytes = bytes;
    }
    return gnn_shards_find(ds, &plan->shards, err);
}

/* Chooses how much of a rank's capacity goes to replicas. Each costs a row of every other shard. */
static void divide_cache(const gnn_cache_order *order, int64_t capacity_bytes, gnn_gpu_plan *plan)
{
    int64_t grain = order->grain_bytes, n_all = order->bytes / grain,
            n_shards = plan->shards.n; /* Counts are of grains. */
    int64_t capacity = gnn_min(capacity_bytes / grain, n_all);
    plan->replicated_bytes = plan->cache_bytes = gnn_cache_order_floor(order, capacity * grain);
    if (n_shards == 1) return;
    int64_t leaving_no_miss = (n_shards * capacity - n_all) / (n_shards - 1);
    double least = INFINITY;
    for (int step = REPLICA_STEPS; step > 0; step--) {
        int64_t n_replicated = gnn_max(gnn_ceil_div(capacity * step, REPLICA_STEPS), leaving_no_miss);
        int64_t replicated = gnn_cache_order_floor(order, n_replicated * grain);
        int64_t cached = gnn_cache_order_floor(order, replicated + n_shards * (capacity * grain - replicated));
        double missed = gnn_cache_order_misses(order, cached).bytes;
        double from_peers = (gnn_cache_order_misses(order, replicated).bytes - missed) * (1 - 1.0 / (double)n_shards);
        if (from_peers + MISS_COST * missed >= least) continue;
        least = from_peers + MISS_COST * missed;
        plan->replicated_bytes = replicated, plan->cache_bytes = cached;
    }
}

/* In split mode: caches the hottest rows, as far as the rank that owns the most of them has room. */
static void fill_owners(const gnn_cache_order *order, int64_t capacity_bytes, gnn_gpu_plan *plan)
{
    int64_t bytes = gnn_min(capacity_bytes, order->bytes) * order->data->owners.n_ranks, n_rows[GNN_MAX_TYPES];
    for (;;) {
        plan->cache_bytes = gnn_cache_order_floor(order, bytes);
        gnn_cache_order_rows(order, plan->cache_bytes, n_rows);
        int64_t held_bytes = (int64_t)gnn_gpu_cache_owned_bytes(order->data, n_rows);
        if (held_bytes <= capacity_bytes) return;
        bytes = (int64_t)((double)(plan->cache_bytes - 1) * (double)capacity_bytes / (double)held_bytes);
    }
}

static size_t stage_bytes(const gnn_trainer *t, const gnn_demand *demand, const gnn_gpu_plan *plan)
{
    size_t blocks_bytes =
        plan->sampler == GNN_SAMPLER_CPU ? demand->batch_bytes + (size_t)demand->shape.blocks[0].n_src * 4 : 0;
    size_t alignment_bytes =
        (size_t)(16 + 2 * gnn_data_typed_blocks(&t->data) * t->settings.sampling.n_layers) * GNN_KIB;
    if (t->data.owners.n_ranks) alignment_bytes += (size_t)t->data.n_types * (GNN_MAX_LAYERS + 1) * 3 * GNN_KIB;
    return blocks_bytes + demand->target_bytes + (size_t)demand->shape.n_seeds * sizeof(int32_t) + alignment_bytes +
           (size_t)gnn_cache_order_misses(&demand->order, plan->cache_bytes).bytes;
}

/* A rank's memory but for the cache. */
static int64_t fixed_bytes(const gnn_trainer *t, const gnn_demand *demand, const gnn_gpu_plan *plan)
{
    const gnn_device_sampling *sampling = t->devices.backend->sampling;
    const gnn_block *blocks = demand->shape.blocks;
    size_t bytes = gnn_with_headroom(demand->step_bytes + GNN_MAX_IN_FLIGHT * stage_bytes(t, demand, plan) +
                                     (size_t)blocks[0].n_src * sizeof(void *)) +
                   gnn_params_bytes(&t->ranks[0].params) + gnn_table_stage_bytes(&t->tables, demand->n_lookups);
    if (plan->sampler == GNN_SAMPLER_GPU) bytes += gnn_gpu_graph_bytes(&t->data);
    if (plan->sampler != GNN_SAMPLER_CPU)
        bytes += sampling->sampler_bytes(t->data.graph.n_nodes, &t->settings.sampling, blocks) +
                 (size_t)plan->max_slots * sampling->batch_bytes(&t->settings.sampling, blocks);
    return (int64_t)bytes;
}

/* Returns what is left for the cache if it were empty, which makes the stages largest. */
static int64_t try_sampler(const gnn_trainer *t, const gnn_demand *demand, gnn_sampler_place place, int max_slots,
                           gnn_gpu_plan *plan)
{
    plan->sampler = place;
    plan->max_slots = max_slots;
    plan->replicated_bytes = plan->cache_bytes = 0;
    if (place != GNN_SAMPLER_CPU) {
        size_t slot_bytes = t->devices.backend->sampling->batch_bytes(&t->settings.sampling, demand->shape.blocks);
        plan->max_slots =
            (int)gnn_min(max_slots, gnn_max(MIN_SLOTS, (int64_t)(plan->free_bytes / SLOTS_SHARE / slot_bytes)));
    }
    return (int64_t)plan->free_bytes - fixed_bytes(t, demand, plan);
}

void gnn_gpu_plan_make(const gnn_trainer *t, const gnn_demand *demand, size_t max_pinned_bytes, int max_slots,
                       gnn_gpu_plan *plan)
{
    const gnn_train_options *o = t->options;
    int64_t feature_bytes = demand->order.bytes;
    int64_t graph_bytes = (int64_t)gnn_gpu_graph_bytes(&t->data);
    int64_t asked = (int64_t)gnn_size_bytes(o->gpu_cache, (size_t)feature_bytes) / gnn_devices_crowd(&t->devices);
    gnn_sampler_place place = plan->sampler ? plan->sampler : (gnn_sampler_place)o->sampler;
    if (gnn_gpu_sampling_obstacle(t)) place = GNN_SAMPLER_CPU;
    if (place == GNN_SAMPLER_AUTO) {
        /* The graph may take the GPU's memory if that leaves the cache as much again, or all that it wants. */
        int64_t kept = gnn_min(feature_bytes, o->gpu_cache.set ? asked : graph_bytes);
        if (try_sampler(t, demand, GNN_SAMPLER_GPU, max_slots, plan) >= kept) place = GNN_SAMPLER_GPU;
        else if ((size_t)graph_bytes <= max_pinned_bytes &&
                 try_sampler(t, demand, GNN_SAMPLER_PINNED, max_slots, plan) >= (o->gpu_cache.set ? kept : 0))
            place = GNN_SAMPLER_PINNED;
        else place = GNN_SAMPLER_CPU;
    }
    int64_t left = gnn_max(0, try_sampler(t, demand, place, max_slots, plan));
    (t->data.owners.n_ranks ? fill_owners : divide_cache)(&demand->order, o->gpu_cache.set ? asked : left, plan);
    gnn_cache_order_rows(&demand->order, plan->replicated_bytes, plan->n_replicated);
    plan->stage_bytes = stage_bytes(t, demand, plan);
    plan->host_bytes = (size_t)t->devices.n * GNN_MAX_IN_FLIGHT * gnn_with_headroom(plan->stage_bytes) +
                       (place == GNN_SAMPLER_PINNED ? (size_t)graph_bytes : 0) +
                       (t->devices.is_simulated ? 0 : GNN_LATE_HOST_BYTES);
    int64_t n_cached[GNN_MAX_TYPES];
    gnn_cache_order_rows(&demand->order, plan->cache_bytes, n_cached);
    for (int type = 0; type < t->data.n_types && t->data.owners.n_ranks; type++)
        plan->host_bytes += (size_t)n_cached[type] * sizeof(uint32_t);
}
