/* Feeds the runs' trace to the replays. A batch follows from the seed alone, so the trace is sampled again after the
 * runs, and costs them neither time nor memory. */
#include <inttypes.h>

#include "base/budget.h"
#include "bench/cache.h"

#define SAMPLING_BYTES (64 * GNN_MIB) /* the program, one sampler and two batches */

gnn_status gnn_sweep_check_replay_memory(const gnn_sweep *s, const gnn_data *d, gnn_error *err)
{
    gnn_replay_shape shape = {s->n_nodes, s->options.max_steps * s->n_ranks, 2 * s->n_points, NULL};
    size_t needed = SAMPLING_BYTES + gnn_replay_bytes(shape);
    for (int part = 0; part < GNN_N_PARTS; part++)
        needed += d->splits[part].nodes.capacity + d->splits[part].labels.capacity;
    size_t budget = gnn_budget_bytes(s->options.memory, NULL);
    if (needed <= budget) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM,
                    "%s of memory is too little: the replays need --memory %zuM, and the runs may need more",
                    gnn_size_text(budget).text, needed / GNN_MIB + 1);
}

typedef struct degree_scan {
    const gnn_sweep *sweep;
    int64_t n_edges;
    gnn_buffer degrees;
} degree_scan;

static gnn_status count_sources(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    degree_scan *scan = context;
    const gnn_node *sources = rows;
    uint32_t *degrees = scan->degrees.data;
    for (int64_t i = 0; i < n; i++) {
        if (sources[i] >= scan->sweep->n_nodes)
            return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: edge %" PRId64 " has no source",
                            scan->sweep->store_path, first + i);
        degrees[sources[i]] += degrees[sources[i]] < UINT32_MAX;
    }
    return gnn_progress(scan->sweep->observer, "counting degrees", first + n, scan->n_edges, err);
}

static gnn_status create_replay(const gnn_sweep *s, const gnn_data *d, gnn_replay **out, gnn_error *err)
{
    int64_t capacities[2 * GNN_MAX_SIZES * GNN_MAX_SIZES];
    gnn_replay_shape shape = {s->n_nodes, s->options.max_steps * s->n_ranks, 0, capacities};
    for (const gnn_point *p = s->points; p < s->points + s->n_points; p++) {
        capacities[shape.n_capacities++] = p->n_device_rows;
        capacities[shape.n_capacities++] = p->n_device_rows + p->n_host_rows;
    }
    degree_scan scan = {.sweep = s, .n_edges = d->graph.n_edges};
    const gnn_array *sources = gnn_store_array(d->store, GNN_OF_RELATION, 0, GNN_SOURCES);
    gnn_status rc = gnn_buffer_alloc(&scan.degrees, (size_t)s->n_nodes, sizeof(uint32_t), err);
    if (!rc && scan.n_edges) rc = gnn_array_scan(d->reader, sources, 0, scan.n_edges, count_sources, &scan, err);
    if (!rc) rc = gnn_replay_create(shape, &scan.degrees, out, err);
    gnn_buffer_free(&scan.degrees);
    return rc;
}

static gnn_status replay_batches(const gnn_sweep *s, const gnn_data *d, gnn_pipeline *pipeline, gnn_replay *replay,
                                 int64_t *n_rows, gnn_error *err)
{
    for (int64_t epoch = 0, n_steps = 0; n_steps < s->options.max_steps; epoch++) {
        gnn_pass pass = gnn_sweep_pass(s, d, epoch, n_steps);
        gnn_pipeline_start(pipeline, &pass);
        for (int64_t i = 0; i < pass.n_batches; i++) {
            const gnn_share *shares;
            gnn_status rc = gnn_progress(s->observer, "replaying", n_steps++, s->options.max_steps, err);
            if (!rc) rc = gnn_pipeline_take(pipeline, &shares, err);
            if (rc) return rc;
            for (const gnn_share *share = shares; share < shares + s->n_ranks; share++) {
                gnn_replay_batch(replay, share->input_nodes, share->blocks[0].n_src);
                *n_rows += share->blocks[0].n_src;
            }
            gnn_pipeline_release(pipeline);
        }
    }
    return GNN_OK;
}

gnn_status gnn_sweep_check_replay(const gnn_sweep *s, const gnn_point *p, gnn_error *err)
{
    const gnn_hits *a = &p->hits, *b = &p->replays[GNN_POLICY_OURS];
    if (a->n_rows == b->n_rows && a->n_device_rows == b->n_device_rows && a->n_host_rows == b->n_host_rows)
        return GNN_OK;
    return gnn_fail(err, GNN_ENUMERIC,
                    "the replay disagrees with the trainer, which is a bug: run %d counted %" PRId64 " rows, %" PRId64
                    " on the GPU and %" PRId64 " on the host, but its replay %" PRId64 ", %" PRId64 " and %" PRId64,
                    (int)(p - s->points) + 1, a->n_rows, a->n_device_rows, a->n_host_rows, b->n_rows, b->n_device_rows,
                    b->n_host_rows);
}

/* Under each policy a larger cache holds all that a smaller one does, so the host has what both sizes together add to
 * the GPU's. */
static gnn_status collect(gnn_sweep *s, const gnn_replay *replay, int64_t n_rows, gnn_error *err)
{
    gnn_event(s->observer, json_pack("{ss sI sI}", "event", "trace", "rows", (json_int_t)n_rows, "distinct_rows",
                                     (json_int_t)gnn_replay_n_distinct(replay)));
    for (gnn_point *p = s->points; p < s->points + s->n_points; p++) {
        if (!p->fits) continue;
        for (gnn_policy policy = 0; policy < GNN_N_POLICIES; policy++) {
            int64_t on_device = gnn_replay_hits(replay, policy, p->n_device_rows);
            int64_t in_either = gnn_replay_hits(replay, policy, p->n_device_rows + p->n_host_rows);
            p->replays[policy] = (gnn_hits){n_rows, on_device, in_either - on_device};
        }
        gnn_status rc = gnn_sweep_check_replay(s, p, err);
        if (rc) return rc;
        gnn_sweep_report_replays(s, p);
    }
    return GNN_OK;
}

gnn_status gnn_sweep_replay(gnn_sweep *s, gnn_error *err)
{
    gnn_pipeline_shape shape = {.n_samplers = 1, .n_slots = 2, .sample_only = true, .n_shares = s->n_ranks};
    gnn_data data;
    gnn_replay *replay = NULL;
    gnn_pipeline *pipeline = NULL;
    int64_t n_rows = 0;
    gnn_status rc = gnn_data_open(&data, s->store_path, s->settings.engine, NULL, err);
    if (!rc) rc = gnn_settings_fit_sampling(&s->options, &data.graph, data.reader, &s->settings.sampling, NULL, err);
    if (!rc) rc = create_replay(s, &data, &replay, err);
    if (!rc) rc = gnn_pipeline_create(&data, &s->settings.sampling, shape, &pipeline, err);
    if (!rc) rc = replay_batches(s, &data, pipeline, replay, &n_rows, err);
    if (!rc) rc = collect(s, replay, n_rows, err);
    gnn_pipeline_destroy(pipeline);
    gnn_replay_destroy(replay);
    gnn_data_close(&data);
    return rc;
}
