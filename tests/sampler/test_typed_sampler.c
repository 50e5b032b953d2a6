#include <math.h>

#include "base/parallel.h"
#include "sampler/fanout.h"
#include "tests/sampler/typed.h"

static gnn_error err;
static world *w;
static gnn_batch batch;
static const gnn_node seeds[] = {
    HUB, OF_SIX, 7, 12, 150, 299, FIRST_AUTHOR, FIRST_AUTHOR + 31, FIRST_VENUE - 1, FIRST_VENUE, N_NODES - 1};
enum { N_SEEDS = GNN_COUNT_OF(seeds) };

static int open_world(void **state)
{
    (void)state;
    w = world_open(false, NULL);
    return 0;
}

static int close_world(void **state)
{
    (void)state;
    gnn_batch_free(&batch);
    world_close(w);
    return 0;
}

static uint64_t hash_words(uint64_t hash, const void *words, int32_t n)
{
    for (int32_t i = 0; words && i < n; i++) hash = gnn_key_fold(hash, ((const uint32_t *)words)[i]);
    return gnn_key_fold(hash, (uint64_t)n);
}

static uint64_t hash_batch(const gnn_batch *b, const gnn_graph *graph)
{
    uint64_t hash = 0;
    for (int l = 0; l < b->n_layers; l++) {
        hash = hash_words(hash, b->blocks[l].src_nodes, b->blocks[l].n_src);
        for (const gnn_block *g = b->typed[l].relations; g < b->typed[l].relations + graph->topology.n_relations; g++)
            hash = hash_words(hash_words(hash_words(hash, g->offsets, g->n_dst + 1), g->src, g->n_edges),
                              g->coefficients, g->n_edges);
    }
    return hash;
}

static uint64_t hash_of(world *of, const gnn_sampling *how, gnn_request request)
{
    gnn_sampler *sampler = world_sampler(of, how);
    request.batch = &batch;
    assert_ok(gnn_sampler_sample_window(sampler, &request, 1, true, &err));
    gnn_sampler_destroy(sampler);
    return hash_batch(&batch, &of->graph);
}

/* The drawn sources are as many as is due, and a subsequence of the list. */
static void expect_drawn_from_list(const gnn_block *g, int32_t v, int r, int32_t fanout, gnn_draw_method method)
{
    int32_t e = g->offsets[v], degree = 0;
    for (int32_t i = w->starts[r][g->dst_nodes[v]]; i < w->starts[r][g->dst_nodes[v] + 1]; i++) {
        if (method == GNN_DRAW_WEIGHTED && w->edges[i].weight == 0) continue;
        degree++;
        e += e < g->offsets[v + 1] && g->src_nodes[g->src[e]] == w->edges[i].src;
    }
    assert_int_equal(e, g->offsets[v + 1]);
    assert_int_equal(e - g->offsets[v], fanout == ALL ? degree : gnn_min(degree, fanout));
}

static void expect_transposed(const gnn_block *g)
{
    assert_int_equal(g->out_offsets[g->n_src], g->n_edges);
    for (int32_t u = 0; u < g->n_src; u++)
        for (int32_t k = g->out_offsets[u]; k < g->out_offsets[u + 1]; k++) {
            assert_int_equal(g->src[g->out_edge[k]], u);
            assert_in_range(g->out_edge[k], g->offsets[g->out_dst[k]], g->offsets[g->out_dst[k] + 1] - 1);
        }
}

static void expect_types(const gnn_block *all, const gnn_block *types)
{
    int32_t n_src = 0, n_dst = 0;
    for (int t = 0; t < N_TYPES; n_src += types[t].n_src, n_dst += types[t++].n_dst) {
        const gnn_block *g = &types[t];
        assert_true(g->src_nodes == all->src_nodes + n_src && g->dst_nodes == all->dst_nodes + n_dst);
        for (int32_t u = 0; u < g->n_src; u++) assert_int_equal(type_of(g->src_nodes[u]), t);
        for (int32_t v = 0; v < g->n_dst; v++) assert_int_equal(g->src_nodes[g->dst_in_src[v]], g->dst_nodes[v]);
    }
    assert_true(n_src == all->n_src && n_dst == all->n_dst && !all->n_edges);
}

static void expect_layer(const gnn_sampling *how, int hop)
{
    int l = how->n_layers - 1 - hop;
    const gnn_block *all = &batch.blocks[l], *types = batch.typed[l].types;
    expect_types(all, types);
    bool reached[N_NODES] = {0};
    for (int32_t v = 0; v < all->n_dst; v++) reached[all->dst_nodes[v]] = true;
    for (int r = 0; r < N_RELATIONS; r++) {
        const gnn_block *g = &batch.typed[l].relations[r];
        const gnn_block *from = &types[w->graph.topology.relations[r].src_type],
                        *to = &types[w->graph.topology.relations[r].dst_type];
        assert_true(g->src_nodes == from->src_nodes && g->n_src == from->n_src);
        assert_true(g->dst_nodes == to->dst_nodes && g->n_dst == to->n_dst);
        assert_true(g->offsets[0] == 0 && g->offsets[g->n_dst] == g->n_edges);
        int32_t fanout = gnn_relation_fanout(how, r, hop, true);
        for (int32_t v = 0; v < g->n_dst; v++) expect_drawn_from_list(g, v, r, fanout, how->method);
        for (int32_t e = 0; e < g->n_edges; e++) reached[g->src_nodes[g->src[e]]] = true;
        expect_transposed(g);
    }
    int32_t n = 0;
    for (gnn_node u = 0; u < N_NODES; u++)
        if (reached[u]) assert_int_equal(all->src_nodes[n++], u);
    assert_int_equal(n, all->n_src);
}

static void typed_layers_hold_the_right_edges_of_each_relation(void **state)
{
    (void)state;
    for (gnn_draw_method method = GNN_DRAW_UNIFORM; method <= GNN_DRAW_LABOR; method++) {
        const gnn_sampling hows[] = {mixed_sampling(method), {2, {ALL, 2}, .input_gradient = true, .method = method}};
        for (const gnn_sampling *how = hows; how < hows + 2; how++)
            for (int first = 0; first <= N_SEEDS; first += first ? 5 : 1) { /* The last time, there are none. */
                hash_of(w, how, (gnn_request){seeds + first, N_SEEDS - first, .key = 5});
                assert_true(batch.blocks[0].dst_nodes == batch.blocks[1].src_nodes);
                for (int hop = 0; hop < 2; hop++) expect_layer(how, hop);
            }
    }
}

static void self_loops_go_to_relations_within_one_type(void **state)
{
    (void)state;
    hash_of(w, &(gnn_sampling){1, {ALL}, .self_loops = true}, (gnn_request){seeds, N_SEEDS, .key = 1});
    const gnn_block *g = batch.typed[0].relations;
    for (int32_t v = 0; v < g->n_dst; v++) {
        int n_loops = 0;
        for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++)
            n_loops += g->src_nodes[g->src[e]] == g->dst_nodes[v];
        assert_int_equal(n_loops, 1);
    }
    for (int r = WRITES; r < N_RELATIONS; r++)
        for (int32_t v = 0; v < g[r].n_dst; v++) expect_drawn_from_list(&g[r], v, r, ALL, GNN_DRAW_UNIFORM);
}

enum { MAX_PAIRS = 400 };
static gnn_pair pairs[MAX_PAIRS];
static gnn_excluded excluded = {.pairs = pairs};

/* Spread over the relation's edges, with a repeat, and a pair that need not be an edge. */
static void choose_excluded(int relation)
{
    int32_t first = w->starts[relation][0], n = w->starts[relation][N_NODES] - first;
    excluded.relation = relation, excluded.n = MAX_PAIRS;
    for (int i = 0; i < MAX_PAIRS; i++) {
        const edge *e = &w->edges[first + (int32_t)gnn_below(gnn_key_fold(4, (uint64_t)i), (uint64_t)n)];
        pairs[i] = (gnn_pair){e->src, e->dst};
    }
    pairs[0] = pairs[1], pairs[2].dst = pairs[3].dst;
}

/* Here the ends' types tell the relation, so an edge goes if it joins a pair either way round. */
static bool joins_a_pair(const edge *e)
{
    if (type_of(e->src) + type_of(e->dst) != type_of(pairs->src) + type_of(pairs->dst)) return false;
    for (const gnn_pair *p = pairs; p < pairs + excluded.n; p++)
        if ((p->src == e->src && p->dst == e->dst) || (p->src == e->dst && p->dst == e->src)) return true;
    return false;
}

static void expect_as_if_absent(world *whole, bool plain, gnn_sampling how)
{
    static gnn_node nodes[FIRST_AUTHOR + 150];
    for (gnn_node v = 0; v < GNN_COUNT_OF(nodes); v++) nodes[v] = v;
    nodes[GNN_COUNT_OF(nodes) - 1] = FIRST_VENUE;
    gnn_request request = {nodes, plain ? FIRST_AUTHOR : GNN_COUNT_OF(nodes), .key = 6}, excluding = request;
    excluding.excluded = excluded;
    world *without = world_open(plain, joins_a_pair);
    for (int halves = 0; halves <= 2; halves++) {
        world_place(whole, GNN_IO_AUTO, whole->graph.n_edges * halves / 2, false);
        for (gnn_draw_method method = GNN_DRAW_UNIFORM; method <= GNN_DRAW_LABOR; method++) {
            how.method = method;
            uint64_t expected = hash_of(without, &how, request);
            assert_int_equal(hash_of(whole, &how, excluding), expected);
            assert_int_not_equal(hash_of(whole, &how, request), expected);
        }
    }
    world_close(without);
}

static void excluded_edges_are_as_if_the_graph_lacked_them(void **state)
{
    (void)state;
    const int relations[] = {CITES, WRITES, REV_WRITES, INVITES};
    for (size_t i = 0; i < GNN_COUNT_OF(relations); i++) {
        choose_excluded(relations[i]);
        expect_as_if_absent(w, false, mixed_sampling(GNN_DRAW_UNIFORM));
    }
}

static void gcn_degrees_leave_out_excluded_edges_and_loops(void **state)
{
    (void)state;
    choose_excluded(CITES);
    for (gnn_node v = 0; v < 100; v++) pairs[v] = (gnn_pair){v, v};
    world *plain = world_open(true, NULL);
    for (int loops = 0; loops < 2; loops++)
        expect_as_if_absent(plain, true, (gnn_sampling){2, {5, ALL}, loops, .normalize = true});
    world_close(plain);
}

enum { N_BATCHES = 6 };
static gnn_node many_seeds[N_BATCHES][N_NODES];

typedef struct window {
    gnn_sampling how;
    gnn_request requests[N_BATCHES];
    gnn_batch batches[N_BATCHES];
    gnn_status statuses[N_BATCHES];
    int size;
} window;

static void sample_window(void *context, int64_t i)
{
    window *x = context;
    gnn_error error;
    gnn_reader *reader = NULL;
    gnn_sampler *sampler = NULL;
    gnn_status rc = gnn_reader_open(w->store, gnn_reader_engine(w->reader), NULL, &reader, &error);
    if (!rc) rc = gnn_sampler_create(&w->graph, &x->how, reader, &sampler, &error);
    x->statuses[i] = rc ? rc : gnn_sampler_sample_window(sampler, x->requests + i * x->size, x->size, true, &error);
    gnn_sampler_destroy(sampler);
    gnn_reader_close(reader);
}

static uint64_t hash_windows(gnn_draw_method method, int size, int n_threads)
{
    static window x;
    x = (window){.how = mixed_sampling(method), .size = size};
    x.how.labor_batches = 4;
    for (int k = 0; k < N_BATCHES; k++) {
        gnn_request *r = &x.requests[k];
        *r = (gnn_request){many_seeds[k], 0, gnn_key_fold(7, (uint64_t)k), &x.batches[k], excluded, 8, k};
        r->excluded.n = k % 3 * 100;
        for (gnn_node v = 0; v < N_NODES && k != 4; v++) /* The first has more than a scan takes at once. */
            if (!k || v == HUB || gnn_key_fold(r->key, v) % 20 == 0) many_seeds[k][r->n_seeds++] = v;
    }
    gnn_parallel_for(n_threads, N_BATCHES / size, sample_window, &x);
    uint64_t hash = 0;
    for (int k = 0; k < N_BATCHES; k++) {
        assert_int_equal(x.statuses[k], GNN_OK);
        hash = gnn_key_fold(hash, hash_batch(&x.batches[k], &w->graph));
        gnn_batch_free(&x.batches[k]);
    }
    return hash;
}

static void threads_windows_and_caches_change_nothing(void **state)
{
    (void)state;
    choose_excluded(WRITES);
    for (gnn_draw_method method = GNN_DRAW_UNIFORM; method <= GNN_DRAW_LABOR; method++) {
        uint64_t expected = hash_windows(method, 1, 1);
        assert_int_equal(hash_windows(method, 2, 3), expected);
        world_place(w, GNN_IO_PREAD, 0, true);
        assert_int_equal(hash_windows(method, N_BATCHES, 1), expected);
        world_place(w, GNN_IO_AUTO, w->graph.n_edges / 3, false);
        assert_int_equal(hash_windows(method, 3, 2), expected);
        world_place(w, GNN_IO_MMAP, 0, true);
        assert_int_equal(hash_windows(method, N_BATCHES, 1), expected);
        world_place(w, GNN_IO_AUTO, w->graph.n_edges, false);
    }
}

static void expect_chi_square(const double *counts, const double *chances, int n_cells, int n_trials)
{
    double sum = 0, freedom = -1;
    for (int i = 0; i < n_cells; i++) {
        if (chances[i] == 0) assert_true(counts[i] == 0);
        else sum += pow(counts[i] - chances[i] * n_trials, 2) / (chances[i] * n_trials), freedom++;
    }
    require(sum < freedom + 5 * sqrt(2 * freedom), "chi-square is %.1f on %.0f degrees of freedom", sum, freedom);
}

/* Counts which two of OF_SIX's neighbours are drawn, in series of batches that have nothing to do with each other. */
static void expect_pairs(gnn_sampling how, const double *chances)
{
    enum { N_TRIALS = 30000 };
    double counts[36] = {0};
    how.n_layers = 1, how.of_relation[CITES] = (gnn_own_fanout){true, {2}};
    gnn_sampler *sampler = world_sampler(w, &how);
    for (uint64_t i = 0; i < N_TRIALS; i++) {
        gnn_key key = gnn_key_fold(9, i);
        gnn_request r = {&(gnn_node){OF_SIX}, 1, key, &batch, .series_key = key, .place = (int64_t)i % 20};
        assert_ok(gnn_sampler_sample_window(sampler, &r, 1, false, &err));
        const gnn_block *g = batch.typed[0].relations;
        counts[(g->src_nodes[g->src[0]] - 10) * 6 + g->src_nodes[g->src[1]] - 10]++;
    }
    gnn_sampler_destroy(sampler);
    expect_chi_square(counts, chances, 36, N_TRIALS);
}

static void weighted_draws_are_successive_and_without_replacement(void **state)
{
    (void)state;
    double chances[36] = {0};
    for (int a = 0; a < 6; a++)
        for (int b = a + 1; b < 6; b++) chances[a * 6 + b] = a / 15.0 * b / (15 - a) + b / 15.0 * a / (15 - b);
    expect_pairs((gnn_sampling){.method = GNN_DRAW_WEIGHTED}, chances);
}

static void labor_gives_each_node_a_uniform_subset(void **state)
{
    (void)state;
    double chances[36] = {0};
    for (int a = 0; a < 6; a++)
        for (int b = a + 1; b < 6; b++) chances[a * 6 + b] = 1.0 / 15;
    for (int k = 1; k <= 8; k += 7) expect_pairs((gnn_sampling){.method = GNN_DRAW_LABOR, .labor_batches = k}, chances);
}

/* The cells are an author's weight and tenth of the list. So few of so many are drawn almost independently. */
static void a_hub_is_drawn_fairly_along_its_whole_list(void **state)
{
    (void)state;
    enum { N_STEPS = 150, K = 60 };
    for (gnn_draw_method method = GNN_DRAW_WEIGHTED; method <= GNN_DRAW_LABOR; method++) {
        double counts[30] = {0}, chances[30] = {0}, total = 0;
        for (const edge *e = w->edges + w->starts[WRITES][HUB]; e < w->edges + w->starts[WRITES][HUB + 1]; e++) {
            double weight = method == GNN_DRAW_WEIGHTED ? e->weight : 1;
            chances[(e->src - FIRST_AUTHOR) / 500 * 3 + e->src % 3] += weight, total += weight;
        }
        for (int i = 0; i < 30; i++) chances[i] /= total;
        gnn_sampler *sampler = world_sampler(w, &(gnn_sampling){1, {K}, .method = method});
        for (uint64_t step = 0; step < N_STEPS; step++) {
            assert_ok(gnn_sampler_sample(sampler, &(gnn_node){HUB}, 1, gnn_key_fold(10, step), false, &batch, &err));
            const gnn_block *g = &batch.typed[0].relations[WRITES];
            for (int e = 0; e < K; e++) {
                gnn_node u = g->src_nodes[g->src[e]];
                counts[(u - FIRST_AUTHOR) / 500 * 3 + u % 3]++;
            }
        }
        gnn_sampler_destroy(sampler);
        expect_chi_square(counts, chances, 30, N_STEPS * K);
    }
}

/* The distinct inputs of runs of n_together batches of 30 papers, summed over 64 batches. */
static int count_rows(gnn_draw_method method, int n_dependent, int n_together)
{
    gnn_sampling how = {.n_layers = 1, .method = method, .labor_batches = n_dependent, .of_relation = {{true, {2}}}};
    gnn_sampler *sampler = world_sampler(w, &how);
    bool seen[N_NODES];
    int n_rows = 0;
    for (int i = 0; i < 64; i++) {
        if (i % n_together == 0) memset(seen, 0, sizeof seen);
        gnn_node nodes[30];
        for (gnn_node v = 0; v < 30; v++) nodes[v] = 2 + 9 * v + (gnn_node)i % 9;
        gnn_request r = {nodes, 30, gnn_key_fold(11, (uint64_t)i), &batch, .series_key = 12, .place = i};
        assert_ok(gnn_sampler_sample_window(sampler, &r, 1, false, &err));
        const gnn_block *g = batch.typed[0].relations;
        for (int32_t e = 0; e < g->n_edges; e++)
            n_rows += !seen[g->src_nodes[g->src[e]]], seen[g->src_nodes[g->src[e]]] = true;
    }
    gnn_sampler_destroy(sampler);
    return n_rows;
}

static void labor_reads_fewer_rows_and_fewer_still_over_dependent_batches(void **state)
{
    (void)state;
    assert_true(count_rows(GNN_DRAW_LABOR, 1, 1) < 0.8 * count_rows(GNN_DRAW_UNIFORM, 1, 1));
    assert_true(count_rows(GNN_DRAW_LABOR, 8, 8) < 0.7 * count_rows(GNN_DRAW_LABOR, 1, 8));
    assert_true(count_rows(GNN_DRAW_LABOR, 64, 8) < 0.8 * count_rows(GNN_DRAW_LABOR, 8, 8));
    assert_true(count_rows(GNN_DRAW_LABOR, 8, 64) > 2 * count_rows(GNN_DRAW_LABOR, 8, 8) / 8); /* It does move on. */
}

static void a_batch_past_the_limit_is_bounded_from_above(void **state)
{
    (void)state;
    gnn_sampling how = mixed_sampling(GNN_DRAW_UNIFORM);
    hash_of(w, &how, (gnn_request){seeds, N_SEEDS, .key = 1});
    gnn_sampler *sampler = world_sampler(w, &how);
    for (size_t limit = 0; limit <= 10000; limit += 2500) {
        gnn_batch bound = {0};
        gnn_sampler_limit(sampler, limit);
        assert_fails(gnn_sampler_sample(sampler, seeds, N_SEEDS, 1, true, &bound, &err), GNN_ENOMEM, "does not fit");
        gnn_batch_bound(&bound, &w->graph, &how, true);
        for (int l = 0; l < 2; l++)
            for (int r = 0; r < N_RELATIONS; r++) {
                const gnn_block *most = &bound.typed[l].relations[r], *g = &batch.typed[l].relations[r];
                assert_true(most->n_src >= g->n_src && most->n_dst >= g->n_dst && most->n_edges >= g->n_edges);
            }
        gnn_batch_free(&bound);
    }
    gnn_sampler_destroy(sampler);
}

static void the_edge_cache_is_divided_by_use(void **state)
{
    (void)state;
    const gnn_adjacency *a = w->graph.relations;
    const double uses[N_RELATIONS] = {[CITES] = 100, [WRITES] = 3, [REV_WRITES] = 1};
    assert_ok(gnn_graph_place(&w->graph, w->reader, a[CITES].n_edges + 4000, true, uses, NULL, &err));
    assert_true(a[CITES].n_cached == a[CITES].n_edges && !a[INVITES].n_cached);
    assert_in_range(a[WRITES].n_cached, 2995, 3005);
    assert_int_equal(a[WRITES].n_cached + a[REV_WRITES].n_cached, 4000);
    assert_ok(gnn_graph_place(&w->graph, w->reader, w->graph.n_edges, false, uses, NULL, &err));
    for (int r = 0; r < N_RELATIONS; r++) assert_int_equal(a[r].n_cached, a[r].n_edges);
}

static void nodes_outside_the_graph_or_the_relation_are_refused(void **state)
{
    (void)state;
    gnn_sampler *sampler = world_sampler(w, &(gnn_sampling){.n_layers = 1});
    assert_fails(gnn_sampler_sample(sampler, &(gnn_node){N_NODES}, 1, 0, false, &batch, &err), GNN_ERANGE,
                 "no node 5320");
    gnn_request r = {seeds, 1, 0, &batch, .excluded = {WRITES, &(gnn_pair){HUB, FIRST_AUTHOR}, 1}};
    assert_fails(gnn_sampler_sample_window(sampler, &r, 1, false, &err), GNN_ERANGE, "excluded pair");
    gnn_sampler_destroy(sampler);
}

static gnn_status parse(const char *text, gnn_sampling *how)
{
    *how = (gnn_sampling){.n_layers = 2, .fanout = {9, 8}};
    return gnn_parse_relation_fanouts("f", text, &w->graph.topology, how, &err);
}

static void relations_are_named_alone_or_with_their_types(void **state)
{
    (void)state;
    gnn_sampling how;
    assert_ok(parse("venue:writes:paper=0,-1; writes = 3,2;cites=1,0;", &how));
    const int32_t expected[][2] = {
        [CITES] = {1, 0}, [WRITES] = {3, 2}, [REV_WRITES] = {9, 8}, [VENUE_WRITES] = {0, ALL}};
    for (int r = 0; r <= VENUE_WRITES; r++)
        for (int hop = 0; hop < 2; hop++) assert_int_equal(gnn_relation_fanout(&how, r, hop, true), expected[r][hop]);
    assert_fails(parse("cite=1,1", &how), GNN_EUSAGE, "paper:cites:paper, author:writes:paper");
    assert_fails(parse("cites=1", &how), GNN_EUSAGE, "each of the 2 layers");
    assert_fails(parse("cites=1,-2", &how), GNN_EUSAGE, "not '1,-2'");
    assert_fails(parse("1,1", &how), GNN_EUSAGE, "NAME=");
    assert_fails(parse("cites=1,1;cites=2,2", &how), GNN_EUSAGE, "twice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(typed_layers_hold_the_right_edges_of_each_relation),
        cmocka_unit_test(self_loops_go_to_relations_within_one_type),
        cmocka_unit_test(excluded_edges_are_as_if_the_graph_lacked_them),
        cmocka_unit_test(gcn_degrees_leave_out_excluded_edges_and_loops),
        cmocka_unit_test(threads_windows_and_caches_change_nothing),
        cmocka_unit_test(weighted_draws_are_successive_and_without_replacement),
        cmocka_unit_test(labor_gives_each_node_a_uniform_subset),
        cmocka_unit_test(a_hub_is_drawn_fairly_along_its_whole_list),
        cmocka_unit_test(labor_reads_fewer_rows_and_fewer_still_over_dependent_batches),
        cmocka_unit_test(a_batch_past_the_limit_is_bounded_from_above),
        cmocka_unit_test(the_edge_cache_is_divided_by_use),
        cmocka_unit_test(nodes_outside_the_graph_or_the_relation_are_refused),
        cmocka_unit_test(relations_are_named_alone_or_with_their_types),
    };
    return cmocka_run_group_tests(tests, open_world, close_world);
}
