/* The builder's steps, in order, and the state that they hand on. "Id" is the user's name for a node, "number" ours.
 * With an id map or texts, "id" stands for its rank there. A map adds 12 bytes a node until the edges are read.
 *
 * Memory is a fixed part, a workspace that takes whatever else the budget allows, and 16 bytes a node:
 *
 *   step               arrays by node (bytes)
 *   read nodes         tags 4
 *   read edges         tags 4
 *   number nodes       tags 4, reach 12; then tags 4, ids 4, numbers 4
 *   write nodes        tags 4, ids 4, numbers 4, a column 4
 *   write edges        numbers 4, offsets 8, loops 4
 *   write tables       numbers 4; the rest joins the workspace */
#ifndef GNN_INGEST_BUILD_H
#define GNN_INGEST_BUILD_H

#include "ingest/ingest.h"
#include "ingest/sort.h"

typedef struct gnn_tag {
    int32_t label : 29;
    uint32_t split : 3; /* GNN_ROLE_TRAIN, GNN_ROLE_VALID, GNN_ROLE_TEST, or 0 */
} gnn_tag;

typedef struct gnn_build {
    const gnn_dataset *data;
    const gnn_build_options *options;
    gnn_job *job;
    size_t workspace_bytes;

    gnn_buffer tags;     /* gnn_tag by id */
    gnn_buffer ids;      /* gnn_node by number */
    gnn_spill *user_ids; /* int64_t by rank, from reading the edges until writing the nodes */
    gnn_buffer numbers;  /* gnn_node by id */

    /* The edges by id, as keys dst << id_bits | src. Undirected, each pair is there once and stands for both ways. */
    gnn_reel *pairs; /* one run */
    int id_bits;
    int64_t n_pairs, n_listed, n_loops, n_stored;

    int32_t n_classes;
    int64_t n_labelled, n_without_features;
    int64_t n_in_split[GNN_N_SPLITS];
    int64_t n_lone_seeds; /* training nodes without an in-edge */
} gnn_build;

/* Called before the edges are read and after, when their number is certain. */
gnn_status gnn_build_check_disk(const gnn_build *b, const char *path, gnn_error *err);
gnn_status gnn_build_read_nodes(gnn_build *b, gnn_error *err);
gnn_status gnn_build_read_edges(gnn_build *b, gnn_error *err);
gnn_status gnn_build_park_ids(gnn_build *b, gnn_error *err);
gnn_status gnn_build_number_nodes(gnn_build *b, gnn_error *err);
gnn_status gnn_build_write_nodes(gnn_build *b, gnn_error *err);
gnn_status gnn_build_write_edges(gnn_build *b, gnn_error *err);
/* The features, or the targets. */
gnn_status gnn_build_write_table(gnn_build *b, gnn_role role, gnn_error *err);

/* Of a stored row of features or targets; 0 when there are none. */
int64_t gnn_build_row_bytes(const gnn_build *b, gnn_role role);
/* How many such rows are put in order at once. Unless that is all of them, they pass through a spill. */
int64_t gnn_build_bucket_rows(const gnn_build *b, gnn_role role);

static inline int64_t gnn_value_count(const gnn_stream *s)
{
    return s->width - s->keyed;
}

/* Gets a row of the stream's latest read, the node that it is about, and its cells after any key. */
typedef gnn_status gnn_node_row_fn(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values, gnn_error *err);
/* Passes each row of a table of nodes to `visit`, and no node twice. `n_rows` may be NULL. */
gnn_status gnn_build_scan_nodes(gnn_build *b, gnn_stream *s, const char *stage, gnn_node_row_fn *visit, void *context,
                                int64_t *n_rows, gnn_error *err);
gnn_short_text gnn_build_user_id(const gnn_stream *s, int64_t row, int64_t id);
/* Says how many nodes a table of n_rows leaves out, and what follows for them. */
void gnn_build_note_absent(const gnn_build *b, const gnn_stream *s, int64_t n_rows, const char *consequence);
/* Gives every missing value in a row of targets the same NaN. */
void gnn_build_mark_missing(const gnn_build *b, float *targets);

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

/* Passes the pairs to `visit`, in batches of up to GNN_KEY_BATCH with room for as many again behind them. */
gnn_status gnn_build_scan_pairs(gnn_build *b, const char *stage, bool last_use, gnn_keys_fn *visit, void *context,
                                gnn_error *err);
/* Refuses an id, from a row of the stream's latest read, that is not a node's. */
gnn_status gnn_build_fail_id(const gnn_build *b, const gnn_stream *s, int64_t row, int64_t id, gnn_error *err);

/* Whether the array of this name is made up. */
bool gnn_build_is_synthetic(const gnn_build *b, const char *name);
gnn_status gnn_build_begin(gnn_build *b, gnn_owner_kind kind, const char *name, gnn_dtype dtype, int64_t width,
                           gnn_array_writer **out, gnn_error *err);
/* Writes a whole array of width 1. */
gnn_status gnn_build_write(gnn_build *b, gnn_owner_kind kind, const char *name, gnn_dtype dtype, const void *rows,
                           int64_t n_rows, gnn_error *err);

#endif
