#include <stdio.h>
#include <stdlib.h>

#include "nn/layers.h"
#include "store/names.h"
#include "train/task.h"

#define MAX_CLASS_WEIGHT 1e12 /* keeps a batch's sum, and the square of a gradient, within a float */
#define MIN_CLASS_WEIGHT 1e-12

static gnn_status no_memory(gnn_error *err)
{
    return gnn_fail(err, GNN_ENOMEM, "out of memory");
}

static gnn_status read_names(gnn_task *task, const gnn_data *d, gnn_error *err)
{
    gnn_texts texts = {0};
    gnn_status rc = gnn_label_names(d->reader, d->type, 0, task->n_outputs, &texts, err);
    task->names = json_array();
    for (int32_t k = 0; k < task->n_outputs && !rc; k++)
        if (json_array_append_new(task->names, json_string(gnn_text_at(&texts, k)))) rc = no_memory(err);
    gnn_texts_free(&texts);
    return rc;
}

static gnn_status refuse_metric(const gnn_task *task, const char *name, gnn_error *err)
{
    char list[128] = "";
    for (const gnn_metric *m = gnn_metrics; m->name; m++)
        if (gnn_metric_find(m->name, task->kind))
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", *list ? "|" : "", m->name);
    return gnn_fail(err, GNN_EUSAGE, "--metric: expected one of %s, as the store's labels are of the kind %s, not '%s'",
                    list, gnn_label_kind_name(task->kind), name);
}

static bool labels_vary(const gnn_split *s, int32_t n_outputs, gnn_moments *moments)
{
    gnn_split_moments(s, n_outputs, moments);
    for (int32_t k = 0; k < n_outputs; k++)
        if (moments[k].squares > 0) return true;
    return false;
}

static gnn_status choose_metric(gnn_task *task, const gnn_data *d, const gnn_train_options *o, gnn_moments *moments,
                                gnn_error *err)
{
    static const char *const defaults[] = {
        [GNN_LABELS_CLASSES] = "accuracy", [GNN_LABELS_MULTILABEL] = "auc", [GNN_LABELS_REGRESSION] = "rmse"};
    const gnn_metric *m = gnn_metric_find(o->metric ? o->metric : defaults[task->kind], task->kind);
    if (!m) return refuse_metric(task, o->metric, err);
    const gnn_split *valid = &d->splits[GNN_PART_VALID];
    if (m->needs_variety && valid->n && !o->no_eval && !labels_vary(valid, task->n_outputs, moments)) {
        if (o->metric)
            return gnn_fail(err, GNN_EUSAGE, "--metric: %s is undefined, as all validation nodes have the same labels",
                            m->name);
        m = gnn_metric_find("logloss", task->kind);
    }
    task->metric = m->name;
    task->lower_is_better = m->lower_is_better;
    task->is_ranked =
        task->kind == GNN_LABELS_CLASSES ? task->n_outputs == 2 || m->needs_ranks : task->kind == GNN_LABELS_MULTILABEL;
    return GNN_OK;
}

/* A class weighs n / (classes * its count), and a label's positives weigh negatives / positives. */
static void balance_classes(gnn_task *task, const gnn_split *train, gnn_moments *moments)
{
    gnn_split_moments(train, task->n_outputs, moments);
    double n_present = 0;
    for (int32_t k = 0; k < task->n_outputs; k++) n_present += moments[k].mean > 0;
    for (int32_t k = 0; k < task->n_outputs; k++) {
        double share = moments[k].mean;
        task->class_weights[k] = (float)(moments[k].squares == 0            ? 1
                                         : task->kind == GNN_LABELS_CLASSES ? 1 / (n_present * share)
                                                                            : (1 - share) / share);
    }
}

static gnn_status parse_class_weights(gnn_task *task, const char *text, gnn_error *err)
{
    int64_t n = 0;
    bool any = false;
    for (char *end = NULL; !end || *end; n++) {
        const char *at = end ? end + 1 : text;
        double w = strtod(at, &end);
        if (end == at || (*end && *end != ',') || !(w == 0 || (w >= MIN_CLASS_WEIGHT && w <= MAX_CLASS_WEIGHT)))
            return gnn_fail(
                err, GNN_EUSAGE,
                "--class-weights: expected balanced, or numbers such as 1,20, each 0 or from %g to %g, not '%s'",
                MIN_CLASS_WEIGHT, MAX_CLASS_WEIGHT, text);
        if (n < task->n_outputs) task->class_weights[n] = (float)w;
        any |= w > 0;
    }
    if (n != task->n_outputs)
        return gnn_fail(err, GNN_EUSAGE, "--class-weights: expected a number for each of the %d %s, but got %lld",
                        task->n_outputs, task->kind == GNN_LABELS_CLASSES ? "classes" : "labels", (long long)n);
    return any ? GNN_OK : gnn_fail(err, GNN_EUSAGE, "--class-weights: at least one must be above 0");
}

static gnn_status weigh_classes(gnn_task *task, const gnn_data *d, const char *text, gnn_moments *moments,
                                gnn_error *err)
{
    if (task->kind == GNN_LABELS_REGRESSION)
        return gnn_fail(err, GNN_EUSAGE, "--class-weights does not apply, as the store's labels are for regression");
    task->class_weights = gnn_calloc((size_t)task->n_outputs, sizeof(float));
    if (!task->class_weights) return no_memory(err);
    if (strcmp(text, "balanced") != 0) return parse_class_weights(task, text, err);
    balance_classes(task, &d->splits[GNN_PART_TRAIN], moments);
    return GNN_OK;
}

/* The initial weights and the learning rate then suit targets of any scale. */
static gnn_status standardise(gnn_task *task, gnn_data *d, gnn_moments *moments, gnn_error *err)
{
    int32_t n = task->n_outputs;
    task->shift = gnn_calloc((size_t)n, sizeof(double));
    task->scale = gnn_calloc((size_t)n, sizeof(double));
    if (!task->shift || !task->scale) return no_memory(err);
    gnn_split_moments(&d->splits[GNN_PART_TRAIN], n, moments);
    for (int32_t k = 0; k < n; k++) {
        const gnn_moments *m = &moments[k];
        task->shift[k] = m->mean;
        task->scale[k] = m->squares > 0 ? sqrt(m->squares / (double)m->n) : m->mean != 0 ? fabs(m->mean) : 1;
    }
    for (gnn_split *s = d->splits; s < d->splits + GNN_N_PARTS; s++) {
        float *y = s->labels.data;
        for (int64_t i = 0; i < s->n; i++)
            for (int32_t k = 0; k < n; k++, y++) *y = (float)((*y - task->shift[k]) / task->scale[k]);
    }
    return GNN_OK;
}

gnn_status gnn_task_open(gnn_task *task, gnn_data *d, const gnn_train_options *options, gnn_error *err)
{
    *task = (gnn_task){.kind = d->label_kind, .n_outputs = d->n_classes};
    gnn_moments *moments = gnn_calloc((size_t)task->n_outputs, sizeof *moments);
    gnn_status rc = moments ? choose_metric(task, d, options, moments, err) : no_memory(err);
    if (!rc && options->class_weights) rc = weigh_classes(task, d, options->class_weights, moments, err);
    if (!rc && task->kind == GNN_LABELS_REGRESSION) rc = standardise(task, d, moments, err);
    if (!rc && d->labels_are_named) rc = read_names(task, d, err);
    gnn_free(moments);
    return rc;
}

void gnn_task_close(gnn_task *task)
{
    json_decref(task->names);
    gnn_free(task->class_weights);
    gnn_free(task->shift);
    gnn_free(task->scale);
}

static json_t *numbers_json(const double *values, int32_t n)
{
    json_t *list = values ? json_array() : NULL;
    for (int32_t k = 0; k < n && list; k++) json_array_append_new(list, json_real(values[k]));
    return list;
}

json_t *gnn_task_json(const gnn_task *task)
{
    int32_t n = task->n_outputs;
    return json_pack("{ss si sO? so* so*}", "kind", gnn_label_kind_name(task->kind), "outputs", n, "names", task->names,
                     "shift", numbers_json(task->shift, n), "scale", numbers_json(task->scale, n));
}

double gnn_task_weigh(const gnn_task *task, const gnn_sample *sample)
{
    if (task->kind == GNN_LABELS_CLASSES && !task->class_weights) return sample->n_seeds;
    double weight = 0;
    for (int64_t i = 0; i < sample->n_labels; i++)
        weight += task->kind == GNN_LABELS_CLASSES ? task->class_weights[((const int32_t *)sample->labels.data)[i]]
                                                   : (float)!isnan(((const float *)sample->labels.data)[i]);
    return weight;
}

gnn_var gnn_task_loss(const gnn_task *task, gnn_tape *t, gnn_var output, const gnn_input *input,
                      const float *class_weights, double batch_weight)
{
    float scale = batch_weight > 0 ? 1.0f / (float)batch_weight : 0;
    if (task->kind == GNN_LABELS_CLASSES) return gnn_cross_entropy(t, output, input->labels, class_weights, scale);
    if (task->kind == GNN_LABELS_REGRESSION) return gnn_squared_error(t, output, input->labels, scale);
    return gnn_binary_cross_entropy(t, output, input->labels, class_weights, scale);
}
