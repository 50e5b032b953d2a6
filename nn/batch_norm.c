/* Batch norm (Ioffe and Szegedy, 2015) over the rows of all ranks, from ops whose gradients the tape joins. The squares
 * are taken about the mean, in a second pass, as a float's sum of plain squares would cancel. That makes two sums over
 * ranks forwards, and one backwards: the squares have no slope in the center, as it is their mean. */
#include "nn/layers.h"

enum { MEAN = 1, VARIANCE = 2, N_TRAINING_TENSORS = 7 };

static gnn_var constant(gnn_tape *t, gnn_var v)
{
    return gnn_tape_input(t, *gnn_tape_value(t, v));
}

static gnn_var moments(gnn_tape *t, gnn_var x, gnn_var center)
{
    return gnn_tape_sum_over_ranks(t, gnn_tape_apply(t, GNN_OP_moments, (gnn_op_args){0}, GNN_INPUTS(x, center)));
}

static gnn_var average(gnn_tape *t, gnn_var sums, int32_t moment, const gnn_param *running)
{
    gnn_op_args args = {.moment = moment};
    return gnn_tape_apply(t, GNN_OP_average, args, GNN_INPUTS(sums, gnn_tape_param(t, running)));
}

gnn_var gnn_batch_norm(gnn_tape *t, gnn_var x, const gnn_param *w, const gnn_param *mean, const gnn_param *variance,
                       gnn_ending end, bool training)
{
    const gnn_param *running[] = {[MEAN] = mean, [VARIANCE] = variance};
    gnn_var used[] = {[MEAN] = gnn_tape_param(t, mean), [VARIANCE] = gnn_tape_param(t, variance)};
    if (training || gnn_tape_is_rehearsing(t)) {
        gnn_var center = average(t, moments(t, constant(t, x), (gnn_var){0}), MEAN, NULL);
        gnn_var sums = moments(t, x, center);
        for (int32_t k = MEAN; k <= VARIANCE; k++) {
            used[k] = average(t, sums, k, NULL);
            gnn_tape_assign(t, running[k], average(t, constant(t, sums), k, running[k]));
        }
    } else {
        gnn_tape_skip(t, N_TRAINING_TENSORS);
    }
    return gnn_tape_apply(t, GNN_OP_batch_norm, gnn_ending_args(end),
                          GNN_INPUTS(x, gnn_tape_param(t, w), gnn_tape_param(t, end.bias), used[MEAN], used[VARIANCE]));
}
