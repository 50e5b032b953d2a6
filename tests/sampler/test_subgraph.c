#include "sampler/subgraph.h"
#include "tests/sampler/typed.h"

static gnn_error err;
static world *w;
static gnn_subgraph g;
static const gnn_node seeds[] = {150, FIRST_VENUE, HUB, FIRST_AUTHOR + 31, 150, OF_SIX, FIRST_AUTHOR};
enum { N_SEEDS = GNN_COUNT_OF(seeds), UNREACHED = 99 };

static int open_world(void **state)
{
    (void)state;
    w = world_open(false, NULL);
    return 0;
}

static int close_world(void **state)
{
    (void)state;
    gnn_subgraph_free(&g);
    world_close(w);
    return 0;
}

/* Checks that edge e is the one at its position, and returns that. */
static const edge *edge_of(int r, int32_t e)
{
    const gnn_relation_ends *ends = &w->graph.topology.relations[r];
    const gnn_subgraph_edges *edges = &g.relations[r];
    const edge *stored = &w->edges[w->starts[r][0] + edges->positions[e]];
    assert_int_equal(g.types[ends->src_type].nodes[edges->src[e]], stored->src);
    assert_int_equal(g.types[ends->dst_type].nodes[edges->dst[e]], stored->dst);
    return stored;
}

/* Gives the hop that reached each node. */
static void read_nodes(int n_layers, int *hop_of)
{
    for (int v = 0; v < N_NODES; v++) hop_of[v] = UNREACHED;
    for (int t = 0; t < N_TYPES; t++) {
        const gnn_node *node = g.types[t].nodes;
        for (int hop = 0; hop <= n_layers; hop++)
            for (int32_t i = 0; i < g.types[t].n_by_hop[hop]; i++, node++) {
                assert_true(type_of(*node) == t && hop_of[*node] == UNREACHED);
                assert_true(!hop || !i || node[-1] < *node);
                hop_of[*node] = hop;
            }
        assert_int_equal(node - g.types[t].nodes, g.types[t].n);
    }
}

static void expect_drawn(const gnn_sampling *how, int r, const int *hop_of, int *first_drawn)
{
    int32_t n_drawn[N_NODES] = {0}, e = 0;
    for (int hop = 0; hop < how->n_layers; hop++)
        for (int32_t i = 0; i < g.relations[r].n_by_hop[hop]; i++, e++) {
            const edge *stored = edge_of(r, e);
            assert_int_equal(hop_of[stored->dst], hop);
            assert_true(!i || g.relations[r].positions[e - 1] < g.relations[r].positions[e]);
            n_drawn[stored->dst]++;
            first_drawn[stored->src] = (int)gnn_min(first_drawn[stored->src], hop + 1);
        }
    assert_int_equal(e, g.relations[r].n);
    for (int v = 0; v < N_NODES; v++) {
        int32_t degree = 0, k = hop_of[v] < how->n_layers ? gnn_relation_fanout(how, r, hop_of[v], true) : 0;
        for (int32_t i = w->starts[r][v]; i < w->starts[r][v + 1]; i++)
            degree += how->method != GNN_DRAW_WEIGHTED || w->edges[i].weight > 0;
        assert_int_equal(n_drawn[v], k == ALL ? degree : gnn_min(k, degree));
    }
}

static void merged_hops_expand_each_node_once(void **state)
{
    (void)state;
    static int hop_of[N_NODES], first_drawn[N_NODES];
    for (int i = 0; i < 6; i++) {
        world_place(w, GNN_IO_AUTO, i < 3 ? 0 : w->graph.n_edges, i < 3);
        gnn_sampling how = mixed_sampling((gnn_draw_method)(i % 3));
        gnn_sampler *sampler = world_sampler(w, &how);
        assert_ok(gnn_subgraph_sample(sampler, &(gnn_request){seeds, N_SEEDS, .key = 3}, GNN_SUBGRAPH_DRAWN, &g, &err));
        gnn_sampler_destroy(sampler);
        assert_memory_equal(g.seed_places, ((int32_t[]){0, 0, 1, 0, 0, 2, 1}), N_SEEDS * sizeof(int32_t));
        read_nodes(2, hop_of);
        for (int v = 0; v < N_NODES; v++) first_drawn[v] = UNREACHED;
        for (int k = 0; k < N_SEEDS; k++) {
            assert_int_equal(g.types[type_of(seeds[k])].nodes[g.seed_places[k]], seeds[k]);
            first_drawn[seeds[k]] = 0;
        }
        for (int r = 0; r < N_RELATIONS; r++) expect_drawn(&how, r, hop_of, first_drawn);
        assert_memory_equal(hop_of, first_drawn, sizeof hop_of);
    }
}

static void the_first_hop_draws_what_a_layered_batch_does(void **state)
{
    (void)state;
    const gnn_node nodes[] = {HUB, 150, FIRST_AUTHOR, FIRST_VENUE};
    gnn_batch batch = {0};
    gnn_sampler *sampler = world_sampler(w, &(gnn_sampling){.n_layers = 2, .fanout = {3, 3}});
    assert_ok(gnn_subgraph_sample(sampler, &(gnn_request){nodes, 4, .key = 4}, GNN_SUBGRAPH_DRAWN, &g, &err));
    assert_ok(gnn_sampler_sample(sampler, nodes, 4, 4, false, &batch, &err));
    for (int r = 0; r < N_RELATIONS; r++) {
        const gnn_block *block = &batch.typed[1].relations[r];
        assert_int_equal(block->n_edges, g.relations[r].n_by_hop[0]);
        for (int32_t e = 0; e < block->n_edges; e++)
            assert_int_equal(block->src_nodes[block->src[e]], edge_of(r, e)->src);
    }
    gnn_batch_free(&batch);
    gnn_sampler_destroy(sampler);
}

static void expect_induced(int n_layers, const gnn_pair *without)
{
    static int hop_of[N_NODES];
    read_nodes(n_layers, hop_of);
    for (int r = 0; r < N_RELATIONS; r++) {
        int32_t n = 0;
        for (const edge *e = w->edges + w->starts[r][0]; e < w->edges + w->starts[r][N_NODES]; e++) {
            if (hop_of[e->src] == UNREACHED || hop_of[e->dst] == UNREACHED) continue;
            if (without && ((e->src == without->src && e->dst == without->dst) ||
                            (e->src == without->dst && e->dst == without->src)))
                continue;
            assert_true(n < g.relations[r].n);
            assert_ptr_equal(edge_of(r, n++), e);
        }
        assert_int_equal(n, g.relations[r].n);
    }
}

static void an_induced_subgraph_has_every_edge_among_its_nodes(void **state)
{
    (void)state;
    const gnn_pair pair = {FIRST_AUTHOR + 31, HUB};
    const gnn_request requests[] = {{seeds, .n_seeds = N_SEEDS},
                                    {.n_seeds = 0},
                                    {(gnn_node[]){pair.src, pair.dst}, 2, .excluded = {WRITES, &pair, 1}}};
    for (int i = 0; i < 6; i++) {
        world_place(w, GNN_IO_AUTO, i < 3 ? 0 : w->graph.n_edges, i < 3);
        gnn_sampler *sampler = world_sampler(w, &(gnn_sampling){.n_layers = i % 3, .fanout = {5, ALL}});
        for (const gnn_request *r = requests; r < requests + GNN_COUNT_OF(requests); r++) {
            assert_ok(gnn_subgraph_sample(sampler, r, GNN_SUBGRAPH_INDUCED, &g, &err));
            expect_induced(i % 3, r->excluded.pairs);
        }
        gnn_sampler_destroy(sampler);
    }
}

static void a_sampler_works_again_after_a_subgraph_past_its_limit(void **state)
{
    (void)state;
    gnn_sampler *sampler = world_sampler(w, &(gnn_sampling){.n_layers = 1, .fanout = {ALL}});
    gnn_sampler_limit(sampler, 20000);
    assert_fails(
        gnn_subgraph_sample(sampler, &(gnn_request){seeds, .n_seeds = N_SEEDS}, GNN_SUBGRAPH_INDUCED, &g, &err),
        GNN_ENOMEM, "does not fit");
    assert_ok(gnn_subgraph_sample(sampler, &(gnn_request){&(gnn_node){OF_SIX}, .n_seeds = 1}, GNN_SUBGRAPH_INDUCED, &g,
                                  &err));
    assert_true(g.types[PAPER].n == 7 && !g.types[VENUE].n);
    expect_induced(1, NULL);
    gnn_sampler_destroy(sampler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merged_hops_expand_each_node_once),
        cmocka_unit_test(the_first_hop_draws_what_a_layered_batch_does),
        cmocka_unit_test(an_induced_subgraph_has_every_edge_among_its_nodes),
        cmocka_unit_test(a_sampler_works_again_after_a_subgraph_past_its_limit),
    };
    return cmocka_run_group_tests(tests, open_world, close_world);
}
