/* Split batches against the single device's batch, by brute force. */
#include "tests/sampler/typed.h"

enum { MOST_RANKS = 5, N_SEEDS = 11, N_PLAIN_SEEDS = 6, MOST_PAIRS = 200 };

static gnn_error err;
static const gnn_node seeds[N_SEEDS] = {
    HUB, OF_SIX, 7, 12, 150, 299, FIRST_AUTHOR, FIRST_AUTHOR + 31, FIRST_VENUE - 1, FIRST_VENUE, N_NODES - 1};

typedef struct split {
    const gnn_topology *topology;
    gnn_owners owners;
    gnn_request requests[MOST_RANKS];
    gnn_batch whole, parts[MOST_RANKS];
} split;

/* Each dst of the single device is in its owner's block alone, with the same edges in the same order. */
static void expect_same_edges(const split *s, int layer, int relation)
{
    const gnn_block *whole = &s->whole.typed[layer].relations[relation];
    int32_t next[MOST_RANKS] = {0}, n_edges = 0;
    for (int32_t v = 0; v < whole->n_dst; v++) {
        int owner = gnn_owner(&s->owners, whole->dst_nodes[v]);
        const gnn_block *part = &s->parts[owner].typed[layer].relations[relation];
        int32_t own = next[owner]++;
        assert_true(own < part->n_dst && part->dst_nodes[own] == whole->dst_nodes[v]);
        assert_int_equal(part->offsets[own + 1] - part->offsets[own], whole->offsets[v + 1] - whole->offsets[v]);
        for (int32_t e = whole->offsets[v], f = part->offsets[own]; e < whole->offsets[v + 1]; e++, f++) {
            assert_int_equal(part->src_nodes[part->src[f]], whole->src_nodes[whole->src[e]]);
            assert_true(!whole->coefficients || part->coefficients[f] == whole->coefficients[e]);
        }
    }
    for (int r = 0; r < s->owners.n_ranks; r++) {
        assert_int_equal(s->parts[r].typed[layer].relations[relation].n_dst, next[r]);
        n_edges += s->parts[r].typed[layer].relations[relation].n_edges;
    }
    assert_int_equal(n_edges, whole->n_edges);
}

/* Each row of the single device is held by its owner, and no other row by anyone. */
static void expect_held_once(const split *s, int level)
{
    bool is_top = level == s->whole.n_layers;
    const gnn_block *g = &s->whole.blocks[level - is_top];
    int32_t next[MOST_RANKS] = {0};
    for (int32_t i = 0; i < (is_top ? g->n_dst : g->n_src); i++) {
        gnn_node node = (is_top ? g->dst_nodes : g->src_nodes)[i];
        int owner = gnn_owner(&s->owners, node);
        const gnn_level *own = &s->parts[owner].levels[level];
        assert_true(next[owner] < own->n_held && own->held[next[owner]++] == node);
    }
    for (int r = 0; r < s->owners.n_ranks; r++) assert_int_equal(s->parts[r].levels[level].n_held, next[r]);
}

/* Carries the nodes' numbers in place of their rows: none arrives twice, and they end as just what the rank wants. */
static void expect_delivered_once(const split *s, int level, int type, int rank)
{
    const gnn_route *to = &s->parts[rank].levels[level].routes[type];
    gnn_node received[N_NODES] = {0};
    bool arrived[N_NODES] = {0};
    int32_t n = 0;
    for (int sender = 0; sender < s->owners.n_ranks; sender++) {
        const gnn_route *from = &s->parts[sender].levels[level].routes[type];
        int32_t first = 0, n_sent = 0;
        for (int r = 0; r < s->owners.n_ranks; n_sent += from->n_sent[r++]) first += r < rank ? from->n_sent[r] : 0;
        assert_int_equal(n_sent, from->gather.n_dst);
        assert_int_equal(from->n_sent[rank], to->n_received[sender]);
        for (int32_t i = first; i < first + from->n_sent[rank]; i++) {
            gnn_node node = from->gather.src_nodes[from->gather.src[i]];
            assert_true(!arrived[node] && gnn_owner(&s->owners, node) == sender);
            arrived[node] = true;
            received[n++] = node;
        }
    }
    assert_true(to->place.n_src == n && to->place.n_dst == n);
    bool is_top = level == s->whole.n_layers;
    const gnn_node *wanted = is_top ? s->requests[rank].seeds : s->parts[rank].blocks[level].src_nodes;
    int32_t n_placed = 0;
    for (int32_t i = 0; i < (is_top ? s->requests[rank].n_seeds : s->parts[rank].blocks[level].n_src); i++)
        if (type_of(wanted[i]) == type) assert_true(n_placed < n && received[to->place.src[n_placed++]] == wanted[i]);
    assert_int_equal(n_placed, n);
}

/* A rank wants no row but those of its dst and of their edges. */
static void expect_no_idle_row(const split *s, int layer, int rank)
{
    const gnn_batch *b = &s->parts[rank];
    bool used[N_NODES] = {0};
    for (int32_t v = 0; v < b->blocks[layer].n_dst; v++) used[b->blocks[layer].dst_nodes[v]] = true;
    for (int r = 0; r < s->topology->n_relations; r++) {
        const gnn_block *g = &b->typed[layer].relations[r];
        for (int32_t e = 0; e < g->n_edges; e++) used[g->src_nodes[g->src[e]]] = true;
    }
    for (int32_t u = 0; u < b->blocks[layer].n_src; u++) assert_true(used[b->blocks[layer].src_nodes[u]]);
}

static void expect_one_batch(const split *s)
{
    for (int level = 0; level <= s->whole.n_layers; level++) {
        expect_held_once(s, level);
        for (int rank = 0; rank < s->owners.n_ranks; rank++)
            for (int type = 0; type < s->topology->n_types; type++) expect_delivered_once(s, level, type, rank);
    }
    for (int layer = 0; layer < s->whole.n_layers; layer++) {
        for (int r = 0; r < s->topology->n_relations; r++) expect_same_edges(s, layer, r);
        for (int rank = 0; rank < s->owners.n_ranks; rank++) expect_no_idle_row(s, layer, rank);
    }
}

static void sample(world *w, const gnn_sampling *how, const gnn_request *requests, int n)
{
    gnn_sampler *sampler = world_sampler(w, how);
    assert_ok(gnn_sampler_sample_window(sampler, requests, n, true, &err));
    gnn_sampler_destroy(sampler);
}

/* With 4 ranks, rank 1 owns nothing; with 5, there are too few seeds for each to have one. */
static void check_splits(world *w, gnn_sampling how, gnn_excluded excluded)
{
    static split s;
    s = (split){.topology = &w->graph.topology};
    for (int n_ranks = 1; n_ranks <= MOST_RANKS; n_ranks++) {
        int32_t n_seeds = n_ranks == MOST_RANKS ? 3 : gnn_graph_is_plain(&w->graph) ? N_PLAIN_SEEDS : N_SEEDS;
        gnn_request all = {seeds, n_seeds, (gnn_key)n_ranks, &s.whole, excluded, .series_key = 9, .place = 5};
        how.owners = NULL;
        sample(w, &how, &all, 1);
        assert_true(s.whole.blocks[0].n_src > 4 * n_seeds);

        assert_ok(gnn_owners_draw(&s.owners, w->graph.n_nodes, n_ranks, 3, &err));
        uint8_t *of_node = s.owners.of_node.data;
        for (int64_t v = 0; v < w->graph.n_nodes && n_ranks == 4; v++) of_node[v] -= of_node[v] == 1;
        for (int r = 0; r < n_ranks; r++) {
            s.requests[r] = all;
            s.requests[r].seeds += n_seeds * r / n_ranks;
            s.requests[r].n_seeds = n_seeds * (r + 1) / n_ranks - n_seeds * r / n_ranks;
            s.requests[r].batch = &s.parts[r];
        }
        how.owners = &s.owners;
        sample(w, &how, s.requests, n_ranks);
        expect_one_batch(&s);
        gnn_buffer_free(&s.owners.of_node);
    }
    gnn_batch_free(&s.whole);
    for (int r = 0; r < MOST_RANKS; r++) gnn_batch_free(&s.parts[r]);
}

/* With and without every other edge into the first papers, of which four are seeds. */
static void check_with_exclusions(world *w, gnn_sampling how)
{
    gnn_pair pairs[MOST_PAIRS];
    int32_t n = 0;
    for (int32_t i = 0; i < w->starts[CITES][13] && n < MOST_PAIRS; i += 2)
        pairs[n++] = (gnn_pair){w->edges[i].src, w->edges[i].dst};
    check_splits(w, how, (gnn_excluded){0});
    how.max_excluded = n;
    check_splits(w, how, (gnn_excluded){CITES, pairs, n});
}

static void a_plain_split_batch_is_the_single_devices(void **state)
{
    (void)state;
    world *w = world_open(true, NULL);
    for (gnn_draw_method method = GNN_DRAW_UNIFORM; method <= GNN_DRAW_LABOR; method++)
        check_with_exclusions(w, (gnn_sampling){3, {4, 3, 2}, .method = method});
    check_with_exclusions(w, (gnn_sampling){2, {5, ALL}, .method = GNN_DRAW_LABOR, .labor_batches = 4});
    check_with_exclusions(w, (gnn_sampling){2, {ALL, 3}, .self_loops = true, .normalize = true});
    world_close(w);
}

static void a_typed_split_batch_is_the_single_devices(void **state)
{
    (void)state;
    world *w = world_open(false, NULL);
    for (gnn_draw_method method = GNN_DRAW_UNIFORM; method <= GNN_DRAW_LABOR; method++)
        check_with_exclusions(w, mixed_sampling(method));
    world_place(w, GNN_IO_AUTO, w->graph.n_edges / 3, true);
    check_with_exclusions(w, mixed_sampling(GNN_DRAW_UNIFORM));
    world_close(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_split_batch_is_the_single_devices),
        cmocka_unit_test(a_typed_split_batch_is_the_single_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
