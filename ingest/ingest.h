/* ingest/ turns a user's files into a store, within a memory budget.
 *
 *   layout (layout.h)     knows which file of a folder plays which role
 *   input (input.h)       unpacks the bytes of a file, or of an array in a .npz
 *   stream (stream.h)     reads one file, of any format, as rows of typed cells
 *   data set (here)       is a stream for each role
 *   builder (build.h)     knows no format: it checks, renumbers, sorts and writes what the streams yield */
#ifndef GNN_INGEST_INGEST_H
#define GNN_INGEST_INGEST_H

#include "base/options.h"
#include "base/progress.h"
#include "ingest/build_options.h"
#include "ingest/id_map.h"
#include "ingest/stream.h"

#define GNN_MAX_CLASSES 65536

typedef enum gnn_role {
    GNN_ROLE_EDGES,    /* (src, dst) */
    GNN_ROLE_FEATURES, /* a row for each node */
    GNN_ROLE_LABELS,   /* likewise */
    GNN_ROLE_TRAIN,    /* node ids, or a mask */
    GNN_ROLE_VALID,
    GNN_ROLE_TEST,
    GNN_ROLE_COUNT
} gnn_role;
enum { GNN_N_SPLITS = 3 };

/* Node ids are 0 to n_nodes - 1, or else those of id_map. */
typedef struct gnn_dataset {
    gnn_stream *streams[GNN_ROLE_COUNT]; /* all but the edges may be NULL */
    gnn_id_map *id_map;                  /* may be NULL; the builder frees its arrays once it has read the edges */
    int64_t n_nodes;
    const char *n_nodes_from; /* where that count was found, for messages */
    int64_t n_edges;
    const char *n_edges_from;    /* likewise; NULL when the source does not declare it */
    double shares[GNN_N_SPLITS]; /* unless all are 0, labelled nodes are split at random in these proportions */
    bool synthetic;              /* all of it, rather than some streams */
} gnn_dataset;

/* Reads each stream once and publishes the store at `path`, or leaves nothing. Adds the store's summary and what was
 * seen in the input to `summary`. Fails with GNN_ENOMEM, before any work, when the budget is too small. */
gnn_status gnn_dataset_build(const gnn_dataset *data, const char *path, const gnn_build_options *options,
                             const gnn_observer *observer, json_t *summary, gnn_error *err);

/* In the order of --format. */
typedef enum gnn_layout_kind {
    GNN_LAYOUT_AUTO,
    GNN_LAYOUT_OGB,
    GNN_LAYOUT_NPY,
    GNN_LAYOUT_EDGES,
    GNN_LAYOUT_COUNT
} gnn_layout_kind;

typedef struct gnn_ingest_options {
    gnn_layout_kind format;
    const char *files[GNN_ROLE_COUNT];  /* used instead of the folder's own */
    const char *split;                  /* a scheme's name, or three shares */
    int64_t random_dim, random_classes; /* of made-up features and labels */
    gnn_build_options build;
} gnn_ingest_options;

/* Builds a store from `source_path`: a data set's folder or .npz, or an edge file. */
gnn_status gnn_ingest(const char *source_path, const char *path, const gnn_ingest_options *options,
                      const gnn_observer *observer, json_t *summary, gnn_error *err);

#endif
