#include <stdio.h>

#include "base/budget.h"
#include "base/parallel.h"
#include "train/settings.h"
#include "train/tables/tables.h"

#define AT(field) offsetof(gnn_train_options, field)
#define MAX_DROPOUT 0.999
#define GNN_MODEL_NAMES "sage|gcn|gat|rsage|rgat|hgt|tgn|jodie|apan|tgat|dysat|wide-deep"
#define DEFAULT_FANOUT "15,10,5"

const gnn_option gnn_train_option_table[] = {
    {"out", GNN_OPT_TEXT, AT(out), "RUN", "the folder for the results (required)", 0, 0},
    {"force", GNN_OPT_FLAG, AT(force), "", "replace the run in that folder", 0, 0},
    {"resume", GNN_OPT_FLAG, AT(resume), "", "go on from the folder's checkpoint, if it has one", 0, 0},
    {"init", GNN_OPT_TEXT, AT(init), "FILE", "start from the weights in a .safetensors file", 0, 0},
    {"checkpoint-every", GNN_OPT_TIME, AT(checkpoint_every), "TIME", "as well as after each epoch (default 5m)", 0, 0},
    {"model", GNN_OPT_TEXT, AT(model), "NAME",
     GNN_MODEL_NAMES "; default sage, if typed rsage, for unlabelled events tgn, for clicks wide-deep", 0, 0},
    {"task", GNN_OPT_CHOICE, AT(task), "auto|node|link|ctr", "predict the nodes' labels, edges, or clicks", 0, 0},
    {"type", GNN_OPT_TEXT, AT(type), "NAME", "the node type to classify, if several have labels", 0, 0},
    {"from", GNN_OPT_TEXT, AT(from), "RUN", "classify nodes over time, from the embeddings of that temporal run", 0, 0},
    {"fanout", GNN_OPT_TEXT, AT(fanout), "15,10,5", "neighbours a layer, from the seeds outwards; -1 is all", 0, 0},
    {"full-graph", GNN_OPT_FLAG, AT(full_graph), "",
     "each step takes all seeds and all neighbours (default: two layers)", 0, 0},
    {"relation-fanout", GNN_OPT_TEXT, AT(relation_fanout), "'NAME=10,5;...'",
     "in place of --fanout, for those relations", 0, 0},
    {"sampling", GNN_OPT_CHOICE, AT(sampling), "uniform|weighted|labor",
     "by the edges' weights; labor reads fewer rows", 0, 0},
    {"labor-batches", GNN_OPT_INT, AT(labor_batches), "K",
     "labor: prefer a neighbour for K batches in a row (default 1)", 1, 1 << 30},
    {"hidden", GNN_OPT_INT, AT(hidden), "N", "width of hidden layers, over all heads (default 256; temporal 100)", 1,
     1 << 16},
    {"heads", GNN_OPT_INT, AT(heads), "N", "attention heads in hidden layers (default 4; temporal 2)", 1, 1 << 10},
    {"activation", GNN_OPT_CHOICE, AT(activation), "auto|relu|elu", "auto is elu for gat and rgat, else relu", 0, 0},
    {"self-loops", GNN_OPT_CHOICE, AT(self_loops), "auto|on|off", "auto is on for gcn and gat", 0, 0},
    {"normalize", GNN_OPT_FLAG, AT(normalize), "", "scale each feature row so that its magnitudes sum to 1", 0, 0},
    {"layer-norm", GNN_OPT_FLAG, AT(layer_norm), "", "normalise each row of a hidden layer before its activation", 0,
     0},
    {"residual", GNN_OPT_FLAG, AT(residual), "", "add a hidden layer's input to its output, if as wide", 0, 0},
    {"input-layer", GNN_OPT_CHOICE, AT(input_layer), "auto|on|off",
     "relational: first map each type to --hidden; auto is on for hgt", 0, 0},
    {"norm", GNN_OPT_CHOICE, AT(norm), "auto|none|batch|layer", "relational: auto is batch for rgat, layer for hgt", 0,
     0},
    {"head", GNN_OPT_CHOICE, AT(head), "auto|none|linear|mlp",
     "relational: after the graph layers; auto is mlp for rgat, linear for hgt", 0, 0},
    {"share-weights", GNN_OPT_CHOICE, AT(share_weights), "auto|on|off",
     "rgat: among types and a relation's ends; auto is on", 0, 0},
    {"dropout", GNN_OPT_REAL, AT(dropout), "P", "after hidden layers (default 0.5; temporal 0.1)", 0, MAX_DROPOUT},
    {"input-dropout", GNN_OPT_REAL, AT(input_dropout), "P", "on the features (default 0)", 0, MAX_DROPOUT},
    {"attention-dropout", GNN_OPT_REAL, AT(attention_dropout), "P", "on attention (default 0; temporal 0.1)", 0,
     MAX_DROPOUT},
    {"embedding-dim", GNN_OPT_WHOLE, AT(embedding_dim), "N",
     "learn a row for each node (default 64 for types without features) or category (16)", 0, GNN_MAX_TABLE_WIDTH},
    {"embedding-types", GNN_OPT_TEXT, AT(embedding_types), "NAME,...",
     "types that get one beside their features (default: all, if none lacks features)", 0, 0},
    {"no-features", GNN_OPT_FLAG, AT(no_features), "", "ignore the nodes' features, and learn embeddings instead", 0,
     0},
    {"embedding-optimizer", GNN_OPT_CHOICE, AT(embedding_optimizer), "auto|adagrad|row-adagrad|adam",
     "updates only a batch's rows; auto is adagrad", 0, 0},
    {"embedding-lr", GNN_OPT_REAL, AT(embedding_lr), "X", "its learning rate (default: --lr if given, else 0.01)", 0,
     3e38},
    {"embedding-l2", GNN_OPT_REAL, AT(embedding_l2), "X",
     "penalty on the squares of a batch's rows (default 0; clicks 1e-5)", 0, 1e30},
    {"strategy", GNN_OPT_CHOICE, AT(temporal.strategy), "auto|recent|uniform", "temporal: which events are sampled", 0,
     0},
    {"prop-time", GNN_OPT_CHOICE, AT(temporal.prop_time), "auto|on|off", "temporal: neighbours keep the query's time",
     0, 0},
    {"snapshots", GNN_OPT_INT, AT(temporal.snapshots), "N", "temporal: windows of the past, each embedded apart", 1, 8},
    {"duration", GNN_OPT_REAL, AT(temporal.duration), "X",
     "temporal: of a window, in the times' units; 0 is all the past", 0, 1e300},
    {"encoder", GNN_OPT_CHOICE, AT(temporal.encoder), "auto|attention|identity|jodie",
     "temporal: what makes embeddings", 0, 0},
    {"time-dim", GNN_OPT_WHOLE, AT(temporal.time_dim), "N", "temporal: width of attention's time encoding", 0, 1 << 12},
    {"frequency-steps", GNN_OPT_CHOICE, AT(temporal.frequency_steps), "auto|relative|absolute",
     "temporal: how Adam moves a time encoding's frequencies", 0, 0},
    {"updater", GNN_OPT_CHOICE, AT(temporal.updater), "auto|none|gru|rnn|transformer", "temporal: of node memory", 0,
     0},
    {"state-dim", GNN_OPT_INT, AT(temporal.state_dim), "N", "temporal: width of node memory (default: --hidden)", 1,
     1 << 12},
    {"state-time-dim", GNN_OPT_WHOLE, AT(temporal.state_time_dim), "N",
     "temporal: width of the updater's time encoding", 0, 1 << 12},
    {"state-time", GNN_OPT_CHOICE, AT(temporal.state_time), "auto|mail|query",
     "temporal: whose time the updater encodes", 0, 0},
    {"state-heads", GNN_OPT_INT, AT(temporal.state_heads), "N", "temporal: heads of the transformer updater", 1,
     1 << 10},
    {"mailbox", GNN_OPT_INT, AT(temporal.mailbox), "N", "temporal: mails that a node keeps", 1, 1 << 8},
    {"deliver", GNN_OPT_CHOICE, AT(temporal.deliver), "auto|self|neighbors", "temporal: who gets an event's mail", 0,
     0},
    {"mail", GNN_OPT_CHOICE, AT(temporal.mail), "auto|last|mean", "temporal: what a node keeps of a batch's mails", 0,
     0},
    {"add-features", GNN_OPT_CHOICE, AT(temporal.add_features), "auto|on|off", "temporal: add node features to memory",
     0, 0},
    {"chunks", GNN_OPT_INT, AT(temporal.chunks), "N", "temporal: shift each epoch's batches by random Nths of one", 1,
     1 << 30},
    {"relation", GNN_OPT_TEXT, AT(relation), "NAME",
     "links: which to predict, if the store has several; or SRC:NAME:DST", 0, 0},
    {"scorer", GNN_OPT_CHOICE, AT(scorer), "auto|dot|mlp", "static links: from two embeddings to a logit; auto is dot",
     0, 0},
    {"negatives", GNN_OPT_CHOICE, AT(negatives), "auto|all|destinations|binary|triplet",
     "links: temporal all, or destinations if bipartite; static triplet, or binary", 0, 0},
    {"train-negatives", GNN_OPT_INT, AT(train_negatives), "K", "static links: for each training edge (default 1)", 1,
     1 << 16},
    {"check-negatives", GNN_OPT_FLAG, AT(check_negatives), "", "static links: draw again those that are training edges",
     0, 0},
    {"keep-targets", GNN_OPT_FLAG, AT(keep_targets), "", "static links: let a batch's own edges carry messages", 0, 0},
    {"ignore-times", GNN_OPT_FLAG, AT(ignore_times), "", "static links: train on all the edges, though they have times",
     0, 0},
    {"eval-negatives", GNN_OPT_INT, AT(eval_negatives), "K", "links: negatives for each test edge (default 1)", 1,
     1 << 16},
    {"optimizer", GNN_OPT_CHOICE, AT(optimizer), "auto|adam|adagrad",
     "of all weights but embeddings; auto is adam, for clicks adagrad", 0, 0},
    {"lr", GNN_OPT_REAL, AT(lr), "X", "the learning rate (default 0.003; temporal 0.001; clicks 0.01)", 0, 3e38},
    {"lr-schedule", GNN_OPT_CHOICE, AT(lr_schedule), "auto|constant|step|plateau",
     "when the rate is cut; auto is constant", 0, 0},
    {"lr-every", GNN_OPT_INT, AT(lr_every), "N", "epochs (step; default 10), or validations without gain (plateau; 3)",
     1, 1e9},
    {"lr-factor", GNN_OPT_REAL, AT(lr_factor), "X", "what a cut multiplies the rate by (default 0.5)", 0, 1},
    {"weight-decay", GNN_OPT_REAL, AT(weight_decay), "X", "L2 penalty (default 0.2 / training nodes; temporal 0)", 0,
     3e38},
    {"clip", GNN_OPT_REAL, AT(clip), "X", "scale the gradient down to this norm when it is larger", 0, 3e38},
    {"class-weights", GNN_OPT_TEXT, AT(class_weights), "W0,W1,...",
     "or balanced: of classes, or of each label's positives", 0, 0},
    {"batch-size", GNN_OPT_INT, AT(batch_size), "N", "seeds a step, over all devices (default 1024), or events (200)",
     1, 1 << 30},
    {"device-batch-size", GNN_OPT_INT, AT(device_batch_size), "N", "without --batch-size: seeds a step on each device",
     1, 1 << 26},
    {"epochs", GNN_OPT_INT, AT(epochs), "N", "default: 20 or 200 steps, unless validation stops improving", 1, 1e9},
    {"max-steps", GNN_OPT_INT, AT(max_steps), "N", "stop after this many steps", 1, 1e15},
    {"patience", GNN_OPT_INT, AT(patience), "N", "stop after this many validations without gain", 1, 1e9},
    {"target", GNN_OPT_REAL, AT(target), "X", "stop once validation reaches this score", -1e300, 1e300},
    {"time-limit", GNN_OPT_TIME, AT(time_limit), "TIME", "stop training after, say, 90s, 30m or 2h", 0, 0},
    {"metric", GNN_OPT_TEXT, AT(metric), "NAME",
     "picks the best weights: accuracy, logloss, auc, ap, f1, micro_f1, rmse, mae or r2; for links ap, auc, mrr, "
     "logloss, and hits@K (static) or batch_ap and batch_auc (temporal)",
     0, 0},
    {"eval-every", GNN_OPT_INT, AT(eval_every), "N", "validate every N steps (default: after each epoch)", 1, 1e15},
    {"eval-fanout", GNN_OPT_TEXT, AT(eval_fanout), "20,20,20", "for validation and the test (default: --fanout)", 0, 0},
    {"no-eval", GNN_OPT_FLAG, AT(no_eval), "", "neither validate nor test", 0, 0},
    {"log-every", GNN_OPT_INT, AT(log_every), "N", "report the loss of every Nth step", 1, 1e15},
    {"seed", GNN_OPT_WHOLE, AT(seed), "N", "of weights, batches, samples and dropout (default 0)", 0, 0x1p63},
    {"devices", GNN_OPT_TEXT, AT(devices), "auto|cpu|cuda:N,...", "auto takes every GPU, or else the CPU", 0, 0},
    {"parallel", GNN_OPT_CHOICE, AT(parallel), "auto|data|split",
     "each device takes a share of the seeds, or the nodes that it owns", 0, 0},
    {"partition", GNN_OPT_TEXT, AT(partition), "F.npy", "split mode's map, from gnn-partition (default: make one)", 0,
     0},
    {"collective", GNN_OPT_CHOICE, AT(collective), "auto|nccl|copy", "how gradients are summed over devices", 0, 0},
    {"sampler", GNN_OPT_CHOICE, AT(sampler), "auto|cpu|gpu|pinned", "pinned: on GPUs, from a graph in host memory", 0,
     0},
    {"precision", GNN_OPT_CHOICE, AT(precision), "fp32|tf32|bf16", "of matrix products on GPUs (default fp32)", 0, 0},
    {"threads", GNN_OPT_INT, AT(threads), "N", "default: every CPU", 1, GNN_MAX_THREADS},
    {"memory", GNN_OPT_SIZE, AT(memory), "SIZE", "all host memory (default: what is available)", 0, 0},
    {"host-cache", GNN_OPT_CACHE, AT(host_cache), "SIZE|N%", "features and embeddings kept in RAM (default: what fits)",
     0, 0},
    {"gpu-cache", GNN_OPT_CACHE, AT(gpu_cache), "SIZE|N%", "features kept on each GPU (default: what fits)", 0, 0},
    {"scratch", GNN_OPT_TEXT, AT(scratch), "FOLDER|none", "for rows read ahead that memory cannot hold (default: RUN)",
     0, 0},
    {"io", GNN_OPT_CHOICE, AT(io), "auto|uring|pread|mmap", "how the store is read", 0, 0},
    {0},
};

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
