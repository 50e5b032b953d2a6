/* A list of labelled nodes with their labels, in memory. */
#ifndef GNN_TRAIN_SPLIT_H
#define GNN_TRAIN_SPLIT_H

#include "base/memory.h"
#include "store/schema.h"

#define GNN_LABEL_BYTES 4 /* a class is an int32_t, and a target a float that is NaN where missing */

typedef struct gnn_split {
    int64_t n;
    gnn_buffer nodes;  /* gnn_node, ascending */
    gnn_buffer labels; /* a row for each; multi-label targets take two bits each */
    gnn_label_kind kind;
    int32_t width; /* labels a node: 1 for classes, and 0 if the nodes have none */
} gnn_split;

/* Makes room for the labels, once the other members are set. */
gnn_status gnn_split_reserve(gnn_split *s, gnn_error *err);
/* Sets node i's labels, once, from a row of the store's. Returns false unless they are valid and at least one is known.
 */
bool gnn_split_set(gnn_split *s, int64_t i, const void *row, int32_t n_classes);
/* Writes node i's `width` labels. */
void gnn_split_get(const gnn_split *s, int64_t i, void *row);

/* The known values of one target, or of the 0 or 1 that says whether a node is in one class. Start from zero. */
typedef struct gnn_moments {
    int64_t n;
    double mean, squares; /* of the distances from the mean */
} gnn_moments;

/* Welford's update, which stays accurate when the mean dwarfs the deviation. */
static inline void gnn_moments_add(gnn_moments *m, double value)
{
    double distance = value - m->mean;
    m->mean += distance / (double)++m->n;
    m->squares += distance * (value - m->mean);
}

/* Sets one for each of the n_outputs classes or targets. */
void gnn_split_moments(const gnn_split *s, int32_t n_outputs, gnn_moments *out);

#endif
