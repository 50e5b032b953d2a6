/* Numbers the nodes hot rows first, so that a cache of the first rows is a good one.
 *
 * A node's reach is how often one typical batch is expected to ask for it. Training nodes start with their chance of
 * being among its seeds. At each hop a node passes to each in-neighbour its own chance of being in the batch, times the
 * chance that this neighbour is sampled. The last hop also adds the smallest unit for each out-edge, so that what
 * training does not reach, or a graph without a split, is in order of degree. Ties go to the smaller id.
 *
 * With several relations, a node's in-edges of all of them compete for one fan-out.
 *
 * All sums are in saturating fixed point, where neither the order of the edges nor threads can change them. */
#include <stdatomic.h>

#include "base/parallel.h"
#include "ingest/build.h"

enum { CERTAIN = 1 << 24, TYPICAL_BATCH = 1024, TASK_KEYS = 8192, PREFETCH_KEYS = 32 };
static const int64_t typical_fanouts[] = {15, 10, 5};

typedef struct heat {
    _Atomic uint32_t reach, in_degree;
    uint32_t share; /* what the node passes along each in-edge at this hop */
} heat;

typedef struct ordering {
    gnn_build *build;
    const gnn_relation_build *relation;
    gnn_type_build *type; /* being numbered */
    bool counting;        /* degrees, rather than spreading reach */
    const uint64_t *keys;
    int64_t n_keys, n_numbered;
} ordering;

static inline void add_saturating(_Atomic uint32_t *sum, int64_t term)
{
    if (!term) return;
    uint32_t old = atomic_load_explicit(sum, memory_order_relaxed);
    while (old != UINT32_MAX && !atomic_compare_exchange_weak(sum, &old, (uint32_t)gnn_min(old + term, UINT32_MAX))) {
    }
}

/* Undirected pairs come sorted by dst, so what is due to one dst is gathered first and added once. */
static void follow_task(void *context, int64_t task)
{
    const ordering o = *(ordering *)context;
    int bits = o.build->id_bits;
    bool undirected = o.relation->undirected;
    heat *srcs = o.relation->src->heat.data, *dsts = o.relation->dst->heat.data;
    for (int64_t i = task * TASK_KEYS, end = gnn_min(i + TASK_KEYS, o.n_keys); i < end;) {
        gnn_node id = gnn_key_dst(o.keys[i], bits);
        heat *dst = &dsts[id];
        int64_t due = 0, share = dst->share;
        for (; i < end && gnn_key_dst(o.keys[i], bits) == id; i++) {
            uint64_t ahead = o.keys[gnn_min(i + PREFETCH_KEYS, o.n_keys - 1)];
            const heat *soon = &srcs[gnn_key_src(ahead, bits)];
            __builtin_prefetch(&soon->reach, 1);
            __builtin_prefetch(&soon->share, 1); /* It may be on the next line. */
            __builtin_prefetch(&dsts[gnn_key_dst(ahead, bits)], 1);
            heat *src = &srcs[gnn_key_src(o.keys[i], bits)];
            bool both_ways = undirected && src != dst;
            due += o.counting ? 1 : both_ways ? src->share : 0;
            add_saturating(o.counting ? &src->in_degree : &src->reach, o.counting ? both_ways : share);
        }
        add_saturating(o.counting ? &dst->in_degree : &dst->reach, due);
    }
}

static gnn_status follow_pairs(void *context, uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    (void)err;
    ordering *o = context;
    o->keys = keys;
    o->n_keys = n_keys;
    gnn_parallel_for(o->build->job->n_threads, gnn_ceil_div(n_keys, TASK_KEYS), follow_task, o);
    return GNN_OK;
}

static gnn_status follow_relations(ordering *o, const char *stage, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int i = 0; i < o->build->n_relations && !rc; i++) {
        o->relation = &o->build->relations[i];
        rc = gnn_build_scan_pairs(o->relation, stage, false, follow_pairs, o, err);
    }
    return rc;
}

static void seed_reach(gnn_type_build *t, int64_t n_seeds)
{
    const gnn_tag *tags = t->tags.data;
    heat *nodes = t->heat.data;
    int64_t chance = gnn_ceil_div((int64_t)CERTAIN * TYPICAL_BATCH, gnn_max(n_seeds, TYPICAL_BATCH));
    for (int64_t id = 0; id < t->data->n_nodes; id++) {
        if (tags[id].split != GNN_ROLE_TRAIN) continue;
        atomic_init(&nodes[id].reach, (uint32_t)chance);
        t->n_lone_seeds += nodes[id].in_degree == 0;
    }
}

static gnn_status spread_reach(ordering *o, int64_t fanout, bool last, gnn_error *err)
{
    for (const gnn_type_build *t = o->build->types; t < o->build->types + o->build->n_types; t++)
        for (heat *v = t->heat.data, *end = v + t->data->n_nodes; v < end; v++)
            v->share =
                (uint32_t)gnn_ceil_div(gnn_min(v->reach, CERTAIN) * fanout, gnn_max(v->in_degree, fanout)) + last;
    return follow_relations(o, "finding hot nodes", err);
}

static gnn_status estimate_reach(ordering *o, gnn_error *err)
{
    gnn_build *b = o->build;
    size_t n_hops = GNN_COUNT_OF(typical_fanouts), hop = n_hops - 1;
    int64_t n_seeds = 0;
    for (int i = 0; i < b->n_types; i++) n_seeds += b->types[i].n_in_split[0];
    gnn_status rc = GNN_OK;
    if (n_seeds) {
        o->counting = true;
        rc = follow_relations(o, "counting degrees", err);
        o->counting = false;
        for (int i = 0; i < b->n_types; i++) seed_reach(&b->types[i], n_seeds);
        hop = 0;
    }
    for (; !rc && hop < n_hops; hop++) rc = spread_reach(o, typical_fanouts[hop], hop + 1 == n_hops, err);
    return rc;
}

static gnn_status number_in_turn(void *context, uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    (void)err;
    ordering *o = context;
    gnn_node *ids = o->type->ids.data, *numbers = o->type->numbers.data;
    for (int64_t i = 0; i < n_keys; i++, o->n_numbered++) {
        ids[o->n_numbered] = gnn_key_src(keys[i], o->build->id_bits);
        numbers[ids[o->n_numbered]] = (gnn_node)o->n_numbered;
    }
    return GNN_OK;
}

static gnn_status number_type(gnn_build *b, gnn_type_build *t, gnn_error *err)
{
    const int64_t n_nodes = t->data->n_nodes;
    const heat *nodes = t->heat.data;
    gnn_sorter *sorter = NULL;
    gnn_status rc =
        gnn_sorter_create(b->job, "numbering nodes", 32 + b->id_bits, n_nodes, gnn_build_sort_bytes(b), &sorter, err);
    for (int64_t id = 0; !rc && id < n_nodes; id++) {
        uint64_t key = (uint64_t)(UINT32_MAX - nodes[id].reach) << b->id_bits | (uint64_t)id;
        if (id % GNN_KEY_BATCH == 0) rc = gnn_progress(b->job->observer, "sorting nodes", id, n_nodes, err);
        if (!rc) rc = gnn_sorter_add(sorter, &key, 1, err);
    }
    gnn_buffer_free(&t->heat);
    if (!rc) rc = gnn_buffer_alloc(&t->ids, (size_t)n_nodes, sizeof(gnn_node), err);
    if (!rc) rc = gnn_buffer_alloc(&t->numbers, (size_t)n_nodes, sizeof(gnn_node), err);
    if (!rc) rc = gnn_sorter_drain(sorter, number_in_turn, &(ordering){b, .type = t}, err);
    gnn_sorter_destroy(sorter);
    return rc;
}

gnn_status gnn_build_number_nodes(gnn_build *b, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (gnn_type_build *t = b->types; t < b->types + b->n_types && !rc; t++)
        rc = gnn_buffer_alloc(&t->heat, (size_t)t->data->n_nodes, sizeof(heat), err);
    if (!rc) rc = estimate_reach(&(ordering){.build = b}, err);
    for (int i = 0; i < b->n_types && !rc; i++) rc = number_type(b, &b->types[i], err);
    return rc;
}
