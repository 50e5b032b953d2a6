/* store/ is the on-disk graph: one read-only LMDB environment of large, aligned, checksummed values, and the tiered
 * reader that serves its rows. docs/store-format.md gives the bytes.
 *
 * This header says what a store holds: node types, relations between them, and named arrays that belong to one or the
 * other. A plain graph is one type and one relation. Nodes are numbered within their type by falling expected use. */
#ifndef GNN_STORE_SCHEMA_H
#define GNN_STORE_SCHEMA_H

#include <stdbool.h>
#include <stdint.h>

#include "base/dtype.h"

#define GNN_FORMAT_VERSION 1
#define GNN_NAME_BYTES 128 /* of a type, relation or array, with its terminator */
#define GNN_MAX_NODES ((int64_t)UINT32_MAX)
#define GNN_MAX_TIME_DIGITS 18
#define GNN_REVERSE_PREFIX "rev_" /* of the name of a reverse relation */
#define GNN_NO_LABEL (-1)
#define GNN_TEXT_BYTES 4096 /* the most in a text id or a label's name */

/* A type has GNN_LABELS for the first, and GNN_TARGETS for the others. */
typedef enum gnn_label_kind { GNN_LABELS_CLASSES, GNN_LABELS_MULTILABEL, GNN_LABELS_REGRESSION } gnn_label_kind;

static inline const char *gnn_label_kind_name(gnn_label_kind kind)
{
    return kind == GNN_LABELS_CLASSES ? "classes" : kind == GNN_LABELS_MULTILABEL ? "multilabel" : "regression";
}

typedef struct gnn_node_type {
    char name[GNN_NAME_BYTES];
    int64_t n_nodes;
    int32_t n_classes; /* 0 without class labels */
    gnn_label_kind label_kind;
    bool is_filled; /* its features are the mean of its neighbours' in the type numbered features_from */
    int32_t features_from;
} gnn_node_type;

/* Messages flow from src to dst. Edges are stored as a CSR by dst. */
typedef struct gnn_relation { /* NOLINT(clang-analyzer-optin.performance.Padding): a store has few */
    char name[GNN_NAME_BYTES];
    int32_t src_type, dst_type;
    int64_t n_edges;     /* stored and directed */
    bool undirected;     /* every edge has its reverse */
    int32_t time_digits; /* the user's time is the stored one / 10^time_digits */
    bool is_reverse;     /* of the relation numbered reverse_of, whose edge ids and tables by edge id it shares */
    int32_t reverse_of;
    int32_t mirror_group; /* 0, or shared by relations within one type that list each other the other way round */
} gnn_relation;

typedef enum gnn_owner_kind { GNN_OF_TYPE, GNN_OF_RELATION } gnn_owner_kind;

/* An (n_rows, width) array of the node type or relation numbered `owner`. */
typedef struct gnn_array_spec {
    gnn_owner_kind kind;
    int32_t owner;
    char name[GNN_NAME_BYTES];
    gnn_dtype dtype;
    int64_t n_rows;
    int32_t width;
    bool synthetic; /* made up for benchmarking; not the user's data */
} gnn_array_spec;

/* Names with a fixed meaning. Any other name is a table of the user's. All are optional unless marked.
 *
 * Of a node type: */
#define GNN_IDS "ids"     /* required; i64 (n_nodes, 1): each node's id as the user knows it, or its text's rank */
#define GNN_BY_ID "by_id" /* required; u32 (n_nodes, 1): the nodes in ascending order of those ids */
#define GNN_FEATURES "features" /* f32, f16 or bf16 (n_nodes, dim), finite; of a relation, one row an edge id */
#define GNN_LABELS "labels"     /* i32 (n_nodes, 1): a class in [0, n_classes), or GNN_NO_LABEL */
#define GNN_TRAIN "train"       /* u32 (n, 1): distinct nodes, ascending; of a relation, i64 edge ids */
#define GNN_VALID "valid"
#define GNN_TEST "test"
/* f32 (n_nodes, k): 0 or 1 if multi-label, else finite; NaN where missing. A node with any value is labelled. */
#define GNN_TARGETS "targets"
/* Lists of texts, which store/names.h reads: u8 (bytes, 1) of UTF-8 without NUL, and i64 (n, 1) of where each ends. */
#define GNN_ID_TEXT "id_text" /* the ids, if they are text, in strictly ascending byte order */
#define GNN_ID_ENDS "id_ends"
#define GNN_LABEL_TEXT "label_text" /* a name for each class, or for each column of targets */
#define GNN_LABEL_ENDS "label_ends"
/* Classes that change with time: a row for each (node, time), in order of time. The first three come together. */
#define GNN_TIMED_NODES "timed_nodes"   /* u32 (n, 1) */
#define GNN_TIMED_TIMES "timed_times"   /* i64 (n, 1), ascending, in the units of the relation's times */
#define GNN_TIMED_LABELS "timed_labels" /* i32 (n, 1): any class from 0 */
#define GNN_TIMED_SPLITS "timed_splits" /* u8 (n, 1): 0 for training, 1 for validation, 2 for the test */
/* A store of clicks (store/clicks.h) has no relation, and these two types. */
enum { GNN_EXAMPLE_TYPE, GNN_CATEGORY_TYPE };
/* Of the examples, and together: */
#define GNN_CATEGORIES "categories" /* u32 (n_nodes, n_fields): a node of GNN_CATEGORY_TYPE for each field */
#define GNN_COLUMNS "columns"       /* u8 (bytes, 1): JSON of the columns' names and scaling */
/* Of a relation: */
#define GNN_OFFSETS "offsets"   /* required; i64 (n_dst + 1, 1): v's edges are [offsets[v], offsets[v + 1]) */
#define GNN_SOURCES "sources"   /* required; u32 (n_edges, 1): ascending for each dst, or in time order if timed */
#define GNN_TIMES "times"       /* i64 (n_edges, 1) */
#define GNN_EDGE_IDS "edge_ids" /* i64 (n_edges, 1): the edge's row in the relation's tables */
#define GNN_WEIGHTS "weights"   /* f32 (n_edges, 1), finite */
#define GNN_LOOPS "loops"       /* u32 (n_dst, 1): how many of v's edges are v -> v; absent when there are none */
/* By edge id, like GNN_FEATURES, and like GNN_LABELS, whose classes are any from 0. Ids are in time order if timed. */
#define GNN_EDGE_SRC "edge_src" /* u32 (n, 1), as the edge was listed */
#define GNN_EDGE_DST "edge_dst"
#define GNN_EDGE_TIMES "edge_times"     /* i64 (n, 1), ascending */
#define GNN_EDGE_WEIGHTS "edge_weights" /* f32 (n, 1), finite */
/* Pairs for evaluation, which have no edge ids and add nothing to the CSR: */
#define GNN_VALID_EDGES "valid_edges" /* u32 (n, 2): src and dst */
#define GNN_TEST_EDGES "test_edges"
#define GNN_VALID_NEGATIVES "valid_negatives" /* u32 (m, 2), shared by all the split's edges */
#define GNN_TEST_NEGATIVES "test_negatives"
#define GNN_VALID_NEGATIVE_DSTS "valid_negative_dsts" /* u32 (n, k): other destinations for each edge's source */
#define GNN_TEST_NEGATIVE_DSTS "test_negative_dsts"

#endif
