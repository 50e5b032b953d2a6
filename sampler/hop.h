/* The inside of a sampler: how it reads lists of neighbours, finds excluded edges and draws a hop. Layered batches
 * (sampler.c) and subgraphs (subgraph.c) are both made of these. */
#ifndef GNN_SAMPLER_HOP_H
#define GNN_SAMPLER_HOP_H

#include "sampler/node_set.h"
#include "sampler/sampler.h"

/* Positions in a relation's CSR. */
typedef struct gnn_span {
    int64_t first, end;
} gnn_span;

struct gnn_sampler {
    const gnn_graph *graph;
    gnn_sampling how;
    gnn_reader *reader;
    size_t max_bytes;
    gnn_node_set set;   /* empty between calls */
    gnn_buffer rows;    /* int64_t: what to read next */
    gnn_buffer spans;   /* gnn_span: each node's edges */
    gnn_buffer words;   /* uint32_t: sources before self-loops are put in, or counts of loops */
    gnn_buffer degrees; /* float */
    gnn_buffer piece;   /* of a scan */
    gnn_buffer heaps;
    int64_t n_holes[GNN_MAX_WINDOW]; /* in each request's batch */
};

/* lists.c. Nodes ascend, and are of the relation's dst type. */

gnn_status gnn_spans_read(gnn_sampler *s, int relation, const gnn_node *nodes, int64_t n, gnn_span *out,
                          gnn_error *err);
/* Checks sources that are as the store has them, and puts them in the shared numbering. */
gnn_status gnn_sources_adopt(const gnn_sampler *s, int relation, gnn_node *sources, int64_t n, gnn_error *err);

/* Edges [first, first + n) of one node's list. */
typedef struct gnn_stretch {
    gnn_span list;
    int64_t first;
    int32_t n;
    const gnn_node *sources;
    const float *weights; /* NULL unless asked for */
} gnn_stretch;

typedef struct gnn_walker {
    const gnn_node *nodes;
    int32_t n;
    void *context;
    int32_t at, n_taken; /* the node being visited; the scan's own */
} gnn_walker;

/* Shows each walker its nodes' whole lists in order, an empty list as one empty stretch. A list that several want is
 * read once, and a hub's in pieces, so a scan holds only GNN_SCAN_BYTES. It overwrites the sampler's rows. */
#define GNN_SCAN_BYTES (704 * GNN_KIB)
typedef gnn_status gnn_visit_fn(gnn_walker *w, const gnn_stretch *stretch, gnn_error *err);
gnn_status gnn_lists_scan(gnn_sampler *s, int relation, bool weights, gnn_walker *walkers, int n, gnn_visit_fn *visit,
                          gnn_error *err);

/* Makes room for n_more items after the first n_kept, which stay. */
gnn_status gnn_buffer_extend(gnn_buffer *b, int64_t n_kept, int64_t n_more, size_t size, gnn_error *err);

/* holes.c. A hole is a run of excluded copies of one edge. */

typedef struct gnn_hole {
    gnn_span span;
    int32_t relation;
    bool is_loop;
} gnn_hole;

/* Holes of one relation, by position. */
typedef struct gnn_holes {
    const gnn_hole *at, *end;
} gnn_holes;

/* Finds those of a window, which gnn_holes_of then gives for its request k. */
gnn_status gnn_holes_find(gnn_sampler *s, const gnn_request *requests, int n, gnn_error *err);
gnn_holes gnn_holes_of(const gnn_sampler *s, const gnn_request *requests, int k, int relation);

/* These two drop the holes that end before their argument, so it must ascend from call to call. The first counts a
 * list's edges that are not excluded. */
static inline int64_t gnn_holes_degree(gnn_holes *h, gnn_span list)
{
    while (h->at != h->end && h->at->span.end <= list.first) h->at++;
    int64_t degree = list.end - list.first;
    for (const gnn_hole *hole = h->at; hole != h->end && hole->span.first < list.end; hole++)
        degree -= hole->span.end - hole->span.first;
    return degree;
}

static inline bool gnn_holes_cover(gnn_holes *h, int64_t position)
{
    while (h->at != h->end && h->at->span.end <= position) h->at++;
    return h->at != h->end && h->at->span.first <= position;
}

/* hop.c */

/* Checks the seeds' range, and empties the batch. */
gnn_status gnn_request_begin(const gnn_sampler *s, const gnn_request *r, gnn_error *err);

/* Draws the in-edges of each request's blocks[layer].dst_nodes, where layer = n_layers - 1 - hop_number. It gives the
 * layer's types and relations their dst, and the relations their offsets and n_edges. All their edges' sources then lie
 * side by side at the start of the layer's `edges`, which has room behind them for self-loops and a list of the src
 * nodes. For one request, `positions` may be a buffer for the same edges' positions. */
gnn_status gnn_hop_draw(gnn_sampler *s, const gnn_request *requests, int n, int hop_number, bool training,
                        gnn_buffer *positions, gnn_error *err);

/* routing.c */

/* Fills one level of a split batch, given a request for each rank. The nodes that they want of it must be listed. */
gnn_status gnn_level_route(gnn_sampler *s, const gnn_request *requests, int number, bool transposed, gnn_error *err);

/* ranked.c */

/* Whether a relation's draw looks at every edge of a list. */
bool gnn_draws_by_rank(const gnn_sampler *s, int relation, int32_t fanout);
/* Draws so, into blocks whose offsets are upper bounds and whose src is room for the sources; `positions` is room for
 * the first request's, or NULL. */
gnn_status gnn_draw_by_rank(gnn_sampler *s, const gnn_request *requests, int n, int hop, int relation, int32_t fanout,
                            int64_t *positions, gnn_error *err);
size_t gnn_heap_bytes(int64_t n_drawn);

static inline gnn_key gnn_relation_key(gnn_key key, int hop, int relation)
{
    gnn_key of_hop = gnn_key_fold(key, (uint64_t)hop);
    return relation ? gnn_key_fold(of_hop, (uint64_t)relation << 32) : of_hop; /* No node has such a number. */
}

#endif
