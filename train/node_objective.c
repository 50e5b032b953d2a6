/* Learning the labels of a static graph's nodes. */
#include "train/node_objective.h"

#include <stdio.h>

#include "train/node_report.h"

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

/* A trainer that only predicts has a link run's options too, as its embeddings are outputs for nodes. */
static gnn_status settle(gnn_train_options *o, gnn_error *err)
{
    char context[96];
    snprintf(context, sizeof context, "%s without --task link", o->model);
    return o->task == GNN_TASK_LINK ? GNN_OK : gnn_refuse_options(o, GNN_LINK_OPTIONS, context, err);
}

static gnn_status open_objective(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    const char *type = t->options->type;
    gnn_status rc = gnn_data_open_unlabelled(&t->data, store_path, t->settings.engine, t->observer, err);
    if (t->inference) {
        t->task.n_outputs = t->inference->n_outputs;
        return rc || !type ? rc : gnn_data_find_type(&t->data, type, &t->data.type, err);
    }
    if (!rc) rc = gnn_data_read_labels(&t->data, type, err);
    if (rc) return rc;
    t->settings.weight_decay =
        gnn_real_or(t->options->weight_decay, DECAY_PER_LABEL / (double)t->data.splits[GNN_PART_TRAIN].n);
    return gnn_node_open_task(t, t->options, err);
}

static void size(const gnn_trainer *t, gnn_demand *d)
{
    int32_t width = t->model.headless ? t->model.config.hidden : t->task.n_outputs;
    d->output_bytes = (size_t)d->shape.n_seeds * (size_t)width * sizeof(float);
    d->target_bytes = t->task.kind == GNN_LABELS_CLASSES ? 0 : d->output_bytes;
    d->score_bytes = gnn_scorer_bytes(&t->scorer);
}

static void close_objective(gnn_trainer *t)
{
    gnn_scorer_close(&t->scorer);
    gnn_task_close(&t->task);
}

static double weigh(const gnn_trainer *t, const gnn_sample *sample)
{
    return gnn_task_weigh(&t->task, sample);
}

static gnn_var loss(const gnn_trainer *t, int rank, gnn_tape *tape, gnn_var outputs, const gnn_input *input,
                    double batch_weight)
{
    return gnn_task_loss(&t->task, tape, outputs, input, t->ranks[rank].class_weights.data, batch_weight);
}

static bool score(gnn_trainer *t, const gnn_sample *sample, const float *outputs)
{
    return gnn_scorer_add(&t->scorer, outputs, sample->labels.data, sample->n_seeds);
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
    options->task = GNN_TASK_NODE;
    if (t->data.n_types > 1) options->type = t->data.graph.topology.type_names[t->data.type];
}

static void describe_run(const gnn_trainer *t, json_t *about)
{
    gnn_json_put(about, "task", gnn_task_json(&t->task));
}

static void describe_start(const gnn_trainer *t, json_t *event)
{
    gnn_json_put(event, "type", json_string(t->data.graph.topology.type_names[t->data.type]));
    gnn_json_put(event, "train_nodes", GNN_JSON_INTEGER(t->data.splits[GNN_PART_TRAIN].n));
    gnn_json_put(event, "label_kind", json_string(gnn_label_kind_name(t->task.kind)));
}

const gnn_objective gnn_node_objective = {
    .settle = settle,
    .open = open_objective,
    .size = size,
    .place = gnn_node_place_task,
    .close = close_objective,
    .weigh = weigh,
    .loss = loss,
    .score = score,
    .pass_over = gnn_node_pass_over,
    .begin = gnn_node_begin,
    .conclude = gnn_node_conclude,
    .score_json = gnn_node_score_json,
    .record_options = record_options,
    .describe_run = describe_run,
    .describe_start = describe_start,
    .describe_result = gnn_node_describe_result,
};
