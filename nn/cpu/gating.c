/* gelu and mix. */
#include "nn/gating.h"

#include "nn/cpu/cpu.h"

static void gelu_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    for (int64_t at = first * c->out.width; at < end * c->out.width; at++) gnn_gelu_at(c, at);
}

gnn_status gnn_cpu_gelu(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, gelu_tile);
    return GNN_OK;
}

static void gelu_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    for (int64_t at = first * c->out.width; at < end * c->out.width; at++) gnn_gelu_grad_at(c, at);
}

gnn_status gnn_cpu_gelu_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, gelu_backward_tile);
    return GNN_OK;
}

static void mix_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    float share = gnn_sigmoid(*c->in[2].data);
    for (int64_t at = first * c->out.width; at < end * c->out.width; at++) gnn_mix_at(c, share, at);
}

gnn_status gnn_cpu_mix(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, mix_tile);
    return GNN_OK;
}

static void mix_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    float share = gnn_sigmoid(*c->in[2].data);
    double sum = 0;
    for (int64_t at = first * c->out.width; at < end * c->out.width; at++) sum += gnn_mix_grads_at(c, share, at);
    *partial += (float)sum;
}

gnn_status gnn_cpu_mix_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    const float *sum;
    gnn_status rc =
        gnn_cpu_reduce(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, mix_backward_tile, 1, &sum, err);
    if (!rc) gnn_put_grad(c, 2, 0, *sum);
    return rc;
}
