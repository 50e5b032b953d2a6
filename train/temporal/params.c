/* A temporal model's parameters. They start as PyTorch's layers would, over the whole of a layer's input. */
#include <stdio.h>

#include "train/temporal/model.h"

typedef struct declaring {
    gnn_params *params;
    char prefix[32];
} declaring;

static gnn_param *add(const declaring *d, const char *name, const char *part, gnn_shape shape, int32_t fan_in)
{
    return gnn_params_add(d->params, shape, fan_in ? 1 / sqrt(fan_in) : 0, "%s%s.%s", d->prefix, name, part);
}

/* From parts of these widths, the second of which has that name. A fan_in of 0 is their sum. */
static gnn_affine affine2(const declaring *d, const char *name, int32_t n_outputs, int32_t width, const char *second,
                          int32_t second_width, int32_t fan_in)
{
    gnn_affine a = {0};
    if (!fan_in) fan_in = width + second_width;
    if (width) a.weight = add(d, name, "weight", GNN_SHAPE(n_outputs, width), fan_in);
    if (second_width) a.second_weight = add(d, name, second, GNN_SHAPE(n_outputs, second_width), fan_in);
    if (width || second_width) a.bias = add(d, name, "bias", GNN_SHAPE(n_outputs), fan_in);
    return a;
}

static gnn_affine affine(const declaring *d, const char *name, int32_t n_outputs, int32_t width)
{
    return affine2(d, name, n_outputs, width, NULL, 0, 0);
}

static gnn_affine norm(const declaring *d, int32_t width)
{
    gnn_param *weight = add(d, "norm", "weight", GNN_SHAPE(width), 0);
    weight->center = 1;
    return (gnn_affine){.weight = weight, .bias = add(d, "norm", "bias", GNN_SHAPE(width), 0)};
}

static declaring in_attention(const gnn_temporal_config *c, gnn_params *params, int index)
{
    declaring d = {.params = params};
    snprintf(d.prefix, sizeof d.prefix, "attention.%d.%d.", (char)(index % c->n_layers), (char)(index / c->n_layers));
    return d;
}

static const gnn_param *add_frequencies(declaring d, gnn_whole width)
{
    if (!width.value) return NULL;
    gnn_param *frequency = add(&d, "time", "frequency", GNN_SHAPE((int32_t)width.value), 0);
    frequency->start = GNN_START_FREQUENCIES;
    return frequency;
}

/* They span nine powers of ten, so one step of Adam's usual size would wipe out all the slow ones. Coming first, they
 * can take steps in proportion to their size. */
static void declare_frequencies(gnn_temporal_model *m, gnn_params *params)
{
    const gnn_temporal_config *c = m->config;
    const gnn_temporal_options *p = &c->options.temporal;
    if (c->state_width) m->time.frequency = add_frequencies((declaring){params, "updater."}, p->state_time_dim);
    for (int i = 0; i < c->n_snapshots * c->n_layers; i++)
        m->attentions[i].time.frequency = add_frequencies(in_attention(c, params, i), p->time_dim);
    if (p->frequency_steps == GNN_RELATIVE_STEPS) params->n_relative = params->n_floats;
}

static void add_phases(const declaring *d, gnn_time_code *code)
{
    if (code->frequency) code->phase = add(d, "time", "phase", code->frequency->shape, 0);
}

static void add_keys_and_values(const declaring *d, gnn_attention *a, int32_t width, int32_t n_inputs)
{
    a->key = add(d, "key", "weight", GNN_SHAPE(width, n_inputs + 1), (int32_t)gnn_max(1, n_inputs));
    a->value = add(d, "value", "weight", GNN_SHAPE(width, n_inputs + 1), (int32_t)gnn_max(1, n_inputs));
}

static void declare_updater(gnn_temporal_model *m, gnn_params *params)
{
    const gnn_temporal_config *c = m->config;
    const gnn_temporal_options *p = &c->options.temporal;
    declaring d = {params, "updater."};
    int32_t width = c->state_width, time_width = (int32_t)p->state_time_dim.value;
    add_phases(&d, &m->time);
    if (p->updater != GNN_UPDATER_TRANSFORMER) {
        int32_t n_gates = p->updater == GNN_UPDATER_GRU ? 3 : 1;
        m->mail = affine2(&d, "mail", n_gates * width, c->mail_width, "time_weight", time_width, width);
        m->state = affine(&d, "state", n_gates * width, width);
        return;
    }
    gnn_attention *a = &m->transformer;
    a->heads = (int32_t)p->state_heads;
    a->time = m->time;
    a->query = affine(&d, "query", width, width);
    add_keys_and_values(&d, a, width, c->mail_width + time_width);
    a->norm = norm(&d, width);
    a->out = affine(&d, "out", width, width);
}

static void declare_attention(gnn_temporal_model *m, gnn_params *params, int index)
{
    const gnn_temporal_config *c = m->config;
    gnn_attention *a = &m->attentions[index];
    declaring d = in_attention(c, params, index);
    int32_t n_inputs = index % c->n_layers ? c->width : gnn_temporal_input_width(c);
    int32_t time_width = (int32_t)c->options.temporal.time_dim.value;
    a->heads = (int32_t)c->options.heads;
    add_phases(&d, &a->time);
    a->query = affine2(&d, "query", c->width, n_inputs, "time_weight", time_width, 0);
    add_keys_and_values(&d, a, c->width, n_inputs + c->n_event_features + time_width);
    a->out = affine2(&d, "out", c->width, c->width, "self_weight", n_inputs, 0);
    a->norm = norm(&d, c->width);
}

static gnn_affine declare_projection(const declaring *d, int32_t width)
{
    gnn_param *weight = add(d, "projection", "weight", GNN_SHAPE(width, 1), 1);
    gnn_param *bias = add(d, "projection", "bias", GNN_SHAPE(width), 1);
    weight->start = bias->start = GNN_START_NORMAL;
    return (gnn_affine){.weight = weight, .bias = bias};
}

void gnn_temporal_declare(gnn_temporal_model *m, const gnn_temporal_config *config, gnn_params *params)
{
    const gnn_temporal_config *c = config;
    declaring d = {.params = params};
    *m = (gnn_temporal_model){.config = c};
    declare_frequencies(m, params);
    if (c->state_width) declare_updater(m, params);
    if (c->state_width && gnn_temporal_node_width(c) != c->state_width)
        m->features = affine(&d, "features", c->state_width, gnn_temporal_node_width(c));
    for (int i = 0; i < c->n_snapshots * c->n_layers; i++) declare_attention(m, params, i);
    if (!c->n_layers) m->norm = norm(&d, c->width);
    if (c->options.temporal.encoder == GNN_ENCODER_JODIE) m->projection = declare_projection(&d, c->width);
    if (c->n_snapshots > 1) {
        m->combiner_input = affine(&d, "combiner.input", c->width, c->width);
        m->combiner_state = affine(&d, "combiner.state", c->width, c->width);
    }
    m->src = affine(&d, "predictor.src", c->width, c->width);
    m->dst = affine(&d, "predictor.dst", c->width, c->width);
    m->out = affine(&d, "predictor.out", 1, c->width);
}
