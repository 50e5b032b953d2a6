#include "base/cli.h"

#include <ctype.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/terminal.h"

enum { LINE_BYTES = 2048, WATCHDOG_SECONDS = 5 };

typedef struct console {
    const gnn_program *program;
    bool json, version, lost_event;
    gnn_bar bar;
} console;

static const gnn_option own_options[] = {
    {"json", GNN_OPT_FLAG, offsetof(console, json), "", "print one JSON object a line", 0, 0},
    {"version", GNN_OPT_FLAG, offsetof(console, version), "", "print the version", 0, 0},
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

/* Applies those flags and removes them from `words`, which end with NULL. No option's value can look like one. */
static gnn_status take_own_flags(console *call, char **words, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    char **kept = words;
    for (; *words && !rc; words++) {
        const char *end = strchrnul(*words, '=');
        const gnn_option *option;
        if (strncmp(*words, "--", 2) != 0 ||
            gnn_option_find(own_options, *words + 2, (size_t)(end - *words - 2), &option, err))
            *kept++ = *words;
        else rc = gnn_option_set(option, *end ? end + 1 : "true", call, err);
    }
    *kept = NULL;
    return rc;
}

static void print_option(const char *name, const char *value, const char *help)
{
    char left[128];
    snprintf(left, sizeof left, "--%s %s", name, value);
    printf("  %-28s %s\n", left, help);
}

static void print_help(const char *name, const json_t *help)
{
    const char *operands = gnn_event_text(help, "operands");
    printf("Usage: %s %s%s[options]\n\n%s\n\nOptions:\n", name, operands, *operands ? " " : "",
           gnn_event_text(help, "about"));
    size_t i;
    const json_t *o;
    json_array_foreach (json_object_get(help, "options"), i, o)
        print_option(gnn_event_text(o, "name"), gnn_event_text(o, "value"), gnn_event_text(o, "help"));
    for (const gnn_option *own = own_options; own->name; own++) print_option(own->name, own->value, own->help);
}

/* Messages quote users' files, whose control characters must not reach the terminal or break the line. */
static size_t format_line(console *call, const char *kind, const char *text, char line[LINE_BYTES])
{
    gnn_bar_erase(&call->bar);
    snprintf(line, LINE_BYTES - 1, "%s: %s%s", call->program->name, kind, text);
    size_t n = 0;
    for (; line[n]; n++) line[n] = iscntrl((unsigned char)line[n]) ? '?' : line[n];
    line[n] = '\n';
    return n + 1;
}

static bool is_silent(const console *call)
{
    return call->program->is_silent && call->program->is_silent();
}

static void print_line(console *call, const char *kind, const char *text)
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

static char bus_words[LINE_BYTES];
static size_t n_bus_words;

/* A read through a map has no other way to fail. What was published stays whole, as after a kill. */
static void on_bus_error(int number, siginfo_t *info, void *unused)
{
    (void)unused;
    if (info->si_code != BUS_ADRERR) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&reported)) pause(); /* Several threads meet it at once. */
    (void)!write(STDERR_FILENO, bus_words, n_bus_words);
    _exit(1);
}

static void handle_bus_errors(console *call)
{
    n_bus_words = format_line(call, "", "a mapped file, such as the store, was truncated or cannot be read", bus_words);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
}

static void on_failing(void *context, const char *message)
{
    n_last_words = (sig_atomic_t)format_line(context, "", message, last_words);
    signal(SIGALRM, give_up);
    alarm(WATCHDOG_SECONDS);
}

static bool on_progress(void *context, const char *stage, int64_t done, int64_t total)
{
    if (!is_silent(context)) gnn_bar_update(&((console *)context)->bar, stage, done, total);
    return !caught_signal;
}

static void on_note(void *context, const char *text)
{
    print_line(context, "note: ", text);
}

static void on_event(void *context, const char *text)
{
    console *call = context;
    if (is_silent(call)) return;
    gnn_bar_erase(&call->bar);
    json_t *event = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (!event) call->lost_event = true;
    else if (!strcmp(gnn_event_text(event, "event"), "help")) print_help(call->program->name, event);
    else if (call->json) puts(text);
    else call->program->print(event);
    json_decref(event);
    fflush(stdout);
}

static gnn_status run(console *call, void *options, const char *const *words, gnn_error *err)
{
    const gnn_program *p = call->program;
    gnn_invocation work = {sizeof work, words, call, on_progress, on_note, on_event, on_failing, NULL};
    handle_signals();
    handle_bus_errors(call);
    gnn_status rc = p->invoke ? p->invoke(&work, err) : gnn_command_run(&p->command, options, &work, err);
    if (!rc && call->lost_event) return gnn_fail(err, GNN_ENOMEM, "out of memory for a result");
    return !rc && ferror(stdout) ? gnn_fail(err, GNN_EIO, "cannot write to standard output") : rc;
}

int gnn_program_main(const gnn_program *program, void *options, int argc, char **argv)
{
    console call = {.program = program};
    char **words = argv + (argc > 0);
    gnn_error err;
    gnn_status rc = take_own_flags(&call, words, &err);
    if (!rc && call.version) printf("%s %s\n", program->name, GNN_VERSION);
    else if (!rc) rc = run(&call, options, (const char *const *)words, &err);

    if (!rc) return 0;
    n_last_words = 0; /* The watchdog stays, since exiting too can hang in a driver. */
    print_line(&call, "", err.message);
    if (rc == GNN_ESTOPPED) return 128 + (caught_signal ? caught_signal : SIGTERM); /* Another process caught it. */
    return rc == GNN_EUSAGE ? 2 : 1;
}
