/* The entry of prediction in the library. */
#include "base/command.h"
#include "train/predict/predict.h"

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    return gnn_predict(operands[0], options, observer, summary, err);
}

gnn_status gnn_invoke_predict(const gnn_invocation *call, gnn_error *err)
{
    static const gnn_command command = {
        .operands = "RUN",
        .about = "Writes a trained model's predictions or embeddings, under your own ids and label names.",
        .table = gnn_predict_option_table,
        .run = run,
    };
    return gnn_command_run(&command, &(gnn_predict_options){0}, call, err);
}
