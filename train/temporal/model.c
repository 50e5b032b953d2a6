/* The forward pass of JODIE (Kumar et al., 2019), TGAT (Xu et al., 2020), TGN (Rossi et al., 2020), DySAT (Sankar et
 * al., 2020) and APAN (Wang et al., 2021), in the common form that TGL (Zhou et al., 2022) gives them. */
#include "train/temporal/model.h"

enum { UPDATER_SITE = GNN_MAX_ATTENTIONS };
static const gnn_var absent;

static gnn_dropout dropout_at(const gnn_temporal_step *s, int site, bool of_attention)
{
    const gnn_train_options *o = &s->model->config->options;
    if (!s->dropout_key) return (gnn_dropout){0};
    return gnn_dropout_make(gnn_key_fold(*s->dropout_key, 2 * (uint64_t)site + of_attention),
                            of_attention ? o->attention_dropout.value : o->dropout.value);
}

static gnn_var given(gnn_tape *t, gnn_tensor tensor)
{
    return tensor.width ? gnn_tape_input(t, tensor) : absent;
}

/* Of the first part alone. */
static gnn_var affine(gnn_tape *t, const gnn_affine *a, gnn_var x)
{
    return gnn_linear(t, x, a->weight, (gnn_ending){.bias = a->bias});
}

static gnn_var normalized(gnn_tape *t, const gnn_affine *norm, gnn_var x)
{
    return gnn_layer_norm(t, x, norm->weight, (gnn_ending){.bias = norm->bias});
}

static gnn_var encoded(gnn_tape *t, gnn_time_code code, gnn_tensor ages)
{
    return code.frequency ? gnn_encode_time(t, gnn_tape_input(t, ages), code.frequency, code.phase) : absent;
}

/* From a row for each node to one for each input. */
static gnn_var per_input(const gnn_temporal_step *s, gnn_var x)
{
    return s->model->config->state_per_query ? gnn_pick(s->tape, &s->input->node_picks, x) : x;
}

/* Keys and values are never made. As q . (W x) = (W' q) . x and sum(alpha W x) = W sum(alpha x), each projection runs
 * once for a query, not once for each of its edges. */
static gnn_var attend(const gnn_temporal_step *s, int site, const gnn_attention *a, const gnn_event_edges *edges,
                      gnn_var spread, gnn_var h, gnn_tensor rows)
{
    gnn_tape *t = s->tape;
    gnn_var sums = gnn_attend_events(t, edges, spread, h, given(t, rows), a->time.frequency, a->time.phase, a->heads,
                                     dropout_at(s, site, true));
    return gnn_head_merge(t, sums, a->value, a->heads);
}

static gnn_ending rectified(const gnn_temporal_step *s, int site, const gnn_affine *a, const gnn_event_edges *edges)
{
    return (gnn_ending){a->bias, GNN_RELU, dropout_at(s, site, false), edges->block.dst_nodes};
}

static gnn_var transform(const gnn_temporal_step *s, gnn_var state)
{
    gnn_tape *t = s->tape;
    const gnn_attention *a = &s->model->transformer;
    const gnn_event_edges *mailbox = &s->input->mailbox;
    gnn_var spread = per_input(s, gnn_head_spread(t, affine(t, &a->query, state), a->key, a->heads));
    gnn_var read = attend(s, UPDATER_SITE, a, mailbox, spread, absent, s->input->mails);
    gnn_var x = normalized(t, &a->norm, gnn_add(t, read, per_input(s, state)));
    return gnn_linear(t, x, a->out.weight, rectified(s, UPDATER_SITE, &a->out, mailbox));
}

gnn_var gnn_temporal_update(const gnn_temporal_step *s)
{
    gnn_tape *t = s->tape;
    const gnn_temporal_model *m = s->model;
    int updater = m->config->options.temporal.updater;
    gnn_var state = gnn_tape_input(t, s->input->state);
    if (updater == GNN_UPDATER_TRANSFORMER) return transform(s, state);

    gnn_var mail = gnn_tape_input(t, s->input->mails), time = encoded(t, m->time, s->input->ages), from_mail;
    if (m->config->state_per_query) { /* Only the time's part differs between a node's queries. */
        from_mail = per_input(s, affine(t, &m->mail, mail));
        from_mail = gnn_add(t, from_mail, gnn_linear(t, time, m->mail.second_weight, (gnn_ending){0}));
    } else {
        from_mail =
            gnn_linear2(t, mail, m->mail.weight, time, m->mail.second_weight, (gnn_ending){.bias = m->mail.bias});
    }
    gnn_var from_state = per_input(s, affine(t, &m->state, state));
    if (updater == GNN_UPDATER_GRU) return gnn_gru(t, from_mail, from_state, per_input(s, state));
    return gnn_activate(t, gnn_add(t, from_mail, from_state), (gnn_ending){.activation = GNN_TANH});
}

static gnn_var attention_layer(const gnn_temporal_step *s, int index, gnn_var h)
{
    gnn_tape *t = s->tape;
    const gnn_attention *a = &s->model->attentions[index];
    const gnn_event_input *in = s->input;
    /* A query's own age is 0, so its code is part of the bias. */
    gnn_var bias = a->time.frequency ? gnn_linear(t, encoded(t, a->time, in->zero), a->query.second_weight,
                                                  (gnn_ending){.bias = a->query.bias})
                   : h.id            ? gnn_tape_param(t, a->query.bias)
                                     : gnn_tape_input(t, in->ones);
    gnn_var self = h.id ? gnn_pick(t, &in->self_picks[index], h) : absent;
    gnn_var query = h.id ? gnn_tape_apply(t, GNN_OP_linear, (gnn_op_args){0},
                                          GNN_INPUTS(self, gnn_tape_param(t, a->query.weight), absent, absent, bias))
                         : bias;
    gnn_var spread = gnn_head_spread(t, query, a->key, a->heads);
    if (index % s->model->config->n_layers == 0) { /* All of that is the same for a node at any time. */
        spread = gnn_pick(t, &in->dst_selves[index], spread);
        if (h.id) self = gnn_pick(t, &in->dst_selves[index], self);
    }
    gnn_var read = attend(s, index, a, &in->edges[index], spread, h, in->event_features);
    gnn_ending ending = rectified(s, index, &a->out, &in->edges[index]);
    return normalized(t, &a->norm, gnn_linear2(t, read, a->out.weight, self, a->out.second_weight, ending));
}

/* One step of the RNN over snapshots, whose state starts as zeros. */
static gnn_var combine(gnn_tape *t, const gnn_temporal_model *m, gnn_var embeddings, gnn_var state)
{
    gnn_var x = affine(t, &m->combiner_input, embeddings);
    if (state.id) x = gnn_add(t, x, gnn_linear(t, state, m->combiner_state.weight, (gnn_ending){0}));
    return gnn_activate(t, x, (gnn_ending){.bias = m->combiner_state.bias, .activation = GNN_TANH});
}

static gnn_var node_rows(const gnn_temporal_step *s)
{
    gnn_var features = given(s->tape, s->input->node_features);
    if (!s->model->config->learned_width) return features;
    gnn_var learned = gnn_table_input(s->tape, s->stage, s->tables, 0, 0, s->input->node_features.n_rows, 1);
    return features.id ? gnn_join(s->tape, features, learned) : learned;
}

static gnn_var first_rows(const gnn_temporal_step *s, gnn_var state)
{
    gnn_var features = node_rows(s);
    if (!state.id || !features.id) return state.id ? state : features;
    if (s->model->features.weight) features = affine(s->tape, &s->model->features, features);
    return gnn_add(s->tape, state, per_input(s, features));
}

gnn_var gnn_temporal_embed(const gnn_temporal_step *s, gnn_var state)
{
    gnn_tape *t = s->tape;
    const gnn_temporal_model *m = s->model;
    const gnn_temporal_config *c = m->config;
    gnn_var first = first_rows(s, state), z = absent;
    if (!c->n_layers) {
        z = normalized(t, &m->norm, gnn_pick(t, &s->input->root_picks, first));
        if (!m->projection.weight) return z;
        return gnn_add(t, z, gnn_multiply(t, z, affine(t, &m->projection, gnn_tape_input(t, s->input->idleness))));
    }
    for (int snapshot = c->n_snapshots - 1; snapshot >= 0; snapshot--) {
        gnn_var h = first;
        for (int layer = 0; layer < c->n_layers; layer++) h = attention_layer(s, snapshot * c->n_layers + layer, h);
        z = c->n_snapshots > 1 ? combine(t, m, h, z) : h;
    }
    return z;
}

gnn_var gnn_temporal_score(const gnn_temporal_step *s, gnn_var embeddings)
{
    gnn_tape *t = s->tape;
    const gnn_temporal_model *m = s->model;
    gnn_var src = gnn_pick(t, &s->input->src_picks, embeddings), dst = gnn_pick(t, &s->input->dst_picks, embeddings);
    gnn_var bias = gnn_add(t, gnn_tape_param(t, m->src.bias), gnn_tape_param(t, m->dst.bias));
    gnn_var hidden =
        gnn_tape_apply(t, GNN_OP_linear, (gnn_op_args){.activation = GNN_RELU},
                       GNN_INPUTS(src, gnn_tape_param(t, m->src.weight), dst, gnn_tape_param(t, m->dst.weight), bias));
    return affine(t, &m->out, hidden);
}
