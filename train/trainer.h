/* Everything that a run holds, and its one unit of work: a pass. */
#ifndef GNN_TRAIN_TRAINER_H
#define GNN_TRAIN_TRAINER_H

#include "train/plan.h"
#include "train/settings.h"
#include "train/task.h"

typedef struct gnn_trainer {
    const gnn_train_options *options;
    const gnn_observer *observer;
    gnn_settings settings;
    gnn_data data;
    gnn_device *device;
    gnn_params params;
    gnn_model model;
    gnn_tape *tape;
    gnn_plan plan;
    gnn_pipeline *pipeline;
    gnn_feed *feed;
    gnn_buffer result; /* pinned: the last batch's loss in training, its output in evaluation */
} gnn_trainer;

typedef struct gnn_pass_result {
    int64_t n_seeds;
    double mean_loss, last_loss; /* in training */
    gnn_score score;             /* in evaluation */
    double seconds;
    gnn_pipeline_counts counts;
} gnn_pass_result;

/* Borrows the options and the observer. */
gnn_status gnn_trainer_open(const char *store_path, const gnn_train_options *options, const gnn_observer *observer,
                            gnn_trainer **out, gnn_error *err);
void gnn_trainer_close(gnn_trainer *t);

/* Trains or evaluates. Fails with GNN_ENUMERIC when the loss or the output is not finite. After any failure the trainer
 * can only be closed. */
gnn_status gnn_trainer_run(gnn_trainer *t, const gnn_pass *pass, const char *stage, gnn_pass_result *result,
                           gnn_error *err);

#endif
