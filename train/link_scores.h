/* Scores link prediction, as positives arrive with their negatives. Its memory does not grow with their number.
 * docs/temporal.md defines each metric. */
#ifndef GNN_TRAIN_LINK_SCORES_H
#define GNN_TRAIN_LINK_SCORES_H

#include <jansson.h>
#include <stdbool.h>

#include "base/memory.h"

typedef struct gnn_link_scores gnn_link_scores;

/* For at most max_scores in all, and max_batch_scores in a batch. Nothing allocates after creation. */
size_t gnn_link_scores_bytes(int64_t max_scores, int64_t max_batch_scores);
gnn_status gnn_link_scores_create(int64_t max_scores, int64_t max_batch_scores, gnn_link_scores **out, gnn_error *err);
void gnn_link_scores_destroy(gnn_link_scores *s);

void gnn_link_scores_reset(gnn_link_scores *s);
/* Adds finite logits: a positive's, then those of its n_negatives > 0 negatives. */
void gnn_link_scores_add(gnn_link_scores *s, const float *logits, int32_t n_negatives);
/* Does nothing if the batch is empty. */
void gnn_link_scores_end_batch(gnn_link_scores *s);

/* Ends the batch. Returns an object of `ap`, `auc`, `mrr`, `logloss`, `batch_ap`, `batch_auc` and `positives`; null if
 * nothing was added; or NULL when out of memory. */
json_t *gnn_link_scores_json(gnn_link_scores *s);

#endif
