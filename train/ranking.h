/* How well scores put positives above negatives: the area under the ROC curve, and average precision. Equal scores
 * share one threshold. */
#ifndef GNN_TRAIN_RANKING_H
#define GNN_TRAIN_RANKING_H

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

typedef struct gnn_ranking {
    double auc, ap;
    double mrr; /* each positive among all the negatives; a tie counts as half a place */
} gnn_ranking;

/* A number that falls as the score rises. */
static inline uint32_t gnn_ranking_key(float score)
{
    uint32_t bits = 0;
    if (score != 0) memcpy(&bits, &score, sizeof bits); /* -0 ties with 0. */
    return bits >> 31 ? bits : bits ^ 0x7fffffffu;
}

/* Sorts both lists of keys, of which neither is empty. `spare` has room for the longer. */
gnn_ranking gnn_ranking_measure(uint32_t *positives, int64_t n_positives, uint32_t *negatives, int64_t n_negatives,
                                uint32_t *spare);

/* Counts any number of scores in bounded memory. It is exact up to GNN_TALLY_LEVELS distinct scores. Beyond that it
 * ties neighbours by ignoring as few of the keys' last bits as it must, at most 12, whatever order they came in. */
enum { GNN_TALLY_LEVELS = 1 << 20 };

typedef struct gnn_tally {
    gnn_buffer memory;
    struct gnn_level *levels; /* by ascending key */
    int64_t n_levels, max_levels;
    uint32_t *waiting[2], *spare; /* the keys of negatives and of positives that are not in `levels` yet */
    int64_t n_waiting[2], max_waiting;
    uint32_t mask;
} gnn_tally;

/* For at most max_scores between resets. Close `t` after a failure too. */
size_t gnn_tally_bytes(int64_t max_scores);
gnn_status gnn_tally_open(gnn_tally *t, int64_t max_scores, gnn_error *err);
void gnn_tally_close(gnn_tally *t);

void gnn_tally_reset(gnn_tally *t);
void gnn_tally_add(gnn_tally *t, float score, bool is_positive);
/* Needs a positive and a negative. More may be added afterwards. */
gnn_ranking gnn_tally_measure(gnn_tally *t);

#endif
