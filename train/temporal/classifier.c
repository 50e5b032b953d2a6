#include "train/temporal/classifier.h"

void gnn_classifier_declare(gnn_classifier *c, gnn_params *params)
{
    const int32_t widths[] = {c->n_inputs, c->hidden, c->n_classes};
    for (int l = 0; l < 2; l++) {
        double bound = 1 / sqrt(widths[l]);
        c->weights[l] = gnn_params_add(params, GNN_SHAPE(widths[l + 1], widths[l]), bound, "fc%d.weight", l + 1);
        c->biases[l] = gnn_params_add(params, GNN_SHAPE(widths[l + 1]), bound, "fc%d.bias", l + 1);
    }
}

gnn_var gnn_classifier_forward(const gnn_classifier *c, gnn_tape *t, gnn_tensor embeddings, gnn_dropout dropout,
                               const gnn_node *rows)
{
    gnn_var h = gnn_tape_input(t, embeddings);
    h = gnn_linear(t, h, c->weights[0], (gnn_ending){c->biases[0], GNN_RELU, dropout, rows});
    return gnn_linear(t, h, c->weights[1], (gnn_ending){.bias = c->biases[1]});
}
