/* A layer's output as a sum of products, rows and biases, in few passes over memory: products go two at a time, biases
 * are added to each other first, and the ending joins the last product if it can. */
#ifndef GNN_TRAIN_MODELS_TALLY_H
#define GNN_TRAIN_MODELS_TALLY_H

#include "nn/layers.h"

/* Start from the zero value. */
typedef struct gnn_tally {
    gnn_var total, bias;
    gnn_var factors[4]; /* of the products not yet in the total */
    int n_factors;
} gnn_tally;

/* x + y, or y if x is absent. */
static inline gnn_var gnn_accumulate(gnn_tape *t, gnn_var x, gnn_var y)
{
    return x.id ? gnn_add(t, x, y) : y;
}

/* Adds x w'. */
void gnn_tally_add_product(gnn_tape *t, gnn_tally *s, gnn_var x, gnn_var w);
/* Takes x over, as gnn_tape_add_into does. */
void gnn_tally_add_rows(gnn_tape *t, gnn_tally *s, gnn_var x);
void gnn_tally_add_bias(gnn_tape *t, gnn_tally *s, const gnn_param *bias);
/* There must have been a product. The ending's own bias is not used. */
gnn_var gnn_tally_finish(gnn_tape *t, gnn_tally *s, gnn_ending ending);

#endif
