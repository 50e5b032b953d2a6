/* A task says what the loss and the metrics are. The store's kind of labels decides it: one class for each node, any
 * number of labels, or numbers. */
#ifndef GNN_TRAIN_TASK_H
#define GNN_TRAIN_TASK_H

#include <jansson.h>

#include "nn/tape.h"
#include "train/feed.h"
#include "train/metrics.h"
#include "train/train.h"

typedef struct gnn_task {
    gnn_label_kind kind;
    int32_t n_outputs;
    const char *metric; /* the key of gnn_score_json that picks the best weights */
    bool lower_is_better;
    bool is_ranked; /* evaluation finds auc and ap */
    json_t *names;  /* of the outputs, or NULL if they are only numbered */
    /* Each is (n_outputs), or NULL. */
    float *class_weights;
    double *shift, *scale; /* of regression */
} gnn_task;

/* For regression, it standardises the targets in `d`. Fails with GNN_EUSAGE if the options do not suit the store's
 * labels. Close `task` after a failure too. */
gnn_status gnn_task_open(gnn_task *task, gnn_data *d, const gnn_train_options *options, gnn_error *err);
void gnn_task_close(gnn_task *task);
/* What a saved model's outputs mean: {"kind": "classes", "multilabel" or "regression", "outputs": k, "names": k texts
 * or null}. Regression adds k numbers each in "shift" and "scale": the user's value is shift + scale * output. */
json_t *gnn_task_json(const gnn_task *task);

/* A share's part of what its batch's summed loss is divided by: its nodes' class weights, or its known targets. */
double gnn_task_weigh(const gnn_task *task, const gnn_sample *sample);
/* A share's part of its batch's mean loss, so that the ranks' losses and gradients need only be added. `class_weights`
 * is the device's copy of the task's. */
gnn_var gnn_task_loss(const gnn_task *task, gnn_tape *t, gnn_var output, const gnn_input *input,
                      const float *class_weights, double batch_weight);

#endif
