/* Reads the graph in order, and moves each node to the part that saves the most rows, less a price on that part's
 * loads. It weighs every stored edge by how often it is expected, so it also knows the edges that no batch drew. */
#include <math.h>

#include "sampler/partition/weights.h"

enum { PASSES = 12, QUICK_PASSES = 3, AHEAD = 16 };
#define STIFFNESS 12.0 /* a part with 1% too much charges a node this many percent of an average one's edges */
#define SETTLED 0.002  /* the share of all cost that a pass must save for another to follow */
#define MOST_PIECE_BYTES (16 * GNN_MIB)

/* Rows [first, end) of an array that is read from start to end. */
typedef struct cursor {
    const gnn_array *array;
    gnn_buffer rows;
    int64_t first, end;
} cursor;

/* A relation without a reverse does not list a source's edges, so its dst nodes elect a part for it as they pass. */
typedef struct ballot {
    float lead;
    uint8_t part;
} ballot;

typedef struct stream {
    const gnn_partitioner *p;
    const gnn_weights *w;
    gnn_node_weight *nodes;
    gnn_buffer ballots;
    cursor *offsets, *sources; /* for each relation */
    size_t piece_bytes;
    double shares[GNN_N_LOADS][GNN_MAX_RANKS], saved;
} stream;

static gnn_status reach(const stream *s, cursor *c, int64_t row, gnn_error *err)
{
    if (row >= c->first && row < c->end) return GNN_OK;
    size_t row_bytes = gnn_array_row_bytes(c->array);
    int64_t n_rows = gnn_array_describe(c->array)->n_rows, n = gnn_min(n_rows, (int64_t)(s->piece_bytes / row_bytes));
    if (row < 0 || row >= n_rows)
        return gnn_fail(err, GNN_ECORRUPT, "%s: an offset is out of range", s->p->graph->path);
    gnn_status rc = c->rows.data ? GNN_OK : gnn_buffer_alloc(&c->rows, (size_t)n, row_bytes, err);
    c->first = row / n * n, c->end = gnn_min(n_rows, c->first + n);
    return rc ? rc : gnn_array_load(s->p->reader, c->array, c->first, c->end - c->first, c->rows.data, err);
}

/* The first edge of a node of the relation's dst type, and the one after its last. */
static gnn_status list_of(const stream *s, int relation, int64_t v, int64_t span[2], gnn_error *err)
{
    cursor *c = &s->offsets[relation];
    for (int i = 0; i < 2; i++) {
        gnn_status rc = reach(s, c, v + i, err);
        if (rc) return rc;
        span[i] = ((const int64_t *)c->rows.data)[v + i - c->first];
    }
    return GNN_OK;
}

static gnn_status ready_node(stream *s, int type, int64_t v, gnn_error *err)
{
    const gnn_topology *t = &s->p->graph->topology;
    int64_t degree = 0, span[2];
    for (int r = 0; r < t->n_relations; r++) {
        if (t->relations[r].dst_type != type) continue;
        gnn_status rc = list_of(s, r, v - t->first_of_type[type], span, err);
        if (rc) return rc;
        degree += span[1] - span[0];
    }
    gnn_node_weight *node = &s->nodes[v];
    node->edge_cost = (node->cost + 1) / (node->n_out + 1);
    node->rate = (float)(gnn_load_of(node, GNN_LOAD_EDGES) / (double)gnn_max(1, degree));
    return GNN_OK;
}

static void vote(ballot *b, uint8_t part, float weight)
{
    b->lead += b->part == part ? weight : -weight;
    if (b->lead < 0) *b = (ballot){-b->lead, part};
}

/* Adds the cost of v's edges to the parts of their other ends. */
static gnn_status add_gains(const stream *s, int relation, int64_t v, float *gains, gnn_error *err)
{
    const gnn_topology *t = &s->p->graph->topology;
    const gnn_relation_ends *ends = &t->relations[relation];
    const uint8_t *owner = s->p->owner;
    int64_t span[2], base = t->first_of_type[ends->src_type], n_src = t->first_of_type[ends->src_type + 1] - base;
    float rate = s->nodes[v].rate, cost = ends->reverse < 0 ? 0 : s->nodes[v].edge_cost;
    ballot *ballots = ends->reverse < 0 && owner[v] != GNN_UNPLACED ? s->ballots.data : NULL;
    cursor *c = &s->sources[relation];
    gnn_status rc = list_of(s, relation, v - t->first_of_type[ends->dst_type], span, err);
    for (; !rc && span[0] < span[1]; span[0] = c->end) {
        rc = reach(s, c, span[0], err);
        if (rc) return rc;
        const gnn_node *sources = c->rows.data;
        for (int64_t e = span[0] - c->first, end = gnn_min(span[1], c->end) - c->first; e < end; e++) {
            if (sources[e] >= n_src)
                return gnn_fail(err, GNN_ECORRUPT, "%s: the store names a node that it lacks", s->p->graph->path);
            int64_t u = base + sources[e];
            int64_t later = base + gnn_min(sources[gnn_min(e + AHEAD, c->end - c->first - 1)], n_src - 1);
            __builtin_prefetch(&s->nodes[later]), __builtin_prefetch(&owner[later]);
            if (u == v) continue;
            float inward = rate * s->nodes[u].edge_cost;
            gains[gnn_min(owner[u], GNN_MAX_RANKS)] += inward + cost * s->nodes[u].rate;
            if (ballots) vote(&ballots[u], owner[v], inward);
        }
    }
    return rc;
}

static double share_of(const stream *s, int64_t v, int load)
{
    return s->w->totals[load] > 0 ? gnn_load_of(&s->nodes[v], load) / s->w->totals[load] : 0;
}

static void carry(stream *s, int64_t v, double sign)
{
    for (int load = 0; load < GNN_N_LOADS && s->p->owner[v] != GNN_UNPLACED; load++)
        s->shares[load][s->p->owner[v]] += sign * share_of(s, v, load);
}

static gnn_status place_node(stream *s, int type, int64_t v, gnn_error *err)
{
    const gnn_topology *t = &s->p->graph->topology;
    float gains[GNN_MAX_RANKS + 1] = {0}; /* The last is for unplaced neighbours. */
    for (int r = 0; r < t->n_relations; r++) {
        gnn_status rc = t->relations[r].dst_type == type ? add_gains(s, r, v, gains, err) : GNN_OK;
        if (rc) return rc;
    }
    if (s->ballots.data) {
        ballot *b = (ballot *)s->ballots.data + v;
        gains[b->part] += b->lead, b->lead = 0;
    }
    carry(s, v, -1);
    int n_parts = s->p->how->n_parts, best = 0;
    double best_score = -INFINITY, prices[GNN_N_LOADS];
    for (int load = 0; load < GNN_N_LOADS; load++)
        prices[load] = STIFFNESS * (s->w->total_cost + 1) * n_parts * share_of(s, v, load);
    for (int part = 0; part < n_parts; part++) {
        double score = gains[part];
        for (int load = 0; load < GNN_N_LOADS; load++) score -= prices[load] * s->shares[load][part];
        if (score > best_score) best = part, best_score = score;
    }
    s->saved += gains[best] - (s->p->owner[v] == GNN_UNPLACED ? 0 : gains[s->p->owner[v]]);
    s->p->owner[v] = (uint8_t)best;
    carry(s, v, 1);
    return GNN_OK;
}

static gnn_status pass(stream *s, const char *stage, gnn_status (*visit)(stream *, int, int64_t, gnn_error *),
                       gnn_error *err)
{
    const gnn_graph *g = s->p->graph;
    gnn_status rc = GNN_OK;
    for (int type = 0; type < g->topology.n_types; type++)
        for (int64_t v = g->topology.first_of_type[type]; v < g->topology.first_of_type[type + 1] && !rc; v++) {
            rc = visit(s, type, v, err);
            if (!rc && v % 4096 == 0) rc = gnn_progress(s->p->observer, stage, v, g->n_nodes, err);
        }
    return rc;
}

static gnn_status run(stream *s, gnn_error *err)
{
    const gnn_graph *g = s->p->graph;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < g->topology.n_relations && !rc; r++) {
        s->offsets[r].array = gnn_store_array(g->store, GNN_OF_RELATION, r, GNN_OFFSETS);
        s->sources[r].array = g->relations[r].source_array;
        if (g->topology.relations[r].reverse < 0 && !s->ballots.data)
            rc = gnn_buffer_alloc(&s->ballots, (size_t)g->n_nodes, sizeof(ballot), err);
    }
    for (int64_t v = 0; v < g->n_nodes; v++) carry(s, v, 1);
    if (!rc) rc = pass(s, "weighing", ready_node, err);
    for (int i = 0; i < (s->p->how->quick ? QUICK_PASSES : PASSES) && !rc; i++) {
        s->saved = 0;
        rc = pass(s, i ? "refining" : "placing", place_node, err);
        if (i > 1 && fabs(s->saved) < SETTLED * s->w->total_cost) break;
    }
    return rc;
}

gnn_status gnn_place_all(const gnn_partitioner *p, gnn_weights *w, gnn_error *err)
{
    size_t n_relations = (size_t)p->graph->topology.n_relations;
    stream s = {.p = p, .w = w, .nodes = w->nodes.data, .piece_bytes = MOST_PIECE_BYTES};
    while (2 * n_relations * s.piece_bytes > p->spare_bytes) s.piece_bytes /= 2;
    s.offsets = gnn_calloc(2 * n_relations, sizeof(cursor));
    if (!s.offsets) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    s.sources = s.offsets + n_relations;
    gnn_status rc = run(&s, err);
    for (size_t i = 0; i < 2 * n_relations; i++) gnn_buffer_free(&s.offsets[i].rows);
    gnn_free(s.offsets);
    gnn_buffer_free(&s.ballots);
    return rc;
}
