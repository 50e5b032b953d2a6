/* The JSON that a run reports. docs/training.md lists the keys, which are a promise to users' scripts. */
#ifndef GNN_TRAIN_REPORT_H
#define GNN_TRAIN_REPORT_H

#include "train/trainer.h"

/* What a run has done so far. */
typedef struct gnn_history {
    int64_t n_epochs, best_epoch; /* counted from 1; best_epoch is 0 without validation */
    gnn_pass_result training;     /* summed over epochs, with the last step's loss */
    gnn_score valid, test;        /* at the best epoch */
    bool stopped_early;
    uint64_t weights_hash;
} gnn_history;

void gnn_history_add(gnn_history *h, const gnn_pass_result *epoch);

void gnn_report_start(const gnn_trainer *t);
void gnn_report_epoch(const gnn_trainer *t, const gnn_history *h, const gnn_pass_result *training,
                      const gnn_pass_result *valid);
gnn_status gnn_report_summary(const gnn_trainer *t, const gnn_history *h, json_t *summary, gnn_error *err);

#endif
