#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "base/io.h"
#include "sampler/draw.h"
#include "sampler/sampler.h"
#include "store/open_store.h"
#include "tests/check.h"
#include "tests/store/fixture.h"

/* u -> v when linked(u, v). Node 0 is a hub, nodes 1 to 3 have 7, 0 and 40 in-edges, and some nodes have loops. */
enum { N_NODES = 700, HUB = 0, OF_SEVEN = 1, ISOLATED = 2, OF_FORTY = 3 };

static gnn_error err;
static gnn_test_path folder;
static gnn_store *store;
static gnn_reader *reader;
static gnn_graph graph;
static gnn_batch batch;

static bool linked(gnn_node u, gnn_node v)
{
    if (v == HUB) return u % 2;
    if (v == OF_SEVEN) return u >= 10 && u < 17;
    if (v == ISOLATED) return false;
    if (v == OF_FORTY) return u >= 100 && u < 140;
    return u == v ? v % 5 == 0 : gnn_mix(u * N_NODES + v) % N_NODES < v % 13;
}

static int degree(gnn_node v, bool with_loop)
{
    int n = 0;
    for (gnn_node u = 0; u < N_NODES; u++) n += linked(u, v) && (u != v || with_loop);
    return n;
}

static int open_graph(void **state)
{
    (void)state;
    static gnn_test_edge edges[20 * N_NODES];
    for (gnn_node u = 0; u < N_NODES; u++)
        for (gnn_node v = 0; v < N_NODES; v++)
            if (linked(u, v)) edges[graph.n_edges++] = (gnn_test_edge){u, v};
    folder = gnn_test_folder_create();
    gnn_test_path path = gnn_test_join(folder.text, "store");
    gnn_test_store_write(path.text, &(gnn_test_graph){.n_nodes = N_NODES, .n_edges = graph.n_edges, .edges = edges});
    assert_ok(gnn_store_open(path.text, &store, &err));
    assert_ok(gnn_reader_open(store, GNN_IO_AUTO, NULL, &reader, &err));
    assert_ok(gnn_graph_open(&graph, store, reader, &err));
    assert_ok(gnn_graph_place(&graph, reader, graph.n_edges, false, NULL, NULL, &err));
    return 0;
}

static int close_graph(void **state)
{
    (void)state;
    gnn_batch_free(&batch);
    gnn_graph_close(&graph);
    gnn_reader_close(reader);
    gnn_store_close(store);
    gnn_test_folder_remove(folder.text);
    return 0;
}

static gnn_sampler *create(gnn_sampling how)
{
    gnn_sampler *sampler;
    assert_ok(gnn_sampler_create(&graph, &how, reader, &sampler, &err));
    return sampler;
}

static void expect_transposed(const gnn_block *g)
{
    assert_int_equal(g->out_offsets[0], 0);
    assert_int_equal(g->out_offsets[g->n_src], g->n_edges);
    for (int32_t u = 0; u < g->n_src; u++)
        for (int32_t k = g->out_offsets[u]; k < g->out_offsets[u + 1]; k++) {
            assert_int_equal(g->src[g->out_edge[k]], u);
            assert_in_range(g->out_edge[k], g->offsets[g->out_dst[k]], g->offsets[g->out_dst[k] + 1] - 1);
            assert_true(k == g->out_offsets[u] || g->out_edge[k - 1] < g->out_edge[k]);
        }
}

static void expect_valid(const gnn_block *g, int fanout, bool self_loops)
{
    bool used[N_NODES] = {0};
    for (int32_t v = 0; v < g->n_dst; v++) {
        gnn_node node = g->dst_nodes[v];
        assert_int_equal(g->src_nodes[g->dst_in_src[v]], node);
        used[g->dst_in_src[v]] = true;
        int n_loops = 0, n_edges = g->offsets[v + 1] - g->offsets[v];
        for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++) {
            gnn_node u = g->src_nodes[g->src[e]];
            assert_true(linked(u, node) || (self_loops && u == node));
            assert_true(e == g->offsets[v] || g->src[e - 1] < g->src[e]); /* In order, and without replacement. */
            used[g->src[e]] = true;
            n_loops += u == node;
        }
        int n_drawn = (int)(fanout < 0 ? degree(node, true) : gnn_min(fanout, degree(node, true)));
        if (!self_loops) assert_int_equal(n_edges, n_drawn);
        else assert_true(n_loops == 1 && (n_edges == n_drawn + 1 || (n_edges == n_drawn && linked(node, node))));
    }
    for (int32_t u = 0; u < g->n_src; u++) assert_true(used[u] && (u == 0 || g->src_nodes[u - 1] < g->src_nodes[u]));
    expect_transposed(g);
}

static void blocks_are_layered_sets_of_real_edges(void **state)
{
    (void)state;
    const gnn_node seeds[] = {HUB, OF_SEVEN, ISOLATED, 25, 350, N_NODES - 1};
    for (int loops = 0; loops < 2; loops++) {
        gnn_sampling how = {4, {5, GNN_ALL_NEIGHBORS, 0, 2}, .self_loops = loops, .input_gradient = true};
        gnn_sampler *sampler = create(how);
        for (int32_t n_seeds = 0; n_seeds <= 6; n_seeds += 3) {
            assert_ok(gnn_sampler_sample(sampler, seeds, n_seeds, gnn_mix(1), true, &batch, &err));
            assert_int_equal(batch.blocks[3].n_dst, n_seeds);
            for (int l = 0; l < 4; l++) expect_valid(&batch.blocks[l], how.fanout[3 - l], loops);
            for (int l = 0; l < 3; l++) {
                assert_int_equal(batch.blocks[l].n_dst, batch.blocks[l + 1].n_src);
                assert_ptr_equal(batch.blocks[l].dst_nodes, batch.blocks[l + 1].src_nodes);
            }
        }
        gnn_sampler_destroy(sampler);
    }
}

/* Within four standard deviations of its mean, on either side: counts that are too even are no more random. */
static void expect_chi_square(const double *counts, int n_cells, double expected, double variance)
{
    double sum = 0, freedom = n_cells - 1;
    for (int i = 0; i < n_cells; i++) sum += (counts[i] - expected) * (counts[i] - expected) / variance;
    require(fabs(sum - freedom) < 4 * sqrt(2 * freedom), "chi-square is %.1f on %.0f degrees of freedom", sum, freedom);
}

static uint64_t drawn_set(const gnn_block *g, int32_t v, gnn_node first)
{
    uint64_t set = 0;
    for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++) set |= (uint64_t)1 << (g->src_nodes[g->src[e]] - first);
    return set;
}

/* Whole subsets, not just single neighbours, so that a bias towards neighbours that are stored together would show. */
static void expect_uniform_subsets(gnn_node node, gnn_node first, int n, int k, int n_subsets)
{
    enum { PER_SUBSET = 100, MAX_SUBSETS = 1024 };
    uint64_t sets[MAX_SUBSETS] = {0};
    double counts[MAX_SUBSETS] = {0};
    gnn_sampler *sampler = create((gnn_sampling){.n_layers = 1, .fanout = {k}});
    for (int step = 0; step < PER_SUBSET * n_subsets; step++) {
        assert_ok(gnn_sampler_sample(sampler, &node, 1, gnn_key_fold(7, (uint64_t)step), false, &batch, &err));
        uint64_t set = drawn_set(&batch.blocks[0], 0, first);
        assert_true(__builtin_popcountll(set) == k && set >> n == 0);
        int cell = 0;
        while (sets[cell] && sets[cell] != set) cell++;
        sets[cell] = set;
        counts[cell]++;
    }
    expect_chi_square(counts, n_subsets, PER_SUBSET, PER_SUBSET);
    gnn_sampler_destroy(sampler);
}

static void every_subset_of_neighbours_is_equally_likely(void **state)
{
    (void)state;
    expect_uniform_subsets(OF_SEVEN, 10, 7, 3, 35);
    expect_uniform_subsets(OF_FORTY, 100, 40, 2, 780);
    expect_uniform_subsets(OF_FORTY, 100, 40, 38, 780); /* So many are drawn by the other algorithm. */
}

static void every_neighbour_of_a_hub_is_equally_likely(void **state)
{
    (void)state;
    enum { N_STEPS = 5000, K = 15, N = N_NODES / 2 };
    double counts[N] = {0}, expected = (double)N_STEPS * K / N;
    gnn_sampler *sampler = create((gnn_sampling){.n_layers = 1, .fanout = {K}});
    for (int step = 0; step < N_STEPS; step++) {
        assert_ok(
            gnn_sampler_sample(sampler, &(gnn_node){HUB}, 1, gnn_key_fold(8, (uint64_t)step), false, &batch, &err));
        for (int e = 0; e < K; e++) counts[batch.blocks[0].src_nodes[batch.blocks[0].src[e]] / 2]++;
    }
    expect_chi_square(counts, N, expected, expected * (1 - (double)K / N));
    gnn_sampler_destroy(sampler);
}

static void a_draw_depends_on_the_hop_and_not_on_the_other_seeds(void **state)
{
    (void)state;
    gnn_sampler *sampler = create((gnn_sampling){.n_layers = 2, .fanout = {10, 10}});
    assert_ok(gnn_sampler_sample(sampler, &(gnn_node){OF_FORTY}, 1, 9, false, &batch, &err));
    uint64_t alone = drawn_set(&batch.blocks[1], 0, 100);
    assert_true(alone != drawn_set(&batch.blocks[0], batch.blocks[1].dst_in_src[0], 100));
    assert_ok(gnn_sampler_sample(sampler, (gnn_node[]){HUB, OF_SEVEN, OF_FORTY, 77}, 4, 9, false, &batch, &err));
    assert_true(alone == drawn_set(&batch.blocks[1], 2, 100));
    gnn_sampler_destroy(sampler);
}

static void coefficients_come_from_the_graphs_degrees(void **state)
{
    (void)state;
    gnn_node seeds[100];
    for (gnn_node v = 0; v < 100; v++) seeds[v] = v;
    gnn_sampler *sampler = create((gnn_sampling){1, {3}, .self_loops = true, .normalize = true});
    assert_ok(gnn_sampler_sample(sampler, seeds, 100, 10, false, &batch, &err));
    const gnn_block *g = &batch.blocks[0];
    for (gnn_node v = 0; v < 100; v++)
        for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++) {
            gnn_node u = g->src_nodes[g->src[e]];
            double stands_for = u == v ? 1 : (double)degree(v, false) / (g->offsets[v + 1] - g->offsets[v] - 1);
            assert_float_equal(g->coefficients[e], stands_for / sqrt((degree(u, false) + 1.0) * (degree(v, false) + 1)),
                               1e-6);
        }
    gnn_sampler_destroy(sampler);
}

/* A sparse file stands in for a store of 2^33 edges. Node 0 has all but the last three, from itself; node 1 has those.
 */
static void edges_past_32_bits_are_sampled(void **state)
{
    (void)state;
    const int64_t n_edges = (int64_t)1 << 33, offsets[] = {0, n_edges - 3, n_edges, n_edges, n_edges},
                  chunk_bytes = 4 << 20;
    const gnn_node last_sources[] = {0, 2, 3};
    static gnn_chunk chunks[1 << 13], offsets_chunk = {.offset = 4 << 20};
    chunks[GNN_COUNT_OF(chunks) - 1].offset = 2 * chunk_bytes;
    const gnn_array sources = {
        .spec.n_rows = n_edges, .row_bytes = 4, .shift = 20, .n_chunks = 1 << 13, .chunks = chunks};
    const gnn_array spans = {.spec.n_rows = 5, .row_bytes = 8, .shift = 19, .n_chunks = 1, .chunks = &offsets_chunk};
    gnn_store s = {.path = "sparse", .direct_fd = -1, .alignment = 4096, .file_bytes = 3 * chunk_bytes};
    s.fd = open(gnn_test_join(folder.text, "sparse").text, O_RDWR | O_CREAT, 0600);
    assert_ok(gnn_write_at(s.fd, s.path, offsets, sizeof offsets, chunk_bytes, &err));
    assert_ok(gnn_write_at(s.fd, s.path, last_sources, sizeof last_sources, s.file_bytes - 12, &err));

    gnn_adjacency edges = {.n_edges = n_edges, .source_array = &sources};
    gnn_graph huge = {.path = s.path,
                      .n_nodes = 4,
                      .n_edges = n_edges,
                      .relations = &edges,
                      .topology = {1, 1, .first_of_type = {0, 4}}};
    gnn_reader *r;
    gnn_sampler *sampler;
    assert_ok(gnn_reader_open(&s, GNN_IO_AUTO, NULL, &r, &err));
    assert_ok(gnn_table_open(r, &spans, 0, 0, NULL, &edges.offsets, &err));
    assert_ok(gnn_table_open(r, &sources, 0, 0, NULL, &edges.sources, &err));
    assert_ok(gnn_sampler_create(&huge, &(gnn_sampling){.n_layers = 1, .fanout = {4}}, r, &sampler, &err));
    assert_ok(gnn_sampler_sample(sampler, (gnn_node[]){0, 1}, 2, 11, false, &batch, &err));
    assert_int_equal(batch.blocks[0].n_edges, 7);
    assert_memory_equal(batch.blocks[0].src, ((int32_t[]){0, 0, 0, 0, 0, 2, 3}), 7 * sizeof(int32_t));
    gnn_sampler_destroy(sampler);

    gnn_sampling all = {.n_layers = 1, .fanout = {GNN_ALL_NEIGHBORS}};
    assert_ok(gnn_sampler_create(&huge, &all, r, &sampler, &err));
    assert_fails(gnn_sampler_sample(sampler, &(gnn_node){0}, 1, 11, false, &batch, &err), GNN_ERANGE,
                 "8589934589 edges");
    gnn_sampler_destroy(sampler);
    gnn_table_close(edges.offsets);
    gnn_table_close(edges.sources);
    gnn_reader_close(r);
    close(s.fd);
}

static void a_shuffle_is_a_uniform_permutation(void **state)
{
    (void)state;
    const int64_t sizes[] = {1, 2, 63, 64, 65, 4097};
    for (size_t s = 0; s < GNN_COUNT_OF(sizes); s++) {
        bool seen[4097] = {0};
        for (int64_t i = 0; i < sizes[s]; i++) {
            int64_t j = gnn_shuffled(gnn_mix(s), sizes[s], i);
            assert_true(j >= 0 && j < sizes[s] && !seen[j]);
            seen[j] = true;
        }
    }
    enum { N = 20, N_PAIRS = N * (N - 1), PER_PAIR = 100 };
    double counts[N_PAIRS] = {0};
    for (uint64_t epoch = 0; epoch < N_PAIRS * PER_PAIR; epoch++) {
        int64_t a = gnn_shuffled(gnn_key_fold(3, epoch), N, 0), b = gnn_shuffled(gnn_key_fold(3, epoch), N, 1);
        counts[a * (N - 1) + b - (b > a)]++;
    }
    expect_chi_square(counts, N_PAIRS, PER_PAIR, PER_PAIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_layered_sets_of_real_edges),
        cmocka_unit_test(every_subset_of_neighbours_is_equally_likely),
        cmocka_unit_test(every_neighbour_of_a_hub_is_equally_likely),
        cmocka_unit_test(a_draw_depends_on_the_hop_and_not_on_the_other_seeds),
        cmocka_unit_test(coefficients_come_from_the_graphs_degrees),
        cmocka_unit_test(edges_past_32_bits_are_sampled),
        cmocka_unit_test(a_shuffle_is_a_uniform_permutation),
    };
    return cmocka_run_group_tests(tests, open_graph, close_graph);
}
