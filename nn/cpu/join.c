/* join. */
#include "nn/cpu/cpu.h"

static void join_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int64_t a = c->in[0].width, b = c->in[1].width;
    for (int64_t i = first; i < end; i++) {
        memcpy(c->out.data + i * (a + b), c->in[0].data + i * a, (size_t)a * sizeof(float));
        memcpy(c->out.data + i * (a + b) + a, c->in[1].data + i * b, (size_t)b * sizeof(float));
    }
}

gnn_status gnn_cpu_join(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, join_tile);
    return GNN_OK;
}

static void part_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    for (int64_t k = 0, column = 0; k < 2; column += c->in[k++].width)
        for (int64_t i = first, width = c->in[k].width; i < end && c->grad_in[k]; i++)
            job->cpu->vector->axpy(c->grad_in[k] + i * width, 1, c->grad_out + i * c->out.width + column, width,
                                   c->add[k]);
}

gnn_status gnn_cpu_join_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, part_tile);
    return GNN_OK;
}
