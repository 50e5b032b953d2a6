/* Every shape of pipeline, at every placement, hands out the batches that one thread would make, with the right rows.
 */
#include "store/spool.h"
#include "tests/check.h"
#include "tests/store/fixture.h"
#include "train/shares.h"

enum { N_NODES = 3000, DEGREE = 9, N_EDGES = N_NODES * DEGREE, DIM = 257, N_TRAIN = 470, BATCH_SIZE = 40 };

static gnn_error err;
static gnn_test_path folder, store;
static const gnn_sampling how = {.n_layers = 2, .fanout = {4, 3}, .self_loops = true};

static int write_store(void **state)
{
    (void)state;
    static gnn_test_edge edges[N_EDGES];
    static float features[N_NODES * DIM];
    static int32_t labels[N_NODES];
    static gnn_node train[N_TRAIN];
    for (int e = 0; e < N_EDGES; e++) edges[e] = (gnn_test_edge){(gnn_node)gnn_below(gnn_mix(e), N_NODES), e / DEGREE};
    for (int i = 0; i < N_NODES * DIM; i++) features[i] = (float)i;
    for (int i = 0; i < N_TRAIN; i++) train[i] = 6 * i;
    folder = gnn_test_folder_create();
    store = gnn_test_join(folder.text, "store");
    gnn_test_store_write(store.text, &(gnn_test_graph){N_NODES, N_EDGES, edges, false, features, DIM, labels, 1, train,
                                                       .n_train = N_TRAIN});
    return 0;
}

static int remove_store(void **state)
{
    (void)state;
    gnn_test_folder_remove(folder.text);
    return 0;
}

static void expect_batch(const gnn_share *share, const gnn_batch *alone, int64_t n_device_rows)
{
    for (int l = 0; l < how.n_layers; l++) {
        const gnn_block *g = &share->sample.batch.blocks[l], *wanted = &alone->blocks[l];
        assert_true(g->n_src == wanted->n_src && g->n_edges == wanted->n_edges);
        assert_memory_equal(g->src_nodes, wanted->src_nodes, 4 * (size_t)g->n_src);
        assert_memory_equal(g->src, wanted->src, 4 * (size_t)g->n_edges);
    }
    const gnn_block *g = &alone->blocks[0];
    for (int32_t i = 0; i < g->n_src; i++) {
        assert_int_equal(i < share->tiers->n_on_device, g->src_nodes[i] < n_device_rows);
        if (i < share->tiers->n_on_device) continue;
        const float *row = share->tiers->where[i - share->tiers->n_on_device];
        for (int j = 0; j < DIM; j++) assert_true(row[j] == (float)(g->src_nodes[i] * DIM + j));
    }
}

/* With `ahead`, each batch is held until the next has been taken, as a GPU's feed does. */
static void expect_pass(gnn_data *d, gnn_pipeline *p, int n_shares, int64_t epoch, bool ahead)
{
    gnn_pass pass = gnn_pass_over(d, GNN_PART_TRAIN, 5, epoch, BATCH_SIZE);
    gnn_sampler *sampler;
    gnn_sample alone = {0};
    assert_ok(gnn_sampler_create(&d->graph, &how, d->reader, &sampler, &err));
    gnn_pipeline_start(p, &pass);
    for (int64_t i = 0; i < pass.n_batches; i++) {
        const gnn_share *shares;
        assert_ok(gnn_pipeline_take(p, &shares, &err));
        for (int k = 0; k < n_shares; k++) {
            gnn_request request;
            assert_ok(gnn_pass_request(&pass, i, k, n_shares, NULL, &alone, &request, &err));
            assert_ok(gnn_sampler_sample_window(sampler, &request, 1, true, &err));
            expect_batch(&shares[k], &alone.batch, d->placement.n_device_rows[0]);
            if (ahead) gnn_pipeline_release_rows(p);
        }
        if (!ahead || i > 0) gnn_pipeline_release(p);
    }
    if (ahead) gnn_pipeline_release(p);
    gnn_sample_free(&alone);
    gnn_sampler_destroy(sampler);
}

static void expect_shape(gnn_pipeline_shape shape)
{
    const gnn_placement placements[] = {{{0}, {0}, 0, true, NULL},
                                        {{200}, {900}, N_EDGES / 2, false, NULL},
                                        {{0}, {10}, N_EDGES, false, NULL},
                                        {{0}, {N_NODES}, 0, false, NULL}};
    for (size_t i = 0; i < GNN_COUNT_OF(placements); i++) {
        gnn_data d;
        gnn_pipeline *p;
        assert_ok(gnn_data_open(&d, store.text, i % 2 ? GNN_IO_PREAD : GNN_IO_AUTO, NULL, &err));
        assert_ok(gnn_data_place(&d, placements[i], NULL, &err));
        shape.n_shares = (int[]){1, 7, 3, 1}[i];
        assert_ok(gnn_pipeline_create(&d, &how, shape, &p, &err));
        expect_pass(&d, p, shape.n_shares, 0, false);
        expect_pass(&d, p, shape.n_shares, 1, true);
        gnn_pass abandoned = gnn_pass_over(&d, GNN_PART_TRAIN, 5, 2, BATCH_SIZE);
        gnn_pipeline_start(p, &abandoned);
        gnn_pipeline_destroy(p);
        gnn_data_close(&d);
    }
}

static void windows_in_memory(void **state)
{
    (void)state;
    expect_shape((gnn_pipeline_shape){.n_samplers = 1, .window = 1, .n_slots = 2, .n_packs = 1});
    expect_shape((gnn_pipeline_shape){.n_samplers = 1, .window = 5, .n_slots = 6, .n_packs = 5});
    expect_shape((gnn_pipeline_shape){.n_samplers = 3, .window = 4, .n_slots = 11, .n_packs = 8});
    expect_shape((gnn_pipeline_shape){.n_samplers = 1, .window = 20, .n_slots = 21, .n_packs = 20});
}

static void windows_through_the_spool(void **state)
{
    (void)state;
    const char *scratch = getenv("GNN_BUILD") ? getenv("GNN_BUILD") : "."; /* $TMPDIR may be in memory. */
    if (!gnn_spool_capacity(scratch)) skip();
    expect_shape((gnn_pipeline_shape){.n_samplers = 1, .window = 5, .n_slots = 6, .n_packs = 1, .scratch = scratch});
    expect_shape((gnn_pipeline_shape){.n_samplers = 2, .window = 3, .n_slots = 8, .n_packs = 2, .scratch = scratch});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(windows_in_memory),
                                       cmocka_unit_test(windows_through_the_spool)};
    return cmocka_run_group_tests(tests, write_store, remove_store);
}
