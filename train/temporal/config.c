#include "train/temporal/config.h"

#include <inttypes.h>

#include "train/embeddings.h"

#define STATIC_OPTIONS                                                                                                 \
    GNN_RELATIONAL_OPTIONS GNN_SAMPLING_OPTIONS " embedding-types activation self-loops normalize layer-norm "         \
                                                "residual input-dropout class-weights eval-fanout "
#define DEFAULT_RATE 1e-3
#define MAX_BATCH_EDGES (1 << 28)
enum { DEFAULT_WIDTH = 100, DEFAULT_HEADS = 2, DEFAULT_BATCH = 200, DEFAULT_WINDOWS = 100 };

typedef struct preset {
    const char *name, *fanout;
    gnn_temporal_options parts;
} preset;

/* What a preset leaves out is the first choice of its option. */
static const preset presets[] = {
    {"tgn", "10", {.updater = GNN_UPDATER_GRU}},
    {"jodie", "10", {.encoder = GNN_ENCODER_JODIE, .updater = GNN_UPDATER_RNN, .state_time = GNN_AT_QUERY}},
    {"apan",
     "10",
     {.encoder = GNN_ENCODER_IDENTITY,
      .updater = GNN_UPDATER_TRANSFORMER,
      .state_time = GNN_AT_QUERY,
      .deliver = GNN_TO_NEIGHBORS}},
    {"tgat", "10,10", {.strategy = GNN_UNIFORM}},
    {"dysat", "10,10", {.strategy = GNN_UNIFORM, .prop_time = GNN_ON, .snapshots = 3, .time_dim = {true, 0}}},
};

static const preset *find_preset(const char *name)
{
    for (size_t i = 0; i < GNN_COUNT_OF(presets); i++)
        if (!strcmp(presets[i].name, name)) return &presets[i];
    return NULL;
}

bool gnn_is_temporal_model(const char *name)
{
    return find_preset(name);
}

static int choose(int given, int of_preset)
{
    return given ? given : of_preset ? of_preset : 1;
}

static int64_t count_or(int64_t given, int64_t fallback)
{
    return given ? given : fallback;
}

static void fill_parts(gnn_train_options *o, const gnn_temporal_options *preset_parts)
{
    gnn_temporal_options *p = &o->temporal;
    p->strategy = choose(p->strategy, preset_parts->strategy);
    p->prop_time = choose(p->prop_time, preset_parts->prop_time ? GNN_ON : GNN_OFF);
    p->encoder = choose(p->encoder, preset_parts->encoder);
    p->updater = choose(p->updater, preset_parts->updater);
    p->state_time = choose(p->state_time, preset_parts->state_time);
    p->deliver = choose(p->deliver, preset_parts->deliver);
    p->frequency_steps = choose(p->frequency_steps, 0);
    p->mail = choose(p->mail, 0);
    p->add_features = choose(p->add_features, 0);
    p->snapshots = choose((int)p->snapshots, (int)preset_parts->snapshots);
    p->chunks = count_or(p->chunks, 1);
    p->mailbox = count_or(p->mailbox, p->updater == GNN_UPDATER_TRANSFORMER ? 10 : 1);
    o->hidden = count_or(o->hidden,
                         p->encoder == GNN_ENCODER_ATTENTION ? DEFAULT_WIDTH : count_or(p->state_dim, DEFAULT_WIDTH));
    o->heads = count_or(o->heads, DEFAULT_HEADS);
    p->state_dim = count_or(p->state_dim, o->hidden);
    p->state_heads = count_or(p->state_heads, o->heads);
    if (!p->time_dim.set) p->time_dim = (gnn_whole){true, preset_parts->time_dim.set ? 0 : DEFAULT_WIDTH};
    if (!p->state_time_dim.set) p->state_time_dim = (gnn_whole){true, DEFAULT_WIDTH};
    o->dropout = (gnn_real){true, gnn_real_or(o->dropout, 0.1)};
    o->attention_dropout = (gnn_real){true, gnn_real_or(o->attention_dropout, 0.1)};
}

/* NULL if the parts fit together. */
static const char *find_conflict(const gnn_temporal_config *c)
{
    const gnn_train_options *o = &c->options;
    const gnn_temporal_options *p = &o->temporal;
    bool attends = p->encoder == GNN_ENCODER_ATTENTION, transforms = p->updater == GNN_UPDATER_TRANSFORMER;
    if (o->task == GNN_TASK_NODE)
        return "a temporal model learns from links; then classify nodes with its run: --task node --from RUN";
    if (o->sampler > 1) return "--sampler: temporal models sample on the CPU";
    if (!attends && !c->state_width) return "without attention, --encoder needs an --updater";
    if (!attends && p->state_dim != o->hidden) return "without attention, --hidden and --state-dim must be equal";
    if (!attends && p->snapshots > 1) return "--snapshots needs --encoder attention";
    if (attends && o->hidden % o->heads)
        return "--hidden is the width over all heads, so it must be a multiple of --heads";
    if (transforms && p->state_dim % p->state_heads) return "--state-dim must be a multiple of --state-heads";
    if (!transforms && p->mailbox > 1) return "a --mailbox of several mails needs --updater transformer";
    if (p->snapshots > 1 && !c->duration) return "several --snapshots need a --duration above 0";
    if (c->n_layers * c->n_snapshots > GNN_MAX_ATTENTIONS)
        return "--snapshots times the layers of --fanout may be at most 8";
    for (int hop = 0; hop < c->hops.n_layers; hop++)
        if (c->hops.fanout[hop] < 0)
            return "--fanout: a node's past has no limit, so a temporal model cannot take all of it";
    return NULL;
}

/* By default, snapshots divide the time of training into DEFAULT_WINDOWS. */
static gnn_status settle_duration(gnn_temporal_config *c, const gnn_timeline *l, int64_t training_end, gnn_error *err)
{
    gnn_real *duration = &c->options.temporal.duration;
    double units = duration->set ? duration->value / l->unit
                   : c->n_snapshots > 1
                       ? fmax(1, round(gnn_timeline_age(l, training_end, l->first_time) / l->unit / DEFAULT_WINDOWS))
                       : 0;
    if (fabs(units - round(units)) > 1e-9 * units)
        return gnn_fail(err, GNN_EUSAGE, "--duration: %g is not a multiple of %g, the step of the store's times",
                        duration->value, l->unit);
    if (!duration->set) *duration = (gnn_real){true, units * l->unit};
    c->duration = units < 0x1p63 ? llround(units) : INT64_MAX;
    return GNN_OK;
}

static gnn_status check_batch(const gnn_temporal_config *c, int32_t batch_size, gnn_error *err)
{
    int64_t chunks = c->options.temporal.chunks;
    if (batch_size % chunks)
        return gnn_fail(err, GNN_EUSAGE, "--chunks %" PRId64 " must divide the batch size, %d", chunks, batch_size);
    double n =
        fmax(3.0 * batch_size, c->n_negatives[GNN_PART_TEST] + 2) * c->n_snapshots * (double)gnn_max(1, c->n_mails);
    for (int hop = 0; hop < gnn_max(c->n_layers, c->forwards_mail); hop++) n *= c->hops.fanout[hop] + 1.0;
    if (n <= MAX_BATCH_EDGES) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE,
                    "a batch could reach %.3g events and mails, past the limit of 2^28; lower --batch-size or --fanout",
                    n);
}

static void derive(gnn_temporal_config *c, const gnn_timeline *l)
{
    const gnn_train_options *o = &c->options;
    const gnn_temporal_options *p = &o->temporal;
    bool has_state = p->updater != GNN_UPDATER_NONE;
    bool reads_nodes = !has_state || (p->add_features == GNN_ON && p->updater != GNN_UPDATER_TRANSFORMER);
    c->n_layers = p->encoder == GNN_ENCODER_ATTENTION ? c->hops.n_layers : 0;
    c->n_snapshots = (int)p->snapshots;
    c->width = (int32_t)o->hidden;
    c->n_node_features = reads_nodes && !o->no_features ? l->n_node_features : 0;
    c->learned_width = o->embedding_dim.set ? (int32_t)o->embedding_dim.value
                       : o->no_features     ? GNN_DEFAULT_EMBEDDING_WIDTH
                                            : 0;
    c->n_event_features = l->n_event_features;
    c->n_negatives[GNN_PART_TRAIN] = 1;
    c->n_negatives[GNN_PART_TEST] = (int32_t)o->eval_negatives;
    c->n_negatives[GNN_PART_VALID] = strcmp(o->metric, "mrr") != 0 ? 1 : (int32_t)o->eval_negatives;
    if (!has_state) return;
    c->state_width = (int32_t)p->state_dim;
    c->mail_width = 2 * c->state_width + c->n_event_features;
    c->n_mails = (int32_t)p->mailbox;
    c->state_per_query = p->state_time == GNN_AT_QUERY && p->state_time_dim.value;
    c->forwards_mail = p->deliver == GNN_TO_NEIGHBORS;
}

gnn_status gnn_temporal_configure(const gnn_train_options *options, const gnn_timeline *l, int64_t training_end,
                                  int n_devices, gnn_settings *settings, gnn_temporal_config *out, gnn_error *err)
{
    *out = (gnn_temporal_config){.options = *options};
    gnn_train_options *o = &out->options;
    const preset *chosen = find_preset(o->model ? o->model : "tgn");
    o->model = chosen->name;
    if (!o->fanout) o->fanout = chosen->fanout;
    if (!o->metric) o->metric = "ap";
    if (!o->negatives) o->negatives = l->n_types > 1 ? GNN_DESTINATIONS : GNN_ALL_NODES;
    o->eval_negatives = count_or(o->eval_negatives, 1);
    fill_parts(o, &chosen->parts);
    settings->batch_size = gnn_settings_batch_size(o, n_devices, DEFAULT_BATCH);
    settings->learning_rate = gnn_real_or(o->lr, DEFAULT_RATE);
    settings->weight_decay = gnn_real_or(o->weight_decay, 0);

    gnn_status rc = gnn_refuse_options(o, STATIC_OPTIONS GNN_STATIC_LINK_OPTIONS, o->model, err);
    if (!rc && o->negatives >= GNN_NEGATIVES_BINARY)
        rc = gnn_fail(err, GNN_EUSAGE, "--negatives: expected all or destinations for a temporal model");
    if (!rc) rc = gnn_parse_fanout("fanout", o->fanout, &out->hops, err);
    if (!rc && !gnn_option_is_among(o->metric, " ap auc mrr logloss batch_ap batch_auc "))
        rc = gnn_fail(err, GNN_EUSAGE,
                      "--metric: expected one of ap|auc|mrr|logloss|batch_ap|batch_auc for links, not '%s'", o->metric);
    if (rc) return rc;
    derive(out, l);
    rc = settle_duration(out, l, training_end, err);
    if (!rc && find_conflict(out)) rc = gnn_fail(err, GNN_EUSAGE, "%s", find_conflict(out));
    return rc ? rc : check_batch(out, settings->batch_size, err);
}

void gnn_temporal_record(const gnn_temporal_config *c, gnn_train_options *o)
{
    const gnn_train_options *filled = &c->options;
    o->task = GNN_TASK_LINK;
    o->model = filled->model, o->fanout = filled->fanout;
    o->hidden = filled->hidden, o->heads = filled->heads;
    o->dropout = filled->dropout, o->attention_dropout = filled->attention_dropout;
    o->negatives = filled->negatives, o->eval_negatives = filled->eval_negatives;
    o->temporal = filled->temporal;
}
