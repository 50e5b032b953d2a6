/* The entry of training in the library. */
#include "base/command.h"
#include "nn/world.h"
#include "train/workload.h"

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    return gnn_train(operands[0], options, observer, summary, err);
}

gnn_status gnn_invoke_train(const gnn_invocation *call, gnn_error *err)
{
    static const gnn_command command = {
        .operands = "STORE",
        .about = "Trains a graph neural network on a store made by gnn-ingest, and tests its best epoch.",
        .table = gnn_train_option_table,
        .run = run,
        .dialect = &gnn_tgl_dialect,
    };
    gnn_invocation own;
    gnn_status rc = gnn_invocation_read(call, &own, err);
    if (rc) return rc;
    rc = gnn_command_run(&command, &(gnn_train_options){.world = own.world}, &own, err);
    /* The others may have parsed their words, and be waiting. */
    return gnn_world_agree(own.world, rc, err);
}
