/* Edges in and out. Bare edges are read once into the pairs, where duplicates are merged if the relation is undirected
 * and held-out edges are dropped; after the nodes are numbered, the pairs are renumbered and sorted by destination. */
#include "base/parallel.h"
#include "ingest/csr.h"

enum { TASK_KEYS = 8192, PREFETCH_KEYS = 32 };

typedef struct edge_pass {
    gnn_relation_build *relation;
    int bits;
    gnn_sorter *sorter;
    /* Reading: */
    bool withholds;          /* The sorted keys then have a last bit, which is 0 for those that are held out. */
    uint64_t previous, held; /* the latest of each kind */
    /* Writing: */
    bool reversed;
    uint64_t *keys; /* the batch being renumbered */
    int64_t n_keys;
} edge_pass;

static gnn_status append_pairs(edge_pass *p, const uint64_t *keys, int64_t n, gnn_error *err)
{
    gnn_relation_build *r = p->relation;
    int64_t n_loops = 0;
    for (int64_t i = 0; i < n; i++) n_loops += gnn_key_src(keys[i], p->bits) == gnn_key_dst(keys[i], p->bits);
    r->n_loops += r->src == r->dst ? n_loops : 0;
    r->n_pairs += n;
    return gnn_reel_append(r->build->pairs, keys, n, err);
}

static int64_t drop_held_out(edge_pass *p, uint64_t *keys, int64_t n)
{
    int64_t n_kept = 0;
    for (int64_t i = 0; i < n; i++)
        if (!(keys[i] & 1)) p->held = keys[i] >> 1;
        else if (keys[i] >> 1 == p->held) p->relation->n_withheld++;
        else keys[n_kept++] = keys[i] >> 1;
    return n_kept;
}

static int64_t drop_duplicates(edge_pass *p, uint64_t *keys, int64_t n)
{
    int64_t n_distinct = 0;
    uint64_t previous = p->previous;
    for (int64_t i = 0; i < n; i++) {
        uint64_t key = keys[n_distinct] = keys[i];
        n_distinct += key != previous;
        previous = key;
    }
    p->previous = previous;
    p->relation->n_merged += n - n_distinct;
    return n_distinct;
}

static gnn_status append_sorted(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    edge_pass *p = context;
    if (p->withholds) n = drop_held_out(p, keys, n);
    if (p->relation->undirected) n = drop_duplicates(p, keys, n);
    return append_pairs(p, keys, n, err);
}

static gnn_status pack_edges(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    edge_pass *p = context;
    gnn_relation_build *r = p->relation;
    const uint64_t n_src = (uint64_t)r->src->data->n_nodes, first_src = (uint64_t)r->src->data->first_id;
    const uint64_t n_dst = (uint64_t)r->dst->data->n_nodes, first_dst = (uint64_t)r->dst->data->first_id;
    const bool symmetric = r->symmetric;
    const int bits = p->bits;
    uint64_t *keys = cells; /* Unsigned, negative ids are out of range too. */
    for (int64_t i = 0; i < n; i++) {
        uint64_t src = keys[2 * i] - first_src, dst = keys[2 * i + 1] - first_dst;
        if (src >= n_src) return gnn_build_fail_id(r->src, s, i, (int64_t)keys[2 * i], err);
        if (dst >= n_dst) return gnn_build_fail_id(r->dst, s, i, (int64_t)keys[2 * i + 1], err);
        keys[i] = gnn_pair_key(src, dst, bits, symmetric);
    }
    for (int64_t i = 0; p->withholds && i < n; i++) keys[i] = keys[i] << 1 | 1;
    r->n_listed = first + n;
    return p->sorter ? gnn_sorter_add(p->sorter, keys, n, err) : append_pairs(p, keys, n, err);
}

/* Within one type, an edge's reverse would give it away too. */
static gnn_status sort_forbidden(void *context, int64_t row, gnn_node src, gnn_node dst, gnn_error *err)
{
    (void)row;
    const edge_pass *p = context;
    uint64_t keys[] = {gnn_pair_key(src, dst, p->bits, false) << 1, gnn_pair_key(dst, src, p->bits, false) << 1};
    return gnn_sorter_add(p->sorter, keys, p->relation->src == p->relation->dst ? 2 : 1, err);
}

static gnn_status read_bare(gnn_relation_build *r, gnn_error *err)
{
    const gnn_edge_set *d = r->data;
    const gnn_build *b = r->build;
    edge_pass p = {r, b->id_bits, .withholds = r->n_forbidden > 0, .previous = UINT64_MAX, .held = UINT64_MAX};
    gnn_status rc = p.withholds ? gnn_build_check_key_room(r, err) : GNN_OK;
    if (!rc && (r->undirected || p.withholds))
        rc = gnn_sorter_create(b->job, "merging duplicates", 2 * p.bits + p.withholds,
                               gnn_build_most_edges(r) + 2 * r->n_forbidden, gnn_build_sort_bytes(b), &p.sorter, err);
    if (!rc && p.withholds) rc = gnn_build_scan_forbidden(r, sort_forbidden, &p, err);
    if (!rc)
        rc = gnn_stream_scan(d->edges, &(gnn_scan){"reading edges", d->n_edges_from, d->n_edges, pack_edges, &p},
                             b->job->observer, err);
    if (!rc && p.sorter) rc = gnn_sorter_drain(p.sorter, append_sorted, &p, err);
    gnn_sorter_destroy(p.sorter);
    r->n_stored = r->symmetric ? 2 * r->n_pairs - r->n_loops : r->n_pairs;
    return rc;
}

static gnn_status create_pairs(gnn_build *b, gnn_error *err)
{
    enum { PAIR_BYTES = sizeof(uint64_t) + 1, SPARE_BYTES = 4096 }; /* with room for the reel's headers */
    int64_t most_bytes = 0;
    for (int i = 0; i < b->n_relations; i++)
        most_bytes =
            gnn_min(most_bytes + gnn_build_most_edges(&b->relations[i]) * PAIR_BYTES + SPARE_BYTES, INT64_MAX / 2);
    gnn_reel_options options = {2 * b->id_bits, GNN_BLOCK_KEYS, .resident_bytes = gnn_build_pair_bytes(b)};
    options.plain = (size_t)most_bytes <= options.resident_bytes;
    if (options.plain) options.resident_bytes = (size_t)most_bytes;
    return gnn_reel_create(b->job, &options, &b->pairs, err);
}

gnn_status gnn_build_read_edges(gnn_build *b, gnn_error *err)
{
    gnn_relation_build *const end = b->relations + b->n_relations;
    gnn_status rc = create_pairs(b, err);
    for (gnn_relation_build *r = b->relations; r < end && !rc; r++) {
        r->data->edges->scratch = b->job->scratch;
        rc = gnn_build_read_held_out(r, err);
    }
    if (!rc) rc = gnn_build_find_transposes(b, err);
    for (gnn_relation_build *r = b->relations; r < end && !rc; r++) {
        rc = r->has_events ? gnn_build_read_events(r, err) : read_bare(r, err);
        if (!rc) rc = gnn_reel_end_run(b->pairs, err);
        if (!rc) gnn_stream_rewind(r->data->edges);
    }
    for (gnn_relation_build *r = b->relations; r + 1 < end && !rc; r++) {
        gnn_stretch run = {.offset = r->pairs_offset};
        rc = gnn_reel_find_run(b->pairs, &run, err);
        r[1].pairs_offset = run.end;
    }
    return rc;
}

gnn_status gnn_build_scan_pairs(const gnn_relation_build *r, const char *stage, bool last_use, gnn_keys_fn *visit,
                                void *context, gnn_error *err)
{
    const gnn_build *b = r->build;
    gnn_buffer batch = {0};
    gnn_status rc = gnn_buffer_alloc(&batch, 2 * GNN_KEY_BATCH, sizeof(uint64_t), err);
    gnn_stretch run = {.offset = r->pairs_offset, .ahead_bytes = GNN_AHEAD_BYTES, .last_use = last_use};
    if (!rc) rc = gnn_reel_find_run(b->pairs, &run, err);
    for (int64_t first = 0, n = 0; !rc && run.offset < run.end; first += n) {
        rc = gnn_progress(b->job->observer, stage, first, r->n_pairs, err);
        if (!rc) rc = gnn_reel_read(b->pairs, &run, GNN_BATCH_BLOCKS, batch.data, &n, err);
        if (!rc) rc = visit(context, batch.data, n, err);
    }
    gnn_buffer_free(&batch);
    return rc;
}

/* Puts each reverse behind the batch, where it is dropped later if the edge is a loop. */
static void renumber_task(void *context, int64_t task)
{
    const edge_pass *p = context;
    const gnn_node *srcs = p->relation->src->numbers.data, *dsts = p->relation->dst->numbers.data;
    int bits = p->bits;
    uint64_t *keys = p->keys, *reverses = keys + p->n_keys;
    for (int64_t i = task * TASK_KEYS, end = gnn_min(i + TASK_KEYS, p->n_keys); i < end; i++) {
        uint64_t ahead = keys[gnn_min(i + PREFETCH_KEYS, end - 1)];
        __builtin_prefetch(&srcs[gnn_key_src(ahead, bits)]);
        __builtin_prefetch(&dsts[gnn_key_dst(ahead, bits)]);
        uint64_t src = srcs[gnn_key_src(keys[i], bits)], dst = dsts[gnn_key_dst(keys[i], bits)];
        keys[i] = dst << bits | src;
        reverses[i] = src << bits | dst;
    }
}

static gnn_status sort_renumbered(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    edge_pass *p = context;
    const gnn_relation_build *r = p->relation;
    p->keys = keys;
    p->n_keys = n;
    gnn_parallel_for(r->build->job->n_threads, gnn_ceil_div(n, TASK_KEYS), renumber_task, p);
    int64_t n_directed = r->symmetric && !r->n_loops ? 2 * n : n;
    if (r->symmetric && r->n_loops)
        for (int64_t i = 0; i < n; i++)
            if (keys[n + i] != keys[i]) keys[n_directed++] = keys[n + i];
    return gnn_sorter_add(p->sorter, p->reversed ? keys + n : keys, n_directed, err);
}

static gnn_status write_bare(gnn_relation_build *r, bool reversed, gnn_error *err)
{
    gnn_build *b = r->build;
    edge_pass p = {r, b->id_bits, .reversed = reversed};
    const bool last_use = reversed || !r->reverse.build;
    gnn_csr csr = {0};
    gnn_status rc =
        gnn_sorter_create(b->job, "writing edges", 2 * p.bits, r->n_stored, gnn_build_sort_bytes(b), &p.sorter, err);
    if (!rc) rc = gnn_build_scan_pairs(r, "sorting edges", last_use, sort_renumbered, &p, err);
    if (last_use && r == &b->relations[b->n_relations - 1]) {
        gnn_reel_destroy(b->pairs);
        b->pairs = NULL;
    }
    if (!rc) rc = gnn_csr_open(&csr, r, reversed, err);
    if (!rc) rc = gnn_sorter_drain(p.sorter, gnn_csr_add, &csr, err);
    gnn_sorter_destroy(p.sorter);
    r->n_duplicates = r->n_merged + csr.n_repeats;
    return gnn_csr_close(&csr, rc, err);
}

static gnn_status write_relation(gnn_relation_build *r, gnn_error *err)
{
    gnn_status rc = gnn_build_write_held_out(r, err);
    if (!rc) rc = r->has_events ? gnn_build_write_events(r, err) : write_bare(r, false, err);
    return rc || r->has_events || !r->reverse.build ? rc : write_bare(r, true, err);
}

gnn_status gnn_build_write_edges(gnn_build *b, gnn_error *err)
{
    gnn_type_build *const end = b->types + b->n_types;
    gnn_status rc = GNN_OK;
    for (gnn_type_build *t = b->types; t < end && !rc; t++)
        rc = gnn_buffer_alloc(&t->linked, (size_t)t->data->n_nodes / 64 + 1, sizeof(uint64_t), err);
    for (int i = 0; i < b->n_relations && !rc; i++) rc = write_relation(&b->relations[i], err);
    gnn_reel_destroy(b->pairs);
    b->pairs = NULL;
    for (gnn_type_build *t = b->types; t < end && !rc; t++) {
        t->n_isolated = t->data->n_nodes;
        for (int64_t i = 0; i <= t->data->n_nodes / 64; i++)
            t->n_isolated -= __builtin_popcountll(((uint64_t *)t->linked.data)[i]);
        gnn_buffer_free(&t->linked);
    }
    return rc;
}
