/* The ops that batch norm is made of. */
#include "nn/statistics.h"

#include "nn/cpu/cpu.h"

static void moments_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    job->cpu->vector->moments(job->call, partial, first, end);
}

gnn_status gnn_cpu_moments(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    int64_t width = c->out.width;
    const float *sums;
    gnn_status rc =
        gnn_cpu_reduce(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->in[0].n_rows, moments_tile, 2 * width, &sums, err);
    if (rc) return rc;
    for (int64_t j = 0; j < width; j++) c->out.data[j] = (float)c->in[0].n_rows;
    memcpy(c->out.data + width, sums, 2 * (size_t)width * sizeof *sums);
    return GNN_OK;
}

static void moments_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->moment_grads(job->call, first, end);
}

gnn_status gnn_cpu_moments_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->in[0].n_rows, moments_backward_tile);
    return GNN_OK;
}

gnn_status gnn_cpu_average(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)d, (void)err;
    for (int64_t j = 0; j < c->out.width; j++) gnn_average_column(c, j);
    return GNN_OK;
}

gnn_status gnn_cpu_average_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)d, (void)err;
    for (int64_t j = 0; j < c->out.width; j++) gnn_average_column_grads(c, j);
    return GNN_OK;
}

static void batch_norm_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    job->cpu->vector->rescale(c, c->saved.data, first, end);
    job->cpu->vector->finish(c, c->out.data, c->in[GNN_NORM_BIAS].data, first, end);
}

/* It saves each column's weight / deviation. */
gnn_status gnn_cpu_batch_norm(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    for (int64_t j = 0; j < c->out.width; j++)
        c->saved.data[j] = c->in[GNN_NORM_WEIGHT].data[j] * gnn_inverse_deviation(c->in[GNN_NORM_VARIANCE].data[j]);
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, batch_norm_tile);
    return GNN_OK;
}

static void batch_norm_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    job->cpu->vector->unfinish(c, partial, first, end);
    job->cpu->vector->rescale_grads(c, c->saved.data, partial + c->out.width, first, end);
}

gnn_status gnn_cpu_batch_norm_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    int64_t width = c->out.width;
    const float *sums;
    gnn_status rc = gnn_cpu_reduce(&job, c->out.n_rows, batch_norm_backward_tile, 2 * width, &sums, err);
    for (int64_t j = 0; j < width && !rc; j++) gnn_batch_norm_column_grads(c, sums, j);
    return rc;
}
