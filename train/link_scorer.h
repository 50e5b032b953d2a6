/* From the embeddings of a pair's two ends to its logit. */
#ifndef GNN_TRAIN_LINK_SCORER_H
#define GNN_TRAIN_LINK_SCORER_H

#include "nn/layers.h"

/* Set the first members, then declare it. */
typedef struct gnn_link_scorer {
    int32_t width;
    bool is_mlp;       /* else the dot product */
    bool is_symmetric; /* the MLP sees only the ends' product, so their order cannot matter */

    const gnn_param *product, *src, *dst, *bias, *out, *out_bias;
} gnn_link_scorer;

#define GNN_SCORER_PREFIX "scorer." /* of its parameters' names */

void gnn_link_scorer_declare(gnn_link_scorer *s, gnn_params *params);
/* src and dst are (n, width), and `ones` is that many ones on the device. Returns (n, 1). */
gnn_var gnn_link_scorer_forward(const gnn_link_scorer *s, gnn_tape *t, gnn_var src, gnn_var dst, const float *ones);

#endif
