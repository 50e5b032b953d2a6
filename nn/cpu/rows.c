/* Ops that gather rows. Each reads scattered features where they lie, so no input matrix is built for them, and each
 * backward pass is a gather too, over the transposed block. */
#include "nn/cpu/cpu.h"

static void load_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    job->cpu->vector->sum(&(gnn_sum){.x = c->in[0], .out = c->out.data}, first, end);
    for (int64_t i = first; i < end && c->args.normalize; i++) {
        float *row = c->out.data + i * c->out.width, norm = 0;
        for (int32_t j = 0; j < c->out.width; j++) norm += fabsf(row[j]);
        float scale = 1 / fmaxf(norm, GNN_MIN_ROW_NORM);
        for (int32_t j = 0; j < c->out.width; j++) row[j] *= scale;
    }
}

gnn_status gnn_cpu_load(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, load_tile);
    return GNN_OK;
}

gnn_status gnn_cpu_dst_rows(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_sum(d, &(gnn_sum){.x = c->in[0], .out = c->out.data, .index = c->args.block->dst_in_src}, c->out.n_rows);
    return GNN_OK;
}

static void clear_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    int64_t width = job->call->out.width;
    memset(job->call->grad_in[0] + first * width, 0, (size_t)((end - first) * width) * sizeof(float));
}

static void scatter_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int64_t width = c->out.width;
    for (int64_t v = first; v < end; v++)
        job->cpu->vector->axpy(c->grad_in[0] + c->args.block->dst_in_src[v] * width, 1, c->grad_out + v * width, width,
                               true);
}

gnn_status gnn_cpu_dst_rows_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    if (!c->add[0]) gnn_cpu_map(&job, c->in[0].n_rows, clear_tile);
    gnn_cpu_map(&job, c->out.n_rows, scatter_tile); /* No two dst share a src row. */
    return GNN_OK;
}

gnn_sum gnn_cpu_over_edges(const gnn_call *c)
{
    return (gnn_sum){.x = c->in[0], .out = c->out.data, .offsets = c->args.block->offsets, .index = c->args.block->src};
}

gnn_sum gnn_cpu_over_out_edges(const gnn_call *c)
{
    const gnn_block *g = c->args.block;
    return (gnn_sum){.x = {.n_rows = g->n_dst, .width = c->out.width, .data = c->grad_out},
                     .out = c->grad_in[0],
                     .add = c->add[0],
                     .offsets = g->out_offsets,
                     .index = g->out_dst,
                     .weight_index = g->out_edge};
}

gnn_status gnn_cpu_neighbor_mean(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_sum sum = gnn_cpu_over_edges(c);
    sum.mean = true;
    gnn_cpu_sum(d, &sum, c->out.n_rows);
    return GNN_OK;
}

gnn_status gnn_cpu_neighbor_mean_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_sum sum = gnn_cpu_over_out_edges(c);
    sum.mean_offsets = c->args.block->offsets;
    gnn_cpu_sum(d, &sum, c->in[0].n_rows);
    return GNN_OK;
}

static gnn_status weigh(gnn_device *d, const gnn_call *c, gnn_sum sum, int64_t n_rows)
{
    sum.weights = c->args.block->coefficients;
    sum.weight_stride = 1;
    gnn_cpu_sum(d, &sum, n_rows);
    return GNN_OK;
}

gnn_status gnn_cpu_neighbor_sum(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    return weigh(d, c, gnn_cpu_over_edges(c), c->out.n_rows);
}

gnn_status gnn_cpu_neighbor_sum_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    return weigh(d, c, gnn_cpu_over_out_edges(c), c->in[0].n_rows);
}
