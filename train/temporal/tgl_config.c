/* gnn_tgl_dialect. Only the keys that apply are read, as TGL's files hold others with any value. What contradicts
 * itself in our options too is refused later, once the flags have had their say. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "train/settings.h"
#include "train/workload.h"

#define REQUIRED NULL

static const char *const keys[] = {
    "sampling.layer", "sampling.neighbor", "sampling.strategy", "sampling.prop_time", "sampling.history",
    "sampling.duration", "sampling.no_sample", "memory.type", "memory.dim_out", "memory.dim_time",
    "memory.memory_update", "memory.attention_head", "memory.mailbox_size", "memory.deliver_to", "memory.mail_combine",
    "memory.combine_node_feature", "gnn.arch", "gnn.layer", "gnn.att_head", "gnn.dim_time", "gnn.dim_out",
    "gnn.time_transform", "gnn.combine", "train.epoch", "train.batch_size", "train.lr", "train.dropout",
    "train.att_dropout", "train.reorder",
    /* These tune TGL's own speed, and are ignored. */
    "sampling.num_thread", "sampling.no_neg", "train.all_on_gpu", "train.combine_neighs", NULL};

/* What the sections need to know of each other. */
typedef struct outline {
    bool samples, has_memory, attends, projects, has_snapshots;
} outline;

static bool is_among(const char *word, const char *words)
{
    for (size_t n; *words; words += n + (words[n] == '|')) {
        n = strcspn(words, "|");
        if (n == strlen(word) && !strncasecmp(word, words, n)) return true;
    }
    return false;
}

static const char *choice(gnn_config *c, const char *key, const char *words, const char *absent)
{
    const char *word = gnn_config_get(c, key, absent);
    if (word != absent && !is_among(word, words)) gnn_config_fail(c, key, "expected one of %s, not '%s'", words, word);
    return word;
}

static bool is_true(gnn_config *c, const char *key)
{
    return is_among(choice(c, key, "True|False|yes|no|on|off|1|0", "False"), "True|yes|on|1");
}

static void copy(gnn_config *c, const char *option, const char *key, const char *absent)
{
    gnn_config_set(c, option, gnn_config_get(c, key, absent), key);
}

static void copy_choice(gnn_config *c, const char *option, const char *key, const char *words, const char *absent)
{
    gnn_config_set(c, option, choice(c, key, words, absent), key);
}

static void copy_switch(gnn_config *c, const char *option, const char *key)
{
    gnn_config_set(c, option, is_true(c, key) ? "on" : "off", key);
}

static void expect_layers(gnn_config *c, const char *key, int n_layers)
{
    const char *text = gnn_config_get(c, key, REQUIRED);
    char *end;
    if (strtol(text, &end, 10) != n_layers || *end)
        gnn_config_fail(c, key, "expected %d, the length of sampling.neighbor, not '%s'", n_layers, text);
}

static void translate_hops(gnn_config *c, const outline *o)
{
    gnn_sampling hops = {0};
    gnn_error cause;
    if (gnn_parse_fanout("fanout", gnn_config_get(c, "sampling.neighbor", REQUIRED), &hops, &cause))
        gnn_config_fail(c, "sampling.neighbor", "%s", cause.message);
    copy(c, "fanout", "sampling.neighbor", REQUIRED);
    expect_layers(c, "sampling.layer", hops.n_layers);
    if (o->attends) expect_layers(c, "gnn.layer", hops.n_layers);
}

static void translate_sampling(gnn_config *c, const outline *o)
{
    if (o->samples) translate_hops(c, o);
    else if (o->attends) gnn_config_fail(c, "sampling.no_sample", "attention needs sampled neighbours");
    const char *strategy = gnn_config_get(c, "sampling.strategy", o->samples ? REQUIRED : "recent");
    gnn_config_set(c, "strategy", strcmp(strategy, "recent") != 0 ? "uniform" : "recent", "sampling.strategy");
    copy_switch(c, "prop-time", "sampling.prop_time");
    copy(c, "snapshots", "sampling.history", "1");
    copy(c, "duration", "sampling.duration", "0");
    if (o->has_snapshots && !is_among(gnn_config_get(c, "gnn.combine", ""), "rnn"))
        gnn_config_fail(c, "sampling.history", "several snapshots need 'combine: rnn' under gnn");
}

static void translate_memory(gnn_config *c, const outline *o)
{
    copy_choice(c, "updater", "memory.memory_update", "gru|rnn|transformer", REQUIRED);
    if (is_among(gnn_config_get(c, "memory.memory_update", ""), "transformer"))
        copy(c, "state-heads", "memory.attention_head", REQUIRED);
    copy(c, "state-dim", "memory.dim_out", REQUIRED);
    copy(c, "state-time-dim", "memory.dim_time", REQUIRED);
    gnn_config_set(c, "state-time", "query", "memory.type");
    copy(c, "mailbox", "memory.mailbox_size", "1");
    copy_choice(c, "deliver", "memory.deliver_to", "self|neighbors", "self");
    copy_choice(c, "mail", "memory.mail_combine", "last|mean", "last");
    copy_switch(c, "add-features", "memory.combine_node_feature");
    if (!o->samples && is_among(gnn_config_get(c, "memory.deliver_to", ""), "neighbors"))
        gnn_config_fail(c, "sampling.no_sample", "mail for neighbors needs sampled neighbours");
}

static void translate_gnn(gnn_config *c, const outline *o)
{
    gnn_config_set(c, "encoder", o->attends ? "attention" : o->projects ? "jodie" : "identity", "gnn.arch");
    bool inherits_width = o->has_memory && !*gnn_config_get(c, "gnn.dim_out", "");
    copy(c, "hidden", inherits_width ? "memory.dim_out" : "gnn.dim_out", REQUIRED);
    if (!o->attends) return;
    if (o->projects) gnn_config_fail(c, "gnn.time_transform", "needs 'arch: identity'");
    copy(c, "heads", "gnn.att_head", REQUIRED);
    copy(c, "time-dim", "gnn.dim_time", REQUIRED);
}

static void translate_train(gnn_config *c)
{
    copy(c, "epochs", "train.epoch", REQUIRED);
    copy(c, "device-batch-size", "train.batch_size", REQUIRED);
    copy(c, "lr", "train.lr", REQUIRED);
    copy(c, "dropout", "train.dropout", "0");
    copy(c, "attention-dropout", "train.att_dropout", "0");
    copy(c, "chunks", "train.reorder", "1");
    gnn_config_set(c, "weight-decay", "0", "train");
    gnn_config_set(c, "negatives", "all", "train");
    gnn_config_set(c, "frequency-steps", "absolute", "train");
}

static const char *nearest_model(gnn_config *c, const outline *o)
{
    if (!o->has_memory) return o->has_snapshots ? "dysat" : "tgat";
    if (o->attends) return "tgn";
    bool like_apan = is_among(gnn_config_get(c, "memory.memory_update", ""), "transformer") ||
                     is_among(gnn_config_get(c, "memory.deliver_to", ""), "neighbors");
    return like_apan && !o->projects ? "apan" : "jodie";
}

static void translate(gnn_config *c)
{
    outline o = {.has_snapshots = strtol(gnn_config_get(c, "sampling.history", "1"), NULL, 10) > 1};
    o.samples = !is_true(c, "sampling.no_sample");
    o.has_memory = is_among(choice(c, "memory.type", "node|none", REQUIRED), "node");
    o.attends = !is_among(choice(c, "gnn.arch", "transformer_attention|identity", REQUIRED), "identity");
    o.projects = *choice(c, "gnn.time_transform", "JODIE", "");
    translate_sampling(c, &o);
    if (o.has_memory) translate_memory(c, &o);
    else gnn_config_set(c, "updater", "none", "memory.type");
    translate_gnn(c, &o);
    translate_train(c);
    gnn_config_set(c, "model", nearest_model(c, &o), "gnn.arch");
}

const gnn_dialect gnn_tgl_dialect = {keys, translate};
