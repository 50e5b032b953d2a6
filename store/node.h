/* One node at a time, under the user's ids. */
#ifndef GNN_STORE_NODE_H
#define GNN_STORE_NODE_H

#include "store/reader.h"

/* Finds the node that the user calls `id`, in a few dozen reads. Fails with GNN_ERANGE when there is none. */
gnn_status gnn_node_find(gnn_reader *r, int type, int64_t id, gnn_node *out, gnn_error *err);

/* Sets *out to a new object: id, type, label, splits, features, and for each relation into the type an entry of
 * `neighbors`, with the ids of the edges' sources and any times and weights. Edges are in order of time, then of id. */
gnn_status gnn_node_describe(gnn_reader *r, int type, int64_t id, json_t **out, gnn_error *err);

#endif
