/* Finds where a request's excluded edges lie in the CSRs, once for all its hops. Draws then step over those holes, and
 * so give exactly what they would on a graph without the edges. A list is searched by bisection if it is in memory and
 * ascends, and is otherwise scanned. */
#include <stdlib.h>

#include "sampler/hop.h"

enum { FORWARD = 1, BACKWARD = 2 };

static int listed_relation(const gnn_graph *g, int r)
{
    const gnn_relation *stored = gnn_store_relation(g->store, r);
    return stored->is_reverse ? stored->reverse_of : r;
}

static bool named_as_reverse(const char *name, const char *of)
{
    size_t n = strlen(GNN_REVERSE_PREFIX);
    return !strncmp(name, GNN_REVERSE_PREFIX, n) && !strcmp(name + n, of);
}

/* Users list reverses as relations of their own, such as author-paper beside paper-author. To take an unrelated one for
 * a reverse hides a few edges; to miss one gives the answers away. Within one type, where every relation would qualify,
 * ingest has compared their edges. */
static bool may_mirror(const gnn_relation *a, const gnn_relation *b)
{
    if (a->src_type != b->dst_type || a->dst_type != b->src_type) return false;
    return a->src_type != a->dst_type || (a->mirror_group && a->mirror_group == b->mirror_group) ||
           named_as_reverse(a->name, b->name) || named_as_reverse(b->name, a->name);
}

/* Which ways round relation r may hold the excluded pairs. */
static int directions(const gnn_graph *g, const gnn_excluded *x, int r)
{
    if (!x->n) return 0;
    const gnn_relation_ends *ends = g->topology.relations;
    int target = listed_relation(g, x->relation), listed = listed_relation(g, r);
    if (listed != target && !may_mirror(gnn_store_relation(g->store, listed), gnn_store_relation(g->store, target)))
        return 0;
    if (ends[r].src_type == ends[r].dst_type) return FORWARD | BACKWARD;
    return ends[r].src_type == ends[x->relation].src_type ? FORWARD : BACKWARD;
}

static bool is_of_type(const gnn_topology *t, gnn_node node, int type)
{
    return t->first_of_type[type] <= node && node < t->first_of_type[type + 1];
}

static gnn_status check_pairs(const gnn_graph *g, const gnn_excluded *x, gnn_error *err)
{
    const gnn_topology *t = &g->topology;
    bool fit = !x->n || (x->relation >= 0 && x->relation < t->n_relations);
    for (int32_t i = 0; i < x->n && fit; i++)
        fit = is_of_type(t, x->pairs[i].src, t->relations[x->relation].src_type) &&
              is_of_type(t, x->pairs[i].dst, t->relations[x->relation].dst_type);
    return fit ? GNN_OK : gnn_fail(err, GNN_ERANGE, "%s: an excluded pair is not of its relation's types", g->path);
}

/* One request's search of one relation. A pair is dst << 32 | src. */
typedef struct search {
    int relation;
    const uint64_t *pairs, *end; /* distinct and ascending; those of the dst in hand come first */
    gnn_buffer *holes;
    int64_t *n_holes;
} search;

static int ascending(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* Gives the search its pairs, and the walker their distinct dst. */
static gnn_status list_pairs(const gnn_request *r, int ways, search *c, gnn_walker *w, gnn_error *err)
{
    size_t n = 0, most = 2 * (size_t)r->excluded.n;
    gnn_status rc = gnn_buffer_reserve(&r->batch->pairs, most, sizeof(uint64_t) + sizeof(gnn_node), err);
    if (rc) return rc;
    uint64_t *pairs = r->batch->pairs.data, *end = pairs;
    gnn_node *nodes = (gnn_node *)(pairs + most);
    for (const gnn_pair *p = r->excluded.pairs; p < r->excluded.pairs + r->excluded.n; p++) {
        if (ways & FORWARD) pairs[n++] = (uint64_t)p->dst << 32 | p->src;
        if (ways & BACKWARD) pairs[n++] = (uint64_t)p->src << 32 | p->dst;
    }
    qsort(pairs, n, sizeof *pairs, ascending);
    for (size_t i = 0; i < n; i++) {
        if (!w->n || nodes[w->n - 1] != pairs[i] >> 32) nodes[w->n++] = (gnn_node)(pairs[i] >> 32);
        if (end == pairs || end[-1] != pairs[i]) *end++ = pairs[i];
    }
    c->pairs = pairs, c->end = end, w->nodes = nodes;
    return GNN_OK;
}

static gnn_status add_hole(search *c, gnn_span span, bool is_loop, gnn_error *err)
{
    gnn_status rc = gnn_buffer_extend(c->holes, *c->n_holes, 1, sizeof(gnn_hole), err);
    if (!rc) ((gnn_hole *)c->holes->data)[(*c->n_holes)++] = (gnn_hole){span, c->relation, is_loop};
    return rc;
}

/* The first position of a cached list whose stored source is not below `source`. */
static int64_t bisect(const gnn_table *sources, gnn_span list, int64_t source)
{
    while (list.first < list.end) {
        int64_t middle = list.first + (list.end - list.first) / 2;
        gnn_node found = 0;
        gnn_table_copy(sources, &middle, 1, &found);
        if (found < source) list.first = middle + 1;
        else list.end = middle;
    }
    return list.first;
}

/* The cached lists are the first, so the walker keeps the others. */
static gnn_status search_cached(gnn_sampler *s, search *c, gnn_walker *w, gnn_error *err)
{
    const gnn_topology *t = &s->graph->topology;
    const gnn_adjacency *a = &s->graph->relations[c->relation];
    if (a->in_time_order || !a->n_cached) return GNN_OK;
    int64_t first_source = t->first_of_type[t->relations[c->relation].src_type];
    gnn_status rc = gnn_buffer_reserve(&s->spans, (size_t)w->n, sizeof(gnn_span), err);
    if (!rc) rc = gnn_spans_read(s, c->relation, w->nodes, w->n, s->spans.data, err);
    for (const gnn_span *list = s->spans.data; !rc && w->n && list->end <= a->n_cached; list++, w->nodes++, w->n--)
        for (; !rc && c->pairs < c->end && *c->pairs >> 32 == *w->nodes; c->pairs++) {
            gnn_node src = (gnn_node)*c->pairs;
            gnn_span copies = {bisect(a->sources, *list, src - first_source), list->end};
            copies.end = bisect(a->sources, copies, src - first_source + 1);
            if (copies.first < copies.end) rc = add_hole(c, copies, src == *w->nodes, err);
        }
    return rc;
}

static gnn_status search_stretch(gnn_walker *w, const gnn_stretch *stretch, gnn_error *err)
{
    search *c = w->context;
    gnn_node dst = w->nodes[w->at];
    while (*c->pairs >> 32 < dst) c->pairs++;
    size_t n_pairs = 1;
    while (c->pairs + n_pairs < c->end && c->pairs[n_pairs] >> 32 == dst) n_pairs++;
    gnn_status rc = GNN_OK;
    for (int32_t i = 0, end; i < stretch->n && !rc; i = end) {
        gnn_node src = stretch->sources[i];
        for (end = i + 1; end < stretch->n && stretch->sources[end] == src;) end++;
        if (bsearch(&(uint64_t){(uint64_t)dst << 32 | src}, c->pairs, n_pairs, sizeof *c->pairs, ascending))
            rc = add_hole(c, (gnn_span){stretch->first + i, stretch->first + end}, src == dst, err);
    }
    return rc;
}

static gnn_status search_relation(gnn_sampler *s, const gnn_request *requests, int n, int relation, gnn_error *err)
{
    search searches[GNN_MAX_WINDOW];
    gnn_walker walkers[GNN_MAX_WINDOW];
    int n_walkers = 0;
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++) {
        int ways = directions(s->graph, &requests[k].excluded, relation);
        if (!ways) continue;
        search *c = &searches[n_walkers];
        gnn_walker *w = &walkers[n_walkers];
        *c = (search){.relation = relation, .holes = &requests[k].batch->holes, .n_holes = &s->n_holes[k]};
        *w = (gnn_walker){.context = c};
        rc = list_pairs(&requests[k], ways, c, w, err);
        if (!rc) rc = search_cached(s, c, w, err);
        n_walkers += w->n > 0;
    }
    return rc || !n_walkers ? rc : gnn_lists_scan(s, relation, false, walkers, n_walkers, search_stretch, err);
}

gnn_status gnn_holes_find(gnn_sampler *s, const gnn_request *requests, int n, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++) s->n_holes[k] = 0, rc = check_pairs(s->graph, &requests[k].excluded, err);
    for (int r = 0; r < s->graph->topology.n_relations && !rc; r++) rc = search_relation(s, requests, n, r, err);
    return rc;
}

gnn_holes gnn_holes_of(const gnn_sampler *s, const gnn_request *requests, int k, int relation)
{
    if (!s->n_holes[k]) return (gnn_holes){0};
    const gnn_hole *all = requests[k].batch->holes.data;
    gnn_holes h = {all, all + s->n_holes[k]};
    while (h.at < h.end && h.at->relation < relation) h.at++;
    while (h.at < h.end && h.end[-1].relation > relation) h.end--;
    return h;
}
