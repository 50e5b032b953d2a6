/* Draws that give every edge of a list a random rank, and keep the k lowest.
 *
 * Weighted (Efraimidis and Spirakis, 2006): the rank is an exponential variate over the weight, which is the same as
 * drawing one edge after another in proportion to the weights that are left.
 *
 * LABOR-0 (Balin and Catalyurek, 2023), with exactly k edges a node: the rank belongs to the source, so each node
 * still gets a uniform subset, but nodes agree on the neighbours that they share. */
#include <math.h>
#include <stdlib.h>

#include "sampler/hop.h"

typedef struct candidate {
    double rank;
    int64_t position;
    gnn_node source;
} candidate;

/* One request's draw of one relation. */
typedef struct drawing {
    gnn_key key;
    int64_t n_dependent, era, place_in_era; /* LABOR's */
    gnn_holes holes;
    int32_t *offsets, n_edges, fanout;
    gnn_node *sources;
    int64_t *positions;

    /* Of the list in hand. */
    gnn_key list_key;
    uint64_t n_seen, n_copies; /* its edges so far; those before this one that had its source */
    int64_t last_source;
    candidate *heap; /* the highest rank first */
    int32_t n_held;
    bool takes_all;
} drawing;

bool gnn_draws_by_rank(const gnn_sampler *s, int relation, int32_t fanout)
{
    if (s->how.method == GNN_DRAW_WEIGHTED) return fanout && s->graph->relations[relation].weights;
    return s->how.method == GNN_DRAW_LABOR && fanout > 0;
}

size_t gnn_heap_bytes(int64_t n_drawn)
{
    return (size_t)n_drawn * sizeof(candidate);
}

/* A source keeps its number for n_dependent batches. Each changes at its own phase, so that the sampled nodes drift
 * evenly and any batch can be computed alone. Parallel edges get a number each, as their chances must add up. */
static double labor_rank(drawing *d, gnn_node source)
{
    d->n_copies = source == d->last_source ? d->n_copies + 1 : 0;
    d->last_source = source;
    gnn_key key = gnn_key_fold(d->key, d->n_copies << 32 | source);
    if (d->n_dependent <= 1) return gnn_unit(key);
    int64_t phase = (int64_t)gnn_below(key, (uint64_t)d->n_dependent);
    return gnn_unit(gnn_key_fold(key, (uint64_t)(d->era + (d->place_in_era + phase >= d->n_dependent))));
}

static double weighted_rank(const drawing *d, float weight)
{
    double u = gnn_unit(gnn_key_fold(d->list_key, d->n_seen));
    bool hopeless = d->n_held == d->fanout && u > d->heap[0].rank * weight; /* The variate is at least u. */
    return hopeless ? INFINITY : -log1p(-u) / weight;
}

static void offer(drawing *d, candidate c)
{
    candidate *heap = d->heap;
    int64_t at = 0;
    if (d->n_held < d->fanout)
        for (at = d->n_held++; at && heap[(at - 1) / 2].rank < c.rank; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    else if (c.rank >= heap[0].rank) return;
    else
        for (int64_t child; (child = 2 * at + 1) < d->n_held; at = child) {
            child += child + 1 < d->n_held && heap[child + 1].rank > heap[child].rank;
            if (heap[child].rank <= c.rank) break;
            heap[at] = heap[child];
        }
    heap[at] = c;
}

static void keep(drawing *d, gnn_node source, int64_t position)
{
    if (d->positions) d->positions[d->n_edges] = position;
    d->sources[d->n_edges++] = source;
}

static int by_position(const void *a, const void *b)
{
    int64_t x = ((const candidate *)a)->position, y = ((const candidate *)b)->position;
    return (x > y) - (x < y);
}

static void keep_held(drawing *d)
{
    enum { FEW = 32 };
    candidate *held = d->heap;
    if (d->n_held > FEW) qsort(held, (size_t)d->n_held, sizeof *held, by_position);
    for (int32_t i = 1, j; i < d->n_held; i++) {
        candidate c = held[i];
        for (j = i; j && held[j - 1].position > c.position; j--) held[j] = held[j - 1];
        held[j] = c;
    }
    for (int32_t i = 0; i < d->n_held; i++) keep(d, held[i].source, held[i].position);
    d->n_held = 0;
}

static gnn_status rank_stretch(gnn_walker *w, const gnn_stretch *stretch, gnn_error *err)
{
    (void)err;
    drawing d = *(drawing *)w->context; /* A copy stays in registers. */
    if (stretch->first == stretch->list.first) {
        d.takes_all = d.fanout == GNN_ALL_NEIGHBORS || gnn_holes_degree(&d.holes, stretch->list) <= d.fanout;
        d.list_key = gnn_key_fold(d.key, w->nodes[w->at]);
        d.n_seen = 0, d.last_source = -1;
    }
    const float *weights = stretch->weights;
    for (int32_t i = 0; i < stretch->n; i++) {
        int64_t position = stretch->first + i;
        gnn_node source = stretch->sources[i];
        if (gnn_holes_cover(&d.holes, position) || (weights && !(weights[i] > 0))) continue;
        if (d.takes_all) keep(&d, source, position);
        else offer(&d, (candidate){weights ? weighted_rank(&d, weights[i]) : labor_rank(&d, source), position, source});
        d.n_seen++;
    }
    if (stretch->first + stretch->n == stretch->list.end) keep_held(&d), d.offsets[w->at + 1] = d.n_edges;
    *(drawing *)w->context = d;
    return GNN_OK;
}

static drawing begin_drawing(const gnn_sampling *how, const gnn_request *r, int hop, int relation)
{
    int64_t n = how->labor_batches;
    if (how->method == GNN_DRAW_WEIGHTED) return (drawing){.key = gnn_relation_key(r->key, hop, relation)};
    /* Relations share LABOR's numbers, and so agree on sources too. */
    if (n <= 1) return (drawing){.key = gnn_key_fold(r->key, (uint64_t)hop)};
    return (drawing){gnn_key_fold(r->series_key, (uint64_t)hop), n, r->place / n, .place_in_era = r->place % n};
}

gnn_status gnn_draw_by_rank(gnn_sampler *s, const gnn_request *requests, int n, int hop, int relation, int32_t fanout,
                            int64_t *positions, gnn_error *err)
{
    drawing drawings[GNN_MAX_WINDOW];
    gnn_walker walkers[GNN_MAX_WINDOW];
    int layer = s->how.n_layers - 1 - hop;
    int64_t n_room = 0;
    for (int k = 0; k < n; k++)
        n_room = gnn_max(n_room, gnn_min(fanout, requests[k].batch->typed[layer].relations[relation].n_edges));
    gnn_status rc = gnn_buffer_reserve(&s->heaps, (size_t)n, gnn_heap_bytes(n_room + 1), err);
    if (rc) return rc;
    for (int k = 0; k < n; k++) {
        const gnn_block *g = &requests[k].batch->typed[layer].relations[relation];
        drawing *d = &drawings[k];
        *d = begin_drawing(&s->how, &requests[k], hop, relation);
        d->fanout = fanout;
        d->holes = gnn_holes_of(s, requests, k, relation);
        d->offsets = (int32_t *)g->offsets, d->sources = (gnn_node *)g->src, d->positions = k ? NULL : positions;
        d->heap = (candidate *)s->heaps.data + k * n_room;
        walkers[k] = (gnn_walker){g->dst_nodes, g->n_edges ? g->n_dst : 0, .context = d};
    }
    rc = gnn_lists_scan(s, relation, s->how.method == GNN_DRAW_WEIGHTED, walkers, n, rank_stretch, err);
    for (int k = 0; k < n && !rc; k++)
        gnn_batch_relations(requests[k].batch, layer)[relation].n_edges = drawings[k].n_edges;
    return rc;
}
