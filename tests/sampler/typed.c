#include "tests/sampler/typed.h"

enum { MAX_EDGES = 100000, N_AUTHORS = FIRST_VENUE - FIRST_AUTHOR };

static gnn_error err;
static const gnn_node firsts[] = {0, FIRST_AUTHOR, FIRST_AUTHOR, FIRST_VENUE, N_NODES};

int type_of(gnn_node node)
{
    return node < FIRST_AUTHOR ? PAPER : node < FIRST_VENUE ? AUTHOR : VENUE;
}

static gnn_node any(int type, uint64_t bits)
{
    return firsts[type] + (gnn_node)(bits % (firsts[type + 1] - firsts[type]));
}

static int32_t make_edges(edge *edges)
{
    int32_t n = 0;
    for (gnn_node u = 10; u < 16; u++) edges[n++] = (edge){CITES, u, OF_SIX, (float)(u - 10)};
    for (uint64_t i = 0; i < 4000; i++) {
        gnn_key k = gnn_key_fold(1, i);
        edge e = {CITES, any(PAPER, k), 2 + (gnn_node)((k >> 16) % 280), (float)((k >> 40) % 4)};
        if (i % 50 == 0) e.src = e.dst;
        edges[n++] = e;
        if (i % 10 == 0) edges[n++] = e;
        if (i % 3 == 0 && e.src != OF_SIX) edges[n++] = (edge){CITES, e.dst, e.src, 1};
    }
    for (uint64_t i = 0; i < 7 * N_AUTHORS + 2000; i++) {
        gnn_key k = gnn_key_fold(2, i);
        gnn_node author = any(AUTHOR, i), paper = i < 7 * N_AUTHORS ? HUB : any(PAPER, k);
        float weight = (float)(author % 3);
        edges[n++] = (edge){WRITES, author, paper, weight};
        edges[n++] = (edge){REV_WRITES, paper, author, weight};
    }
    for (uint64_t i = 0; i < 1500; i++) {
        gnn_key k = gnn_key_fold(3, i);
        gnn_node venue = any(VENUE, k), author = any(AUTHOR, (k >> 20) % 100);
        edges[n++] = (edge){INVITES, venue, author, 1 + (float)i};
        edges[n++] = (edge){VISITS, author, venue, 1};
    }
    return n;
}

static int in_csr_order(const void *left, const void *right)
{
    const edge *a = left, *b = right;
    if (a->relation != b->relation) return a->relation - b->relation;
    if (a->dst != b->dst) return (int)a->dst - (int)b->dst;
    if (a->src != b->src && a->relation != INVITES) return (int)a->src - (int)b->src;
    return (int)a->weight - (int)b->weight;
}

static void write_type(gnn_writer *writer, int type, int64_t n)
{
    static int64_t ids[N_NODES];
    static gnn_node by_id[N_NODES];
    for (gnn_node v = 0; v < n; v++) ids[v] = by_id[v] = v;
    gnn_test_array_write(writer, GNN_OF_TYPE, type, GNN_IDS, GNN_I64, n, 1, ids);
    gnn_test_array_write(writer, GNN_OF_TYPE, type, GNN_BY_ID, GNN_U32, n, 1, by_id);
}

static void write_relation(gnn_writer *writer, const world *w, int r, gnn_relation *about)
{
    static int64_t offsets[N_NODES + 1], ids[MAX_EDGES];
    static gnn_node sources[MAX_EDGES], loops[N_NODES];
    static float weights[MAX_EDGES];
    const int32_t *starts = w->starts[r];
    gnn_node first = firsts[about->dst_type];
    int64_t n_dst = firsts[about->dst_type + 1] - first, n = about->n_edges = starts[N_NODES] - starts[0];
    for (int64_t v = 0; v <= n_dst; v++) offsets[v] = starts[first + v] - starts[0];
    memset(loops, 0, sizeof loops);
    for (int64_t i = 0; i < n; i++) {
        const edge *e = &w->edges[starts[0] + i];
        sources[i] = e->src - firsts[about->src_type], weights[i] = e->weight, ids[i] = n - 1 - i;
        loops[e->dst] += e->src == e->dst;
    }
    gnn_test_array_write(writer, GNN_OF_RELATION, r, GNN_OFFSETS, GNN_I64, n_dst + 1, 1, offsets);
    gnn_test_array_write(writer, GNN_OF_RELATION, r, GNN_SOURCES, GNN_U32, n, 1, sources);
    if (r != VISITS) gnn_test_array_write(writer, GNN_OF_RELATION, r, GNN_WEIGHTS, GNN_F32, n, 1, weights);
    if (r == CITES) gnn_test_array_write(writer, GNN_OF_RELATION, r, GNN_LOOPS, GNN_U32, n_dst, 1, loops);
    if (r == CITES) gnn_test_array_write(writer, GNN_OF_RELATION, r, GNN_EDGE_IDS, GNN_I64, n, 1, ids);
    for (int64_t i = 0; i < n; i++) ids[i] = (int64_t)weights[i];
    if (r == INVITES) gnn_test_array_write(writer, GNN_OF_RELATION, r, GNN_TIMES, GNN_I64, n, 1, ids);
}

static void write_store(const char *path, const world *w, int n_types, int n_relations)
{
    gnn_node_type types[] = {{.name = "paper"}, {.name = "nothing"}, {.name = "author"}, {.name = "venue"}};
    gnn_relation relations[] = {{"cites", PAPER, .dst_type = PAPER},
                                {"writes", AUTHOR, .dst_type = PAPER},
                                {"rev_writes", PAPER, AUTHOR, .is_reverse = true, .reverse_of = WRITES},
                                {"writes", VENUE, .dst_type = PAPER},
                                {"from", NOTHING, .dst_type = PAPER},
                                {"to", AUTHOR, .dst_type = NOTHING},
                                {"invites", VENUE, .dst_type = AUTHOR},
                                {"visits", AUTHOR, .dst_type = VENUE}};
    gnn_writer *writer;
    assert_ok(gnn_writer_create(path, true, &writer, &err));
    for (int t = 0; t < n_types; t++) write_type(writer, t, types[t].n_nodes = firsts[t + 1] - firsts[t]);
    for (int r = 0; r < n_relations; r++) write_relation(writer, w, r, &relations[r]);
    assert_ok(gnn_writer_publish(writer, types, n_types, relations, n_relations, &err));
    gnn_writer_destroy(writer);
}

world *world_open(bool plain, bool (*drop)(const edge *e))
{
    world *w = gnn_calloc(1, sizeof *w);
    require(w, "out of memory");
    w->edges = gnn_calloc(MAX_EDGES, sizeof *w->edges);
    w->starts = gnn_calloc(N_RELATIONS, sizeof *w->starts);
    require(w->edges && w->starts, "out of memory");
    int32_t n = 0;
    for (int32_t i = 0, n_all = make_edges(w->edges); i < n_all; i++)
        if ((!plain || w->edges[i].relation == CITES) && !(drop && drop(&w->edges[i]))) w->edges[n++] = w->edges[i];
    qsort(w->edges, (size_t)n, sizeof *w->edges, in_csr_order);
    for (int32_t r = 0, i = 0; r < N_RELATIONS; r++)
        for (gnn_node v = 0; v <= N_NODES; v++)
            for (w->starts[r][v] = i; i < n && w->edges[i].relation == r && w->edges[i].dst == v;) i++;

    w->folder = gnn_test_folder_create();
    gnn_test_path path = gnn_test_join(w->folder.text, "store");
    write_store(path.text, w, plain ? 1 : N_TYPES, plain ? 1 : N_RELATIONS);
    assert_ok(gnn_store_open(path.text, &w->store, &err));
    assert_ok(gnn_reader_open(w->store, GNN_IO_AUTO, NULL, &w->reader, &err));
    assert_ok(gnn_graph_open(&w->graph, w->store, w->reader, &err));
    assert_ok(gnn_graph_use_weights(&w->graph, w->reader, &err));
    world_place(w, GNN_IO_AUTO, w->graph.n_edges, false);
    return w;
}

void world_place(world *w, gnn_engine engine, int64_t n_cached, bool offsets_on_disk)
{
    gnn_reader_close(w->reader);
    assert_ok(gnn_reader_open(w->store, engine, NULL, &w->reader, &err));
    assert_ok(gnn_graph_place(&w->graph, w->reader, n_cached, offsets_on_disk, NULL, NULL, &err));
}

void world_close(world *w)
{
    gnn_graph_close(&w->graph);
    gnn_reader_close(w->reader);
    gnn_store_close(w->store);
    gnn_test_folder_remove(w->folder.text);
    gnn_free(w->edges);
    gnn_free(w->starts);
    gnn_free(w);
}

gnn_sampler *world_sampler(world *w, const gnn_sampling *how)
{
    gnn_sampler *sampler;
    assert_ok(gnn_sampler_create(&w->graph, how, w->reader, &sampler, &err));
    return sampler;
}

gnn_sampling mixed_sampling(gnn_draw_method method)
{
    return (gnn_sampling){
        .n_layers = 2,
        .fanout = {4, 3},
        .input_gradient = true,
        .method = method,
        .of_relation = {[WRITES] = {true, {40, 2}}, [REV_WRITES] = {true, {0, ALL}}, [VISITS] = {true, {ALL, 5}}}};
}
