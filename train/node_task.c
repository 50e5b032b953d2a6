#include "base/progress.h"
#include "nn/layers.h"
#include "store/names.h"
#include "train/task.h"

static gnn_status read_names(gnn_task *task, const gnn_data *d, gnn_error *err)
{
    if (!gnn_labels_are_named(d->store, 0)) return GNN_OK;
    gnn_texts texts = {0};
    gnn_status rc = gnn_label_names(d->reader, 0, 0, task->n_outputs, &texts, err);
    task->names = json_array();
    for (int32_t k = 0; k < task->n_outputs && !rc; k++)
        if (json_array_append_new(task->names, json_string(gnn_text_at(&texts, k))))
            rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_texts_free(&texts);
    return rc;
}

void gnn_task_close(gnn_task *task)
{
    json_decref(task->names);
}

gnn_status gnn_task_open(gnn_task *task, const gnn_data *d, const gnn_train_options *options, gnn_error *err)
{
    *task = (gnn_task){.n_outputs = d->n_classes, .metric = options->metric ? options->metric : "accuracy"};
    task->lower_is_better = !strcmp(task->metric, "logloss");
    if (task->lower_is_better || !strcmp(task->metric, "accuracy")) return read_names(task, d, err);
    return gnn_fail(err, GNN_EUSAGE, "--metric: expected accuracy or logloss, not '%s'", task->metric);
}

json_t *gnn_task_json(const gnn_task *task)
{
    return json_pack("{ss si sO?}", "kind", "classes", "outputs", task->n_outputs, "names", task->names);
}

gnn_var gnn_task_loss(gnn_tape *t, gnn_var output, const gnn_input *input)
{
    return gnn_cross_entropy(t, output, input->labels, 1.0f / (float)input->n_batch_seeds);
}

void gnn_task_score(gnn_score *score, const float *output, int32_t width, const gnn_sample *sample)
{
    for (int64_t i = 0; i < sample->n_seeds; i++) {
        const float *logits = output + i * width;
        int32_t best = 0, label = ((const int32_t *)sample->labels.data)[i];
        for (int32_t k = 1; k < width; k++) best = logits[k] > logits[best] ? k : best;
        double total = 0;
        for (int32_t k = 0; k < width; k++) total += expf(logits[k] - logits[best]);
        score->log_loss += log(total) + (logits[best] - logits[label]);
        score->n_correct += best == label;
    }
    score->n += sample->n_seeds;
}

json_t *gnn_score_json(const gnn_score *score)
{
    if (!score->n) return json_null();
    return json_pack("{so so}", "accuracy", gnn_json_number((double)score->n_correct / (double)score->n), "logloss",
                     gnn_json_number(score->log_loss / (double)score->n));
}
