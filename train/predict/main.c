/* gnn-predict. */
#include <stdio.h>
#include <string.h>

#include "base/budget.h"
#include "base/cli.h"

static gnn_short_text size_of(const json_t *e, const char *key)
{
    return gnn_size_text((size_t)gnn_event_number(e, key));
}

static void print_summary(const json_t *e)
{
    printf("Wrote %.0f rows to %s", gnn_event_number(e, "rows"), gnn_event_text(e, "out"));
    if (*gnn_event_text(e, "ids")) printf(", and their ids to %s", gnn_event_text(e, "ids"));
    printf("; read %s from the disk\n", size_of(e, "disk_read_bytes").text);
}

static void print(const json_t *e)
{
    const char *kind = gnn_event_text(e, "event");
    const char *unit = json_is_null(json_object_get(e, "nodes")) ? "rows" : "nodes";
    if (!strcmp(kind, "start"))
        printf("Predicting %.0f %.*s with %s on %s: %s, within %s\n", gnn_event_number(e, unit),
               (int)strlen(unit) - (gnn_event_number(e, unit) == 1), unit, gnn_event_text(e, "model"),
               gnn_event_text(e, "device"), gnn_event_text(e, "mode"), size_of(e, "memory_bytes").text);
    else if (!strcmp(kind, "layer"))
        printf("layer %.0f  nodes %.0f  edges %.0f  sweeps %.0f  read %s\n", gnn_event_number(e, "layer"),
               gnn_event_number(e, "nodes"), gnn_event_number(e, "edges"), gnn_event_number(e, "sweeps"),
               size_of(e, "read_bytes").text);
    else print_summary(e);
}

int main(int argc, char **argv)
{
    static const gnn_program program = {.name = "gnn-predict", .invoke = gnn_invoke_predict, .print = print};
    return gnn_program_main(&program, NULL, argc, argv);
}
