/* Ops that divide by a norm: of each row, or of a whole matrix. */
#include "nn/cpu/cpu.h"

enum { WEIGHT = 1, BIAS = 2 };

static void layer_norm_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    job->cpu->vector->normalize(c, first, end);
    job->cpu->vector->finish(c, c->out.data, c->in[BIAS].data, first, end);
}

gnn_status gnn_cpu_layer_norm(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, layer_norm_tile);
    return GNN_OK;
}

/* The sums are the weight's gradient, then the bias's. */
static void layer_norm_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    job->cpu->vector->unfinish(job->call, partial + job->call->out.width, first, end);
    job->cpu->vector->unnormalize(job->call, partial, first, end);
}

gnn_status gnn_cpu_layer_norm_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    int64_t width = c->out.width;
    const float *sums;
    gnn_status rc = gnn_cpu_reduce(&job, c->out.n_rows, layer_norm_backward_tile, 2 * width, &sums, err);
    for (int k = WEIGHT; k <= BIAS && !rc; k++)
        if (c->grad_in[k]) job.cpu->vector->axpy(c->grad_in[k], 1, sums + (k - WEIGHT) * width, width, c->add[k]);
    return rc;
}

static void squares_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_tensor *x = &job->call->in[0];
    double sum = 0;
    for (int64_t i = first; i < end; i++)
        sum += job->cpu->vector->dot(x->data + i * x->width, x->data + i * x->width, x->width);
    *partial += (float)sum;
}

static void shrink_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    float factor = *(const float *)job->extra;
    for (int64_t at = first * c->out.width; at < end * c->out.width; at++) c->out.data[at] = factor * c->in[0].data[at];
}

gnn_status gnn_cpu_clip_norm(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    const float *squares;
    gnn_status rc =
        gnn_cpu_reduce(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, squares_tile, 1, &squares, err);
    if (rc) return rc;
    float factor = fminf(1, c->args.scale / (sqrtf(*squares) + GNN_CLIP_EPSILON));
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, &factor}, c->out.n_rows, shrink_tile);
    return GNN_OK;
}
