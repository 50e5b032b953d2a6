/* The top level that all programs share, and the only code that prints: arguments, --help, --config, --json, signals,
 * the progress bar, the error line and the exit status. */
#ifndef GNN_BASE_CLI_H
#define GNN_BASE_CLI_H

#include "base/options.h"
#include "base/progress.h"

typedef struct gnn_program {
    const char *name;     /* "gnn-ingest" */
    const char *operands; /* "SOURCE STORE": one word for each that is required */
    const char *about;    /* a few lines for --help */
    const gnn_option *table;
    /* Does the work, and adds its results to `summary`, which the caller completes and emits as the last event. */
    gnn_status (*run)(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err);
    /* Prints an event, or the summary, for people; not called under --json. */
    void (*print)(const json_t *event);
    const gnn_dialect *dialect; /* NULL, or another form that --config accepts */
    /* NULL, or whether another process speaks for this one, which then prints no results, notes or errors. */
    bool (*is_silent)(void);
} gnn_program;

/* Fills `options`, which starts zeroed, from the arguments, runs the program and returns its exit status. */
int gnn_program_main(const gnn_program *program, void *options, int argc, char **argv);

#endif
