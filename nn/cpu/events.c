/* The inner loops of attend_events, for one instruction set.
 *
 * A dst's x, a row for each edge, is never put together. It is visited in pieces: rows of h or e where they lie, and
 * patches of the time encoding. A dst whose encodings fit in one patch computes them once for each direction. */
#include "nn/cpu/waves.h"
#include "nn/event_attention.h"

enum { MAX_VECTORS = 4, DOT_ROWS = 4 };

/* Some columns of up to PATCH_ROWS rows, each with a weight. */
typedef struct piece {
    const float *row[PATCH_ROWS];
    float weight[PATCH_ROWS];
    int n_rows;
    int64_t width;
} piece;

/* One direction's work on one dst at a time. */
typedef struct pass {
    gnn_waves waves;
    const gnn_call *call;
    int64_t heads, d;
    int64_t v, first, end; /* the dst and its edges */
    bool backward;
    float *time_sums; /* NULL unless the time parameters need gradients */
} pass;

SPECIALISED void weigh_vectors(float *out, const piece *x, int64_t at, int n_vectors, int n_last, bool add)
{
    floats total[MAX_VECTORS] = {0};
    for (int k = 0; k < x->n_rows; k++)
        for (int j = 0; j < n_vectors; j++)
            total[j] += x->weight[k] * load_lanes(x->row[k] + at + j * LANES, j + 1 < n_vectors ? LANES : n_last);
    for (int j = 0; j < n_vectors; j++)
        store_lanes(out + at + j * LANES, total[j], j + 1 < n_vectors ? LANES : n_last, add);
}

/* out (+)= the weighted sum of the rows. */
static void weigh_rows(float *out, const piece *x, bool add)
{
    int64_t at = 0;
    for (; at + MAX_VECTORS * LANES <= x->width; at += MAX_VECTORS * LANES)
        weigh_vectors(out, x, at, MAX_VECTORS, LANES, add);
    int rest = (int)(x->width - at);
#pragma GCC unroll 4
    for (int n = 1; n <= MAX_VECTORS; n++)
        if ((rest + LANES - 1) / LANES == n) weigh_vectors(out, x, at, n, rest - (n - 1) * LANES, add);
}

SPECIALISED void dot_some_rows(piece *x, const float *with, int top, int n_rows)
{
    floats total[DOT_ROWS] = {0};
    int64_t at = 0, width = x->width;
    for (; at + LANES <= width; at += LANES)
        for (int k = 0; k < n_rows; k++)
            total[k] += load_lanes(with + at, LANES) * load_lanes(x->row[top + k] + at, LANES);
    for (int k = 0; k < n_rows && at < width; k++)
        total[k] += load_lanes(with + at, width - at) * load_lanes(x->row[top + k] + at, width - at);
    for (int k = 0; k < n_rows; k++) x->weight[top + k] = sum_lanes(total[k]);
}

/* Each row's weight becomes its dot product with `with`. */
static void dot_rows(piece *x, const float *with)
{
    int top = 0;
    for (; top + DOT_ROWS <= x->n_rows; top += DOT_ROWS) dot_some_rows(x, with, top, DOT_ROWS);
    for (; top < x->n_rows; top++) dot_some_rows(x, with, top, 1);
}

static gnn_edge_head *saved_at(const gnn_call *c, int64_t e, int64_t h)
{
    return (gnn_edge_head *)c->saved.data + e * c->args.heads + h;
}

/* Where the dst's columns for a head start, in u, the output and their gradients. */
static int64_t head_at(const pass *p, int64_t h)
{
    return (p->v * p->heads + h) * p->d;
}

/* The piece holds x from edge `top` and from `column` on. */
typedef void piece_fn(pass *p, piece *x, int64_t top, int64_t column, bool is_time);

SPECIALISED void each_piece(pass *p, piece_fn *visit)
{
    const gnn_call *c = p->call;
    for (int64_t top = p->first; top < p->end; top += PATCH_ROWS) {
        piece x;
        x.n_rows = at_most(PATCH_ROWS, p->end - top);
        int64_t column = 0;
        for (int i = GNN_EVENT_H; i <= GNN_EVENT_E; column += c->in[i++].width) {
            const int32_t *index = i == GNN_EVENT_H ? c->args.block->src : c->args.edge_rows;
            x.width = c->in[i].width;
            if (!x.width) continue;
            for (int k = 0; k < x.n_rows; k++) x.row[k] = c->in[i].data + index[top + k] * x.width;
            visit(p, &x, top, column, false);
        }
        for (int64_t at = 0; at < p->waves.n_columns; at += PATCH_COLUMNS) {
            gnn_waves_fill(&p->waves, top, x.n_rows, at);
            x.width = p->waves.width;
            for (int k = 0; k < x.n_rows; k++) x.row[k] = p->waves.cos + k * p->waves.stride;
            visit(p, &x, top, column + at, true);
        }
    }
}

static float *dot_at(const pass *p, int64_t e, int64_t h)
{
    return p->backward ? &saved_at(p->call, e, h)->score_grad : &saved_at(p->call, e, h)->score;
}

static const float *dotted_with(const pass *p, int64_t h)
{
    return (p->backward ? p->call->grad_out : p->call->in[GNN_EVENT_U].data) + head_at(p, h);
}

static void add_dots(pass *p, piece *x, int64_t top, int64_t column, bool is_time)
{
    (void)is_time;
    for (int64_t h = 0; h < p->heads; h++) {
        dot_rows(x, dotted_with(p, h) + column);
        for (int k = 0; k < x->n_rows; k++) *dot_at(p, top + k, h) += x->weight[k];
    }
}

static void take_dots(pass *p)
{
    for (int64_t h = 0; h < p->heads; h++)
        for (int64_t e = p->first; e < p->end; e++) *dot_at(p, e, h) = dotted_with(p, h)[p->d - 1]; /* x ends in 1. */
    each_piece(p, add_dots);
}

static void softmax(const pass *p, int64_t h)
{
    const gnn_call *c = p->call;
    gnn_dropout dropout = c->args.dropout;
    gnn_key key = dropout.threshold ? gnn_key_fold(dropout.key, c->args.block->dst_nodes[p->v]) : 0;
    float highest = -INFINITY;
    double total = 0; /* In float, a hub's alphas would sum to 1 only within 1e-5. */
    for (int64_t e = p->first; e < p->end; e++) {
        gnn_edge_head *s = saved_at(c, e, h);
        s->alpha = gnn_leaky(s->score);
        highest = s->alpha > highest ? s->alpha : highest;
    }
    for (int64_t e = p->first; e < p->end; e++)
        total += saved_at(c, e, h)->alpha = expf(saved_at(c, e, h)->alpha - highest);
    for (int64_t e = p->first; e < p->end; e++) {
        gnn_edge_head *s = saved_at(c, e, h);
        s->alpha /= (float)total;
        s->weight = s->alpha * gnn_dropout_factor(dropout, key, (uint32_t)((e - p->first) * p->heads + h));
    }
}

/* As in attend, the sum is of the very shares that it is subtracted from. */
static void unsoftmax(const pass *p, int64_t h)
{
    double shares = 0;
    for (int64_t e = p->first; e < p->end; e++) {
        gnn_edge_head *s = saved_at(p->call, e, h);
        shares += s->score_grad *= s->weight;
    }
    for (int64_t e = p->first; e < p->end; e++) {
        gnn_edge_head *s = saved_at(p->call, e, h);
        s->score_grad = (s->score_grad - s->alpha * (float)shares) * gnn_leaky_slope(s->score);
    }
}

static void add_time_grads(const pass *p, int n_rows, int64_t top, int64_t column)
{
    const gnn_call *c = p->call;
    const gnn_waves *w = &p->waves;
    for (int at = 0; at < w->width; at += LANES) {
        wave_grads total = {0};
        for (int64_t h = 0; h < p->heads; h++) {
            floats grad = load_lanes(c->grad_out + head_at(p, h) + column + at, w->width - at);
            floats u = load_lanes(c->in[GNN_EVENT_U].data + head_at(p, h) + column + at, w->width - at);
            for (int k = 0; k < n_rows; k++) {
                const gnn_edge_head *s = saved_at(c, top + k, h);
                add_wave_grads(&total, w, k, at, s->weight * grad + s->score_grad * u);
            }
        }
        store_wave_grads(p->time_sums, w, at, total);
    }
}

static float weight_at(const pass *p, int64_t e, int64_t h)
{
    return p->backward ? saved_at(p->call, e, h)->score_grad : saved_at(p->call, e, h)->weight;
}

/* NULL if u needs no gradient. */
static float *sums_of(const pass *p)
{
    return p->backward ? p->call->grad_in[GNN_EVENT_U] : p->call->out.data;
}

static bool adds(const pass *p)
{
    return p->backward && p->call->add[GNN_EVENT_U];
}

static void add_sums(pass *p, piece *x, int64_t top, int64_t column, bool is_time)
{
    for (int64_t h = 0; h < p->heads && sums_of(p); h++) {
        for (int k = 0; k < x->n_rows; k++) x->weight[k] = weight_at(p, top + k, h);
        weigh_rows(sums_of(p) + head_at(p, h) + column, x, top > p->first || adds(p));
    }
    if (is_time && p->time_sums) add_time_grads(p, x->n_rows, top, column);
}

static void take_sums(pass *p)
{
    each_piece(p, add_sums);
    for (int64_t h = 0; h < p->heads && sums_of(p); h++) {
        float *out = sums_of(p) + head_at(p, h);
        double total = 0;
        if (p->first == p->end && !adds(p)) memset(out, 0, (size_t)p->d * sizeof *out);
        for (int64_t e = p->first; e < p->end; e++) total += weight_at(p, e, h);
        out[p->d - 1] = (adds(p) ? out[p->d - 1] : 0) + (float)total;
    }
}

void GNN_FOR_ISA(gnn_attend_rows)(const gnn_call *c, bool backward, float *time_sums, int64_t first, int64_t end)
{
    pass p;
    gnn_waves_start(&p.waves, c->args.ages, &c->in[GNN_EVENT_FREQUENCY], time_sums != NULL);
    p.call = c, p.backward = backward, p.time_sums = time_sums;
    p.heads = c->args.heads, p.d = c->out.width / p.heads;
    for (p.v = first; p.v < end; p.v++) {
        p.first = c->args.block->offsets[p.v], p.end = c->args.block->offsets[p.v + 1];
        take_dots(&p);
        for (int64_t h = 0; h < p.heads; h++) (backward ? unsoftmax : softmax)(&p, h);
        take_sums(&p);
    }
}

void GNN_FOR_ISA(gnn_attend_src_rows)(const gnn_call *c, int64_t first, int64_t end)
{
    const gnn_block *g = c->args.block;
    int64_t heads = c->args.heads, d = c->out.width / heads;
    piece x = {.width = c->in[GNN_EVENT_H].width};
    for (int64_t src = first; src < end; src++) {
        float *out = c->grad_in[GNN_EVENT_H] + src * x.width;
        bool add = c->add[GNN_EVENT_H];
        x.n_rows = 0;
        for (int32_t k = g->out_offsets[src]; k < g->out_offsets[src + 1]; k++)
            for (int64_t h = 0; h < heads; h++) {
                if (x.n_rows + 2 > PATCH_ROWS) weigh_rows(out, &x, add), x.n_rows = 0, add = true;
                const gnn_edge_head *s = saved_at(c, g->out_edge[k], h);
                int64_t at = (g->out_dst[k] * heads + h) * d;
                x.row[x.n_rows] = c->grad_out + at, x.weight[x.n_rows++] = s->weight;
                x.row[x.n_rows] = c->in[GNN_EVENT_U].data + at, x.weight[x.n_rows++] = s->score_grad;
            }
        weigh_rows(out, &x, add);
    }
}
