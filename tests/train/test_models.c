/* Holds each model to what PyTorch Geometric computed (record_pyg.py): test_models DEVICES. The path is the
 * trainer's own, from the store through the sampler and the feed. */
#include <stdio.h>

#include "tests/check.h"
#include "tests/store/fixture.h"
#include "tests/train/recorded.h"
#include "train/trainer.h"

enum { MAX_VALUES = 2048, MAX_TESTS = 32 };

static gnn_error err;
static const char *device;
static json_t *recording;
static gnn_test_path folder, stores[GNN_LABELS_REGRESSION + 1];

static double number_at(const json_t *array, size_t i)
{
    require(json_is_number(json_array_get(array, i)), "the recording lacks a value");
    return json_number_value(json_array_get(array, i));
}

static int write_store(void **state)
{
    (void)state;
    gnn_test_edge edges[MAX_VALUES];
    float features[MAX_VALUES], targets[MAX_VALUES];
    int32_t labels[MAX_VALUES];
    gnn_node seeds[MAX_VALUES];
    gnn_test_graph g = {.edges = edges, .features = features, .labels = labels, .train = seeds, .valid = seeds};
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(recording, "edges"), i, item)
        edges[g.n_edges++] = (gnn_test_edge){(gnn_node)number_at(item, 0), (gnn_node)number_at(item, 1)};
    json_array_foreach (json_object_get(recording, "seeds"), i, item)
        seeds[g.n_train++] = (gnn_node)json_integer_value(item);
    json_array_foreach (json_object_get(json_object_get(recording, "labels"), "classes"), i, item) {
        labels[g.n_nodes++] = (int32_t)json_integer_value(item);
        g.n_classes = (int32_t)gnn_max(g.n_classes, labels[i] + 1);
    }
    json_array_foreach (json_object_get(recording, "features"), i, item) features[i] = (float)json_number_value(item);
    require(g.n_nodes, "the recording is empty");
    g.dim = (int32_t)((int64_t)i / g.n_nodes);
    g.n_valid = g.n_train;
    folder = gnn_test_folder_create();
    for (; g.label_kind <= GNN_LABELS_REGRESSION; g.label_kind++) {
        const char *kind = gnn_label_kind_name(g.label_kind);
        json_array_foreach (json_object_get(json_object_get(recording, "labels"), kind), i, item)
            targets[i] = recorded_float(item);
        if (g.label_kind)
            g.labels = NULL, g.n_classes = 0, g.targets = targets, g.n_targets = (int32_t)((int64_t)i / g.n_nodes);
        stores[g.label_kind] = gnn_test_join(folder.text, kind);
        gnn_test_store_write(stores[g.label_kind].text, &g);
    }
    return 0;
}

static int remove_store(void **state)
{
    (void)state;
    gnn_test_folder_remove(folder.text);
    return 0;
}

static void expect_values(const char *what, const float *got, const json_t *wanted, size_t n)
{
    assert_int_equal(json_array_size(wanted), n);
    for (size_t i = 0; i < n; i++)
        require(fabs(got[i] - number_at(wanted, i)) <= 1e-6 + 2e-5 * fabs(number_at(wanted, i)),
                "%s[%zu] is %.9g, not %.9g", what, i, got[i], number_at(wanted, i));
}

static void set_weights(gnn_trainer *t, const json_t *expected)
{
    float weights[MAX_VALUES] = {0};
    assert_in_range(t->ranks[0].params.n_floats, 1, MAX_VALUES);
    assert_int_equal(json_object_size(json_object_get(expected, "weights")), t->ranks[0].params.n);
    for (const gnn_param *p = t->ranks[0].params.list; p < t->ranks[0].params.list + t->ranks[0].params.n; p++) {
        const json_t *shape = json_object_get(json_object_get(expected, "shapes"), p->name);
        for (size_t k = 0; k < 3; k++)
            assert_int_equal(p->shape.sizes[k], json_integer_value(json_array_get(shape, k)));
        const json_t *values = json_object_get(json_object_get(expected, "weights"), p->name);
        for (int i = 0; i < p->n_rows * p->width; i++) weights[p->offset + i] = (float)number_at(values, (size_t)i);
    }
    assert_ok(gnn_trainer_set_weights(t, weights, &err));
}

static void expect_gradients(gnn_trainer *t, const json_t *expected)
{
    float grads[MAX_VALUES];
    assert_ok(gnn_device_read(t->ranks[0].device, grads, t->ranks[0].params.grads,
                              (size_t)t->ranks[0].params.n_floats * sizeof(float), &err));
    for (const gnn_param *p = t->ranks[0].params.list; p < t->ranks[0].params.list + t->ranks[0].params.n; p++)
        expect_values(p->name, grads + p->offset, json_object_get(expected, p->name),
                      (size_t)p->n_rows * (size_t)p->width);
}

static gnn_pass_result run_pass(gnn_trainer *t, gnn_part part, int64_t epoch)
{
    gnn_pass pass = gnn_pass_over(&t->data, part, 0, epoch, t->settings.batch_size);
    gnn_pass_result result;
    assert_ok(gnn_trainer_run(t, &pass, "test", &result, &err));
    return result;
}

static void model_matches_pyg(void **state)
{
    const json_t *expected = *state, *value;
    gnn_train_options options = {.devices = device, .gpu_cache = {.set = true, .is_percent = true, .value = 50}};
    const char *name;
    json_object_foreach (json_object_get(expected, "options"), name, value) {
        const gnn_option *option;
        assert_ok(gnn_option_find(gnn_train_option_table, name, strlen(name), &option, &err));
        assert_ok(gnn_option_set(option, json_string_value(value), &options, &err));
    }
    gnn_trainer *t;
    assert_ok(gnn_trainer_open(stores[recorded_kind(expected)].text, &options, NULL, &t, &err));
    set_weights(t, expected);

    gnn_pass_result valid = run_pass(t, GNN_PART_VALID, 0);
    if (t->devices.n == 1)
        expect_values("logits", t->ranks[0].results[0].data, json_object_get(expected, "logits"),
                      (size_t)(valid.n_seeds * t->data.n_classes));
    const json_t *losses = json_object_get(expected, "losses");
    json_t *score = gnn_score_json(&valid.score);
    expect_same_object(score, json_object_get(expected, "score"), 2e-6);
    json_decref(score);
    for (size_t step = 0; step < json_array_size(losses); step++) {
        assert_float_equal(run_pass(t, GNN_PART_TRAIN, (int64_t)step).last_loss, number_at(losses, step), 1e-4);
        if (step == 0) expect_gradients(t, json_object_get(expected, "gradients"));
    }
    gnn_trainer_close(t);
}

static void expect_steady(gnn_label_kind kind, gnn_train_options options)
{
    options.devices = device, options.hidden = 8, options.batch_size = 2, options.host_cache.set = true,
    options.threads = 1;
    gnn_trainer *t;
    assert_ok(gnn_trainer_open(stores[kind].text, &options, NULL, &t, &err));
    int64_t before = 0;
    for (int epoch = 0; epoch < 6; epoch++) {
        if (epoch == 3) before = gnn_allocation_count();
        run_pass(t, GNN_PART_TRAIN, epoch);
        run_pass(t, GNN_PART_VALID, 0);
    }
    assert_int_equal(gnn_allocation_count(), before);
    gnn_trainer_close(t);
}

static void a_steady_run_allocates_nothing(void **state)
{
    (void)state;
    if (strchr(device, ',')) skip();
    expect_steady(GNN_LABELS_CLASSES, (gnn_train_options){.model = "sage"});
    expect_steady(GNN_LABELS_CLASSES, (gnn_train_options){.model = "gcn"});
    expect_steady(GNN_LABELS_CLASSES, (gnn_train_options){.model = "gat"});
    expect_steady(GNN_LABELS_MULTILABEL, (gnn_train_options){.class_weights = "balanced", .clip = {true, 1}});
    expect_steady(GNN_LABELS_REGRESSION, (gnn_train_options){.layer_norm = true, .residual = true});
}

int main(int argc, char **argv)
{
    device = argc > 1 ? argv[1] : "cpu";
    recording = json_load_file(PYG_VALUES, 0, NULL);
    struct CMUnitTest tests[MAX_TESTS] = {cmocka_unit_test(a_steady_run_allocates_nothing)};
    size_t n_cases = json_array_size(json_object_get(recording, "cases")), i;
    if (!n_cases || n_cases >= MAX_TESTS) return 1;
    json_t *item;
    json_array_foreach (json_object_get(recording, "cases"), i, item)
        tests[i + 1] =
            (struct CMUnitTest){json_string_value(json_object_get(item, "name")), model_matches_pyg, NULL, NULL, item};
    int status = _cmocka_run_group_tests("models", tests, n_cases + 1, write_store, remove_store);
    json_decref(recording);
    return status;
}
