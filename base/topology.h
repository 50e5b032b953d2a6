/* The types and relations of a graph, as samplers and models see them. All types share one numbering, each after the
 * one before, so any ascending list of nodes falls into a run for each type. A plain graph has one of each. */
#ifndef GNN_BASE_TOPOLOGY_H
#define GNN_BASE_TOPOLOGY_H

#include "base/block.h"

#define GNN_MAX_TYPES 64
#define GNN_MAX_RELATIONS 256 /* as listed; each may have a reverse too */

typedef struct gnn_relation_ends {
    const char *name; /* borrowed from the store, as are the types' */
    int src_type, dst_type;
    int reverse; /* the relation that holds its edges the other way: itself if undirected, or -1 */
} gnn_relation_ends;

typedef struct gnn_topology {
    int n_types, n_relations;
    const char *type_names[GNN_MAX_TYPES];
    int64_t first_of_type[GNN_MAX_TYPES + 1]; /* each type's first node, then the count of all */
    gnn_relation_ends relations[2 * GNN_MAX_RELATIONS];
} gnn_topology;

/* One layer of a batch, by type and by relation. Their src_nodes and dst_nodes are runs of the whole layer's, and their
 * indices count from the start of those runs. For a plain graph, both point to its one block. */
typedef struct gnn_typed_layer {
    const gnn_block *types;     /* (n_types): a type's src, its dst and dst_in_src; no edges */
    const gnn_block *relations; /* (n_relations): edges from its src type's src to its dst type's dst; no dst_in_src */
} gnn_typed_layer;

#endif
