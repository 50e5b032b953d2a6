/* A route is one rank's part in bringing rows from the ranks that own their nodes to those that want them. The rank
 * gathers what it sends, grouped by receiver; the groups change hands; and it puts what it got in the order of its
 * nodes. Rows that it wants of itself take the same way. A row goes once to each rank that wants it. */
#ifndef GNN_BASE_ROUTE_H
#define GNN_BASE_ROUTE_H

#include "base/block.h"

#define GNN_MAX_RANKS 64 /* over all machines */

/* Each dst of these blocks has one edge, so a mean over it is a copy, and its gradient a sum in rank order. */
typedef struct gnn_route {
    gnn_block gather;                   /* from the rows held, which src_nodes lists, to those sent */
    gnn_block place;                    /* from the rows received to those wanted */
    const int32_t *n_sent, *n_received; /* (n_ranks) each, in host memory */
} gnn_route;

#endif
