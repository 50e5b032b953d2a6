#include "train/trainer.h"

#include <inttypes.h>

#include "base/budget.h"
#include "train/run.h"

/* A fixed prior on the weights counts for less beside the mean loss as labels grow in number. So the default decay
 * regularises a few dozen labels firmly, and all but vanishes for a large training set. */
#define DECAY_PER_LABEL 0.2

static gnn_status build_model(gnn_trainer *t, gnn_error *err)
{
    double n_labels = (double)t->data.splits[GNN_PART_TRAIN].n;
    t->settings.weight_decay = gnn_real_or(t->options->weight_decay, DECAY_PER_LABEL / n_labels);
    t->settings.model.n_inputs = t->data.n_features;
    t->settings.model.n_outputs = t->data.n_classes;
    gnn_model_declare(&t->model, &t->settings.model, &t->params);
    t->params.device = t->device;
    return gnn_tape_create(&t->params, &t->tape, err);
}

static gnn_status open_parts(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    const gnn_settings *s = &t->settings;
    gnn_status rc = gnn_settings_resolve(t->options, &t->settings, err);
    if (!rc) rc = gnn_device_open(s->device, s->n_threads, &t->device, err);
    if (!rc) rc = gnn_data_open(&t->data, store_path, s->engine, t->observer, err);
    if (!rc) rc = build_model(t, err);
    if (!rc && t->options->out) rc = gnn_run_create(t->options->out, err); /* The plan may put scratch files there. */
    if (!rc) rc = gnn_plan_make(t, &t->plan, err);
    if (!rc) rc = gnn_params_place(&t->params, s->seed, err);
    if (!rc) rc = gnn_data_place(&t->data, t->plan.placement, t->observer, err);
    if (!rc) rc = gnn_pipeline_create(&t->data, &s->sampling, t->plan.pipeline, &t->pipeline, err);
    if (!rc) rc = gnn_feed_create(&t->data, t->pipeline, t->device, s->n_threads, t->observer, &t->feed, err);
    return rc;
}

gnn_status gnn_trainer_open(const char *store_path, const gnn_train_options *options, const gnn_observer *observer,
                            gnn_trainer **out, gnn_error *err)
{
    *out = NULL;
    gnn_trainer *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    t->options = options;
    t->observer = observer;
    gnn_status rc = open_parts(t, store_path, err);
    if (rc) gnn_trainer_close(t);
    else *out = t;
    return rc;
}

void gnn_trainer_close(gnn_trainer *t)
{
    if (!t) return;
    gnn_feed_destroy(t->feed);
    gnn_pipeline_destroy(t->pipeline);
    gnn_tape_destroy(t->tape);
    gnn_params_release(&t->params);
    if (t->device) t->device->backend->release(t->device, GNN_PINNED_MEMORY, &t->result);
    gnn_device_close(t->device);
    gnn_data_close(&t->data);
    gnn_free(t);
}

/* Queues a batch's kernels, and the copy of its result to t->result. */
static gnn_status queue_batch(gnn_trainer *t, const gnn_pass *pass, int64_t index, const gnn_input *input,
                              gnn_error *err)
{
    gnn_key key = gnn_pass_key(pass, GNN_FOR_DROPOUT, index);
    gnn_tape_reset(t->tape);
    gnn_var result =
        gnn_model_forward(&t->model, t->tape, input->blocks, input->features, pass->training ? &key : NULL);
    gnn_feed_release_features(t->feed);
    if (pass->training) {
        result = gnn_task_loss(t->tape, result, input);
        gnn_tape_backward(t->tape, result);
    }
    gnn_status rc = gnn_tape_status(t->tape, err);
    if (!rc && pass->training)
        rc = gnn_params_update(&t->params, t->settings.learning_rate, t->settings.weight_decay, err);

    gnn_device *d = t->device;
    const gnn_tensor *value = gnn_tape_value(t->tape, result);
    size_t bytes = (size_t)value->n_rows * (size_t)value->width * sizeof(float);
    if (!rc) rc = gnn_device_reserve(d, GNN_PINNED_MEMORY, &t->result, bytes, err);
    if (!rc) rc = d->backend->download(d, GNN_COMPUTE_STREAM, t->result.data, value->data, bytes, err);
    return rc ? rc : d->backend->mark(d, GNN_COMPUTE_STREAM, GNN_FENCE_RESULT, err);
}

static gnn_status record_result(gnn_trainer *t, const gnn_pass *pass, const gnn_input *input, gnn_pass_result *r,
                                gnn_error *err)
{
    int64_t step = t->params.n_updates, every = t->options->log_every;
    r->n_seeds += input->n_seeds;
    if (pass->training) {
        r->last_loss = *(const float *)t->result.data;
        r->mean_loss += (r->last_loss - r->mean_loss) * input->n_seeds / (double)r->n_seeds;
    } else {
        gnn_task_score(&r->score, t->result.data, t->model.config.n_outputs, input);
    }
    if (!isfinite(r->last_loss + r->score.log_loss))
        return gnn_fail(err, GNN_ENUMERIC,
                        "the loss became NaN or infinite at step %" PRId64
                        "; try a lower --lr than %g, or --normalize if the features are large",
                        step, t->settings.learning_rate);
    if (pass->training && every && step % every == 0)
        gnn_event(t->observer,
                  json_pack("{ss sI sf}", "event", "step", "step", (json_int_t)step, "loss", r->last_loss));
    return GNN_OK;
}

gnn_status gnn_trainer_run(gnn_trainer *t, const gnn_pass *pass, const char *stage, gnn_pass_result *result,
                           gnn_error *err)
{
    *result = (gnn_pass_result){0};
    double started = gnn_seconds();
    gnn_pipeline_watch(t->pipeline, t->observer, stage);
    gnn_feed_start(t->feed, pass);
    for (int64_t index = 0; index < pass->n_batches; index++) {
        const gnn_input *input;
        gnn_status rc = gnn_feed_next(t->feed, &input, err);
        if (!rc) rc = queue_batch(t, pass, index, input, err);
        if (!rc) rc = gnn_feed_look_ahead(t->feed, err);
        if (!rc) rc = t->device->backend->wait(t->device, GNN_FENCE_RESULT, err);
        if (!rc) rc = record_result(t, pass, input, result, err);
        if (rc) return rc;
        gnn_feed_release(t->feed);
    }
    result->seconds = gnn_seconds() - started;
    result->counts = gnn_pipeline_totals(t->pipeline);
    return GNN_OK;
}
