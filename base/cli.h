/* The top level that all programs share, and the only code that prints: --help, --json, signals, the progress bar, the
 * error line and the exit status. */
#ifndef GNN_BASE_CLI_H
#define GNN_BASE_CLI_H

#include "base/command.h"

typedef struct gnn_program {
    const char *name; /* "gnn-ingest" */
    /* The work: a function of the library or, if that is NULL, the program's own command. */
    gnn_status (*invoke)(const gnn_invocation *call, gnn_error *err);
    gnn_command command;
    /* Prints an event, or the summary, for people; not called under --json. */
    void (*print)(const json_t *event);
    /* NULL, or whether another process speaks for this one, which then prints no results, notes or errors. */
    bool (*is_silent)(void);
} gnn_program;

/* Runs the program and returns its exit status. `options` are those of its own command, and start zeroed. */
int gnn_program_main(const gnn_program *program, void *options, int argc, char **argv);

#endif
