/* The JSON that a run reports. docs/training.md lists the keys, which are a promise to users' scripts. */
#ifndef GNN_TRAIN_REPORT_H
#define GNN_TRAIN_REPORT_H

#include "train/history.h"

/* How a run ended; the zero value for one that has not. */
typedef struct gnn_outcome {
    const char *ended_by;
    gnn_pass_result test;
    uint64_t weights_hash;
} gnn_outcome;

/* These tell the observer, and log to the trainer's run if it has one. */
gnn_status gnn_report_start(const gnn_trainer *t, gnn_error *err);
gnn_status gnn_report_step(const gnn_trainer *t, double loss, gnn_error *err);

/* An "epoch" event, or else a "valid" one. `valid` may be the zero value. */
json_t *gnn_report_review(const gnn_trainer *t, const gnn_history *h, bool ends_epoch, const gnn_pass_result *valid);
gnn_status gnn_report_summary(const gnn_trainer *t, const gnn_history *h, const gnn_outcome *outcome, json_t *summary,
                              gnn_error *err);

#endif
