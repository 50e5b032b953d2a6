/* The dense ops. A tile goes through its matrix products, bias, activation and dropout while it is in the cache. */
#include <dnnl.h>
#include <stdatomic.h>

#include "nn/cpu/cpu.h"

enum { BIAS = 4, TRANSPOSE_SIDE = 16 };

/* Products read their weights, and sum the weights' gradient, as (d, o): sgemm is about a tenth faster that way. */
typedef struct product {
    const float *transposed; /* w', then w2' */
    atomic_bool *failed;
} product;

/* Row-major c (m, n) (+)= a b, where 'T' means that the matrix is stored transposed. */
static void sgemm(const product *p, char a_form, int64_t m, int64_t n, int64_t k, const float *a, const float *b,
                  float *c, bool add)
{
    if (dnnl_sgemm(a_form, 'N', m, n, k, 1, a, a_form == 'T' ? m : k, b, n, add ? 1 : 0, c, n) != dnnl_success)
        *p->failed = true;
}

static gnn_status sgemm_status(const product *p, gnn_error *err)
{
    return *p->failed ? gnn_fail(err, GNN_ENOMEM, "out of memory in a matrix product") : GNN_OK;
}

/* out (width, n_rows) (+)= the transpose of in (n_rows, width). */
static void transpose(float *out, const float *in, int64_t n_rows, int64_t width, bool add)
{
    for (int64_t top = 0; top < n_rows; top += TRANSPOSE_SIDE)
        for (int64_t j = 0; j < width; j++)
            for (int64_t i = top; i < gnn_min(top + TRANSPOSE_SIDE, n_rows); i++)
                out[j * n_rows + i] = in[i * width + j] + (add ? out[j * n_rows + i] : 0);
}

/* Where the part for input k (0, 2, or 4 for the bias) starts in the transposed weights or in the sums. */
static int64_t part_at(const gnn_call *c, int k)
{
    return (int64_t)c->out.width * ((k > 0 ? c->in[0].width : 0) + (k > 2 ? c->in[2].width : 0));
}

static void linear_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const product *p = job->extra;
    for (int k = 0; k < BIAS && c->in[k].width; k += 2)
        sgemm(p, 'N', end - first, c->out.width, c->in[k].width, c->in[k].data + first * c->in[k].width,
              p->transposed + part_at(c, k), c->out.data + first * c->out.width, k > 0);
    if (c->in[BIAS].width || c->args.activation || c->args.dropout.threshold)
        job->cpu->vector->finish(c, c->out.data, c->in[BIAS].data, first, end);
}

gnn_status gnn_cpu_linear(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    gnn_cpu *cpu = (gnn_cpu *)d;
    gnn_status rc = gnn_buffer_reserve(&cpu->workspace, (size_t)part_at(c, BIAS), sizeof(float), err);
    if (rc) return rc;
    float *transposed = cpu->workspace.data;
    for (int k = 0; k < BIAS && c->in[k].width; k += 2)
        transpose(transposed + part_at(c, k), c->in[k + 1].data, c->out.width, c->in[k].width, false);
    product p = {transposed, &(atomic_bool){false}};
    gnn_cpu_map(&(gnn_cpu_job){cpu, c, &p}, c->out.n_rows, linear_tile);
    return sgemm_status(&p, err);
}

static void linear_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    const float *grad = c->grad_out + first * c->out.width;
    if (c->grad_in[BIAS] || c->args.activation || c->args.dropout.threshold)
        job->cpu->vector->unfinish(c, c->grad_in[BIAS] ? partial + part_at(c, BIAS) : NULL, first, end);
    for (int k = 0; k < BIAS && c->in[k].width; k += 2) {
        int64_t d = c->in[k].width;
        if (c->grad_in[k + 1])
            sgemm(job->extra, 'T', d, c->out.width, end - first, c->in[k].data + first * d, grad,
                  partial + part_at(c, k), true);
        if (c->grad_in[k])
            sgemm(job->extra, 'N', end - first, d, c->out.width, grad, c->in[k + 1].data, c->grad_in[k] + first * d,
                  c->add[k]);
    }
}

gnn_status gnn_cpu_linear_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    product p = {NULL, &(atomic_bool){false}};
    gnn_cpu_job job = {(gnn_cpu *)d, c, &p};
    const float *sums;
    gnn_status rc =
        gnn_cpu_reduce(&job, c->out.n_rows, linear_backward_tile, part_at(c, BIAS) + c->out.width, &sums, err);
    if (rc) return rc;
    for (int k = 0; k < BIAS; k += 2)
        if (c->grad_in[k + 1])
            transpose(c->grad_in[k + 1], sums + part_at(c, k), c->in[k].width, c->out.width, c->add[k + 1]);
    if (c->grad_in[BIAS])
        job.cpu->vector->axpy(c->grad_in[BIAS], 1, sums + part_at(c, BIAS), c->out.width, c->add[BIAS]);
    return sgemm_status(&p, err);
}

static void activate_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->finish(job->call, job->call->in[0].data, job->call->in[1].data, first, end);
}

gnn_status gnn_cpu_activate(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, activate_tile);
    return GNN_OK;
}

static void activate_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    int64_t at = first * c->out.width;
    job->cpu->vector->unfinish(c, partial, first, end);
    if (c->grad_in[0])
        job->cpu->vector->axpy(c->grad_in[0] + at, 1, c->grad_out + at, end * c->out.width - at, c->add[0]);
}

gnn_status gnn_cpu_activate_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    const float *sums;
    gnn_status rc = gnn_cpu_reduce(&job, c->out.n_rows, activate_backward_tile, c->out.width, &sums, err);
    if (!rc && c->grad_in[1]) job.cpu->vector->axpy(c->grad_in[1], 1, sums, c->out.width, c->add[1]);
    return rc;
}
