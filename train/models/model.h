/* A model is one file that declares a layer's parameters and gives its forward pass, and one row in model.c. What all
 * models share is here: the input's treatment, the widths, and how each layer ends. */
#ifndef GNN_TRAIN_MODELS_MODEL_H
#define GNN_TRAIN_MODELS_MODEL_H

#include "nn/layers.h"

#define GNN_LAYER_PARAMS 4

typedef struct gnn_layer {
    int index;
    int32_t n_inputs, n_outputs, heads;
    int64_t end;                                      /* of its parameters, in the flat arrays */
    const gnn_param *bias, *params[GNN_LAYER_PARAMS]; /* for `declare` to fill */
    const gnn_param *norm_weight, *norm_bias;         /* or NULL */
} gnn_layer;

/* What a layer is given for one batch. */
typedef struct gnn_layer_step {
    const gnn_block *block;
    gnn_ending ending; /* its bias, and for a hidden layer without a norm the activation and dropout */
    gnn_dropout attention_dropout;
} gnn_layer_step;

typedef struct gnn_model_kind {
    const char *name;
    gnn_activation activation; /* by default */
    bool self_loops;           /* by default */
    bool needs_coefficients, has_attention;
    void (*declare)(gnn_layer *layer, gnn_params *params);
    /* h is (n_src, n_inputs) and, in the first layer, may be scattered rows. Returns (n_dst, n_outputs). */
    gnn_var (*forward)(gnn_tape *t, const gnn_layer *layer, const gnn_layer_step *step, gnn_var h);
} gnn_model_kind;

extern const gnn_model_kind gnn_sage, gnn_gcn, gnn_gat;
const gnn_model_kind *gnn_model_kind_find(const char *name);

typedef struct gnn_model_config {
    const gnn_model_kind *kind;
    int n_layers;
    int32_t n_inputs, hidden, n_outputs, heads;
    gnn_activation activation;
    double dropout, input_dropout, attention_dropout;
    bool normalize, layer_norm, residual;
} gnn_model_config;

typedef struct gnn_model {
    gnn_model_config config;
    gnn_layer layers[GNN_MAX_LAYERS];
    bool headless; /* the forward pass stops before the last layer, and gives a row for each of its src */
} gnn_model;

void gnn_model_declare(gnn_model *m, const gnn_model_config *config, gnn_params *params);

/* One whole layer, with the input's treatment if it is the first. h has a row for each src of the block, and may be
 * scattered rows in any layer. Returns a row for each dst. `dropout_key` is the step's, or NULL for evaluation. */
gnn_var gnn_model_layer(const gnn_model *m, gnn_tape *t, int layer, const gnn_block *block, gnn_var h,
                        const gnn_key *dropout_key);
/* All layers in turn. Returns (n_seeds, n_outputs). */
gnn_var gnn_model_forward(const gnn_model *m, gnn_tape *t, const gnn_block *blocks, gnn_tensor features,
                          const gnn_key *dropout_key);

/* The bound of Glorot and Bengio's uniform initialisation. */
static inline double gnn_glorot(int32_t fan_in, int32_t fan_out)
{
    return sqrt(6.0 / ((double)fan_in + fan_out));
}

#endif
