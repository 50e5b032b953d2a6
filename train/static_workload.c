/* Training a model of a static graph, for whichever objective the trainer has. */
#include "train/node_report.h"
#include "train/ownership.h"

static gnn_status choose_model(const char *store_path, const char **model, gnn_error *err)
{
    gnn_store *store;
    gnn_status rc = gnn_store_open(store_path, &store, err);
    if (rc) return rc;
    *model = (gnn_store_n_types(store) == 1 && gnn_store_n_relations(store) == 1 ? &gnn_sage : &gnn_rsage)->name;
    gnn_store_close(store);
    return GNN_OK;
}

#define FULL_GRAPH_FANOUT "-1,-1"
#define FULL_GRAPH_BATCH (1 << 30) /* the most that --batch-size takes */

static gnn_status settle_full_graph(gnn_train_options *o, gnn_error *err)
{
    if (!o->fanout) o->fanout = FULL_GRAPH_FANOUT;
    if (!o->batch_size) o->batch_size = FULL_GRAPH_BATCH;
    gnn_sampling how = {0};
    gnn_status rc = gnn_parse_fanout("fanout", o->fanout, &how, err);
    bool takes_all = (o->batch_size == FULL_GRAPH_BATCH || o->resumed) && !o->device_batch_size &&
                     !o->relation_fanout && !o->eval_fanout;
    for (int hop = 0; hop < how.n_layers; hop++) takes_all &= how.fanout[hop] == GNN_ALL_NEIGHBORS;
    if (rc || takes_all) return rc;
    return gnn_fail(err, GNN_EUSAGE,
                    "--full-graph takes all seeds and neighbours: give no batch size, and no fan-out but a --fanout of "
                    "-1 for each layer");
}

static gnn_status check_sampler(const gnn_trainer *t, gnn_error *err)
{
    if (t->options->sampler <= GNN_SAMPLER_CPU || !gnn_gpu_sampling_obstacle(t)) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--sampler: GPUs cannot sample %s; use cpu", gnn_gpu_sampling_obstacle(t));
}

/* Which weights there are, and their names, follow from the wanted types. So a link run's model is opened for both
 * ends, as it was trained, though it embeds one at a time. */
static gnn_status want_types(gnn_trainer *t, gnn_error *err)
{
    bool *wanted = t->settings.model.wanted;
    const char *const *ends = t->inference ? t->inference->end_types : NULL;
    wanted[t->data.type] = true;
    for (int end = 0, type; ends && end < 2; end++) {
        gnn_status rc = gnn_data_find_type(&t->data, ends[end], &type, err);
        if (rc) return rc;
        wanted[type] = true;
    }
    return GNN_OK;
}

static gnn_status open_workload(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    gnn_train_options settled = *t->options, *o = &settled;
    gnn_settings *s = &t->settings;
    gnn_status rc = o->model ? GNN_OK : choose_model(store_path, &o->model, err);
    if (!rc && o->full_graph) rc = settle_full_graph(o, err);
    if (!rc) rc = t->objective->settle(o, err);
    if (!rc) rc = gnn_settings_resolve(o, s, err);
    if (!rc) rc = gnn_refuse_options(o, GNN_TEMPORAL_OPTIONS, s->model.kind->name, err);
    s->batch_size = gnn_settings_batch_size(o, gnn_devices_ranks(&t->devices), s->batch_size);
    if (!rc) rc = t->objective->open(t, store_path, err);
    if (!rc) rc = gnn_settings_fit_sampling(o, &t->data.graph, t->data.reader, &s->sampling, t->observer, err);
    if (!rc) rc = check_sampler(t, err);
    if (!rc) rc = gnn_embeddings_choose(t, err);
    if (!rc) rc = want_types(t, err);
    if (rc) return rc;
    s->model.topology = &t->data.graph.topology;
    s->model.n_outputs = t->task.n_outputs;
    rc = gnn_model_open(&t->model, &s->model, &t->ranks[0].params, err);
    if (rc) return rc;
    if (t->objective->declare) t->objective->declare(t, &t->ranks[0].params);
    t->traits.n_late_floats = t->model.layers[0].end;
    rc = gnn_embeddings_declare(t, err);
    return rc ? rc : check_sampler(t, err); /* Embeddings can be an obstacle too. */
}

static void prepare_feed(gnn_trainer *t, int r)
{
    gnn_rank *rank = &t->ranks[r];
    rank->feed = (gnn_feed){.data = &t->data,
                            .device = rank->device,
                            .cache = &t->gpu_cache,
                            .rank = r,
                            .n_threads = (int)gnn_max(1, t->settings.n_threads / t->devices.n)};
}

/* Allocates all that steps will need, so that they never wait for the driver, and a shortage shows at once. */
static gnn_status prepare_gpus(gnn_trainer *t, gnn_error *err)
{
    const gnn_gpu_plan *plan = &t->gpu_plan;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; r++) {
        rc = gnn_demand_reserve(t, r, &t->demand, err);
        if (!rc && t->tables.width)
            rc = gnn_table_stage_reserve(&t->table_stages[r], &t->tables, t->demand.n_lookups, !t->inference, err);
        if (!rc) rc = gnn_feed_reserve(&t->ranks[r].feed, plan->stage_bytes, t->demand.shape.blocks[0].n_src, err);
    }
    if (!rc)
        rc = gnn_gpu_cache_open(&t->gpu_cache, &t->data, &t->devices, &plan->shards, plan->n_replicated, t->observer,
                                err);
    if (rc || plan->sampler == GNN_SAMPLER_CPU) return rc;
    t->plan.pipeline.gpu_graph = &t->gpu_graph;
    return gnn_gpu_graph_open(&t->gpu_graph, &t->data, &t->devices, plan->sampler, &t->settings.sampling,
                              t->demand.shape.blocks, t->observer, err);
}

static gnn_status prepare(gnn_trainer *t, gnn_error *err)
{
    gnn_status rc = gnn_ownership_settle(t, err);
    if (!rc) rc = gnn_plan_make(t, &t->plan, err);
    t->plan.pipeline.tables = t->tables.width ? &t->tables : NULL;
    if (!rc) rc = gnn_trainer_place(t, err);
    for (int r = 0; r < t->devices.n && !rc; r++) prepare_feed(t, r);
    if (!rc) rc = t->objective->place(t, err);
    if (!rc) rc = gnn_data_place(&t->data, t->plan.placement, t->observer, err);
    return rc || t->devices.backend->is_host ? rc : prepare_gpus(t, err);
}

static gnn_status make_pipeline(gnn_trainer *t, gnn_error *err)
{
    return gnn_pipeline_create(&t->data, &t->settings.sampling, t->plan.pipeline, &t->pipeline, err);
}

static void close_workload(gnn_trainer *t)
{
    gnn_gpu_graph_close(&t->gpu_graph);
    gnn_gpu_cache_close(&t->gpu_cache);
    gnn_demand_free(&t->demand);
    t->objective->close(t);
}

static gnn_pass pass_over(const gnn_trainer *t, gnn_part part, int64_t epoch)
{
    return t->objective->pass_over(t, part, epoch);
}

static gnn_status begin(gnn_trainer *t, gnn_error *err)
{
    return t->objective->begin(t, err);
}

static gnn_status admit(gnn_trainer *t, gnn_step *step, gnn_error *err)
{
    (void)err;
    const gnn_share *shares = step->batch;
    step->lookup = shares->lookup;
    step->n_seeds = gnn_pass_seeds(&t->pass, step->index);
    for (int r = 0; r < gnn_devices_ranks(&t->devices) && t->pass.training; r++)
        step->weight += t->objective->weigh(t, &shares[gnn_devices_seat(&t->devices, r)].sample);
    return GNN_OK;
}

gnn_var gnn_static_outputs(const gnn_trainer *t, gnn_tape *tape, const gnn_input *input, const gnn_key *dropout_key)
{
    gnn_var h[GNN_MAX_TYPES] = {0};
    gnn_embeddings_input(t, tape, input, h);
    gnn_model_apply(&t->model, tape, input->typed, input->routes, h, dropout_key);
    return t->objective->head ? t->objective->head(t, tape, h, input) : h[t->data.type];
}

static gnn_status forward(gnn_trainer *t, int r, const gnn_step *step, gnn_var *result, gnn_error *err)
{
    gnn_rank *rank = &t->ranks[r];
    const gnn_share *share = (const gnn_share *)step->batch + r;
    gnn_input *input = &rank->input;
    gnn_status rc = gnn_feed_send(&rank->feed, share, step->flight, input, err);
    if (rc) return rc;
    gnn_rank_phase(rank, "forward");
    gnn_key key = gnn_pass_key(&t->pass, GNN_FOR_DROPOUT, step->index);
    *result = gnn_static_outputs(t, rank->tape, input, t->pass.training ? &key : NULL);
    if (!t->pass.training || !t->devices.backend->is_host || !gnn_model_rereads_input(&t->model))
        gnn_pipeline_release_rows(t->pipeline);
    if (t->pass.training) *result = t->objective->loss(t, r, rank->tape, *result, input, step->weight);
    return GNN_OK;
}

static gnn_status record(gnn_trainer *t, const gnn_step *step, bool *is_finite, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int rank = 0; rank < gnn_devices_ranks(&t->devices) && !rc && !t->pass.training; rank++) {
        int r = gnn_devices_seat(&t->devices, rank);
        const float *outputs = gnn_trainer_result(t, r, step->flight);
        const gnn_sample *sample = &((const gnn_share *)step->batch)[r].sample;
        if (t->inference) rc = t->inference->sink(t->inference->context, sample, outputs, err);
        else *is_finite &= t->objective->score(t, sample, outputs);
    }
    return rc;
}

static gnn_status conclude(gnn_trainer *t, gnn_pass_result *result, gnn_error *err)
{
    return t->objective->conclude(t, result, err);
}

static json_t *score_json(const gnn_trainer *t, const gnn_pass_result *result)
{
    return t->objective->score_json(t, result);
}

static void record_options(const gnn_trainer *t, gnn_train_options *options)
{
    if (options->full_graph && !options->fanout) options->fanout = FULL_GRAPH_FANOUT;
    t->objective->record_options(t, options);
    gnn_settings_record(&t->settings, options);
}

static void describe_result(const gnn_trainer *t, const gnn_pass_result *test, json_t *summary)
{
    t->objective->describe_result(t, test, summary);
}

const gnn_workload gnn_static_workload = {
    .open = open_workload,
    .prepare = prepare,
    .make_pipeline = make_pipeline,
    .close = close_workload,
    .pass_over = pass_over,
    .begin = begin,
    .admit = admit,
    .forward = forward,
    .record = record,
    .conclude = conclude,
    .score_json = score_json,
    .record_options = record_options,
    .model_json = gnn_node_model_json,
    .describe_run = gnn_node_describe_run,
    .describe_start = gnn_node_describe_start,
    .describe_result = describe_result,
};
