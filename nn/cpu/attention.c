/* Graph attention. For each edge, `saved` holds the heads' weights after dropout, then their softmax values, which the
 * backward pass replaces by the gradients of the scores. */
#include "nn/cpu/cpu.h"

static void head_dot_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int32_t heads = c->args.heads, d = c->in[0].width / heads;
    for (int64_t i = first * heads; i < end * heads; i++)
        c->out.data[i] = job->cpu->vector->dot(c->in[0].data + i * d, c->in[1].data + i % heads * d, d);
}

gnn_status gnn_cpu_head_dot(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, head_dot_tile);
    return GNN_OK;
}

static void head_dot_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    const gnn_vector_kernels *vector = job->cpu->vector;
    int64_t heads = c->args.heads, d = c->in[0].width / heads;
    for (int64_t i = first * heads; i < end * heads; i++) {
        vector->axpy(partial + i % heads * d, c->grad_out[i], c->in[0].data + i * d, d, true);
        if (c->grad_in[0])
            vector->axpy(c->grad_in[0] + i * d, c->grad_out[i], c->in[1].data + i % heads * d, d, c->add[0]);
    }
}

gnn_status gnn_cpu_head_dot_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    const float *sums;
    gnn_status rc = gnn_cpu_reduce(&job, c->out.n_rows, head_dot_backward_tile, c->in[0].width, &sums, err);
    if (!rc && c->grad_in[1]) job.cpu->vector->axpy(c->grad_in[1], 1, sums, c->in[0].width, c->add[1]);
    return rc;
}

static float *weight_at(const gnn_call *c, int64_t e, int32_t h)
{
    return c->saved.data + e * c->saved.width + h;
}

static float *alpha_at(const gnn_call *c, int64_t e, int32_t h)
{
    return weight_at(c, e, h) + c->args.heads;
}

static float raw_score(const gnn_call *c, int64_t v, int64_t e, int32_t h)
{
    int64_t heads = c->args.heads;
    return c->in[1].data[c->args.block->src[e] * heads + h] + c->in[2].data[v * heads + h];
}

static void softmax(const gnn_call *c, int64_t v, int32_t h)
{
    const gnn_block *g = c->args.block;
    int64_t first = g->offsets[v], end = g->offsets[v + 1];
    float highest = -INFINITY, total = 0;
    for (int64_t e = first; e < end; e++) {
        float score = raw_score(c, v, e, h);
        *alpha_at(c, e, h) = score = score > 0 ? score : GNN_ATTENTION_SLOPE * score;
        if (score > highest) highest = score;
    }
    for (int64_t e = first; e < end; e++) total += *alpha_at(c, e, h) = expf(*alpha_at(c, e, h) - highest);
    for (int64_t e = first; e < end; e++)
        *weight_at(c, e, h) = (*alpha_at(c, e, h) /= total) * gnn_cpu_kept(c, v, e, h);
}

static gnn_sum with_weights(const gnn_call *c, gnn_sum sum)
{
    return gnn_cpu_by_heads(sum, c->saved.data, c->saved.width, c->args.heads);
}

static void attend_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    for (int64_t v = first; v < end; v++)
        for (int32_t h = 0; h < c->args.heads; h++) softmax(c, v, h);
    gnn_sum sum = with_weights(c, gnn_cpu_over_edges(c));
    job->cpu->vector->sum(&sum, first, end);
}

gnn_status gnn_cpu_attend(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, attend_tile);
    return GNN_OK;
}

/* With share = weight (grad . z[u]), a score's gradient is share - alpha sum(shares), times LeakyReLU's slope. Summing
 * the very shares keeps that difference exact when one edge takes all the attention. Returns the sum over v's edges. */
static float score_grads(const gnn_cpu_job *job, int64_t v, int32_t h)
{
    const gnn_call *c = job->call;
    const gnn_block *g = c->args.block;
    int64_t heads = c->args.heads, first = g->offsets[v], end = g->offsets[v + 1];
    int32_t d = c->out.width / c->args.heads;
    const float *grad = c->grad_out + (v * heads + h) * d;
    float shares = 0, total = 0;
    for (int64_t e = first; e < end; e++)
        shares += *weight_at(c, e, h) *= job->cpu->vector->dot(grad, c->in[0].data + (g->src[e] * heads + h) * d, d);
    for (int64_t e = first; e < end; e++) {
        float alpha = *alpha_at(c, e, h), slope = raw_score(c, v, e, h) > 0 ? 1 : GNN_ATTENTION_SLOPE;
        total += *alpha_at(c, e, h) = (*weight_at(c, e, h) - alpha * shares) * slope;
        *weight_at(c, e, h) = alpha * gnn_cpu_kept(c, v, e, h);
    }
    return total;
}

static void score_grads_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    int32_t heads = job->call->args.heads;
    for (int64_t v = first; v < end; v++)
        for (int32_t h = 0; h < heads; h++) gnn_put_grad(job->call, 2, v * heads + h, score_grads(job, v, h));
}

static void src_grads_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const gnn_block *g = c->args.block;
    for (int64_t u = first; u < end; u++)
        for (int32_t h = 0; h < c->args.heads; h++) {
            float total = 0;
            for (int32_t k = g->out_offsets[u]; k < g->out_offsets[u + 1]; k++)
                total += *alpha_at(c, g->out_edge[k], h);
            gnn_put_grad(c, 1, u * c->args.heads + h, total);
        }
    gnn_sum sum = with_weights(c, gnn_cpu_over_out_edges(c));
    job->cpu->vector->sum(&sum, first, end);
}

gnn_status gnn_cpu_attend_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    gnn_cpu_map(&job, c->out.n_rows, score_grads_tile);
    gnn_cpu_map(&job, c->in[0].n_rows, src_grads_tile);
    return GNN_OK;
}
