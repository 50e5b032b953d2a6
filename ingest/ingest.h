/* ingest/ turns a user's files into a store, within a memory budget.
 *
 *   layout (layout.h)     knows which file of a folder plays which role
 *   input (input.h)       unpacks the bytes of a text file
 *   arrays (arrays.h)     finds the values of a NumPy, PyTorch or headerless array
 *   stream (stream.h)     reads one file, of any format, as rows of typed cells
 *   part (part.h)         is a stream with a use for each column
 *   source (source.h)     looks through the parts for the nodes' ids and the labels' kind and names
 *   data set (here)       is a stream for each role, in which ids and classes are numbers from 0
 *   builder (build.h)     knows no format: it checks, renumbers, sorts and writes what the streams yield */
#ifndef GNN_INGEST_INGEST_H
#define GNN_INGEST_INGEST_H

#include "base/options.h"
#include "base/progress.h"
#include "ingest/build_options.h"
#include "ingest/dictionary.h"
#include "ingest/id_map.h"
#include "ingest/stream.h"

typedef enum gnn_role {
    GNN_ROLE_EDGES,    /* (src, dst) */
    GNN_ROLE_FEATURES, /* floats; this and the others are keyed, or have a row for each node */
    GNN_ROLE_LABELS,   /* a class, or floats for targets */
    GNN_ROLE_TRAIN,    /* node ids, or a mask */
    GNN_ROLE_VALID,
    GNN_ROLE_TEST,
    GNN_ROLE_SPLITS, /* a text that names the split */
    GNN_ROLE_COUNT
} gnn_role;
enum { GNN_N_SPLITS = 3 };

/* The role of the split that a word names, 0 for none, or -1. */
int gnn_split_named(const char *word);

/* The streams give ranks, 0 to n_nodes - 1. Those are the user's ids, unless id_map or id_texts has these. */
typedef struct gnn_dataset {
    gnn_stream *streams[GNN_ROLE_COUNT]; /* all but the edges may be NULL */
    gnn_id_map *id_map;                  /* may be NULL; the builder frees its arrays once it has read the edges */
    gnn_text_list id_texts, label_names;
    gnn_label_kind label_kind;
    gnn_job *job; /* may be NULL; the one that holds those lists */
    int64_t n_nodes;
    const char *n_nodes_from; /* where that count was found, for messages */
    int64_t n_edges;
    const char *n_edges_from;    /* likewise; NULL when the source does not declare it */
    double shares[GNN_N_SPLITS]; /* unless all are 0, labelled nodes are split at random in these proportions */
    bool synthetic;              /* all of it, rather than some streams */
} gnn_dataset;

/* Reads the streams and publishes the store at `path`, or leaves nothing. Adds the store's summary and what was
 * seen in the input to `summary`. Fails with GNN_ENOMEM, before any work, when the budget is too small. */
gnn_status gnn_dataset_build(const gnn_dataset *data, const char *path, const gnn_build_options *options,
                             const gnn_observer *observer, json_t *summary, gnn_error *err);

/* In the order of --ids, and of --separator. */
typedef enum gnn_id_kind { GNN_IDS_AUTO, GNN_IDS_INTEGER, GNN_IDS_TEXT } gnn_id_kind;
#define GNN_SEPARATOR_CHOICES "\0,\t;| "

typedef struct gnn_ingest_options {
    int format; /* an index of GNN_LAYOUT_NAMES */
    bool bipartite;
    const char *files[GNN_ROLE_COUNT];  /* used instead of the folder's own */
    const char *split;                  /* a scheme's name, or three shares */
    int64_t random_dim, random_classes; /* of made-up features and labels */
    const char *edge_columns, *feature_columns, *label_columns, *split_columns;
    const char *header, *no_header; /* lists of roles */
    int separator;                  /* an index of GNN_SEPARATOR_CHOICES */
    gnn_comments comments;
    gnn_id_kind ids;
    int label_kind; /* 0 finds it; else a gnn_label_kind + 1 */
    const char *communities; /* SNAP's, as the labels */
    int64_t top_communities;
    bool dry_run;
    gnn_build_options build;
} gnn_ingest_options;

/* Builds a store from `source_path`: a data set's folder or .npz, or an edge file. */
gnn_status gnn_ingest(const char *source_path, const char *path, const gnn_ingest_options *options,
                      const gnn_observer *observer, json_t *summary, gnn_error *err);

#endif
