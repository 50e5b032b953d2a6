/* Holds one back end to the op table: test_conformance cpu|cuda:N [OP, or a pattern with *]. Every op runs on every
 * case. Its output must match the double-precision reference, and its gradients the reference's finite differences,
 * whether they are written or added. Outputs start as NaN and lie between guard bytes.
 *
 * The finite differences are costly and the same for every back end. So `test_conformance record` saves them to the
 * file that GNN_SLOPES names, and a run with that variable reads them from there. */
#include <stdio.h>

#include "nn/device.h"
#include "nn/reference.h"
#include "tests/check.h"
#include "tests/nn/cases.h"

enum { GUARD_BYTES = 256, GUARD = 0xA5, N_DIRECTIONS = 2, N_ELEMENTS = 6, N_PROBES = N_DIRECTIONS + N_ELEMENTS };
enum { HAS_FORWARD_ONLY, HAS_BACKWARD };
static const double STEP = 1e-7; /* small beside the 2^-15 that the inputs keep from any kink */
static const double tolerances[GNN_OP_COUNT] = {
#define GNN_OP(name, gradient, tolerance) tolerance,
#include "nn/ops.def"
#undef GNN_OP
};
static const bool has_gradient[GNN_OP_COUNT] = {
#define GNN_OP(name, gradient, tolerance) HAS_##gradient,
#include "nn/ops.def"
#undef GNN_OP
};

static gnn_device *device; /* null while recording */
static FILE *recording;
static gnn_error err;
static char context[128];
static gnn_buffer buffers[64];
static size_t n_buffers;
static gnn_key last_draw;
static size_t shift_bytes; /* of each tensor, from its aligned place */

static size_t size_of(const gnn_tensor *t)
{
    return (size_t)t->n_rows * (size_t)t->width;
}

/* The draws follow from the context alone, so a new example changes no other's inputs. */
static void restart_draws(void)
{
    last_draw = 0;
    for (const char *c = context; *c; c++) last_draw = gnn_key_fold(last_draw, (unsigned char)*c);
}

/* Odd multiples of spread / 128, which f16 and bf16 hold exactly when spread is 1. */
static double *random_values(size_t n, double spread)
{
    double *values = case_memory(n, sizeof *values);
    for (size_t i = 0; i < n; i++) values[i] = spread * ((double)gnn_below(gnn_mix(++last_draw), 128) * 2 - 127) / 128;
    return values;
}

/* Copies host bytes to an allocation of their own, with `lead` bytes of guard before them and `tail` after. */
static void *place(const void *host, size_t bytes, size_t lead, size_t tail)
{
    if (!host) return NULL;
    size_t total = lead + bytes + tail;
    char *image = memset(case_memory(total + 1, 1), GUARD, total);
    memcpy(image + lead, host, bytes);
    require(n_buffers < GNN_COUNT_OF(buffers), "too many buffers");
    gnn_buffer *b = &buffers[n_buffers++];
    assert_ok(device->backend->alloc(device, GNN_DEVICE_MEMORY, total ? total : 1, b, &err));
    assert_ok(gnn_device_write(device, b->data, image, total, &err));
    return (char *)b->data + lead;
}

static void *place_words(const void *host, int32_t n)
{
    return place(host, (size_t)n * 4, 0, 0);
}

static float *as_floats(const double *values, size_t n)
{
    float *floats = case_memory(n, sizeof *floats);
    for (size_t i = 0; i < n; i++) floats[i] = values ? (float)values[i] : NAN;
    return floats;
}

/* A tensor that a kernel writes. It starts as `values`, or as NaN. */
static float *place_guarded(const double *values, size_t n)
{
    return place(as_floats(values, n), n * sizeof(float), GUARD_BYTES + shift_bytes, GUARD_BYTES);
}

static const float *fetch_guarded(const float *data, size_t n)
{
    size_t bytes = n * sizeof(float);
    unsigned char *image = case_memory(bytes + 2 * GUARD_BYTES, 1);
    assert_ok(gnn_device_read(device, image, (const char *)data - GUARD_BYTES, bytes + 2 * GUARD_BYTES, &err));
    for (size_t i = 0; i < GUARD_BYTES; i++)
        require(image[i] == GUARD && image[GUARD_BYTES + bytes + i] == GUARD, "%s: wrote out of bounds", context);
    return (const float *)(image + GUARD_BYTES);
}

static void encode(char *to, gnn_dtype dtype, float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    uint16_t half =
        (uint16_t)(dtype == GNN_BF16 ? bits >> 16 : (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - (112u << 23)) >> 13);
    if (dtype == GNN_F32) memcpy(to, &x, sizeof x);
    else memcpy(to, &half, sizeof half);
}

/* Rows in reverse order; in some cases, one element off their natural alignment. */
static const void *const *place_scattered(const gnn_tensor *t, const double *values)
{
    size_t element = gnn_dtype_bytes(t->dtype), row_bytes = element * (size_t)t->width, n = (size_t)t->n_rows;
    char *image = case_memory(n, row_bytes);
    for (size_t i = 0; i < size_of(t); i++)
        encode(image + (n - 1 - i / (size_t)t->width) * row_bytes + i % (size_t)t->width * element, t->dtype,
               (float)values[i]);
    const char *base = place(image, n * row_bytes, t->n_rows % 4 ? element : 0, 0);
    const void **rows = case_memory(n, sizeof *rows);
    for (size_t i = 0; i < n; i++) rows[i] = base + (n - 1 - i) * row_bytes;
    return place(rows, n * sizeof *rows, 0, 0);
}

static gnn_call place_call(const example *x, double *const *in)
{
    gnn_call c = x->call;
    c.args.block = place_block(x->call.args.block, place_words);
    c.args.nodes = place_words(x->call.args.nodes, c.in[0].n_rows);
    c.args.labels = place_words(x->call.args.labels, c.in[0].n_rows);
    c.args.targets = place_words(x->call.args.targets, c.in[0].n_rows * c.in[0].width);
    c.args.class_weights = place_words(x->call.args.class_weights, c.in[0].width);
    c.args.ages = place_words(x->call.args.ages, c.args.block->n_edges);
    c.args.edge_rows = place_words(x->call.args.edge_rows, c.args.block->n_edges);
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        size_t n = size_of(&c.in[i]);
        if (i == 0 && x->scattered) c.in[i].rows = place_scattered(&c.in[i], in[i]);
        else if (in[i]) c.in[i].data = place(as_floats(in[i], n), n * sizeof(float), shift_bytes, 0);
    }
    c.out.data = place_guarded(NULL, size_of(&c.out));
    c.saved.data = place_guarded(NULL, size_of(&c.saved));
    return c;
}

static void release_buffers(void)
{
    while (n_buffers) device->backend->release(device, GNN_DEVICE_MEMORY, &buffers[--n_buffers]);
}

static double largest(const double *values, size_t n)
{
    double most = 0;
    for (size_t i = 0; i < n; i++) most = fmax(most, fabs(values[i]));
    return most;
}

static void expect_close(const char *what, const float *got, const double *wanted, size_t n, double tolerance)
{
    double allowed = tolerance * fmax(largest(wanted, n), 1e-3);
    for (size_t i = 0; i < n; i++)
        require(fabs(got[i] - wanted[i]) <= allowed, "%s: %s[%zu] is %.9g, not %.9g", context, what, i, got[i],
                wanted[i]);
}

/* Everything about one example that lives on the host. */
typedef struct trial {
    example x;
    double *in[GNN_MAX_INPUTS], *out, *grad_out;
    double *nudged, *nudged_out;
    double *directions[GNN_MAX_INPUTS][N_PROBES], slopes[GNN_MAX_INPUTS][N_PROBES];
} trial;

static bool takes_gradient(const trial *t, int i)
{
    return has_gradient[t->x.call.op] && t->in[i] && !t->x.no_grad[i];
}

/* The slope of grad_out . out as input i moves along `direction`. */
static double finite_difference(const trial *t, int i, const double *direction)
{
    double *in[GNN_MAX_INPUTS], slope = 0, step = t->x.steps[i] ? t->x.steps[i] : STEP;
    memcpy(in, t->in, sizeof in);
    in[i] = t->nudged;
    for (int sign = -1; sign <= 1; sign += 2) {
        for (size_t k = 0; k < size_of(&t->x.call.in[i]); k++) in[i][k] = t->in[i][k] + sign * step * direction[k];
        gnn_reference(&t->x.call, in, t->nudged_out);
        for (size_t k = 0; k < size_of(&t->x.call.out); k++)
            slope += sign * t->grad_out[k] * (t->nudged_out[k] - t->out[k]) / (2 * step);
    }
    return slope;
}

/* A record's key follows from the draws so far, and so names the example and its inputs. */
static double slope_along(const trial *t, int i, int probe, const double *direction)
{
    struct {
        gnn_key key;
        double slope;
    } record;
    gnn_key key = gnn_key_fold(gnn_key_fold(last_draw, (uint64_t)i), (uint64_t)probe);
    if (recording && device) {
        do require(fread(&record, sizeof record, 1, recording), "%s: GNN_SLOPES lacks probe %d", context, probe);
        while (record.key != key);
        return record.slope;
    }
    record.key = key, record.slope = finite_difference(t, i, direction);
    if (recording) require(fwrite(&record, sizeof record, 1, recording), "cannot write GNN_SLOPES");
    return record.slope;
}

/* Dense directions involve every element; single elements, the first and last among them, give a sharper bound. */
static void take_probes(trial *t, int i)
{
    size_t n = size_of(&t->x.call.in[i]);
    t->nudged = case_memory(n, sizeof(double));
    for (int probe = 0; n && probe < N_PROBES; probe++) {
        double *direction = probe < N_DIRECTIONS ? random_values(n, 1) : case_memory(n, sizeof(double));
        if (probe >= N_DIRECTIONS) direction[(n - 1) * (size_t)(probe - N_DIRECTIONS) / (N_ELEMENTS - 1)] = 1;
        t->directions[i][probe] = direction;
        t->slopes[i][probe] = slope_along(t, i, probe, direction);
    }
}

static void expect_gradient(const trial *t, int i, const float *grad)
{
    size_t n = size_of(&t->x.call.in[i]);
    double most = 1e-2 * t->x.spread;
    for (size_t k = 0; k < n; k++) most = fmax(most, fabsf(grad[k]));
    for (int probe = 0; n && probe < N_PROBES; probe++) {
        const double *direction = t->directions[i][probe];
        double got = 0, length = 0, wanted = t->slopes[i][probe];
        for (size_t k = 0; k < n; k++) got += grad[k] * direction[k], length += direction[k] * direction[k];
        require(fabs(got - wanted) <= 10 * tolerances[t->x.call.op] * most * sqrt(length),
                "%s: the gradient of input %d gives %.9g on probe %d, not %.9g", context, i, got, probe, wanted);
    }
}

/* Runs both kernels, the gradients starting as `start` if that is given and being overwritten if not. */
static void run(const trial *t, double *const *start, const float **grads)
{
    gnn_call c = place_call(&t->x, t->in);
    assert_ok(device->backend->forward[c.op](device, &c, &err));
    expect_close("out", fetch_guarded(c.out.data, size_of(&c.out)), t->out, size_of(&c.out), tolerances[c.op]);

    bool any = false;
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        if (!takes_gradient(t, i)) continue;
        c.grad_in[i] = place_guarded(start ? start[i] : NULL, size_of(&c.in[i]));
        c.add[i] = start != NULL;
        any = true;
    }
    c.grad_out = place_guarded(t->grad_out, size_of(&c.out));
    if (any) assert_ok(device->backend->backward[c.op](device, &c, &err));
    for (int i = 0; i < GNN_MAX_INPUTS; i++)
        grads[i] = c.grad_in[i] ? fetch_guarded(c.grad_in[i], size_of(&c.in[i])) : NULL;
    fetch_guarded(c.grad_out, size_of(&c.out));
    fetch_guarded(c.saved.data, size_of(&c.saved));
    release_buffers();
}

static void draw_inputs(trial *t)
{
    const gnn_call *c = &t->x.call;
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        if (!c->in[i].width) continue;
        t->in[i] = random_values(size_of(&c->in[i]), t->x.spread * (i ? 1 : t->x.stretch));
        for (size_t k = 0; t->x.positive[i] && k < size_of(&c->in[i]); k++) t->in[i][k] = fabs(t->in[i][k]);
        /* Keep every sum off the kink at 0, where a slope is undefined, by a term that no other can cancel. */
        bool is_last = i == (c->op == GNN_OP_linear          ? 4
                             : c->op == GNN_OP_attend        ? 2
                             : c->op == GNN_OP_attend_rows   ? 2
                             : c->op == GNN_OP_attend_events ? 0
                                                             : 1);
        for (size_t k = 0; is_last && k < size_of(&c->in[i]); k++) t->in[i][k] += t->x.spread * 0x1p-15;
    }
    if (c->args.normalize && c->in[0].n_rows && c->in[0].dtype != GNN_F16)
        memset(t->in[0], 0, (size_t)c->in[0].width * sizeof(double));
}

static void check_example(trial *t)
{
    gnn_call *c = &t->x.call;
    require(gnn_op_shape(c), "%s: refused by the shape rule", context);
    draw_inputs(t);
    t->out = case_memory(size_of(&c->out), sizeof(double));
    t->nudged_out = case_memory(size_of(&c->out), sizeof(double));
    t->grad_out = random_values(size_of(&c->out), 1);
    gnn_reference(c, t->in, t->out);

    const float *written[GNN_MAX_INPUTS], *added[GNN_MAX_INPUTS];
    double *start[GNN_MAX_INPUTS];
    for (int i = 0; i < GNN_MAX_INPUTS; i++) start[i] = random_values(size_of(&c->in[i]), 1);
    for (int i = 0; i < GNN_MAX_INPUTS; i++)
        if (takes_gradient(t, i)) take_probes(t, i);
    if (!device) return;
    run(t, NULL, written);
    run(t, start, added);
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        if (!written[i]) continue;
        expect_gradient(t, i, written[i]);
        for (size_t k = 0; k < size_of(&c->in[i]); k++) start[i][k] += written[i][k];
        expect_close("the added gradient", added[i], start[i], size_of(&c->in[i]), tolerances[c->op]);
    }
}

static void op_matches_its_reference(void **state)
{
    gnn_op op = *(gnn_op *)*state;
    if (recording && device) rewind(recording); /* Another op's failure may have left it anywhere. */
    for (int k = 0; k < n_test_cases; k++)
        for (int variant = 0, more = 1; more; variant++) {
            trial t = {0};
            shift_bytes = test_cases[k].misaligned ? sizeof(float) : 0;
            snprintf(context, sizeof context, "%s, %s, variant %d", gnn_op_name(op), test_cases[k].name, variant);
            more = make_example(op, &test_cases[k], make_block(&test_cases[k]), variant, &t.x);
            restart_draws();
            if (more) check_example(&t);
            release_case_memory();
        }
}

static void check_optimizer(bool is_adagrad)
{
    enum { N = 25003, N_RELATIVE = 131 };
    const double rate = 0.01, decay = 0.1;
    snprintf(context, sizeof context, is_adagrad ? "adagrad" : "adam");
    restart_draws();
    double *weights = random_values(N, 1), *mean = case_memory(N, sizeof(double)),
           *square = case_memory(N, sizeof(double));
    gnn_adam_step step = {N,
                          place_guarded(weights, N),
                          place_guarded(mean, N),
                          place_guarded(square, N),
                          NULL,
                          (float)decay,
                          0,
                          0,
                          N_RELATIVE,
                          is_adagrad};
    for (int t = 1; t <= 3; t++) {
        const double *grads = random_values(N, 1);
        step.grads = place_guarded(grads, N);
        gnn_adam_schedule(&step, rate, t);
        assert_ok(device->backend->adam(device, &step, &err));
        for (size_t i = 0; i < N; i++) {
            double g = grads[i] + decay * weights[i];
            mean[i] = 0.9 * mean[i] + 0.1 * g;
            square[i] = is_adagrad ? square[i] + g * g : 0.999 * square[i] + 0.001 * g * g;
            double size = i < N_RELATIVE ? fabs(weights[i]) : 1;
            if (is_adagrad) weights[i] -= size * rate * g / (sqrt(square[i]) + 1e-10);
            else
                weights[i] -=
                    size * rate * mean[i] / (1 - pow(0.9, t)) / (sqrt(square[i] / (1 - pow(0.999, t))) + 1e-8);
        }
        expect_close("weights", fetch_guarded(step.weights, N), weights, N, 1e-6);
    }
}

static void optimizers_match_their_papers(void **state)
{
    (void)state;
    check_optimizer(false);
    check_optimizer(true);
}

static int clean_up(void **state)
{
    (void)state;
    release_buffers();
    release_case_memory();
    return 0;
}

/* cmocka passes over an empty entry. */
static int test_ops(void)
{
    gnn_op ops[GNN_OP_COUNT];
    struct CMUnitTest tests[GNN_OP_COUNT + 1] = {0};
    for (gnn_op op = 0; op < GNN_OP_COUNT; op++) {
        ops[op] = op;
        tests[op] = (struct CMUnitTest){gnn_op_name(op), op_matches_its_reference, NULL, clean_up, &ops[op]};
    }
    if (device)
        tests[GNN_OP_COUNT] = (struct CMUnitTest)cmocka_unit_test_teardown(optimizers_match_their_papers, clean_up);
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

static int test_device(const char *name)
{
    if (gnn_device_open(name, 3, &device, &err)) {
        printf("%s\n", err.message);
        return getenv("GNN_REQUIRE_GPU") ? 1 : 77;
    }
    printf("Testing %s\n", device->name);
    const char *isa = getenv("GNN_CPU_ISA");
    int status = !isa || !device->backend->is_host || strstr(device->name, isa) ? test_ops() : 77;
    gnn_device_close(device);
    return status;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "cpu", *path = getenv("GNN_SLOPES");
    bool records = !strcmp(name, "record");
    if (path) recording = fopen(path, records ? "wb" : "rb");
    if ((path || records) && !recording) {
        printf("cannot open the file that GNN_SLOPES names\n");
        return 1;
    }
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    int status = records ? test_ops() : test_device(name);
    return recording && fclose(recording) ? 1 : status;
}
