/* What ingest and the generator share in writing a store of clicks. */
#ifndef GNN_INGEST_CLICKS_WRITE_H
#define GNN_INGEST_CLICKS_WRITE_H

#include "ingest/ingest.h"

#define GNN_CLICKS_DEFAULT_SPLIT "0.8,0.1,0.1"
enum { GNN_CRITEO_NUMERIC = 13, GNN_CRITEO_FIELDS = 26 };

typedef struct gnn_clicks_output {
    gnn_job job;
    const char *path;
    gnn_dtype dtype; /* of the features */
    bool synthetic, labelled;
    json_t *columns;
    int64_t n_rows, n_categories;
    int64_t n_in_split[GNN_N_SPLITS]; /* each follows the one before */
    int64_t n_clicked, n_unknown;     /* rows, and cells */
} gnn_clicks_output;

/* Settles the threads and the features' type, and returns the budget less `fixed_bytes`, which may be negative. */
int64_t gnn_clicks_output_init(gnn_clicks_output *o, const char *path, const gnn_build_options *options,
                               size_t fixed_bytes, const gnn_observer *observer);
/* Sets n_in_split, once n_rows is known. */
void gnn_clicks_split(gnn_clicks_output *o, const double shares[GNN_N_SPLITS]);
/* Appends PREFIX<first> and n - 1 names after it to a list, and returns the list, or NULL without memory. */
json_t *gnn_clicks_numbered(json_t *list, const char *prefix, int64_t first, int64_t n);

gnn_status gnn_clicks_begin(gnn_clicks_output *o, int type, const char *name, gnn_dtype dtype, int64_t width,
                            gnn_array_writer **out, gnn_error *err);
/* Gives a type's nodes their numbers as ids. */
gnn_status gnn_clicks_write_plain_ids(gnn_clicks_output *o, int type, int64_t n_nodes, gnn_error *err);
/* Writes the splits and the columns, and publishes. `summary` may be NULL. */
gnn_status gnn_clicks_publish(gnn_clicks_output *o, json_t *summary, gnn_error *err);

#endif
