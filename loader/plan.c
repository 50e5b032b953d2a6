/* Divides a loader's budget. A few batches are sampled to learn their size; threads and batches are then given what
 * they need, and the caches the rest. Nodes are numbered hot first, so each cache is the first rows of its array. */
#include "base/budget.h"
#include "loader/loader.h"

enum { MIN_PROBES = 3, MAX_PROBES = 32, MAX_DEFAULT_THREADS = 8, SLACK_SHARE = 16 };
#define PROBED_BYTES (512 * GNN_MIB) /* large batches vary little, so fewer are measured */
#define MARGIN_BYTES (2 * GNN_MIB)
#define LOADING_BYTES (13 * GNN_MIB + GNN_READER_BYTES)
#define MEASURED_BYTES (256 * GNN_MIB) /* a smaller table is not worth timing the disk for */

typedef struct needs {
    size_t fixed, batch, thread;
    size_t least_cache, whole_cache;
} needs;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static bool is_temporal(const gnn_loader *l)
{
    return l->options.kind == GNN_LOAD_TEMPORAL;
}

static gnn_timeline_use timeline_use(const gnn_loader *l)
{
    return (gnn_timeline_use){l->how.n_layers > 0, true, l->how.n_layers > 0};
}

/* The sizes that were seen. */
typedef struct range {
    size_t least, most;
} range;

static void widen(range *r, size_t bytes, bool is_full)
{
    r->most = larger(r->most, bytes);
    if (is_full) r->least = smaller(r->least, bytes);
}

/* The more sizes vary, the further the largest of an epoch will be from the largest seen. */
static size_t with_margin(range r)
{
    return r.most + larger(r.most / 4, r.most - smaller(r.least, r.most)) + MARGIN_BYTES;
}

/* Both ends of the epoch come first, as unshuffled inputs are often in order of degree. */
static int64_t probed_step(const gnn_loader *l, int64_t k)
{
    if (k < 2) return k * (l->length - 1);
    return l->length <= MAX_PROBES ? k - 1 : (int64_t)gnn_below(gnn_mix((uint64_t)k), (uint64_t)l->length);
}

static gnn_status probe(gnn_loader *l, const gnn_observer *observer, needs *n, gnn_error *err)
{
    gnn_maker *m;
    gnn_status rc = gnn_maker_open(l, &m, err);
    if (!rc) m->observer = observer;
    range batch = {SIZE_MAX, 0}, working = batch;
    size_t total = 0;
    for (int64_t k = 0; k < gnn_min(MAX_PROBES, l->length) && (k < MIN_PROBES || total < PROBED_BYTES) && !rc; k++) {
        gnn_minibatch counted = {.only_counts = true};
        rc = gnn_maker_fill(m, 0, probed_step(l, k), &counted, err);
        widen(&batch, counted.bytes, m->n_inputs == l->options.batch_size);
        widen(&working, m->working_bytes, m->n_inputs == l->options.batch_size);
        total += counted.bytes + m->working_bytes;
        if (!rc) rc = gnn_progress(observer, "measuring batches", k, 0, err);
    }
    gnn_maker_close(m);
    n->batch = with_margin(batch);
    n->thread = with_margin(working) + GNN_READER_BYTES;
    return rc;
}

/* The ids and labels of nodes are small and wanted for every row, so they come before the other columns. */
typedef enum tier { NARROW, WIDE } tier;

static int count_columns(const gnn_loader *l)
{
    return (l->graph.topology.n_types + l->graph.topology.n_relations) * GNN_N_COLUMNS;
}

static gnn_column *column_at(gnn_loader *l, int i, tier *of)
{
    int owner = i / GNN_N_COLUMNS, n_types = l->graph.topology.n_types, which = i % GNN_N_COLUMNS;
    *of = owner < n_types && which != GNN_COLUMN_FEATURES ? NARROW : WIDE;
    return owner < n_types ? &l->of_type[owner][which] : &l->of_relation[owner - n_types][which];
}

static size_t array_bytes(const gnn_reader *r, const gnn_array *a)
{
    return a && !gnn_reader_maps(r, a) ? (size_t)gnn_array_describe(a)->n_rows * gnn_array_row_bytes(a) : 0;
}

static size_t tier_bytes(gnn_loader *l, const gnn_reader *r, tier wanted)
{
    size_t bytes = 0;
    for (int i = 0; i < count_columns(l); i++) {
        tier of;
        const gnn_column *c = column_at(l, i, &of);
        if (of == wanted) bytes += array_bytes(r, c->array);
    }
    return bytes;
}

/* Caches the same part of each column of a tier, and takes its bytes from *left. */
static gnn_status place_tier(gnn_loader *l, gnn_reader *r, tier wanted, size_t *left, const gnn_observer *observer,
                             gnn_error *err)
{
    size_t whole = tier_bytes(l, r, wanted), given = smaller(whole, *left);
    double part = whole ? (double)given / (double)whole : 0;
    gnn_status rc = GNN_OK;
    for (int i = 0; i < count_columns(l) && !rc; i++) {
        tier of;
        gnn_column *c = column_at(l, i, &of);
        if (of != wanted || !c->array) continue;
        int64_t n_rows = gnn_reader_maps(r, c->array) ? 0 : gnn_array_describe(c->array)->n_rows;
        rc = gnn_table_open(r, c->array, 0, (int64_t)((double)n_rows * part), observer, &c->table, err);
    }
    *left -= given;
    return rc;
}

static size_t source_bytes(const gnn_loader *l)
{
    return l->options.io == GNN_IO_MMAP ? 0 : (size_t)l->graph.n_edges * gnn_graph_edge_bytes(&l->graph);
}

static size_t offset_bytes(const gnn_loader *l)
{
    return l->options.io == GNN_IO_MMAP ? 0 : gnn_graph_offsets_bytes(&l->graph);
}

/* An edge is far smaller than a row of features and costs as much to miss, so edges may take half of what is left. */
static gnn_status place_graph(gnn_loader *l, gnn_reader *r, size_t left, const gnn_observer *observer, gnn_error *err)
{
    bool holds_offsets = offset_bytes(l) <= left;
    if (holds_offsets) left -= offset_bytes(l);
    gnn_status rc = place_tier(l, r, NARROW, &left, observer, err);
    size_t for_edges = smaller(source_bytes(l), left - smaller(left / 2, tier_bytes(l, r, WIDE)));
    left -= for_edges;
    if (!rc)
        rc = gnn_graph_place(&l->graph, r, (int64_t)(for_edges / gnn_graph_edge_bytes(&l->graph)), !holds_offsets, NULL,
                             observer, err);
    return rc ? rc : place_tier(l, r, WIDE, &left, observer, err);
}

static gnn_status place_timeline(gnn_loader *l, gnn_reader *r, size_t left, const gnn_observer *observer,
                                 gnn_error *err)
{
    gnn_timeline_sizes given = gnn_timeline_least(&l->timeline, timeline_use(l));
    gnn_timeline_sizes whole = gnn_timeline_whole(&l->timeline, timeline_use(l));
    left -= given.adjacency_bytes + given.feature_bytes;
    gnn_status rc = place_tier(l, r, NARROW, &left, observer, err);
    size_t features = whole.feature_bytes - given.feature_bytes;
    size_t adjacency = smaller(whole.adjacency_bytes - given.adjacency_bytes, left - smaller(left / 2, features));
    features = smaller(features, left - adjacency);
    given.adjacency_bytes += adjacency, given.feature_bytes += features, left -= adjacency + features;
    if (!rc) rc = gnn_timeline_place(&l->timeline, r, timeline_use(l), given, observer, err);
    return rc ? rc : place_tier(l, r, WIDE, &left, observer, err);
}

/* Learns which gaps to read through, on the largest array. */
static gnn_status measure_disk(gnn_loader *l, gnn_reader *r, gnn_error *err)
{
    const gnn_array *largest = NULL;
    for (int i = 0; i < count_columns(l); i++) {
        const gnn_array *a = column_at(l, i, &(tier){0})->array;
        if (array_bytes(r, a) > array_bytes(r, largest)) largest = a;
    }
    for (int k = 0; k < l->graph.topology.n_relations; k++)
        if (array_bytes(r, l->graph.relations[k].source_array) > array_bytes(r, largest))
            largest = l->graph.relations[k].source_array;
    return array_bytes(r, largest) < MEASURED_BYTES ? GNN_OK : gnn_reader_measure(r, largest, &l->plan.costs, err);
}

static gnn_status find_needs(gnn_loader *l, gnn_reader *r, const gnn_observer *observer, needs *n, gnn_error *err)
{
    *n = (needs){.fixed = l->inputs.items.capacity + l->inputs.ranks.capacity + LOADING_BYTES,
                 .whole_cache = tier_bytes(l, r, NARROW) + tier_bytes(l, r, WIDE)};
    for (int type = 0; type < l->graph.topology.n_types; type++) n->fixed += l->splits[type].capacity;
    n->fixed += l->negatives.nodes.capacity;
    gnn_status rc = measure_disk(l, r, err);
    if (is_temporal(l)) {
        gnn_timeline_sizes least = gnn_timeline_least(&l->timeline, timeline_use(l));
        gnn_timeline_sizes whole = gnn_timeline_whole(&l->timeline, timeline_use(l));
        n->least_cache = least.adjacency_bytes + least.feature_bytes;
        n->whole_cache += whole.adjacency_bytes + whole.feature_bytes;
        if (!rc) rc = gnn_timeline_place(&l->timeline, r, timeline_use(l), least, observer, err);
    } else n->whole_cache += offset_bytes(l) + source_bytes(l);
    return rc ? rc : probe(l, observer, n, err);
}

static size_t bytes_with(const needs *n, int n_threads, int n_batches)
{
    return n->fixed + n->least_cache + (size_t)n_threads * n->thread + (size_t)n_batches * n->batch;
}

/* Unasked, a loader takes half of what the process has left, shared among the ranks. The rest is for the model. */
static gnn_status choose_budget(gnn_loader *l, size_t least, const gnn_observer *observer, gnn_error *err)
{
    size_t whole = gnn_budget_bytes(l->options.memory, observer), half = (whole - smaller(whole, gnn_rss_bytes())) / 2;
    l->plan.budget_bytes = l->options.memory.set ? whole : larger(least, half / (size_t)l->options.world_size);
    if (least <= whole) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM,
                    "%s is too little memory for these batches; --memory %zuM works, or lower --batch-size or --fanout",
                    gnn_size_text(whole).text, (size_t)gnn_ceil_div((int64_t)least, GNN_MIB));
}

/* Two batches are the least: the caller's, and the next. More threads and batches may take half of what is spare, or
 * whatever the caches have no use for. A timeline's caches serve one thread. */
static void choose_threads(gnn_loader *l, const needs *n)
{
    gnn_loader_plan *p = &l->plan;
    size_t spare = p->budget_bytes - bytes_with(n, 1, 2);
    size_t most = p->budget_bytes - smaller(spare / 2, n->whole_cache - n->least_cache);
    int64_t wanted = l->options.threads ? l->options.threads : gnn_min(gnn_available_threads(), MAX_DEFAULT_THREADS);
    p->n_threads = is_temporal(l) ? 1 : (int)gnn_max(1, gnn_min(wanted, l->length));
    while (p->n_threads > 1 && bytes_with(n, p->n_threads, p->n_threads + 1) > most) p->n_threads--;
    p->n_batches = p->n_threads + 1 + (bytes_with(n, p->n_threads, p->n_threads + 2) <= most);
}

gnn_status gnn_loader_place(gnn_loader *l, gnn_reader *r, const gnn_observer *observer, gnn_error *err)
{
    gnn_loader_plan *p = &l->plan;
    p->max_batch_bytes = p->max_sampler_bytes = gnn_available_bytes() / 2;
    needs n;
    gnn_status rc = find_needs(l, r, observer, &n, err);
    if (!rc) rc = choose_budget(l, larger(bytes_with(&n, 1, 2), n.fixed + l->inputs.passing_bytes), observer, err);
    if (rc) return rc;
    choose_threads(l, &n);
    size_t left = p->budget_bytes - bytes_with(&n, p->n_threads, p->n_batches);
    size_t more = smaller(n.whole_cache - n.least_cache, left - left / SLACK_SHARE);
    p->cache_bytes = n.least_cache + more;
    size_t slack = left - more + LOADING_BYTES; /* Loading is over before any batch is made. */
    p->room_bytes = (size_t)p->n_batches * n.batch + slack / 2;
    if (l->options.memory.set) {
        p->max_batch_bytes = p->room_bytes / 2;
        p->max_sampler_bytes = n.thread + slack / 2 / (size_t)p->n_threads;
    }
    return (is_temporal(l) ? place_timeline : place_graph)(l, r, p->cache_bytes, observer, err);
}
