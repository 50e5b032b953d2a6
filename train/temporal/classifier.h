/* The classifier of a node's embedding at some time: Lin, ReLU, Lin. */
#ifndef GNN_TRAIN_TEMPORAL_CLASSIFIER_H
#define GNN_TRAIN_TEMPORAL_CLASSIFIER_H

#include "nn/layers.h"

/* Set the widths, and then declare it. */
typedef struct gnn_classifier {
    int32_t n_inputs, hidden, n_classes;
    const gnn_param *weights[2], *biases[2];
} gnn_classifier;

void gnn_classifier_declare(gnn_classifier *c, gnn_params *params);
/* Logits. Dropout follows the ReLU, and only it needs `rows`, which number the embeddings. */
gnn_var gnn_classifier_forward(const gnn_classifier *c, gnn_tape *t, gnn_tensor embeddings, gnn_dropout dropout,
                               const gnn_node *rows);

#endif
