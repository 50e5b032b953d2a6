/* Turns a leg into a batch: all of it but the features and the memory, which are read later. */
#ifndef GNN_TRAIN_TEMPORAL_BUILDER_H
#define GNN_TRAIN_TEMPORAL_BUILDER_H

#include "sampler/negatives.h"
#include "train/temporal/batch.h"

/* A pair to score, or with src alone a node to embed. */
typedef struct gnn_question {
    gnn_node src, dst;
    int64_t time;
} gnn_question;

/* What a pass's legs score. */
typedef struct gnn_subject {
    const gnn_question *questions; /* or NULL for events, each with its negatives */
    bool wants_embeddings;
    const gnn_negatives *negatives;
    int32_t n_negatives;
} gnn_subject;

typedef struct gnn_builder gnn_builder; /* One per thread. */

size_t gnn_builder_bytes(const gnn_temporal_config *c, const gnn_event_limits *most);
/* Borrows its arguments. */
gnn_status gnn_builder_create(const gnn_temporal_config *c, const gnn_event_limits *most, const gnn_timeline *l,
                              gnn_reader *r, gnn_builder **out, gnn_error *err);
void gnn_builder_destroy(gnn_builder *b);

/* Fills a batch whose arenas are open and whose leg is set, as step `index` of the pass. */
gnn_status gnn_builder_build(gnn_builder *b, const gnn_pass *pass, int64_t index, const gnn_subject *subject,
                             gnn_event_batch *batch, gnn_error *err);

#endif
