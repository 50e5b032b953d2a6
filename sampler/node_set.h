/* A set of nodes that lists itself in ascending order and gives each member's rank: a bitmap with running counts. It
 * deduplicates without hashing or sorting, in a quarter of a byte a node, and hot nodes share its cache lines. */
#ifndef GNN_SAMPLER_NODE_SET_H
#define GNN_SAMPLER_NODE_SET_H

#include <stdbool.h>

#include "base/dtype.h"
#include "base/memory.h"

enum { GNN_SET_LINE_NODES = 256 }; /* the nodes of one cache line of words */

typedef struct gnn_set_word {
    uint32_t bits;
    int32_t n_before; /* members in earlier words; set by gnn_node_set_list */
} gnn_set_word;

typedef struct gnn_node_set {
    gnn_buffer memory;
    gnn_set_word *words;
    uint8_t *line_used; /* so that listing and clearing skip the empty lines of a large graph */
    int64_t n_lines;
} gnn_node_set;

size_t gnn_node_set_bytes(int64_t n_nodes);
gnn_status gnn_node_set_create(gnn_node_set *s, int64_t n_nodes, gnn_error *err);
void gnn_node_set_destroy(gnn_node_set *s);

void gnn_node_set_add(gnn_node_set *s, const gnn_node *nodes, int64_t n);

static inline bool gnn_node_set_has(const gnn_node_set *s, gnn_node node)
{
    return node < s->n_lines * GNN_SET_LINE_NODES && s->words[node / 32].bits >> node % 32 & 1;
}

/* Returns the number of members. */
int32_t gnn_node_set_list(gnn_node_set *s, gnn_node *out);
/* After listing: the members' positions in the list. `ranks` may be `members`. */
void gnn_node_set_rank(const gnn_node_set *s, const gnn_node *members, int64_t n, int32_t *ranks);
void gnn_node_set_clear(gnn_node_set *s);

#endif
