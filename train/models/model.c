#include "train/models/model.h"

static const gnn_model_kind *const kinds[] = {&gnn_sage, &gnn_gcn, &gnn_gat};

typedef enum dropout_site { AT_INPUT, AT_OUTPUT, AT_ATTENTION } dropout_site;

const gnn_model_kind *gnn_model_kind_find(const char *name)
{
    for (size_t i = 0; i < GNN_COUNT_OF(kinds); i++)
        if (!strcmp(kinds[i]->name, name)) return kinds[i];
    return NULL;
}

void gnn_model_declare(gnn_model *m, const gnn_model_config *config, gnn_params *params)
{
    m->config = *config;
    for (int l = 0; l < config->n_layers; l++) {
        bool is_last = l + 1 == config->n_layers;
        m->layers[l] = (gnn_layer){.index = l,
                                   .n_inputs = l ? config->hidden : config->n_inputs,
                                   .n_outputs = is_last ? config->n_outputs : config->hidden,
                                   .heads = is_last ? 1 : config->heads};
        config->kind->declare(&m->layers[l], params);
        m->layers[l].end = params->n_floats;
    }
}

static gnn_dropout dropout_at(const gnn_key *step_key, int layer, dropout_site site, double p)
{
    if (!step_key) return (gnn_dropout){0};
    return gnn_dropout_make(gnn_key_fold(gnn_key_fold(*step_key, (uint64_t)layer), site), p);
}

gnn_var gnn_model_forward(const gnn_model *m, gnn_tape *t, const gnn_block *blocks, gnn_tensor features,
                          const gnn_key *dropout_key)
{
    const gnn_model_config *c = &m->config;
    gnn_var h = gnn_tape_input(t, features);
    if (c->normalize || c->input_dropout > 0) h = gnn_load(t, h, c->normalize);
    if (c->input_dropout > 0) { /* Also in evaluation, whose tensors then reuse training's buffers in the same order. */
        gnn_dropout dropout = dropout_at(dropout_key, 0, AT_INPUT, c->input_dropout);
        h = gnn_activate(t, h, (gnn_ending){.dropout = dropout, .nodes = blocks[0].src_nodes});
    }
    for (int l = 0; l < c->n_layers; l++) {
        gnn_layer_step step = {.block = &blocks[l],
                               .ending = {.bias = m->layers[l].bias, .nodes = blocks[l].dst_nodes},
                               .attention_dropout = dropout_at(dropout_key, l, AT_ATTENTION, c->attention_dropout)};
        if (l + 1 < c->n_layers) {
            step.ending.activation = c->activation;
            step.ending.dropout = dropout_at(dropout_key, l, AT_OUTPUT, c->dropout);
        }
        h = c->kind->forward(t, &m->layers[l], &step, h);
    }
    return h;
}
