/* Models of typed graphs. A kind gives a layer's parameters and, for one dst type at a time, its forward pass.
 * network.c puts the rest around it:
 *
 *     [input layer] -> (graph layer -> [norm] -> activation -> dropout) for each fan-out -> [head]
 *
 * The ops of a step follow from the options and the topology alone, never from the batch: a relation without edges runs
 * like any other. So ranks stay in step, and each parameter's gradient is written every time. */
#ifndef GNN_TRAIN_MODELS_RELATIONAL_H
#define GNN_TRAIN_MODELS_RELATIONAL_H

#include "train/models/model.h"

#define GNN_TYPE_PARAMS 9
#define GNN_RELATION_PARAMS 6

typedef struct gnn_relational_layer {
    int index;
    const gnn_model_config *config;
    int32_t n_inputs[GNN_MAX_TYPES], n_outputs, heads;
    /* The types that it makes rows of from their relations, and those that such a relation starts at. */
    bool receives[GNN_MAX_TYPES], sends[GNN_MAX_TYPES];
    const gnn_param *of_type[GNN_MAX_TYPES][GNN_TYPE_PARAMS]; /* for `declare` to fill */
    const gnn_param *of_relation[2 * GNN_MAX_RELATIONS][GNN_RELATION_PARAMS];
} gnn_relational_layer;

/* What a layer is given for one batch. */
typedef struct gnn_relational_step {
    const gnn_typed_layer *graph;
    const gnn_var *h;               /* each type's src; in the first layer they may be scattered rows */
    gnn_var kept[GNN_MAX_TYPES][2]; /* the kind's own, for what it derives from a type's src once; absent at first */
    gnn_dropout attention_dropout;
} gnn_relational_step;

typedef struct gnn_relational_kind {
    void (*declare)(gnn_relational_layer *l, gnn_params *p);
    /* `self` is the type's dst among h. Returns (its n_dst, n_outputs), ended as told; the ending has no bias. */
    gnn_var (*forward)(gnn_tape *t, const gnn_relational_layer *l, gnn_relational_step *step, int type, gnn_var self,
                       gnn_ending ending);
    bool (*rereads_input)(const gnn_relational_layer *l); /* in its backward pass; or NULL */
} gnn_relational_kind;

/* Loops r over the relations that end at a type. */
/* NOLINTBEGIN(bugprone-macro-parentheses): r is declared. */
#define GNN_EACH_RELATION_INTO(r, l, type)                                                                             \
    for (int r = gnn_relation_into(l, type, 0); r >= 0; r = gnn_relation_into(l, type, r + 1))
/* NOLINTEND(bugprone-macro-parentheses) */
/* The first from number `first` on, or -1. */
int gnn_relation_into(const gnn_relational_layer *l, int type, int first);

static inline int gnn_src_type(const gnn_relational_layer *l, int r)
{
    return l->config->topology->relations[r].src_type;
}

/* These name a parameter as PyG's HeteroConv does, convs.0.convs.<author___writes___paper>.bias, and as its layers with
 * a module for each type do, convs.0.skip.paper. `suffix` follows the type. */
gnn_param *gnn_relation_param(const gnn_relational_layer *l, gnn_params *p, int r, gnn_shape shape, double bound,
                              const char *name);
gnn_param *gnn_type_param(const gnn_relational_layer *l, gnn_params *p, int type, gnn_shape shape, double bound,
                          const char *name, const char *suffix);

/* The step's attention dropout, with draws of that relation's own. */
static inline gnn_dropout gnn_relation_dropout(const gnn_relational_step *step, int r)
{
    gnn_dropout dropout = step->attention_dropout;
    dropout.key = gnn_key_fold(dropout.key, (uint64_t)r);
    return dropout;
}

/* Between model.c and network.c. */
typedef enum gnn_dropout_site { GNN_AT_INPUT, GNN_AT_OUTPUT, GNN_AT_ATTENTION } gnn_dropout_site;
gnn_dropout gnn_dropout_at(const gnn_key *step_key, int layer, gnn_dropout_site site, double p);
gnn_var gnn_treat_input(const gnn_model_config *c, gnn_tape *t, const gnn_block *block, gnn_var x,
                        const gnn_key *dropout_key);

gnn_status gnn_network_open(gnn_model *m, gnn_params *params, gnn_error *err);
void gnn_network_close(struct gnn_network *n);
/* One whole layer, with the input's treatment if it is the first: h goes from each type's src to its dst. */
void gnn_network_layer(const gnn_model *m, gnn_tape *t, int layer, const gnn_typed_layer *graph, gnn_var *h,
                       const gnn_key *dropout_key);
void gnn_network_head(const gnn_model *m, gnn_tape *t, const gnn_typed_layer *last, gnn_var *h,
                      const gnn_key *dropout_key);
bool gnn_network_rereads_input(const gnn_model *m);

#endif
