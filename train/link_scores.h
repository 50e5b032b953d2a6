/* Scores link prediction, as positives arrive with their negatives. Its memory does not grow with their number.
 * docs/links.md and docs/temporal.md define each metric. */
#ifndef GNN_TRAIN_LINK_SCORES_H
#define GNN_TRAIN_LINK_SCORES_H

#include <jansson.h>
#include <stdbool.h>

#include "base/memory.h"

typedef struct gnn_link_scores gnn_link_scores;

/* The K of each Hits@K, ascending. */
#define GNN_HITS_AT                                                                                                    \
    {                                                                                                                  \
        1, 3, 10, 20, 50, 100                                                                                          \
    }

/* For at most max_scores in all, and max_batch_scores in a batch, or 0 if there are no batches. Nothing allocates after
 * creation. */
size_t gnn_link_scores_bytes(int64_t max_scores, int64_t max_batch_scores);
gnn_status gnn_link_scores_create(int64_t max_scores, int64_t max_batch_scores, gnn_link_scores **out, gnn_error *err);
void gnn_link_scores_destroy(gnn_link_scores *s);

void gnn_link_scores_reset(gnn_link_scores *s);
/* Adds finite logits: a positive's, then those of its n_negatives > 0 negatives. */
void gnn_link_scores_add(gnn_link_scores *s, const float *logits, int32_t n_negatives);
/* In place of that, where all positives share their negatives: adds one finite logit. Every negative comes before the
 * first positive, and there are no batches. */
void gnn_link_scores_add_shared(gnn_link_scores *s, float logit, bool is_positive);
/* Does nothing if the batch is empty. */
void gnn_link_scores_end_batch(gnn_link_scores *s);

/* Ends the batch. Returns an object of `ap`, `auc`, `mrr`, `logloss`, `batch_ap`, `batch_auc` and `positives`; null if
 * nothing was added; or NULL when out of memory. Without batches it has `negatives` and each `hits@K` in place of the
 * batches' two, except for a K above the number of a positive's own negatives. */
json_t *gnn_link_scores_json(gnn_link_scores *s);

#endif
