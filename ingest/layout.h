/* A layout is a convention for the names of a data set's files. */
#ifndef GNN_INGEST_LAYOUT_H
#define GNN_INGEST_LAYOUT_H

#include <limits.h>

#include "ingest/ingest.h"

/* "" stands for a file that is absent. */
typedef struct gnn_path {
    char text[PATH_MAX];
} gnn_path;

typedef struct gnn_files {
    gnn_path of[GNN_ROLE_COUNT];
    gnn_path node_count, edge_count; /* each holds one number */
} gnn_files;

typedef struct gnn_layout {
    bool (*recognises)(const char *source);
    /* Finds all but the splits. */
    gnn_status (*find_graph)(const char *source, const gnn_observer *observer, gnn_files *files, gnn_error *err);
    /* `scheme` is the name that the user chose, or NULL. */
    gnn_status (*find_splits)(const char *source, const char *scheme, gnn_files *files, gnn_error *err);
} gnn_layout;

extern const gnn_layout gnn_layout_ogb, gnn_layout_npy, gnn_layout_edges;

/* Whether something has this name, be it a broken link. Sets `path` either to it or to "". */
bool gnn_path_find(gnn_path *path, const char *format, ...) __attribute__((format(printf, 2, 3)));

typedef struct gnn_wanted {
    const char *key; /* NULL ends a list */
    gnn_path *path;  /* NULL for a key that is known, but not wanted now */
} gnn_wanted;

/* Sets the path of each wanted array that a .npz or .pt holds, and notes the arrays that are not in the list. */
gnn_status gnn_npz_find(const char *archive, const gnn_wanted *wanted, const gnn_observer *observer, gnn_error *err);

#endif
