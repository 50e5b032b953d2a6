/* Builds a store straight from arrays in memory, without ingest. */
#include "tests/store/fixture.h"

#include <ftw.h>
#include <stdio.h>

#include "base/memory.h"
#include "tests/check.h"

gnn_test_path gnn_test_join(const char *folder, const char *name)
{
    gnn_test_path path;
    require(snprintf(path.text, sizeof path.text, "%s/%s", folder, name) < (int)sizeof path.text, "overlong path");
    return path;
}

gnn_test_path gnn_test_folder_create(void)
{
    const char *parent = getenv("TMPDIR");
    gnn_test_path path = gnn_test_join(parent ? parent : "/tmp", "gnn-test-XXXXXX");
    require(mkdtemp(path.text), "cannot create %s", path.text);
    return path;
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

void gnn_test_folder_remove(const char *folder)
{
    require(!nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS), "cannot remove %s", folder);
}

void gnn_test_array_write(gnn_writer *w, gnn_owner_kind kind, int owner, const char *name, gnn_dtype dtype,
                          int64_t n_rows, int32_t width, const void *rows)
{
    gnn_error err;
    gnn_array_spec spec = {.kind = kind, .owner = owner, .dtype = dtype, .width = width};
    snprintf(spec.name, sizeof spec.name, "%s", name);
    gnn_array_writer *a;
    assert_ok(gnn_writer_begin(w, &spec, &a, &err));
    assert_ok(gnn_writer_append(a, rows, n_rows, &err));
    assert_ok(gnn_writer_finish(a, &err));
}

static void *zeros(int64_t count, size_t size)
{
    void *memory = gnn_calloc((size_t)count, size);
    require(memory, "out of memory");
    return memory;
}

static void write_texts(gnn_writer *w, const char *text_name, const char *ends_name, const char *const *texts,
                        const gnn_node *order, int64_t n)
{
    int64_t *ends = zeros(n, sizeof *ends), n_bytes = 0;
    for (int64_t i = 0; i < n; i++) ends[i] = n_bytes += (int64_t)strlen(texts[order ? order[i] : i]);
    char *bytes = zeros(n_bytes + 1, 1), *end = bytes;
    for (int64_t i = 0; i < n; i++) end = stpcpy(end, texts[order ? order[i] : i]);
    gnn_test_array_write(w, GNN_OF_TYPE, 0, text_name, GNN_U8, n_bytes, 1, bytes);
    gnn_test_array_write(w, GNN_OF_TYPE, 0, ends_name, GNN_I64, n, 1, ends);
    gnn_free(bytes);
    gnn_free(ends);
}

static int by_text(const void *left, const void *right, void *context)
{
    const char *const *texts = context;
    return strcmp(texts[*(const gnn_node *)left], texts[*(const gnn_node *)right]);
}

static void write_nodes(gnn_writer *w, const gnn_test_graph *g)
{
    int64_t *ids = zeros(g->n_nodes, sizeof *ids);
    gnn_node *by_id = zeros(g->n_nodes, sizeof *by_id);
    for (int64_t v = 0; v < g->n_nodes; v++) ids[v] = by_id[v] = (gnn_node)v;
    if (g->ids) {
        qsort_r(by_id, (size_t)g->n_nodes, sizeof *by_id, by_text, (void *)g->ids);
        for (int64_t rank = 0; rank < g->n_nodes; rank++) ids[by_id[rank]] = rank;
        write_texts(w, GNN_ID_TEXT, GNN_ID_ENDS, g->ids, by_id, g->n_nodes);
    }
    if (g->targets) gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_TARGETS, GNN_F32, g->n_nodes, g->n_targets, g->targets);
    if (g->label_names)
        write_texts(w, GNN_LABEL_TEXT, GNN_LABEL_ENDS, g->label_names, NULL, g->targets ? g->n_targets : g->n_classes);
    gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_IDS, GNN_I64, g->n_nodes, 1, ids);
    gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_BY_ID, GNN_U32, g->n_nodes, 1, by_id);
    if (g->features) gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_FEATURES, GNN_F32, g->n_nodes, g->dim, g->features);
    if (g->labels) gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_LABELS, GNN_I32, g->n_nodes, 1, g->labels);
    if (g->train) gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_TRAIN, GNN_U32, g->n_train, 1, g->train);
    if (g->valid) gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_VALID, GNN_U32, g->n_valid, 1, g->valid);
    if (g->test) gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_TEST, GNN_U32, g->n_test, 1, g->test);
    gnn_free(ids);
    gnn_free(by_id);
}

static int by_dst_then_src(const void *left, const void *right)
{
    const gnn_test_edge *a = left, *b = right;
    return a->dst != b->dst ? (a->dst > b->dst) - (a->dst < b->dst) : (a->src > b->src) - (a->src < b->src);
}

static void write_edges(gnn_writer *w, const gnn_test_graph *g)
{
    gnn_test_edge *edges = zeros(g->n_edges, sizeof *edges);
    int64_t *offsets = zeros(g->n_nodes + 1, sizeof *offsets);
    gnn_node *sources = zeros(g->n_edges, sizeof *sources);
    uint32_t *loops = zeros(g->n_nodes, sizeof *loops), n_loops = 0;
    for (int64_t e = 0; e < g->n_edges; e++) edges[e] = g->edges[e];
    qsort(edges, (size_t)g->n_edges, sizeof *edges, by_dst_then_src);
    for (int64_t e = 0; e < g->n_edges; e++) {
        sources[e] = edges[e].src;
        offsets[edges[e].dst + 1]++;
        loops[edges[e].dst] += edges[e].src == edges[e].dst;
        n_loops += edges[e].src == edges[e].dst;
    }
    for (int64_t v = 0; v < g->n_nodes; v++) offsets[v + 1] += offsets[v];
    gnn_test_array_write(w, GNN_OF_RELATION, 0, GNN_OFFSETS, GNN_I64, g->n_nodes + 1, 1, offsets);
    gnn_test_array_write(w, GNN_OF_RELATION, 0, GNN_SOURCES, GNN_U32, g->n_edges, 1, sources);
    if (n_loops) gnn_test_array_write(w, GNN_OF_RELATION, 0, GNN_LOOPS, GNN_U32, g->n_nodes, 1, loops);
    gnn_free(edges);
    gnn_free(offsets);
    gnn_free(sources);
    gnn_free(loops);
}

void gnn_test_store_write(const char *path, const gnn_test_graph *graph)
{
    gnn_error err;
    gnn_writer *w;
    assert_ok(gnn_writer_create(path, true, &w, &err));
    write_nodes(w, graph);
    write_edges(w, graph);
    gnn_node_type type = {
        .name = "node", .n_nodes = graph->n_nodes, .n_classes = graph->n_classes, .label_kind = graph->label_kind};
    gnn_relation relation = {.name = "edge", .n_edges = graph->n_edges, .undirected = graph->undirected};
    assert_ok(gnn_writer_publish(w, &type, 1, &relation, 1, &err));
    gnn_writer_destroy(w);
}
