#include "tests/sampler/events.h"

#include <stdio.h>

#include "tests/check.h"

typedef struct writing {
    gnn_writer *writer;
    const test_events *events;
} writing;

static void *zeros(int64_t count, size_t size)
{
    void *memory = gnn_calloc((size_t)count, size);
    require(memory, "out of memory");
    return memory;
}

float test_feature(int64_t row, int64_t column)
{
    return (float)((row * 7 + column * 3) % 251 - 100) / 4;
}

/* Frees the rows. */
static void write_column(const writing *w, gnn_owner_kind kind, int owner, const char *name, gnn_dtype dtype, int64_t n,
                         void *rows)
{
    const test_events *e = w->events;
    size_t size = gnn_dtype_bytes(dtype);
    if (e->spoilt && !strcmp(name, e->spoilt)) memset((char *)rows + (size_t)(n - 1) * size, 0xff, size);
    if (!e->omitted || strcmp(name, e->omitted) != 0)
        gnn_test_array_write(w->writer, kind, owner, name, dtype, n, 1, rows);
    gnn_free(rows);
}

static void write_features(const writing *w, gnn_owner_kind kind, int owner, int64_t first, int64_t n, int32_t width)
{
    if (!width) return;
    size_t size = gnn_dtype_bytes(w->events->dtype);
    char *rows = zeros(n * width, size);
    for (int64_t i = 0; i < n * width; i++) {
        float value = test_feature(first + i / width, i % width);
        memcpy(rows + (size_t)i * size, (char *)&value + sizeof value - size, size); /* A bf16 is the top half. */
    }
    gnn_test_array_write(w->writer, kind, owner, GNN_FEATURES, w->events->dtype, n, width, rows);
    gnn_free(rows);
}

static void write_type(const writing *w, int type, int64_t n)
{
    int64_t *ids = zeros(n, sizeof *ids);
    gnn_node *by_id = zeros(n, sizeof *by_id);
    for (int64_t i = 0; i < n; i++) ids[i] = by_id[i] = (gnn_node)i;
    write_column(w, GNN_OF_TYPE, type, GNN_IDS, GNN_I64, n, ids);
    write_column(w, GNN_OF_TYPE, type, GNN_BY_ID, GNN_U32, n, by_id);
    if (type < 2) write_features(w, GNN_OF_TYPE, type, type * w->events->n_nodes[0], n, w->events->node_widths[type]);
}

static gnn_node within_type(const test_events *e, gnn_node node)
{
    return node < e->n_nodes[0] ? node : node - (gnn_node)e->n_nodes[0];
}

/* Counts each node's edges in a first pass, and lists them in a second. */
static void write_csr(const writing *w, int index, gnn_relation *r)
{
    const test_events *e = w->events;
    int64_t n_dst = e->n_nodes[r->dst_type], n_loops = 0;
    int64_t *offsets = zeros(n_dst + 2, sizeof *offsets);
    int64_t *times = zeros(2 * e->n_events, sizeof *times), *ids = zeros(2 * e->n_events, sizeof *ids);
    gnn_node *sources = zeros(2 * e->n_events, sizeof *sources), *loops = zeros(n_dst, sizeof *loops);
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t id = 0; id < e->n_events; id++) {
            test_event event = e->events[id];
            gnn_node ends[2] = {within_type(e, event.src), within_type(e, event.dst)};
            for (int way = r->is_reverse; way <= (r->is_reverse || (r->undirected && ends[0] != ends[1])); way++) {
                int64_t at = offsets[ends[!way] + 2 - pass]++;
                if (!pass) continue;
                sources[at] = ends[way], times[at] = event.time, ids[at] = id;
                if (event.src == event.dst) loops[event.src]++, n_loops++;
            }
        }
        for (int64_t v = 0; v < n_dst && !pass; v++) offsets[v + 2] += offsets[v + 1];
    }
    r->n_edges = offsets[n_dst];
    write_column(w, GNN_OF_RELATION, index, GNN_OFFSETS, GNN_I64, n_dst + 1, offsets);
    write_column(w, GNN_OF_RELATION, index, GNN_SOURCES, GNN_U32, r->n_edges, sources);
    write_column(w, GNN_OF_RELATION, index, GNN_TIMES, GNN_I64, r->n_edges, times);
    write_column(w, GNN_OF_RELATION, index, GNN_EDGE_IDS, GNN_I64, r->n_edges, ids);
    if (n_loops) write_column(w, GNN_OF_RELATION, index, GNN_LOOPS, GNN_U32, n_dst, loops);
    else gnn_free(loops);
}

static void write_events(const writing *w)
{
    const test_events *e = w->events;
    gnn_node *src = zeros(e->n_events, sizeof *src), *dst = zeros(e->n_events, sizeof *dst);
    int64_t *times = zeros(e->n_events, sizeof *times);
    for (int64_t i = 0; i < e->n_events; i++) {
        src[i] = within_type(e, e->events[i].src);
        dst[i] = within_type(e, e->events[i].dst);
        times[i] = e->events[i].time;
    }
    write_column(w, GNN_OF_RELATION, 0, GNN_EDGE_SRC, GNN_U32, e->n_events, src);
    write_column(w, GNN_OF_RELATION, 0, GNN_EDGE_DST, GNN_U32, e->n_events, dst);
    write_column(w, GNN_OF_RELATION, 0, GNN_EDGE_TIMES, GNN_I64, e->n_events, times);
    write_features(w, GNN_OF_RELATION, 0, 0, e->n_events, e->event_width);
    for (int part = 0; part < 3 && e->splits; part++) {
        int64_t *ids = zeros(e->n_events, sizeof *ids), n = 0;
        for (int64_t i = 0; i < e->n_events; i++)
            if (e->splits[i] == '0' + part) ids[n++] = i;
        write_column(w, GNN_OF_RELATION, 0, (const char *[]){GNN_TRAIN, GNN_VALID, GNN_TEST}[part], GNN_I64, n, ids);
    }
}

static void write_store(const char *path, const test_events *e)
{
    gnn_error err;
    writing w = {.events = e};
    assert_ok(gnn_writer_create(path, false, &w.writer, &err));
    const bool two = e->n_nodes[1];
    const int n_types = 1 + two + e->n_extra_types, n_relations = 1 + (two && e->undirected) + e->n_extra_relations;
    gnn_node_type types[4] = {0};
    gnn_relation relations[4] = {0};
    for (int i = 0; i < n_types; i++) {
        snprintf(types[i].name, sizeof types[i].name, "type%d", i);
        write_type(&w, i, types[i].n_nodes = i <= two ? e->n_nodes[i] : 1);
    }
    for (int i = 0; i < n_relations; i++) {
        gnn_relation *r = &relations[i];
        snprintf(r->name, sizeof r->name, "relation%d", i);
        r->is_reverse = two && e->undirected && i == 1;
        r->src_type = e->src_type ^ r->is_reverse;
        r->dst_type = r->src_type ^ two;
        r->undirected = e->undirected && !two;
        r->time_digits = e->time_digits;
        write_csr(&w, i, r);
    }
    write_events(&w);
    assert_ok(gnn_writer_publish(w.writer, types, n_types, relations, n_relations, &err));
    gnn_writer_destroy(w.writer);
}

gnn_status test_timeline_open(test_timeline *t, const test_events *e, gnn_error *err)
{
    *t = (test_timeline){.folder = gnn_test_folder_create()};
    gnn_test_path path = gnn_test_join(t->folder.text, "store");
    write_store(path.text, e);
    gnn_status rc = gnn_store_open(path.text, &t->store, err);
    if (!rc && !e->omitted && !e->spoilt) rc = gnn_store_verify(t->store, NULL, err);
    if (!rc) rc = gnn_reader_open(t->store, GNN_IO_AUTO, NULL, &t->reader, err);
    require(!rc, "%s", err->message);
    return gnn_timeline_open(&t->timeline, t->store, t->reader, err);
}

void test_timeline_place(test_timeline *t, gnn_engine engine, double fraction)
{
    gnn_error err;
    gnn_reader_close(t->reader);
    assert_ok(gnn_reader_open(t->store, engine, NULL, &t->reader, &err));
    const gnn_timeline_use all = {true, true, true};
    gnn_timeline_sizes sizes = gnn_timeline_least(&t->timeline, all), whole = gnn_timeline_whole(&t->timeline, all);
    sizes.adjacency_bytes += (size_t)(fraction * (double)(whole.adjacency_bytes - sizes.adjacency_bytes));
    sizes.feature_bytes += (size_t)(fraction * (double)(whole.feature_bytes - sizes.feature_bytes));
    assert_ok(gnn_timeline_place(&t->timeline, t->reader, all, sizes, NULL, &err));
}

void test_timeline_close(test_timeline *t)
{
    gnn_timeline_close(&t->timeline);
    gnn_reader_close(t->reader);
    gnn_store_close(t->store);
    gnn_test_folder_remove(t->folder.text);
}
