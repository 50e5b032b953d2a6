/* GraphSAGE (Hamilton et al., 2017), mean form: h'[v] = W_self h[v] + W_nbr mean(h[u] : u -> v) + b. */
#include "train/models/model.h"

enum { W_NBR, W_SELF };

static void declare(gnn_layer *l, gnn_params *p)
{
    double bound = 1 / sqrt(l->n_inputs);
    gnn_shape shape = GNN_SHAPE(l->n_outputs, l->n_inputs);
    l->params[W_NBR] = gnn_params_add(p, shape, bound, "convs.%d.lin_l.weight", l->index);
    l->bias = gnn_params_add(p, GNN_SHAPE(l->n_outputs), bound, "convs.%d.lin_l.bias", l->index);
    l->params[W_SELF] = gnn_params_add(p, shape, bound, "convs.%d.lin_r.weight", l->index);
}

static gnn_var forward(gnn_tape *t, const gnn_layer *l, const gnn_layer_step *step, gnn_var h)
{
    /* In this order the mean's gradient comes first and covers every row of h, so none needs clearing. */
    gnn_var self = gnn_dst_rows(t, step->block, h);
    gnn_var nbrs = gnn_neighbor_mean(t, step->block, h);
    return gnn_linear2(t, nbrs, l->params[W_NBR], self, l->params[W_SELF], step->ending);
}

const gnn_model_kind gnn_sage = {.name = "sage", .activation = GNN_RELU, .declare = declare, .forward = forward};
