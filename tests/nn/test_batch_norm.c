/* Batch norm on three ranks gives what one rank does with all their rows: test_batch_norm DEVICES. */
#include "nn/collective.h"
#include "nn/layers.h"
#include "tests/check.h"

enum { N_RANKS = 3, N_ROWS = 400, WIDTH = 21, N_VALUES = N_ROWS * WIDTH };
enum { MEAN, VARIANCE, WEIGHT, BIAS, X, N_PARAMS }; /* The rows are a parameter too, to get a gradient. */

static gnn_error err;
static const char *device_names;
static float rows[N_VALUES], targets[N_VALUES];

typedef struct outcome {
    float out[N_VALUES], x_grad[N_VALUES];
    float running[N_RANKS][2][WIDTH], grads[N_RANKS][2][WIDTH];
} outcome;

typedef struct job {
    gnn_devices devices;
    gnn_collective *collective;
    const int32_t *bounds; /* of each rank's rows */
    gnn_params params[N_RANKS];
    gnn_tape *tapes[N_RANKS];
    gnn_buffer targets[N_RANKS];
    gnn_var out[N_RANKS];
} job;

static void open_rank(job *j, int r)
{
    gnn_params *p = &j->params[r];
    gnn_device *d = p->device = j->devices.list[r];
    for (int k = 0; k < X; k++) gnn_params_add(p, GNN_SHAPE(WIDTH), 0.5, "%d", k)->center = 1;
    gnn_params_add(p, GNN_SHAPE(N_ROWS, WIDTH), 0, "x");
    p->n_fixed = p->list[WEIGHT].offset;
    assert_ok(gnn_params_place(p, 1, &err));
    assert_ok(gnn_device_write(d, p->weights + p->list[X].offset, rows + (int64_t)j->bounds[r] * WIDTH,
                               (size_t)(j->bounds[r + 1] - j->bounds[r]) * sizeof(float[WIDTH]), &err));
    p->list[X].n_rows = j->bounds[r + 1] - j->bounds[r];
    assert_ok(gnn_device_reserve(d, GNN_DEVICE_MEMORY, &j->targets[r], sizeof targets, &err));
    assert_ok(gnn_device_write(d, j->targets[r].data, targets, sizeof targets, &err));
    assert_ok(gnn_tape_create(p, &j->tapes[r], &err));
    gnn_tape_join(j->tapes[r], j->collective, r);
}

static gnn_status step(void *context, int r, gnn_error *error)
{
    job *j = context;
    gnn_tape *t = j->tapes[r];
    const gnn_param *p = j->params[r].list;
    gnn_var x = gnn_tape_param(t, &p[X]);
    gnn_statistics s = gnn_batch_statistics(t, &x, 1, &p[MEAN], &p[VARIANCE], true);
    j->out[r] = gnn_batch_norm(t, x, &p[WEIGHT], s, (gnn_ending){.bias = &p[BIAS], .activation = GNN_ELU});
    const float *wanted = (const float *)j->targets[r].data + (int64_t)j->bounds[r] * WIDTH;
    gnn_tape_backward(t, gnn_squared_error(t, j->out[r], wanted, 1));
    return gnn_tape_status(t, error);
}

static void ignore_alarm(void *context, const gnn_error *cause)
{
    (void)context, (void)cause;
}

static void close_rank(job *j, int r, outcome *o)
{
    gnn_params *p = &j->params[r];
    int64_t at = (int64_t)j->bounds[r] * WIDTH;
    size_t row_bytes = sizeof(float[WIDTH]), bytes = (size_t)p->list[X].n_rows * row_bytes;
    assert_ok(gnn_device_read(p->device, o->out + at, gnn_tape_value(j->tapes[r], j->out[r])->data, bytes, &err));
    assert_ok(gnn_device_read(p->device, o->x_grad + at, p->grads + p->list[X].offset, bytes, &err));
    for (int k = 0; k < 2; k++) {
        assert_ok(gnn_device_read(p->device, o->running[r][k], p->weights + p->list[MEAN + k].offset, row_bytes, &err));
        assert_ok(gnn_device_read(p->device, o->grads[r][k], p->grads + p->list[WEIGHT + k].offset, row_bytes, &err));
    }
    gnn_tape_destroy(j->tapes[r]);
    p->device->backend->release(p->device, GNN_DEVICE_MEMORY, &j->targets[r]);
    gnn_params_release(p);
}

static void run(const char *names, const int32_t *bounds, outcome *o)
{
    job j = {.bounds = bounds};
    gnn_team *team;
    assert_ok(gnn_devices_open(&j.devices, names, N_RANKS, NULL, &err));
    assert_ok(gnn_team_create(j.devices.n, &team, &err));
    assert_ok(gnn_collective_create(&j.devices, team, GNN_TRANSPORT_AUTO, N_VALUES, NULL, &j.collective, &err));
    for (int r = 0; r < j.devices.n; r++) open_rank(&j, r);
    assert_ok(gnn_team_run(team, step, ignore_alarm, &j, &err));
    gnn_collective_destroy(j.collective);
    gnn_devices_drain(&j.devices);
    for (int r = 0; r < j.devices.n; r++) close_rank(&j, r, o);
    gnn_team_destroy(team);
    gnn_devices_close(&j.devices);
}

static void expect_close(const char *what, const float *got, const float *wanted, int n)
{
    double norm = 0, distance = 0;
    for (int i = 0; i < n; i++) norm = hypot(norm, wanted[i]), distance = hypot(distance, got[i] - wanted[i]);
    require(norm > 0.1 && distance <= 1e-5 * norm, "%s differs by %g of its norm %g", what, distance / norm, norm);
}

static void three_ranks_match_one(void **state)
{
    static outcome alone, together;
    run("cpu", (int32_t[]){0, N_ROWS}, &alone);
    run(device_names, *state, &together);
    expect_close("the output", together.out, alone.out, N_VALUES);
    expect_close("the rows' gradient", together.x_grad, alone.x_grad, N_VALUES);
    for (int k = 0; k < 2; k++) {
        float total[WIDTH] = {0};
        for (int r = 0; r < N_RANKS; r++)
            for (int i = 0; i < WIDTH; i++) total[i] += together.grads[r][k][i];
        expect_close("a parameter's gradient", total, alone.grads[0][k], WIDTH);
        expect_close("a running statistic", together.running[0][k], alone.running[0][k], WIDTH);
    }
    for (int r = 1; r < N_RANKS; r++)
        assert_memory_equal(together.running[r], together.running[0], sizeof together.running[0]);
}

int main(int argc, char **argv)
{
    device_names = argc > 1 ? argv[1] : "cpu,cpu,cpu";
    for (int i = 0; i < N_VALUES; i++) {
        rows[i] = (float)(gnn_unit(gnn_mix(2 * i)) + 3.0 * i / N_VALUES); /* So each rank's own mean would be wrong. */
        targets[i] = (float)gnn_unit(gnn_mix(2 * i + 1));
    }
    const struct CMUnitTest tests[] = {
        {"the first is empty", three_ranks_match_one, NULL, NULL, (int32_t[]){0, 0, 1, N_ROWS}},
        {"the second is empty", three_ranks_match_one, NULL, NULL, (int32_t[]){0, 37, 37, N_ROWS}},
        {"the third is empty", three_ranks_match_one, NULL, NULL, (int32_t[]){0, 390, N_ROWS, N_ROWS}},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
