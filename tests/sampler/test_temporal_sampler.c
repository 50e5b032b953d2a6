/* The temporal sampler against a walk over the whole list of events. */
#include "sampler/temporal.h"
#include "tests/check.h"
#include "tests/sampler/events.h"

enum { N_EVENTS = 12000, MAX_QUERIES = 600, MAX_FANOUT = 40, MAX_EVENTS = MAX_QUERIES * MAX_FANOUT };
#define NOW 1700000000

typedef struct hop {
    int32_t offsets[MAX_QUERIES + 1];
    gnn_node neighbors[MAX_EVENTS];
    int64_t times[MAX_EVENTS], events[MAX_EVENTS];
} hop;

static gnn_error err;
static test_event events[N_EVENTS];
static test_events stream;
static test_timeline t;
static gnn_node nodes[MAX_QUERIES];
static int64_t times[MAX_QUERIES];
static hop got, other;

static int close_timeline(void **state)
{
    (void)state;
    test_timeline_close(&t);
    return 0;
}

static void open_events(test_events e)
{
    stream = e;
    assert_ok(test_timeline_open(&t, &stream, &err));
    test_timeline_place(&t, GNN_IO_AUTO, 1);
}

/* Node 0 of a type is in a fifth of the draws, and its last node in none. */
static gnn_node draw_node(const test_events *e, int type, uint64_t bits)
{
    double u = gnn_unit(bits);
    return (gnn_node)(type * e->n_nodes[0] + (int64_t)(u * u * u * (double)(e->n_nodes[type] - 1)));
}

/* With ties, repeated pairs and, within one type, loops. */
static void open_random(test_events e)
{
    int64_t time = NOW;
    for (uint64_t i = 0; i < N_EVENTS; i++) {
        time += gnn_key_fold(1, i) % 3 == 0;
        events[i] = (test_event){draw_node(&e, e.src_type, gnn_key_fold(2, i)),
                                 draw_node(&e, e.n_nodes[1] && !e.src_type, gnn_key_fold(3, i)), time};
    }
    e.events = events, e.n_events = N_EVENTS;
    open_events(e);
}

static void draw_queries(gnn_key key, int32_t n)
{
    for (int32_t i = 0; i < n; i++) {
        key = gnn_key_fold(key, 0);
        const test_event *e = &events[gnn_below(key, N_EVENTS)];
        nodes[i] = i % 3 == 0 ? e->src : i % 3 == 1 ? e->dst : (gnn_node)(key % (uint64_t)t.timeline.n_nodes);
        times[i] = i % 50 == 0 ? NOW : i % 50 == 1 ? NOW + N_EVENTS : e->time;
    }
    nodes[n - 1] = (gnn_node)t.timeline.n_nodes - 1;
}

static gnn_status try_sample(const gnn_hop_rule *rule, int32_t n, hop *h)
{
    gnn_temporal_sampler *s;
    assert_ok(gnn_temporal_sampler_create(&t.timeline, t.reader, n, (int64_t)n * rule->fanout, &s, &err));
    memset(h, 0, sizeof *h);
    int64_t n_allocations = gnn_allocation_count();
    gnn_status rc =
        gnn_temporal_sample(s, rule, nodes, times, n, &(gnn_hop){h->offsets, h->neighbors, h->times, h->events}, &err);
    assert_int_equal(gnn_allocation_count(), n_allocations);
    gnn_temporal_sampler_destroy(s);
    return rc;
}

static bool is_candidate(const gnn_hop_rule *rule, int32_t query, const test_event *e)
{
    if (e->dst != nodes[query] && !(stream.undirected && e->src == nodes[query])) return false;
    __int128 age = (__int128)times[query] - e->time, duration = rule->duration;
    return duration ? age > rule->snapshot * duration && age <= (rule->snapshot + 1) * duration : age > 0;
}

static void expect_query(const gnn_hop_rule *rule, int32_t query)
{
    static int64_t candidates[N_EVENTS];
    int32_t n = 0, first = got.offsets[query];
    for (int64_t id = 0; id < stream.n_events; id++)
        if (is_candidate(rule, query, &stream.events[id])) candidates[n++] = id;
    int32_t n_taken = (int32_t)gnn_min(n, rule->fanout);
    assert_int_equal(got.offsets[query + 1] - first, n_taken);
    for (int32_t j = 0; j < n_taken; j++) {
        int64_t id = got.events[first + j];
        assert_in_range(id, j ? got.events[first + j - 1] : 0, stream.n_events - 1);
        const test_event *e = &stream.events[id];
        if (rule->uniform && n > n_taken) assert_true(is_candidate(rule, query, e));
        else assert_int_equal(id, candidates[n - n_taken + j]);
        assert_int_equal(got.times[first + j], e->time);
        assert_int_equal(got.neighbors[first + j], e->dst == nodes[query] ? e->src : e->dst);
    }
}

/* Returns how many events it found. */
static int32_t expect_hop(gnn_hop_rule rule, int32_t n)
{
    assert_ok(try_sample(&rule, n, &got));
    assert_int_equal(got.offsets[0], 0);
    for (int32_t i = 0; i < n; i++) expect_query(&rule, i);
    return got.offsets[n];
}

static void expect_same(const hop *a, const hop *b)
{
    assert_true(!memcmp(a->offsets, b->offsets, sizeof a->offsets));
    assert_true(!memcmp(a->neighbors, b->neighbors, sizeof a->neighbors));
    assert_true(!memcmp(a->times, b->times, sizeof a->times));
    assert_true(!memcmp(a->events, b->events, sizeof a->events));
}

static const gnn_hop_rule rules[] = {
    {.fanout = 10},
    {.fanout = 1},
    {.fanout = MAX_FANOUT, .uniform = true, .key = 5},
    {.fanout = 5, .duration = 1},
    {.fanout = 10, .duration = 100, .snapshot = 2},
    {.fanout = 3, .uniform = true, .duration = 300, .key = 6},
    {.fanout = 10, .uniform = true, .duration = 500, .snapshot = 1, .key = 7},
};

static void every_shape_of_store_matches_the_walk_in_any_cache_and_engine(void **state)
{
    static const test_events shapes[] = {
        {.n_nodes = {150}},
        {.n_nodes = {150}, .undirected = true},
        {.n_nodes = {100, 40}},
        {.n_nodes = {100, 40}, .undirected = true},
        {.n_nodes = {100, 40}, .src_type = 1},
        {.n_nodes = {100, 40}, .src_type = 1, .undirected = true},
    };
    static const struct {
        gnn_engine engine;
        double fraction;
    } others[] = {{GNN_IO_AUTO, 0}, {GNN_IO_PREAD, 0}, {GNN_IO_MMAP, 0}, {GNN_IO_AUTO, 0.5}};
    enum { N_QUERIES = 120, N_RULES = GNN_COUNT_OF(rules) };
    static hop expected[N_RULES];
    for (size_t shape = 0; shape < GNN_COUNT_OF(shapes); shape++) {
        if (shape) close_timeline(state);
        open_random(shapes[shape]);
        assert_null(t.timeline.hints.data);
        for (size_t i = 0; i < N_RULES; i++) {
            draw_queries(i, N_QUERIES);
            assert_true(expect_hop(rules[i], N_QUERIES) > 0);
            expected[i] = got;
        }
        for (size_t k = 0; k < GNN_COUNT_OF(others); k++) {
            test_timeline_place(&t, others[k].engine, others[k].fraction);
            assert_non_null(t.timeline.hints.data);
            for (size_t i = 0; i < N_RULES; i++) {
                draw_queries(i, N_QUERIES);
                assert_ok(try_sample(&rules[i], N_QUERIES, &got));
                expect_same(&got, &expected[i]);
            }
        }
    }
}

static void no_fanout_and_no_queries_give_no_events(void **state)
{
    (void)state;
    open_random((test_events){.n_nodes = {150}, .undirected = true});
    draw_queries(0, 20);
    assert_int_equal(expect_hop((gnn_hop_rule){.fanout = 0}, 20), 0);
    assert_int_equal(expect_hop((gnn_hop_rule){.fanout = 0, .uniform = true, .duration = 9}, 20), 0);
    assert_int_equal(expect_hop(rules[0], 0), 0);
}

static void one_second_apart_is_visible_and_the_same_second_is_not(void **state)
{
    (void)state;
    static const test_event list[] = {{1, 0, NOW}, {0, 0, NOW}, {0, 2, NOW + 1}, {3, 0, NOW + 1}};
    open_events((test_events){.n_nodes = {4}, .undirected = true, .events = list, .n_events = 4});
    for (int i = 0; i < 3; i++) nodes[i] = 0, times[i] = NOW + i;
    expect_hop(rules[0], 3);
    assert_memory_equal(got.offsets, ((int32_t[]){0, 0, 2, 6}), 4 * sizeof(int32_t));
    assert_memory_equal(got.neighbors, ((gnn_node[]){1, 0, 1, 0, 2, 3}), 6 * sizeof(gnn_node));
}

static void windows_do_not_wrap_at_the_ends_of_time(void **state)
{
    (void)state;
    static const int64_t ends[] = {INT64_MIN, INT64_MIN + 1, INT64_MIN + 5, -1, 0, 1, INT64_MAX - 1, INT64_MAX};
    enum { N = GNN_COUNT_OF(ends) };
    for (int i = 0; i < N; i++) events[i] = (test_event){1, 0, times[i] = ends[i]}, nodes[i] = 0;
    open_events((test_events){.n_nodes = {2}, .events = events, .n_events = N});
    assert_int_equal(expect_hop(rules[0], N), N * (N - 1) / 2);
    static const int64_t durations[] = {1, 4, INT64_MAX / 2, INT64_MAX};
    for (size_t d = 0; d < GNN_COUNT_OF(durations); d++)
        for (int snapshot = 0; snapshot < 5; snapshot++)
            for (int uniform = 0; uniform < 2; uniform++)
                expect_hop((gnn_hop_rule){3, uniform, durations[d], snapshot, 0}, N);
    assert_true(gnn_timeline_age(&t.timeline, INT64_MAX, INT64_MIN) == 0x1p64);
}

static void uniform_draws_are_even_and_with_replacement(void **state)
{
    (void)state;
    enum { N_CANDIDATES = 50, FANOUT = 10, N_KEYS = 10 };
    for (int i = 0; i < N_CANDIDATES + 10; i++) events[i] = (test_event){1, 0, i < 10 ? 0 : NOW + i};
    open_events((test_events){.n_nodes = {2}, .events = events, .n_events = N_CANDIDATES + 10});
    for (int i = 0; i < MAX_QUERIES; i++) nodes[i] = 0, times[i] = NOW + 100 + i;
    double counts[N_CANDIDATES] = {0}, n_distinct = 0, chi_square = 0, mean = N_KEYS * MAX_QUERIES * FANOUT / 50.0;
    for (gnn_key key = 0; key < N_KEYS; key++) {
        int32_t n = expect_hop((gnn_hop_rule){FANOUT, true, 1000, 0, gnn_mix(key)}, MAX_QUERIES);
        for (int32_t e = 0; e < n; e++) {
            counts[got.events[e] - 10]++;
            n_distinct += e % FANOUT == 0 || got.events[e] != got.events[e - 1];
        }
    }
    for (int i = 0; i < N_CANDIDATES; i++) chi_square += (counts[i] - mean) * (counts[i] - mean) / mean;
    require(chi_square > 20 && chi_square < 95, "chi-square is %g, with 49 degrees of freedom", chi_square);
    assert_float_equal(n_distinct / (N_KEYS * MAX_QUERIES), 9.1464, 0.05); /* 50 (1 - 0.98^10) */
}

static void a_query_gets_the_same_events_in_any_company(void **state)
{
    (void)state;
    open_random((test_events){.n_nodes = {100, 40}, .undirected = true});
    test_timeline_place(&t, GNN_IO_AUTO, 0.3);
    for (size_t i = 0; i < GNN_COUNT_OF(rules); i++) {
        draw_queries(i, MAX_QUERIES);
        assert_ok(try_sample(&rules[i], MAX_QUERIES, &got));
        for (int q = 0; q < MAX_QUERIES / 2; q++)
            nodes[q] = nodes[MAX_QUERIES - 1 - q], times[q] = times[MAX_QUERIES - 1 - q];
        assert_ok(try_sample(&rules[i], MAX_QUERIES / 2, &other));
        for (int q = 0; q < MAX_QUERIES / 2; q++) {
            const int32_t *was = &got.offsets[MAX_QUERIES - 1 - q], n = was[1] - was[0];
            assert_int_equal(other.offsets[q + 1] - other.offsets[q], n);
            assert_memory_equal(other.events + other.offsets[q], got.events + was[0], (size_t)n * sizeof(int64_t));
        }
    }
}

static void draws_depend_on_neither_later_events_nor_node_numbers(void **state)
{
    enum { N_QUERIES = 150, N_KEPT = N_EVENTS / 2 };
    open_random((test_events){.n_nodes = {N_QUERIES}, .undirected = true});
    for (int q = 0; q < N_QUERIES; q++) nodes[q] = (gnn_node)q, times[q] = events[N_KEPT].time;
    assert_ok(try_sample(&rules[2], N_QUERIES, &other));
    close_timeline(state);
    for (int i = 0; i < N_EVENTS; i++) {
        test_event *e = &events[i];
        e->src = e->time < times[0] ? N_QUERIES - 1 - e->src : (gnn_node)i % N_QUERIES;
        e->dst = N_QUERIES - 1 - e->dst;
    }
    stream.n_events -= 1000;
    open_events(stream);
    for (int q = 0; q < N_QUERIES; q++) nodes[q] = N_QUERIES - 1 - (gnn_node)q;
    expect_hop(rules[2], N_QUERIES);
    assert_true(!memcmp(got.events, other.events, sizeof got.events));
}

static void queries_that_move_forward_read_little(void **state)
{
    (void)state;
    enum { N = 200000, N_NODES = 40, BATCH = 100 };
    static test_event list[N];
    for (uint64_t i = 0; i < N; i++)
        list[i] = (test_event){gnn_key_fold(1, i) % N_NODES, gnn_key_fold(2, i) % N_NODES, NOW + (int64_t)i};
    open_events((test_events){.n_nodes = {N_NODES}, .undirected = true, .events = list, .n_events = N});
    test_timeline_place(&t, GNN_IO_AUTO, 0.012);
    int64_t n_reads = 0;
    for (int batch = -1; batch < 64; batch++) {
        if (!batch) n_reads = gnn_reader_counts(t.reader).n_reads;
        const test_event *first = &list[N / 2 + batch * BATCH];
        for (int q = 0; q < BATCH; q++) nodes[q] = first[q].src, times[q] = first[q].time;
        assert_ok(try_sample(&rules[0], BATCH, &got));
    }
    /* 12,800 more edges are 1,000 lines of the three arrays. A search from the ends would read 8 lines a query. */
    assert_in_range(gnn_reader_counts(t.reader).n_reads - n_reads, 1, 1200);
}

static void bad_queries_and_damaged_indexes_are_refused(void **state)
{
    static const char *const spoilt[][2] = {{GNN_OFFSETS, "has edges 0 to -1 of 2"},
                                            {GNN_SOURCES, "node 4294967295 of 2"},
                                            {GNN_EDGE_IDS, "event -1 of 2"}};
    static const test_event list[] = {{0, 1, 5}, {0, 1, 6}};
    nodes[0] = 1, times[0] = 7;
    for (size_t i = 0; i < GNN_COUNT_OF(spoilt); i++) {
        open_events((test_events){.n_nodes = {2}, .events = list, .n_events = 2, .spoilt = spoilt[i][0]});
        assert_fails(try_sample(&rules[0], 1, &got), GNN_ECORRUPT, spoilt[i][1]);
        close_timeline(state);
    }
    open_events((test_events){.n_nodes = {2}, .events = list, .n_events = 2});
    gnn_temporal_sampler *s;
    gnn_hop out = {got.offsets, got.neighbors, got.times, got.events};
    assert_fails(gnn_temporal_sampler_create(&t.timeline, t.reader, 1, 1LL << 31, &s, &err), GNN_ERANGE, "--fanout");
    assert_ok(gnn_temporal_sampler_create(&t.timeline, t.reader, 1, 1, &s, &err));
    assert_fails(gnn_temporal_sample(s, rules, nodes, times, 2, &out, &err), GNN_ERANGE, "2 queries, and room for 1");
    assert_fails(gnn_temporal_sample(s, rules, nodes, times, 1, &out, &err), GNN_ERANGE, "2 events, and room for 1");
    gnn_temporal_sampler_destroy(s);
    nodes[0] = 2;
    assert_fails(try_sample(&rules[0], 1, &got), GNN_ERANGE, "has 2 nodes, and no node 2");
}

#define test(name) cmocka_unit_test_teardown(name, close_timeline)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(every_shape_of_store_matches_the_walk_in_any_cache_and_engine),
        test(no_fanout_and_no_queries_give_no_events),
        test(one_second_apart_is_visible_and_the_same_second_is_not),
        test(windows_do_not_wrap_at_the_ends_of_time),
        test(uniform_draws_are_even_and_with_replacement),
        test(a_query_gets_the_same_events_in_any_company),
        test(draws_depend_on_neither_later_events_nor_node_numbers),
        test(queries_that_move_forward_read_little),
        test(bad_queries_and_damaged_indexes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
