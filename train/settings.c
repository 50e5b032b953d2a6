#include "train/settings.h"

#include <stdio.h>

#include "base/budget.h"
#include "base/parallel.h"

#define DEFAULT_FANOUT "15,10,5"

static bool is_on(int choice, bool fallback)
{
    return choice == GNN_AUTO ? fallback : choice == GNN_ON;
}

static gnn_status resolve_frame(const gnn_train_options *o, gnn_model_config *m, gnn_error *err)
{
    const gnn_model_kind *kind = m->kind;
    if (!kind->relational) return gnn_refuse_options(o, GNN_RELATIONAL_OPTIONS, kind->name, err);
    m->frame = (gnn_frame){.head = o->head ? (gnn_head_kind)(o->head - 1) : kind->frame.head,
                           .input_layer = is_on(o->input_layer, kind->frame.input_layer),
                           .norm = o->norm         ? (gnn_norm_kind)(o->norm - 1)
                                   : o->layer_norm ? GNN_LAYER_NORM
                                                   : kind->frame.norm,
                           .share_weights = is_on(o->share_weights, kind->frame.share_weights)};
    m->layer_norm = m->frame.norm == GNN_LAYER_NORM;
    if (o->layer_norm && !m->layer_norm) return gnn_fail(err, GNN_EUSAGE, "choose one of --norm and --layer-norm");
    if (o->self_loops == GNN_ON)
        return gnn_fail(err, GNN_EUSAGE,
                        "--self-loops does not apply to --model %s, which weighs a node's own row apart", kind->name);
    return kind->frame.share_weights ? GNN_OK : gnn_refuse_options(o, " share-weights ", kind->name, err);
}

static gnn_status resolve_model(const gnn_train_options *o, gnn_model_config *m, gnn_error *err)
{
    const gnn_model_kind *kind = gnn_model_kind_find(o->model ? o->model : "sage");
    if (!kind) return gnn_fail(err, GNN_EUSAGE, "--model: expected one of " GNN_MODEL_NAMES ", not '%s'", o->model);
    if (!kind->has_attention && (o->heads > 1 || o->attention_dropout.value > 0))
        return gnn_fail(err, GNN_EUSAGE, "--heads and --attention-dropout do not apply to --model %s", kind->name);
    *m = (gnn_model_config){
        .kind = kind,
        .hidden = o->hidden ? (int32_t)o->hidden : 256,
        .heads = o->heads              ? (int32_t)o->heads
                 : kind->has_attention ? 4
                                       : 1,
        .activation = o->activation ? (gnn_activation)o->activation : kind->activation,
        .dropout = gnn_real_or(o->dropout, 0.5),
        .input_dropout = gnn_real_or(o->input_dropout, 0),
        .attention_dropout = gnn_real_or(o->attention_dropout, 0),
        .normalize = o->normalize,
        .layer_norm = o->layer_norm,
        .residual = o->residual,
    };
    if (m->hidden % m->heads == 0) return resolve_frame(o, m, err);
    return gnn_fail(err, GNN_EUSAGE, "--hidden %d is the width over all heads, so it must be a multiple of --heads %d",
                    m->hidden, m->heads);
}

static gnn_status resolve_eval_fanout(const char *text, gnn_sampling *how, gnn_error *err)
{
    gnn_sampling eval = {0};
    gnn_status rc = gnn_parse_fanout("eval-fanout", text, &eval, err);
    if (!rc && eval.n_layers != how->n_layers)
        return gnn_fail(err, GNN_EUSAGE, "--eval-fanout: expected a number for each of the %d layers, not '%s'",
                        how->n_layers, text);
    memcpy(how->eval_fanout, eval.fanout, sizeof eval.fanout);
    how->has_eval_fanout = true;
    return rc;
}

gnn_status gnn_settings_fit_sampling(const gnn_train_options *o, gnn_graph *graph, gnn_reader *reader,
                                     gnn_sampling *how, const gnn_observer *observer, gnn_error *err)
{
    how->method = (gnn_draw_method)o->sampling;
    how->labor_batches = (int32_t)o->labor_batches;
    if (o->labor_batches && how->method != GNN_DRAW_LABOR)
        return gnn_fail(err, GNN_EUSAGE, "--labor-batches needs --sampling labor");
    gnn_status rc = o->relation_fanout
                        ? gnn_parse_relation_fanouts("relation-fanout", o->relation_fanout, &graph->topology, how, err)
                        : GNN_OK;
    if (rc) return rc;
    if (how->method == GNN_DRAW_WEIGHTED) return gnn_graph_use_weights(graph, reader, err);
    bool has_weights = false;
    for (int r = 0; r < graph->topology.n_relations; r++)
        has_weights |= gnn_store_array(graph->store, GNN_OF_RELATION, r, GNN_WEIGHTS) != NULL;
    if (has_weights) gnn_note(observer, "%s: the edges' weights are ignored without --sampling weighted", graph->path);
    return GNN_OK;
}

gnn_status gnn_settings_resolve_common(const gnn_train_options *o, gnn_settings *out, gnn_error *err)
{
    *out = (gnn_settings){
        .seed = (uint64_t)o->seed.value,
        .n_threads = o->threads ? (int)o->threads : gnn_available_threads(),
        .device = o->devices ? o->devices : "auto",
        .engine = (gnn_engine)o->io,
        .is_adagrad = o->optimizer == GNN_OPTIMIZER_ADAGRAD,
    };
    if (o->lr_schedule <= GNN_LR_CONSTANT && (o->lr_every || o->lr_factor.set))
        return gnn_fail(err, GNN_EUSAGE, "--lr-every and --lr-factor need --lr-schedule step or plateau");
    if (o->clip.set && (float)o->clip.value == 0)
        return gnn_fail(err, GNN_EUSAGE, "--clip must be above 0; leave it out for no clipping");
    return GNN_OK;
}

gnn_status gnn_settings_declare_tables(const gnn_train_options *o, gnn_tables_spec spec, gnn_tables *out,
                                       gnn_error *err)
{
    if (o->embedding_optimizer) spec.optimizer = (gnn_row_optimizer)o->embedding_optimizer;
    spec.learning_rate = gnn_real_or(o->embedding_lr, gnn_real_or(o->lr, spec.learning_rate));
    spec.l2 = gnn_real_or(o->embedding_l2, spec.l2);
    return gnn_tables_declare(out, spec, (uint64_t)o->seed.value, err);
}

int32_t gnn_settings_batch_size(const gnn_train_options *o, int n_devices, int32_t fallback)
{
    return o->batch_size          ? (int32_t)o->batch_size
           : o->device_batch_size ? (int32_t)o->device_batch_size * n_devices
                                  : fallback;
}

bool gnn_option_is_among(const char *name, const char *list)
{
    char word[64];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(list, word);
}

gnn_status gnn_refuse_among(const gnn_option *table, const void *options, const char *list, const char *model,
                            gnn_error *err)
{
    json_t *given = gnn_options_json(table, options);
    gnn_status rc = given ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (const gnn_option *o = table; o->name && !rc; o++)
        if (json_object_get(given, o->name) && gnn_option_is_among(o->name, list))
            rc = model ? gnn_fail(err, GNN_EUSAGE, "--%s does not apply to --model %s", o->name, model)
                       : gnn_fail(err, GNN_EUSAGE, "--%s does not apply with --from, which trains only a classifier",
                                  o->name);
    json_decref(given);
    return rc;
}

gnn_status gnn_settings_resolve(const gnn_train_options *options, gnn_settings *out, gnn_error *err)
{
    const gnn_train_options *o = options;
    gnn_status rc = gnn_settings_resolve_common(o, out, err);
    out->batch_size = o->batch_size ? (int32_t)o->batch_size : 1024;
    out->learning_rate = gnn_real_or(o->lr, 0.003);
    if (!rc) rc = resolve_model(o, &out->model, err);
    if (!rc) rc = gnn_parse_fanout("fanout", o->fanout ? o->fanout : DEFAULT_FANOUT, &out->sampling, err);
    if (!rc && o->eval_fanout) rc = resolve_eval_fanout(o->eval_fanout, &out->sampling, err);
    if (rc) return rc;
    const gnn_model_kind *kind = out->model.kind;
    out->model.n_layers = out->sampling.n_layers;
    out->sampling.self_loops = is_on(o->self_loops, kind->self_loops);
    out->sampling.normalize = kind->needs_coefficients;
    out->sampling.input_gradient = kind->has_attention || out->model.frame.input_layer;
    return GNN_OK;
}

void gnn_settings_record(const gnn_settings *s, gnn_train_options *o)
{
    const gnn_model_config *m = &s->model;
    o->model = m->kind->name;
    if (!o->fanout) o->fanout = DEFAULT_FANOUT;
    o->hidden = m->hidden;
    o->heads = m->heads;
    o->activation = (int)m->activation;
    o->self_loops = s->sampling.self_loops ? GNN_ON : GNN_OFF;
    o->dropout = (gnn_real){true, m->dropout};
    o->input_dropout = (gnn_real){true, m->input_dropout};
    o->attention_dropout = (gnn_real){true, m->attention_dropout};
    if (!m->kind->relational) return;
    o->head = (int)m->frame.head + 1;
    o->input_layer = m->frame.input_layer ? GNN_ON : GNN_OFF;
    o->norm = (int)m->frame.norm + 1;
    if (m->kind->frame.share_weights) o->share_weights = m->frame.share_weights ? GNN_ON : GNN_OFF;
}

void gnn_settings_record_common(const gnn_settings *s, gnn_train_options *o)
{
    o->lr = (gnn_real){true, s->learning_rate};
    o->weight_decay = (gnn_real){true, s->weight_decay};
    o->batch_size = s->batch_size;
    o->seed.set = true;
}

void gnn_settings_record_tables(const gnn_tables *t, gnn_train_options *o)
{
    if (!t->width || o->from) return; /* A classifier only keeps its encoder's. */
    o->embedding_dim = (gnn_whole){true, t->spec.widths[0]};
    o->embedding_optimizer = (int)t->spec.optimizer;
    o->embedding_lr = (gnn_real){true, t->spec.learning_rate};
    o->embedding_l2 = (gnn_real){true, t->spec.l2};
}
