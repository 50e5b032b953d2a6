#include "train/link_scorer.h"

void gnn_link_scorer_declare(gnn_link_scorer *s, gnn_params *p)
{
    if (!s->is_mlp) return;
    double bound = 1 / sqrt(s->width);
    gnn_shape square = GNN_SHAPE(s->width, s->width);
    s->product = gnn_params_add(p, square, bound, GNN_SCORER_PREFIX "product.weight");
    s->bias = gnn_params_add(p, GNN_SHAPE(s->width), bound, GNN_SCORER_PREFIX "product.bias");
    if (!s->is_symmetric) {
        s->src = gnn_params_add(p, square, bound, GNN_SCORER_PREFIX "src.weight");
        s->dst = gnn_params_add(p, square, bound, GNN_SCORER_PREFIX "dst.weight");
    }
    s->out = gnn_params_add(p, GNN_SHAPE(1, s->width), bound, GNN_SCORER_PREFIX "out.weight");
    s->out_bias = gnn_params_add(p, GNN_SHAPE(1), bound, GNN_SCORER_PREFIX "out.bias");
}

gnn_var gnn_link_scorer_forward(const gnn_link_scorer *s, gnn_tape *t, gnn_var src, gnn_var dst, const float *ones)
{
    gnn_var h = gnn_multiply(t, src, dst);
    if (!s->is_mlp) {
        gnn_var row = gnn_tape_input(t, (gnn_tensor){.n_rows = 1, .width = s->width, .data = (float *)ones});
        return gnn_tape_apply(t, GNN_OP_head_dot, (gnn_op_args){.heads = 1}, GNN_INPUTS(h, row));
    }
    gnn_ending rectified = {.bias = s->bias, .activation = GNN_RELU};
    if (s->is_symmetric) h = gnn_linear(t, h, s->product, rectified);
    else {
        h = gnn_linear(t, h, s->product, (gnn_ending){0});
        h = gnn_activate(t, gnn_add(t, h, gnn_linear2(t, src, s->src, dst, s->dst, (gnn_ending){0})), rectified);
    }
    return gnn_linear(t, h, s->out, (gnn_ending){.bias = s->out_bias});
}
