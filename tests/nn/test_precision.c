/* What a device's precision does to the three products of `linear`: test_precision cpu|cuda:N. */
#include <stdio.h>

#include "nn/device.h"
#include "tests/check.h"

/* Square, and large enough for cuBLAS to choose tensor cores. */
enum { SIDE = 256, N = SIDE * SIDE };
enum { X, W, GRAD_OUT, OUT, GRAD_X, GRAD_W, N_MATRICES };

/* Element (i, j) is the sum over k of a[i * a_step + k * a_k_step] * b[j * b_step + k * b_k_step]. */
static const struct product {
    int result, a, a_step, a_k_step, b, b_step, b_k_step;
} products[] = {
    {OUT, X, SIDE, 1, W, SIDE, 1},
    {GRAD_X, GRAD_OUT, SIDE, 1, W, 1, SIDE},
    {GRAD_W, GRAD_OUT, 1, SIDE, X, 1, SIDE},
};
static const int significant_bits[] = {[GNN_PRECISION_FP32] = 24, [GNN_PRECISION_TF32] = 11, [GNN_PRECISION_BF16] = 8};
static const double SUM_ERROR = 0x1p-20; /* allowed for adding in float32, in the units of worst_error */

static gnn_device *device;
static gnn_error err;
static float matrices[N_MATRICES][N];

static void run_linear(gnn_precision precision)
{
    gnn_buffer memory = {0};
    assert_ok(device->backend->alloc(device, GNN_DEVICE_MEMORY, sizeof matrices, &memory, &err));
    float(*placed)[N] = memory.data;
    for (int m = X; m <= GRAD_OUT; m++)
        for (int i = 0; i < N; i++) matrices[m][i] = (float)(2 * gnn_unit(gnn_key_fold(gnn_mix(m + 1), i)) - 1);
    assert_ok(gnn_device_write(device, placed, matrices, sizeof matrices, &err));

    gnn_call c = {.op = GNN_OP_linear, .grad_out = placed[GRAD_OUT], .grad_in = {placed[GRAD_X], placed[GRAD_W]}};
    for (int m = X; m <= W; m++) c.in[m] = (gnn_tensor){.n_rows = SIDE, .width = SIDE, .data = placed[m]};
    assert_true(gnn_op_shape(&c));
    c.out.data = placed[OUT];
    device->precision = precision;
    assert_ok(device->backend->forward[c.op](device, &c, &err));
    assert_ok(device->backend->backward[c.op](device, &c, &err));
    assert_ok(gnn_device_read(device, matrices[OUT], placed[OUT], 3 * sizeof *matrices, &err));
    device->backend->release(device, GNN_DEVICE_MEMORY, &memory);
}

static void round_matrix(const float *from, int bits, double *to)
{
    for (int i = 0; i < N; i++) {
        int exponent;
        double fraction = frexpf(from[i], &exponent);
        to[i] = ldexp(rint(ldexp(fraction, bits)), exponent - bits);
    }
}

/* From the exact product of factors rounded to `bits`, as a share of the sum of the terms' magnitudes. */
static double worst_error(const struct product *p, int bits)
{
    static double a[N], b[N];
    round_matrix(matrices[p->a], bits, a);
    round_matrix(matrices[p->b], bits, b);
    double worst = 0;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) {
            double sum = 0, magnitude = 0;
            for (int k = 0; k < SIDE; k++) {
                double term = a[i * p->a_step + k * p->a_k_step] * b[j * p->b_step + k * p->b_k_step];
                sum += term, magnitude += fabs(term);
            }
            double error = fabs(matrices[p->result][i * SIDE + j] - sum) / magnitude;
            worst = isnan(error) ? INFINITY : fmax(worst, error);
        }
    return worst;
}

static void products_round_as_asked(void **state)
{
    gnn_precision precision = *(gnn_precision *)*state;
    /* The CPU always keeps every bit. */
    int all = significant_bits[GNN_PRECISION_FP32], bits = device->backend->is_host ? all : significant_bits[precision];
    run_linear(precision);
    for (const struct product *p = products; p < products + GNN_COUNT_OF(products); p++) {
        /* Two factors, each off by up to half of its last place. */
        double error = worst_error(p, all), bound = ldexp(2, -bits) + SUM_ERROR;
        require(error <= bound, "matrix %d is off by %g, over the bound of %g", p->result, error, bound);
        if (bits == all) continue;
        require(error > 8 * SUM_ERROR, "matrix %d is off by only %g, as in float32", p->result, error);
        /* cuBLAS does not say how it rounds, and may keep more bits than it was asked to. */
        if (!strstr(device->name, "simulated")) continue;
        error = worst_error(p, bits);
        require(error <= SUM_ERROR, "matrix %d is %g from the product of rounded factors", p->result, error);
    }
}

int main(int argc, char **argv)
{
    if (gnn_device_open(argc > 1 ? argv[1] : "cpu", 1, &device, &err)) {
        printf("%s\n", err.message);
        return getenv("GNN_REQUIRE_GPU") ? 1 : 77;
    }
    const struct CMUnitTest tests[] = {
        {"fp32", products_round_as_asked, NULL, NULL, &(gnn_precision){GNN_PRECISION_FP32}},
        {"tf32", products_round_as_asked, NULL, NULL, &(gnn_precision){GNN_PRECISION_TF32}},
        {"bf16", products_round_as_asked, NULL, NULL, &(gnn_precision){GNN_PRECISION_BF16}},
    };
    int status = cmocka_run_group_tests(tests, NULL, NULL) != 0;
    gnn_device_close(device);
    return status;
}
