/* Private to sums.c: the arithmetic of adding some of each node's messages to its sum, and of finishing that sum. */
#ifndef GNN_TRAIN_PREDICT_TERMS_H
#define GNN_TRAIN_PREDICT_TERMS_H

#include "train/predict/halves.h"

#define GNN_NO_TERM INT32_MAX

/* A node's progress through its edges. */
typedef struct gnn_tally {
    int32_t next, end; /* its edges in memory that are yet to be added */
    int32_t upcoming;  /* the message of the next, or GNN_NO_TERM */
    float degree;      /* for a weighted sum */
    int64_t n_terms;
} gnn_tally;

/* With attention a node has these too, each of `heads` floats. The softmax is kept relative to the highest score so
 * far, and rescaled when a higher one comes. */
enum { GNN_DST_SCORES, GNN_HIGHEST_SCORES, GNN_TOTAL_WEIGHTS, GNN_SOFTMAX_PARTS };

typedef struct gnn_terms {
    const gnn_cut *cut;
    gnn_device *cpu;
    bool self_loops;

    int64_t n_nodes;
    gnn_tally *tallies;
    float *sums;    /* (n_nodes, width) */
    float *softmax; /* (n_nodes, GNN_SOFTMAX_PARTS, heads) */

    const int32_t *edges; /* the number of each one's message */
    const float *degrees; /* of each message's node, for a weighted sum */
    const char *messages; /* numbers [first, end) */
    int32_t first, end;
    size_t message_bytes;
    gnn_dtype dtype;
} gnn_terms;

/* Adds every edge whose message is at hand. */
void gnn_terms_add(const gnn_terms *t);
void gnn_terms_finish(const gnn_terms *t);

#endif
