/* train/predict/ applies a trained model to a store:
 *
 *     saved (the run) -> selection (which rows) -> sampled, exact or temporal -> a sheet -> export (CSV or .npy)
 *
 * A static link run makes sheets of embeddings first, and links.c scores pairs from them. Results are computed in the
 * order that suits the disk, and only the export puts them in the user's. This header is the way in. */
#ifndef GNN_TRAIN_PREDICT_PREDICT_H
#define GNN_TRAIN_PREDICT_PREDICT_H

#include "train/train.h"

/* In the order of --mode. */
typedef enum gnn_predict_mode { GNN_MODE_SAMPLED, GNN_MODE_EXACT } gnn_predict_mode;

/* The zero value of a field is its default. gnn_predict_option_table describes each. */
typedef struct gnn_predict_options {
    const char *out, *store, *nodes, *pairs, *rows, *columns, *time, *type, *fanout, *top;
    int header, split, mode; /* positions among the table's choices */
    int64_t batch_size;
    bool exact, embeddings, table, logits, last, force, new_only;
    gnn_train_options machine; /* only those about devices, memory and reading */
} gnn_predict_options;

extern const gnn_option gnn_predict_option_table[];

/* Fails with GNN_EUSAGE if they contradict each other. */
gnn_status gnn_predict_check_options(const gnn_predict_options *options, gnn_error *err);

/* Reports a "start" event, and in exact mode a "layer" event for each. Writes options->out whole or not at all, and
 * fills `summary`. */
gnn_status gnn_predict(const char *run_folder, const gnn_predict_options *options, const gnn_observer *observer,
                       json_t *summary, gnn_error *err);

static inline bool gnn_predict_is_exact(const gnn_predict_options *o)
{
    return o->exact || o->mode == GNN_MODE_EXACT;
}

#endif
