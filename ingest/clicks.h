/* Builds a store of clicks (store/clicks.h) from Criteo's text, from its three .npy files, or from any table with named
 * columns. clicks_build.h has the steps. */
#ifndef GNN_INGEST_CLICKS_H
#define GNN_INGEST_CLICKS_H

#include "ingest/ingest.h"
#include "store/clicks.h"

/* Whether the options, or else the source's looks, say that it is no graph. gnn_ingest then calls the next function. */
bool gnn_source_has_clicks(const char *source, const gnn_ingest_options *options);
gnn_status gnn_ingest_clicks(const char *source, const char *path, const gnn_ingest_options *options,
                             const gnn_observer *observer, json_t *summary, gnn_error *err);

/* Reads new rows with the columns, scaling and categories of `like`, so that a model of `like` can score them. Columns
 * are found by name, and the label and the id may be absent. A value that `like` lacks is its field's unknown. The
 * store has labels, and all its rows in GNN_TEST, only if every row has one. Uses memory, threads and force. */
gnn_status gnn_ingest_clicks_like(const char *source, const gnn_store *like, const char *store_path,
                                  const gnn_build_options *options, const gnn_observer *observer, gnn_error *err);

#endif
