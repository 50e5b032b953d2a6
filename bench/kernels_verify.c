/* Holds a benchmark's output to the reference, and its gradients to the reference's finite differences. */
#include <inttypes.h>

#include "bench/kernels.h"
#include "nn/reference.h"

#define TOLERANCE 1e-5
#define STEP 1e-6
/* The reference would take minutes over a whole product. A prime meets every place in a tile. */
#define PRODUCT_ROW_STRIDE 61

void gnn_expect_element(gnn_workspace *w, const char *name, int64_t i, double got, double wanted)
{
    if (w->status || fabs(got - wanted) <= TOLERANCE * (1 + fabs(wanted))) return;
    w->status = gnn_fail(w->err, GNN_ENUMERIC, "%s: wrong answer on %s: element %" PRId64 " is %.9g, not %.9g", name,
                         w->device->name, i, got, wanted);
}

static void verify_output(gnn_workspace *w, const char *name, const gnn_op_trial *t, double *wanted)
{
    int64_t n = gnn_tensor_size(&t->on_host.out);
    const float *got = gnn_workspace_fetch(w, t->on_device.out.data, n);
    if (!got) return;
    gnn_reference(&t->on_host, t->in, wanted);
    for (int64_t i = 0; i < n; i++) gnn_expect_element(w, name, i, got[i], wanted[i]);
}

static void verify_product(gnn_workspace *w, const char *name, const gnn_op_trial *t, double *wanted)
{
    const float *got = gnn_workspace_fetch(w, t->on_device.out.data, gnn_tensor_size(&t->on_host.out));
    gnn_call one_row = t->on_host;
    one_row.out.n_rows = 1;
    for (int64_t row = t->on_host.out.n_rows - 1; got && row >= 0; row -= PRODUCT_ROW_STRIDE) {
        double *in[GNN_MAX_INPUTS] = {t->in[0] + row * one_row.in[0].width, t->in[1]};
        gnn_reference(&one_row, in, wanted);
        int64_t first = row * one_row.out.width;
        for (int64_t j = 0; j < one_row.out.width; j++)
            gnn_expect_element(w, name, first + j, got[first + j], wanted[j]);
    }
}

static double direction(int input, int64_t k)
{
    return gnn_trial_value(GNN_MAX_INPUTS + 1 + input, k);
}

static void move_inputs(gnn_op_trial *t, double distance)
{
    for (int i = 0; i < GNN_MAX_INPUTS && t->in[i]; i++)
        for (int64_t k = 0; k < gnn_tensor_size(&t->on_host.in[i]); k++) t->in[i][k] += distance * direction(i, k);
}

/* The slope of grad_out . out as all inputs move along `direction`. It leaves them moved. */
static double finite_difference(gnn_op_trial *t, double *above, double *below)
{
    move_inputs(t, STEP);
    gnn_reference(&t->on_host, t->in, above);
    move_inputs(t, -2 * STEP);
    gnn_reference(&t->on_host, t->in, below);
    double rise = 0;
    for (int64_t k = 0; k < gnn_tensor_size(&t->on_host.out); k++) rise += t->grad_out[k] * (above[k] - below[k]);
    return rise / (2 * STEP);
}

/* One random direction involves every element of every gradient, for two runs of the reference. */
static void verify_gradients(gnn_workspace *w, const char *name, gnn_op_trial *t, double *scratch)
{
    double got = 0, squares = 0, *more_scratch = gnn_workspace_host(w, gnn_tensor_size(&t->on_host.out), sizeof got);
    for (int i = 0; i < GNN_MAX_INPUTS && t->in[i]; i++) {
        int64_t n = gnn_tensor_size(&t->on_host.in[i]);
        const float *grad = gnn_workspace_fetch(w, t->on_device.grad_in[i], n);
        for (int64_t k = 0; grad && k < n; k++) got += grad[k] * direction(i, k), squares += (double)grad[k] * grad[k];
    }
    if (w->status) return;
    double wanted = finite_difference(t, scratch, more_scratch);
    if (isfinite(got) && fabs(got - wanted) <= 10 * TOLERANCE * sqrt(squares)) return;
    w->status = gnn_fail(w->err, GNN_ENUMERIC, "%s: wrong answer on %s: the gradients give a slope of %.9g, not %.9g",
                         name, w->device->name, got, wanted);
}

void gnn_op_trial_verify(gnn_workspace *w, const char *name, gnn_op_trial *t)
{
    double *wanted = gnn_workspace_host(w, gnn_tensor_size(&t->on_host.out), sizeof *wanted);
    if (t->grad_out) verify_gradients(w, name, t, wanted);
    else if (t->on_host.op == GNN_OP_linear) verify_product(w, name, t, wanted);
    else verify_output(w, name, t, wanted);
}
