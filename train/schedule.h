/* When a run validates, cuts its learning rate and stops. All of it follows from the options and the history. */
#ifndef GNN_TRAIN_SCHEDULE_H
#define GNN_TRAIN_SCHEDULE_H

#include "train/history.h"

typedef struct gnn_schedule {
    const gnn_train_options *options;
    const gnn_trainer *trainer;
    bool validates;
} gnn_schedule;

/* Spells out the defaults in `options`, and borrows them. Fails with GNN_EUSAGE if one needs a validation in vain. */
gnn_status gnn_schedule_make(gnn_schedule *s, const gnn_trainer *t, gnn_train_options *options, gnn_error *err);

/* A review ends an epoch, validates, or both. */
bool gnn_schedule_ends_epoch(const gnn_schedule *s, int64_t step);
bool gnn_schedule_validates(const gnn_schedule *s, int64_t step);
/* The next step that is reviewed, or the last. */
int64_t gnn_schedule_next_pause(const gnn_schedule *s, int64_t step);
double gnn_schedule_learning_rate(const gnn_schedule *s, const gnn_history *h);
/* Takes in a validation's score. Returns whether it is the best so far. */
bool gnn_schedule_judge(const gnn_schedule *s, gnn_history *h, json_t *score);
/* The option that ends the run now, or NULL. */
const char *gnn_schedule_end(const gnn_schedule *s, const gnn_history *h);

#endif
