/* The rows of several types: the order in which they enter the caches, and that the pipeline hands out the right ones.
 */
#include "store/spool.h"
#include "tests/check.h"
#include "tests/store/fixture.h"
#include "train/cache_order.h"
#include "train/shares.h"

/* The labelled type is not the first, and one has no features. Each sends to the labelled one. */
enum { N_TYPES = 4, LABELLED = 2, DEGREE = 4, N_TRAIN = 200, BATCH_SIZE = 30, MAX_NODES = 2560, MAX_WIDTH = 301 };
static const gnn_node_type types[N_TYPES] = {{.name = "wide", .n_nodes = 2560},
                                             {.name = "bare", .n_nodes = 50},
                                             {.name = "labelled", .n_nodes = 512, .n_classes = 1},
                                             {.name = "narrow", .n_nodes = 100}};
static const int32_t widths[N_TYPES] = {MAX_WIDTH, 0, 10, 3};
static const gnn_sampling how = {.n_layers = 2, .fanout = {3, 2}};

static gnn_error err;
static gnn_test_path folder, store;

static float feature(int type, int64_t row, int32_t column)
{
    return (float)((row * widths[type] + column) * N_TYPES + type + 1);
}

static void write_type(gnn_writer *w, int type)
{
    static int64_t ids[MAX_NODES], offsets[MAX_NODES];
    static gnn_node nodes[MAX_NODES], sources[MAX_NODES * DEGREE];
    static float features[MAX_NODES * MAX_WIDTH];
    int64_t n = types[type].n_nodes, n_dst = types[LABELLED].n_nodes;
    for (int64_t i = 0; i < n; i++) ids[i] = nodes[i] = (gnn_node)i;
    for (int64_t i = 0; i < n * widths[type]; i++)
        features[i] = feature(type, i / widths[type], (int32_t)(i % widths[type]));
    gnn_test_array_write(w, GNN_OF_TYPE, type, GNN_IDS, GNN_I64, n, 1, ids);
    gnn_test_array_write(w, GNN_OF_TYPE, type, GNN_BY_ID, GNN_U32, n, 1, nodes);
    if (widths[type]) gnn_test_array_write(w, GNN_OF_TYPE, type, GNN_FEATURES, GNN_F32, n, widths[type], features);
    if (type == LABELLED) {
        static const int32_t labels[MAX_NODES];
        gnn_test_array_write(w, GNN_OF_TYPE, type, GNN_LABELS, GNN_I32, n, 1, labels);
        gnn_test_array_write(w, GNN_OF_TYPE, type, GNN_TRAIN, GNN_U32, N_TRAIN, 1, nodes);
    }
    for (int64_t v = 0; v <= n_dst; v++) offsets[v] = v * DEGREE;
    for (int64_t e = 0; e < n_dst * DEGREE; e++)
        sources[e] =
            (gnn_node)(e % DEGREE * (n / DEGREE) + (int64_t)gnn_below(gnn_mix((uint64_t)e), (uint64_t)n / DEGREE));
    gnn_test_array_write(w, GNN_OF_RELATION, type, GNN_OFFSETS, GNN_I64, n_dst + 1, 1, offsets);
    gnn_test_array_write(w, GNN_OF_RELATION, type, GNN_SOURCES, GNN_U32, n_dst * DEGREE, 1, sources);
}

static int write_store(void **state)
{
    (void)state;
    folder = gnn_test_folder_create();
    store = gnn_test_join(folder.text, "store");
    gnn_writer *w;
    gnn_relation relations[N_TYPES];
    assert_ok(gnn_writer_create(store.text, false, &w, &err));
    for (int type = 0; type < N_TYPES; type++) {
        write_type(w, type);
        relations[type] = (gnn_relation){.name = {(char)('a' + type)},
                                         .src_type = type,
                                         .dst_type = LABELLED,
                                         .n_edges = types[LABELLED].n_nodes * DEGREE};
    }
    assert_ok(gnn_writer_publish(w, types, N_TYPES, relations, N_TYPES, &err));
    gnn_writer_destroy(w);
    return 0;
}

static int remove_store(void **state)
{
    (void)state;
    gnn_test_folder_remove(folder.text);
    return 0;
}

static void expect_rows(const gnn_data *d, const gnn_share *share)
{
    for (int type = 0; type < N_TYPES; type++) {
        const gnn_block *g = &share->sample.batch.typed[0].types[type];
        const gnn_tiers *tiers = &share->tiers[type];
        assert_true(tiers->n > 0 && tiers->n == g->n_src && share->input_nodes + tiers->first == g->src_nodes);
        for (int32_t i = 0; i < tiers->n; i++) {
            int64_t row = g->src_nodes[i] - d->features[type].first;
            assert_int_equal(i < tiers->n_on_device, row < d->placement.n_device_rows[type]);
            for (int32_t j = 0; j < widths[type] && i >= tiers->n_on_device; j++)
                assert_true(((const float *)tiers->where[i - tiers->n_on_device])[j] == feature(type, row, j));
        }
    }
}

static void expect_shape(gnn_pipeline_shape shape)
{
    const gnn_placement placements[] = {{.offsets_on_disk = true},
                                        {{100, 0, 0, 100}, {700, 0, 512, 0}, .n_host_edges = 3000},
                                        {{0, 0, 30, 10}, {2560, 0, 100, 20}, .n_host_edges = 0}};
    for (size_t i = 0; i < 2 * GNN_COUNT_OF(placements); i++) {
        gnn_data d;
        gnn_pipeline *p;
        assert_ok(gnn_data_open(&d, store.text, i % 3 ? GNN_IO_PREAD : GNN_IO_AUTO, NULL, &err));
        assert_ok(gnn_data_place(&d, placements[i / 2], NULL, &err));
        shape.n_shares = i % 2 ? 3 : 1;
        assert_ok(gnn_pipeline_create(&d, &how, shape, &p, &err));
        for (int64_t epoch = 0; epoch < 2; epoch++) {
            gnn_pass pass = gnn_pass_over(&d, GNN_PART_TRAIN, 5, epoch, BATCH_SIZE);
            gnn_pipeline_start(p, &pass);
            for (int64_t batch = 0; batch < pass.n_batches; batch++) {
                const gnn_share *shares;
                assert_ok(gnn_pipeline_take(p, &shares, &err));
                for (int k = 0; k < shape.n_shares; k++) expect_rows(&d, &shares[k]);
                gnn_pipeline_release(p);
            }
        }
        gnn_pipeline_destroy(p);
        gnn_data_close(&d);
    }
}

static void packs_in_memory_have_the_rows_of_every_type(void **state)
{
    (void)state;
    expect_shape((gnn_pipeline_shape){.n_samplers = 2, .window = 3, .n_slots = 8, .n_packs = 6});
}

static void packs_from_the_spool_have_them_too(void **state)
{
    (void)state;
    const char *scratch = getenv("GNN_BUILD") ? getenv("GNN_BUILD") : "."; /* $TMPDIR may be in memory. */
    if (!gnn_spool_capacity(scratch)) skip();
    expect_shape((gnn_pipeline_shape){.n_samplers = 1, .window = 3, .n_slots = 4, .n_packs = 1, .scratch = scratch});
}

static void rows_enter_the_cache_by_use_per_byte(void **state)
{
    (void)state;
    gnn_data d;
    assert_ok(gnn_data_open(&d, store.text, GNN_IO_PREAD, NULL, &err));
    /* Uses for a byte: 1/40 for the first half of the labelled type, though one bin of it was never seen; 1/1204 for
     * the whole wide type; and none for the rest. */
    static gnn_row_use use[N_TYPES];
    for (int bin = GNN_USE_BINS - 1; bin >= 0; bin--) {
        use[0].rows_from[bin] = use[0].rows_from[bin + 1] + 10;
        use[LABELLED].rows_from[bin] = use[LABELLED].rows_from[bin + 1] + (bin < 128 && bin != 5 ? 2 : 0);
    }
    gnn_cache_order order;
    assert_ok(gnn_cache_order_make(&order, &d, use, &err));
    assert_int_equal(order.bytes, gnn_data_feature_bytes(&d, NULL));
    assert_int_equal(order.grain_bytes, 4);

    int64_t rows[GNN_MAX_TYPES], hot_bytes = (int64_t)256 * 40, wide_bytes = (int64_t)2560 * 1204;
    gnn_cache_order_rows(&order, hot_bytes + 5000, rows);
    assert_memory_equal(rows, ((int64_t[]){4, 0, 256, 0}), N_TYPES * sizeof *rows);
    assert_int_equal(gnn_cache_order_floor(&order, hot_bytes + 5000), gnn_data_feature_bytes(&d, rows));
    gnn_misses missed = gnn_cache_order_misses(&order, hot_bytes + wide_bytes / 2);
    assert_true(missed.n_fetched == 1280 && missed.bytes == 1280 * 1204);
    assert_true(gnn_cache_order_misses(&order, hot_bytes + wide_bytes).bytes == 0);
    gnn_cache_order_rows(&order, order.bytes, rows);
    assert_memory_equal(rows, ((int64_t[]){2560, 0, 512, 100}), N_TYPES * sizeof *rows);
    gnn_cache_order_free(&order);
    gnn_data_close(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(packs_in_memory_have_the_rows_of_every_type),
                                       cmocka_unit_test(packs_from_the_spool_have_them_too),
                                       cmocka_unit_test(rows_enter_the_cache_by_use_per_byte)};
    return cmocka_run_group_tests(tests, write_store, remove_store);
}
