/* Runs a model's layer without its edges. Every layer has one op that follows edges, and all else in it works row by
 * row. So the layer falls into two halves that need no graph: one makes each node's message, which is that op's input,
 * and the other finishes a node from that op's output, its sum. Both are the model's own code, run on the devices with
 * that op diverted.
 *
 * The ranks take batches in turn. A batch's size follows from the layer alone, since it can change the rounding. */
#ifndef GNN_TRAIN_PREDICT_HALVES_H
#define GNN_TRAIN_PREDICT_HALVES_H

#include "train/predict/node_rows.h"
#include "train/trainer.h"

typedef struct gnn_cut {
    int layer;
    gnn_op op;
    int32_t n_inputs, n_outputs;
    int32_t width, heads; /* of a sum; heads is 0 without attention */
    bool sends_input;     /* a node's message is its input row, so there is no first half */
    int32_t batch_rows;
    size_t host_bytes; /* of a gnn_halves */
} gnn_cut;

/* A message has what is summed, then with attention the node's scores as a src, then those as a dst. */
static inline int32_t gnn_cut_message_width(const gnn_cut *cut)
{
    return cut->width + 2 * cut->heads;
}

gnn_status gnn_cut_find(gnn_trainer *t, int layer, gnn_cut *cut, gnn_error *err);

typedef struct gnn_halves gnn_halves;

/* Borrows all its arguments. The trainer's parameters must be placed. Close *out after a failure too. */
gnn_status gnn_halves_open(gnn_trainer *t, const gnn_cut *cut, const gnn_node_rows *input, gnn_halves **out,
                           gnn_error *err);
void gnn_halves_close(gnn_halves *h);

/* Appends these nodes' messages to `out` or, given their (n, width) sums, the layer's output. */
gnn_status gnn_halves_run(gnn_halves *h, const gnn_node *nodes, int64_t n, const float *sums, gnn_sheet *out,
                          gnn_error *err);
/* How many nodes keep every rank busy once. */
int64_t gnn_halves_round(const gnn_halves *h);

#endif
