/* A layout is a convention for the names of a data set's files. It turns a source into a description, which is all
 * that the later steps know of it. */
#ifndef GNN_INGEST_LAYOUT_H
#define GNN_INGEST_LAYOUT_H

#include <limits.h>

#include "base/topology.h"
#include "ingest/ingest.h"

/* "" stands for a file that is absent. */
typedef struct gnn_path {
    char text[PATH_MAX];
} gnn_path;

typedef enum gnn_header { GNN_HEADER_AUTO, GNN_HEADER_YES, GNN_HEADER_NO } gnn_header;

typedef struct gnn_file gnn_file;

/* One table. The zero value is an absent one. */
struct gnn_file {
    gnn_path path;     /* as gnn_stream_open takes it */
    char columns[256]; /* as --columns takes them; with "", the header or else the role gives the uses */
    gnn_header header;
    bool may_be_keyed; /* labels only: a first column that looks like ids is taken as ids, as with --labels */
    int64_t skip_rows; /* of padding, before the first that counts */

    /* Unless NULL, stands in for gnn_stream_open, and sets *out on failure too. It may be called several times. The
     * stream must honour any selection of columns, and rewind. `path` names it, and the rest is the layout's own. */
    gnn_status (*open)(const gnn_file *file, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
    gnn_path other;
    int64_t numbers[4];
};

/* The zero value declares nothing. */
typedef struct gnn_count {
    gnn_path from; /* the file that declares it */
    bool known;    /* whether `value` is set; otherwise that file holds this one number */
    int64_t value;
} gnn_count;

/* Ids are local to a type. Without a count, there is a node for each row of the features or labels if those have no
 * ids, and otherwise see `any_ids`. */
typedef struct gnn_type_files {
    char name[GNN_NAME_BYTES];
    gnn_count count;
    bool any_ids;     /* the nodes are the integers or texts that occur, rather than all up to the largest id */
    int64_t first_id; /* unless any_ids: the id of row 0, in all files and in the store; 0 or 1 */
    gnn_file of[GNN_ROLE_COUNT]; /* from GNN_ROLE_FEATURES on */
    /* In place of of[GNN_ROLE_LABELS]: row i is the class of the i-th id of the train, valid or test list. */
    gnn_file seed_labels[GNN_N_SPLITS];
    gnn_file timed_labels; /* needs a single relation, with times */
    /* In place of files of splits: the first sizes[0] labelled nodes in order of id train, the next sizes[1] validate,
     * and so on. Or else shares of the labelled nodes, drawn at random unless `in_id_order`. */
    int64_t sizes[GNN_N_SPLITS];
    double shares[GNN_N_SPLITS];
    bool in_id_order;
} gnn_type_files;

/* Pairs that are stored for evaluation, and are not edges of the graph. */
typedef struct gnn_held_out_files {
    gnn_file edges;         /* (n, 2); or only the sources, with */
    gnn_file dsts;          /* (n, 1) */
    gnn_file negatives;     /* (m, 2), shared by all the edges */
    gnn_file negative_dsts; /* (n, k): other destinations for each edge's source */
} gnn_held_out_files;

typedef struct gnn_relation_files {
    char name[GNN_NAME_BYTES];
    int src_type, dst_type; /* indices of the description's types */
    gnn_count count;        /* of the rows of `edges` */
    bool undirected;        /* as if --undirected were given */
    /* Required. Beside src and dst, its columns may be time, weight, feature, label and split (by name, or 0, 1, 2). */
    gnn_file edges;
    gnn_file features, weights, times; /* in place of such columns: a row for each edge */
    gnn_held_out_files valid, test;
    double holdout[GNN_N_SPLITS]; /* or the shares of --holdout */
} gnn_relation_files;

/* Any data set, as plain data. The user's flags are applied to it afterwards. */
typedef struct gnn_description {
    const gnn_ingest_options *options; /* for a layout that depends on a flag */
    const gnn_observer *observer;
    int n_types, n_relations;
    gnn_type_files *types[GNN_MAX_TYPES];
    gnn_relation_files *relations[GNN_MAX_RELATIONS];
} gnn_description;

/* Both add an entry that is otherwise zero, and refuse a bad or repeated name and a count past the limit. `from` is the
 * file to blame. Relations may share a name if their types differ. `out` may be NULL. */
gnn_status gnn_describe_type(gnn_description *d, const char *from, const char *name, gnn_type_files **out,
                             gnn_error *err);
gnn_status gnn_describe_relation(gnn_description *d, const char *from, int src_type, const char *name, int dst_type,
                                 gnn_relation_files **out, gnn_error *err);
/* Adds the type "node" and the relation "edge", as types[0] and relations[0]. */
gnn_status gnn_describe_plain(gnn_description *d, gnn_error *err);
/* The index of the type with this name, or -1. */
int gnn_description_find(const gnn_description *d, const char *name);
void gnn_description_free(gnn_description *d);

typedef struct gnn_layout {
    bool (*recognises)(const char *source);
    /* Describes all but the splits. */
    gnn_status (*find_graph)(const char *source, gnn_description *d, gnn_error *err);
    /* `scheme` is the name that the user chose, or NULL. Not called when the user's flags give the splits. */
    gnn_status (*find_splits)(const char *source, const char *scheme, gnn_description *d, gnn_error *err);
} gnn_layout;

/* Whether something has this name, be it a broken link. Sets `path` either to it or to "". */
bool gnn_path_find(gnn_path *path, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
