#include "base/command.h"

#include <langinfo.h>
#include <stdlib.h>
#include <string.h>

#include "base/budget.h"
#include "base/guard.h"

enum { MAX_OPERANDS = 4 };

typedef struct parsed {
    const char *operands[MAX_OPERANDS];
    const char *config;
    bool help;
} parsed;

static const gnn_option common_options[] = {
    {"config", GNN_OPT_TEXT, offsetof(parsed, config), "FILE", "read options from a YAML file; flags win", 0, 0},
    {"help", GNN_OPT_FLAG, offsetof(parsed, help), "", "print this text", 0, 0},
    {0},
};

gnn_status gnn_invocation_read(const gnn_invocation *given, gnn_invocation *out, gnn_error *err)
{
    *out = (gnn_invocation){0};
    if (!given || given->size < offsetof(gnn_invocation, context))
        return gnn_fail(err, GNN_EUSAGE, "gnn_invocation.size must be sizeof(gnn_invocation)");
    for (size_t i = sizeof *out; i < given->size; i++)
        if (((const char *)given)[i])
            return gnn_fail(err, GNN_EUSAGE, "gnn_invocation has a member set that version %s lacks", GNN_VERSION);
    /* Each of our threads would read and write numbers in that form. */
    if (strcmp(nl_langinfo(RADIXCHAR), ".") != 0)
        return gnn_fail(err, GNN_EUSAGE, "the process's LC_NUMERIC writes decimals without a point; set it to C");
    memcpy(out, given, given->size < sizeof *out ? given->size : sizeof *out);
    out->size = sizeof *out;
    return GNN_OK;
}

/* Applies "--name", "--name=value" or "--name value" at **word, and leaves *word at the last one used. */
static gnn_status parse_flag(const gnn_command *c, const char *const **word, parsed *p, void *options, gnn_error *err)
{
    const char *name = **word + 2, *equals = strchr(name, '=');
    size_t length = equals ? (size_t)(equals - name) : strlen(name);
    const gnn_option *option;
    bool common = gnn_option_find(common_options, name, length, &option, err) == GNN_OK;
    gnn_status rc = common ? GNN_OK : gnn_option_find(c->table, name, length, &option, err);
    if (rc) return rc;
    const char *text = equals ? equals + 1 : "true";
    if (!equals && option->kind != GNN_OPT_FLAG) {
        text = *++*word;
        if (!text || !strncmp(text, "--", 2))
            return gnn_fail(err, GNN_EUSAGE, "--%s needs a value: %s", option->name, option->value);
    }
    return gnn_option_set(option, text, common ? (void *)p : options, err);
}

static gnn_status parse_words(const gnn_command *c, const char *const *words, parsed *p, void *options, gnn_error *err)
{
    int n_wanted = *c->operands != '\0', n = 0;
    for (const char *at = c->operands; *at; at++) n_wanted += *at == ' ';
    gnn_status rc = GNN_OK;
    for (; !rc && words && *words; words++) {
        const char *word = *words;
        if (!strcmp(word, "-h")) p->help = true;
        else if (!strncmp(word, "--", 2)) rc = parse_flag(c, &words, p, options, err);
        else if (word[0] == '-' && word[1]) rc = gnn_fail(err, GNN_EUSAGE, "unknown option %s; see --help", word);
        else if (n < n_wanted && *word) p->operands[n++] = word;
        else rc = gnn_fail(err, GNN_EUSAGE, "unexpected argument '%s'; see --help", word);
    }
    if (!rc && n < n_wanted && !p->help) rc = gnn_fail(err, GNN_EUSAGE, "expected %s; see --help", c->operands);
    return rc;
}

/* An observer's context, which passes everything on to the caller. */
typedef struct listener {
    gnn_invocation call;
    bool lost_event;
} listener;

static bool on_progress(void *context, const char *stage, int64_t done, int64_t total)
{
    const gnn_invocation *call = &((listener *)context)->call;
    return !call->progress || call->progress(call->context, stage, done, total);
}

static void on_note(void *context, const char *text)
{
    const gnn_invocation *call = &((listener *)context)->call;
    if (call->note) call->note(call->context, text);
}

static void on_failing(void *context, const char *message)
{
    const gnn_invocation *call = &((listener *)context)->call;
    if (call->failing) call->failing(call->context, message);
}

static void on_event(void *context, const json_t *event)
{
    listener *l = context;
    if (!l->call.event) return;
    char *text = json_dumps(event, JSON_REAL_PRECISION(9));
    if (text) l->call.event(l->call.context, text);
    else l->lost_event = true;
    free(text);
}

static void list_options(const gnn_option *table, json_t *list)
{
    for (const gnn_option *o = table; o->name; o++)
        json_array_append_new(
            list, json_pack("{ssssss}", "name", o->name, "value", o->value ? o->value : "", "help", o->help));
}

static void report_help(const gnn_command *c, listener *l)
{
    json_t *help = json_pack("{sssssss[]}", "event", "help", "operands", c->operands, "about", c->about, "options");
    list_options(c->table, json_object_get(help, "options"));
    list_options(common_options, json_object_get(help, "options"));
    on_event(l, help);
    json_decref(help);
}

static gnn_status run(const gnn_command *c, const parsed *p, const void *options, listener *l, gnn_error *err)
{
    double started = gnn_seconds();
    json_t *summary = json_pack("{ss}", "event", "summary");
    if (!summary) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_observer observer = {l, on_progress, on_note, on_event, on_failing};
    gnn_status rc = c->run(p->operands, options, &observer, summary, err);
    if (!rc) {
        json_object_set_new(summary, "wall_seconds", json_real(gnn_seconds() - started));
        json_object_set_new(summary, "peak_rss_bytes", json_integer((json_int_t)gnn_peak_rss_bytes()));
        on_event(l, summary);
    }
    json_decref(summary);
    return rc;
}

gnn_status gnn_command_run(const gnn_command *command, void *options, const gnn_invocation *call, gnn_error *err)
{
    listener l = {0};
    parsed p = {0};
    gnn_config *config = NULL;
    gnn_guard_begin();
    gnn_status rc = gnn_invocation_read(call, &l.call, err);
    if (!rc) rc = parse_words(command, l.call.arguments, &p, options, err);
    if (!rc && p.config) {
        rc = gnn_config_load(p.config, command->table, command->dialect, options, &config, err);
        if (!rc) rc = parse_words(command, l.call.arguments, &p, options, err); /* Again, so that flags win. */
    }
    if (!rc && p.help) report_help(command, &l);
    else if (!rc) rc = run(command, &p, options, &l, err);
    gnn_config_destroy(config);
    if (!rc && l.lost_event) rc = gnn_fail(err, GNN_ENOMEM, "out of memory for a result");
    return gnn_guard_end(rc, err);
}
