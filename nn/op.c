/* The ops' names and shape rules. */
#include "nn/op.h"

#include "nn/event_attention.h"

static bool is_dense(const gnn_tensor *t, int32_t n_rows, int32_t width)
{
    return !t->rows && t->n_rows == n_rows && t->width == width;
}

static bool is_bias(const gnn_tensor *t, int32_t width)
{
    return !t->width || is_dense(t, 1, width);
}

static bool can_finish(const gnn_call *c)
{
    return !c->args.dropout.threshold || c->args.nodes || !c->in[0].n_rows;
}

static gnn_tensor shaped(int32_t n_rows, int32_t width)
{
    return (gnn_tensor){.n_rows = n_rows, .width = width};
}

static bool shape_load(gnn_call *c)
{
    c->out = shaped(c->in[0].n_rows, c->in[0].width);
    return true;
}

static bool shape_dst_rows(gnn_call *c)
{
    if (!c->args.block) return false;
    c->out = shaped(c->args.block->n_dst, c->in[0].width);
    return c->in[0].n_rows == c->args.block->n_src;
}

static bool shape_neighbor_mean(gnn_call *c)
{
    return shape_dst_rows(c);
}

static bool shape_neighbor_sum(gnn_call *c)
{
    return shape_dst_rows(c) && (c->args.block->coefficients || !c->args.block->n_edges);
}

static bool shape_linear(gnn_call *c)
{
    const gnn_tensor *x = &c->in[0], *w = &c->in[1], *x2 = &c->in[2], *w2 = &c->in[3];
    c->out = shaped(x->n_rows, w->n_rows);
    bool second_fits = !x2->width || (is_dense(x2, x->n_rows, w2->width) && is_dense(w2, w->n_rows, x2->width));
    return !x->rows && is_dense(w, w->n_rows, x->width) && second_fits && is_bias(&c->in[4], w->n_rows) &&
           can_finish(c);
}

static bool shape_activate(gnn_call *c)
{
    c->out = shaped(c->in[0].n_rows, c->in[0].width);
    return !c->in[0].rows && is_bias(&c->in[1], c->in[0].width) && can_finish(c);
}

static bool shape_layer_norm(gnn_call *c)
{
    c->saved = shaped(c->in[0].n_rows, 2);
    return shape_activate(c) && c->in[1].width && is_dense(&c->in[2], 1, c->in[0].width);
}

static bool shape_add(gnn_call *c)
{
    c->out = shaped(c->in[0].n_rows, c->in[0].width);
    return !c->in[0].rows && is_dense(&c->in[1], c->out.n_rows, c->out.width);
}

static bool has_heads(const gnn_call *c)
{
    return !c->in[0].rows && c->args.heads > 0 && c->in[0].width % c->args.heads == 0;
}

static bool shape_head_dot(gnn_call *c)
{
    c->out = shaped(c->in[0].n_rows, c->args.heads);
    return has_heads(c) && is_dense(&c->in[1], 1, c->in[0].width);
}

static bool shape_attend(gnn_call *c)
{
    if (!shape_dst_rows(c) || !has_heads(c)) return false;
    const gnn_block *g = c->args.block;
    c->saved = shaped(g->n_edges, 2 * c->args.heads);
    return is_dense(&c->in[1], g->n_src, c->args.heads) && is_dense(&c->in[2], g->n_dst, c->args.heads);
}

static int32_t edge_head_floats(const gnn_call *c)
{
    return c->args.heads * (int32_t)(sizeof(gnn_edge_head) / sizeof(float));
}

static bool shape_attend_rows(gnn_call *c)
{
    int32_t heads = c->args.heads, width = c->in[0].width;
    if (!shape_dst_rows(c) || heads < 1 || width > INT32_MAX / heads) return false;
    c->out.width *= heads;
    c->saved = shaped(c->args.block->n_edges, edge_head_floats(c));
    return is_dense(&c->in[1], heads, width) && is_dense(&c->in[2], c->out.n_rows, heads);
}

static bool shape_edge_dot(gnn_call *c)
{
    if (!shape_dst_rows(c) || !has_heads(c)) return false;
    c->out = shaped(c->args.block->n_edges, c->args.heads);
    return is_dense(&c->in[1], c->args.block->n_dst, c->in[0].width);
}

static bool shape_edge_total(gnn_call *c)
{
    const gnn_block *g = c->args.block;
    if (!g) return false;
    c->out = shaped(g->n_dst, c->in[0].width);
    return is_dense(&c->in[0], g->n_edges, c->out.width) &&
           (!c->in[1].width || is_dense(&c->in[1], g->n_dst, c->out.width));
}

static bool shape_edge_sum(gnn_call *c)
{
    if (!shape_dst_rows(c) || !has_heads(c)) return false;
    const gnn_block *g = c->args.block;
    c->saved = shaped(g->n_edges, c->args.heads);
    return is_dense(&c->in[1], g->n_edges, c->args.heads) && is_dense(&c->in[2], g->n_dst, c->args.heads);
}

static bool shape_gelu(gnn_call *c)
{
    return shape_load(c) && !c->in[0].rows;
}

static bool shape_join(gnn_call *c)
{
    c->out = shaped(c->in[0].n_rows, c->in[0].width + c->in[1].width);
    return !c->in[0].rows && is_dense(&c->in[1], c->out.n_rows, c->in[1].width);
}

static bool shape_mix(gnn_call *c)
{
    return shape_add(c) && is_dense(&c->in[2], 1, 1);
}

static bool shape_moments(gnn_call *c)
{
    c->out = shaped(3, c->in[0].width);
    return !c->in[0].rows && is_bias(&c->in[1], c->out.width);
}

static bool shape_average(gnn_call *c)
{
    c->out = shaped(1, c->in[0].width);
    return is_dense(&c->in[0], 3, c->out.width) && is_bias(&c->in[1], c->out.width) &&
           (c->args.moment == 1 || c->args.moment == 2);
}

static bool shape_batch_norm(gnn_call *c)
{
    c->saved = shaped(2, c->in[0].width);
    bool fits = shape_activate(c);
    for (int i = 1; i < GNN_MAX_INPUTS; i++) fits &= is_dense(&c->in[i], 1, c->out.width);
    return fits;
}

static bool shape_cross_entropy(gnn_call *c)
{
    c->out = shaped(1, 1);
    c->saved = shaped(c->in[0].n_rows, 2);
    return !c->in[0].rows && (c->args.labels || !c->in[0].n_rows);
}

static bool shape_squared_error(gnn_call *c)
{
    c->out = shaped(1, 1);
    return !c->in[0].rows && (c->args.targets || !c->in[0].n_rows);
}

static bool shape_binary_cross_entropy(gnn_call *c)
{
    return shape_squared_error(c);
}

static bool shape_clip_norm(gnn_call *c)
{
    c->out = shaped(c->in[0].n_rows, c->in[0].width);
    c->saved = shaped(1, 1);
    return !c->in[0].rows;
}

static bool shape_multiply(gnn_call *c)
{
    return shape_add(c);
}

static bool are_time_parameters(const gnn_tensor *frequency, const gnn_tensor *phase)
{
    return is_bias(frequency, phase->width) && is_bias(phase, frequency->width) && frequency->width == phase->width;
}

static bool shape_encode_time(gnn_call *c)
{
    c->out = shaped(c->in[0].n_rows, c->in[1].width);
    return is_dense(&c->in[0], c->out.n_rows, 1) && c->out.width && are_time_parameters(&c->in[1], &c->in[2]);
}

static bool shape_gru(gnn_call *c)
{
    int32_t n = c->in[0].n_rows, d = c->in[0].width / 3;
    c->out = shaped(n, d);
    return is_dense(&c->in[0], n, 3 * d) && is_dense(&c->in[1], n, 3 * d) && is_dense(&c->in[2], n, d);
}

static bool shape_head_spread(gnn_call *c)
{
    const gnn_tensor *w = &c->in[1];
    if (!has_heads(c) || !w->width || w->width > INT32_MAX / c->args.heads) return false;
    c->out = shaped(c->in[0].n_rows, c->args.heads * w->width);
    return is_dense(w, c->in[0].width, w->width);
}

static bool shape_head_merge(gnn_call *c)
{
    int32_t d = c->in[1].n_rows;
    c->out = shaped(c->in[0].n_rows, d);
    return has_heads(c) && d && d % c->args.heads == 0 && is_dense(&c->in[1], d, c->in[0].width / c->args.heads);
}

static bool shape_attend_events(gnn_call *c)
{
    const gnn_block *g = c->args.block;
    const gnn_tensor *h = &c->in[GNN_EVENT_H], *e = &c->in[GNN_EVENT_E], *frequency = &c->in[GNN_EVENT_FREQUENCY];
    if (!g || !has_heads(c)) return false;
    c->out = shaped(g->n_dst, c->in[GNN_EVENT_U].width);
    c->saved = shaped(g->n_edges, edge_head_floats(c));
    return c->in[GNN_EVENT_U].n_rows == g->n_dst && (!h->width || is_dense(h, g->n_src, h->width)) && !e->rows &&
           are_time_parameters(frequency, &c->in[GNN_EVENT_PHASE]) &&
           c->out.width / c->args.heads == (int64_t)h->width + e->width + frequency->width + 1;
}

static const struct {
    const char *name;
    bool (*shape)(gnn_call *c);
} ops[GNN_OP_COUNT] = {
#define GNN_OP(name, gradient, tolerance) {#name, shape_##name},
#include "nn/ops.def"
#undef GNN_OP
};

const char *gnn_op_name(gnn_op op)
{
    return ops[op].name;
}

bool gnn_op_shape(gnn_call *c)
{
    c->saved = shaped(0, 0);
    return c->in[0].width > 0 && ops[c->op].shape(c);
}
