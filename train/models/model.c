#include "train/models/model.h"

#include "train/models/relational.h"

static const gnn_model_kind *const kinds[] = {&gnn_sage, &gnn_gcn, &gnn_gat, &gnn_rsage, &gnn_rgat, &gnn_hgt};

const gnn_model_kind *gnn_model_kind_find(const char *name)
{
    for (size_t i = 0; i < GNN_COUNT_OF(kinds); i++)
        if (!strcmp(kinds[i]->name, name)) return kinds[i];
    return NULL;
}

static void declare_norm(gnn_layer *l, gnn_params *p)
{
    gnn_param *weight = gnn_params_add(p, GNN_SHAPE(l->n_outputs), 0, "norms.%d.weight", l->index);
    weight->center = 1;
    l->norm_weight = weight;
    l->norm_bias = gnn_params_add(p, GNN_SHAPE(l->n_outputs), 0, "norms.%d.bias", l->index);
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
        if (config->layer_norm && !is_last) declare_norm(&m->layers[l], params);
        m->layers[l].end = params->n_floats;
    }
}

gnn_status gnn_model_open(gnn_model *m, const gnn_model_config *config, gnn_params *params, gnn_error *err)
{
    m->config = *config;
    m->config.n_inputs = 0;
    for (int type = 0; type < config->topology->n_types; type++)
        m->config.n_inputs = (int32_t)gnn_max(m->config.n_inputs, config->input_widths[type]);
    if (config->kind->relational) return gnn_network_open(m, params, err);
    if (config->topology->n_types > 1 || config->topology->n_relations > 1)
        return gnn_fail(err, GNN_EUSAGE,
                        "--model %s is for graphs of one node type and one relation; use rsage, rgat or hgt",
                        config->kind->name);
    gnn_model_declare(m, &m->config, params);
    return GNN_OK;
}

void gnn_model_close(gnn_model *m)
{
    gnn_network_close(m->network);
    m->network = NULL;
}

gnn_dropout gnn_dropout_at(const gnn_key *step_key, int layer, gnn_dropout_site site, double p)
{
    if (!step_key) return (gnn_dropout){0};
    return gnn_dropout_make(gnn_key_fold(gnn_key_fold(*step_key, (uint64_t)layer), site), p);
}

gnn_var gnn_treat_input(const gnn_model_config *c, gnn_tape *t, const gnn_block *block, gnn_var x,
                        const gnn_key *dropout_key)
{
    bool normalize = c->normalize && !c->input_is_normalized;
    if (normalize || c->input_dropout > 0) x = gnn_load(t, x, normalize);
    if (c->input_dropout == 0) return x;
    /* Also in evaluation, whose tensors then reuse training's buffers in the same order. */
    gnn_dropout dropout = gnn_dropout_at(dropout_key, 0, GNN_AT_INPUT, c->input_dropout);
    return gnn_activate(t, x, (gnn_ending){.dropout = dropout, .nodes = block->src_nodes});
}

gnn_var gnn_model_layer(const gnn_model *m, gnn_tape *t, int layer, const gnn_block *block, gnn_var h,
                        const gnn_key *dropout_key)
{
    const gnn_model_config *c = &m->config;
    const gnn_layer *l = &m->layers[layer];
    if (layer == 0) h = gnn_treat_input(c, t, block, h, dropout_key);
    gnn_layer_step step = {.block = block,
                           .ending = {.bias = l->bias, .nodes = block->dst_nodes},
                           .attention_dropout =
                               gnn_dropout_at(dropout_key, layer, GNN_AT_ATTENTION, c->attention_dropout)};
    if (layer + 1 == c->n_layers) return c->kind->forward(t, l, &step, h);

    /* Taken first, so that its gradient is added to the convolution's and h's needs no clearing. */
    gnn_var skip = c->residual && l->n_inputs == l->n_outputs ? gnn_dst_rows(t, block, h) : (gnn_var){0};
    gnn_ending ending = {.bias = c->layer_norm ? l->norm_bias : l->bias,
                         .activation = c->activation,
                         .dropout = gnn_dropout_at(dropout_key, layer, GNN_AT_OUTPUT, c->dropout),
                         .nodes = block->dst_nodes};
    if (!c->layer_norm) step.ending = ending;
    h = c->kind->forward(t, l, &step, h);
    if (c->layer_norm) h = gnn_layer_norm(t, h, l->norm_weight, ending);
    return skip.id ? gnn_add(t, h, skip) : h;
}

static void exchange(const gnn_model *m, gnn_tape *t, const gnn_route *routes, gnn_var *h)
{
    for (int type = 0; routes && type < m->config.topology->n_types; type++)
        if (h[type].id && gnn_model_reads(m, type)) h[type] = gnn_tape_exchange(t, &routes[type], h[type]);
}

void gnn_model_apply(const gnn_model *m, gnn_tape *t, const gnn_typed_layer *typed, const gnn_route *const *routes,
                     gnn_var h[GNN_MAX_TYPES], const gnn_key *dropout_key)
{
    for (int l = 0; l < m->config.n_layers - gnn_model_skips_last_layer(m); l++) {
        exchange(m, t, routes[l], h);
        if (m->network) gnn_network_layer(m, t, l, &typed[l], h, dropout_key);
        else h[0] = gnn_model_layer(m, t, l, typed[l].relations, h[0], dropout_key);
    }
    if (m->network && !m->headless) gnn_network_head(m, t, &typed[m->config.n_layers - 1], h, dropout_key);
    exchange(m, t, routes[m->config.n_layers], h);
}

bool gnn_model_rereads_input(const gnn_model *m)
{
    return m->network && gnn_network_rereads_input(m);
}
