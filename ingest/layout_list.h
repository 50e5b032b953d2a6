/* The layouts that gnn-ingest knows. */
#ifndef GNN_INGEST_LAYOUT_LIST_H
#define GNN_INGEST_LAYOUT_LIST_H

#include "ingest/layout.h"

/* The choices of --format, in the order of the list in layout_list.c. */
#define GNN_LAYOUT_NAMES "auto|ogb|npy|edges"

extern const gnn_layout gnn_layout_ogb, gnn_layout_npy, gnn_layout_edges;

/* `format` is an index of those choices. */
gnn_status gnn_layout_choose(const char *source, int format, const gnn_layout **out, gnn_error *err);

#endif
