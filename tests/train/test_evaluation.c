/* Holds an evaluation's subsets, batches and EdgeBank to their definitions, applied by brute force. The metrics
 * themselves are test_link_scores.c's business. */
#include "tests/sampler/events.h"
#include "tests/train/recorded.h"
#include "train/temporal/edgebank.h"

enum { N = 600, MAX_NEGATIVES = 9, SEED = 5, BATCH = 32 };
typedef enum subject { MODEL, INDUCTIVE, EDGEBANK } subject;

static gnn_error err;
static test_event events[N];

typedef struct trial {
    test_timeline line;
    gnn_negatives negatives;
    gnn_protocol protocol;
} trial;

/* Pairs recur, also within runs of equal times, and nodes keep appearing. Their ids stay below 40 in each type. */
static void open_trial(trial *t, test_events shape, bool destinations)
{
    for (int i = 0; i < N; i++) {
        gnn_key key = gnn_key_fold(1, (uint64_t)(i - (i % 7 == 3)));
        uint64_t n_known = 4 + (uint64_t)i / 20;
        events[i] =
            (test_event){(gnn_node)gnn_below(key, n_known),
                         (gnn_node)gnn_below(gnn_mix(key), n_known) + (shape.n_nodes[1] ? 40 : 0), 1700000000 + i / 11};
    }
    shape.events = events, shape.n_events = N;
    assert_ok(test_timeline_open(&t->line, &shape, &err));
    assert_ok(gnn_negatives_open(&t->negatives, &t->line.timeline, t->line.reader, destinations, NULL, &err));
    t->protocol = (gnn_protocol){&t->line.timeline, &t->negatives, SEED, BATCH, {1, 1, MAX_NEGATIVES}};
}

static void close_trial(trial *t)
{
    gnn_negatives_close(&t->negatives);
    test_timeline_close(&t->line);
}

static bool is_new(const trial *t, gnn_node node)
{
    for (int64_t i = 0; i < t->line.timeline.bounds[1]; i++)
        if (events[i].src == node || events[i].dst == node) return false;
    return true;
}

static bool happened_before(gnn_node src, gnn_node dst, int64_t time)
{
    for (const test_event *e = events; e < events + N; e++)
        if (e->src == src && e->dst == dst && e->time < time) return true;
    return false;
}

static void fill_logits(const trial *t, subject of, int64_t i, float *logits)
{
    for (int32_t k = 0; k <= MAX_NEGATIVES; k++) {
        gnn_node dst = k ? gnn_negative(&t->negatives, false, gnn_negatives_key(SEED, -1), i, k - 1) : events[i].dst;
        logits[k] = of == EDGEBANK ? (float)happened_before(events[i].src, dst, events[i].time)
                                   : (float)((i * 31 + dst) % 13 + (k ? 0 : 3));
    }
}

static void expect_scores(const trial *t, subject of, int part, json_t *got, bool has_loss)
{
    gnn_link_scores *s;
    float logits[MAX_NEGATIVES + 1];
    const int64_t *bounds = t->line.timeline.bounds + part;
    assert_ok(gnn_link_scores_create(INT32_MAX, INT32_MAX, &s, &err));
    for (int64_t first = 0; first < N; first += BATCH) {
        for (int64_t i = gnn_max(first, bounds[0]); i < gnn_min(first + BATCH, bounds[1]); i++) {
            if (of == INDUCTIVE && !is_new(t, events[i].src) && !is_new(t, events[i].dst)) continue;
            fill_logits(t, of, i, logits);
            gnn_link_scores_add(s, logits, t->protocol.n_negatives[part]);
        }
        gnn_link_scores_end_batch(s);
    }
    json_t *wanted = gnn_link_scores_json(s);
    assert_true(json_is_object(wanted));
    if (!has_loss) json_object_set_new(wanted, "logloss", json_null());
    expect_same_object(got, wanted, 0);
    json_decref(wanted);
    gnn_link_scores_destroy(s);
}

static gnn_status evaluate(const trial *t, gnn_evaluation *e, int part, json_t **result)
{
    float logits[MAX_NEGATIVES + 1];
    gnn_evaluation_start(e, part);
    for (int64_t i = t->line.timeline.bounds[part]; i < t->line.timeline.bounds[part + 1]; i++) {
        fill_logits(t, MODEL, i, logits);
        gnn_evaluation_add(e, events[i].src, events[i].dst, logits);
    }
    return gnn_evaluation_finish(e, result, &err);
}

static void expect_results(test_events shape, bool destinations, const char *const protocols[2])
{
    trial t;
    gnn_evaluation *e;
    open_trial(&t, shape, destinations);
    assert_ok(gnn_evaluation_create(&t.protocol, t.line.reader, NULL, &e, &err));
    for (int round = 0; round < 4; round++) {
        int part = 1 + round % 2;
        json_t *result;
        assert_ok(evaluate(&t, e, part, &result));
        assert_string_equal(gnn_event_text(result, "protocol"), protocols[part - 1]);
        expect_scores(&t, INDUCTIVE, part, json_object_get(result, "inductive"), true);
        expect_scores(&t, EDGEBANK, part, json_object_get(result, "edgebank"), false);
        json_object_del(result, "protocol"), json_object_del(result, "inductive"), json_object_del(result, "edgebank");
        expect_scores(&t, MODEL, part, result, true);
        json_decref(result);
    }
    gnn_evaluation_destroy(e);
    close_trial(&t);
}

static const char *splits_at(size_t first_valid, size_t first_test)
{
    static char splits[N];
    for (size_t i = 0; i < N; i++) splits[i] = "012"[(i >= first_valid) + (i >= first_test)];
    return splits;
}

static void results_follow_their_definitions(void **state)
{
    (void)state;
    expect_results(
        (test_events){.n_nodes = {40}, .undirected = true}, false,
        (const char *[]){"70/15/15 split in order of time, 1 negative an event from all nodes, batches of 32",
                         "70/15/15 split in order of time, 9 negatives an event from all nodes, batches of 32"});
    expect_results(
        (test_events){.n_nodes = {40, 40}, .splits = splits_at(250, 416)}, true,
        (const char *[]){"stored split in order of time, 1 negative an event from destinations, batches of 32",
                         "stored split in order of time, 9 negatives an event from destinations, batches of 32"});
}

static void edgebank_is_the_same_in_chunks_of_any_size(void **state)
{
    (void)state;
    static const int64_t sizes[] = {MAX_NEGATIVES + 1, 77, N - 1, N};
    trial t;
    open_trial(&t, (test_events){.n_nodes = {40}}, false);
    for (size_t i = 0; i < 2 * GNN_COUNT_OF(sizes); i++) {
        gnn_link_scores *s;
        int part = 1 + (int)i % 2;
        assert_ok(gnn_link_scores_create(INT32_MAX, INT32_MAX, &s, &err));
        assert_ok(gnn_edgebank_score(&t.protocol, part, sizes[i / 2], t.line.reader, NULL, s, &err));
        json_t *got = gnn_link_scores_json(s);
        expect_scores(&t, EDGEBANK, part, got, true);
        json_decref(got);
        gnn_link_scores_destroy(s);
    }
    close_trial(&t);
}

static bool goes_on(void *context, const char *stage, int64_t done, int64_t total)
{
    (void)stage, (void)done, (void)total;
    return *(bool *)context;
}

static void an_empty_part_is_null_and_edgebank_runs_to_its_end_once(void **state)
{
    (void)state;
    trial t;
    gnn_evaluation *e;
    json_t *result;
    bool may_scan = true;
    const gnn_observer observer = {&may_scan, .progress = goes_on};
    open_trial(&t, (test_events){.n_nodes = {40}, .splits = splits_at(590, 590)}, false);
    assert_ok(gnn_evaluation_create(&t.protocol, t.line.reader, &observer, &e, &err));
    assert_ok(evaluate(&t, e, 1, &result));
    assert_true(json_is_null(result));
    may_scan = false;
    assert_int_equal(evaluate(&t, e, 2, &result), GNN_ESTOPPED);
    for (int round = 0; round < 2; round++) {
        may_scan = round == 0;
        assert_ok(evaluate(&t, e, 2, &result));
        expect_scores(&t, EDGEBANK, 2, json_object_get(result, "edgebank"), false);
        json_decref(result);
    }
    gnn_evaluation_destroy(e);
    close_trial(&t);
}

static void memory_does_not_grow_with_events(void **state)
{
    (void)state;
    gnn_timeline l = {.n_nodes = 2000, .bounds = {0, 42000, 51000, 60000}};
    gnn_protocol p = {&l, .batch_size = 600, .n_negatives = {1, 1, 1}};
    assert_in_range(gnn_evaluation_bytes(&p) - GNN_TIMELINE_SCAN_BYTES, 1, 2 * GNN_MIB);
    for (int part = 1; part <= 3; part++) l.bounds[part] <<= 24;
    assert_in_range(gnn_evaluation_bytes(&p) - GNN_TIMELINE_SCAN_BYTES, 1, 90 * GNN_MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_follow_their_definitions),
        cmocka_unit_test(edgebank_is_the_same_in_chunks_of_any_size),
        cmocka_unit_test(an_empty_part_is_null_and_edgebank_runs_to_its_end_once),
        cmocka_unit_test(memory_does_not_grow_with_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
