/* The held-out pairs of the relation whose links are predicted. */
#ifndef GNN_TRAIN_LINK_EDGES_H
#define GNN_TRAIN_LINK_EDGES_H

#include "sampler/links.h"
#include "train/data.h"

/* What a split's edges are ranked against. */
typedef enum gnn_rivals { GNN_RIVALS_DRAWN, GNN_RIVALS_SHARED, GNN_RIVALS_OWN } gnn_rivals;

/* Start from the zero value, and close it after a failure too. */
typedef struct gnn_held_out {
    int64_t n_edges, n_shared;
    gnn_rivals rivals;
    int32_t n_each; /* negatives of an edge, unless they are shared */
    gnn_table *edges, *negatives;
} gnn_held_out;

/* For validation or the test. With n_drawn above 0, it ignores stored negatives; with 0 and none stored, it draws 1. */
gnn_status gnn_held_out_open(gnn_held_out *h, const gnn_links *l, gnn_part part, int32_t n_drawn, gnn_reader *reader,
                             gnn_error *err);
void gnn_held_out_close(gnn_held_out *h);

#endif
