/* One node at a time, under the user's ids. */
#ifndef GNN_STORE_NODE_H
#define GNN_STORE_NODE_H

#include "store/reader.h"

/* Sets *out to a new object: id, type, label, splits, features, and for each relation into the type an entry of
 * `neighbors`, with the ids of the edges' sources and any times and weights. Edges are in order of time, then of id.
 * Text ids and named labels are strings, and targets are an object by name. Fails with GNN_ERANGE for an unknown id. */
gnn_status gnn_node_describe(gnn_reader *r, int type, const char *id, json_t **out, gnn_error *err);

#endif
