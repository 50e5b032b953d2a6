/* The nodes that stand in for an event's dst. A draw is uniform over a pool, with replacement and unfiltered. */
#ifndef GNN_SAMPLER_NEGATIVES_H
#define GNN_SAMPLER_NEGATIVES_H

#include "base/random.h"
#include "sampler/timeline.h"

typedef struct gnn_negatives {
    /* With destinations only: every event's dst, in order of first appearance, so that training's come first. */
    gnn_buffer nodes;
    int64_t n_training, n_all; /* the pools of training and of evaluation */
} gnn_negatives;

/* The pool is all nodes, or the destinations. It holds up to 4 bytes a node. Close `n` after a failure too. */
gnn_status gnn_negatives_open(gnn_negatives *n, const gnn_timeline *l, gnn_reader *r, bool destinations,
                              const gnn_observer *observer, gnn_error *err);
void gnn_negatives_close(gnn_negatives *n);

/* Evaluation draws the same in every epoch, and is given epoch -1. */
static inline gnn_key gnn_negatives_key(uint64_t seed, int64_t epoch)
{
    return gnn_key_fold(gnn_key_for(seed, GNN_FOR_NEGATIVES), (uint64_t)epoch);
}

/* An event's negative number k. */
static inline gnn_node gnn_negative(const gnn_negatives *n, bool training, gnn_key key, int64_t event, int32_t k)
{
    uint64_t at = gnn_below(gnn_key_fold(gnn_key_fold(key, (uint64_t)event), (uint64_t)k),
                            (uint64_t)(training ? n->n_training : n->n_all));
    return n->nodes.data ? ((const gnn_node *)n->nodes.data)[at] : (gnn_node)at;
}

#endif
