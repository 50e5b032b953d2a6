/* Dot-product attention in three ops, so that one softmax can span several blocks. */
#include "nn/cpu/cpu.h"

static int32_t head_width(const gnn_call *c)
{
    return c->in[0].width / c->args.heads;
}

/* Of head h of the edge's src row in the first input, and of v's row in `rows`. */
static float dot_ends(const gnn_cpu_job *job, const float *rows, int64_t v, int64_t e, int64_t h)
{
    const gnn_call *c = job->call;
    int64_t heads = c->args.heads, d = head_width(c);
    return job->cpu->vector->dot(c->in[0].data + (c->args.block->src[e] * heads + h) * d, rows + (v * heads + h) * d,
                                 (int32_t)d);
}

static void edge_dot_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const int32_t *offsets = c->args.block->offsets;
    int64_t heads = c->args.heads;
    float scale = 1 / sqrtf((float)head_width(c));
    for (int64_t v = first; v < end; v++)
        for (int64_t e = offsets[v]; e < offsets[v + 1]; e++)
            for (int64_t h = 0; h < heads; h++)
                c->out.data[e * heads + h] = scale * dot_ends(job, c->in[1].data, v, e, h);
}

gnn_status gnn_cpu_edge_dot(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->args.block->n_dst, edge_dot_tile);
    return GNN_OK;
}

/* Each end's gradient is the other end's rows, weighted by the scores' gradients. */
gnn_status gnn_cpu_edge_dot_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    int32_t heads = c->args.heads;
    float scale = 1 / sqrtf((float)head_width(c));
    for (int64_t at = 0; at < (int64_t)c->out.n_rows * heads; at++) c->grad_out[at] *= scale;
    gnn_sum sums[] = {gnn_cpu_over_out_edges(c), gnn_cpu_over_edges(c)};
    for (int k = 0; k < 2; k++) {
        gnn_sum sum = gnn_cpu_by_heads(sums[k], c->grad_out, heads, heads);
        sum.x = c->in[1 - k], sum.out = c->grad_in[k], sum.add = c->add[k];
        if (sum.out) gnn_cpu_sum(d, &sum, c->in[k].n_rows);
    }
    return GNN_OK;
}

static void edge_total_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const int32_t *offsets = c->args.block->offsets;
    const float *scores = c->in[0].data;
    for (int64_t heads = c->out.width, at = first * heads; at < end * heads; at++) {
        int64_t v = at / heads, h = at % heads;
        float before = c->in[1].width ? c->in[1].data[at] : GNN_LOG_NOTHING, highest = before;
        for (int64_t e = offsets[v]; e < offsets[v + 1]; e++) highest = fmaxf(highest, scores[e * heads + h]);
        float total = expf(before - highest);
        for (int64_t e = offsets[v]; e < offsets[v + 1]; e++) total += expf(scores[e * heads + h] - highest);
        c->out.data[at] = highest + logf(total);
    }
}

gnn_status gnn_cpu_edge_total(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, edge_total_tile);
    return GNN_OK;
}

static void edge_total_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const int32_t *offsets = c->args.block->offsets;
    for (int64_t heads = c->out.width, at = first * heads; at < end * heads; at++) {
        int64_t v = at / heads, h = at % heads;
        float grad = c->grad_out[at], total = c->out.data[at];
        for (int64_t e = offsets[v]; e < offsets[v + 1]; e++)
            gnn_put_grad(c, 0, e * heads + h, grad * expf(c->in[0].data[e * heads + h] - total));
        if (c->in[1].width) gnn_put_grad(c, 1, at, grad * expf(c->in[1].data[at] - total));
    }
}

gnn_status gnn_cpu_edge_total_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, edge_total_backward_tile);
    return GNN_OK;
}

/* `saved` holds the weights, after dropout. */
static gnn_sum with_weights(const gnn_call *c, gnn_sum sum)
{
    return gnn_cpu_by_heads(sum, c->saved.data, c->saved.width, c->args.heads);
}

static void edge_sum_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const int32_t *offsets = c->args.block->offsets;
    int64_t heads = c->args.heads;
    for (int64_t v = first; v < end; v++)
        for (int64_t e = offsets[v]; e < offsets[v + 1]; e++)
            for (int32_t h = 0; h < heads; h++)
                c->saved.data[e * heads + h] =
                    expf(c->in[1].data[e * heads + h] - c->in[2].data[v * heads + h]) * gnn_cpu_kept(c, v, e, h);
    gnn_sum sum = with_weights(c, gnn_cpu_over_edges(c));
    job->cpu->vector->sum(&sum, first, end);
}

gnn_status gnn_cpu_edge_sum(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, edge_sum_tile);
    return GNN_OK;
}

static void edge_sum_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const int32_t *offsets = c->args.block->offsets;
    for (int64_t heads = c->args.heads, at = first * heads; at < end * heads; at++) {
        int64_t v = at / heads, h = at % heads;
        float shares = 0;
        for (int64_t e = offsets[v]; e < offsets[v + 1]; e++) {
            float share = c->saved.data[e * heads + h] * dot_ends(job, c->grad_out, v, e, h);
            gnn_put_grad(c, 1, e * heads + h, share);
            shares += share;
        }
        gnn_put_grad(c, 2, at, -shares);
    }
}

gnn_status gnn_cpu_edge_sum_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, edge_sum_backward_tile);
    gnn_sum sum = with_weights(c, gnn_cpu_over_out_edges(c));
    gnn_cpu_sum(d, &sum, c->in[0].n_rows);
    return GNN_OK;
}
