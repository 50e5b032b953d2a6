/* The loaders through gnnstream.h alone. tests/python/ checks their batches in detail; this runs every kind, and their
 * threads, under the sanitizers. */
#include <stdio.h>

#include "tests/check.h"
#include "tests/store/fixture.h"

/* Node v has the id "n<v>", the features (v, -v) and the class v % 3, and edges from v + 1 to v + DEGREE, in a ring. */
enum { N_NODES = 500, DEGREE = 4, N_TRAIN = 130, N_EVENTS = 60 };

static gnn_test_path folder;
static gnn_store *ring;
static gnn_error err;

static int set_up(void **state)
{
    (void)state;
    static gnn_test_edge edges[N_NODES * DEGREE];
    static float features[N_NODES][2];
    static int32_t labels[N_NODES];
    static gnn_node train[N_TRAIN];
    static char texts[N_NODES][8];
    static const char *ids[N_NODES];
    for (gnn_node v = 0; v < N_NODES; v++) {
        for (gnn_node k = 0; k < DEGREE; k++) edges[v * DEGREE + k] = (gnn_test_edge){(v + k + 1) % N_NODES, v};
        features[v][0] = (float)v, features[v][1] = -(float)v, labels[v] = (int32_t)v % 3;
        snprintf(texts[v], sizeof texts[v], "n%u", v);
        ids[v] = texts[v];
        if (v < N_TRAIN) train[v] = 3 * v;
    }
    folder = gnn_test_folder_create();
    gnn_test_path path = gnn_test_join(folder.text, "ring");
    gnn_test_store_write(path.text, &(gnn_test_graph){N_NODES, (int64_t)N_NODES * DEGREE, edges, .features = *features,
                                                      .dim = 2, .labels = labels, .n_classes = 3, .train = train,
                                                      .n_train = N_TRAIN, .ids = ids});
    return gnn_store_open(path.text, &ring, &err);
}

static int tear_down(void **state)
{
    (void)state;
    gnn_store_close(ring);
    gnn_test_folder_remove(folder.text);
    return 0;
}

#define CALL(...) (&(gnn_invocation){sizeof(gnn_invocation), .arguments = (const char *[]){__VA_ARGS__, NULL}})
#define TEXTS(name, n, texts)                                                                                          \
    {                                                                                                                  \
        name, -1, -1, GNN_ELEMENT_TEXT, 1, {n}, (char[]){texts}, sizeof(texts)                                         \
    }

static gnn_loader *start(const gnn_store *s, const gnn_invocation *call, const gnn_field *inputs, int32_t n_inputs)
{
    gnn_loader *l;
    assert_ok(gnn_loader_open(s, call, inputs, n_inputs, &l, &err));
    assert_ok(gnn_loader_start(l, 0, &err));
    return l;
}

static gnn_minibatch *next(gnn_loader *l)
{
    gnn_minibatch *b;
    assert_ok(gnn_loader_next(l, &b, &err));
    return b;
}

static const gnn_field *field(const gnn_minibatch *b, const char *name)
{
    const gnn_field *f = gnn_minibatch_find(b, name);
    require(f, "there is no field %s", name);
    return f;
}

static const int64_t *integers(const gnn_minibatch *b, const char *name)
{
    assert_int_equal(field(b, name)->element, GNN_ELEMENT_I64);
    return field(b, name)->data;
}

static int node_at(const gnn_minibatch *b, int64_t row)
{
    return (int)((const float *)field(b, "x")->data)[2 * row];
}

/* Returns the number of edges. */
static int64_t check_ring(const gnn_minibatch *b)
{
    const char *id = field(b, "n_id")->data;
    for (int64_t i = 0; i < field(b, "n_id")->shape[0]; i++, id += strlen(id) + 1) {
        int v = node_at(b, i);
        assert_int_equal(strtol(id + 1, NULL, 10), v);
        assert_int_equal(integers(b, "y")[i], v % 3);
        assert_int_equal(((const bool *)field(b, "train_mask")->data)[i], v % 3 == 0 && v < 3 * N_TRAIN);
    }
    const int64_t *index = integers(b, "edge_index"), n = field(b, "edge_index")->shape[1];
    for (int64_t e = 0; e < n; e++)
        assert_in_range((node_at(b, index[e]) - node_at(b, index[n + e]) + N_NODES) % N_NODES, 1, DEGREE);
    return n;
}

static void ranks_cover_a_split_once(void **state)
{
    (void)state;
    int n_seen[N_NODES] = {0};
    const char *ranks[] = {"0", "1", "2"};
    for (int rank = 0; rank < 3; rank++) {
        gnn_loader *l = start(ring,
                              CALL("--split=train", "--fanout=2,2", "--batch-size=8", "--shuffle", "--threads=3",
                                   "--world-size=3", "--rank", ranks[rank]),
                              NULL, 0);
        int n_batches = 0;
        for (gnn_minibatch *b; (b = next(l)); gnn_minibatch_free(b), n_batches++) {
            const int64_t *n_nodes = integers(b, "num_sampled_nodes");
            assert_int_equal(check_ring(b), 2 * (n_nodes[0] + n_nodes[1]));
            for (int64_t i = 0; i < n_nodes[0]; i++) n_seen[node_at(b, i)]++;
        }
        assert_int_equal(n_batches, 6);
        assert_int_equal(gnn_loader_length(l), 6);
        assert_true(gnn_loader_wait(l, 0) && !next(l));
        gnn_loader_close(l);
    }
    for (int v = 0; v < N_NODES; v++) assert_int_equal(n_seen[v], v % 3 == 0 && v < 3 * N_TRAIN);
}

static void assert_same(const gnn_minibatch *a, const gnn_minibatch *b)
{
    int32_t n, n_other;
    const gnn_field *f = gnn_minibatch_fields(a, &n), *other = gnn_minibatch_fields(b, &n_other);
    assert_int_equal(n, n_other);
    for (int32_t i = 0; i < n; i++) {
        assert_string_equal(f[i].name, other[i].name);
        assert_int_equal(f[i].bytes, other[i].bytes);
        assert_memory_equal(f[i].data, other[i].data, f[i].bytes);
    }
}

static void the_named_budget_works_and_changes_no_batch(void **state)
{
    (void)state;
#define LINKS "--kind=link", "--fanout=2,2", "--negatives=1", "--shuffle", "--batch-size=150"
    gnn_loader *tight;
    assert_fails(gnn_loader_open(ring, CALL(LINKS, "--memory=1M"), NULL, 0, &tight, &err), GNN_ENOMEM, "M works");
    assert_null(tight);
    char least[16];
    assert_int_equal(sscanf(strstr(err.message, "--memory"), "--memory %15s", least), 1);
    tight = start(ring, CALL(LINKS, "--memory", least, "--io=pread"), NULL, 0);
    gnn_loader *wide = start(ring, CALL(LINKS, "--threads=4", "--io=mmap"), NULL, 0);
    gnn_minibatch *kept[14]; /* more than any budget counts on */
    assert_int_equal(gnn_loader_length(tight), 14);
    for (int i = 0; i < 14; i++) kept[i] = next(tight);
    gnn_loader_close(tight);
    for (int i = 0; i < 14; i++) {
        while (!gnn_loader_wait(wide, 0.001)) continue;
        gnn_minibatch *b = next(wide);
        check_ring(b);
        assert_same(kept[i], b);
        gnn_minibatch_free(b);
        gnn_minibatch_free(kept[i]);
    }
    gnn_loader_close(wide);
}

static void an_epoch_can_end_at_any_point(void **state)
{
    (void)state;
    gnn_loader *l = start(ring, CALL("--fanout=3", "--batch-size=5", "--threads=3"), NULL, 0);
    gnn_minibatch *first = next(l), *b;
    for (int n_taken = 0; n_taken < 6; n_taken++) {
        assert_ok(gnn_loader_start(l, 0, &err));
        for (int i = 0; i < n_taken; i++, gnn_minibatch_free(b))
            if (b = next(l), !i) assert_same(first, b);
    }
    gnn_loader_stop(l);
    assert_fails(gnn_loader_next(l, &b, &err), GNN_EUSAGE, "gnn_loader_start");
    gnn_loader_close(l);
    assert_int_equal(check_ring(first), 15);
    gnn_minibatch_free(first);
}

static void a_pairs_subgraph_lacks_only_its_own_edge(void **state)
{
    (void)state;
    const gnn_field pairs[] = {TEXTS("src", 2, "n11\0n11"), TEXTS("dst", 2, "n10\0n200")};
    gnn_loader *l = start(ring, CALL("--kind=subgraph", "--fanout=-1"), pairs, 2);
    gnn_minibatch *b = next(l);
    gnn_loader_close(l);
    check_ring(b);
    /* Nodes 10 to 15 have 14 edges among them, and each run of five has 10. */
    assert_memory_equal(integers(b, "ptr"), ((int64_t[]){0, 6, 16}), 3 * sizeof(int64_t));
    assert_memory_equal(integers(b, "edge_ptr"), ((int64_t[]){0, 13, 33}), 3 * sizeof(int64_t));
    assert_memory_equal(integers(b, "edge_label_index"), ((int64_t[]){0, 6, 1, 7}), 4 * sizeof(int64_t));
    gnn_minibatch_free(b);
}

/* Event i is from 100 + i to 7, at time i / 2. */
static void the_past_is_strictly_earlier(void **state)
{
    (void)state;
    gnn_test_path csv = gnn_test_join(folder.text, "events.csv"), path = gnn_test_join(folder.text, "events");
    FILE *file = fopen(csv.text, "w");
    require(file, "cannot write %s", csv.text);
    for (int i = 0; i < N_EVENTS; i++) fprintf(file, "%d,7,%d,%d\n", 100 + i, i / 2, i);
    fclose(file);
    assert_ok(gnn_invoke_ingest(CALL(csv.text, path.text, "--columns=src,dst,time,feature", "--threads=1"), &err));
    gnn_store *s;
    assert_ok(gnn_store_open(path.text, &s, &err));
    gnn_loader *l = start(s, CALL("--kind=temporal", "--fanout=1", "--batch-size=1"), NULL, 0);
    for (int i = 0; i < N_EVENTS; i++) {
        gnn_minibatch *b = next(l);
        assert_int_equal(*integers(b, "src"), 100 + i);
        assert_int_equal(*integers(b, "t"), i / 2);
        assert_int_equal(field(b, "past_e_id")->shape[0], i >= 2);
        if (i >= 2) assert_int_equal(*(const float *)field(b, "past_msg")->data, i / 2 * 2 - 1);
        if (i >= 2) assert_int_equal(integers(b, "past_n_id")[2], 100 + i / 2 * 2 - 1);
        gnn_minibatch_free(b);
    }
    gnn_loader_close(l);
    gnn_store_close(s);
}

static void bad_inputs_are_named(void **state)
{
    (void)state;
    gnn_loader *l;
    const gnn_field unknown = TEXTS("nodes", 2, "n1\0m2"), lone = TEXTS("src", 1, "n1"), few = TEXTS("nodes", 2, "n1");
    assert_fails(gnn_loader_open(ring, CALL("--fanout=1"), &unknown, 1, &l, &err), GNN_ERANGE, "nodes[1] is 'm2'");
    assert_fails(gnn_loader_open(ring, CALL("--kind=link"), &lone, 1, &l, &err), GNN_EUSAGE, "come together");
    assert_fails(gnn_loader_open(ring, CALL("--fanout=1"), &few, 1, &l, &err), GNN_EUSAGE, "fewer texts");
    assert_fails(gnn_loader_open(ring, CALL("--split=valid"), NULL, 0, &l, &err), GNN_EUSAGE, "no split 'valid'");
    assert_fails(gnn_loader_open(ring, CALL("--negatives=1"), NULL, 0, &l, &err), GNN_EUSAGE, "those of links");
    assert_ok(gnn_loader_open(ring, CALL("--help"), NULL, 0, &l, &err));
    assert_null(l);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_cover_a_split_once),      cmocka_unit_test(the_named_budget_works_and_changes_no_batch),
        cmocka_unit_test(an_epoch_can_end_at_any_point), cmocka_unit_test(a_pairs_subgraph_lacks_only_its_own_edge),
        cmocka_unit_test(the_past_is_strictly_earlier),  cmocka_unit_test(bad_inputs_are_named),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
