/* A command is work with operands and an option table. This runs one for a gnn_invocation: it parses the words and any
 * --config file, and turns events into text. */
#ifndef GNN_BASE_COMMAND_H
#define GNN_BASE_COMMAND_H

#include "base/options.h"
#include "base/progress.h"

typedef struct gnn_command {
    const char *operands; /* "SOURCE STORE": one word for each that is required */
    const char *about;    /* a few lines for --help */
    const gnn_option *table;
    /* Does the work, and adds its results to `summary`, which the caller completes and emits as the last event. */
    gnn_status (*run)(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err);
    const gnn_dialect *dialect; /* NULL, or another form that --config accepts */
} gnn_command;

/* Copies a caller's invocation, which may be of an older or a newer size. Fails with GNN_EUSAGE. */
gnn_status gnn_invocation_read(const gnn_invocation *given, gnn_invocation *out, gnn_error *err);

/* Fills `options`, whose fields in the table start zeroed, and runs the command. For --help it only reports a "help"
 * event: "operands", "about", and "options", each with a "name", "value" and "help". */
gnn_status gnn_command_run(const gnn_command *command, void *options, const gnn_invocation *call, gnn_error *err);

#endif
