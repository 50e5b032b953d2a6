/* Divides memory among a timeline's caches. */
#include "sampler/timeline.h"

/* The events' own columns are read in order, so they gain nothing from more than a few large pieces. */
#define EVENT_BYTES (6 * GNN_MIB)
enum { EVENT_SHARE = 8 };

/* Slots [first, end) of the timeline's arrays. */
typedef struct group {
    int first, end;
} group;

static const group offsets = {GNN_TIMELINE_OFFSETS, GNN_TIMELINE_SOURCES},
                   edges = {GNN_TIMELINE_SOURCES, GNN_TIMELINE_EVENT_SRC},
                   events = {GNN_TIMELINE_EVENT_SRC, GNN_TIMELINE_EVENT_FEATURES},
                   adjacency = {GNN_TIMELINE_OFFSETS, GNN_TIMELINE_EVENT_FEATURES},
                   features = {GNN_TIMELINE_EVENT_FEATURES, GNN_TIMELINE_N_ARRAYS};

/* Bytes by slot; 0 for an array that is absent or not used. */
typedef struct plan {
    size_t given[GNN_TIMELINE_N_ARRAYS], whole[GNN_TIMELINE_N_ARRAYS];
} plan;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool is_used(const gnn_timeline *l, gnn_timeline_use use, int slot)
{
    if (!l->arrays[slot]) return false;
    if (slot < events.first) return use.neighbors;
    if (slot < events.end) return true;
    return slot == GNN_TIMELINE_EVENT_FEATURES ? use.event_features : use.node_features;
}

static plan least_plan(const gnn_timeline *l, gnn_timeline_use use)
{
    plan p = {0};
    for (int i = 0; i < GNN_TIMELINE_N_ARRAYS; i++) {
        if (!is_used(l, use, i)) continue;
        p.whole[i] = gnn_cache_whole_bytes(l->arrays[i]);
        p.given[i] = smaller(p.whole[i], gnn_cache_least_bytes(l->arrays[i]));
    }
    return p;
}

static size_t total(const size_t *bytes, group g)
{
    size_t sum = 0;
    for (int i = g.first; i < g.end; i++) sum += bytes[i];
    return sum;
}

static size_t hint_bytes(const gnn_timeline *l, gnn_timeline_use use)
{
    return use.neighbors ? gnn_round_up((size_t)l->n_nodes * sizeof(uint32_t), 4 * GNN_KIB) : 0;
}

gnn_timeline_sizes gnn_timeline_whole(const gnn_timeline *l, gnn_timeline_use use)
{
    plan p = least_plan(l, use);
    return (gnn_timeline_sizes){total(p.whole, adjacency), total(p.whole, features)};
}

gnn_timeline_sizes gnn_timeline_least(const gnn_timeline *l, gnn_timeline_use use)
{
    plan p = least_plan(l, use);
    return (gnn_timeline_sizes){smaller(total(p.given, adjacency) + hint_bytes(l, use), total(p.whole, adjacency)),
                                total(p.given, features)};
}

/* Deals out up to `bytes` in equal shares, and again what an array that becomes whole leaves. Returns how much it
 * dealt. Shares are equal, not by size, because an active node needs about one line of each array however wide its
 * rows. */
static size_t deal(plan *p, group g, size_t bytes)
{
    for (size_t left = bytes;;) {
        size_t n_wanting = 0;
        for (int i = g.first; i < g.end; i++) n_wanting += p->given[i] < p->whole[i];
        if (!n_wanting || !left) return bytes - left;
        size_t share = left < n_wanting ? 1 : left / n_wanting;
        for (int i = g.first; i < g.end; i++) {
            size_t more = smaller(smaller(share, left), p->whole[i] - p->given[i]);
            p->given[i] += more;
            left -= more;
        }
    }
}

static size_t beyond(size_t bytes, size_t taken)
{
    return bytes - smaller(bytes, taken);
}

gnn_status gnn_timeline_place(gnn_timeline *l, gnn_reader *r, gnn_timeline_use use, gnn_timeline_sizes sizes,
                              const gnn_observer *observer, gnn_error *err)
{
    gnn_timeline_close(l);
    plan p = least_plan(l, use);
    size_t whole = total(p.whole, adjacency), hints = hint_bytes(l, use);
    size_t spare = beyond(sizes.adjacency_bytes, total(p.given, adjacency) + hints);
    if (sizes.adjacency_bytes >= whole || total(p.given, adjacency) + hints >= whole) {
        spare = whole;
        hints = 0;
    }
    spare -= deal(&p, offsets, spare);
    spare -= deal(&p, events, smaller(spare / EVENT_SHARE, EVENT_BYTES));
    spare -= deal(&p, edges, spare);
    deal(&p, events, spare);
    deal(&p, features, beyond(sizes.feature_bytes, total(p.given, features)));

    gnn_status rc = hints ? gnn_buffer_alloc(&l->hints, (size_t)l->n_nodes, sizeof(uint32_t), err) : GNN_OK;
    for (int i = 0; i < GNN_TIMELINE_N_ARRAYS && !rc; i++) {
        l->cache_bytes[i] = p.given[i];
        if (is_used(l, use, i)) rc = gnn_cache_open(r, l->arrays[i], p.given[i], observer, &l->caches[i], err);
    }
    return rc;
}
