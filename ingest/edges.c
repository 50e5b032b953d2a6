/* Edges in and out. They are read once into the pairs, where duplicates are merged if the graph is undirected; after
 * the nodes are numbered, the pairs are renumbered and sorted into a CSR by destination. */
#include "base/parallel.h"
#include "ingest/build.h"

enum { TASK_KEYS = 8192, PREFETCH_KEYS = 32 };

typedef struct edge_pass {
    gnn_build *build;
    gnn_sorter *sorter;
    uint64_t *keys; /* the batch being renumbered */
    int64_t n_keys;
    uint64_t previous; /* the last key seen by the merging of duplicates */
    gnn_buffer offsets, loops;
    gnn_array_writer *sources;
} edge_pass;

static gnn_status append_pairs(gnn_build *b, const uint64_t *keys, int64_t n, gnn_error *err)
{
    int64_t n_loops = 0;
    for (int64_t i = 0; i < n; i++) n_loops += gnn_key_src(keys[i], b->id_bits) == gnn_key_dst(keys[i], b->id_bits);
    b->n_loops += n_loops;
    b->n_pairs += n;
    return gnn_reel_append(b->pairs, keys, n, err);
}

static gnn_status append_distinct(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    edge_pass *p = context;
    int64_t n_distinct = 0;
    uint64_t previous = p->previous;
    for (int64_t i = 0; i < n; i++) {
        uint64_t key = keys[n_distinct] = keys[i];
        n_distinct += key != previous;
        previous = key;
    }
    p->previous = previous;
    return append_pairs(p->build, keys, n_distinct, err);
}

static gnn_status pack_edges(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    edge_pass *p = context;
    gnn_build *b = p->build;
    uint64_t *keys = cells, n_nodes = (uint64_t)b->data->n_nodes; /* Unsigned, negative ids are out of range too. */
    uint64_t never_reverse = b->options->undirected ? 0 : UINT64_MAX;
    int bits = b->id_bits;
    for (int64_t i = 0; i < n; i++) {
        uint64_t src = keys[2 * i], dst = keys[2 * i + 1];
        if (src >= n_nodes || dst >= n_nodes)
            return gnn_build_fail_id(b, s, i, (int64_t)(src >= n_nodes ? src : dst), err);
        uint64_t key = dst << bits | src, reverse = (src << bits | dst) | never_reverse;
        keys[i] = reverse < key ? reverse : key;
    }
    b->n_listed = first + n;
    return p->sorter ? gnn_sorter_add(p->sorter, keys, n, err) : append_pairs(b, keys, n, err);
}

static gnn_status create_pairs(gnn_build *b, int64_t most_pairs, gnn_error *err)
{
    enum { PAIR_BYTES = sizeof(uint64_t) + 1, SPARE_BYTES = 4096 }; /* with room for the reel's headers */
    gnn_reel_options options = {2 * b->id_bits, GNN_BLOCK_KEYS, .resident_bytes = gnn_build_pair_bytes(b)};
    options.plain = most_pairs <= (int64_t)((options.resident_bytes - SPARE_BYTES) / PAIR_BYTES);
    if (options.plain) options.resident_bytes = (size_t)most_pairs * PAIR_BYTES + SPARE_BYTES;
    return gnn_reel_create(b->job, &options, &b->pairs, err);
}

gnn_status gnn_build_read_edges(gnn_build *b, gnn_error *err)
{
    const gnn_dataset *d = b->data;
    gnn_stream *edges = d->streams[GNN_ROLE_EDGES];
    edge_pass p = {.build = b, .previous = UINT64_MAX};
    gnn_scan scan = {"reading edges", d->n_edges_from, d->n_edges, pack_edges, &p};
    int64_t most_pairs = d->n_edges_from ? d->n_edges : edges->n_rows;
    gnn_status rc = create_pairs(b, most_pairs, err);
    if (!rc && b->options->undirected)
        rc = gnn_sorter_create(b->job, "merging duplicates", 2 * b->id_bits, most_pairs, gnn_build_sort_bytes(b),
                               &p.sorter, err);
    if (!rc) rc = gnn_stream_scan(edges, &scan, b->job->observer, err);
    if (!rc && p.sorter) rc = gnn_sorter_drain(p.sorter, append_distinct, &p, err);
    if (!rc) rc = gnn_reel_end_run(b->pairs, err);
    gnn_sorter_destroy(p.sorter);
    b->n_stored = b->options->undirected ? 2 * b->n_pairs - b->n_loops : b->n_pairs;
    return rc;
}

gnn_status gnn_build_scan_pairs(gnn_build *b, const char *stage, bool last_use, gnn_keys_fn *visit, void *context,
                                gnn_error *err)
{
    gnn_buffer batch = {0};
    gnn_status rc = gnn_buffer_alloc(&batch, 2 * GNN_KEY_BATCH, sizeof(uint64_t), err);
    gnn_stretch run = {.ahead_bytes = GNN_AHEAD_BYTES, .last_use = last_use};
    if (!rc) rc = gnn_reel_find_run(b->pairs, &run, err);
    for (int64_t first = 0, n = 0; !rc && run.offset < run.end; first += n) {
        rc = gnn_progress(b->job->observer, stage, first, b->n_pairs, err);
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
    const gnn_node *numbers = p->build->numbers.data;
    int bits = p->build->id_bits;
    uint64_t *keys = p->keys, *reverses = keys + p->n_keys;
    for (int64_t i = task * TASK_KEYS, end = gnn_min(i + TASK_KEYS, p->n_keys); i < end; i++) {
        uint64_t ahead = keys[gnn_min(i + PREFETCH_KEYS, end - 1)];
        __builtin_prefetch(&numbers[gnn_key_src(ahead, bits)]);
        __builtin_prefetch(&numbers[gnn_key_dst(ahead, bits)]);
        uint64_t src = numbers[gnn_key_src(keys[i], bits)], dst = numbers[gnn_key_dst(keys[i], bits)];
        keys[i] = dst << bits | src;
        reverses[i] = src << bits | dst;
    }
}

static gnn_status sort_renumbered(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    edge_pass *p = context;
    const gnn_build *b = p->build;
    p->keys = keys;
    p->n_keys = n;
    gnn_parallel_for(b->job->n_threads, gnn_ceil_div(n, TASK_KEYS), renumber_task, p);
    int64_t n_directed = b->options->undirected && !b->n_loops ? 2 * n : n;
    if (b->options->undirected && b->n_loops)
        for (int64_t i = 0; i < n; i++)
            if (keys[n + i] != keys[i]) keys[n_directed++] = keys[n + i];
    return gnn_sorter_add(p->sorter, keys, n_directed, err);
}

/* Leaves each node's degree in offsets[dst + 1]. */
static gnn_status write_sources(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    edge_pass *p = context;
    int bits = p->build->id_bits;
    int64_t *degrees = (int64_t *)p->offsets.data + 1;
    uint32_t *loops = p->loops.data;
    gnn_node sources[TASK_KEYS];
    gnn_status rc = GNN_OK;
    for (int64_t n_taken; !rc && n; keys += n_taken, n -= n_taken) {
        n_taken = gnn_min(n, TASK_KEYS);
        for (int64_t i = 0; i < n_taken; i++) {
            gnn_node dst = gnn_key_dst(keys[i], bits);
            sources[i] = gnn_key_src(keys[i], bits);
            degrees[dst]++;
            if (sources[i] == dst) loops[dst]++;
        }
        rc = gnn_writer_append(p->sources, sources, n_taken, err);
    }
    return rc;
}

static gnn_status write_csr(edge_pass *p, gnn_error *err)
{
    gnn_build *b = p->build;
    int64_t n_nodes = b->data->n_nodes;
    gnn_status rc = gnn_buffer_alloc(&p->offsets, (size_t)n_nodes + 1, sizeof(int64_t), err);
    if (!rc && b->n_loops) rc = gnn_buffer_alloc(&p->loops, (size_t)n_nodes, sizeof(uint32_t), err);
    if (!rc) rc = gnn_build_begin(b, GNN_OF_RELATION, GNN_SOURCES, GNN_U32, 1, &p->sources, err);
    if (!rc) rc = gnn_sorter_drain(p->sorter, write_sources, p, err);
    if (!rc) rc = gnn_writer_finish(p->sources, err);
    if (rc) return rc;
    int64_t *offsets = p->offsets.data;
    for (int64_t v = 0; v < n_nodes; v++) offsets[v + 1] += offsets[v];
    rc = gnn_build_write(b, GNN_OF_RELATION, GNN_OFFSETS, GNN_I64, offsets, n_nodes + 1, err);
    if (!rc && b->n_loops) rc = gnn_build_write(b, GNN_OF_RELATION, GNN_LOOPS, GNN_U32, p->loops.data, n_nodes, err);
    return rc;
}

gnn_status gnn_build_write_edges(gnn_build *b, gnn_error *err)
{
    edge_pass p = {.build = b};
    gnn_status rc = gnn_sorter_create(b->job, "writing edges", 2 * b->id_bits, b->n_stored, gnn_build_sort_bytes(b),
                                      &p.sorter, err);
    if (!rc) rc = gnn_build_scan_pairs(b, "sorting edges", true, sort_renumbered, &p, err);
    gnn_reel_destroy(b->pairs);
    b->pairs = NULL;
    if (!rc) rc = write_csr(&p, err);
    gnn_sorter_destroy(p.sorter);
    gnn_buffer_free(&p.offsets);
    gnn_buffer_free(&p.loops);
    return rc;
}
