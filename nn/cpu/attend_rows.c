/* Attention over whole rows, which stay where they lie and in their stored type. Each direction goes over a dst's rows
 * twice, as event_attention.h describes: for their dot products with a row for each head, then for their weighted sums.
 * A few are widened to floats at a time, which all heads then read from the L1 cache. */
#include "nn/cpu/cpu.h"
#include "nn/event_attention.h"

enum { X, A, DST_SCORES };
enum { PIECE_ROWS = 8, PIECE_WIDTH = 512 };

/* Columns [at, at + width) of the src rows of edges [first, first + n). Start from the zero value. */
typedef struct piece {
    int64_t first, at;
    int32_t n, width;
    float *values; /* room for (PIECE_ROWS, PIECE_WIDTH) */
} piece;

/* Loads the next piece of v's rows, or returns false after the last. */
static bool next_piece(const gnn_cpu_job *job, int64_t v, piece *p)
{
    const gnn_block *g = job->call->args.block;
    const gnn_tensor *x = &job->call->in[X];
    p->at += p->width;
    if (!p->n) p->first = g->offsets[v];
    else if (p->at == x->width) p->first += p->n, p->at = 0;
    p->n = (int32_t)gnn_min(PIECE_ROWS, g->offsets[v + 1] - p->first);
    p->width = (int32_t)gnn_min(PIECE_WIDTH, x->width - p->at);
    const void *rows[PIECE_ROWS];
    for (int k = 0; k < p->n; k++) {
        int64_t u = g->src[p->first + k];
        const char *row = x->rows ? x->rows[u] : (const void *)(x->data + u * x->width);
        __builtin_prefetch(rows[k] = row + (size_t)p->at * gnn_dtype_bytes(x->dtype));
    }
    job->cpu->vector->sum(&(gnn_sum){.x = {p->n, p->width, NULL, rows, x->dtype}, .out = p->values}, 0, p->n);
    return p->n > 0;
}

static gnn_edge_head *edge_head(const gnn_call *c, int64_t e, int64_t h)
{
    return (gnn_edge_head *)c->saved.data + e * c->args.heads + h;
}

/* Sets the score_grad of each of v's edges and heads to the dot product of its row with with[head]. */
static void take_dots(const gnn_cpu_job *job, int64_t v, const float *with)
{
    const gnn_call *c = job->call;
    _Alignas(64) float values[PIECE_ROWS * PIECE_WIDTH];
    for (piece p = {.values = values}; next_piece(job, v, &p);)
        for (int64_t h = 0; h < c->args.heads; h++)
            for (int64_t k = 0; k < p.n; k++) {
                float dot = job->cpu->vector->dot(values + k * p.width, with + h * c->in[X].width + p.at, p.width);
                gnn_edge_head *eh = edge_head(c, p.first + k, h);
                eh->score_grad = p.at ? eh->score_grad + dot : dot;
            }
}

/* Adds v's rows to out[head], times their weights or their scores' gradients. */
static void add_rows(const gnn_cpu_job *job, int64_t v, bool by_grads, float *out)
{
    const gnn_call *c = job->call;
    _Alignas(64) float values[PIECE_ROWS * PIECE_WIDTH];
    for (piece p = {.values = values}; next_piece(job, v, &p);)
        for (int64_t h = 0; h < c->args.heads; h++) {
            const gnn_edge_head *eh = edge_head(c, p.first, h);
            gnn_sum sum = {.x = {p.n, p.width, values},
                           .out = out + h * c->in[X].width + p.at,
                           .add = true,
                           .offsets = (int32_t[]){0, p.n}};
            sum = gnn_cpu_by_heads(sum, by_grads ? &eh->score_grad : &eh->weight, c->saved.width, 1);
            job->cpu->vector->sum(&sum, 0, 1);
        }
}

static void softmax(const gnn_call *c, int64_t v, int32_t h)
{
    int64_t first = c->args.block->offsets[v], end = c->args.block->offsets[v + 1];
    float highest = -INFINITY, total = 0;
    for (int64_t e = first; e < end; e++) {
        gnn_edge_head *eh = edge_head(c, e, h);
        eh->score = eh->score_grad + c->in[DST_SCORES].data[v * c->args.heads + h];
        highest = fmaxf(highest, gnn_leaky(eh->score));
    }
    for (int64_t e = first; e < end; e++)
        total += edge_head(c, e, h)->alpha = expf(gnn_leaky(edge_head(c, e, h)->score) - highest);
    for (int64_t e = first; e < end; e++)
        edge_head(c, e, h)->weight = (edge_head(c, e, h)->alpha /= total) * gnn_cpu_kept(c, v, e, h);
}

static void forward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    for (int64_t v = first; v < end; v++) {
        take_dots(job, v, c->in[A].data);
        for (int32_t h = 0; h < c->args.heads; h++) softmax(c, v, h);
        add_rows(job, v, false, memset(c->out.data + v * c->out.width, 0, (size_t)c->out.width * sizeof(float)));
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
    float shares = 0, total = 0;
    for (int64_t e = first; e < end; e++) shares += edge_head(c, e, h)->score_grad *= edge_head(c, e, h)->weight;
    for (int64_t e = first; e < end; e++) {
        gnn_edge_head *eh = edge_head(c, e, h);
        total += eh->score_grad = (eh->score_grad - eh->alpha * shares) * gnn_leaky_slope(eh->score);
    }
    return total;
}

static void dst_grads_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    for (int64_t v = first; v < end; v++) {
        take_dots(job, v, c->grad_out + v * c->out.width);
        for (int32_t h = 0; h < c->args.heads; h++)
            gnn_put_grad(c, DST_SCORES, v * c->args.heads + h, score_grads(c, v, h));
        add_rows(job, v, true, partial);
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
