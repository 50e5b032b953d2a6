#include "train/plan.h"

#include <limits.h>

#include "base/budget.h"
#include "base/io.h"
#include "sampler/node_set.h"
#include "store/spool.h"
#include "train/machines.h"

#define PROBE_SLACK_BYTES (16 * GNN_MIB)
enum { MAX_SAMPLERS = 16, ADJACENCY_STEPS = 8, CACHE_STEPS = 256 };
#define TABLES_SHARE 0.75                /* of spare memory: a row that they miss is read, written and moved again */
#define LEAST_TABLES_BYTES (8 * GNN_MIB) /* of cache: pieces of fewer rows would leave the disk idle */

/* Rough, and only for ranking plans. A spooled byte is copied, written and read again. */
#define SPOOL_COST 2.5
#define THREAD_SECONDS_PER_STEP_BYTE 6e-10
#define OVERLAP_GAIN 0.6 /* of the shorter of reading and computing: they share cores and memory */

typedef struct problem {
    const gnn_trainer *trainer;
    const gnn_data *data;
    const gnn_demand *demand;
    bool is_host, edges_mapped;
    size_t budget_bytes, base_bytes;
    int64_t n_batches;        /* of the longest pass */
    int n_ranks, n_far_ranks; /* of this process, and of others */
    gnn_gpu_plan gpu;
    const char *scratch;
    size_t scratch_capacity;
    int max_files;
    gnn_size host_cache; /* the features' part of what was asked for */
} problem;

/* What a plan is free to choose; the feature cache takes what is left. */
typedef struct choice {
    int window;
    bool spool;
    bool overlap; /* room for a second window, which is read while the first is computed */
    int64_t n_host_edges;
    bool offsets_on_disk;
} choice;

static bool gpus_sample(const problem *p)
{
    return p->gpu.sampler > GNN_SAMPLER_CPU;
}

static int64_t uncached_bytes(const problem *p, int64_t cache_bytes)
{
    return p->demand->order.bytes - p->gpu.cache_bytes - cache_bytes;
}

/* The rows of a batch that come from the disk. */
typedef struct pack {
    double n_rows, bytes;
} pack;

/* Its shares have few cold rows in common. */
static pack pack_of(const problem *p, int64_t cache_bytes)
{
    gnn_misses share = gnn_cache_order_misses(&p->demand->order, p->gpu.cache_bytes + cache_bytes);
    if (share.fetched_bytes <= 0) return (pack){0};
    double times = fmin(p->n_ranks, (double)uncached_bytes(p, cache_bytes) / share.fetched_bytes);
    return (pack){times * share.n_fetched, times * share.fetched_bytes};
}

static gnn_pipeline_shape shape_of(const problem *p, choice c)
{
    /* On the CPU, sampling is a small share of a step. A GPU needs every thread to keep up with it. */
    int n_threads = p->trainer->settings.n_threads, n_samplers = 1;
    if (c.overlap && !gpus_sample(p) && (p->edges_mapped || c.n_host_edges == p->data->graph.n_edges))
        n_samplers = (int)gnn_min(MAX_SAMPLERS, p->is_host ? gnn_ceil_div(n_threads, 8) : n_threads);
    int n_held = gnn_trainer_depth(p->trainer) - 1; /* by steps in flight, while the next batch is awaited */
    bool repeats = gnn_trainer_repeats_batches(p->trainer);
    if (repeats) n_samplers = 1;
    return (gnn_pipeline_shape){.n_samplers = n_samplers,
                                .window = c.window,
                                .n_slots = repeats ? GNN_N_PARTS : c.window * (c.overlap ? 2 : 1) + n_samplers + n_held,
                                .repeats = repeats,
                                .n_packs = (c.spool ? 1 : c.window) * (c.overlap ? 2 : 1),
                                .scratch = c.spool ? p->scratch : NULL,
                                .n_shares = p->n_ranks,
                                .n_far_shares = p->n_far_ranks,
                                .first_rank = gnn_devices_first(&p->trainer->devices),
                                .samples_all = gnn_trainer_samples_all(p->trainer)};
}

/* Leaves the rows of each type for when a plan has been chosen. */
static gnn_plan lay_out(const problem *p, choice c, int64_t cache_bytes)
{
    const gnn_data *d = p->data;
    gnn_plan plan = {.budget_bytes = p->budget_bytes,
                     .cache_bytes = gnn_cache_order_floor(&p->demand->order, p->gpu.cache_bytes + cache_bytes) -
                                    p->gpu.cache_bytes,
                     .placement = {.n_host_edges = c.n_host_edges,
                                   .offsets_on_disk = c.offsets_on_disk,
                                   .relation_uses = p->demand->relation_uses},
                     .pipeline = shape_of(p, c)};
    pack missed = pack_of(p, plan.cache_bytes);
    size_t padding_bytes = missed.bytes > 0 ? (size_t)(d->n_types - 1) * gnn_spool_padded(1) : 0;
    size_t pack_bytes = (size_t)missed.bytes + padding_bytes, n_slots = (size_t)plan.pipeline.n_slots;
    size_t n_inputs = (size_t)p->n_ranks * (size_t)p->demand->shape.blocks[0].n_src,
           where_bytes = n_inputs * sizeof(void *);
    size_t slot_bytes =
        gpus_sample(p) ? gnn_with_headroom(n_inputs * sizeof(gnn_node)) : (size_t)p->n_ranks * p->demand->batch_bytes;
    if (p->n_ranks > 1 || d->n_types > 1) slot_bytes += (size_t)missed.n_rows * sizeof(gnn_node);
    if (gnn_trainer_samples_all(p->trainer)) slot_bytes += (size_t)p->n_far_ranks * p->demand->batch_bytes;
    slot_bytes += (size_t)(p->n_ranks + p->n_far_ranks) * gnn_with_headroom(p->demand->target_bytes);
    plan.working_bytes = p->base_bytes + p->gpu.host_bytes;
    if (!gpus_sample(p))
        plan.working_bytes += (size_t)plan.pipeline.n_samplers * (p->demand->sampler_bytes + GNN_READER_BYTES);
    if (!c.offsets_on_disk && !p->edges_mapped) plan.working_bytes += gnn_graph_offsets_bytes(&d->graph);
    plan.window_bytes = n_slots * slot_bytes + (size_t)plan.pipeline.n_packs * (pack_bytes + where_bytes);
    if (c.spool) plan.window_bytes += (size_t)c.window * gnn_spool_list_bytes(gnn_data_widest_row(d));
    if (c.spool) plan.scratch_bytes = n_slots * (plan.pipeline.file_bytes = pack_bytes);
    return plan;
}

static size_t total_bytes(const problem *p, const gnn_plan *plan)
{
    size_t edge_bytes = (size_t)plan->placement.n_host_edges * gnn_graph_edge_bytes(&p->data->graph);
    return plan->working_bytes + plan->window_bytes + (size_t)plan->cache_bytes + edge_bytes;
}

/* The plan with the largest feature cache that fits, or else the one that needs least. A cache shrinks the packs, so
 * the total need not grow with it, and the search comes down from above. */
static gnn_plan fill_cache(const problem *p, choice c)
{
    gnn_size asked = p->host_cache;
    if (asked.set) return lay_out(p, c, (int64_t)gnn_size_bytes(asked, (size_t)p->demand->order.bytes));
    gnn_plan least = lay_out(p, c, 0);
    for (int step = CACHE_STEPS; step >= 0; step--) {
        gnn_plan plan = lay_out(p, c, uncached_bytes(p, 0) * step / CACHE_STEPS);
        int64_t spare = (int64_t)gnn_plan_usable_bytes(p->budget_bytes) - (int64_t)total_bytes(p, &plan);
        if (spare >= 0) return lay_out(p, c, plan.cache_bytes + spare);
        if (total_bytes(p, &plan) < total_bytes(p, &least)) least = plan;
    }
    return least;
}

/* One pass for n_sites random places, of site_bytes each, in a table: each gap costs its bytes or one more read. */
static double pass_bytes(const problem *p, double table_bytes, double n_sites, double site_bytes)
{
    if (table_bytes <= 0) return 0;
    return table_bytes * -expm1(-n_sites * (site_bytes + (double)p->data->costs.max_gap_bytes) / table_bytes);
}

static double reading_seconds(const problem *p, const gnn_plan *plan)
{
    const gnn_data *d = p->data;
    const gnn_placement *at = &plan->placement;
    pack missed = pack_of(p, plan->cache_bytes);
    double window = plan->pipeline.window, row_bytes = missed.n_rows > 0 ? missed.bytes / missed.n_rows : 0;
    double bytes =
        pass_bytes(p, (double)uncached_bytes(p, plan->cache_bytes), window * missed.n_rows, row_bytes) / window;
    if (plan->pipeline.scratch) bytes += SPOOL_COST * missed.bytes;

    /* A node is reached about in proportion to its edges, so every cached edge saves the same. */
    double n_edges = (double)(d->graph.n_edges - at->n_host_edges),
           share = n_edges / (double)gnn_max(1, d->graph.n_edges);
    double n_shares = fmin(window * p->n_ranks, GNN_MAX_WINDOW); /* in one pass over the edges */
    for (int l = 0; l < p->trainer->settings.sampling.n_layers && !gpus_sample(p); l++) {
        double n_dst = 0;
        for (int r = 0; r < d->graph.topology.n_relations; r++) n_dst += p->demand->shape.typed[l].relations[r].n_dst;
        bytes += p->n_ranks *
                 pass_bytes(p, n_edges * (double)gnn_graph_edge_bytes(&d->graph), n_shares * n_dst * share, 0) /
                 n_shares;
        if (at->offsets_on_disk)
            bytes += p->n_ranks * pass_bytes(p, (double)gnn_graph_offsets_bytes(&d->graph), n_dst, 0);
    }
    return bytes * d->costs.seconds_per_byte;
}

static double step_seconds(const problem *p, choice c, const gnn_plan *plan)
{
    double reading = reading_seconds(p, plan), n_windows = (double)gnn_ceil_div(p->n_batches, c.window);
    double n_threads = p->is_host ? (double)p->trainer->settings.n_threads / p->n_ranks : 100;
    double computing = THREAD_SECONDS_PER_STEP_BYTE * (double)p->demand->step_bytes / n_threads;
    return reading + computing - (c.overlap ? OVERLAP_GAIN * fmin(reading, computing) * (1 - 1 / n_windows) : 0);
}

typedef struct search {
    gnn_plan best;
    double best_seconds;
    size_t least_bytes;
} search;

static void consider(const problem *p, choice c, search *s)
{
    if (gpus_sample(p) && (c.n_host_edges || !c.offsets_on_disk || shape_of(p, c).n_slots > p->gpu.max_slots)) return;
    gnn_plan plan = fill_cache(p, c);
    if (c.spool &&
        (!plan.scratch_bytes || plan.scratch_bytes > p->scratch_capacity / 2 || plan.pipeline.n_slots > p->max_files))
        return;
    if (total_bytes(p, &plan) < s->least_bytes) s->least_bytes = total_bytes(p, &plan);
    if (total_bytes(p, &plan) > gnn_plan_usable_bytes(p->budget_bytes)) return;
    double seconds = step_seconds(p, c, &plan);
    if (seconds < s->best_seconds) s->best = plan, s->best_seconds = seconds;
}

/* Of plans that cost the same the first stays, so the roomiest and simplest come first. */
static void consider_all(const problem *p, search *s)
{
    *s = (search){.best_seconds = INFINITY, .least_bytes = SIZE_MAX};
    for (int window = 1; window <= gnn_min(GNN_MAX_WINDOW, p->n_batches); window++) {
        bool evenly = window == gnn_ceil_div(p->n_batches, gnn_ceil_div(p->n_batches, window));
        for (int step = ADJACENCY_STEPS; step >= 0 && evenly; step--)
            for (int flags = 0; flags < 8; flags++) {
                int64_t n_edges = p->data->graph.n_edges * step / ADJACENCY_STEPS;
                consider(p, (choice){window, flags & 1, !(flags & 2), n_edges, flags & 4}, s);
            }
    }
}

/* The GPUs' plan sets what the host must hold, and the host's how many sampled batches the GPUs must. */
static void consider_with_gpus(problem *p, search *s)
{
    const gnn_trainer *t = p->trainer;
    gnn_gpu_plan_make(t, p->demand, p->budget_bytes / 2, INT_MAX, &p->gpu);
    consider_all(p, s);
    if (isinf(s->best_seconds) && p->gpu.sampler == GNN_SAMPLER_PINNED && !t->options->sampler)
        p->gpu.sampler = GNN_SAMPLER_CPU;
    else if (isinf(s->best_seconds) || !gpus_sample(p)) return;
    gnn_gpu_plan_make(t, p->demand, 0, gpus_sample(p) ? s->best.pipeline.n_slots : INT_MAX, &p->gpu);
    consider_all(p, s);
}

static void solve(problem *p, search *s)
{
    if (p->is_host) consider_all(p, s);
    else consider_with_gpus(p, s);
}

/* Sizes the embeddings' cache before the rest is divided. They share a --host-cache with the features, by size. */
static void provide_for_tables(problem *p, gnn_tables *tables)
{
    if (!tables->width) return;
    size_t whole_bytes = gnn_tables_whole_bytes(tables), feature_bytes = (size_t)p->demand->order.bytes;
    size_t asked_bytes = p->host_cache.set ? gnn_size_bytes(p->host_cache, whole_bytes + feature_bytes) : 0;
    size_t own_bytes = (size_t)ceil((double)asked_bytes * (double)whole_bytes /
                                    (double)gnn_max(1, (int64_t)(whole_bytes + feature_bytes)));
    gnn_tables_size_cache(tables, p->host_cache.set ? own_bytes : LEAST_TABLES_BYTES);
    p->base_bytes += (size_t)p->n_ranks * gnn_table_stage_bytes(tables, p->demand->n_lookups) +
                     GNN_N_LOOKUPS * gnn_lookup_bytes((p->n_ranks + p->n_far_ranks) * p->demand->n_lookups);
    if (p->host_cache.set)
        p->host_cache = (gnn_size){.set = true, .value = fmax(0, (double)asked_bytes - (double)own_bytes)};
    else {
        problem trial = *p;
        search s;
        trial.base_bytes += gnn_tables_bytes(tables);
        trial.budget_bytes = 0; /* So that no cache fills it. */
        solve(&trial, &s);
        double spare = (double)gnn_plan_usable_bytes(p->budget_bytes) - (double)s.least_bytes;
        double others = (double)(feature_bytes + gnn_gpu_graph_bytes(p->data) + 4 * p->demand->batch_bytes);
        gnn_tables_fit_cache(tables,
                             gnn_tables_bytes(tables) + (size_t)fmax(0, fmax(TABLES_SHARE * spare, spare - others)));
    }
    p->base_bytes += gnn_tables_bytes(tables);
}

static gnn_status find_scratch(const gnn_train_options *o, problem *p, gnn_error *err)
{
    if (o->scratch && !strcmp(o->scratch, "none")) return GNN_OK;
    gnn_status rc = o->scratch ? gnn_make_folders(o->scratch, err) : GNN_OK;
    p->scratch = o->scratch ? o->scratch : o->out;
    p->scratch_capacity = gnn_spool_capacity(p->scratch);
    p->max_files = gnn_spool_max_files();
    return rc;
}

static gnn_status pose(gnn_trainer *t, problem *p, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    *p = (problem){.trainer = t,
                   .data = &t->data,
                   .is_host = t->devices.backend->is_host,
                   .n_ranks = t->devices.n,
                   .n_far_ranks = gnn_devices_ranks(&t->devices) - t->devices.n,
                   .host_cache = o->host_cache,
                   .demand = &t->demand,
                   .edges_mapped = gnn_reader_maps(t->data.reader, t->data.graph.relations->source_array),
                   .budget_bytes = gnn_budget_bytes(o->memory, t->observer),
                   .n_batches = t->objective->pass_over(t, GNN_PART_TRAIN, 0).n_batches};
    if (o->max_steps) p->n_batches = gnn_min(p->n_batches, o->max_steps);
    for (gnn_part part = GNN_PART_VALID; part < GNN_N_PARTS && !o->no_eval; part++)
        p->n_batches = gnn_max(p->n_batches, t->objective->pass_over(t, part, 0).n_batches);
    size_t n_ranks = (size_t)p->n_ranks;
    p->base_bytes = gnn_plan_base_bytes(t);
    if (n_ranks > 1) p->base_bytes += gnn_node_set_bytes(t->data.graph.n_nodes);
    gnn_status rc = find_scratch(o, p, err);
    /* No run can keep to a budget below the base, so then it only matters to name a close one that it can. */
    size_t room_bytes = p->budget_bytes > p->base_bytes ? p->budget_bytes : gnn_available_bytes();
    if (!rc)
        rc = gnn_demand_measure(
            t, (size_t)gnn_max(0, (int64_t)room_bytes - (int64_t)gnn_rss_bytes() - (int64_t)PROBE_SLACK_BYTES),
            &t->demand, err);
    /* Each step in flight has pinned room for an evaluation's outputs. */
    size_t flight_bytes = o->no_eval ? 0 : p->demand->output_bytes;
    p->base_bytes += p->demand->score_bytes + n_ranks * (size_t)gnn_trainer_depth(t) * gnn_with_headroom(flight_bytes);
    p->base_bytes += gnn_machines_bytes(t, p->demand->output_bytes, p->demand->n_lookups);
    if (p->is_host) p->base_bytes += n_ranks * p->demand->step_bytes + gnn_plan_rank_bytes(t);
    return rc || p->is_host ? rc : gnn_gpu_plan_survey(&t->devices, &p->gpu, err);
}

static void place_features(const problem *p, gnn_plan *plan)
{
    gnn_placement *at = &plan->placement;
    gnn_cache_order_rows(&p->demand->order, p->gpu.cache_bytes, at->n_device_rows);
    gnn_cache_order_rows(&p->demand->order, p->gpu.cache_bytes + plan->cache_bytes, at->n_host_rows);
    for (int type = 0; type < p->data->n_types; type++) at->n_host_rows[type] -= at->n_device_rows[type];
}

gnn_status gnn_plan_make(gnn_trainer *t, gnn_plan *plan, gnn_error *err)
{
    problem p;
    gnn_status rc = pose(t, &p, err);
    if (rc) return rc;
    provide_for_tables(&p, &t->tables);
    search s;
    solve(&p, &s);
    *plan = s.best;
    t->gpu_plan = p.gpu;
    if (isinf(s.best_seconds) || gnn_plan_usable_bytes(p.budget_bytes) < t->partition_bytes)
        return gnn_plan_refuse(t, p.budget_bytes, (size_t)gnn_max((int64_t)s.least_bytes, (int64_t)t->partition_bytes),
                               err);
    place_features(&p, plan);
    if (gnn_data_maps_features(p.data) && gnn_data_feature_bytes(p.data, NULL) > p.budget_bytes)
        gnn_note(t->observer,
                 "--io mmap is slow for features that exceed the memory, and only a cgroup limits the pages it maps");
    if (p.scratch && !p.scratch_capacity && p.n_batches > 1 && pack_of(&p, plan->cache_bytes).bytes > 0)
        gnn_note(t->observer,
                 "%s cannot hold scratch files that bypass memory; a --scratch on a local disk may be faster",
                 p.scratch);
    return GNN_OK;
}
