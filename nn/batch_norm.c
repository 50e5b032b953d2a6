/* Batch norm (Ioffe and Szegedy, 2015) over the rows of all ranks, from ops whose gradients the tape joins. The squares
 * are taken about the mean, in a second pass, as a float's sum of plain squares would cancel. That makes two sums over
 * ranks forwards, and one backwards: the squares have no slope in the center, as it is their mean. */
#include "nn/layers.h"

enum { MEAN = 1, VARIANCE = 2 };

static gnn_var constant(gnn_tape *t, gnn_var v)
{
    return gnn_tape_input(t, *gnn_tape_value(t, v));
}

/* Without a center they serve only to find it, and pass no gradient on. Makes 2 n - 1 tensors. */
static gnn_var moments(gnn_tape *t, const gnn_var *x, int n, gnn_var center)
{
    gnn_var total = {0};
    for (int k = 0; k < n; k++) {
        gnn_var rows = center.id ? x[k] : constant(t, x[k]);
        gnn_var sums = gnn_tape_apply(t, GNN_OP_moments, (gnn_op_args){0}, GNN_INPUTS(rows, center));
        total = k ? gnn_add(t, total, sums) : sums;
    }
    return gnn_tape_sum_over_ranks(t, total);
}

static gnn_var average(gnn_tape *t, gnn_var sums, int32_t moment, const gnn_param *running)
{
    gnn_op_args args = {.moment = moment};
    return gnn_tape_apply(t, GNN_OP_average, args, GNN_INPUTS(sums, gnn_tape_param(t, running)));
}

gnn_statistics gnn_batch_statistics(gnn_tape *t, const gnn_var *x, int n, const gnn_param *running_mean,
                                    const gnn_param *running_variance, bool training)
{
    if (!training && !gnn_tape_is_rehearsing(t)) {
        gnn_tape_skip(t, 2 * (2 * n - 1) + 5); /* Two calls of moments, and five of average. */
        gnn_var mean = gnn_tape_param(t, running_mean);
        return (gnn_statistics){mean, gnn_tape_param(t, running_variance)};
    }
    gnn_var sums = moments(t, x, n, average(t, moments(t, x, n, (gnn_var){0}), MEAN, NULL));
    gnn_tape_assign(t, running_mean, average(t, constant(t, sums), MEAN, running_mean));
    gnn_tape_assign(t, running_variance, average(t, constant(t, sums), VARIANCE, running_variance));
    gnn_var mean = average(t, sums, MEAN, NULL);
    return (gnn_statistics){mean, average(t, sums, VARIANCE, NULL)};
}
