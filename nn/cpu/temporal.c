/* The ops of temporal models, whose inner loops are in waves.c, gates.c and events.c. */
#include <assert.h>

#include "nn/cpu/cpu.h"
#include "nn/event_attention.h"

/* Runs tiles whose sums are the gradients of the frequency, which is that input, and of the phase, which is the next.
 */
static gnn_status reduce_time_grads(const gnn_cpu_job *job, gnn_tile_fn *tile, int frequency, gnn_error *err)
{
    const gnn_call *c = job->call;
    int64_t width = c->in[frequency].width;
    const float *sums;
    gnn_status rc = gnn_cpu_reduce(job, c->out.n_rows, tile, 2 * width, &sums, err);
    for (int k = frequency; k < frequency + 2 && !rc; k++)
        if (c->grad_in[k]) job->cpu->vector->axpy(c->grad_in[k], 1, sums + (k - frequency) * width, width, c->add[k]);
    return rc;
}

static void encode_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->encode(job->call, first, end);
}

gnn_status gnn_cpu_encode_time(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, encode_tile);
    return GNN_OK;
}

static void encode_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    job->cpu->vector->encode_grads(job->call, partial, first, end);
}

gnn_status gnn_cpu_encode_time_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    assert(!c->grad_in[0]);
    return reduce_time_grads(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, encode_backward_tile, 1, err);
}

static void gru_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->gru(job->call, first, end);
}

gnn_status gnn_cpu_gru(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, gru_tile);
    return GNN_OK;
}

static void gru_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->gru_grads(job->call, first, end);
}

gnn_status gnn_cpu_gru_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, gru_backward_tile);
    return GNN_OK;
}

static void attend_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->attend(job->call, false, NULL, first, end);
}

gnn_status gnn_cpu_attend_events(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, attend_tile);
    return GNN_OK;
}

static void attend_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    job->cpu->vector->attend(job->call, true, partial, first, end);
}

static void src_grads_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->attend_src_grads(job->call, first, end);
}

gnn_status gnn_cpu_attend_events_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    assert(!c->grad_in[GNN_EVENT_E]);
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    gnn_status rc = GNN_OK;
    if (c->grad_in[GNN_EVENT_FREQUENCY] || c->grad_in[GNN_EVENT_PHASE])
        rc = reduce_time_grads(&job, attend_backward_tile, GNN_EVENT_FREQUENCY, err);
    else gnn_cpu_map(&job, c->out.n_rows, attend_backward_tile);
    if (!rc && c->grad_in[GNN_EVENT_H]) gnn_cpu_map(&job, c->in[GNN_EVENT_H].n_rows, src_grads_tile);
    return rc;
}
