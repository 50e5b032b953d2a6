/* A store's edges, as samplers read them: its topology, and for each relation the tables of a CSR by dst. Those tables
 * number nodes within their types; everything else in sampler/ uses the numbering that all types share. */
#ifndef GNN_SAMPLER_GRAPH_H
#define GNN_SAMPLER_GRAPH_H

#include "base/topology.h"
#include "store/reader.h"

typedef struct gnn_adjacency {
    int64_t n_edges;
    int64_t n_cached;   /* edges [0, this) are in memory; all are if the reader maps them */
    bool in_time_order; /* a dst's sources do not ascend */
    const gnn_array *source_array;
    gnn_table *offsets, *sources;
    gnn_table *loops, *weights; /* either may be NULL */
} gnn_adjacency;

/* Shared by threads. */
typedef struct gnn_graph {
    const char *path; /* for messages */
    const gnn_store *store;
    int64_t n_nodes, n_edges; /* over all types and relations */
    bool weighted;            /* see gnn_graph_use_weights */
    gnn_adjacency *relations; /* (topology.n_relations) */
    gnn_topology topology;
} gnn_graph;

static inline bool gnn_graph_is_plain(const gnn_graph *g)
{
    return g->topology.n_types == 1 && g->topology.n_relations == 1;
}

/* Borrows the store, and caches nothing. Close `g` after a failure too. Fails with GNN_ERANGE past 2^32 - 1 nodes. */
gnn_status gnn_graph_open(gnn_graph *g, const gnn_store *store, gnn_reader *reader, gnn_error *err);
void gnn_graph_close(gnn_graph *g);

/* Readies the graph for weighted sampling, and empties its caches. Reads every weight, and fails with GNN_EINPUT if
 * there are none or one is negative. */
gnn_status gnn_graph_use_weights(gnn_graph *g, gnn_reader *reader, gnn_error *err);

/* Caches n_edges in all, the first of each relation. They are divided in proportion to `uses`, such as the dst nodes
 * that each relation has in a batch, or if that is NULL, to the relations' sizes. No sampler may be running. */
gnn_status gnn_graph_place(gnn_graph *g, gnn_reader *reader, int64_t n_edges, bool offsets_on_disk, const double *uses,
                           const gnn_observer *observer, gnn_error *err);
/* What a cached edge takes, and what the offsets and counts of loops take unless they are on disk. */
size_t gnn_graph_edge_bytes(const gnn_graph *g);
size_t gnn_graph_offsets_bytes(const gnn_graph *g);

/* The index of the first of the ascending nodes that is not below `node`. */
int32_t gnn_count_below(const gnn_node *nodes, int32_t n, int64_t node);

#endif
