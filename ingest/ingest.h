/* ingest/ turns a user's files into a store, within a memory budget.
 *
 *   layout (layout.h)     describes which file of a folder plays which role
 *   input (input.h)       unpacks the bytes of a text file
 *   arrays (arrays.h)     finds the values of a NumPy, PyTorch or headerless array
 *   stream (stream.h)     reads one file, of any format, as rows of typed cells
 *   part (part.h)         is a stream with a use for each column
 *   source (source.h)     looks through the parts for the nodes' ids and the labels' kind and names
 *   data set (here)       is a stream for each role of each type and relation, in which ids and classes are numbers
 * from 0 builder (build.h)     knows no format: it checks, renumbers, sorts and writes what the streams yield */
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
    GNN_ROLE_COUNT,
    /* Tables that a source may have beside those. Only the last is keyed. */
    GNN_ROLE_SEED_LABELS = GNN_ROLE_COUNT,
    GNN_ROLE_ENDS, /* node ids of one type, in any number of columns */
    GNN_ROLE_EDGE_FEATURES,
    GNN_ROLE_WEIGHTS,
    GNN_ROLE_TIMES,
    GNN_ROLE_TIMED_LABELS, /* a node, a time, a class and perhaps a split */
    GNN_PART_ROLE_COUNT
} gnn_role;
enum { GNN_N_SPLITS = 3 };

/* The role of the split that a word names, 0 for none, or -1. */
int gnn_split_named(const char *word);

/* Classes that change with time. A row is a node, a class, a time and any split, in cells of 8 bytes. */
typedef struct gnn_timed_labels {
    gnn_stream *stream; /* NULL without any */
    int64_t n_rows;
    gnn_cell_type time_type, split_type; /* the second is GNN_CELL_SKIP without splits */
} gnn_timed_labels;

/* One node type. The streams give first_id plus a rank below n_nodes. That is the user's id, unless id_map or id_texts
 * has the ids. */
typedef struct gnn_node_set {
    const char *name;
    gnn_stream *streams[GNN_ROLE_COUNT];   /* from GNN_ROLE_FEATURES on; any may be NULL */
    gnn_stream *seed_labels[GNN_N_SPLITS]; /* NULL, or a class for each row of that split's list */
    gnn_id_map *id_map;                    /* may be NULL; the builder frees its arrays once it has read the edges */
    gnn_timed_labels timed;                /* only beside a single relation, which has times */
    gnn_text_list id_texts, label_names;
    gnn_label_kind label_kind;
    int64_t n_nodes, first_id;
    const char *n_nodes_from;    /* where that count was found, for messages */
    double shares[GNN_N_SPLITS]; /* unless all are 0, the labelled nodes are split in these proportions, */
    int64_t sizes[GNN_N_SPLITS]; /* or else in these numbers, */
    bool in_id_order;            /* and at random unless this is set */
} gnn_node_set;

typedef enum gnn_edge_value {
    GNN_EDGE_TIME,
    GNN_EDGE_WEIGHT,
    GNN_EDGE_FEATURES,
    GNN_EDGE_LABEL,
    GNN_EDGE_SPLIT,
    GNN_EDGE_VALUE_COUNT
} gnn_edge_value;

/* Where the edges have one kind of value. */
typedef struct gnn_edge_cells {
    gnn_stream *stream; /* NULL, the edges themselves, or another with as many rows */
    gnn_cell_type type;
    int64_t offset, width; /* of the first cell in a row, and the count of cells */
} gnn_edge_cells;

/* The tables of a gnn_held_out_files, of which a relation has one for validation and one for testing. */
enum { GNN_HELD_EDGES, GNN_HELD_NEGATIVES, GNN_HELD_NEGATIVE_DSTS, GNN_HELD_DSTS, GNN_HELD_COUNT };
enum { GNN_N_HELD_SPLITS = 2 };

/* One relation. */
typedef struct gnn_edge_set {
    const char *name;
    int src_type, dst_type;
    bool undirected;   /* even without --undirected */
    gnn_stream *edges; /* each row starts with src and dst */
    int64_t n_edges;
    const char *n_edges_from; /* NULL when the count is not known, which it must be if there are times */
    gnn_edge_cells values[GNN_EDGE_VALUE_COUNT];
    int time_digits; /* enough for every time */
    bool out_of_order;
    gnn_stream *held_out[GNN_N_HELD_SPLITS][GNN_HELD_COUNT];
    double holdout[GNN_N_SPLITS]; /* unless all are 0, the edges are split in these proportions */
} gnn_edge_set;

typedef struct gnn_dataset {
    gnn_node_set *types;
    gnn_edge_set *relations;
    int n_types, n_relations;
    gnn_job *job;   /* may be NULL; the one that holds the lists of texts */
    bool synthetic; /* all of it, rather than some streams */
} gnn_dataset;

/* Reads the streams and publishes the store at `path`, or leaves nothing. Adds the store's summary and what was
 * seen in the input to `summary`. Fails with GNN_ENOMEM, before any work, when the budget is too small. */
gnn_status gnn_dataset_build(const gnn_dataset *data, const char *path, const gnn_build_options *options,
                             const gnn_observer *observer, json_t *summary, gnn_error *err);

/* In the order of --ids, and of --separator. */
typedef enum gnn_id_kind { GNN_IDS_AUTO, GNN_IDS_INTEGER, GNN_IDS_TEXT } gnn_id_kind;
#define GNN_SEPARATOR_CHOICES "\0,\t;| "

/* In the order of --scaling. */
typedef enum gnn_scaling { GNN_SCALING_AUTO, GNN_SCALING_STANDARD, GNN_SCALING_LOG, GNN_SCALING_NONE } gnn_scaling;

/* For rows of clicks. */
typedef struct gnn_clicks_options {
    const char *label, *id;            /* a column's name */
    const char *numeric, *categorical; /* lists of names */
    gnn_scaling scaling;
    int64_t min_count;
    const char *like; /* a store, which then settles all of the above */
} gnn_clicks_options;

/* Reads three shares, as --split takes them. Returns their sum, or 0 if they are not valid. */
double gnn_parse_shares(const char *text, double shares[GNN_N_SPLITS]);

typedef struct gnn_ingest_options {
    int format; /* an index of GNN_LAYOUT_NAMES */
    bool bipartite;
    int igb_classes;                   /* 0, or 1 for 19 classes and 2 for 2983 */
    const char *files[GNN_ROLE_COUNT]; /* used instead of the folder's own */
    const char *timed_labels, *edge_features, *held_edges[GNN_N_HELD_SPLITS], *held_negatives[GNN_N_HELD_SPLITS];
    const char *split;                      /* a scheme's name, or three shares */
    const char *holdout, *holdout_relation; /* three shares, and the relation that held-out edges are of */
    int64_t random_dim, random_classes;     /* of made-up features and labels */
    const char *edge_columns, *feature_columns, *label_columns, *split_columns;
    const char *header, *no_header; /* lists of roles */
    int separator;                  /* an index of GNN_SEPARATOR_CHOICES */
    gnn_comments comments;
    gnn_id_kind ids;
    int label_kind;          /* 0 finds it; else a gnn_label_kind + 1 */
    const char *communities; /* SNAP's, as the labels */
    int64_t top_communities;
    bool dry_run;
    gnn_clicks_options clicks;
    gnn_build_options build;
} gnn_ingest_options;

/* Builds a store from `source_path`: a data set's folder or .npz, an edge file, or rows of clicks (clicks.h). */
gnn_status gnn_ingest(const char *source_path, const char *path, const gnn_ingest_options *options,
                      const gnn_observer *observer, json_t *summary, gnn_error *err);

#endif
