/* What a table's columns are for, as the user says it or as a header's usual names do. */
#ifndef GNN_INGEST_COLUMNS_H
#define GNN_INGEST_COLUMNS_H

#include "ingest/stream.h"

/* A row's cells come in this order, and in the file's within one use. */
typedef enum gnn_use {
    GNN_USE_NONE,
    GNN_USE_SRC,
    GNN_USE_DST,
    GNN_USE_ID,
    GNN_USE_FEATURE,
    GNN_USE_LABEL,
    GNN_USE_SPLIT,
    GNN_USE_TIME,
    GNN_USE_WEIGHT,
    GNN_USE_UNSAID, /* left out of a list that picks columns, rather than skipped with _ */
} gnn_use;

const char *gnn_use_name(gnn_use use);
/* The use that a header's name usually stands for, or GNN_USE_NONE. Among edges, only source and destination. */
gnn_use gnn_usual_use(const char *name, bool of_edges);
/* Likewise for the values of an edge. */
gnn_use gnn_usual_edge_value(const char *name);

/* Either each column's use in turn, "id,feature...,_", or picks by name, position and range, "id=1,label=a,c..f". */
typedef struct gnn_column_list {
    const char *flag, *text;
} gnn_column_list;

bool gnn_columns_need_header(const char *text);
bool gnn_columns_mention(const char *text, gnn_use use);
/* Sets uses[0..s->n_columns). `names` is NULL, or has a field for each column. */
gnn_status gnn_columns_parse(gnn_column_list list, const gnn_stream *s, const char *const *names, uint8_t *uses,
                             gnn_error *err);

#endif
