/* Opens a timeline: finds its relation and arrays, and cuts its events into training, validation and test. */
#include "sampler/timeline.h"

#include <inttypes.h>
#include <math.h>

enum { N_PARTS = 3, TRAIN_PERCENT = 70, VALID_PERCENT = 15 };

bool gnn_store_is_timed(const gnn_store *s)
{
    for (int i = 0; i < gnn_store_n_relations(s); i++)
        if (gnn_store_array(s, GNN_OF_RELATION, i, GNN_TIMES)) return true;
    return false;
}

static gnn_status find_relation(gnn_timeline *l, gnn_error *err)
{
    const gnn_store *s = l->store;
    int n_listed = 0, n_relations = gnn_store_n_relations(s);
    for (int i = 0; i < n_relations; i++)
        if (!gnn_store_relation(s, i)->is_reverse && !n_listed++) l->relation = i;
    if (!gnn_store_is_timed(s))
        return gnn_fail(err, GNN_EINPUT, "%s: its edges have no times; ingest them with a time in --columns", l->path);
    if (n_listed != 1)
        return gnn_fail(err, GNN_EINPUT, "%s: has %d relations, and a temporal model takes one", l->path, n_listed);
    const gnn_relation *r = gnn_store_relation(s, l->relation);
    l->src_type = r->src_type;
    l->dst_type = r->dst_type;
    l->n_types = r->src_type == r->dst_type ? 1 : 2;
    l->is_undirected = r->undirected || n_relations > 1;
    l->unit = pow(10, -r->time_digits);
    if (gnn_store_n_types(s) != l->n_types)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: has %d node types, but its relation %s joins %d, and a temporal model takes no others",
                        l->path, gnn_store_n_types(s), r->name, l->n_types);
    if (n_relations > l->n_types)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: a temporal model takes a reverse of relation %s only between two types, and only one",
                        l->path, r->name);
    return GNN_OK;
}

static int32_t width_of(const gnn_array *a)
{
    return a ? gnn_array_describe(a)->width : 0;
}

static gnn_status find_nodes(gnn_timeline *l, gnn_error *err)
{
    for (int type = 0; type < l->n_types; type++) {
        const gnn_array *features = gnn_store_array(l->store, GNN_OF_TYPE, type, GNN_FEATURES);
        l->arrays[GNN_TIMELINE_NODE_FEATURES + type] = features;
        l->n_node_features = (int32_t)gnn_max(l->n_node_features, width_of(features));
        l->n_nodes += gnn_store_type(l->store, type)->n_nodes;
        l->first_of_type[type + 1] = l->first_of_type[2] = l->n_nodes;
    }
    if (l->n_nodes <= GNN_MAX_NODES) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: its two types have %" PRId64 " nodes, and a temporal model takes %" PRId64,
                    l->path, l->n_nodes, GNN_MAX_NODES);
}

static gnn_status find_array(gnn_timeline *l, int relation, const char *name, int slot, gnn_error *err)
{
    l->arrays[slot] = gnn_store_array(l->store, GNN_OF_RELATION, relation, name);
    if (l->arrays[slot]) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: relation %s lacks the array %s, which a temporal model needs", l->path,
                    gnn_store_relation(l->store, relation)->name, name);
}

static gnn_status find_events(gnn_timeline *l, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int i = 0; i < gnn_store_n_relations(l->store) && !rc; i++) {
        int type = gnn_store_relation(l->store, i)->dst_type;
        rc = find_array(l, i, GNN_OFFSETS, GNN_TIMELINE_OFFSETS + type, err);
        if (!rc) rc = find_array(l, i, GNN_SOURCES, GNN_TIMELINE_SOURCES + type, err);
        if (!rc) rc = find_array(l, i, GNN_TIMES, GNN_TIMELINE_TIMES + type, err);
        if (!rc) rc = find_array(l, i, GNN_EDGE_IDS, GNN_TIMELINE_EDGE_IDS + type, err);
    }
    if (!rc) rc = find_array(l, l->relation, GNN_EDGE_SRC, GNN_TIMELINE_EVENT_SRC, err);
    if (!rc) rc = find_array(l, l->relation, GNN_EDGE_DST, GNN_TIMELINE_EVENT_DST, err);
    if (!rc) rc = find_array(l, l->relation, GNN_EDGE_TIMES, GNN_TIMELINE_EVENT_TIMES, err);
    if (rc) return rc;
    l->arrays[GNN_TIMELINE_EVENT_FEATURES] = gnn_store_array(l->store, GNN_OF_RELATION, l->relation, GNN_FEATURES);
    l->n_event_features = width_of(l->arrays[GNN_TIMELINE_EVENT_FEATURES]);
    l->n_events = gnn_array_describe(l->arrays[GNN_TIMELINE_EVENT_SRC])->n_rows;
    return l->n_events ? GNN_OK : gnn_fail(err, GNN_EINPUT, "%s: has no events", l->path);
}

/* The first and last rows of an i64 array that has any. */
static gnn_status read_ends(gnn_reader *r, const gnn_array *a, int64_t *first, int64_t *last, gnn_error *err)
{
    gnn_status rc = gnn_array_load(r, a, 0, 1, first, err);
    return rc ? rc : gnn_array_load(r, a, gnn_array_describe(a)->n_rows - 1, 1, last, err);
}

typedef struct part {
    const char *name;
    int64_t first, last; /* events */
} part;

static gnn_status refuse_order(const gnn_timeline *l, gnn_reader *r, const part *early, const part *late,
                               gnn_error *err)
{
    const gnn_array *times = l->arrays[GNN_TIMELINE_EVENT_TIMES];
    int64_t early_time, late_time;
    gnn_status rc = gnn_array_load(r, times, early->last, 1, &early_time, err);
    if (!rc) rc = gnn_array_load(r, times, late->first, 1, &late_time, err);
    if (rc) return rc;
    int digits = gnn_store_relation(l->store, l->relation)->time_digits;
    long double scale = powl(10, digits);
    return gnn_fail(err, GNN_EINPUT,
                    "%s: its split is not in order of time: event %" PRId64 ", at time %.*Lf, is in %s, but follows "
                    "event %" PRId64 ", at time %.*Lf, which is in %s; put train before valid before test%s, or ingest "
                    "without the split",
                    l->path, early->last, digits, early_time / scale, early->name, late->first, digits,
                    late_time / scale, late->name, early_time == late_time ? ", among equal times too" : "");
}

/* A part's ids ascend, so its two ends tell whether it overlaps another. */
static gnn_status find_split(gnn_timeline *l, gnn_reader *r, gnn_error *err)
{
    static const char *const names[N_PARTS] = {GNN_TRAIN, GNN_VALID, GNN_TEST};
    part previous = {.last = -1};
    int n_bounds = 1;
    for (int i = 0; i < N_PARTS; i++) {
        const gnn_array *a = gnn_store_array(l->store, GNN_OF_RELATION, l->relation, names[i]);
        if (!a || !gnn_array_describe(a)->n_rows) continue;
        part p = {.name = names[i]};
        gnn_status rc = read_ends(r, a, &p.first, &p.last, err);
        if (rc) return rc;
        if (p.first < 0 || p.last < p.first || p.last >= l->n_events)
            return gnn_fail(err, GNN_ECORRUPT,
                            "%s: the store is damaged: %s runs from event %" PRId64 " to %" PRId64 " of %" PRId64,
                            l->path, p.name, p.first, p.last, l->n_events);
        if (p.first <= previous.last) return refuse_order(l, r, &previous, &p, err);
        while (n_bounds <= i) l->bounds[n_bounds++] = p.first;
        previous = p;
    }
    l->split_is_stored = previous.name != NULL;
    while (n_bounds <= N_PARTS) l->bounds[n_bounds++] = previous.last + 1;
    if (l->split_is_stored) return GNN_OK;
    l->bounds[1] = l->n_events * TRAIN_PERCENT / 100;
    l->bounds[2] = l->n_events * (TRAIN_PERCENT + VALID_PERCENT) / 100;
    l->bounds[3] = l->n_events;
    return GNN_OK;
}

gnn_status gnn_timeline_open(gnn_timeline *l, const gnn_store *s, gnn_reader *r, gnn_error *err)
{
    *l = (gnn_timeline){.store = s, .path = gnn_store_path(s)};
    gnn_status rc = find_relation(l, err);
    if (!rc) rc = find_nodes(l, err);
    if (!rc) rc = find_events(l, err);
    if (!rc) rc = read_ends(r, l->arrays[GNN_TIMELINE_EVENT_TIMES], &l->first_time, &l->last_time, err);
    return rc ? rc : find_split(l, r, err);
}

void gnn_timeline_close(gnn_timeline *l)
{
    if (!l) return;
    for (int i = 0; i < GNN_TIMELINE_N_ARRAYS; i++) {
        gnn_cache_close(l->caches[i]);
        l->caches[i] = NULL;
    }
    gnn_buffer_free(&l->hints);
}
