/* How well scores put positives above negatives: the area under the ROC curve, and average precision. Equal scores
 * share one threshold. */
#ifndef GNN_TRAIN_RANKING_H
#define GNN_TRAIN_RANKING_H

#include <stdint.h>
#include <string.h>

typedef struct gnn_ranking {
    double auc, ap;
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

#endif
