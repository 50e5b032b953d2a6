/* head_spread and head_merge. Each is the other's gradient, so both come down to three products for each head, among a
 * narrow matrix (n, d), a wide one (n, heads * D) and the weights (d, D). */
#include <stdatomic.h>

#include "nn/cpu/cpu.h"

typedef struct heads_job {
    const float *from;
    float *to; /* may be NULL */
    bool widens, add;
    const float *other;      /* in the shape of `to`: with `from`, it gives the weights' gradient */
    const float *transposed; /* the weights, for narrowing: sgemm is a third faster on them */
    atomic_bool failed;
} heads_job;

static void heads_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    heads_job *p = (heads_job *)job->extra;
    const gnn_tensor *weights = &job->call->in[1];
    int64_t heads = job->call->args.heads, n = end - first;
    int64_t d = weights->n_rows, k = d / heads, width = weights->width, wide = heads * width;
    for (int64_t h = 0; h < heads; h++) {
        int64_t narrow_at = first * d + h * k, wide_at = first * wide + h * width;
        const float *w = weights->data + h * k * width;
        const float *narrow = p->widens ? p->from : p->other, *broad = p->widens ? p->other : p->from;
        bool ok =
            !partial || gnn_cpu_sgemm(&(gnn_product){k, width, n, narrow + narrow_at, broad + wide_at,
                                                     partial + h * k * width, width, .a_transposed = true, .add = true},
                                      d, wide);
        if (ok && p->to && p->widens)
            ok = gnn_cpu_sgemm(
                &(gnn_product){n, width, k, p->from + narrow_at, w, p->to + wide_at, wide, .add = p->add}, d, width);
        else if (ok && p->to)
            ok = gnn_cpu_sgemm(&(gnn_product){n, k, width, p->from + wide_at, p->transposed + h * k, p->to + narrow_at,
                                              d, .add = p->add},
                               wide, d);
        if (!ok) p->failed = true;
    }
}

static gnn_status run(gnn_device *d, const gnn_call *c, heads_job *p, float *weight_grad, gnn_error *err)
{
    gnn_cpu_job job = {(gnn_cpu *)d, c, p};
    if (p->to && !p->widens) {
        gnn_status rc = gnn_cpu_transpose(job.cpu, &c->in[1], 1, &p->transposed, err);
        if (rc) return rc;
    }
    if (weight_grad) {
        int64_t n_weights = (int64_t)c->in[1].n_rows * c->in[1].width;
        const float *sums;
        gnn_status rc = gnn_cpu_reduce(&job, c->out.n_rows, heads_tile, n_weights, &sums, err);
        if (rc) return rc;
        job.cpu->vector->axpy(weight_grad, 1, sums, n_weights, c->add[1]);
    } else {
        gnn_cpu_map(&job, c->out.n_rows, heads_tile);
    }
    return p->failed ? gnn_fail(err, GNN_ENOMEM, "out of memory in a matrix product") : GNN_OK;
}

static gnn_status forward(gnn_device *d, const gnn_call *c, bool widens, gnn_error *err)
{
    return run(d, c, &(heads_job){.from = c->in[0].data, .to = c->out.data, .widens = widens}, NULL, err);
}

static gnn_status backward(gnn_device *d, const gnn_call *c, bool widens, gnn_error *err)
{
    heads_job p = {
        .from = c->grad_out, .to = c->grad_in[0], .widens = widens, .add = c->add[0], .other = c->in[0].data};
    return run(d, c, &p, c->grad_in[1], err);
}

gnn_status gnn_cpu_head_spread(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    return forward(d, c, true, err);
}

gnn_status gnn_cpu_head_spread_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    return backward(d, c, false, err);
}

gnn_status gnn_cpu_head_merge(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    return forward(d, c, false, err);
}

gnn_status gnn_cpu_head_merge_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    return backward(d, c, true, err);
}
