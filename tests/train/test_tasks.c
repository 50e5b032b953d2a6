/* Whole runs on each kind of labels. What the labels say is a noisy function of a node's own features. */
#include "base/random.h"
#include "tests/store/fixture.h"
#include "tests/train/recorded.h"
#include "train/trainer.h"

enum { N_NODES = 2400, N_TRAIN = 1800, N_VALID = 300, N_TEST = 300, N_EDGES = 6000, DIM = 6, WIDTH = 2 };

static gnn_error err;
static gnn_test_path folder, store, run;
static json_t *summary;
static float features[N_NODES * DIM], targets[N_NODES * WIDTH];
static int32_t labels[N_NODES];

static double uniform(uint64_t what, int i)
{
    return 2 * gnn_unit(gnn_key_fold(gnn_mix(what), (uint64_t)i)) - 1;
}

static double signal_of(int node, int k)
{
    return features[node * DIM + k] + features[node * DIM + k + 2] + 0.2 * uniform(4, node * WIDTH + k);
}

/* Class 1 is rare. The second target is often missing. */
static void make_labels(gnn_label_kind kind, double shift, double scale)
{
    for (int i = 0; i < N_NODES * DIM; i++) features[i] = (float)uniform(1, i);
    for (int i = 0; i < N_NODES; i++) labels[i] = signal_of(i, 0) + uniform(5, i) > 1.5;
    for (int i = 0; i < N_NODES * WIDTH; i++) {
        double y = signal_of(i / WIDTH, i % WIDTH);
        targets[i] = i % 6 == 1 ? NAN : (float)(kind == GNN_LABELS_MULTILABEL ? y > 0.5 : shift + scale * y);
    }
}

static void write_store(gnn_label_kind kind)
{
    static gnn_test_edge edges[N_EDGES];
    static gnn_node nodes[N_NODES];
    for (int e = 0; e < N_EDGES; e++) edges[e] = (gnn_test_edge){(gnn_node)gnn_below(gnn_mix(e), N_NODES), e % N_NODES};
    for (int i = 0; i < N_NODES; i++) nodes[i] = i;
    gnn_test_graph g = {N_NODES,
                        N_EDGES,
                        edges,
                        false,
                        features,
                        DIM,
                        .train = nodes,
                        .valid = nodes + N_TRAIN,
                        .test = nodes + N_TRAIN + N_VALID,
                        .n_train = N_TRAIN,
                        .n_valid = N_VALID,
                        .n_test = N_TEST,
                        .label_kind = kind,
                        .label_names = (const char *[]){"plain", "r\u00e4re, \"odd\""}};
    if (kind == GNN_LABELS_CLASSES) g.labels = labels, g.n_classes = WIDTH;
    else g.targets = targets, g.n_targets = WIDTH;
    gnn_test_store_write(store.text, &g);
}

static void make_store(gnn_label_kind kind)
{
    make_labels(kind, 0, 1);
    write_store(kind);
}

static gnn_status train(gnn_train_options o)
{
    o.out = run.text, o.force = !o.resume, o.devices = "cpu", o.hidden = 16, o.fanout = "2,2,2";
    if (!o.threads) o.threads = 1;
    json_object_clear(summary);
    return gnn_train(store.text, &o, NULL, summary, &err);
}

static double tested(const char *metric)
{
    const json_t *value = json_object_get(json_object_get(summary, "test"), metric);
    require(json_is_number(value), "the test has no %s", metric);
    return json_number_value(value);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const json_t *tested_class(size_t place)
{
    return json_array_get(json_object_get(summary, "test_classes"), place);
}

static void regression_is_indifferent_to_scale(void **state)
{
    (void)state;
    make_store(GNN_LABELS_REGRESSION);
    assert_ok(train((gnn_train_options){0}));
    double rmse = tested("rmse"), mae = tested("mae");
    assert_true(tested("r2") > 0.7);
    assert_string_equal(text_of(summary, "metric"), "rmse");
    assert_true(json_is_null(json_object_get(summary, "test_classes")));
    static const double shifts[] = {3e9, 0, -1e38}, scales[] = {1e6, 1e-30, 1e38};
    for (size_t i = 0; i < GNN_COUNT_OF(scales); i++) {
        make_labels(GNN_LABELS_REGRESSION, shifts[i], scales[i]);
        write_store(GNN_LABELS_REGRESSION);
        assert_ok(train((gnn_train_options){0}));
        assert_float_equal(tested("rmse") / scales[i] / rmse, 1, 0.02);
        assert_float_equal(tested("mae") / scales[i] / mae, 1, 0.02);
    }
}

static void a_saved_regression_knows_its_units(void **state)
{
    (void)state;
    for (int i = 0; i < N_NODES; i++)
        targets[i * WIDTH] = i >= N_TRAIN ? 1e6f : i % 2 ? 7 : 13, targets[i * WIDTH + 1] = -4;
    write_store(GNN_LABELS_REGRESSION);
    assert_ok(train((gnn_train_options){.max_steps = 1}));
    assert_true(json_is_null(json_object_get(json_object_get(summary, "test"), "r2")));
    gnn_weights_file f = {0};
    assert_ok(gnn_run_read(run.text, GNN_WEIGHTS_FILE, &f, &err));
    const char *kind, *names[WIDTH];
    double shift[WIDTH], scale[WIDTH];
    int n_outputs;
    assert_int_equal(json_unpack(json_object_get(f.about, "task"), "{ss si s[ss] s[ff] s[ff] !}", "kind", &kind,
                                 "outputs", &n_outputs, "names", names, names + 1, "shift", shift, shift + 1, "scale",
                                 scale, scale + 1),
                     0);
    assert_string_equal(kind, "regression");
    assert_string_equal(names[0], "plain");
    assert_true(n_outputs == WIDTH && fabs(shift[0] - 10) < 1e-9 && fabs(scale[0] - 3) < 1e-9 && shift[1] == -4 &&
                scale[1] == 4);
    gnn_weights_close(&f);
}

static void many_labels_are_learnt(void **state)
{
    (void)state;
    make_store(GNN_LABELS_MULTILABEL);
    assert_ok(train((gnn_train_options){.layer_norm = true, .residual = true}));
    assert_string_equal(text_of(summary, "metric"), "auc");
    assert_true(tested("auc") > 0.95 && tested("ap") > 0.85);
    int n_positive = 0;
    for (int i = N_TRAIN + N_VALID; i < N_NODES; i++) n_positive += targets[i * WIDTH] == 1;
    assert_string_equal(text_of(tested_class(0), "name"), "plain");
    assert_int_equal(json_integer_value(json_object_get(tested_class(0), "support")), n_positive);
    assert_ok(train((gnn_train_options){.max_steps = 1, .no_eval = true}));
    assert_true(json_is_null(json_object_get(summary, "test_classes")));
}

static void balancing_finds_a_rare_class(void **state)
{
    (void)state;
    make_store(GNN_LABELS_CLASSES);
    assert_ok(train((gnn_train_options){.epochs = 40, .metric = "auc"}));
    assert_string_equal(text_of(tested_class(1), "name"), "r\u00e4re, \"odd\"");
    double recall = json_number_value(json_object_get(tested_class(1), "recall"));
    assert_ok(train((gnn_train_options){.epochs = 40, .metric = "auc", .class_weights = "balanced"}));
    assert_true(json_number_value(json_object_get(tested_class(1), "recall")) > recall + 0.3);
}

static void a_batch_without_weight_has_no_loss(void **state)
{
    (void)state;
    memset(labels, 0, sizeof labels);
    write_store(GNN_LABELS_CLASSES);
    assert_ok(train((gnn_train_options){.max_steps = 2, .class_weights = "0,1"}));
    assert_true(json_is_real(json_object_get(summary, "loss")) &&
                json_real_value(json_object_get(summary, "loss")) == 0);
}

static void threads_caches_and_resuming_change_no_bit(void **state)
{
    (void)state;
    for (gnn_label_kind kind = GNN_LABELS_CLASSES; kind <= GNN_LABELS_REGRESSION; kind++) {
        make_store(kind);
        gnn_train_options o = {.max_steps = 4,
                               .layer_norm = true,
                               .residual = true,
                               .clip = {true, 0.05},
                               .class_weights = kind == GNN_LABELS_REGRESSION ? NULL : "0.3,7"};
        assert_ok(train(o));
        json_t *first = json_copy(summary);
        o.threads = 3, o.host_cache.set = true, o.max_steps = 3;
        assert_ok(train(o));
        assert_ok(train((gnn_train_options){.resume = true, .max_steps = 4, .threads = 2}));
        static const char *const keys[] = {"weights_hash", "loss", "valid", "test", "test_classes"};
        for (size_t i = 0; i < GNN_COUNT_OF(keys); i++)
            require(json_equal(json_object_get(first, keys[i]), json_object_get(summary, keys[i])), "%s differs",
                    keys[i]);
        json_decref(first);
    }
}

static void a_norm_starts_as_pytorchs_does(void **state)
{
    (void)state;
    make_store(GNN_LABELS_CLASSES);
    gnn_train_options o = {.devices = "cpu", .hidden = 4, .layer_norm = true};
    gnn_trainer *t;
    assert_ok(gnn_trainer_open(store.text, &o, NULL, &t, &err));
    const float *weights = t->ranks[0].params.weights;
    for (const gnn_layer *l = t->model.layers; l < t->model.layers + 2; l++)
        for (int j = 0; j < 4; j++)
            assert_true(weights[l->norm_weight->offset + j] == 1 && weights[l->norm_bias->offset + j] == 0);
    gnn_trainer_close(t);
}

static void an_undefined_metric_picks_nothing(void **state)
{
    (void)state;
    make_labels(GNN_LABELS_MULTILABEL, 0, 1);
    for (int i = N_TRAIN * WIDTH; i < (N_TRAIN + N_VALID) * WIDTH; i++) targets[i] = (float)(i % WIDTH);
    write_store(GNN_LABELS_MULTILABEL);
    assert_fails(train((gnn_train_options){.metric = "ap"}), GNN_EUSAGE, "ap is undefined");
    assert_ok(train((gnn_train_options){.max_steps = 1}));
    assert_string_equal(text_of(summary, "metric"), "logloss");
    assert_true(json_is_null(json_object_get(json_object_get(summary, "valid"), "auc")));
}

static void options_must_suit_the_labels(void **state)
{
    (void)state;
    make_store(GNN_LABELS_REGRESSION);
    assert_fails(train((gnn_train_options){.metric = "auc"}), GNN_EUSAGE, "rmse|mae|r2,");
    assert_fails(train((gnn_train_options){.class_weights = "balanced"}), GNN_EUSAGE, "does not apply");
    assert_fails(train((gnn_train_options){.clip.set = true}), GNN_EUSAGE, "above 0");
    make_store(GNN_LABELS_CLASSES);
    assert_fails(train((gnn_train_options){.metric = "micro_f1"}), GNN_EUSAGE, "accuracy|logloss|auc|ap|f1,");
    static const char *const malformed[] = {"", "1,", ",1", "1;2", "1,-2", "1,nan", "inf,1", "1,1e-60", "even"};
    for (size_t i = 0; i < GNN_COUNT_OF(malformed); i++)
        assert_fails(train((gnn_train_options){.class_weights = malformed[i]}), GNN_EUSAGE, "expected balanced");
    assert_fails(train((gnn_train_options){.class_weights = "1"}), GNN_EUSAGE, "2 classes, but got 1");
    assert_fails(train((gnn_train_options){.class_weights = "1,2,3"}), GNN_EUSAGE, "2 classes, but got 3");
    assert_fails(train((gnn_train_options){.class_weights = "0,0"}), GNN_EUSAGE, "above 0");
}

static void a_split_needs_valid_labels(void **state)
{
    (void)state;
    static const float rows[][WIDTH] = {{NAN, NAN}, {0, 0.5f}, {1, INFINITY}};
    make_labels(GNN_LABELS_MULTILABEL, 0, 1);
    for (size_t i = 0; i < GNN_COUNT_OF(rows); i++) {
        memcpy(targets + N_TRAIN * WIDTH, rows[i], sizeof rows[i]);
        write_store(isinf(rows[i][1]) ? GNN_LABELS_REGRESSION : GNN_LABELS_MULTILABEL);
        assert_fails(train((gnn_train_options){0}), GNN_EINPUT, "valid split has no label");
    }
}

static int set_up(void **state)
{
    (void)state;
    folder = gnn_test_folder_create();
    store = gnn_test_join(folder.text, "store"), run = gnn_test_join(folder.text, "run");
    summary = json_object();
    return 0;
}

static int clean_up(void **state)
{
    (void)state;
    json_decref(summary);
    gnn_test_folder_remove(folder.text);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regression_is_indifferent_to_scale),
        cmocka_unit_test(a_saved_regression_knows_its_units),
        cmocka_unit_test(many_labels_are_learnt),
        cmocka_unit_test(balancing_finds_a_rare_class),
        cmocka_unit_test(a_batch_without_weight_has_no_loss),
        cmocka_unit_test(threads_caches_and_resuming_change_no_bit),
        cmocka_unit_test(a_norm_starts_as_pytorchs_does),
        cmocka_unit_test(an_undefined_metric_picks_nothing),
        cmocka_unit_test(options_must_suit_the_labels),
        cmocka_unit_test(a_split_needs_valid_labels),
    };
    return cmocka_run_group_tests(tests, set_up, clean_up) != 0;
}
