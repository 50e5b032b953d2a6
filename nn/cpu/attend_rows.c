/* Attention over whole rows, which stay where they lie and in their stored type. Each direction goes over a dst's rows
 * twice, as event_attention.h describes: for their dot products with a row for each head, then for their weighted sums.
 */
#include "nn/cpu/cpu.h"
#include "nn/event_attention.h"

enum { X, A, DST_SCORES };
enum { PIECE_ROWS = 32, ROWS_AHEAD = 4 };

static gnn_edge_head *edge_head(const gnn_call *c, int64_t e, int64_t h)
{
    return (gnn_edge_head *)c->saved.data + e * c->args.heads + h;
}

/* Completes p for each piece of v's rows, and runs it. Its terms are the field at that offset in gnn_edge_head. */
static void over_rows(const gnn_cpu_job *job, int64_t v, size_t field, gnn_head_rows p)
{
    const gnn_call *c = job->call;
    const gnn_block *g = c->args.block;
    const gnn_tensor *x = &c->in[X];
    const void *rows[PIECE_ROWS + ROWS_AHEAD];
    p.rows = rows, p.width = x->width, p.dtype = x->dtype, p.heads = c->args.heads;
    p.term_stride = sizeof(gnn_edge_head) / sizeof(float);
    for (int64_t e = g->offsets[v]; e < g->offsets[v + 1]; e += p.n, p.add = true) {
        p.n = (int32_t)gnn_min(PIECE_ROWS, g->offsets[v + 1] - e);
        p.n_listed = (int32_t)gnn_min(p.n + ROWS_AHEAD, g->n_edges - e);
        for (int k = 0; k < p.n_listed; k++) {
            int64_t u = g->src[e + k];
            rows[k] = x->rows ? x->rows[u] : x->data + u * x->width;
        }
        p.terms = (float *)edge_head(c, e, 0) + field / sizeof(float);
        job->cpu->vector->head_rows(&p);
    }
}

/* Sets the score_grad of each of v's edges and heads to the dot product of its row with with[head]. */
static void take_dots(const gnn_cpu_job *job, int64_t v, const float *with)
{
    over_rows(job, v, offsetof(gnn_edge_head, score_grad), (gnn_head_rows){.with = with});
}

static void softmax(const gnn_call *c, int64_t v, int32_t h)
{
    int64_t first = c->args.block->offsets[v], end = c->args.block->offsets[v + 1];
    float highest = -INFINITY;
    double total = 0; /* A hub has too many terms for a float. */
    for (int64_t e = first; e < end; e++) {
        gnn_edge_head *eh = edge_head(c, e, h);
        eh->score = eh->score_grad + c->in[DST_SCORES].data[v * c->args.heads + h];
        highest = fmaxf(highest, gnn_leaky(eh->score));
    }
    for (int64_t e = first; e < end; e++)
        total += edge_head(c, e, h)->alpha = expf(gnn_leaky(edge_head(c, e, h)->score) - highest);
    for (int64_t e = first; e < end; e++)
        edge_head(c, e, h)->weight = (edge_head(c, e, h)->alpha /= (float)total) * gnn_cpu_kept(c, v, e, h);
}

static void forward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    for (int64_t v = first; v < end; v++) {
        take_dots(job, v, c->in[A].data);
        for (int32_t h = 0; h < c->args.heads; h++) softmax(c, v, h);
        float *out = c->out.data + v * c->out.width;
        if (c->args.block->offsets[v] == c->args.block->offsets[v + 1])
            memset(out, 0, (size_t)c->out.width * sizeof *out);
        over_rows(job, v, offsetof(gnn_edge_head, weight), (gnn_head_rows){.sums = out});
    }
}

gnn_status gnn_cpu_attend_rows(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, forward_tile);
    return GNN_OK;
}

/* As in attend. Returns the sum over v's edges. */
static float score_grads(const gnn_call *c, int64_t v, int32_t h)
{
    int64_t first = c->args.block->offsets[v], end = c->args.block->offsets[v + 1];
    double shares = 0, total = 0;
    for (int64_t e = first; e < end; e++) shares += edge_head(c, e, h)->score_grad *= edge_head(c, e, h)->weight;
    for (int64_t e = first; e < end; e++) {
        gnn_edge_head *eh = edge_head(c, e, h);
        total += eh->score_grad = (eh->score_grad - eh->alpha * (float)shares) * gnn_leaky_slope(eh->score);
    }
    return (float)total;
}

static void dst_grads_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    for (int64_t v = first; v < end; v++) {
        take_dots(job, v, c->grad_out + v * c->out.width);
        for (int32_t h = 0; h < c->args.heads; h++)
            gnn_put_grad(c, DST_SCORES, v * c->args.heads + h, score_grads(c, v, h));
        over_rows(job, v, offsetof(gnn_edge_head, score_grad), (gnn_head_rows){.sums = partial, .add = true});
    }
}

static void src_grads_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const gnn_block *g = c->args.block;
    const gnn_vector_kernels *vector = job->cpu->vector;
    int64_t width = c->in[X].width;
    for (int64_t u = first; u < end; u++) {
        float *out = c->grad_in[X] + u * width;
        if (!c->add[X]) memset(out, 0, (size_t)width * sizeof *out);
        for (int64_t h = 0; h < c->args.heads && g->out_offsets[u] < g->out_offsets[u + 1]; h++) {
            float total = 0;
            for (int32_t k = g->out_offsets[u]; k < g->out_offsets[u + 1]; k++) {
                const gnn_edge_head *eh = edge_head(c, g->out_edge[k], h);
                vector->axpy(out, eh->weight, c->grad_out + (int64_t)g->out_dst[k] * c->out.width + h * width, width,
                             true);
                total += eh->score_grad;
            }
            vector->axpy(out, total, c->in[A].data + h * width, width, true);
        }
    }
}

gnn_status gnn_cpu_attend_rows_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    const float *sums;
    gnn_status rc = gnn_cpu_reduce(&job, c->out.n_rows, dst_grads_tile, c->out.width, &sums, err);
    if (!rc && c->grad_in[A]) job.cpu->vector->axpy(c->grad_in[A], 1, sums, c->out.width, c->add[A]);
    if (!rc && c->grad_in[X]) gnn_cpu_map(&job, c->in[X].n_rows, src_grads_tile);
    return rc;
}
