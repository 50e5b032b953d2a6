/* What a run that classifies nodes over time holds beside its trainer. Private to gnn_classifier_workload's files. */
#ifndef GNN_TRAIN_TEMPORAL_CLASSIFY_H
#define GNN_TRAIN_TEMPORAL_CLASSIFY_H

#include "train/temporal/classifier.h"
#include "train/temporal/frozen.h"

typedef struct gnn_classify_plan {
    size_t budget_bytes, working_bytes, window_bytes;
    size_t embedding_bytes;
    bool holds_embeddings; /* in memory */
} gnn_classify_plan;

typedef struct gnn_classify_work {
    gnn_timeline timeline;
    gnn_label_rows rows;
    gnn_frozen encoder;
    gnn_sheet *embeddings; /* of the rows */
    gnn_classifier classifier;
    const char *class_weights; /* as given, or by default */
    gnn_classify_plan plan;
} gnn_classify_work;

/* A batch is one of these for each device. */
typedef struct gnn_classify_share {
    gnn_sample sample; /* whose seeds are ranks among the label rows */
    gnn_arena arena;
    /* On the device. */
    gnn_tensor embeddings;
    const gnn_node *rows;
    const int32_t *labels;
} gnn_classify_share;

/* The most rows in a share. */
static inline int32_t gnn_classify_share_rows(const gnn_trainer *t)
{
    const gnn_classify_work *w = t->work;
    return (int32_t)gnn_ceil_div(gnn_min(t->settings.batch_size, w->rows.n), t->devices.n);
}

/* Fills w->plan before the labels are read, or fails with GNN_ENOMEM, naming a budget that would do. */
gnn_status gnn_classify_plan_make(gnn_trainer *t, gnn_error *err);
json_t *gnn_classify_plan_json(const gnn_classify_plan *plan);
/* Returns the bytes of a rank's tensors in the largest step, which it may also reserve. */
size_t gnn_classify_rehearse(gnn_trainer *t, int rank, bool reserve);

size_t gnn_classify_pipeline_bytes(const gnn_trainer *t);
gnn_status gnn_classify_make_pipeline(gnn_trainer *t, gnn_error *err);

#endif
