/* GAT (Velickovic et al., 2018). For each head, with z = W h and alpha the softmax over u -> v of
 * LeakyReLU(a_src . z[u] + a_dst . z[v]): h'[v] = sum(alpha z[u]). The heads are concatenated, then biased. */
#include "train/models/model.h"

enum { W, A_SRC, A_DST };

static void declare(gnn_layer *l, gnn_params *p)
{
    int32_t d = l->n_outputs / l->heads;
    double bound = gnn_glorot(l->n_inputs, l->n_outputs), a_bound = gnn_glorot(l->heads, d);
    l->params[W] = gnn_params_add(p, GNN_SHAPE(l->n_outputs, l->n_inputs), bound, "convs.%d.lin.weight", l->index);
    l->params[A_SRC] = gnn_params_add(p, GNN_SHAPE(1, l->heads, d), a_bound, "convs.%d.att_src", l->index);
    l->params[A_DST] = gnn_params_add(p, GNN_SHAPE(1, l->heads, d), a_bound, "convs.%d.att_dst", l->index);
    l->bias = gnn_params_add(p, GNN_SHAPE(l->n_outputs), 0, "convs.%d.bias", l->index);
}

static gnn_var forward(gnn_tape *t, const gnn_layer *l, const gnn_layer_step *step, gnn_var h)
{
    const gnn_block *g = step->block;
    gnn_var z = gnn_linear(t, gnn_load(t, h, false), l->params[W], (gnn_ending){0});
    gnn_var src_score = gnn_head_dot(t, z, l->params[A_SRC], l->heads);
    gnn_var dst_score = gnn_head_dot(t, gnn_dst_rows(t, g, z), l->params[A_DST], l->heads);
    return gnn_activate(t, gnn_attend(t, g, z, src_score, dst_score, step->attention_dropout), step->ending);
}

const gnn_model_kind gnn_gat = {.name = "gat",
                                .activation = GNN_ELU,
                                .self_loops = true,
                                .has_attention = true,
                                .declare = declare,
                                .forward = forward};
