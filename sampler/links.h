/* The relation whose links are predicted, and its edges by their positions in the CSR. Nothing is held for each edge.
 * Pairs use the numbering that all types share. */
#ifndef GNN_SAMPLER_LINKS_H
#define GNN_SAMPLER_LINKS_H

#include "sampler/fanout.h"
#include "sampler/sampler.h"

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

/* The rows of one of a relation's arrays, or 0 if it has none of that name. */
int64_t gnn_relation_rows(const gnn_store *store, int relation, const char *name);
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

/* A uniform node for one end: 0 for the src, 1 for the dst. */
static inline gnn_node gnn_links_draw(const gnn_links *l, int end, gnn_key key)
{
    return l->first[end] + (gnn_node)gnn_below(gnn_key_fold(key, (uint64_t)end), (uint64_t)l->n_nodes[end]);
}

#endif
