/* The builder's steps, in order, and the state that they hand on. "Id" is the user's name for a node, "number" ours.
 * With an id map or texts, "id" stands for its rank there. A map adds 12 bytes a node until the edges are read.
 * Bare edges are only their two ends. Edges with any value are "events", timed or not, and have ids of their own.
 *
 * Memory is a fixed part, a workspace that takes whatever else the budget allows, and 16 bytes a node:
 *
 *   step               arrays by node (bytes)
 *   read nodes         tags 4
 *   read edges         tags 4
 *   number nodes       tags 4, reach 12; then tags 4, ids 4, numbers 4
 *   write nodes        tags 4, ids 4, numbers 4, a column 4
 *   write edges        numbers 4, loops 4, a bit
 *   write tables       numbers 4; the rest joins the workspace
 *   fill features      numbers 4, degrees 4; likewise */
#ifndef GNN_INGEST_BUILD_H
#define GNN_INGEST_BUILD_H

#include "ingest/follower.h"
#include "ingest/ingest.h"
#include "ingest/sort.h"

typedef struct gnn_tag {
    int32_t label : 29;
    uint32_t split : 3; /* GNN_ROLE_TRAIN, GNN_ROLE_VALID, GNN_ROLE_TEST, or 0 */
} gnn_tag;

typedef struct gnn_build gnn_build;

/* A type or relation of the store. */
typedef struct gnn_owner {
    const gnn_build *build;
    gnn_owner_kind kind;
    int index;
} gnn_owner;

typedef struct gnn_type_build {
    gnn_owner owner;
    const gnn_node_set *data;
    gnn_job *job;

    gnn_buffer tags;     /* gnn_tag by id */
    gnn_buffer heat;     /* by id, while numbering */
    gnn_buffer ids;      /* gnn_node by number */
    gnn_spill *user_ids; /* int64_t by rank, from reading the edges until writing the nodes */
    gnn_buffer numbers;  /* gnn_node by id */
    gnn_buffer linked;   /* a bit by number: whether a stored edge touches the node */

    gnn_array_writer *features;             /* once they are written */
    const struct gnn_type_build *fill_from; /* NULL, or the type whose mean it gets as features */
    int fill_depth;                         /* its steps from a type that has its own */
    gnn_spill *links;                       /* distinct ascending keys neighbour << id_bits | node, by number */
    int64_t n_links;

    int32_t n_classes;
    int64_t n_labelled, n_without_features, n_isolated;
    int64_t n_in_split[GNN_N_SPLITS];
    int64_t n_lone_seeds; /* training nodes without an in-edge */
} gnn_type_build;

/* Rows of ids, as gnn_node, in a spill. */
typedef struct gnn_held_rows {
    int64_t offset, n_rows, width;
} gnn_held_rows;

typedef struct gnn_sketch gnn_sketch;

typedef struct gnn_relation_build {
    gnn_owner owner, reverse; /* the second has no `build` unless a reverse relation is added */
    const gnn_edge_set *data;
    gnn_build *build;
    gnn_type_build *src, *dst;
    bool undirected; /* each edge stands for both ways */
    bool symmetric;  /* and does so within this relation, whose two types are one */
    bool has_events;

    int64_t pairs_offset, n_pairs; /* its run on the reel */
    gnn_spill *events;             /* gnn_edge_event by edge id */
    gnn_held_rows held[GNN_N_HELD_SPLITS][GNN_HELD_DSTS];
    gnn_sketch *sketch;  /* NULL unless it was compared with another relation */
    int64_t n_forbidden; /* pairs that its graph must not have */
    int mirror_group;    /* as in gnn_relation */

    int64_t n_listed, n_loops, n_stored, n_duplicates, n_merged;
    int64_t n_events;   /* those with an id, which a forbidden one lacks */
    int64_t n_withheld; /* listed, but not stored because they are held out */
    int64_t n_in_split[GNN_N_SPLITS];
} gnn_relation_build;

struct gnn_build {
    const gnn_dataset *data;
    const gnn_build_options *options;
    gnn_job *job;
    size_t workspace_bytes;
    gnn_type_build *types;
    gnn_relation_build *relations;
    int n_types, n_relations;
    int64_t n_nodes;

    /* A run for each relation, of keys dst << id_bits | src by id: all its bare edges, or the events that training may
     * see. If it is undirected, a key stands for both ways. */
    gnn_reel *pairs;
    int id_bits;
    gnn_spill *held; /* the held-out rows of all relations */
    int64_t held_bytes;
};

/* Called before the edges are read and after, when their number is certain. */
gnn_status gnn_build_check_disk(const gnn_build *b, const char *path, gnn_error *err);
gnn_status gnn_build_read_nodes(gnn_type_build *t, gnn_error *err);
gnn_status gnn_build_read_edges(gnn_build *b, gnn_error *err);
/* Decides which types get the mean of which other's features. */
void gnn_build_plan_fill(gnn_build *b);
gnn_status gnn_build_park_ids(gnn_type_build *t, gnn_error *err);
gnn_status gnn_build_number_nodes(gnn_build *b, gnn_error *err);
gnn_status gnn_build_write_nodes(gnn_type_build *t, gnn_error *err);
gnn_status gnn_build_list_links(gnn_type_build *t, gnn_error *err);
gnn_status gnn_build_write_edges(gnn_build *b, gnn_error *err);
gnn_status gnn_build_write_timed_labels(gnn_type_build *t, gnn_error *err);
/* The features, or the targets. */
gnn_status gnn_build_write_table(gnn_type_build *t, gnn_role role, gnn_error *err);
/* Due once fill_from has its features. */
gnn_status gnn_build_fill(gnn_type_build *t, gnn_error *err);
/* Gives advice, and adds what was seen to the published store's summary. */
gnn_status gnn_build_summarize(const gnn_build *b, const char *path, json_t *summary, gnn_error *err);

/* The workspace, with what has joined it by the time that tables are written. */
int64_t gnn_build_table_bytes(const gnn_build *b);
/* Of its own features or those that it is filled with; 0 when there are none. */
int64_t gnn_build_feature_dim(const gnn_type_build *t);
/* Of a stored row of its own features or targets; 0 when there are none. */
int64_t gnn_build_row_bytes(const gnn_type_build *t, gnn_role role);
/* How many such rows are put in order at once. Unless that is all of them, they pass through a spill. */
int64_t gnn_build_bucket_rows(const gnn_type_build *t, gnn_role role);
gnn_dtype gnn_build_feature_dtype(const gnn_build *b);
/* Rounds the n values of a row of the stream's latest read to the stored type, or refuses one that overflows it. */
gnn_status gnn_build_narrow(const gnn_stream *s, int64_t row, const float *values, int64_t n, gnn_dtype dtype,
                            void *out, gnn_error *err);

static inline int64_t gnn_build_edge_row_bytes(const gnn_relation_build *r)
{
    return r->data->values[GNN_EDGE_FEATURES].width * (int64_t)gnn_dtype_bytes(gnn_build_feature_dtype(r->build));
}

static inline bool gnn_build_is_timed(const gnn_relation_build *r)
{
    return r->data->values[GNN_EDGE_TIME].stream;
}

/* Small enough that sums do not overflow. */
static inline int64_t gnn_build_most_edges(const gnn_relation_build *r)
{
    return gnn_min(r->data->n_edges_from ? r->data->n_edges : r->data->edges->n_rows, INT64_MAX >> 10);
}

static inline int64_t gnn_value_count(const gnn_stream *s)
{
    return s->width - s->keyed;
}

/* Gets a row of the stream's latest read, the node that it is about, and its cells after any key. */
typedef gnn_status gnn_node_row_fn(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values,
                                   gnn_error *err);
/* Passes each row of a table of nodes to `visit`, and no node twice. `n_rows` may be NULL. */
gnn_status gnn_build_scan_nodes(gnn_type_build *t, gnn_stream *s, const char *stage, gnn_node_row_fn *visit,
                                void *context, int64_t *n_rows, gnn_error *err);
gnn_short_text gnn_build_user_id(const gnn_type_build *t, const gnn_stream *s, int64_t row, int64_t id);
/* Says how many nodes a table of n_rows leaves out, and what follows for them. */
void gnn_build_note_absent(const gnn_type_build *t, const gnn_stream *s, int64_t n_rows, const char *consequence);
/* Gives every missing value in a row of targets the same NaN. */
void gnn_build_mark_missing(const gnn_type_build *t, float *targets);

/* Refuses a cell, from a row of the stream's latest read, that is not a node's id. */
gnn_status gnn_build_fail_id(const gnn_type_build *t, const gnn_stream *s, int64_t row, int64_t cell, gnn_error *err);

static inline gnn_status gnn_build_take_id(const gnn_type_build *t, const gnn_stream *s, int64_t row, int64_t cell,
                                           gnn_node *id, gnn_error *err)
{
    uint64_t rank = (uint64_t)cell - (uint64_t)t->data->first_id;
    *id = (gnn_node)rank;
    return rank < (uint64_t)t->data->n_nodes ? GNN_OK : gnn_build_fail_id(t, s, row, cell, err);
}

/* How much of a spill is fetched ahead of its only reader. */
#define GNN_AHEAD_BYTES (8 * GNN_MIB)

/* The workspace is shared by the pairs, while they last, and one sorter. */
static inline size_t gnn_build_pair_bytes(const gnn_build *b)
{
    return b->workspace_bytes / 4;
}

static inline size_t gnn_build_sort_bytes(const gnn_build *b)
{
    return b->workspace_bytes - gnn_build_pair_bytes(b);
}

static inline gnn_node gnn_key_dst(uint64_t key, int id_bits)
{
    return (gnn_node)(key >> id_bits);
}

static inline gnn_node gnn_key_src(uint64_t key, int id_bits)
{
    return (gnn_node)(key & (((uint64_t)1 << id_bits) - 1));
}

/* The key of an edge, which in a symmetric relation is also that of its reverse. */
static inline uint64_t gnn_pair_key(uint64_t src, uint64_t dst, int id_bits, bool symmetric)
{
    uint64_t key = dst << id_bits | src, reverse = (src << id_bits | dst) | (symmetric ? 0 : UINT64_MAX);
    return reverse < key ? reverse : key;
}

/* Passes a relation's pairs to `visit`, in batches of up to GNN_KEY_BATCH with room for as many again behind them. */
gnn_status gnn_build_scan_pairs(const gnn_relation_build *r, const char *stage, bool last_use, gnn_keys_fn *visit,
                                void *context, gnn_error *err);

/* The parts of reading and writing edges that concern events, and held-out pairs. */
gnn_status gnn_build_read_events(gnn_relation_build *r, gnn_error *err);
gnn_status gnn_build_write_events(gnn_relation_build *r, gnn_error *err);
gnn_status gnn_build_read_held_out(gnn_relation_build *r, gnn_error *err);
gnn_status gnn_build_write_held_out(const gnn_relation_build *r, gnn_error *err);
/* May overwrite the ids. */
typedef gnn_status gnn_held_fn(void *context, gnn_node *ids, int64_t n_rows, gnn_error *err);
gnn_status gnn_build_scan_held_out(const gnn_build *b, const gnn_held_rows *rows, gnn_held_fn *visit, void *context,
                                   gnn_error *err);

/* The split, from 0, that has this place in [0, 1). */
int gnn_holdout_split(const double shares[GNN_N_SPLITS], double place);
gnn_status gnn_build_draw_held_out(gnn_relation_build *r, gnn_error *err);

/* Gets the ids of an edge and its row, or those of a held-out pair and -1. */
typedef gnn_status gnn_ends_fn(void *context, int64_t row, gnn_node src, gnn_node dst, gnn_error *err);
/* An extra pass over the listed edges, which leaves their stream rewound. */
gnn_status gnn_build_scan_ends(const gnn_relation_build *r, const char *stage, gnn_ends_fn *visit, void *context,
                               gnn_error *err);
/* Sets each relation's n_forbidden and mirror_group, once all held-out edges are known. */
gnn_status gnn_build_find_transposes(gnn_build *b, gnn_error *err);
/* Within one type, the reverse of each pair is forbidden too. */
gnn_status gnn_build_scan_forbidden(const gnn_relation_build *r, gnn_ends_fn *visit, void *context, gnn_error *err);
/* Lists the rows that have such pairs, as ascending int64_t in the spill `held`, until the next call. */
gnn_status gnn_build_find_forbidden_rows(const gnn_relation_build *r, gnn_stretch *rows, gnn_error *err);
/* Refuses types so large that a pair's key has no bits to spare. */
gnn_status gnn_build_check_key_room(const gnn_relation_build *r, gnn_error *err);

gnn_status gnn_build_begin(const gnn_owner *owner, const char *name, gnn_dtype dtype, int64_t width,
                           gnn_array_writer **out, gnn_error *err);
/* Writes a whole array of width 1. */
gnn_status gnn_build_write(const gnn_owner *owner, const char *name, gnn_dtype dtype, const void *rows, int64_t n_rows,
                           gnn_error *err);

#endif
