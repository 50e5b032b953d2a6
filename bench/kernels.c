/* gnn-bench kernels: how near each kernel comes to the speed of a plain copy on the same device. */
#include "bench/kernels.h"

#include <stdio.h>

#include "base/budget.h"
#include "base/cli.h"
#include "bench/commands.h"

enum { FEATURES = 128, HIDDEN = 256 };

static const struct {
    const char *name;
    gnn_op_case c;
} op_cases[] = {
    {"scattered mean f32", {GNN_OP_neighbor_mean, FEATURES, .scattered = true, .dtype = GNN_F32}},
    {"scattered mean f16", {GNN_OP_neighbor_mean, FEATURES, .scattered = true, .dtype = GNN_F16}},
    {"scattered mean bf16", {GNN_OP_neighbor_mean, FEATURES, .scattered = true, .dtype = GNN_BF16}},
    {"scattered mean, hub", {GNN_OP_neighbor_mean, FEATURES, .scattered = true, .hubs = GNN_HUB_DST}},
    {"mean", {GNN_OP_neighbor_mean, HIDDEN, .hubs = GNN_NO_HUBS}},
    {"mean, hub", {GNN_OP_neighbor_mean, HIDDEN, .hubs = GNN_HUB_DST}},
    {"mean backward", {GNN_OP_neighbor_mean, HIDDEN, .backward = true}},
    {"mean backward, hot sources", {GNN_OP_neighbor_mean, HIDDEN, .backward = true, .hubs = GNN_HOT_SRC}},
    {"activation", {GNN_OP_activate, HIDDEN, .backward = false}},
    {"activation backward", {GNN_OP_activate, HIDDEN, .backward = true}},
    {"attention", {GNN_OP_attend, HIDDEN, .backward = false}},
    {"attention both ways", {GNN_OP_attend, HIDDEN, .backward = true}},
    {"attention both ways, hub", {GNN_OP_attend, HIDDEN, .backward = true, .hubs = GNN_HUB_DST}},
    {"attention both ways, hot sources", {GNN_OP_attend, HIDDEN, .backward = true, .hubs = GNN_HOT_SRC}},
    {"product fp32", {GNN_OP_linear, HIDDEN, .precision = GNN_PRECISION_FP32}},
    {"product tf32", {GNN_OP_linear, HIDDEN, .precision = GNN_PRECISION_TF32}},
    {"product bf16", {GNN_OP_linear, HIDDEN, .precision = GNN_PRECISION_BF16}},
};

typedef struct kernels_options {
    const char *devices;
    int64_t rows, repeats;
} kernels_options;

#define AT(field) offsetof(kernels_options, field)

static const gnn_option table[] = {
    {"devices", GNN_OPT_TEXT, AT(devices), "auto|cpu|cuda:N", "one device; auto takes a GPU if there is one", 0, 0},
    {"rows", GNN_OPT_INT, AT(rows), "N", "of each output; sources are four times as many (default 131072)", 1, 1 << 21},
    {"repeats", GNN_OPT_INT, AT(repeats), "N", "calls timed (default 100)", 1, 1e6},
    {0},
};

typedef struct bench {
    gnn_workspace w;
    const kernels_options *options;
    const gnn_observer *observer;
    double copy_rate; /* bytes read and written a second */
} bench;

/* What to time. `queue` queues it once. */
typedef struct work {
    const char *name;
    gnn_status (*queue)(gnn_device *d, const void *arguments, gnn_error *err);
    const void *arguments;
    double bytes, flops;
} work;

static void queue_and_wait(gnn_workspace *w, const work *job, int64_t repeats)
{
    const gnn_backend *be = w->device->backend;
    for (int64_t i = 0; i < repeats && !w->status; i++) w->status = job->queue(w->device, job->arguments, w->err);
    if (!w->status) w->status = be->mark(w->device, GNN_COMPUTE_STREAM, GNN_FENCE_SYNC, w->err);
    if (!w->status) w->status = be->wait(w->device, GNN_FENCE_SYNC, w->err);
}

/* Seconds a call, or NaN on the simulator, whose speed says nothing of any GPU's. */
static double time_calls(bench *b, const work *job)
{
    if (strstr(b->w.device->name, "simulated")) return NAN;
    int64_t repeats = b->options->repeats;
    queue_and_wait(&b->w, job, gnn_ceil_div(repeats, 4)); /* A GPU's clocks drop while the host verifies. */
    double started = gnn_seconds();
    queue_and_wait(&b->w, job, repeats);
    return (gnn_seconds() - started) / (double)repeats;
}

/* The first job is the copy, which sets the standard. */
static void measure(bench *b, const work *job)
{
    double seconds = time_calls(b, job), rate = job->bytes / seconds;
    if (b->w.status) return;
    if (b->copy_rate == 0) b->copy_rate = rate;
    gnn_event(b->observer, json_pack("{ss ss sI so so so so so}", "event", "kernel", "name", job->name, "bytes",
                                     (json_int_t)job->bytes, "seconds", gnn_json_number(seconds), "gb_per_s",
                                     gnn_json_number(rate / 1e9), "copy_gb_per_s", gnn_json_number(b->copy_rate / 1e9),
                                     "ratio", gnn_json_number(rate / b->copy_rate), "tflop_per_s",
                                     gnn_json_number(job->flops > 0 ? job->flops / seconds / 1e12 : NAN)));
}

static float *place_floats(gnn_workspace *w, int array, int64_t n, double shift)
{
    float *values = gnn_workspace_host(w, n, sizeof *values);
    for (int64_t i = 0; values && i < n; i++) values[i] = (float)(gnn_trial_value(array, i) + shift);
    return gnn_workspace_place(w, values, n, sizeof *values);
}

typedef struct copy {
    float *to, *from;
    int64_t n;
} copy;

static gnn_status queue_copy(gnn_device *d, const void *arguments, gnn_error *err)
{
    const copy *c = arguments;
    return d->backend->copy(d, GNN_COMPUTE_STREAM, c->to, d, c->from, (size_t)c->n * sizeof(float), err);
}

static void bench_copy(bench *b)
{
    int64_t n = 2 * b->options->rows * HIDDEN;
    copy c = {gnn_workspace_place(&b->w, NULL, n, sizeof(float)), place_floats(&b->w, 0, n, 0), n};
    work job = {"copy", queue_copy, &c, 2.0 * (double)n * sizeof(float), 0};
    queue_and_wait(&b->w, &job, 1);
    const float *got = gnn_workspace_fetch(&b->w, c.to, n);
    for (int64_t i = 0; got && i < n; i++) gnn_expect_element(&b->w, job.name, i, got[i], gnn_trial_value(0, i));
    measure(b, &job);
}

static gnn_status queue_adam(gnn_device *d, const void *step, gnn_error *err)
{
    return d->backend->adam(d, step, err);
}

static void bench_adam(bench *b)
{
    enum { WEIGHTS, MEAN, SQUARE, GRADS };
    const double rate = 0.5; /* large, so that a wrong update stands out */
    gnn_workspace *w = &b->w;
    int64_t n = b->options->rows * FEATURES;
    gnn_adam_step step = {n,
                          place_floats(w, WEIGHTS, n, 0),
                          place_floats(w, MEAN, n, 0),
                          place_floats(w, SQUARE, n, 2),
                          place_floats(w, GRADS, n, 0),
                          .rate = (float)rate,
                          .square_boost = 1};
    work job = {"adam", queue_adam, &step, 7.0 * (double)n * sizeof(float), 0}; /* It reads four and writes three. */
    queue_and_wait(w, &job, 1);
    const float *got = gnn_workspace_fetch(w, step.weights, n);
    for (int64_t i = 0; got && i < n; i++) {
        double g = gnn_trial_value(GRADS, i), mean = 0.9 * gnn_trial_value(MEAN, i) + 0.1 * g;
        double square = 0.999 * (gnn_trial_value(SQUARE, i) + 2) + 0.001 * g * g;
        gnn_expect_element(w, job.name, i, got[i], gnn_trial_value(WEIGHTS, i) - rate * mean / (sqrt(square) + 1e-8));
    }
    measure(b, &job);
}

static gnn_status queue_forward(gnn_device *d, const void *call, gnn_error *err)
{
    return d->backend->forward[((const gnn_call *)call)->op](d, call, err);
}

static gnn_status queue_backward(gnn_device *d, const void *call, gnn_error *err)
{
    return d->backend->backward[((const gnn_call *)call)->op](d, call, err);
}

static gnn_status queue_both(gnn_device *d, const void *call, gnn_error *err)
{
    gnn_status rc = queue_forward(d, call, err);
    return rc ? rc : queue_backward(d, call, err);
}

static void bench_op(bench *b, const char *name, const gnn_op_case *c)
{
    gnn_op_trial t;
    gnn_op_trial_prepare(&b->w, c, (int32_t)b->options->rows, &t);
    b->w.device->precision = c->precision;
    work job = {name, queue_forward, &t.on_device, t.forward_bytes, 0};
    if (c->op == GNN_OP_linear) job.flops = 2.0 * (double)gnn_tensor_size(&t.on_host.out) * c->width;
    if (c->backward) job.queue = queue_both, job.bytes += t.backward_bytes;
    queue_and_wait(&b->w, &job, 1);
    gnn_op_trial_verify(&b->w, name, &t);
    /* A backward kernel that uses up what the forward one saved cannot repeat alone. */
    if (c->backward && !t.on_host.saved.width) job.queue = queue_backward, job.bytes = t.backward_bytes;
    measure(b, &job);
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    (void)operands;
    const int64_t n_ops = GNN_COUNT_OF(op_cases), n_kernels = n_ops + 2;
    bench b = {.w.err = err, .options = options, .observer = observer};
    b.w.status = gnn_device_open(b.options->devices, gnn_available_threads(), &b.w.device, err);
    if (b.w.status) return b.w.status;
    for (int64_t i = 0; i < n_kernels && !b.w.status; i++) {
        b.w.status = gnn_progress(observer, "kernels", i, n_kernels, err);
        if (i == 0) bench_copy(&b);
        else if (i <= n_ops) bench_op(&b, op_cases[i - 1].name, &op_cases[i - 1].c);
        else bench_adam(&b);
        gnn_workspace_release(&b.w);
    }
    json_object_update_new(summary, json_pack("{ss sI sI}", "device", b.w.device->name, "rows",
                                              (json_int_t)b.options->rows, "verified", (json_int_t)n_kernels));
    gnn_device_close(b.w.device);
    return b.w.status;
}

static void print_kernel(const json_t *e)
{
    printf("%-33s", gnn_event_text(e, "name"));
    if (isnan(gnn_event_number(e, "seconds"))) printf(" correct; not timed on a simulated GPU");
    else
        printf("%9.3f ms %8.1f GB/s  %4.2f of the copy's %.1f", gnn_event_number(e, "seconds") * 1e3,
               gnn_event_number(e, "gb_per_s"), gnn_event_number(e, "ratio"), gnn_event_number(e, "copy_gb_per_s"));
    if (!isnan(gnn_event_number(e, "tflop_per_s"))) printf("  %.2f TFLOP/s", gnn_event_number(e, "tflop_per_s"));
    printf("\n");
}

static void print(const json_t *e)
{
    if (!strcmp(gnn_event_text(e, "event"), "kernel")) print_kernel(e);
    else printf("All %.0f answers are correct on %s\n", gnn_event_number(e, "verified"), gnn_event_text(e, "device"));
}

int gnn_bench_kernels(int argc, char **argv)
{
    static const gnn_program program = {
        .name = "gnn-bench kernels",
        .command.operands = "",
        .command.about = "Verifies and times each kernel, beside a copy within the device's memory.\n"
                         "GB/s counts each array that a kernel must read or write once, however often it does.",
        .command.table = table,
        .command.run = run,
        .print = print,
    };
    kernels_options options = {"auto", 1 << 17, 100};
    return gnn_program_main(&program, &options, argc, argv);
}
