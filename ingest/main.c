/* gnn-ingest: builds a store from a data set's files. */
#include "ingest/dry_run.h"
#include "ingest/report.h"

static void print(const json_t *summary)
{
    (json_object_get(summary, "dry_run") && !json_object_get(summary, "clicks") ? gnn_dry_run_print
                                                                                : gnn_build_print)(summary);
}

int main(int argc, char **argv)
{
    static const gnn_program program = {.name = "gnn-ingest", .invoke = gnn_invoke_ingest, .print = print};
    return gnn_program_main(&program, NULL, argc, argv);
}
