/* Holds the metrics to what scikit-learn computed (record_sklearn.py). */
#include "tests/train/recorded.h"
#include "train/metrics.h"

enum { MAX_VALUES = 1024, MAX_CASES = 32 };

static gnn_error err;

/* The labels go through a split, as they do in a run. */
static void read_labels(const json_t *recorded, gnn_split *split, int32_t n_classes, void *labels)
{
    union {
        int32_t classes[MAX_VALUES];
        float targets[MAX_VALUES];
    } given;
    size_t i;
    const json_t *item;
    json_array_foreach (recorded, i, item)
        if (split->kind == GNN_LABELS_CLASSES) given.classes[i] = (int32_t)json_integer_value(item);
        else given.targets[i] = recorded_float(item);
    assert_ok(gnn_split_reserve(split, &err));
    for (int64_t k = 0; k < split->n; k++)
        assert_true(gnn_split_set(split, k, given.classes + k * split->width, n_classes));
    for (int64_t k = 0; k < split->n; k++) gnn_split_get(split, k, (char *)labels + k * split->width * GNN_LABEL_BYTES);
    gnn_buffer_free(&split->labels);
}

static void expect_outcome(gnn_scorer *s, const json_t *expected)
{
    gnn_score score = gnn_scorer_finish(s);
    json_t *got = gnn_score_json(&score), *classes = gnn_scorer_classes_json(s, NULL);
    expect_same_object(got, json_object_get(expected, "score"), 1e-7);
    const json_t *wanted = json_object_get(expected, "classes");
    assert_int_equal(json_typeof(classes), json_typeof(wanted));
    assert_int_equal(json_array_size(classes), json_array_size(wanted));
    for (size_t i = 0; i < json_array_size(wanted); i++)
        expect_same_object(json_array_get(classes, i), json_array_get(wanted, i), 1e-12);
    json_decref(got);
    json_decref(classes);
}

static void matches_sklearn(void **state)
{
    const json_t *expected = *state, *item;
    float outputs[MAX_VALUES];
    size_t n_values;
    assert_in_range(json_array_size(json_object_get(expected, "outputs")), 1, MAX_VALUES);
    json_array_foreach (json_object_get(expected, "outputs"), n_values, item) outputs[n_values] = recorded_float(item);
    int32_t width = (int32_t)json_integer_value(json_object_get(expected, "width"));
    gnn_label_kind kind = recorded_kind(expected);
    gnn_split split = {.n = (int64_t)n_values / width, .kind = kind, .width = kind == GNN_LABELS_CLASSES ? 1 : width};
    char *labels = test_calloc(MAX_VALUES, GNN_LABEL_BYTES);
    read_labels(json_object_get(expected, "labels"), &split, width, labels);

    /* First all at once in exactly enough room, then in batches with room to spare. Each scorer is used twice. */
    for (int spare = 0; spare <= 7; spare += 7) {
        gnn_scorer s = {kind, width, kind == GNN_LABELS_REGRESSION ? 0 : split.n + spare, .scale = (double[]){1, 1, 1}};
        assert_ok(gnn_scorer_open(&s, &err));
        for (int round = 0; round < 2; round++) {
            gnn_scorer_reset(&s);
            for (int64_t i = 0, step = spare ? spare : split.n; i < split.n; i += step)
                assert_true(gnn_scorer_add(&s, outputs + i * width, labels + i * split.width * GNN_LABEL_BYTES,
                                           gnn_min(step, split.n - i)));
            expect_outcome(&s, expected);
        }
        gnn_scorer_close(&s);
    }
    test_free(labels);
}

static void outputs_must_be_finite(void **state)
{
    (void)state;
    gnn_scorer s = {.kind = GNN_LABELS_CLASSES, .n_outputs = 2};
    assert_ok(gnn_scorer_open(&s, &err));
    assert_false(gnn_scorer_add(&s, (float[]){0, NAN}, (int32_t[]){0}, 1));
    assert_false(gnn_scorer_add(&s, (float[]){INFINITY, 0}, (int32_t[]){0}, 1));
    assert_true(gnn_scorer_add(&s, (float[]){0x1p127f, -0x1p127f}, (int32_t[]){1}, 1));
    assert_true(gnn_scorer_finish(&s).mean_log_loss == 0x1p128);
    gnn_scorer_close(&s);
}

int main(void)
{
    json_t *recording = json_load_file(SKLEARN_VALUES, 0, NULL), *item;
    struct CMUnitTest tests[MAX_CASES] = {cmocka_unit_test(outputs_must_be_finite)};
    size_t n_cases = json_array_size(json_object_get(recording, "cases")), i;
    if (!n_cases || n_cases >= MAX_CASES) return 1;
    json_array_foreach (json_object_get(recording, "cases"), i, item)
        tests[i + 1] =
            (struct CMUnitTest){json_string_value(json_object_get(item, "name")), matches_sklearn, NULL, NULL, item};
    int status = _cmocka_run_group_tests("metrics", tests, n_cases + 1, NULL, NULL) != 0;
    json_decref(recording);
    return status;
}
