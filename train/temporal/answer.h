/* Asks a trained temporal model about any times. A question at time t samples all events before t, and sees the memory
 * that the test shows the first batch to reach t. Nothing at or after t has any effect on its answer. */
#ifndef GNN_TRAIN_TEMPORAL_ANSWER_H
#define GNN_TRAIN_TEMPORAL_ANSWER_H

#include "train/temporal/builder.h"
#include "train/trainer.h"

typedef struct gnn_answering {
    const gnn_question *questions; /* of the timeline's nodes; their times ascend, also from one call to the next */
    int64_t n;
    bool wants_embeddings; /* a row of the model's width for each src, in place of a logit for each pair */
    /* Gets the finite answers to questions [first, first + n), in order. */
    gnn_status (*sink)(void *context, int64_t first, int64_t n, const float *answers, gnn_error *err);
    void *context;
} gnn_answering;

/* For a trainer of gnn_temporal_workload whose model is open. */
const gnn_timeline *gnn_temporal_timeline(const gnn_trainer *t);
const gnn_temporal_config *gnn_temporal_config_of(const gnn_trainer *t);
/* For one with an inference that is yet to be prepared: the least that it needs, with all that the process holds now.
 */
size_t gnn_temporal_least_bytes(gnn_trainer *t);

/* For one that was opened with an inference, whose members are not used, and has been prepared and given its weights.
 * Memory that does not fit goes to its --scratch. */
gnn_status gnn_temporal_answer(gnn_trainer *t, const gnn_answering *a, const char *stage, gnn_error *err);

#endif
