/* Finds each source's best destinations by scoring them all. A tile of sources takes one sweep over the destinations'
 * embeddings, and one over the edges if existing ones are left out. */
#ifndef GNN_TRAIN_PREDICT_BEST_H
#define GNN_TRAIN_PREDICT_BEST_H

#include "train/link_edges.h"
#include "train/predict/pairs.h"
#include "train/predict/roster.h"

typedef struct gnn_best_request {
    const gnn_links *links;
    gnn_reader *reader;
    const gnn_observer *observer;
    gnn_pair_scorer *scorer;
    const gnn_embeddings *src;
    gnn_sheet *dst; /* of every node of that type, in order */
    const gnn_node *sources;
    int64_t n_sources;
    int32_t k;
    bool skips_edges;
} gnn_best_request;

/* What a search holds beside its result. */
size_t gnn_best_bytes(int32_t width, int32_t k);
/* Appends up to k pairs for each source to the roster, best first, and their logits to `logits`; both have room. A node
 * is never its own destination. */
gnn_status gnn_best_find(const gnn_best_request *request, gnn_roster *pairs, float *logits, gnn_error *err);

#endif
