/* Holds the scores of links to what scikit-learn computed (record_links.py). */
#include "tests/train/recorded.h"
#include "train/link_scores.h"
#include "train/ranking.h"

enum { MAX_NEGATIVES = 7, MAX_CASES = 16 };

static gnn_error err;

typedef struct shape {
    int n, n_negatives, batch_size, spread, lead;
    double unit;
} shape;

static float logit(const shape *c, int64_t link, int k)
{
    uint64_t i = (uint64_t)(link * (c->n_negatives + 1) + k);
    int64_t noise = (int64_t)(i * i * 0x9e3779b97f4a7c15u >> 32) % c->spread - c->spread / 2;
    return (float)((double)(noise + (k ? 0 : c->lead)) * c->unit);
}

static void matches_sklearn(void **state)
{
    json_t *expected = *state;
    shape c;
    assert_int_equal(
        json_unpack(expected, "{s[iiiiiF]}", "shape", &c.n, &c.n_negatives, &c.batch_size, &c.spread, &c.lead, &c.unit),
        0);
    gnn_link_scores *s;
    int64_t width = c.n_negatives + 1;
    assert_ok(gnn_link_scores_create(c.n * width, c.batch_size * width, &s, &err));
    int64_t n_allocations = gnn_allocation_count();
    gnn_link_scores_add(s, (float[]){-3, 3}, 1);
    gnn_link_scores_reset(s);
    assert_true(json_is_null(gnn_link_scores_json(s)));
    for (int i = 0; i < c.n; i++) {
        float logits[MAX_NEGATIVES + 1];
        for (int k = 0; k < width; k++) logits[k] = logit(&c, i, k);
        if (i % c.batch_size == 0) gnn_link_scores_end_batch(s);
        gnn_link_scores_add(s, logits, c.n_negatives);
    }
    assert_int_equal(gnn_allocation_count(), n_allocations);
    json_t *got = gnn_link_scores_json(s);
    bool is_exact = json_integer_value(json_object_get(expected, "distinct")) <= GNN_TALLY_LEVELS;
    expect_same_object(got, json_object_get(expected, "score"), is_exact ? 1e-11 : 1e-5);
    json_decref(got);
    gnn_link_scores_destroy(s);
}

static void merged_scores_do_not_depend_on_their_order(void **state)
{
    (void)state;
    const shape c = {.n = 700000, .n_negatives = 1, .spread = 1 << 23, .lead = 1 << 20, .unit = 0x1p-20};
    gnn_tally t;
    gnn_ranking got[2];
    assert_ok(gnn_tally_open(&t, INT64_MAX, &err));
    for (int backwards = 0; backwards < 2; backwards++) {
        gnn_tally_reset(&t);
        for (int i = 0; i < c.n; i++)
            for (int k = 0; k < 2; k++) gnn_tally_add(&t, logit(&c, backwards ? c.n - 1 - i : i, k), k == 0);
        got[backwards] = gnn_tally_measure(&t);
        assert_int_not_equal(t.mask, UINT32_MAX);
    }
    assert_memory_equal(&got[0], &got[1], sizeof got[0]);
    gnn_tally_close(&t);
}

static void memory_is_small_for_few_and_bounded_for_many(void **state)
{
    (void)state;
    assert_in_range(gnn_link_scores_bytes(20000, 1200), 1, GNN_MIB);
    assert_in_range(gnn_link_scores_bytes(INT64_MAX, 1200), 1, 29 * GNN_MIB);
    assert_in_range(gnn_link_scores_bytes(INT64_MAX, INT64_MAX), 1, 58 * GNN_MIB);
}

int main(void)
{
    json_t *recording = json_load_file(LINK_VALUES, 0, NULL), *item;
    struct CMUnitTest tests[MAX_CASES + 2] = {cmocka_unit_test(merged_scores_do_not_depend_on_their_order),
                                              cmocka_unit_test(memory_is_small_for_few_and_bounded_for_many)};
    size_t n_cases = json_array_size(json_object_get(recording, "cases")), i;
    if (!n_cases || n_cases > MAX_CASES) return 1;
    json_array_foreach (json_object_get(recording, "cases"), i, item)
        tests[i + 2] =
            (struct CMUnitTest){json_string_value(json_object_get(item, "name")), matches_sklearn, NULL, NULL, item};
    int status = _cmocka_run_group_tests("link_scores", tests, n_cases + 2, NULL, NULL) != 0;
    json_decref(recording);
    return status;
}
