/* Opens and closes the trainer's parts; steps.c runs them. */
#include "train/trainer.h"

#include "base/io.h"

/* A fixed prior on the weights counts for less beside the mean loss as labels grow in number. So the default decay
 * regularises a few dozen labels firmly, and all but vanishes for a large training set. */
#define DECAY_PER_LABEL 0.2

static gnn_status open_task(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    if (t->inference) {
        t->task.n_outputs = t->inference->n_outputs;
        return gnn_data_open_unlabelled(&t->data, store_path, t->settings.engine, t->observer, err);
    }
    const gnn_task *task = &t->task;
    gnn_status rc = gnn_data_open(&t->data, store_path, t->settings.engine, t->observer, err);
    if (!rc) rc = gnn_task_open(&t->task, &t->data, t->options, err);
    t->scorer = (gnn_scorer){.kind = task->kind, .n_outputs = task->n_outputs, .scale = task->scale};
    if (task->is_ranked && !t->options->no_eval)
        t->scorer.n_ranked = gnn_max(t->data.splits[GNN_PART_VALID].n, t->data.splits[GNN_PART_TEST].n);
    return rc;
}

static gnn_status place_rank(gnn_trainer *t, gnn_rank *rank, gnn_error *err)
{
    gnn_status rc = gnn_params_place(&rank->params, t->settings.seed, err);
    if (rc || !t->task.class_weights) return rc;
    size_t bytes = (size_t)t->task.n_outputs * sizeof(float);
    rc = rank->device->backend->alloc(rank->device, GNN_DEVICE_MEMORY, bytes, &rank->class_weights, err);
    return rc ? rc : gnn_device_write(rank->device, rank->class_weights.data, t->task.class_weights, bytes, err);
}

static gnn_status build_model(gnn_trainer *t, gnn_error *err)
{
    double n_labels = (double)t->data.splits[GNN_PART_TRAIN].n;
    t->settings.weight_decay = gnn_real_or(t->options->weight_decay, DECAY_PER_LABEL / n_labels);
    t->settings.model.n_inputs = t->data.n_features;
    t->settings.model.n_outputs = t->task.n_outputs;
    t->learning_rate = t->settings.learning_rate;
    gnn_model_declare(&t->model, &t->settings.model, &t->ranks[0].params);
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; r++) {
        gnn_rank *rank = &t->ranks[r];
        rank->params = t->ranks[0].params;
        rank->params.device = rank->device = t->devices.list[r];
        rank->device->precision = (gnn_precision)t->options->precision;
        rank->feed = (gnn_feed){.data = &t->data,
                                .device = rank->device,
                                .cache = &t->gpu_cache.views[r],
                                .n_threads = (int)gnn_max(1, t->settings.n_threads / t->devices.n)};
        rc = gnn_tape_create(&rank->params, &rank->tape, err);
    }
    return rc;
}

static gnn_status open_devices(gnn_trainer *t, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    gnn_status rc = gnn_devices_open(&t->devices, t->settings.device, t->settings.n_threads, t->observer, err);
    if (rc) return rc;
    if (t->devices.backend->is_host && (o->precision || o->sampler > GNN_SAMPLER_CPU))
        gnn_note(t->observer, "running on the CPU, so %s is ignored", o->precision ? "--precision" : "--sampler");
    return gnn_team_create(t->devices.n, &t->team, err);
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

gnn_status gnn_trainer_prepare(gnn_trainer *t, gnn_error *err)
{
    const gnn_settings *s = &t->settings;
    gnn_status rc = GNN_OK;
    if (!t->inference)
        rc = gnn_collective_create(&t->devices, t->team, (gnn_transport)t->options->collective,
                                   t->ranks[0].params.n_floats, t->observer, &t->collective, err);
    if (!rc && t->options->out) rc = gnn_make_folders(t->options->out, err); /* The plan may put scratch files there. */
    if (!rc) rc = gnn_plan_make(t, &t->plan, err);
    for (int r = 0; r < t->devices.n && !rc; r++) rc = place_rank(t, &t->ranks[r], err);
    if (!rc) rc = gnn_scorer_open(&t->scorer, err);
    if (!rc) rc = gnn_data_place(&t->data, t->plan.placement, t->observer, err);
    if (!rc && !t->devices.backend->is_host) rc = prepare_gpus(t, err);
    return rc ? rc : gnn_pipeline_create(&t->data, &s->sampling, t->plan.pipeline, &t->pipeline, err);
}

static gnn_status keep_if_open(gnn_trainer *t, gnn_status rc, gnn_trainer **out, const gnn_error *err)
{
    if (rc == GNN_EDEVICE) gnn_trainer_abandon(t, err);
    if (rc) gnn_trainer_close(t);
    *out = rc ? NULL : t;
    return rc;
}

gnn_status gnn_trainer_open_model(const char *store_path, const gnn_train_options *options,
                                  const gnn_inference *inference, const gnn_observer *observer, gnn_trainer **out,
                                  gnn_error *err)
{
    gnn_trainer *t = *out = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    t->options = options;
    t->inference = inference;
    t->observer = observer;
    gnn_status rc = gnn_settings_resolve(options, &t->settings, err);
    if (!rc) rc = open_devices(t, err);
    if (!rc) rc = open_task(t, store_path, err);
    if (!rc) rc = build_model(t, err);
    return keep_if_open(t, rc, out, err);
}

gnn_status gnn_trainer_open(const char *store_path, const gnn_train_options *options, const gnn_observer *observer,
                            gnn_trainer **out, gnn_error *err)
{
    gnn_status rc = gnn_trainer_open_model(store_path, options, NULL, observer, out, err);
    return rc ? rc : keep_if_open(*out, gnn_trainer_prepare(*out, err), out, err);
}

gnn_status gnn_trainer_cut_short(gnn_trainer *t, gnn_error *err)
{
    gnn_pipeline_destroy(t->pipeline);
    return gnn_pipeline_create(&t->data, &t->settings.sampling, t->plan.pipeline, &t->pipeline, err);
}

void gnn_trainer_abandon(gnn_trainer *t, const gnn_error *cause)
{
    if (!t || t->abandoned || !t->devices.n || t->devices.backend->is_host) return;
    t->abandoned = true;
    gnn_devices_interrupt(&t->devices);
    if (t->observer && t->observer->failing) t->observer->failing(t->observer->context, cause->message);
}

static void close_rank(gnn_rank *rank)
{
    gnn_feed_close(&rank->feed);
    gnn_tape_destroy(rank->tape);
    gnn_params_release(&rank->params);
    rank->device->backend->release(rank->device, GNN_DEVICE_MEMORY, &rank->class_weights);
    for (int k = 0; k < GNN_MAX_IN_FLIGHT; k++)
        rank->device->backend->release(rank->device, GNN_PINNED_MEMORY, &rank->results[k]);
}

void gnn_trainer_close(gnn_trainer *t)
{
    if (!t) return;
    gnn_pipeline_destroy(t->pipeline);
    gnn_collective_destroy(t->collective);
    gnn_devices_drain(&t->devices);
    gnn_gpu_graph_close(&t->gpu_graph);
    gnn_gpu_cache_close(&t->gpu_cache);
    for (int r = 0; r < t->devices.n && t->ranks[r].device; r++) close_rank(&t->ranks[r]);
    gnn_team_destroy(t->team);
    gnn_devices_close(&t->devices);
    gnn_scorer_close(&t->scorer);
    gnn_task_close(&t->task);
    gnn_data_close(&t->data);
    gnn_free(t);
}

gnn_status gnn_trainer_get_weights(const gnn_trainer *t, float *weights, gnn_error *err)
{
    const gnn_params *p = &t->ranks[0].params;
    return gnn_device_read(p->device, weights, p->weights, (size_t)p->n_floats * sizeof(float), err);
}

gnn_status gnn_trainer_set_weights(gnn_trainer *t, const float *weights, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; r++) {
        const gnn_params *p = &t->ranks[r].params;
        rc = gnn_device_write(p->device, p->weights, weights, (size_t)p->n_floats * sizeof(float), err);
    }
    return rc;
}
