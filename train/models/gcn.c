/* GCN (Kipf and Welling, 2017): h'[v] = W sum(h[u] / sqrt(degree(u) degree(v)) : u -> v) + b. Summing first leaves
 * fewer rows to multiply. */
#include "train/models/model.h"

enum { W };

static void declare(gnn_layer *l, gnn_params *p)
{
    double bound = gnn_glorot(l->n_inputs, l->n_outputs);
    l->params[W] = gnn_params_add(p, GNN_SHAPE(l->n_outputs, l->n_inputs), bound, "convs.%d.lin.weight", l->index);
    l->bias = gnn_params_add(p, GNN_SHAPE(l->n_outputs), 0, "convs.%d.bias", l->index);
}

static gnn_var forward(gnn_tape *t, const gnn_layer *l, const gnn_layer_step *step, gnn_var h)
{
    return gnn_linear(t, gnn_neighbor_sum(t, step->block, h), l->params[W], step->ending);
}

const gnn_model_kind gnn_gcn = {.name = "gcn",
                                .activation = GNN_RELU,
                                .self_loops = true,
                                .needs_coefficients = true,
                                .declare = declare,
                                .forward = forward};
