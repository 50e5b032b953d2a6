/* Any devices compute what one CPU rank does: test_ranks DEVICES [OPTION VALUE]... The options are gnn-train's,
 * and "store" for one in place of the built-in graph. Gradients are compared, since Adam
 * would hide a wrong scale. */
#include <stdio.h>

#include "tests/check.h"
#include "tests/store/fixture.h"
#include "train/trainer.h"

enum {
    N_NODES = 200,
    N_EDGES = 1200,
    DIM = 12,
    N_CLASSES = 4,
    N_TRAIN = 61,
    N_LONELY = 10,
    N_STEPS = 10,
    MAX_FLOATS = 1 << 14
};

static gnn_error err;
static gnn_train_options asked;
static const char *other_store;
static gnn_test_path folder, store;

/* The last nodes have no edges, and are the validation split: their frontier is empty. */
static int write_store(void **state)
{
    (void)state;
    gnn_test_edge edges[N_EDGES];
    float features[N_NODES * DIM];
    int32_t labels[N_NODES];
    gnn_node train[N_TRAIN], lonely[N_LONELY];
    for (uint64_t e = 0; e < N_EDGES; e++) {
        uint64_t most = 1 + gnn_below(gnn_mix(3 * e), N_NODES - N_LONELY);
        edges[e] = (gnn_test_edge){(gnn_node)gnn_below(gnn_mix(3 * e + 1), most),
                                   (gnn_node)gnn_below(gnn_mix(3 * e + 2), N_NODES - N_LONELY)};
    }
    for (int i = 0; i < N_NODES * DIM; i++) features[i] = (float)gnn_unit(gnn_mix(7777 + i)) - 0.5f;
    for (int i = 0; i < N_NODES; i++) labels[i] = i % N_CLASSES;
    for (int i = 0; i < N_TRAIN; i++) train[i] = 3 * i + 16;
    for (int i = 0; i < N_LONELY; i++) lonely[i] = N_NODES - N_LONELY + i;
    folder = gnn_test_folder_create();
    store = gnn_test_join(folder.text, "store");
    gnn_test_store_write(store.text,
                         &(gnn_test_graph){N_NODES, N_EDGES, edges, false, features, DIM, labels, N_CLASSES, train,
                                           .n_train = N_TRAIN, .valid = lonely, .n_valid = N_LONELY});
    return 0;
}

static int remove_store(void **state)
{
    (void)state;
    gnn_test_folder_remove(folder.text);
    return 0;
}

static gnn_pass_result run_pass(gnn_trainer *t, gnn_part part, int64_t epoch, int64_t max_steps)
{
    gnn_pass pass = gnn_pass_over(&t->data, part, 0, epoch, t->settings.batch_size);
    pass.n_batches = gnn_min(pass.n_batches, max_steps);
    gnn_pass_result result;
    assert_ok(gnn_trainer_run(t, &pass, "test", &result, &err));
    return result;
}

typedef struct outcome {
    float grads[MAX_FLOATS];
    double losses[N_STEPS];
    int n_losses;
    gnn_score valid;
} outcome;

static void keep_loss(void *context, const json_t *event)
{
    outcome *o = context;
    o->losses[o->n_losses++] = json_number_value(json_object_get(event, "loss"));
}

/* Fetches an array that must have the same bits on every rank. */
static void read_alike(gnn_trainer *t, bool grads, float *out)
{
    size_t bytes = (size_t)t->ranks[0].params.n_floats * sizeof(float);
    assert_in_range(bytes, 1, MAX_FLOATS * sizeof(float));
    for (int r = 0; r < t->devices.n; r++) {
        float other[MAX_FLOATS];
        const gnn_params *p = &t->ranks[r].params;
        assert_ok(gnn_device_read(p->device, r ? other : out, grads ? p->grads : p->weights, bytes, &err));
        if (r) assert_memory_equal(out, other, bytes);
    }
}

static void train(gnn_train_options options, const char *model, int64_t batch_size, outcome *o)
{
    options.model = model, options.batch_size = batch_size;
    options.hidden = 8, options.fanout = "3,2,2", options.log_every = 1,
    options.lr = (gnn_real){.set = true, .value = 0.02};
    if (!options.memory.set) options.host_cache = (gnn_size){.set = true, .is_percent = true, .value = 30};
    if (!strcmp(model, "gat"))
        options.input_dropout = options.attention_dropout = (gnn_real){.set = true, .value = 0.25};
    gnn_observer observer = {.context = o, .event = keep_loss};
    gnn_trainer *t;
    assert_ok(gnn_trainer_open(other_store ? other_store : store.text, &options, &observer, &t, &err));
    run_pass(t, GNN_PART_TRAIN, 0, 1);
    read_alike(t, true, o->grads);
    for (int epoch = 1; t->n_steps < N_STEPS; epoch++) run_pass(t, GNN_PART_TRAIN, epoch, N_STEPS - t->n_steps);
    o->valid = run_pass(t, GNN_PART_VALID, 0, N_LONELY).score;
    read_alike(t, false, (float[MAX_FLOATS]){0});
    gnn_trainer_close(t);
}

static void expect_agreement(const char *model, int64_t batch_size)
{
    outcome alone = {0}, together = {0};
    train((gnn_train_options){.devices = "cpu"}, model, batch_size, &alone);
    train(asked, model, batch_size, &together);
    double norm = 0, distance = 0;
    for (int i = 0; i < MAX_FLOATS; i++) {
        norm = hypot(norm, alone.grads[i]);
        distance = hypot(distance, together.grads[i] - alone.grads[i]);
    }
    /* Half of the promised 1e-5, so that any two sets of devices keep the promise between them. */
    require(norm > 1e-3 && distance <= 5e-6 * norm, "the gradients differ by %g of their norm", distance / norm);
    assert_int_equal(together.n_losses, N_STEPS);
    for (int i = 0; i < N_STEPS; i++) assert_float_equal(together.losses[i], alone.losses[i], 5e-4);
    assert_int_equal(together.valid.n, alone.valid.n);
    assert_float_equal(together.valid.log_loss / alone.valid.n, alone.valid.log_loss / alone.valid.n, 5e-4);
}

/* 61 seeds leave a last batch of one, so shares are uneven, and then empty. */
static void follows_one_cpu(void **state)
{
    expect_agreement(*state, 15);
}

static void with_fewer_seeds_than_devices(void **state)
{
    (void)state;
    expect_agreement("sage", 1);
}

static void each_seed_is_in_one_share_of_an_epoch(void **state)
{
    (void)state;
    enum { N_SEEDS = 4097 };
    static gnn_node nodes[N_SEEDS];
    for (int i = 0; i < N_SEEDS; i++) nodes[i] = i;
    gnn_data d = {.splits = {{.n = N_SEEDS, .nodes = {nodes, sizeof nodes}, .labels = {nodes, sizeof nodes}}}};
    gnn_pass pass = gnn_pass_over(&d, GNN_PART_TRAIN, 3, 1, 1024);
    gnn_sample sample = {0};
    for (int n_shares = 1; n_shares <= GNN_MAX_DEVICES; n_shares++) {
        int uses[N_SEEDS] = {0};
        for (int k = 0; k < pass.n_batches * n_shares; k++) {
            gnn_request r;
            assert_ok(gnn_pass_request(&pass, k / n_shares, k % n_shares, n_shares, NULL, &sample, &r, &err));
            assert_in_range(r.n_seeds - gnn_pass_seeds(&pass, k / n_shares) / n_shares, 0, 1);
            for (int i = 0; i < r.n_seeds; i++) uses[r.seeds[i]]++;
        }
        for (int i = 0; i < N_SEEDS; i++) assert_int_equal(uses[i], 1);
    }
    gnn_sample_free(&sample);
}

int main(int argc, char **argv)
{
    asked.devices = argc > 1 ? argv[1] : "cpu,cpu";
    for (int i = 2; i + 1 < argc; i += 2) {
        const gnn_option *option;
        if (!strcmp(argv[i], "store")) other_store = argv[i + 1];
        else if (gnn_option_find(gnn_train_option_table, argv[i], strlen(argv[i]), &option, &err) ||
                 gnn_option_set(option, argv[i + 1], &asked, &err))
            return fprintf(stderr, "%s\n", err.message), 2;
    }
    if (strstr(asked.devices, "cuda") && !gnn_gpu_count()) return puts("no GPU"), getenv("GNN_REQUIRE_GPU") ? 1 : 77;
    const struct CMUnitTest tests[] = {
        {"sage", follows_one_cpu, NULL, NULL, "sage"},
        {"gcn", follows_one_cpu, NULL, NULL, "gcn"},
        {"gat", follows_one_cpu, NULL, NULL, "gat"},
        cmocka_unit_test(with_fewer_seeds_than_devices),
        cmocka_unit_test(each_seed_is_in_one_share_of_an_epoch),
    };
    if (other_store) cmocka_set_test_filter("sage");
    return cmocka_run_group_tests(tests, write_store, remove_store);
}
