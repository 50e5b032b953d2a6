#include "tests/sampler/twins.h"

#include "tests/check.h"

static gnn_error err;

/* The table's cache, which holds all its rows. */
static void *rows_of(const gnn_table *table)
{
    const void *rows = NULL;
    gnn_table_locate(table, &(gnn_node){0}, 1, &rows);
    return (void *)rows;
}

static void scramble(const gnn_graph *g)
{
    const int64_t *offsets = rows_of(g->relations->offsets);
    gnn_node *sources = rows_of(g->relations->sources);
    for (int64_t v = 0; v < g->n_nodes; v++)
        for (int64_t e = offsets[v]; e < offsets[v + 1]; e++) {
            int64_t other = e + (int64_t)gnn_below(gnn_mix((uint64_t)e), (uint64_t)(offsets[v + 1] - e));
            gnn_node held = sources[e];
            sources[e] = sources[other];
            sources[other] = held;
        }
}

static const void *place(twins *t, gnn_buffer *b, const void *rows, size_t bytes)
{
    if (!bytes) return NULL;
    assert_ok(t->device->backend->alloc(t->device, t->kind, bytes, b, &err));
    if (t->kind == GNN_PINNED_MEMORY) memcpy(b->data, rows, bytes);
    else assert_ok(gnn_device_write(t->device, b->data, rows, bytes, &err));
    return b->data;
}

static void place_graph(twins *t, int64_t first_edge)
{
    const gnn_graph *g = &t->graph;
    gnn_device_graph *to = &t->device_graph;
    size_t n_nodes = (size_t)g->n_nodes;
    *to = (gnn_device_graph){.n_nodes = g->n_nodes, .n_edges = first_edge + g->n_edges};
    int64_t *offsets = rows_of(g->relations->offsets);
    for (size_t v = 0; v <= n_nodes; v++) offsets[v] += first_edge;
    to->offsets = place(t, &t->arrays[0], offsets, (n_nodes + 1) * sizeof *offsets);
    for (size_t v = 0; v <= n_nodes; v++) offsets[v] -= first_edge;
    to->sources = place(t, &t->arrays[1], rows_of(g->relations->sources), (size_t)g->n_edges * sizeof(gnn_node));
    if (first_edge) to->sources -= first_edge;
    if (g->relations->loops)
        to->loops = place(t, &t->arrays[2], rows_of(g->relations->loops), n_nodes * sizeof(uint32_t));
}

void twins_open(twins *t, int64_t n_nodes, const gnn_test_edge *edges, int64_t n_edges, placement where)
{
    t->folder = gnn_test_folder_create();
    gnn_test_path path = gnn_test_join(t->folder.text, "store");
    gnn_test_store_write(path.text, &(gnn_test_graph){.n_nodes = n_nodes, .n_edges = n_edges, .edges = edges});
    assert_ok(gnn_store_open(path.text, &t->store, &err));
    assert_ok(gnn_reader_open(t->store, GNN_IO_PREAD, NULL, &t->reader, &err));
    assert_ok(gnn_graph_open(&t->graph, t->store, t->reader, &err));
    assert_ok(gnn_graph_place(&t->graph, t->reader, n_edges, false, NULL, NULL, &err));
    if (where.scrambled) scramble(&t->graph);
    t->kind = where.kind;
    place_graph(t, where.first_edge);
}

static void stop(twins *t)
{
    const gnn_backend *be = t->device->backend;
    gnn_sampler_destroy(t->sampler);
    be->sampling->destroy(t->device_sampler);
    t->sampler = NULL, t->device_sampler = NULL;
    be->release(t->device, GNN_DEVICE_MEMORY, &t->device_batch.on_device);
    be->release(t->device, GNN_PINNED_MEMORY, &t->device_batch.pinned);
}

void twins_start(twins *t, gnn_sampling how, const gnn_block *expected)
{
    stop(t);
    t->how = how;
    assert_ok(gnn_sampler_create(&t->graph, &how, t->reader, &t->sampler, &err));
    assert_ok(
        t->device->backend->sampling->create(t->device, &t->device_graph, &how, expected, &t->device_sampler, &err));
}

void twins_close(twins *t)
{
    stop(t);
    for (size_t i = 0; i < GNN_COUNT_OF(t->arrays); i++) t->device->backend->release(t->device, t->kind, &t->arrays[i]);
    gnn_batch_free(&t->batch);
    gnn_graph_close(&t->graph);
    gnn_reader_close(t->reader);
    gnn_store_close(t->store);
    if (*t->folder.text) gnn_test_folder_remove(t->folder.text);
    *t = (twins){.device = t->device};
}

/* `copy` is the host's copy of the device's batch. */
static void expect_same(const twins *t, const char *copy, int layer, const char *name, const void *on_device,
                        const void *wanted, int32_t n)
{
    if (!n) return;
    require(!on_device == !wanted, "layer %d: only one sampler gives %s", layer, name);
    if (!wanted) return;
    const gnn_buffer *memory = &t->device_batch.on_device;
    size_t at = (size_t)((const char *)on_device - (const char *)memory->data);
    require(at < memory->capacity && at + 4 * (size_t)n <= memory->capacity, "%s is outside the batch", name);
    for (size_t i = 0; i < (size_t)n; i++)
        require(!memcmp(copy + at + 4 * i, (const char *)wanted + 4 * i, 4), "layer %d: %s[%zu] differs", layer, name,
                i);
}

static void expect_same_block(const twins *t, const char *copy, int layer)
{
    const gnn_block *got = &t->device_batch.blocks[layer], *g = &t->batch.blocks[layer];
    assert_int_equal(got->n_dst, g->n_dst);
    assert_int_equal(got->n_edges, g->n_edges);
    assert_int_equal(got->n_src, g->n_src);
#define EXPECT_SAME(array, n) expect_same(t, copy, layer, #array, got->array, g->array, n)
    EXPECT_SAME(dst_nodes, g->n_dst);
    EXPECT_SAME(offsets, g->n_dst + 1);
    EXPECT_SAME(src_nodes, g->n_src);
    EXPECT_SAME(dst_in_src, g->n_dst);
    EXPECT_SAME(src, g->n_edges);
    EXPECT_SAME(coefficients, g->n_edges);
    EXPECT_SAME(out_offsets, g->n_src + 1);
    EXPECT_SAME(out_edge, g->n_edges);
    EXPECT_SAME(out_dst, g->n_edges);
}

void twins_compare(twins *t, const gnn_node *seeds, int32_t n_seeds, gnn_key key, bool training)
{
    gnn_device_batch *got = &t->device_batch;
    assert_ok(gnn_sampler_sample(t->sampler, seeds, n_seeds, key, training, &t->batch, &err));
    assert_ok(t->device->backend->sampling->sample(t->device_sampler, seeds, n_seeds, key, training, got, &err));
    /* Before anything else waits for the device. */
    assert_int_equal(got->blocks[0].n_src, t->batch.blocks[0].n_src);
    assert_memory_equal(got->input_nodes, t->batch.blocks[0].src_nodes,
                        (size_t)got->blocks[0].n_src * sizeof(gnn_node));

    gnn_buffer copy = {0};
    assert_ok(gnn_buffer_alloc(&copy, got->on_device.capacity, 1, &err));
    assert_ok(gnn_device_read(t->device, copy.data, got->on_device.data, got->on_device.capacity, &err));
    for (int layer = t->how.n_layers - 1; layer >= 0; layer--) expect_same_block(t, copy.data, layer);
    gnn_buffer_free(&copy);
}
