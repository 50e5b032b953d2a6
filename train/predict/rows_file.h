/* A file of new examples, as a store. Apart from clicks.c, because ingest's names clash with the trainer's. */
#ifndef GNN_TRAIN_PREDICT_ROWS_FILE_H
#define GNN_TRAIN_PREDICT_ROWS_FILE_H

#include "store/store.h"
#include "train/train.h"

/* Ingests it with the columns and categories of `like` into the machine's scratch folder, and removes that store once
 * `use` has returned. A store that `use` opened stays readable. */
typedef gnn_status gnn_store_fn(void *context, const char *store_path, gnn_error *err);
gnn_status gnn_rows_file_ingest(const char *path, const gnn_store *like, const gnn_train_options *machine,
                                const gnn_observer *observer, gnn_store_fn *use, void *context, gnn_error *err);

#endif
