/* A task says what the loss and the metrics are. Node classification is the only one. */
#ifndef GNN_TRAIN_TASK_H
#define GNN_TRAIN_TASK_H

#include <jansson.h>

#include "nn/tape.h"
#include "train/feed.h"
#include "train/train.h"

typedef struct gnn_task {
    int32_t n_outputs;
    const char *metric; /* the key of gnn_score_json that picks the best weights */
    bool lower_is_better;
    json_t *names; /* of the outputs, or NULL if they are only numbered */
} gnn_task;

/* Fails with GNN_EUSAGE if the options do not suit the store's labels. */
gnn_status gnn_task_open(gnn_task *task, const gnn_data *d, const gnn_train_options *options, gnn_error *err);
void gnn_task_close(gnn_task *task);
/* What a saved model's outputs mean: {"kind": "classes", "multilabel" or "regression", "outputs": k, "names": k texts
 * or null}. Regression adds k numbers each in "shift" and "scale": the user's value is shift + scale * output. */
json_t *gnn_task_json(const gnn_task *task);

/* Totals over the batches of an evaluation; start from the zero value. */
typedef struct gnn_score {
    int64_t n, n_correct;
    double log_loss;
} gnn_score;

/* A share's part of its batch's mean loss, so that the ranks' losses and gradients need only be added. */
gnn_var gnn_task_loss(gnn_tape *t, gnn_var output, const gnn_input *input);
/* Adds a share's output, (n_seeds, width) on the host. */
void gnn_task_score(gnn_score *score, const float *output, int32_t width, const gnn_sample *sample);

/* An object of the metrics, or null if nothing was scored. */
json_t *gnn_score_json(const gnn_score *score);

#endif
