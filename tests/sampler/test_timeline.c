/* What a timeline accepts, how it splits and reads its events and features, and the pool of negatives. */
#include "sampler/negatives.h"
#include "tests/check.h"
#include "tests/sampler/events.h"

enum { MAX_EVENTS = (1 << 20) + 5000, N_READ = 9000, MAX_WIDTH = 7 };

static gnn_error err;
static test_event events[MAX_EVENTS];
static test_timeline t;
static gnn_timeline *const l = &t.timeline;

static int close_timeline(void **state)
{
    (void)state;
    if (t.store) test_timeline_close(&t);
    t.store = NULL;
    return 0;
}

static gnn_status open_random(test_events e)
{
    close_timeline(NULL);
    const int dst_type = e.n_nodes[1] && !e.src_type;
    if (e.splits) e.n_events = (int64_t)strlen(e.splits);
    for (int64_t i = 0; i < e.n_events; i++)
        events[i] =
            (test_event){e.src_type * e.n_nodes[0] + gnn_below(gnn_key_fold(1, i), e.n_nodes[e.src_type]),
                         dst_type * e.n_nodes[0] + gnn_below(gnn_key_fold(2, i), e.n_nodes[dst_type]), 1000 + i / 2};
    e.events = events;
    return test_timeline_open(&t, &e, &err);
}

static void two_types_share_one_numbering(void **state)
{
    (void)state;
    assert_ok(open_random((test_events){
        .n_nodes = {5, 3}, .src_type = 1, .n_events = 101, .time_digits = 2, .event_width = 4, .node_widths = {2, 6}}));
    assert_true(gnn_store_is_timed(t.store) && !l->is_undirected && !l->split_is_stored);
    assert_true(l->n_types == 2 && l->src_type == 1 && l->dst_type == 0 && l->n_nodes == 8 && l->n_events == 101);
    assert_true(l->first_time == 1000 && l->last_time == 1050 && l->unit == 0.01);
    assert_true(l->n_event_features == 4 && l->n_node_features == 6);
    assert_memory_equal(l->first_of_type, ((int64_t[]){0, 5, 8}), sizeof l->first_of_type);
    assert_memory_equal(l->bounds, ((int64_t[]){0, 70, 85, 101}), sizeof l->bounds);
    for (int64_t n_second = 0; n_second < 2; n_second++) {
        assert_ok(open_random((test_events){.n_nodes = {5, n_second}, .undirected = true, .n_events = 9}));
        assert_true(l->is_undirected && l->first_of_type[l->n_types] == 5 + n_second);
    }
}

static void other_stores_are_refused_with_the_reason(void **state)
{
    (void)state;
    static const struct {
        test_events store;
        const char *reason;
    } cases[] = {
        {{.n_nodes = {3}, .n_events = 4, .omitted = GNN_TIMES}, "have no times"},
        {{.n_nodes = {3}, .n_events = 4, .omitted = GNN_EDGE_IDS}, "lacks the array edge_ids"},
        {{.n_nodes = {3}, .n_events = 4, .n_extra_relations = 1}, "has 2 relations"},
        {{.n_nodes = {3}, .n_events = 4, .n_extra_types = 1}, "has 2 node types, but its relation relation0 joins 1"},
        {{.n_nodes = {3, 3}, .n_events = 4, .n_extra_types = 1}, "has 3 node types"},
        {{.n_nodes = {3}}, "has no events"},
        {{.n_nodes = {3}, .splits = "0010122", .time_digits = 1},
         "event 3, at time 100.1, is in train, but follows "
         "event 2, at time 100.1, which is in valid"},
        {{.n_nodes = {3}, .splits = "0012221"}, "event 6, at time 1003, is in valid, but follows event 3"},
        {{.n_nodes = {3}, .splits = "2200"}, "which is in test"},
    };
    for (size_t i = 0; i < GNN_COUNT_OF(cases); i++)
        assert_fails(open_random(cases[i].store), GNN_EINPUT, cases[i].reason);
    assert_fails(open_random((test_events){.n_nodes = {3}, .splits = "0122", .spoilt = GNN_TEST}), GNN_ECORRUPT,
                 "test runs from event 2 to -1");
}

static void a_stored_split_is_cut_where_each_part_starts(void **state)
{
    (void)state;
    static const struct {
        const char *splits;
        int64_t bounds[4];
    } cases[] = {
        {"000011222", {0, 4, 6, 9}}, {"-0-0-1-1-2-2--", {0, 5, 9, 12}},
        {"00022", {0, 3, 3, 5}},     {"0011-", {0, 2, 4, 4}},
        {"000-", {0, 3, 3, 3}},      {"---12", {0, 3, 4, 5}},
        {"22", {0, 0, 0, 2}},        {"----------", {0, 7, 8, 10}},
    };
    for (size_t i = 0; i < GNN_COUNT_OF(cases); i++) {
        assert_ok(open_random((test_events){.n_nodes = {3}, .splits = cases[i].splits}));
        assert_memory_equal(l->bounds, cases[i].bounds, sizeof l->bounds);
        assert_int_equal(l->split_is_stored, strpbrk(cases[i].splits, "012") != NULL);
    }
}

/* The context is the event that is due. */
static gnn_status expect_events(void *context, int64_t first, int64_t n, const gnn_node *src, const gnn_node *dst,
                                const int64_t *times, gnn_error *unused)
{
    (void)unused;
    assert_int_equal(first, *(int64_t *)context);
    *(int64_t *)context += n;
    for (int64_t i = 0; i < n; i++) {
        const test_event *e = &events[first + i];
        require(src[i] == e->src && dst[i] == e->dst && times[i] == e->time, "event %d differs", (int)(first + i));
    }
    return GNN_OK;
}

static void events_are_scanned_and_read_in_large_pieces(void **state)
{
    (void)state;
    static gnn_node src[N_READ], dst[N_READ];
    static int64_t times[N_READ];
    assert_ok(open_random((test_events){.n_nodes = {50, 30}, .n_events = MAX_EVENTS}));
    int64_t next = 7;
    assert_ok(gnn_timeline_scan(l, t.reader, next, MAX_EVENTS - 9, expect_events, &next, &err));
    assert_int_equal(next, MAX_EVENTS - 2);
    for (int step = 0; step <= 2; step++) {
        test_timeline_place(&t, GNN_IO_AUTO, step / 2.0);
        next = MAX_EVENTS - N_READ;
        assert_ok(gnn_timeline_events(l, t.reader, next, N_READ, src, dst, times, &err));
        expect_events(&next, next, N_READ, src, dst, times, NULL);
        int64_t n_reads = gnn_reader_counts(t.reader).n_reads;
        for (next = 0; next < 200000 && step;) {
            assert_ok(gnn_timeline_events(l, t.reader, next, 200, src, dst, times, &err));
            expect_events(&next, next, 200, src, dst, times, NULL);
        }
        assert_in_range(gnn_reader_counts(t.reader).n_reads - n_reads, 0, 500); /* of 3,000 columns of batches */
    }
    assert_ok(gnn_timeline_events(l, t.reader, 5, 1, NULL, dst, NULL, &err));
    assert_int_equal(dst[0], events[5].dst);
    assert_fails(gnn_timeline_events(l, t.reader, MAX_EVENTS - 1, 2, src, dst, times, &err), GNN_ERANGE, "events");

    assert_ok(open_random((test_events){.n_nodes = {3}, .n_events = 4, .spoilt = GNN_EDGE_DST}));
    test_timeline_place(&t, GNN_IO_AUTO, 1);
    assert_fails(gnn_timeline_events(l, t.reader, 0, 4, src, dst, times, &err), GNN_ECORRUPT, "event 3 joins node");
    assert_fails(gnn_timeline_scan(l, t.reader, 0, 4, expect_events, &next, &err), GNN_ECORRUPT, "event 3 joins node");
}

static void expect_features(const test_events *e, bool whole)
{
    static int64_t ids[N_READ];
    static gnn_node nodes[N_READ];
    static float out[N_READ * MAX_WIDTH];
    for (int i = 0; i < N_READ; i++) {
        ids[i] = (int64_t)gnn_below(gnn_key_fold(3, i), l->n_events);
        nodes[i] = (gnn_node)gnn_below(gnn_key_fold(4, i), l->n_nodes);
    }
    int64_t n_misses = 0;
    assert_ok(gnn_timeline_event_features(l, t.reader, ids, N_READ, out, &n_misses, &err));
    for (int i = 0; i < N_READ * e->event_width; i++)
        assert_true(out[i] == test_feature(ids[i / e->event_width], i % e->event_width));
    assert_ok(gnn_timeline_node_features(l, t.reader, nodes, N_READ, out, &n_misses, &err));
    for (int i = 0; i < N_READ * l->n_node_features; i++) {
        int node = (int)nodes[i / l->n_node_features], column = i % l->n_node_features;
        assert_true(out[i] == (column < e->node_widths[node >= e->n_nodes[0]] ? test_feature(node, column) : 0));
    }
    assert_int_equal(n_misses == 0, whole);
    nodes[0] = (gnn_node)l->n_nodes;
    assert_fails(gnn_timeline_node_features(l, t.reader, nodes, 1, out, &n_misses, &err), GNN_ERANGE, "no node");
}

static void features_arrive_as_dense_floats_in_the_order_asked(void **state)
{
    (void)state;
    static const test_events cases[] = {
        {.n_nodes = {3000}, .n_events = 5000, .event_width = 5, .node_widths = {7}},
        {.n_nodes = {3000, 2000}, .n_events = 5000, .node_widths = {6, 7}},
        {.n_nodes = {3000, 2000}, .n_events = 5000, .event_width = 7, .node_widths = {7, 1}, .dtype = GNN_BF16},
        {.n_nodes = {3000, 2000}, .n_events = 5000, .event_width = 3, .node_widths = {0, 2}},
    };
    for (size_t i = 0; i < GNN_COUNT_OF(cases); i++) {
        assert_ok(open_random(cases[i]));
        for (int whole = 0; whole < 2; whole++) {
            test_timeline_place(&t, GNN_IO_AUTO, whole);
            expect_features(&cases[i], whole);
        }
    }
}

static void caches_use_their_sizes_and_no_more(void **state)
{
    (void)state;
    assert_ok(open_random((test_events){
        .n_nodes = {9000, 500}, .undirected = true, .n_events = 40000, .event_width = 4, .node_widths = {4, 4}}));
    for (int bits = 0; bits < 8; bits++) {
        const gnn_timeline_use use = {bits & 1, bits & 2, bits & 4};
        const gnn_timeline_sizes least = gnn_timeline_least(l, use), whole = gnn_timeline_whole(l, use);
        assert_true(least.adjacency_bytes < whole.adjacency_bytes / 4 && !whole.feature_bytes == (bits < 2));
        for (size_t step = 0; step <= 4; step++) {
            const gnn_timeline_sizes sizes = {(least.adjacency_bytes * (4 - step) + whole.adjacency_bytes * step) / 4,
                                              (least.feature_bytes * (4 - step) + whole.feature_bytes * step) / 4};
            assert_ok(gnn_timeline_place(l, t.reader, use, sizes, NULL, &err));
            size_t held[2] = {l->hints.capacity, 0};
            for (int i = 0; i < GNN_TIMELINE_N_ARRAYS; i++) held[i >= GNN_TIMELINE_EVENT_FEATURES] += l->cache_bytes[i];
            assert_in_range(sizes.adjacency_bytes - held[0], 0, 4 * GNN_KIB);
            assert_int_equal(held[1], sizes.feature_bytes);
            assert_int_equal(l->hints.data != NULL, use.neighbors && step < 4);
            if (use.neighbors && step)
                assert_int_equal(l->cache_bytes[GNN_TIMELINE_OFFSETS],
                                 gnn_cache_whole_bytes(l->arrays[GNN_TIMELINE_OFFSETS]));
        }
    }
}

static void negatives_of_training_are_its_own_destinations(void **state)
{
    (void)state;
    enum { N_NODES = 300 };
    assert_ok(open_random((test_events){.n_nodes = {100, 200}, .n_events = 200}));
    int first_event[N_NODES], n_seen[2] = {0};
    for (int v = 0; v < N_NODES; v++) first_event[v] = 200;
    for (int i = 199; i >= 0; i--) first_event[events[i].dst] = i;
    for (int destinations = 0; destinations < 2; destinations++) {
        gnn_negatives pool;
        assert_ok(gnn_negatives_open(&pool, l, t.reader, destinations, NULL, &err));
        for (int training = 0; training < 2; training++) {
            bool drawn[N_NODES] = {0};
            for (int i = 0; i < 10000; i++)
                drawn[gnn_negative(&pool, training, gnn_negatives_key(1, 0), i / 4, i % 4)] = true;
            for (int v = 0; v < N_NODES; v++) {
                assert_int_equal(drawn[v], !destinations || first_event[v] < (training ? 140 : 200));
                n_seen[training] += destinations && drawn[v];
            }
        }
        const gnn_node *nodes = pool.nodes.data;
        for (int i = 1; i < pool.n_all && destinations; i++)
            assert_true(first_event[nodes[i - 1]] < first_event[nodes[i]]);
        if (destinations) assert_true(pool.n_all == n_seen[0] && pool.n_training == n_seen[1] && n_seen[1] < n_seen[0]);
        gnn_negatives_close(&pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_types_share_one_numbering),
        cmocka_unit_test(other_stores_are_refused_with_the_reason),
        cmocka_unit_test(a_stored_split_is_cut_where_each_part_starts),
        cmocka_unit_test(events_are_scanned_and_read_in_large_pieces),
        cmocka_unit_test(features_arrive_as_dense_floats_in_the_order_asked),
        cmocka_unit_test(caches_use_their_sizes_and_no_more),
        cmocka_unit_test(negatives_of_training_are_its_own_destinations),
    };
    return cmocka_run_group_tests(tests, NULL, close_timeline);
}
