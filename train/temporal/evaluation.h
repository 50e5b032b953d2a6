/* The result of evaluating on a range of events: the model's scores, those of the inductive subset, and EdgeBank's on
 * the same pairs. */
#ifndef GNN_TRAIN_TEMPORAL_EVALUATION_H
#define GNN_TRAIN_TEMPORAL_EVALUATION_H

#include "sampler/negatives.h"

typedef struct gnn_evaluation gnn_evaluation;

/* The pointers are borrowed. */
typedef struct gnn_protocol {
    const gnn_timeline *timeline;
    const gnn_negatives *negatives;
    uint64_t seed;
    int32_t batch_size;     /* batches are cut at its multiples, counted from the first event of all */
    int32_t n_negatives[3]; /* for each event of training, validation and the test */
} gnn_protocol;

/* All that it ever holds, its scans included. It grows by a bit a node, and has a limit however many events there are.
 */
size_t gnn_evaluation_bytes(const gnn_protocol *p);
/* Borrows the reader too. */
gnn_status gnn_evaluation_create(const gnn_protocol *p, gnn_reader *r, const gnn_observer *observer,
                                 gnn_evaluation **out, gnn_error *err);
void gnn_evaluation_destroy(gnn_evaluation *e);

/* `part` is 1 for validation and 2 for the test. */
void gnn_evaluation_start(gnn_evaluation *e, int part);
/* Adds the part's next event, with finite logits: its own, then its negatives'. */
void gnn_evaluation_add(gnn_evaluation *e, gnn_node src, gnn_node dst, const float *logits);
/* Once all are added: the members of gnn_link_scores_json; `inductive` and `edgebank`, each such an object or null; and
 * `protocol`, one line for people. EdgeBank's is computed once for each part, and has a null `logloss`. A part with no
 * events gives null. Call it once after each start. May fail with GNN_ESTOPPED. */
gnn_status gnn_evaluation_finish(gnn_evaluation *e, json_t **out, gnn_error *err);

#endif
