#include "train/predict/edges.h"

#include "sampler/rules.h"

enum { PIECE_NODES = 4096, PIECE_EDGES = 1 << 18 };

typedef struct span {
    int64_t first, end;
} span;

static gnn_status damaged(const gnn_data *d, const char *array, gnn_error *err)
{
    return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: its %s are out of order; run gnn-info --verify",
                    d->graph.path, array);
}

/* For at most PIECE_NODES. */
static gnn_status read_spans(const gnn_data *d, const gnn_node *nodes, int64_t n, span *spans, gnn_error *err)
{
    int64_t *rows = (int64_t *)spans; /* which the gather replaces by their offsets */
    for (int64_t i = 0; i < n; i++) rows[2 * i] = nodes[i], rows[2 * i + 1] = (int64_t)nodes[i] + 1;
    gnn_status rc = gnn_reader_gather(d->reader, d->graph.relations->offsets, rows, 2 * n, spans, err);
    for (int64_t i = 0, reached = 0; i < n && !rc; reached = spans[i++].end)
        if (spans[i].first < reached || spans[i].end < spans[i].first || spans[i].end > d->graph.n_edges)
            rc = damaged(d, "offsets", err);
    return rc;
}

gnn_status gnn_edges_count(const gnn_data *d, const gnn_node *nodes, int64_t n, int64_t *n_edges, gnn_error *err)
{
    span spans[PIECE_NODES];
    gnn_status rc = GNN_OK;
    *n_edges = 0;
    for (int64_t first = 0; first < n && !rc; first += PIECE_NODES) {
        int64_t n_piece = gnn_min(PIECE_NODES, n - first);
        rc = read_spans(d, nodes + first, n_piece, spans, err);
        for (int64_t i = 0; i < n_piece && !rc; i++) *n_edges += spans[i].end - spans[i].first;
    }
    return rc;
}

static gnn_status read_loops(const gnn_data *d, const gnn_node *nodes, int64_t n, uint32_t *loops, gnn_error *err)
{
    int64_t rows[PIECE_NODES];
    for (int64_t i = 0; i < n; i++) rows[i] = nodes[i];
    return gnn_reader_gather(d->reader, d->graph.relations->loops, rows, n, loops, err);
}

gnn_status gnn_edges_degrees(const gnn_data *d, bool self_loops, const gnn_node *nodes, int64_t n, float *degrees,
                             gnn_error *err)
{
    span spans[PIECE_NODES];
    uint32_t loops[PIECE_NODES] = {0};
    gnn_status rc = GNN_OK;
    for (int64_t first = 0; first < n && !rc; first += PIECE_NODES) {
        int64_t n_piece = gnn_min(PIECE_NODES, n - first);
        rc = read_spans(d, nodes + first, n_piece, spans, err);
        if (!rc && self_loops && d->graph.relations->loops) rc = read_loops(d, nodes + first, n_piece, loops, err);
        for (int64_t i = 0; i < n_piece && !rc; i++)
            degrees[first + i] = gnn_degree_without(spans[i].end - spans[i].first, loops[i]);
    }
    return rc;
}

typedef struct scan {
    const gnn_data *data;
    bool self_loops;
    const gnn_node *nodes;
    gnn_edges_fn *visit;
    void *context;
    gnn_buffer edges; /* their positions, then their sources */
    int64_t n_edges, n_used;
} scan;

/* Reads edges from position `at` on, which is in the first span. */
static gnn_status refill(scan *s, const span *spans, int64_t n_spans, int64_t at, gnn_error *err)
{
    int64_t *positions = s->edges.data, n = 0;
    for (int64_t i = 0; i < n_spans && n < PIECE_EDGES; i++)
        for (at = gnn_max(at, spans[i].first); at < spans[i].end && n < PIECE_EDGES; at++) positions[n++] = at;
    s->n_edges = n;
    s->n_used = 0;
    return gnn_reader_gather(s->data->reader, s->data->graph.relations->sources, positions, n, positions, err);
}

/* Passes sources on, with the node's one loop, if it is still due, where the order has it. */
static gnn_status pass_on(const scan *s, int64_t dst, const gnn_node *sources, int64_t n, bool *loop_due,
                          gnn_error *err)
{
    int64_t n_below = 0;
    while (s->self_loops && n_below < n && sources[n_below] < s->nodes[dst]) n_below++;
    int64_t above = n_below;
    while (s->self_loops && above < n && sources[above] == s->nodes[dst]) above++;
    gnn_status rc = n_below ? s->visit(s->context, dst, sources, n_below, err) : GNN_OK;
    if (!rc && *loop_due && n_below < n) *loop_due = false, rc = s->visit(s->context, dst, &s->nodes[dst], 1, err);
    return rc || above == n ? rc : s->visit(s->context, dst, sources + above, n - above, err);
}

/* The first span is this node's, and the others are read ahead. */
static gnn_status scan_node(scan *s, int64_t dst, const span *spans, int64_t n_spans, gnn_error *err)
{
    bool loop_due = s->self_loops;
    gnn_node last = 0;
    gnn_status rc = GNN_OK;
    for (int64_t at = spans->first, n; at < spans->end && !rc; at += n) {
        if (s->n_used == s->n_edges) rc = refill(s, spans, n_spans, at, err);
        if (rc) return rc;
        const gnn_node *sources = (const gnn_node *)s->edges.data + s->n_used;
        s->n_used += n = gnn_min(spans->end - at, s->n_edges - s->n_used);
        bool ascending = true;
        for (int64_t e = 0; e < n; last = sources[e++]) ascending &= last <= sources[e];
        rc = ascending && last < s->data->graph.n_nodes ? pass_on(s, dst, sources, n, &loop_due, err)
                                                        : damaged(s->data, "edges", err);
    }
    return rc || !loop_due ? rc : s->visit(s->context, dst, &s->nodes[dst], 1, err);
}

gnn_status gnn_edges_scan(const gnn_data *d, bool self_loops, const gnn_node *nodes, int64_t n, gnn_edges_fn *visit,
                          void *context, gnn_error *err)
{
    if (gnn_store_array(d->store, GNN_OF_RELATION, 0, GNN_TIMES))
        return gnn_fail(err, GNN_EINPUT,
                        "%s: exact mode needs edges without times; use --fanout with -1 for each layer", d->graph.path);
    scan s = {.data = d, .self_loops = self_loops, .nodes = nodes, .visit = visit, .context = context};
    span spans[PIECE_NODES];
    gnn_status rc = gnn_buffer_alloc(&s.edges, PIECE_EDGES, sizeof(int64_t), err);
    for (int64_t first = 0; first < n && !rc; first += PIECE_NODES) {
        int64_t n_piece = gnn_min(PIECE_NODES, n - first);
        rc = read_spans(d, nodes + first, n_piece, spans, err);
        for (int64_t i = 0; i < n_piece && !rc; i++) rc = scan_node(&s, first + i, spans + i, n_piece - i, err);
    }
    gnn_buffer_free(&s.edges);
    return rc;
}
