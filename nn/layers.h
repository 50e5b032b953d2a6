/* The ops as a model writes them. ops.def gives their shapes and their maths. */
#ifndef GNN_NN_LAYERS_H
#define GNN_NN_LAYERS_H

#include "nn/tape.h"

/* How a layer ends. The zero value changes nothing. */
typedef struct gnn_ending {
    const gnn_param *bias;
    gnn_activation activation;
    gnn_dropout dropout;
    const gnn_node *nodes; /* of the rows, which key the dropout */
} gnn_ending;

#define GNN_INPUTS(...) ((gnn_var[GNN_MAX_INPUTS]){__VA_ARGS__})

static inline gnn_op_args gnn_ending_args(gnn_ending end)
{
    return (gnn_op_args){.activation = end.activation, .dropout = end.dropout, .nodes = end.nodes};
}

static inline gnn_var gnn_load(gnn_tape *t, gnn_var x, bool normalize)
{
    if (!normalize && !gnn_tape_value(t, x)->rows) return x;
    return gnn_tape_apply(t, GNN_OP_load, (gnn_op_args){.normalize = normalize}, GNN_INPUTS(x));
}

static inline gnn_var gnn_dst_rows(gnn_tape *t, const gnn_block *g, gnn_var x)
{
    return gnn_tape_apply(t, GNN_OP_dst_rows, (gnn_op_args){.block = g}, GNN_INPUTS(x));
}

static inline gnn_var gnn_neighbor_mean(gnn_tape *t, const gnn_block *g, gnn_var x)
{
    return gnn_tape_apply(t, GNN_OP_neighbor_mean, (gnn_op_args){.block = g}, GNN_INPUTS(x));
}

static inline gnn_var gnn_neighbor_sum(gnn_tape *t, const gnn_block *g, gnn_var x)
{
    return gnn_tape_apply(t, GNN_OP_neighbor_sum, (gnn_op_args){.block = g}, GNN_INPUTS(x));
}

static inline gnn_var gnn_linear2(gnn_tape *t, gnn_var x, const gnn_param *w, gnn_var x2, const gnn_param *w2,
                                  gnn_ending end)
{
    return gnn_tape_apply(t, GNN_OP_linear, gnn_ending_args(end),
                          GNN_INPUTS(x, gnn_tape_param(t, w), x2, gnn_tape_param(t, w2), gnn_tape_param(t, end.bias)));
}

static inline gnn_var gnn_linear(gnn_tape *t, gnn_var x, const gnn_param *w, gnn_ending end)
{
    return gnn_linear2(t, x, w, (gnn_var){0}, NULL, end);
}

static inline gnn_var gnn_activate(gnn_tape *t, gnn_var x, gnn_ending end)
{
    return gnn_tape_apply(t, GNN_OP_activate, gnn_ending_args(end), GNN_INPUTS(x, gnn_tape_param(t, end.bias)));
}

/* The ending's bias is the norm's own. */
static inline gnn_var gnn_layer_norm(gnn_tape *t, gnn_var x, const gnn_param *w, gnn_ending end)
{
    return gnn_tape_apply(t, GNN_OP_layer_norm, gnn_ending_args(end),
                          GNN_INPUTS(x, gnn_tape_param(t, w), gnn_tape_param(t, end.bias)));
}

/* Batch norm, in two steps. The statistics of training are each column's over the rows of n tensors on all ranks, and
 * move the running ones, which evaluation uses in their place. */
typedef struct gnn_statistics {
    gnn_var mean, variance;
} gnn_statistics;
gnn_statistics gnn_batch_statistics(gnn_tape *t, const gnn_var *x, int n, const gnn_param *running_mean,
                                    const gnn_param *running_variance, bool training);

/* The ending's bias is the norm's own. */
static inline gnn_var gnn_batch_norm(gnn_tape *t, gnn_var x, const gnn_param *w, gnn_statistics s, gnn_ending end)
{
    return gnn_tape_apply(t, GNN_OP_batch_norm, gnn_ending_args(end),
                          GNN_INPUTS(x, gnn_tape_param(t, w), gnn_tape_param(t, end.bias), s.mean, s.variance));
}

static inline gnn_var gnn_add(gnn_tape *t, gnn_var x, gnn_var y)
{
    return gnn_tape_apply(t, GNN_OP_add, (gnn_op_args){0}, GNN_INPUTS(x, y));
}

static inline gnn_var gnn_join(gnn_tape *t, gnn_var x, gnn_var y)
{
    return gnn_tape_apply(t, GNN_OP_join, (gnn_op_args){0}, GNN_INPUTS(x, y));
}

static inline gnn_var gnn_head_dot(gnn_tape *t, gnn_var z, const gnn_param *a, int32_t heads)
{
    return gnn_tape_apply(t, GNN_OP_head_dot, (gnn_op_args){.heads = heads}, GNN_INPUTS(z, gnn_tape_param(t, a)));
}

static inline gnn_var gnn_attend(gnn_tape *t, const gnn_block *g, gnn_var z, gnn_var src_score, gnn_var dst_score,
                                 gnn_dropout dropout)
{
    gnn_op_args args = {.block = g, .heads = gnn_tape_value(t, src_score)->width, .dropout = dropout};
    return gnn_tape_apply(t, GNN_OP_attend, args, GNN_INPUTS(z, src_score, dst_score));
}

static inline gnn_var gnn_attend_rows(gnn_tape *t, const gnn_block *g, gnn_var x, gnn_var a, gnn_var dst_score,
                                      gnn_dropout dropout)
{
    gnn_op_args args = {.block = g, .heads = gnn_tape_value(t, dst_score)->width, .dropout = dropout};
    return gnn_tape_apply(t, GNN_OP_attend_rows, args, GNN_INPUTS(x, a, dst_score));
}

static inline gnn_var gnn_edge_dot(gnn_tape *t, const gnn_block *g, gnn_var k, gnn_var q, int32_t heads)
{
    return gnn_tape_apply(t, GNN_OP_edge_dot, (gnn_op_args){.block = g, .heads = heads}, GNN_INPUTS(k, q));
}

static inline gnn_var gnn_edge_total(gnn_tape *t, const gnn_block *g, gnn_var scores, gnn_var before)
{
    return gnn_tape_apply(t, GNN_OP_edge_total, (gnn_op_args){.block = g}, GNN_INPUTS(scores, before));
}

static inline gnn_var gnn_edge_sum(gnn_tape *t, const gnn_block *g, gnn_var z, gnn_var scores, gnn_var total,
                                   gnn_dropout dropout)
{
    gnn_op_args args = {.block = g, .heads = gnn_tape_value(t, total)->width, .dropout = dropout};
    return gnn_tape_apply(t, GNN_OP_edge_sum, args, GNN_INPUTS(z, scores, total));
}

static inline gnn_var gnn_gelu(gnn_tape *t, gnn_var x)
{
    return gnn_tape_apply(t, GNN_OP_gelu, (gnn_op_args){0}, GNN_INPUTS(x));
}

static inline gnn_var gnn_gate(gnn_tape *t, gnn_var x, gnn_var y, const gnn_param *gate)
{
    return gnn_tape_apply(t, GNN_OP_mix, (gnn_op_args){0}, GNN_INPUTS(x, y, gnn_tape_param(t, gate)));
}

static inline gnn_var gnn_multiply(gnn_tape *t, gnn_var x, gnn_var y)
{
    return gnn_tape_apply(t, GNN_OP_multiply, (gnn_op_args){0}, GNN_INPUTS(x, y));
}

static inline gnn_var gnn_encode_time(gnn_tape *t, gnn_var ages, const gnn_param *frequency, const gnn_param *phase)
{
    return gnn_tape_apply(t, GNN_OP_encode_time, (gnn_op_args){0},
                          GNN_INPUTS(ages, gnn_tape_param(t, frequency), gnn_tape_param(t, phase)));
}

static inline gnn_var gnn_gru(gnn_tape *t, gnn_var from_input, gnn_var from_state, gnn_var state)
{
    return gnn_tape_apply(t, GNN_OP_gru, (gnn_op_args){0}, GNN_INPUTS(from_input, from_state, state));
}

static inline gnn_var gnn_head_spread(gnn_tape *t, gnn_var q, const gnn_param *w, int32_t heads)
{
    return gnn_tape_apply(t, GNN_OP_head_spread, (gnn_op_args){.heads = heads}, GNN_INPUTS(q, gnn_tape_param(t, w)));
}

static inline gnn_var gnn_head_merge(gnn_tape *t, gnn_var y, const gnn_param *w, int32_t heads)
{
    return gnn_tape_apply(t, GNN_OP_head_merge, (gnn_op_args){.heads = heads}, GNN_INPUTS(y, gnn_tape_param(t, w)));
}

static inline gnn_var gnn_attend_events(gnn_tape *t, const gnn_event_edges *edges, gnn_var u, gnn_var h, gnn_var e,
                                        const gnn_param *frequency, const gnn_param *phase, int32_t heads,
                                        gnn_dropout dropout)
{
    gnn_op_args args = {
        .block = &edges->block, .ages = edges->ages, .edge_rows = edges->rows, .heads = heads, .dropout = dropout};
    return gnn_tape_apply(t, GNN_OP_attend_events, args,
                          GNN_INPUTS(u, h, e, gnn_tape_param(t, frequency), gnn_tape_param(t, phase)));
}

static inline gnn_var gnn_cross_entropy(gnn_tape *t, gnn_var logits, const int32_t *labels, const float *class_weights,
                                        float scale)
{
    gnn_op_args args = {.labels = labels, .class_weights = class_weights, .scale = scale};
    return gnn_tape_apply(t, GNN_OP_cross_entropy, args, GNN_INPUTS(logits));
}

static inline gnn_var gnn_binary_cross_entropy(gnn_tape *t, gnn_var logits, const float *targets,
                                               const float *class_weights, float scale)
{
    gnn_op_args args = {.targets = targets, .class_weights = class_weights, .scale = scale};
    return gnn_tape_apply(t, GNN_OP_binary_cross_entropy, args, GNN_INPUTS(logits));
}

static inline gnn_var gnn_squared_error(gnn_tape *t, gnn_var x, const float *targets, float scale)
{
    return gnn_tape_apply(t, GNN_OP_squared_error, (gnn_op_args){.targets = targets, .scale = scale}, GNN_INPUTS(x));
}

#endif
