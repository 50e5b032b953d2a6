/* A device's sampler against the CPU's. Usage: test_device_sampler DEVICE [--small], which skips the large graphs. */
#include <signal.h>
#include <stdio.h>

#include "sampler/draw.h"
#include "tests/check.h"
#include "tests/sampler/twins.h"

enum { ALL = GNN_ALL_NEIGHBORS, N_NODES = 1300, HUB = 0, ISOLATED = 2, ONLY_LOOPS = 3, MAX_EDGES = 640000 };

static gnn_error err;
static twins t;
static const gnn_device_sampling *sampling;
static bool small_only;
static gnn_test_edge edges[MAX_EDGES];
static int64_t n_edges;
static const gnn_block no_room[GNN_MAX_LAYERS];
static const gnn_node seeds[] = {HUB, 1, ISOLATED, ONLY_LOOPS, 31, 32, 255, 256, 700, N_NODES - 1};
enum { N_SEEDS = GNN_COUNT_OF(seeds) };

static void add_edge(int64_t src, int64_t dst)
{
    require(n_edges < MAX_EDGES, "too many edges");
    edges[n_edges++] = (gnn_test_edge){(gnn_node)src, (gnn_node)dst};
}

/* Low nodes are the likelier sources, so edges repeat. Degrees run from 0 to 12, or to 96 for one node in 16. */
static void open_mixed_graph(bool with_loops, placement where)
{
    n_edges = 0;
    for (int64_t u = 1; u < N_NODES; u += 2) add_edge(u, HUB);
    for (int64_t v = ONLY_LOOPS + 1; v < N_NODES; v++)
        for (int64_t i = 0; i < v % 13 * (v % 16 == 15 ? 8 : 1); i++) {
            double x = gnn_unit(gnn_key_fold((gnn_key)v, (uint64_t)i));
            int64_t u = (int64_t)(x * x * x * N_NODES);
            if (u != v) add_edge(u, v);
        }
    for (int64_t v = 0; v < N_NODES && with_loops; v += 3)
        for (int64_t i = 0; i < 1 + v % 4; i++) add_edge(v, v);
    twins_open(&t, N_NODES, edges, n_edges, where);
}

static int close_graph(void **state)
{
    (void)state;
    twins_close(&t);
    return 0;
}

/* Starts the samplers with just the room that this batch needs. */
static void start_for(gnn_sampling how, const gnn_node *nodes, int32_t n, gnn_key key)
{
    gnn_sampler *probe;
    assert_ok(gnn_sampler_create(&t.graph, &how, t.reader, &probe, &err));
    assert_ok(gnn_sampler_sample(probe, nodes, n, key, false, &t.batch, &err));
    gnn_sampler_destroy(probe);
    twins_start(&t, how, t.batch.blocks);
}

static void compare_once(gnn_sampling how, const gnn_node *nodes, int32_t n, gnn_key key)
{
    start_for(how, nodes, n, key);
    twins_compare(&t, nodes, n, key, true);
}

static gnn_sampling with_everything(gnn_sampling how)
{
    how.self_loops = how.normalize = how.input_gradient = true;
    return how;
}

static gnn_status sample(const gnn_node *nodes, int32_t n, gnn_key key)
{
    return sampling->sample(t.device_sampler, nodes, n, key, true, &t.device_batch, &err);
}

static int64_t count(gnn_count which)
{
    return gnn_device_count(t.device, which);
}

static void every_option_gives_the_same_blocks(void)
{
    open_mixed_graph(true, (placement){0});
    for (gnn_key options = 0; options < 8; options++) {
        compare_once(
            (gnn_sampling){3, {7, 4, 3}, options & 1, options & 2, options & 4, options & 1, .eval_fanout = {2, -1, 5}},
            seeds, N_SEEDS, options);
        twins_compare(&t, seeds + 1, N_SEEDS - 2, options + 8, false);
    }
}

/* With these degrees, 18 and above draw in both ways. */
static void every_fanout_gives_the_same_blocks(void)
{
    const int32_t fanouts[] = {ALL, 0, 1, 11, 17, 18, 23, 33, 64, 95, 101, 103, 650, 1001, INT32_MAX};
    gnn_node nodes[48] = {0};
    for (gnn_node i = 1; i < GNN_COUNT_OF(nodes); i++) nodes[i] = 8 * i - 1;
    open_mixed_graph(true, (placement){0});
    for (size_t i = 0; i < GNN_COUNT_OF(fanouts); i++)
        for (int loops = 0; loops < 2; loops++)
            compare_once((gnn_sampling){1, {fanouts[i]}, .self_loops = loops}, nodes, GNN_COUNT_OF(nodes), i);
}

static void every_depth_gives_the_same_blocks(void)
{
    open_mixed_graph(false, (placement){0});
    for (int n = 1; n <= GNN_MAX_LAYERS; n++)
        compare_once((gnn_sampling){n, {2, ALL, 0, 1, 2, 0, 1, 1}, .self_loops = n % 2, .normalize = n % 4 < 2},
                     seeds + 7, 2, (gnn_key)n);
}

static void empty_frontiers_give_the_same_blocks(void)
{
    const gnn_sampling plain = {2, {3, ALL}, .input_gradient = true};
    for (int has_edges = 0; has_edges < 2; has_edges++) {
        if (has_edges) open_mixed_graph(true, (placement){0});
        else twins_open(&t, 4, edges, 0, (placement){0});
        for (int loops = 0; loops < 2; loops++) {
            twins_start(&t, loops ? with_everything(plain) : plain, no_room);
            twins_compare(&t, NULL, 0, 1, true);
            twins_compare(&t, &(gnn_node){ISOLATED}, 1, 2, true);
            twins_compare(&t, &(gnn_node){ONLY_LOOPS}, 1, 3, true);
            twins_compare(&t, NULL, 0, 4, true);
        }
        twins_close(&t);
    }
}

static void the_graph_may_be_pinned_unsorted_or_past_32_bits(void)
{
    const placement places[] = {
        {.kind = GNN_PINNED_MEMORY}, {.scrambled = true}, {.first_edge = ((int64_t)1 << 33) - 999}};
    for (size_t i = 0; i < GNN_COUNT_OF(places); i++) {
        open_mixed_graph(true, places[i]);
        compare_once(with_everything((gnn_sampling){.n_layers = 2, .fanout = {40, 5}}), seeds, N_SEEDS, i);
        compare_once((gnn_sampling){.n_layers = 1, .fanout = {ALL}}, seeds, N_SEEDS, i);
        twins_close(&t);
    }
}

/* Node 0 has an edge from each of 100,000 nodes, and half of those have one from node 1. */
static void hubs_give_the_same_blocks(void)
{
    if (small_only) skip();
    enum { N = 100002 };
    n_edges = 0;
    for (int64_t u = 2; u < N; u++) {
        add_edge(u, 0);
        if (u % 2) add_edge(1, u);
    }
    twins_open(&t, N, edges, n_edges, (placement){0});
    compare_once(with_everything((gnn_sampling){.n_layers = 2, .fanout = {ALL, 2}}), seeds, 1, 1);
    const gnn_block *g = &t.batch.blocks[0];
    assert_true(g[1].n_edges > 100000 && g->out_offsets[2] - g->out_offsets[1] >= 50000);
    compare_once((gnn_sampling){.n_layers = 2, .fanout = {1200, 1500}}, seeds, 1, 2); /* by Floyd, then by a walk */
}

/* Room for over 2^20 nodes takes a third pass of the sort, and so many edges give threads several turns at a job. */
static void large_batches_give_the_same_blocks(void)
{
    if (small_only) skip();
    enum { N = 1 << 20, N_DST = 6400, DEGREE = 100 };
    static gnn_node nodes[N_DST];
    n_edges = 0;
    for (gnn_node i = 0; i < N_DST; i++) nodes[i] = i * (N / N_DST);
    for (uint64_t e = 0; e < N_DST * DEGREE; e++) add_edge((int64_t)gnn_below(gnn_mix(e), N), nodes[e / DEGREE]);
    twins_open(&t, N, edges, n_edges, (placement){0});
    const gnn_block expected = {.n_src = N + 1, .n_dst = N_DST, .n_edges = N_DST * (DEGREE + 1)};
    twins_start(&t, (gnn_sampling){1, {ALL}, .self_loops = true, .input_gradient = true}, &expected);
    twins_compare(&t, nodes, N_DST, 1, true);
}

static void a_batch_that_outgrows_any_count_is_sampled_again(void)
{
    open_mixed_graph(false, (placement){0});
    const gnn_sampling how = {2, {5, 3}, .normalize = true, .input_gradient = true};
    start_for(how, seeds, N_SEEDS, 1);
    const gnn_block exact[] = {t.batch.blocks[0], t.batch.blocks[1]};
    for (int lacking = 0; lacking < 8; lacking++) {
        gnn_block room[] = {exact[0], exact[1]};
        int32_t *counts[] = {&room[1].n_edges, &room[1].n_src, &room[0].n_edges, &room[0].n_src};
        *counts[lacking % 4] = lacking < 4 ? *counts[lacking] - 1 : 1; /* just too small, or far too small */
        room[0].n_dst = room[1].n_src;
        twins_start(&t, how, room);
        int64_t n_waits = count(GNN_SAMPLING_WAITS);
        twins_compare(&t, seeds, N_SEEDS, 1, true);
        assert_int_equal(count(GNN_SAMPLING_WAITS) - n_waits, 2);
        twins_compare(&t, seeds, N_SEEDS, 1, true);
        assert_int_equal(count(GNN_SAMPLING_WAITS) - n_waits, 3);
    }
    twins_start(&t, with_everything(how), no_room);
    twins_compare(&t, seeds, 2, 2, true);
    twins_compare(&t, seeds, N_SEEDS, 3, true);
}

static void a_steady_batch_waits_once_and_allocates_nothing(void)
{
    open_mixed_graph(true, (placement){0});
    start_for((gnn_sampling){.n_layers = 3, .fanout = {15, 10, 5}}, seeds, N_SEEDS, 1);
    assert_ok(sample(seeds, N_SEEDS, 1));
    for (int32_t n = N_SEEDS; n >= 0; n -= 5) {
        int64_t before[GNN_N_COUNTS];
        for (gnn_count c = 0; c < GNN_N_COUNTS; c++) before[c] = count(c);
        assert_ok(sample(seeds, n, 1));
        assert_int_equal(count(GNN_SAMPLING_WAITS) - before[GNN_SAMPLING_WAITS], 1);
        /* Seven a hop, five for each of two transposes, and one to empty the set. */
        assert_int_equal(count(GNN_SAMPLING_LAUNCHES) - before[GNN_SAMPLING_LAUNCHES], 3 * 7 + 2 * 5 + 1);
        assert_int_equal(count(GNN_ALLOCATIONS), before[GNN_ALLOCATIONS]);
        assert_int_equal(count(GNN_WAITS), before[GNN_WAITS]);
        assert_int_equal(count(GNN_LAUNCHES), before[GNN_LAUNCHES]);
    }
}

static const gnn_backend *real_backend;
static size_t allocated_bytes[2], limit_bytes;

static gnn_status metered_alloc(gnn_device *d, gnn_memory_kind kind, size_t bytes, gnn_buffer *out, gnn_error *error)
{
    if (bytes > limit_bytes) return gnn_fail(error, GNN_ENOMEM, "over the test's limit");
    allocated_bytes[kind] += bytes;
    return real_backend->alloc(d, kind, bytes, out, error);
}

/* Sends the device's allocations through metered_alloc, from now on. */
static void meter_allocations(void)
{
    static gnn_backend metered;
    real_backend = t.device->backend;
    metered = *real_backend;
    metered.alloc = metered_alloc;
    t.device->backend = &metered;
    limit_bytes = SIZE_MAX;
}

static void the_estimates_are_what_is_allocated(void)
{
    open_mixed_graph(false, (placement){0});
    for (int options = 0; options < 8; options++) {
        gnn_sampling how = {2, {9, 6}, options & 1, options & 2, .input_gradient = options & 4};
        allocated_bytes[GNN_DEVICE_MEMORY] = allocated_bytes[GNN_PINNED_MEMORY] = 0;
        start_for(how, seeds, N_SEEDS, 1);
        size_t bytes = sampling->sampler_bytes(N_NODES, &how, t.batch.blocks);
        assert_int_equal(allocated_bytes[GNN_DEVICE_MEMORY], bytes);
        assert_ok(sample(seeds, N_SEEDS, 1));
        assert_int_equal(allocated_bytes[GNN_DEVICE_MEMORY], bytes + sampling->batch_bytes(&how, t.batch.blocks));
        assert_in_range(allocated_bytes[GNN_PINNED_MEMORY], 1, 5 * (size_t)t.batch.blocks[0].n_src + 5 * GNN_KIB);
    }
}

static void a_refused_batch_does_not_harm_the_next(void)
{
    open_mixed_graph(true, (placement){0});
    start_for((gnn_sampling){.n_layers = 2, .fanout = {ALL, ALL}}, seeds + 1, 3, 1);
    assert_fails(sample((gnn_node[]){5, N_NODES}, 2, 1), GNN_ERANGE, "no node 1300");
    limit_bytes = 32 * GNN_KIB;
    assert_fails(sample(seeds, N_SEEDS, 1), GNN_ENOMEM, "limit");
    gnn_status rc = sample(seeds + 1, 3, 1);
    limit_bytes = SIZE_MAX;
    assert_ok(rc);
    twins_compare(&t, seeds + 1, 3, 1, true);
}

/* Makes node 0 of the device's two claim this degree, although only edges `first` and first + 1 exist. */
static void open_giant(int64_t degree, int64_t first, gnn_sampling how)
{
    twins_close(&t);
    twins_open(&t, 2, (gnn_test_edge[]){{0, 0}, {1, 0}}, 2, (placement){.first_edge = first});
    const int64_t offsets[] = {0, degree, degree};
    assert_ok(gnn_device_write(t.device, t.arrays[0].data, offsets, sizeof offsets, &err));
    t.device_graph.n_edges = degree;
    twins_start(&t, how, no_room);
}

static void a_degree_may_pass_32_bits_but_a_block_may_not(void)
{
    int64_t degree = (int64_t)1 << 40, drawn;
    gnn_draw_sorted(gnn_key_fold(gnn_key_fold(5, 0), 0), 0, degree, 1, &drawn);
    assert_true(drawn > UINT32_MAX);
    open_giant(degree, drawn - 1, (gnn_sampling){.n_layers = 1, .fanout = {1}});
    assert_ok(sample(seeds, 1, 5));
    assert_int_equal(t.device_batch.blocks[0].n_src, 2);
    assert_int_equal(t.device_batch.input_nodes[1], 1);

    for (int loops = 0; loops < 2; loops++) {
        const gnn_sampling all = {2, {ALL, ALL}, .self_loops = loops};
        open_giant(((int64_t)1 << 33) + 1, 0, all);
        assert_fails(sample(seeds, 1, 5), GNN_ERANGE, "8589934593 edges");
        open_giant(INT32_MAX - 3, 0, all); /* the least that is refused */
        assert_fails(sample(seeds, 1, 5), GNN_ERANGE, "2147483644 edges");
        twins_compare(&t, seeds + 1, 1, 5, true);
    }
}

static struct sigaction on_fault;

/* cmocka's handler would jump out of a faulting kernel with the simulator locked, and the teardown would then hang. */
static void run_unguarded(void **state)
{
    sigaction(SIGSEGV, &on_fault, NULL);
    ((void (*)(void)) * state)();
}

int main(int argc, char **argv)
{
    if (gnn_device_open(argc > 1 ? argv[1] : "cuda:0", 1, &t.device, &err)) {
        printf("%s\n", err.message);
        return getenv("GNN_REQUIRE_GPU") ? 1 : 77;
    }
    small_only = argc > 2 && !strcmp(argv[2], "--small");
    sampling = t.device->backend->sampling;
    printf(sampling ? "Testing %s\n" : "%s has no sampler of its own\n", t.device->name);
    meter_allocations();
    sigaction(SIGSEGV, NULL, &on_fault);
#define TEST(name)                                                                                                     \
    {                                                                                                                  \
#name, run_unguarded, NULL, close_graph, (void *)(name)                                                        \
    }
    const struct CMUnitTest tests[] = {
        TEST(every_option_gives_the_same_blocks),
        TEST(every_fanout_gives_the_same_blocks),
        TEST(every_depth_gives_the_same_blocks),
        TEST(empty_frontiers_give_the_same_blocks),
        TEST(the_graph_may_be_pinned_unsorted_or_past_32_bits),
        TEST(hubs_give_the_same_blocks),
        TEST(large_batches_give_the_same_blocks),
        TEST(a_batch_that_outgrows_any_count_is_sampled_again),
        TEST(a_steady_batch_waits_once_and_allocates_nothing),
        TEST(the_estimates_are_what_is_allocated),
        TEST(a_refused_batch_does_not_harm_the_next),
        TEST(a_degree_may_pass_32_bits_but_a_block_may_not),
    };
    int status = !sampling || cmocka_run_group_tests(tests, NULL, NULL) != 0;
    gnn_device_close(t.device);
    return status;
}
