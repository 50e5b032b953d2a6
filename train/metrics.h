/* Scores an evaluation, a batch at a time, as scikit-learn would score the whole. docs/tasks.md defines each metric. */
#ifndef GNN_TRAIN_METRICS_H
#define GNN_TRAIN_METRICS_H

#include <jansson.h>

#include "train/split.h"

/* The zero value says that nothing was scored. A metric that is undefined is NaN. */
typedef struct gnn_score {
    gnn_label_kind kind;
    bool is_ranked;
    int64_t n;       /* nodes */
    double log_loss; /* the total over their labels */
    double accuracy, mean_log_loss, auc, ap, f1, micro_f1, rmse, mae, r2;
} gnn_score;

/* An object of the metrics that apply, or null if nothing was scored. */
json_t *gnn_score_json(const gnn_score *score);

typedef struct gnn_metric {
    const char *name;
    size_t offset;  /* in gnn_score */
    unsigned kinds; /* a bit for each gnn_label_kind that has it */
    bool lower_is_better;
    bool needs_variety; /* among the labels, to be defined */
    bool needs_ranks;
} gnn_metric;

extern const gnn_metric gnn_metrics[]; /* ends with a NULL name */
/* NULL if that kind of labels has no such metric. */
const gnn_metric *gnn_metric_find(const char *name, gnn_label_kind kind);

/* Set the first members, and leave the rest zero. */
typedef struct gnn_scorer {
    gnn_label_kind kind;
    int32_t n_outputs;
    int64_t n_ranked;    /* the most nodes of an evaluation if auc and ap are wanted, else 0 */
    const double *scale; /* (n_outputs), borrowed: of regression, the user's units in one of the targets' */

    gnn_buffer tallies, keys;
    int64_t n_nodes, n_labels, n_correct;
    double log_loss;
} gnn_scorer;

/* What gnn_scorer_open takes. Nothing else allocates. */
size_t gnn_scorer_bytes(const gnn_scorer *s);
gnn_status gnn_scorer_open(gnn_scorer *s, gnn_error *err);
void gnn_scorer_close(gnn_scorer *s);

void gnn_scorer_reset(gnn_scorer *s);
/* Adds n nodes' outputs, with their labels as gnn_split_get gives them. Returns false if an output is not finite. */
bool gnn_scorer_add(gnn_scorer *s, const float *outputs, const void *labels, int64_t n);
gnn_score gnn_scorer_finish(gnn_scorer *s);
/* The name, support, precision, recall and f1 of the 100 most frequent classes or labels, from the most frequent down;
 * null for regression. `names` is a list of texts, or NULL. */
json_t *gnn_scorer_classes_json(const gnn_scorer *s, const json_t *names);

#endif
