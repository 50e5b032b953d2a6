/* A task says what the loss and the metrics are. Node classification is the only one. */
#ifndef GNN_TRAIN_TASK_H
#define GNN_TRAIN_TASK_H

#include <jansson.h>

#include "nn/tape.h"
#include "train/feed.h"

/* Totals over the batches of an evaluation; start from the zero value. */
typedef struct gnn_score {
    int64_t n, n_correct;
    double log_loss;
} gnn_score;

/* A share's part of its batch's mean loss, so that the ranks' losses and gradients need only be added. */
gnn_var gnn_task_loss(gnn_tape *t, gnn_var output, const gnn_input *input);
/* Adds a share's output, (n_seeds, width) on the host. */
void gnn_task_score(gnn_score *score, const float *output, int32_t width, const gnn_sample *sample);

/* What picks the best epoch; higher is better. */
double gnn_score_merit(const gnn_score *score);
/* An object of the metrics, or null if nothing was scored. */
json_t *gnn_score_json(const gnn_score *score);

#endif
