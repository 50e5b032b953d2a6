#include "train/clicks/model.h"

void gnn_wide_deep_declare(gnn_wide_deep *m, gnn_params *params)
{
    const int32_t widths[] = {m->n_fields * m->embedding_width, m->hidden, m->hidden, 1};
    for (int l = 0; l < GNN_DEEP_LAYERS; l++) {
        int32_t n_numbers = l ? 0 : m->n_numbers;
        double bound = 1 / sqrt(widths[l] + n_numbers);
        m->weights[l] = gnn_params_add(params, GNN_SHAPE(widths[l + 1], widths[l]), bound, "fc%d.weight", l + 1);
        if (n_numbers)
            m->number_weights = gnn_params_add(params, GNN_SHAPE(m->hidden, n_numbers), bound, "fc1.number_weight");
        m->biases[l] = gnn_params_add(params, GNN_SHAPE(widths[l + 1]), bound, "fc%d.bias", l + 1);
    }
}

static gnn_ending hidden_ending(const gnn_wide_deep *m, int l, const gnn_click_input *in, const gnn_key *key)
{
    gnn_dropout dropout = key ? gnn_dropout_make(gnn_key_fold(*key, (uint64_t)l), m->dropout) : (gnn_dropout){0};
    return (gnn_ending){m->biases[l], m->activation, dropout, in->examples};
}

gnn_var gnn_wide_deep_forward(const gnn_wide_deep *m, gnn_tape *t, const gnn_click_input *in,
                              const gnn_key *dropout_key)
{
    gnn_var numbers = m->n_numbers ? gnn_tape_input(t, in->numbers) : (gnn_var){0};
    gnn_var h =
        gnn_linear2(t, in->deep, m->weights[0], numbers, m->number_weights, hidden_ending(m, 0, in, dropout_key));
    h = gnn_linear(t, h, m->weights[1], hidden_ending(m, 1, in, dropout_key));
    /* The wide part is more columns of the last layer, whose weights stay 1. */
    return gnn_tape_apply(t, GNN_OP_linear, (gnn_op_args){0},
                          GNN_INPUTS(h, gnn_tape_param(t, m->weights[2]), in->wide, gnn_tape_input(t, in->ones),
                                     gnn_tape_param(t, m->biases[2])));
}
