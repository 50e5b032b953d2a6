/* What surrounds a relational kind's layers: which types each must make, the input layer, the norms and the head. */
#include <stdio.h>

#include "train/models/relational.h"

/* An upper bound on the parameters that one type has here in one layer, or in the input layer and the head. */
enum { OWN_TYPE_PARAMS = 10 };

typedef struct affine {
    const gnn_param *weight, *bias;
} affine;

/* How some rows end in one layer. The statistics are those of batch norm. */
typedef struct norm {
    affine scale;
    const gnn_param *mean, *variance;
} norm;

typedef struct stage {
    gnn_relational_layer layer;
    bool makes[GNN_MAX_TYPES];
    affine alone[GNN_MAX_TYPES]; /* for a type that no relation ends at */
    norm norms[GNN_MAX_TYPES];   /* by norm_owner */
} stage;

typedef struct head {
    affine hidden, output;
    norm norm;
} head;

typedef struct gnn_network {
    gnn_param *params;
    bool reads[GNN_MAX_TYPES];
    const gnn_param *inputs[GNN_MAX_TYPES];
    head heads[GNN_MAX_TYPES];
    stage stages[];
} gnn_network;

/* Part of a parameter's name. */
typedef struct label {
    char text[sizeof(gnn_param)];
} label;

int gnn_relation_into(const gnn_relational_layer *l, int type, int first)
{
    const gnn_topology *g = l->config->topology;
    for (int r = first; r < g->n_relations; r++)
        if (g->relations[r].dst_type == type) return r;
    return -1;
}

gnn_param *gnn_relation_param(const gnn_relational_layer *l, gnn_params *p, int r, gnn_shape shape, double bound,
                              const char *name)
{
    const gnn_topology *g = l->config->topology;
    const gnn_relation_ends *ends = &g->relations[r];
    return gnn_params_add(p, shape, bound, "convs.%d.convs.<%s___%s___%s>.%s", l->index, g->type_names[ends->src_type],
                          ends->name, g->type_names[ends->dst_type], name);
}

gnn_param *gnn_type_param(const gnn_relational_layer *l, gnn_params *p, int type, gnn_shape shape, double bound,
                          const char *name, const char *suffix)
{
    return gnn_params_add(p, shape, bound, "convs.%d.%s.%s%s", l->index, name, l->config->topology->type_names[type],
                          suffix);
}

/* Whether a layer ends with a norm, an activation and dropout. */
static bool is_hidden(const gnn_model_config *c, int layer)
{
    return layer + 1 < c->n_layers || c->frame.head != GNN_HEAD_NONE;
}

/* Works back from the wanted types. */
static void trace_needs(gnn_network *n, const gnn_model_config *c)
{
    memcpy(n->reads, c->wanted, sizeof n->reads);
    for (int k = c->n_layers - 1; k >= 0; k--) {
        stage *s = &n->stages[k];
        gnn_relational_layer *l = &s->layer;
        l->index = k;
        l->config = c;
        l->n_outputs = is_hidden(c, k) ? c->hidden : c->n_outputs;
        l->heads = is_hidden(c, k) ? c->heads : 1;
        memcpy(s->makes, n->reads, sizeof s->makes);
        for (int type = 0; type < c->topology->n_types; type++) {
            l->n_inputs[type] = k || c->frame.input_layer ? c->hidden : c->input_widths[type];
            if (!s->makes[type]) continue;
            GNN_EACH_RELATION_INTO (r, l, type)
                l->receives[type] = l->sends[gnn_src_type(l, r)] = n->reads[gnn_src_type(l, r)] = true;
        }
    }
}

/* With shared weights the rows of all types go through one norm together, which lies in the place of type 0. */
static int norm_owner(const gnn_model_config *c, int type)
{
    return c->frame.share_weights ? 0 : type;
}

static label norm_name(const gnn_model_config *c, int layer, int type)
{
    label name;
    if (c->frame.share_weights) snprintf(name.text, sizeof name.text, "norms.%d", layer);
    else snprintf(name.text, sizeof name.text, "norms.%d.%.127s", layer, c->topology->type_names[type]);
    return name;
}

/* Module `index` of a head. Only a link between two types has two heads, which then carry their types' names. */
static label head_name(const gnn_model_config *c, int type, int index)
{
    int n_heads = 0;
    for (int k = 0; k < c->topology->n_types; k++) n_heads += c->wanted[k];
    char place[16] = "";
    if (c->frame.head == GNN_HEAD_MLP) snprintf(place, sizeof place, ".%d", index);
    label name;
    snprintf(name.text, sizeof name.text, "%s%s%.127s%s", *place ? "mlp" : "classifier", n_heads > 1 ? "." : "",
             n_heads > 1 ? c->topology->type_names[type] : "", place);
    return name;
}

static gnn_param *declare_ones(gnn_params *p, int32_t width, label name, const char *suffix)
{
    gnn_param *param = gnn_params_add(p, GNN_SHAPE(width), 0, "%s.%s", name.text, suffix);
    param->center = 1;
    return param;
}

static void declare_running(norm *n, gnn_params *p, int32_t width, label name)
{
    n->mean = gnn_params_add(p, GNN_SHAPE(width), 0, "%s.running_mean", name.text);
    n->variance = declare_ones(p, width, name, "running_var");
}

static void declare_statistics(gnn_network *n, const gnn_model_config *c, gnn_params *p)
{
    for (int type = 0; type < c->topology->n_types; type++) {
        for (int k = 0; k < c->n_layers && is_hidden(c, k); k++) {
            norm *own = &n->stages[k].norms[norm_owner(c, type)];
            if (n->stages[k].makes[type] && !own->mean) declare_running(own, p, c->hidden, norm_name(c, k, type));
        }
        if (c->wanted[type] && c->frame.head == GNN_HEAD_MLP)
            declare_running(&n->heads[type].norm, p, c->hidden, head_name(c, type, 1));
    }
    p->n_fixed = p->n_floats;
}

static affine declare_scale(gnn_params *p, int32_t width, label name)
{
    affine a = {.weight = declare_ones(p, width, name, "weight")};
    a.bias = gnn_params_add(p, GNN_SHAPE(width), 0, "%s.bias", name.text);
    return a;
}

static affine declare_linear(gnn_params *p, int32_t n_inputs, int32_t n_outputs, label name)
{
    double bound = 1 / sqrt(n_inputs);
    affine a = {.weight = gnn_params_add(p, GNN_SHAPE(n_outputs, n_inputs), bound, "%s.weight", name.text)};
    a.bias = gnn_params_add(p, GNN_SHAPE(n_outputs), bound, "%s.bias", name.text);
    return a;
}

static void declare_stage(stage *s, const gnn_model_config *c, gnn_params *p)
{
    gnn_relational_layer *l = &s->layer;
    c->kind->relational->declare(l, p);
    for (int type = 0; type < c->topology->n_types; type++) {
        if (!s->makes[type]) continue;
        label name;
        snprintf(name.text, sizeof name.text, "lins.%d.%.127s", l->index, c->topology->type_names[type]);
        if (!l->receives[type]) s->alone[type] = declare_linear(p, l->n_inputs[type], l->n_outputs, name);
        affine *scale = &s->norms[norm_owner(c, type)].scale;
        if (c->frame.norm && is_hidden(c, l->index) && !scale->weight)
            *scale = declare_scale(p, c->hidden, norm_name(c, l->index, type));
    }
}

/* The MLP's modules are numbered as in torch.nn.Sequential(Linear, BatchNorm1d, ReLU, Dropout, Linear). */
static void declare_head(head *h, const gnn_model_config *c, int type, gnn_params *p)
{
    if (c->frame.head == GNN_HEAD_MLP) {
        h->hidden = declare_linear(p, c->hidden, c->hidden, head_name(c, type, 0));
        if (c->frame.norm) h->norm.scale = declare_scale(p, c->hidden, head_name(c, type, 1));
    }
    h->output = declare_linear(p, c->hidden, c->n_outputs, head_name(c, type, 4));
}

static void declare(gnn_model *m, gnn_params *p)
{
    gnn_network *n = m->network;
    const gnn_model_config *c = &m->config;
    const gnn_topology *g = c->topology;
    if (c->frame.norm == GNN_BATCH_NORM) declare_statistics(n, c, p);
    for (int type = 0; type < g->n_types && c->frame.input_layer; type++)
        if (n->reads[type])
            n->inputs[type] =
                gnn_params_add(p, GNN_SHAPE(c->hidden, c->input_widths[type]),
                               gnn_glorot(c->input_widths[type], c->hidden), "inputs.%s.weight", g->type_names[type]);
    for (int k = 0; k < c->n_layers; k++) {
        declare_stage(&n->stages[k], c, p);
        m->layers[k].end = p->n_floats;
    }
    for (int type = 0; type < g->n_types && c->frame.head != GNN_HEAD_NONE; type++)
        if (c->wanted[type]) declare_head(&n->heads[type], c, type, p);
}

gnn_status gnn_network_open(gnn_model *m, gnn_params *params, gnn_error *err)
{
    const gnn_model_config *c = &m->config;
    const gnn_topology *g = c->topology;
    int a_layer = g->n_types * (GNN_TYPE_PARAMS + OWN_TYPE_PARAMS) + g->n_relations * GNN_RELATION_PARAMS;
    int capacity = (c->n_layers + 1) * a_layer + GNN_FEW_PARAMS; /* A task may add its own. */
    gnn_network *n = m->network = gnn_calloc(1, sizeof *n + (size_t)c->n_layers * sizeof(stage));
    if (n) n->params = gnn_calloc((size_t)capacity, sizeof *n->params);
    if (!n || !n->params) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    trace_needs(n, c);
    for (int type = 0; type < g->n_types; type++)
        if (n->reads[type] && !c->input_widths[type])
            return gnn_fail(err, GNN_EUSAGE,
                            "--model %s needs features of the node type '%s', and the store has none; give an "
                            "--embedding-dim above 0, or ingest it with --fill-features mean",
                            c->kind->name, g->type_names[type]);
    gnn_params_house(params, n->params, capacity);
    declare(m, params);
    return GNN_OK;
}

void gnn_network_close(gnn_network *n)
{
    if (n) gnn_free(n->params);
    gnn_free(n);
}

static gnn_var linear(gnn_tape *t, gnn_var x, affine a, gnn_ending ending)
{
    ending.bias = a.bias;
    return gnn_linear(t, x, a.weight, ending);
}

/* A norm takes the ending over from what comes before it. */
static gnn_ending before_norm(const norm *n, gnn_ending ending)
{
    return n->scale.weight ? (gnn_ending){0} : ending;
}

/* Replaces each of n tensors, which have an ending each. */
static void normalize(gnn_tape *t, const norm *by, gnn_var *x, const gnn_ending *endings, int n, bool training)
{
    if (!by->scale.weight) return;
    gnn_statistics s = by->mean ? gnn_batch_statistics(t, x, n, by->mean, by->variance, training) : (gnn_statistics){0};
    for (int k = 0; k < n; k++) {
        gnn_ending ending = endings[k];
        ending.bias = by->scale.bias;
        x[k] = by->mean ? gnn_batch_norm(t, x[k], by->scale.weight, s, ending)
                        : gnn_layer_norm(t, x[k], by->scale.weight, ending);
    }
}

static void take_inputs(const gnn_model *m, gnn_tape *t, const gnn_typed_layer *graph, gnn_var *h,
                        const gnn_key *dropout_key)
{
    const gnn_network *n = m->network;
    for (int type = 0; type < m->config.topology->n_types; type++) {
        if (!n->reads[type]) continue;
        h[type] = gnn_treat_input(&m->config, t, &graph->types[type], h[type], dropout_key);
        if (n->inputs[type]) h[type] = gnn_linear(t, gnn_load(t, h[type], false), n->inputs[type], (gnn_ending){0});
    }
}

/* Sets out[type] for the types that go through one norm. */
static void make_types(const gnn_model_config *c, gnn_tape *t, const stage *s, gnn_relational_step *step, int owner,
                       const gnn_key *dropout_key, gnn_var *out)
{
    const gnn_relational_layer *l = &s->layer;
    bool hidden = is_hidden(c, l->index);
    gnn_var self[GNN_MAX_TYPES], rows[GNN_MAX_TYPES];
    gnn_ending endings[GNN_MAX_TYPES] = {0};
    int types[GNN_MAX_TYPES], n = 0;
    for (int type = 0; type < c->topology->n_types; type++)
        if (s->makes[type] && norm_owner(c, type) == owner) types[n++] = type;
    for (int k = 0; k < n; k++) {
        const gnn_block *g = &step->graph->types[types[k]];
        if (hidden)
            endings[k] = (gnn_ending){.activation = c->activation,
                                      .dropout = gnn_dropout_at(dropout_key, l->index, GNN_AT_OUTPUT, c->dropout),
                                      .nodes = g->dst_nodes};
        gnn_ending ending = before_norm(&s->norms[owner], endings[k]);
        self[k] = gnn_dst_rows(t, g, step->h[types[k]]);
        rows[k] = l->receives[types[k]] ? c->kind->relational->forward(t, l, step, types[k], self[k], ending)
                                        : linear(t, self[k], s->alone[types[k]], ending);
    }
    normalize(t, &s->norms[owner], rows, endings, n, dropout_key != NULL);
    for (int k = 0; k < n; k++)
        out[types[k]] =
            c->residual && hidden && l->n_inputs[types[k]] == l->n_outputs ? gnn_add(t, rows[k], self[k]) : rows[k];
}

void gnn_network_layer(const gnn_model *m, gnn_tape *t, int layer, const gnn_typed_layer *graph, gnn_var *h,
                       const gnn_key *dropout_key)
{
    const gnn_model_config *c = &m->config;
    const stage *s = &m->network->stages[layer];
    if (layer == 0) take_inputs(m, t, graph, h, dropout_key);
    gnn_relational_step step = {.graph = graph,
                                .h = h,
                                .attention_dropout =
                                    gnn_dropout_at(dropout_key, layer, GNN_AT_ATTENTION, c->attention_dropout)};
    gnn_var out[GNN_MAX_TYPES] = {0};
    for (int owner = 0; owner < c->topology->n_types; owner++) make_types(c, t, s, &step, owner, dropout_key, out);
    memcpy(h, out, sizeof out);
}

void gnn_network_head(const gnn_model *m, gnn_tape *t, const gnn_typed_layer *last, gnn_var *h,
                      const gnn_key *dropout_key)
{
    const gnn_model_config *c = &m->config;
    for (int type = 0; type < c->topology->n_types; type++) {
        const head *own = &m->network->heads[type];
        if (own->hidden.weight) {
            gnn_ending ending = {.activation = GNN_RELU,
                                 .dropout = gnn_dropout_at(dropout_key, c->n_layers, GNN_AT_OUTPUT, c->dropout),
                                 .nodes = last->types[type].dst_nodes};
            h[type] = linear(t, h[type], own->hidden, before_norm(&own->norm, ending));
            normalize(t, &own->norm, &h[type], &ending, 1, dropout_key != NULL);
        }
        if (own->output.weight) h[type] = linear(t, h[type], own->output, (gnn_ending){0});
    }
}

bool gnn_model_reads(const gnn_model *m, int type)
{
    return !m->network || m->network->reads[type];
}

bool gnn_network_rereads_input(const gnn_model *m)
{
    const gnn_relational_kind *kind = m->config.kind->relational;
    return !m->config.frame.input_layer && kind->rereads_input && kind->rereads_input(&m->network->stages[0].layer);
}
