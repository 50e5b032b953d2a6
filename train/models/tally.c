#include "train/models/tally.h"

static gnn_var multiply(gnn_tape *t, gnn_tally *s, gnn_var bias, gnn_ending ending)
{
    gnn_var in[GNN_MAX_INPUTS] = {[4] = bias};
    memcpy(in, s->factors, (size_t)s->n_factors * sizeof *in);
    s->n_factors = 0;
    return gnn_tape_apply(t, GNN_OP_linear, gnn_ending_args(ending), in);
}

void gnn_tally_add_product(gnn_tape *t, gnn_tally *s, gnn_var x, gnn_var w)
{
    if (s->n_factors == GNN_COUNT_OF(s->factors))
        gnn_tally_add_rows(t, s, multiply(t, s, (gnn_var){0}, (gnn_ending){0}));
    s->factors[s->n_factors++] = x;
    s->factors[s->n_factors++] = w;
}

void gnn_tally_add_rows(gnn_tape *t, gnn_tally *s, gnn_var x)
{
    s->total = s->total.id ? gnn_tape_add_into(t, s->total, x) : x;
}

void gnn_tally_add_bias(gnn_tape *t, gnn_tally *s, const gnn_param *bias)
{
    s->bias = gnn_accumulate(t, s->bias, gnn_tape_param(t, bias));
}

gnn_var gnn_tally_finish(gnn_tape *t, gnn_tally *s, gnn_ending ending)
{
    if (!s->total.id) return multiply(t, s, s->bias, ending);
    gnn_tally_add_rows(t, s, multiply(t, s, s->bias, (gnn_ending){0}));
    /* Dropout comes only with an activation, so evaluation takes the same path, and the same buffers. */
    return ending.activation ? gnn_activate(t, s->total, ending) : s->total;
}
