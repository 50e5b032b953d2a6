/* Reading a relation's lists of neighbours: where they lie, or all of their edges. */
#include "sampler/hop.h"

enum { GROUP_NODES = 4096, PIECE_EDGES = 32768 };

/* A scan takes a group of nodes at a time, and reads their lists a piece at a time. */
typedef struct piece {
    gnn_node nodes[GROUP_NODES];
    gnn_span lists[GROUP_NODES];
    gnn_node sources[PIECE_EDGES];
    float weights[PIECE_EDGES];
} piece;

_Static_assert(sizeof(piece) + PIECE_EDGES * sizeof(int64_t) <= GNN_SCAN_BYTES * 8 / 9, "with headroom");

static gnn_status damaged(const gnn_sampler *s, const char *array, gnn_error *err)
{
    return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: its %s are out of range; run gnn-info --verify",
                    s->graph->path, array);
}

gnn_status gnn_spans_read(gnn_sampler *s, int relation, const gnn_node *nodes, int64_t n, gnn_span *out, gnn_error *err)
{
    const gnn_topology *t = &s->graph->topology;
    const gnn_adjacency *a = &s->graph->relations[relation];
    gnn_status rc = gnn_buffer_reserve(&s->rows, (size_t)n, 2 * sizeof(int64_t), err);
    if (rc) return rc;
    int64_t *rows = s->rows.data, first = t->first_of_type[t->relations[relation].dst_type];
    for (int64_t i = 0; i < n; i++) rows[2 * i] = nodes[i] - first, rows[2 * i + 1] = nodes[i] - first + 1;
    rc = gnn_reader_gather(s->reader, a->offsets, rows, 2 * n, out, err);
    if (rc) return rc;

    int64_t reached = 0;
    bool ascending = true;
    for (int64_t i = 0; i < n; reached = out[i++].end)
        ascending &= reached <= out[i].first && out[i].first <= out[i].end;
    return ascending && reached <= a->n_edges ? GNN_OK : damaged(s, "offsets", err);
}

gnn_status gnn_sources_adopt(const gnn_sampler *s, int relation, gnn_node *sources, int64_t n, gnn_error *err)
{
    const gnn_topology *t = &s->graph->topology;
    const int64_t *of_type = &t->first_of_type[t->relations[relation].src_type];
    gnn_node first = (gnn_node)of_type[0], n_nodes = (gnn_node)(of_type[1] - of_type[0]);
    bool known = true;
    for (int64_t e = 0; e < n; e++) known &= sources[e] < n_nodes;
    for (int64_t e = 0; first && e < n; e++) sources[e] += first;
    return known ? GNN_OK : damaged(s, "edges", err);
}

typedef struct scan {
    gnn_sampler *sampler;
    int relation;
    bool weights;
    gnn_walker *walkers;
    int n_walkers;
    gnn_visit_fn *visit;
    piece *piece;
} scan;

/* A place in the lists of a group. */
typedef struct mark {
    int32_t list;
    int64_t position;
} mark;

/* Merges the walkers' next nodes into a group, and returns its size. */
static int32_t take_group(const scan *c)
{
    gnn_walker *end = c->walkers + c->n_walkers;
    int32_t n = 0;
    for (int64_t last = -1; n <= GROUP_NODES; c->piece->nodes[n++] = (gnn_node)last) {
        int64_t least = INT64_MAX;
        for (gnn_walker *w = c->walkers; w < end; w++) {
            w->n_taken += w->n_taken < w->n && w->nodes[w->n_taken] == last;
            if (w->n_taken < w->n) least = gnn_min(least, w->nodes[w->n_taken]);
        }
        if (least == INT64_MAX || n == GROUP_NODES) break;
        last = least;
    }
    return n;
}

/* Reads a piece, and moves `at` past it. */
static gnn_status read_piece(const scan *c, int32_t n_lists, mark *at, gnn_error *err)
{
    gnn_sampler *s = c->sampler;
    const gnn_adjacency *a = &s->graph->relations[c->relation];
    int64_t *rows = s->rows.data, n = 0;
    for (; at->list < n_lists && n < PIECE_EDGES; at->list++) {
        gnn_span list = c->piece->lists[at->list];
        int64_t first = gnn_max(at->position, list.first), n_taken = gnn_min(list.end - first, PIECE_EDGES - n);
        for (int64_t i = 0; i < n_taken; i++) rows[n + i] = first + i;
        n += n_taken;
        at->position = first + n_taken;
        if (at->position < list.end) break;
    }
    gnn_status rc = gnn_reader_gather(s->reader, a->sources, rows, n, c->piece->sources, err);
    if (!rc && c->weights) rc = gnn_reader_gather(s->reader, a->weights, rows, n, c->piece->weights, err);
    return rc ? rc : gnn_sources_adopt(s, c->relation, c->piece->sources, n, err);
}

static gnn_status show_piece(const scan *c, int32_t n_lists, mark from, mark to, gnn_error *err)
{
    const piece *p = c->piece;
    gnn_status rc = GNN_OK;
    for (int32_t i = from.list, n_shown = 0; i <= to.list && i < n_lists && !rc; i++) {
        gnn_span list = p->lists[i];
        int64_t first = gnn_max(from.position, list.first), end = i < to.list ? list.end : to.position;
        if (i == to.list && end <= first) break;
        gnn_stretch stretch = {list, first, (int32_t)(end - first), p->sources + n_shown,
                               c->weights ? p->weights + n_shown : NULL};
        n_shown += stretch.n;
        for (gnn_walker *w = c->walkers; w < c->walkers + c->n_walkers && !rc; w++) {
            if (w->at == w->n || w->nodes[w->at] != p->nodes[i]) continue;
            rc = c->visit(w, &stretch, err);
            w->at += i < to.list;
        }
    }
    return rc;
}

gnn_status gnn_lists_scan(gnn_sampler *s, int relation, bool weights, gnn_walker *walkers, int n, gnn_visit_fn *visit,
                          gnn_error *err)
{
    gnn_status rc = gnn_buffer_reserve(&s->piece, 1, sizeof(piece), err);
    if (!rc) rc = gnn_buffer_reserve(&s->rows, PIECE_EDGES, sizeof(int64_t), err);
    scan c = {s, relation, weights, walkers, n, visit, s->piece.data};
    for (int32_t n_lists; !rc && (n_lists = take_group(&c));) {
        rc = gnn_spans_read(s, relation, c.piece->nodes, n_lists, c.piece->lists, err);
        for (mark from = {0}, to = {0}; !rc && from.list < n_lists; from = to) {
            rc = read_piece(&c, n_lists, &to, err);
            if (!rc) rc = show_piece(&c, n_lists, from, to, err);
        }
    }
    return rc;
}

gnn_status gnn_buffer_extend(gnn_buffer *b, int64_t n_kept, int64_t n_more, size_t size, gnn_error *err)
{
    if (b->data && (size_t)(n_kept + n_more) * size <= b->capacity) return GNN_OK;
    gnn_buffer larger = {0};
    gnn_status rc = gnn_buffer_reserve(&larger, (size_t)(n_kept + n_kept / 2 + n_more), size, err);
    if (rc) return rc;
    if (b->data) memcpy(larger.data, b->data, (size_t)n_kept * size);
    gnn_buffer_free(b);
    *b = larger;
    return GNN_OK;
}
