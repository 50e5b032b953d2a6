/* The relation whose links are predicted: its edges by their positions in the CSR, and its held-out pairs. Nothing is
 * held for each edge. Pairs use the numbering that all types share. */
#ifndef GNN_TRAIN_LINK_EDGES_H
#define GNN_TRAIN_LINK_EDGES_H

#include "sampler/fanout.h"
#include "train/data.h"

typedef struct gnn_links {
    const gnn_graph *graph;
    int relation;
    gnn_full_name name; /* with its types only if another relation shares it */
    int types[2];       /* of src and dst, as are the next two */
    gnn_node first[2];
    int64_t n_nodes[2];
    int64_t n_edges;   /* stored */
    bool is_symmetric; /* each pair is stored both ways */
} gnn_links;

bool gnn_store_holds_out_edges(const gnn_store *store);

/* Borrows the graph. Without a name it takes the only relation that has held-out edges, or else the only one listed.
 * Fails with GNN_EUSAGE. */
gnn_status gnn_links_open(gnn_links *l, const gnn_graph *graph, const char *name, gnn_error *err);
/* The edges at these positions, which are best ascending. */
gnn_status gnn_links_at(const gnn_links *l, gnn_reader *reader, const int64_t *positions, int64_t n, gnn_pair *out,
                        gnn_error *err);
/* Whether each pair is an edge. */
gnn_status gnn_links_contain(const gnn_links *l, gnn_reader *reader, const gnn_pair *pairs, int64_t n, bool *out,
                             gnn_error *err);
/* Checks a node of one end as the store numbers it, and renumbers it. */
gnn_status gnn_links_adopt(const gnn_links *l, int end, gnn_node *node, gnn_error *err);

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
