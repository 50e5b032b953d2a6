/* Learning the labels of a static graph's nodes. */
#include "train/node_workload.h"

#include "train/node_report.h"
#include "train/temporal/config.h"

/* A fixed prior on the weights counts for less beside the mean loss as labels grow in number. So the default decay
 * regularises a few dozen labels firmly, and all but vanishes for a large training set. */
#define DECAY_PER_LABEL 0.2

gnn_status gnn_node_open_task(gnn_trainer *t, const gnn_train_options *options, gnn_error *err)
{
    const gnn_task *task = &t->task;
    const gnn_split *splits = t->data.splits;
    gnn_status rc = gnn_task_open(&t->task, &t->data, options, err);
    t->scorer = (gnn_scorer){.kind = task->kind, .n_outputs = task->n_outputs, .scale = task->scale};
    if (task->is_ranked && !options->no_eval)
        t->scorer.n_ranked = gnn_max(splits[GNN_PART_VALID].n, splits[GNN_PART_TEST].n);
    t->traits = (gnn_traits){.metric = task->metric,
                             .lower_is_better = task->lower_is_better,
                             .has_validation = splits[GNN_PART_VALID].n > 0};
    return rc;
}

gnn_status gnn_node_place_task(gnn_trainer *t, gnn_error *err)
{
    size_t bytes = (size_t)t->task.n_outputs * sizeof(float);
    gnn_status rc = gnn_scorer_open(&t->scorer, err);
    for (gnn_rank *rank = t->ranks; rank < t->ranks + t->devices.n && t->task.class_weights && !rc; rank++) {
        rc = rank->device->backend->alloc(rank->device, GNN_DEVICE_MEMORY, bytes, &rank->class_weights, err);
        if (!rc) rc = gnn_device_write(rank->device, rank->class_weights.data, t->task.class_weights, bytes, err);
    }
    return rc;
}

static gnn_status open_task(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    if (t->inference) {
        t->task.n_outputs = t->inference->n_outputs;
        return gnn_data_open_unlabelled(&t->data, store_path, t->settings.engine, t->observer, err);
    }
    gnn_status rc = gnn_data_open(&t->data, store_path, t->settings.engine, t->observer, err);
    return rc ? rc : gnn_node_open_task(t, t->options, err);
}

static gnn_status open_workload(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    gnn_settings *s = &t->settings;
    gnn_status rc = gnn_settings_resolve(o, s, err);
    if (!rc) rc = gnn_refuse_options(o, GNN_TEMPORAL_OPTIONS, s->model.kind->name, err);
    if (!rc && o->task == GNN_TASK_LINK)
        rc = gnn_fail(err, GNN_EUSAGE, "--task link needs a store with times, and a temporal model such as tgn");
    if (!rc) rc = open_task(t, store_path, err);
    if (rc) return rc;
    s->batch_size = gnn_settings_batch_size(o, t->devices.n, s->batch_size);
    s->weight_decay = gnn_real_or(o->weight_decay, DECAY_PER_LABEL / (double)t->data.splits[GNN_PART_TRAIN].n);
    s->model.n_inputs = t->data.n_features;
    s->model.n_outputs = t->task.n_outputs;
    gnn_model_declare(&t->model, &s->model, &t->ranks[0].params);
    t->traits.n_late_floats = t->model.layers[0].end;
    return GNN_OK;
}

static void prepare_feed(gnn_trainer *t, int r)
{
    gnn_rank *rank = &t->ranks[r];
    rank->feed = (gnn_feed){.data = &t->data,
                            .device = rank->device,
                            .cache = &t->gpu_cache.views[r],
                            .n_threads = (int)gnn_max(1, t->settings.n_threads / t->devices.n)};
}

/* Allocates all that steps will need, so that they never wait for the driver, and a shortage shows at once. */
static gnn_status prepare_gpus(gnn_trainer *t, gnn_error *err)
{
    const gnn_gpu_plan *plan = &t->gpu_plan;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; r++) {
        rc = gnn_demand_reserve(t, r, &t->demand, err);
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
    gnn_status rc = gnn_plan_make(t, &t->plan, err);
    if (!rc) rc = gnn_trainer_place(t, err);
    for (int r = 0; r < t->devices.n && !rc; r++) prepare_feed(t, r);
    if (!rc) rc = gnn_node_place_task(t, err);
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
    gnn_scorer_close(&t->scorer);
    gnn_task_close(&t->task);
}

gnn_pass gnn_node_pass_over(const gnn_trainer *t, gnn_part part, int64_t epoch)
{
    return gnn_pass_over(&t->data, part, t->settings.seed, epoch, t->settings.batch_size);
}

gnn_status gnn_node_begin(gnn_trainer *t, gnn_error *err)
{
    (void)err;
    if (!t->pass.training) gnn_scorer_reset(&t->scorer);
    return GNN_OK;
}

static gnn_status admit(gnn_trainer *t, gnn_step *step, gnn_error *err)
{
    (void)err;
    const gnn_share *shares = step->batch;
    step->n_seeds = gnn_pass_seeds(&t->pass, step->index);
    for (int r = 0; r < t->devices.n && t->pass.training; r++)
        step->weight += gnn_task_weigh(&t->task, &shares[r].sample);
    return GNN_OK;
}

static gnn_status forward(gnn_trainer *t, int r, const gnn_step *step, gnn_var *result, gnn_error *err)
{
    gnn_rank *rank = &t->ranks[r];
    const gnn_share *share = (const gnn_share *)step->batch + r;
    gnn_input *input = &rank->input;
    gnn_status rc = gnn_feed_send(&rank->feed, share, step->flight, input, err);
    if (rc) return rc;
    rank->n_peer_rows += gnn_gpu_cache_count_peer_rows(&t->gpu_cache, r, share->input_nodes, share->n_on_device);
    gnn_rank_phase(rank, "forward");
    gnn_key key = gnn_pass_key(&t->pass, GNN_FOR_DROPOUT, step->index);
    *result =
        gnn_model_forward(&t->model, rank->tape, input->blocks, input->features[0], t->pass.training ? &key : NULL);
    gnn_pipeline_release_rows(t->pipeline);
    if (t->pass.training)
        *result = gnn_task_loss(&t->task, rank->tape, *result, input, rank->class_weights.data, step->weight);
    return GNN_OK;
}

static gnn_status record(gnn_trainer *t, const gnn_step *step, bool *is_finite, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc && !t->pass.training; r++) {
        const float *outputs = t->ranks[r].results[step->flight].data;
        const gnn_sample *sample = &((const gnn_share *)step->batch)[r].sample;
        if (t->inference) rc = t->inference->sink(t->inference->context, sample, outputs, err);
        else *is_finite &= gnn_scorer_add(&t->scorer, outputs, sample->labels.data, sample->n_seeds);
    }
    return rc;
}

gnn_status gnn_node_conclude(gnn_trainer *t, gnn_pass_result *result, gnn_error *err)
{
    (void)err;
    result->score = gnn_scorer_finish(&t->scorer);
    return GNN_OK;
}

json_t *gnn_node_score_json(const gnn_trainer *t, const gnn_pass_result *result)
{
    (void)t;
    return gnn_score_json(&result->score);
}

static void record_options(const gnn_trainer *t, gnn_train_options *options)
{
    gnn_settings_record(&t->settings, options);
}

const gnn_workload gnn_node_workload = {
    .open = open_workload,
    .prepare = prepare,
    .make_pipeline = make_pipeline,
    .close = close_workload,
    .pass_over = gnn_node_pass_over,
    .begin = gnn_node_begin,
    .admit = admit,
    .forward = forward,
    .record = record,
    .conclude = gnn_node_conclude,
    .score_json = gnn_node_score_json,
    .record_options = record_options,
    .model_json = gnn_node_model_json,
    .describe_run = gnn_node_describe_run,
    .describe_start = gnn_node_describe_start,
    .describe_result = gnn_node_describe_result,
};
