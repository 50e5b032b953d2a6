/* What a run has done so far. With the parameters' arrays it is all that a checkpoint needs: batches, samples and
 * dropout follow from the seed and the number of the step. */
#ifndef GNN_TRAIN_HISTORY_H
#define GNN_TRAIN_HISTORY_H

#include "train/trainer.h"

typedef struct gnn_history {
    int64_t n_steps;
    int64_t reviewed_at, validated_at; /* the last steps after which those were done */
    gnn_pass_result training, epoch;   /* totals of the run and of the epoch under way, with the last step's loss */
    int64_t best_step;                 /* 0 before any validation */
    json_t *best_score;                /* owned; NULL likewise */
    int64_t n_stale;                   /* validations since then */
    int64_t n_cuts, n_stale_since_cut; /* of the learning rate on plateaus */
    int64_t metrics_bytes;
} gnn_history;

/* Adds a stretch of training. */
void gnn_history_add(gnn_history *h, const gnn_pass_result *stretch);
json_t *gnn_history_json(const gnn_history *h);
/* A member that the object lacks is 0. */
gnn_history gnn_history_from_json(const json_t *object);

#endif
