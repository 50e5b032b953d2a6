/* A run's classifier of temporal embeddings. It is small beside their model, and runs on the host as they arrive. */
#ifndef GNN_TRAIN_PREDICT_HEAD_H
#define GNN_TRAIN_PREDICT_HEAD_H

#include "train/predict/saved.h"
#include "train/sheet.h"

typedef struct gnn_head gnn_head;

/* For a run that has an encoder, whose embeddings are this wide. All its memory is resident on return. */
gnn_status gnn_head_create(const gnn_saved *s, int32_t width, int n_threads, gnn_head **out, gnn_error *err);
void gnn_head_destroy(gnn_head *h);

/* Appends the logits of n embeddings to the sheet. */
gnn_status gnn_head_apply(gnn_head *h, const float *embeddings, int64_t n, gnn_sheet *logits, gnn_error *err);

#endif
