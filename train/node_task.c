#include "base/progress.h"
#include "nn/layers.h"
#include "train/task.h"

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

double gnn_score_merit(const gnn_score *score)
{
    return (double)score->n_correct / (double)score->n;
}

json_t *gnn_score_json(const gnn_score *score)
{
    if (!score->n) return json_null();
    return json_pack("{so so}", "accuracy", gnn_json_number(gnn_score_merit(score)), "logloss",
                     gnn_json_number(score->log_loss / (double)score->n));
}
