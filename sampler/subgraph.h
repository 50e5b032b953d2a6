/* One subgraph in place of a block a layer, as PyG's loaders give. Each hop expands only the nodes that the one before
 * was the first to reach, with the draws of sampler.h. The subgraph has either the edges that were drawn, or every edge
 * among the nodes. For the subgraph around a pair, give its ends as seeds, and exclude it to leave its own edges out.
 *
 * For the edges 2 -> 5, 9 -> 5, 7 -> 2 and 2 -> 9, the seed 5 and one hop:
 *     nodes 5 2 9    n_by_hop 1 2    drawn: src 1 2  dst 0 0    induced: src 1 2 1  dst 0 0 2 */
#ifndef GNN_SAMPLER_SUBGRAPH_H
#define GNN_SAMPLER_SUBGRAPH_H

#include "sampler/sampler.h"

typedef enum gnn_subgraph_kind { GNN_SUBGRAPH_DRAWN, GNN_SUBGRAPH_INDUCED } gnn_subgraph_kind;

typedef struct gnn_subgraph_nodes {
    int32_t n;
    const gnn_node *nodes;                /* the seeds as they were first given, then each hop's in ascending order */
    int32_t n_by_hop[GNN_MAX_LAYERS + 1]; /* the seeds' count first */
} gnn_subgraph_nodes;

/* By hop if drawn, and then by position. */
typedef struct gnn_subgraph_edges {
    int32_t n;
    const int32_t *src, *dst;         /* (n): indices among the nodes of the relation's two types */
    const int64_t *positions;         /* (n): in the relation's CSR */
    int32_t n_by_hop[GNN_MAX_LAYERS]; /* zeros if induced */
} gnn_subgraph_edges;

/* Start from the zero value, and reuse it: its memory only grows. */
typedef struct gnn_subgraph {
    const gnn_subgraph_nodes *types;     /* (n_types) */
    const gnn_subgraph_edges *relations; /* (n_relations) */
    const int32_t *seed_places;          /* (n_seeds): each one's index among the nodes of its type */
    struct gnn_subgraph_memory *memory;
} gnn_subgraph;

/* The request's seeds may be in any order and may repeat, and its batch is not used. The sampler may have no layers,
 * which leaves the seeds alone; its self-loops and coefficients do not apply. Fails as gnn_sampler_sample does. */
gnn_status gnn_subgraph_sample(gnn_sampler *s, const gnn_request *request, gnn_subgraph_kind kind, gnn_subgraph *out,
                               gnn_error *err);
void gnn_subgraph_free(gnn_subgraph *g);

#endif
