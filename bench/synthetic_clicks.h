/* Rows of Criteo's shape, with Zipf-distributed categories and labels that a model can learn. */
#ifndef GNN_BENCH_SYNTHETIC_CLICKS_H
#define GNN_BENCH_SYNTHETIC_CLICKS_H

#include "ingest/clicks_write.h"

typedef struct gnn_clicks_shape {
    int64_t n_rows;
    int64_t n_categories; /* with the fields' unknowns; at least two for each field */
} gnn_clicks_shape;

gnn_status gnn_synthetic_clicks_build(const gnn_clicks_shape *shape, const char *path, const gnn_build_options *options,
                                      const gnn_observer *observer, json_t *summary, gnn_error *err);

#endif
