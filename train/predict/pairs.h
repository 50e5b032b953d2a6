/* Scores pairs from the embeddings of their ends. The scorer is small beside the model, and runs on the host. */
#ifndef GNN_TRAIN_PREDICT_PAIRS_H
#define GNN_TRAIN_PREDICT_PAIRS_H

#include "sampler/node_set.h"
#include "train/link_scorer.h"
#include "train/predict/saved.h"
#include "train/sheet.h"

/* Rows are scored this many at a time, whatever the memory, which so cannot change a bit. */
enum { GNN_PAIR_TILE = 1024 };

/* Of some nodes of one type. */
typedef struct gnn_embeddings {
    gnn_node_set set;
    gnn_buffer places; /* as in gnn_prediction */
    gnn_sheet *sheet;
} gnn_embeddings;

/* Copies the rows of n members. `picks` has room for n. */
gnn_status gnn_embeddings_gather(const gnn_embeddings *e, const gnn_node *nodes, int32_t n, gnn_sheet_pick *picks,
                                 float *out, gnn_error *err);
void gnn_embeddings_free(gnn_embeddings *e);

/* Start from the zero value, and close it after a failure too. */
typedef struct gnn_pair_scorer {
    gnn_link_scorer scorer;
    gnn_params params;
    gnn_tape *tape;
    gnn_buffer ones, repeated;
} gnn_pair_scorer;

/* The most that a scorer holds. */
size_t gnn_pair_scorer_bytes(int32_t width);
gnn_status gnn_pair_scorer_open(gnn_pair_scorer *s, const gnn_saved *saved, int n_threads, gnn_error *err);
void gnn_pair_scorer_close(gnn_pair_scorer *s);

/* Each side has up to GNN_PAIR_TILE rows. The first gives n logits, row by row, and the second (n_src, n_dst). */
gnn_status gnn_score_pairs(gnn_pair_scorer *s, const float *src, const float *dst, int32_t n, float *logits,
                           gnn_error *err);
gnn_status gnn_score_all_pairs(gnn_pair_scorer *s, const float *src, int32_t n_src, const float *dst, int32_t n_dst,
                               float *logits, gnn_error *err);

#endif
