/* A hop finds each query's range of candidates in the CSR, picks rows from it, and gathers them. The searches of all
 * queries advance together, one gather a round, so that on a disk their reads overlap and in memory their cache misses
 * do. Each node type has a CSR of its own, and takes its turn. */
#include "sampler/temporal.h"

#include <assert.h>
#include <inttypes.h>
#include <stdatomic.h>

/* For the first row of [low, high) whose time is not before `limit`, or else `high`. */
typedef struct search {
    int64_t low, high, limit;
    int32_t query;
    int32_t forward; /* whether its first probe fell short */
} search;

struct gnn_temporal_sampler {
    const gnn_timeline *timeline;
    gnn_reader *reader;
    int64_t max_queries, max_events;
    gnn_buffer memory;
    int64_t *begin, *end; /* by query: its candidates' rows */
    int64_t *latest;      /* by query: the id of its latest candidate, if it draws */
    search *searches;
    int64_t *rows, *values; /* of a gather */
    int32_t *queries;       /* grouped by type */
    int32_t *places;        /* in the hop, of each gathered row */
};

/* The queries of one node type. */
typedef struct side {
    int type;
    const int32_t *queries;
    int32_t n_queries;
} side;

static size_t gather_rows(int64_t max_queries, int64_t max_events)
{
    return (size_t)gnn_max(2 * max_queries, max_events);
}

static size_t scratch_bytes(int64_t max_queries, int64_t max_events)
{
    return (size_t)max_queries * (3 * sizeof(int64_t) + sizeof(search) + sizeof(int32_t)) +
           gather_rows(max_queries, max_events) * 2 * sizeof(int64_t) + (size_t)(max_events + 1) * sizeof(int32_t);
}

size_t gnn_temporal_sampler_bytes(int64_t max_queries, int64_t max_events)
{
    return sizeof(gnn_temporal_sampler) + gnn_round_up(scratch_bytes(max_queries, max_events), 4 * GNN_KIB);
}

gnn_status gnn_temporal_sampler_create(const gnn_timeline *l, gnn_reader *r, int64_t max_queries, int64_t max_events,
                                       gnn_temporal_sampler **out, gnn_error *err)
{
    *out = NULL;
    if (max_queries < 0 || max_events < 0 || gnn_max(max_queries, max_events) > INT32_MAX)
        return gnn_fail(err, GNN_ERANGE,
                        "a hop of %" PRId64 " queries and %" PRId64 " events is past the limit of %d; lower "
                        "--batch-size or --fanout",
                        max_queries, max_events, INT32_MAX);
    gnn_temporal_sampler *s = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_fail(err, GNN_ENOMEM, "%s: no memory for a sampler", l->path);
    *s = (gnn_temporal_sampler){.timeline = l, .reader = r, .max_queries = max_queries, .max_events = max_events};
    gnn_status rc = gnn_buffer_alloc(&s->memory, scratch_bytes(max_queries, max_events), 1, err);
    if (rc) {
        gnn_temporal_sampler_destroy(s);
        return rc;
    }
    s->searches = s->memory.data;
    s->begin = (int64_t *)(s->searches + max_queries);
    s->end = s->begin + max_queries;
    s->latest = s->end + max_queries;
    s->rows = s->latest + max_queries;
    s->values = s->rows + gather_rows(max_queries, max_events);
    s->queries = (int32_t *)(s->values + gather_rows(max_queries, max_events));
    s->places = s->queries + max_queries;
    *out = s;
    return GNN_OK;
}

void gnn_temporal_sampler_destroy(gnn_temporal_sampler *s)
{
    if (s) gnn_buffer_free(&s->memory);
    gnn_free(s);
}

static gnn_status gather(gnn_temporal_sampler *s, int slot, int64_t n, void *out, gnn_error *err)
{
    assert(s->timeline->caches[slot]);
    return gnn_cache_gather(s->timeline->caches[slot], s->reader, s->rows, n, out, NULL, err);
}

/* Runs the first n searches, whose first probes are in s->rows, into found[query]. With hints, later probes move away
 * from the first by steps that double, until halving what is left is the shorter step. */
static gnn_status run_searches(gnn_temporal_sampler *s, int type, int32_t n, int64_t *found, gnn_error *err)
{
    search *searches = s->searches;
    int64_t *rows = s->rows;
    const int64_t *values = s->values;
    const bool gallop = s->timeline->hints.data;
    for (int64_t reach = 0; n; reach = gnn_min(2 * reach + 1, INT64_MAX / 4)) {
        gnn_status rc = gather(s, GNN_TIMELINE_TIMES + type, n, s->values, err);
        if (rc) return rc;
        int32_t n_left = 0;
        for (int32_t i = 0; i < n; i++) {
            search q = searches[i];
            const int64_t before = -(int64_t)(values[i] < q.limit); /* a mask, as a branch would be a coin toss */
            q.low += (rows[i] + 1 - q.low) & before;
            q.high += (rows[i] - q.high) & ~before;
            int64_t probe = q.low + ((q.high - q.low) >> 1);
            if (gallop) {
                if (!reach) q.forward = (int32_t)before;
                probe = q.forward ? gnn_min(q.low + reach, probe) : gnn_max(q.high - 1 - reach, probe);
            }
            found[q.query] = q.low;
            searches[n_left] = q;
            rows[n_left] = probe;
            n_left += q.low < q.high;
        }
        n = n_left;
    }
    return GNN_OK;
}

/* Sets each query's candidates to all of its node's events. */
static gnn_status read_offsets(gnn_temporal_sampler *s, const side *d, const gnn_node *nodes, gnn_error *err)
{
    const gnn_timeline *l = s->timeline;
    const int64_t n_edges = gnn_array_describe(l->arrays[GNN_TIMELINE_TIMES + d->type])->n_rows, n = d->n_queries;
    for (int64_t i = 0; i < n; i++) {
        s->rows[2 * i] = nodes[d->queries[i]] - l->first_of_type[d->type];
        s->rows[2 * i + 1] = s->rows[2 * i] + 1;
    }
    gnn_status rc = gather(s, GNN_TIMELINE_OFFSETS + d->type, 2 * n, s->values, err);
    for (int64_t i = 0; i < n && !rc; i++) {
        int64_t begin = s->begin[d->queries[i]] = s->values[2 * i], end = s->end[d->queries[i]] = s->values[2 * i + 1];
        if (begin < 0 || end < begin || end > n_edges)
            rc = gnn_fail(err, GNN_ECORRUPT,
                          "%s: the store is damaged: a node has edges %" PRId64 " to %" PRId64 " of %" PRId64, l->path,
                          begin, end, n_edges);
    }
    return rc;
}

/* time - n_windows * duration. No event is before the least time, so stopping there changes no answer. */
static int64_t window_edge(int64_t time, int64_t n_windows, int64_t duration)
{
    __int128 edge = time - (__int128)n_windows * gnn_max(duration, 0);
    return edge < INT64_MIN ? INT64_MIN : (int64_t)edge;
}

/* Drops the candidates that are too late. Hints change no answer, so threads that share a map may race on them. */
static gnn_status find_ends(gnn_temporal_sampler *s, const side *d, const gnn_hop_rule *rule, const gnn_node *nodes,
                            const int64_t *times, gnn_error *err)
{
    _Atomic uint32_t *hints = s->timeline->hints.data;
    int32_t n = 0;
    for (int32_t i = 0; i < d->n_queries; i++) {
        const int32_t q = d->queries[i];
        const int64_t low = s->begin[q], high = s->end[q];
        s->searches[n] = (search){low, high, window_edge(times[q], rule->snapshot, rule->duration), q, 0};
        s->rows[n] = hints ? gnn_min(low + atomic_load_explicit(&hints[nodes[q]], memory_order_relaxed), high - 1)
                           : low + ((high - low) >> 1);
        n += low < high;
    }
    gnn_status rc = run_searches(s, d->type, n, s->end, err);
    for (int32_t i = 0; i < d->n_queries && hints && !rc; i++) {
        const int32_t q = d->queries[i];
        atomic_store_explicit(&hints[nodes[q]], (uint32_t)gnn_min(s->end[q] - s->begin[q], UINT32_MAX),
                              memory_order_relaxed);
    }
    return rc;
}

/* Drops the candidates that are too early for the window, or to be among the latest. */
static gnn_status find_begins(gnn_temporal_sampler *s, const side *d, const gnn_hop_rule *rule, const int64_t *times,
                              gnn_error *err)
{
    int32_t n = 0;
    for (int32_t i = 0; i < d->n_queries; i++) {
        const int32_t q = d->queries[i];
        if (!rule->uniform) s->begin[q] = gnn_max(s->begin[q], s->end[q] - rule->fanout);
        if (rule->duration <= 0 || s->begin[q] == s->end[q]) continue;
        s->searches[n] =
            (search){s->begin[q], s->end[q], window_edge(times[q], (int64_t)rule->snapshot + 1, rule->duration), q, 0};
        s->rows[n++] = s->end[q] - 1;
    }
    return run_searches(s, d->type, n, s->begin, err);
}

static bool draws(const gnn_temporal_sampler *s, int32_t query, int32_t fanout)
{
    return s->end[query] - s->begin[query] > fanout;
}

static gnn_status read_latest(gnn_temporal_sampler *s, const side *d, int32_t fanout, gnn_error *err)
{
    int32_t n = 0;
    for (int32_t i = 0; i < d->n_queries; i++)
        if (draws(s, d->queries[i], fanout)) s->rows[n++] = s->end[d->queries[i]] - 1;
    gnn_status rc = gather(s, GNN_TIMELINE_EDGE_IDS + d->type, n, s->values, err);
    for (int32_t i = 0, at = 0; i < d->n_queries && !rc; i++)
        if (draws(s, d->queries[i], fanout)) s->latest[d->queries[i]] = s->values[at++];
    return rc;
}

static gnn_status find_candidates(gnn_temporal_sampler *s, const side *d, const gnn_hop_rule *rule,
                                  const gnn_node *nodes, const int64_t *times, gnn_error *err)
{
    if (!rule->fanout || !s->timeline->arrays[GNN_TIMELINE_OFFSETS + d->type]) {
        for (int32_t i = 0; i < d->n_queries; i++) s->begin[d->queries[i]] = s->end[d->queries[i]] = 0;
        return GNN_OK;
    }
    gnn_status rc = read_offsets(s, d, nodes, err);
    if (!rc) rc = find_ends(s, d, rule, nodes, times, err);
    if (!rc) rc = find_begins(s, d, rule, times, err);
    return rc || !rule->uniform ? rc : read_latest(s, d, rule->fanout, err);
}

/* Draws n of a query's candidates, and inserts each in order without a branch. */
static void draw_rows(const gnn_temporal_sampler *s, int32_t query, gnn_key key, int32_t n, int64_t *rows)
{
    const uint64_t n_candidates = (uint64_t)(s->end[query] - s->begin[query]);
    key = gnn_key_fold(gnn_key_fold(key, n_candidates), (uint64_t)s->latest[query]);
    for (int32_t i = 0; i < n; i++) {
        int64_t row = s->begin[query] + (int64_t)gnn_below(gnn_key_fold(key, (uint64_t)i), n_candidates);
        for (int32_t j = 0; j < i; j++) {
            int64_t other = rows[j];
            rows[j] = gnn_min(row, other);
            row = gnn_max(row, other);
        }
        rows[i] = row;
    }
}

/* Lists the side's rows of the CSR, and returns how many. */
static int32_t pick_rows(gnn_temporal_sampler *s, const side *d, const gnn_hop_rule *rule, const int64_t *times,
                         const int32_t *offsets)
{
    int64_t *rows = s->rows;
    for (int32_t i = 0; i < d->n_queries; i++) {
        const int32_t q = d->queries[i], n = offsets[q + 1] - offsets[q];
        const int64_t begin = s->begin[q];
        if (draws(s, q, n)) draw_rows(s, q, gnn_key_fold(rule->key, (uint64_t)times[q]), n, rows);
        else
            for (int32_t j = 0; j < n; j++) rows[j] = begin + j;
        rows += n;
    }
    return (int32_t)(rows - s->rows);
}

static gnn_status read_neighbors(gnn_temporal_sampler *s, int type, int32_t n, gnn_node *out, gnn_error *err)
{
    const gnn_timeline *l = s->timeline;
    const int other = l->n_types - 1 - type;
    const gnn_node first = (gnn_node)l->first_of_type[other], n_nodes = (gnn_node)l->first_of_type[other + 1] - first;
    gnn_status rc = gather(s, GNN_TIMELINE_SOURCES + type, n, out, err);
    for (int32_t i = 0; i < n && !rc; i++) {
        if (out[i] >= n_nodes)
            rc = gnn_fail(err, GNN_ECORRUPT,
                          "%s: the store is damaged: edge %" PRId64 " comes from node %" PRIu32 " of %" PRIu32, l->path,
                          s->rows[i], out[i], n_nodes);
        out[i] += first;
    }
    return rc;
}

static gnn_status read_events(gnn_temporal_sampler *s, int type, int32_t n, int64_t *out, gnn_error *err)
{
    const int64_t n_events = s->timeline->n_events;
    gnn_status rc = gather(s, GNN_TIMELINE_EDGE_IDS + type, n, out, err);
    for (int32_t i = 0; i < n && !rc; i++)
        if ((uint64_t)out[i] >= (uint64_t)n_events)
            rc = gnn_fail(err, GNN_ECORRUPT,
                          "%s: the store is damaged: edge %" PRId64 " is event %" PRId64 " of %" PRId64,
                          s->timeline->path, s->rows[i], out[i], n_events);
    return rc;
}

static inline void scatter(const gnn_temporal_sampler *s, int32_t n, size_t size, void *out)
{
    for (int32_t i = 0; i < n; i++)
        memcpy((char *)out + (size_t)s->places[i] * size, (const char *)s->values + (size_t)i * size, size);
}

/* A side that has all of the hop's events gathers them in place. */
static gnn_status fill(gnn_temporal_sampler *s, const side *d, int32_t n, bool in_place, const gnn_hop *out,
                       gnn_error *err)
{
    for (int32_t i = 0, at = 0; i < d->n_queries && !in_place; i++)
        for (int32_t e = out->offsets[d->queries[i]]; e < out->offsets[d->queries[i] + 1]; e++) s->places[at++] = e;
    gnn_status rc = read_neighbors(s, d->type, n, in_place ? out->neighbors : (gnn_node *)s->values, err);
    if (!rc && !in_place) scatter(s, n, sizeof *out->neighbors, out->neighbors);
    if (!rc) rc = gather(s, GNN_TIMELINE_TIMES + d->type, n, in_place ? out->times : s->values, err);
    if (!rc && !in_place) scatter(s, n, sizeof *out->times, out->times);
    if (!rc) rc = read_events(s, d->type, n, in_place ? out->events : s->values, err);
    if (!rc && !in_place) scatter(s, n, sizeof *out->events, out->events);
    return rc;
}

/* Each side keeps the order of the queries. */
static gnn_status group_queries(gnn_temporal_sampler *s, const gnn_node *nodes, int32_t n, side *sides, gnn_error *err)
{
    const gnn_timeline *l = s->timeline;
    int32_t n_first = 0;
    if (n > s->max_queries)
        return gnn_fail(err, GNN_ERANGE, "a hop has %d queries, and room for %" PRId64, n, s->max_queries);
    for (int32_t q = 0; q < n; q++) {
        if (nodes[q] >= l->n_nodes) return gnn_timeline_fail_node(l, nodes[q], err);
        n_first += !gnn_timeline_type(l, nodes[q]);
    }
    for (int32_t q = 0, first = 0, second = n_first; q < n; q++)
        s->queries[gnn_timeline_type(l, nodes[q]) ? second++ : first++] = q;
    sides[0] = (side){0, s->queries, n_first};
    sides[1] = (side){1, s->queries + n_first, n - n_first};
    return GNN_OK;
}

static gnn_status count_events(const gnn_temporal_sampler *s, int32_t n_queries, int32_t fanout, int32_t *offsets,
                               gnn_error *err)
{
    int64_t n = offsets[0] = 0;
    for (int32_t q = 0; q < n_queries; q++) {
        n += gnn_min(s->end[q] - s->begin[q], fanout);
        offsets[q + 1] = (int32_t)n;
    }
    if (n <= s->max_events) return GNN_OK;
    return gnn_fail(err, GNN_ERANGE, "a hop has %" PRId64 " events, and room for %" PRId64, n, s->max_events);
}

gnn_status gnn_temporal_sample(gnn_temporal_sampler *s, const gnn_hop_rule *rule, const gnn_node *nodes,
                               const int64_t *times, int32_t n_queries, const gnn_hop *out, gnn_error *err)
{
    assert(rule->fanout >= 0 && rule->snapshot >= 0);
    side sides[2] = {0};
    gnn_status rc = group_queries(s, nodes, n_queries, sides, err);
    for (const side *d = sides; d < sides + 2 && !rc; d++)
        if (d->n_queries) rc = find_candidates(s, d, rule, nodes, times, err);
    if (!rc) rc = count_events(s, n_queries, rule->fanout, out->offsets, err);
    for (const side *d = sides; d < sides + 2 && !rc; d++) {
        int32_t n = pick_rows(s, d, rule, times, out->offsets);
        if (n) rc = fill(s, d, n, n == out->offsets[n_queries], out, err);
    }
    return rc;
}
