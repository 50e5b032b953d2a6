/* A whole training step of three-layer GraphSAGE on one device: test_step cpu|cuda:N. */
#include <stdio.h>

#include "tests/check.h"
#include "tests/nn/cases.h"
#include "train/models/model.h"

enum { N_LAYERS = 3, N_FEATURES = 8, HIDDEN = 16, N_CLASSES = 5, MOST_LAUNCHES = 35 };

/* Rows enough that the loss and every bias's gradient are summed in parts. */
static const test_case full[N_LAYERS] = {{.n_src = 2300, .n_dst = 2200, .max_degree = 3},
                                         {.n_src = 2200, .n_dst = 2100, .max_degree = 3},
                                         {.n_src = 2100, .n_dst = 2048, .max_degree = 3}};

static gnn_device *device;
static gnn_error err;
static gnn_params params;
static gnn_model model;
static gnn_tape *tape;
static gnn_buffer buffers[128];
static size_t n_buffers;

/* An empty array is NULL, so that any use of it shows. */
static void *place(const void *words, int32_t n)
{
    if (!n) return NULL;
    require(n_buffers < GNN_COUNT_OF(buffers), "too many buffers");
    gnn_buffer *b = &buffers[n_buffers++];
    assert_ok(device->backend->alloc(device, GNN_DEVICE_MEMORY, (size_t)n * 4, b, &err));
    assert_ok(gnn_device_write(device, b->data, words, b->capacity, &err));
    return b->data;
}

typedef struct step {
    gnn_block blocks[N_LAYERS];
    gnn_tensor features;
    const int32_t *labels;
} step;

static step make_step(const test_case *layers)
{
    step s = {.features = {.n_rows = layers[0].n_src, .width = N_FEATURES}};
    for (int l = 0; l < N_LAYERS; l++) s.blocks[l] = *place_block(make_block(&layers[l]), place);
    int32_t n_values = s.features.n_rows * N_FEATURES, n_seeds = layers[N_LAYERS - 1].n_dst;
    float *values = case_memory((size_t)n_values, sizeof *values);
    int32_t *labels = case_memory((size_t)n_seeds, sizeof *labels);
    for (int32_t i = 0; i < n_values; i++) values[i] = (float)gnn_unit(gnn_mix((uint64_t)i));
    for (int32_t i = 0; i < n_seeds; i++) labels[i] = i % N_CLASSES;
    s.features.data = place(values, n_values);
    s.labels = place(labels, n_seeds);
    return s;
}

static gnn_var queue_gradients(const step *s)
{
    gnn_tape_reset(tape);
    gnn_var logits = gnn_tape_input(tape, s->features);
    for (int l = 0; l < model.config.n_layers; l++)
        logits = gnn_model_layer(&model, tape, l, &s->blocks[l], logits, &(gnn_key){7});
    gnn_var loss = gnn_cross_entropy(tape, logits, s->labels, NULL, 1.0f / 2048);
    gnn_tape_backward(tape, loss);
    assert_ok(gnn_tape_status(tape, &err));
    return loss;
}

static const float *fetch(const float *values, int64_t n)
{
    float *copy = case_memory((size_t)n, sizeof *copy);
    assert_ok(gnn_device_read(device, copy, values, (size_t)n * sizeof *copy, &err));
    return copy;
}

static bool has_gradient(const gnn_param *p)
{
    int64_t n = (int64_t)p->n_rows * p->width;
    const float *grads = fetch(params.grads + p->offset, n);
    bool any = false;
    for (int64_t i = 0; i < n; i++) any |= grads[i] != 0;
    return any;
}

static void a_step_takes_few_launches(void **state)
{
    (void)state;
    if (device->backend->is_host) skip();
    step s = make_step(full);
    int64_t before = gnn_device_count(device, GNN_LAUNCHES);
    queue_gradients(&s);
    assert_ok(gnn_params_update(&params, 0.01, 0, &err));
    int64_t n_launches = gnn_device_count(device, GNN_LAUNCHES) - before;
    print_message("%d launches\n", (int)n_launches);
    assert_in_range(n_launches, 1, MOST_LAUNCHES);
}

static void a_repeated_step_gives_the_same_bits(void **state)
{
    (void)state;
    test_case layers[N_LAYERS];
    for (int l = 0; l < N_LAYERS; l++) layers[l] = full[l], layers[l].hub_degree = 500, layers[l].n_hubs = 2;
    step s = make_step(layers);
    const float *grads[2], *losses[2];
    for (int i = 0; i < 2; i++) {
        losses[i] = fetch(gnn_tape_value(tape, queue_gradients(&s))->data, 1);
        grads[i] = fetch(params.grads, params.n_floats);
    }
    assert_true(*losses[0] > 0 && *losses[0] == *losses[1]);
    assert_memory_equal(grads[0], grads[1], (size_t)params.n_floats * sizeof(float));
}

/* As on a rank that gets no seeds, whose gradients still go into the sum over ranks. */
static void no_seeds_give_zero_gradients(void **state)
{
    (void)state;
    static const test_case empty[][N_LAYERS] = {
        {{.n_src = 0}, {.n_src = 0}, {.n_src = 0}},
        {{.n_src = 9}, {.n_src = 0}, {.n_src = 0}},
        {{.n_src = 9, .n_dst = 6, .max_degree = 2}, {.n_src = 6, .n_dst = 3}, {.n_src = 3}},
    };
    step before = make_step(full);
    for (size_t i = 0; i < GNN_COUNT_OF(empty); i++) {
        queue_gradients(&before);
        for (int k = 0; k < params.n; k++) assert_true(has_gradient(&params.list[k]));
        step s = make_step(empty[i]);
        assert_true(*fetch(gnn_tape_value(tape, queue_gradients(&s))->data, 1) == 0);
        for (int k = 0; k < params.n; k++)
            require(!has_gradient(&params.list[k]), "case %zu leaves a gradient in %s", i, params.list[k].name);
    }
}

static int set_up(void **state)
{
    (void)state;
    gnn_model_config config = {&gnn_sage, N_LAYERS, N_FEATURES, HIDDEN, N_CLASSES, 1, GNN_RELU, .dropout = 0.5};
    params = (gnn_params){.device = device};
    gnn_model_declare(&model, &config, &params);
    return gnn_params_place(&params, 1, &err) || gnn_tape_create(&params, &tape, &err);
}

static int clean_up(void **state)
{
    (void)state;
    gnn_tape_destroy(tape);
    gnn_params_release(&params);
    while (n_buffers) device->backend->release(device, GNN_DEVICE_MEMORY, &buffers[--n_buffers]);
    release_case_memory();
    return 0;
}

int main(int argc, char **argv)
{
    if (gnn_device_open(argc > 1 ? argv[1] : "cpu", 2, &device, &err)) {
        printf("%s\n", err.message);
        return getenv("GNN_REQUIRE_GPU") ? 1 : 77;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_step_takes_few_launches, set_up, clean_up),
        cmocka_unit_test_setup_teardown(a_repeated_step_gives_the_same_bits, set_up, clean_up),
        cmocka_unit_test_setup_teardown(no_seeds_give_zero_gradients, set_up, clean_up),
    };
    int status = cmocka_run_group_tests(tests, NULL, NULL) != 0;
    gnn_device_close(device);
    return status;
}
