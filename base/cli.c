#include "base/cli.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/terminal.h"

enum { MAX_OPERANDS = 4, LINE_BYTES = 2048, WATCHDOG_SECONDS = 5 };

typedef struct invocation {
    const gnn_program *program;
    const char *operands[MAX_OPERANDS];
    int n_operands;
    const char *config;
    bool json, help, version;
    gnn_bar bar;
} invocation;

static const gnn_option common_options[] = {
    {"config", GNN_OPT_TEXT, offsetof(invocation, config), "FILE", "read options from a YAML file; flags win", 0, 0},
    {"json", GNN_OPT_FLAG, offsetof(invocation, json), "", "print one JSON object a line", 0, 0},
    {"help", GNN_OPT_FLAG, offsetof(invocation, help), "", "print this text", 0, 0},
    {"version", GNN_OPT_FLAG, offsetof(invocation, version), "", "print the version", 0, 0},
    {0},
};

static volatile sig_atomic_t caught_signal;

static void catch_signal(int number)
{
    caught_signal = number;
}

/* The first Ctrl-C asks the library to clean up and return; a second one kills. */
static void handle_signals(void)
{
    struct sigaction action = {.sa_handler = catch_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* The write then fails, with a message. */
}

/* Applies "--name", "--name=value" or "--name value" at argv[*i], and leaves *i at the last word used. */
static gnn_status parse_flag(invocation *call, void *options, int argc, char **argv, int *i, gnn_error *err)
{
    const char *name = argv[*i] + 2, *equals = strchr(name, '=');
    size_t length = equals ? (size_t)(equals - name) : strlen(name);
    const gnn_option *option;
    bool common = gnn_option_find(common_options, name, length, &option, err) == GNN_OK;
    gnn_status rc = common ? GNN_OK : gnn_option_find(call->program->table, name, length, &option, err);
    if (rc) return rc;
    const char *text = equals ? equals + 1 : "true";
    if (!equals && option->kind != GNN_OPT_FLAG) {
        if (*i + 1 == argc || !strncmp(argv[*i + 1], "--", 2))
            return gnn_fail(err, GNN_EUSAGE, "--%s needs a value: %s", option->name, option->value);
        text = argv[++*i];
    }
    return gnn_option_set(option, text, common ? (void *)call : options, err);
}

static gnn_status parse_arguments(invocation *call, void *options, int argc, char **argv, gnn_error *err)
{
    int n_wanted = *call->program->operands != '\0';
    for (const char *c = call->program->operands; *c; c++) n_wanted += *c == ' ';
    call->n_operands = 0;
    gnn_status rc = GNN_OK;
    for (int i = 1; i < argc && !rc; i++) {
        const char *word = argv[i];
        if (!strcmp(word, "-h")) call->help = true;
        else if (!strncmp(word, "--", 2)) rc = parse_flag(call, options, argc, argv, &i, err);
        else if (word[0] == '-' && word[1]) rc = gnn_fail(err, GNN_EUSAGE, "unknown option %s; see --help", word);
        else if (call->n_operands < n_wanted && *word) call->operands[call->n_operands++] = word;
        else rc = gnn_fail(err, GNN_EUSAGE, "unexpected argument '%s'; see --help", word);
    }
    if (!rc && call->n_operands < n_wanted && !call->help && !call->version)
        rc = gnn_fail(err, GNN_EUSAGE, "expected %s; see --help", call->program->operands);
    return rc;
}

static void print_options(const gnn_option *table)
{
    for (const gnn_option *o = table; o->name; o++) {
        char left[128];
        snprintf(left, sizeof left, "--%s %s", o->name, o->value ? o->value : "");
        printf("  %-28s %s\n", left, o->help);
    }
}

static void print_help(const gnn_program *p)
{
    printf("Usage: %s %s%s[options]\n\n%s\n\nOptions:\n", p->name, p->operands, *p->operands ? " " : "", p->about);
    print_options(p->table);
    print_options(common_options);
}

/* Messages quote users' files, whose control characters must not reach the terminal or break the line. */
static size_t format_line(invocation *call, const char *kind, const char *text, char line[LINE_BYTES])
{
    gnn_bar_erase(&call->bar);
    snprintf(line, LINE_BYTES - 1, "%s: %s%s", call->program->name, kind, text);
    size_t n = 0;
    for (; line[n]; n++) line[n] = iscntrl((unsigned char)line[n]) ? '?' : line[n];
    line[n] = '\n';
    return n + 1;
}

static bool is_silent(const invocation *call)
{
    return call->program->is_silent && call->program->is_silent();
}

static void print_line(invocation *call, const char *kind, const char *text)
{
    if (is_silent(call)) return;
    char line[LINE_BYTES];
    fwrite(line, 1, format_line(call, kind, text, line), stderr);
}

static char last_words[LINE_BYTES];
static volatile sig_atomic_t n_last_words;

static void give_up(int number)
{
    (void)number;
    (void)!write(STDERR_FILENO, last_words, (size_t)n_last_words);
    _exit(1);
}

static void on_failing(void *context, const char *message)
{
    n_last_words = (sig_atomic_t)format_line(context, "", message, last_words);
    signal(SIGALRM, give_up);
    alarm(WATCHDOG_SECONDS);
}

static bool on_progress(void *context, const char *stage, int64_t done, int64_t total)
{
    if (!is_silent(context)) gnn_bar_update(&((invocation *)context)->bar, stage, done, total);
    return !caught_signal;
}

static void on_note(void *context, const char *text)
{
    print_line(context, "note: ", text);
}

static void on_event(void *context, const json_t *event)
{
    invocation *call = context;
    if (is_silent(call)) return;
    gnn_bar_erase(&call->bar);
    if (call->json) {
        json_dumpf(event, stdout, JSON_REAL_PRECISION(9));
        putchar('\n');
    } else {
        call->program->print(event);
    }
    fflush(stdout);
}

static gnn_status run(invocation *call, const void *options, gnn_error *err)
{
    double started = gnn_seconds();
    handle_signals();
    json_t *summary = json_pack("{ss}", "event", "summary");
    if (!summary) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_observer observer = {call, on_progress, on_note, on_event, on_failing};
    gnn_status rc = call->program->run(call->operands, options, &observer, summary, err);
    if (!rc) {
        json_object_set_new(summary, "wall_seconds", json_real(gnn_seconds() - started));
        json_object_set_new(summary, "peak_rss_bytes", json_integer((json_int_t)gnn_peak_rss_bytes()));
        on_event(call, summary);
        if (ferror(stdout)) rc = gnn_fail(err, GNN_EIO, "cannot write to standard output");
    }
    json_decref(summary);
    return rc;
}

int gnn_program_main(const gnn_program *program, void *options, int argc, char **argv)
{
    invocation call = {.program = program};
    gnn_config *config = NULL;
    gnn_error err;
    gnn_status rc = parse_arguments(&call, options, argc, argv, &err);
    if (!rc && call.config) {
        rc = gnn_config_load(call.config, program->table, program->dialect, options, &config, &err);
        if (!rc) rc = parse_arguments(&call, options, argc, argv, &err); /* Again, so that flags win. */
    }
    if (!rc && call.help) print_help(program);
    else if (!rc && call.version) printf("%s %s\n", program->name, GNN_VERSION);
    else if (!rc) rc = run(&call, options, &err);
    gnn_config_destroy(config);

    if (!rc) return 0;
    n_last_words = 0; /* The watchdog stays, since exiting too can hang in a driver. */
    print_line(&call, "", err.message);
    if (rc == GNN_ESTOPPED) return 128 + caught_signal;
    return rc == GNN_EUSAGE ? 2 : 1;
}
