/* A model is one file that declares a layer's parameters and gives its forward pass, and one row in model.c. What all
 * models share is here: the input's treatment, the widths, and how each layer ends. A plain kind knows one type and one
 * relation; a relational kind (relational.h) any number. */
#ifndef GNN_TRAIN_MODELS_MODEL_H
#define GNN_TRAIN_MODELS_MODEL_H

#include "base/topology.h"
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

/* What follows the graph layers, in the order of --head. Without one, the last graph layer gives the outputs. */
typedef enum gnn_head_kind { GNN_HEAD_NONE, GNN_HEAD_LINEAR, GNN_HEAD_MLP } gnn_head_kind;

/* In the order of --norm. */
typedef enum gnn_norm_kind { GNN_NO_NORM, GNN_BATCH_NORM, GNN_LAYER_NORM } gnn_norm_kind;

/* The choices that only a relational kind has. */
typedef struct gnn_frame {
    gnn_head_kind head;
    gnn_norm_kind norm;
    bool input_layer, share_weights;
} gnn_frame;

typedef struct gnn_model_kind {
    const char *name;
    gnn_activation activation; /* by default */
    bool self_loops;           /* by default */
    bool needs_coefficients, has_attention;
    void (*declare)(gnn_layer *layer, gnn_params *params);
    /* h is (n_src, n_inputs) and, in the first layer, may be scattered rows. Returns (n_dst, n_outputs). */
    gnn_var (*forward)(gnn_tape *t, const gnn_layer *layer, const gnn_layer_step *step, gnn_var h);
    const struct gnn_relational_kind *relational; /* in place of those two, or NULL */
    gnn_frame frame;                              /* by default */
} gnn_model_kind;

extern const gnn_model_kind gnn_sage, gnn_gcn, gnn_gat, gnn_rsage, gnn_rgat, gnn_hgt;
const gnn_model_kind *gnn_model_kind_find(const char *name);

typedef struct gnn_model_config {
    const gnn_model_kind *kind;
    int n_layers;
    int32_t n_inputs, hidden, n_outputs, heads;
    gnn_activation activation;
    double dropout, input_dropout, attention_dropout;
    bool normalize, layer_norm, residual;
    bool input_is_normalized; /* by the caller, where `normalize` asks: only it can tell features from embeddings */
    gnn_frame frame;

    /* For gnn_model_open, which takes n_inputs from them. */
    const gnn_topology *topology; /* borrowed */
    int32_t input_widths[GNN_MAX_TYPES];
    bool wanted[GNN_MAX_TYPES]; /* the types whose outputs are: the labelled one, or both ends of a link */
} gnn_model_config;

typedef struct gnn_model {
    gnn_model_config config;
    gnn_layer layers[GNN_MAX_LAYERS]; /* of a relational kind, only `end` */
    struct gnn_network *network;      /* of a relational kind */
    /* The forward pass gives rows `hidden` wide. It leaves out the head or, without one, the last layer, and then gives
     * a row for each of that layer's src. */
    bool headless;
} gnn_model;

/* Declares the first of the parameters, which must not outlive the model. Only what can reach a wanted type gets any.
 * Fails with GNN_EUSAGE if a plain kind is given a typed graph, or a type that it must read has no input. */
gnn_status gnn_model_open(gnn_model *m, const gnn_model_config *config, gnn_params *params, gnn_error *err);
/* Accepts the zero value. */
void gnn_model_close(gnn_model *m);

/* The forward pass of any kind. h[type] starts as a row for each of that type's src in typed[0], which may be scattered
 * rows; for each wanted type it ends as (its dst in the last layer, n_outputs). `dropout_key` is the step's, or NULL
 * for evaluation. Every rank must run a training step, also one without seeds.
 *
 * A split batch has routes[level][type] for each of n_layers + 1 levels. h[type] starts as the rows that
 * the rank holds, and ends as those of its seeds. With NULL for each level, the batch is whole. */
void gnn_model_apply(const gnn_model *m, gnn_tape *t, const gnn_typed_layer *typed, const gnn_route *const *routes,
                     gnn_var h[GNN_MAX_TYPES], const gnn_key *dropout_key);
/* Whether the type's input can reach a wanted type. */
bool gnn_model_reads(const gnn_model *m, int type);
/* Whether the backward pass reads the input's scattered rows again, so that they must stay until it is over. */
bool gnn_model_rereads_input(const gnn_model *m);

static inline bool gnn_model_skips_last_layer(const gnn_model *m)
{
    return m->headless && m->config.frame.head == GNN_HEAD_NONE;
}

/* The rest is for plain kinds, and needs no topology. */
void gnn_model_declare(gnn_model *m, const gnn_model_config *config, gnn_params *params);
/* One whole layer, with the input's treatment if it is the first. h has a row for each src of the block, and may be
 * scattered rows in any layer. Returns a row for each dst. */
gnn_var gnn_model_layer(const gnn_model *m, gnn_tape *t, int layer, const gnn_block *block, gnn_var h,
                        const gnn_key *dropout_key);

/* The bound of Glorot and Bengio's uniform initialisation. */
static inline double gnn_glorot(int32_t fan_in, int32_t fan_out)
{
    return sqrt(6.0 / ((double)fan_in + fan_out));
}

#endif
