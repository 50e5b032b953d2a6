/* Private to the clicks_*.c files: the steps from rows to a store, in order, and the state that they hand on.
 *
 * One pass reads the rows. Each cell of a category goes into a dictionary as "NAME=VALUE", which leaves its rank on the
 * disk. Only then is the number of rows known, and so which of them train: those ranks are counted, the counts give
 * each rank a node, and a last pass over the ranks writes the nodes. */
#ifndef GNN_INGEST_CLICKS_BUILD_H
#define GNN_INGEST_CLICKS_BUILD_H

#include "ingest/clicks.h"
#include "ingest/clicks_write.h"
#include "ingest/layout.h"

enum { GNN_MAX_CLICK_COLUMNS = 4096 }; /* of each of the two kinds */

typedef enum gnn_click_role {
    GNN_CLICK_LABEL,
    GNN_CLICK_ID,
    GNN_CLICK_NUMERIC,
    GNN_CLICK_CATEGORICAL,
    GNN_CLICK_ROLES
} gnn_click_role;

/* One of the source's files. */
typedef struct gnn_click_file {
    gnn_path path;
    gnn_stream *stream;
    json_t *names; /* of its columns */
} gnn_click_file;

/* The columns that have one role, which are all in one file. */
typedef struct gnn_click_columns {
    gnn_click_file *file; /* NULL without any */
    int64_t n, *at;
} gnn_click_columns;

/* Of a numeric column, under standard scaling. */
typedef struct gnn_moments {
    double n, mean, deviation;
} gnn_moments;

typedef struct gnn_clicks_build {
    const char *source;
    const gnn_ingest_options *options;
    const gnn_store *like; /* may be NULL */
    gnn_clicks_output out;
    gnn_scratch scratch;
    int64_t spare_bytes; /* of the budget */

    const char *format; /* "criteo", "npy" or "table" */
    gnn_click_file files[3];
    gnn_click_columns roles[GNN_CLICK_ROLES];

    gnn_scaling scaling;
    gnn_moments *moments;
    gnn_array_writer *features;
    gnn_appender unscaled; /* floats, until the moments are known */

    gnn_appender labels; /* int32_t */
    int64_t n_unlabelled;
    gnn_spill *ranks; /* uint32_t: of each field's unknown, and then of each cell */
    gnn_text_list values;
} gnn_clicks_build;

static inline const char *gnn_click_name(const gnn_click_columns *c, int64_t i)
{
    return json_string_value(json_array_get(c->file->names, (size_t)c->at[i]));
}

static inline const void *gnn_click_cell(const gnn_click_columns *c, const void *row, int64_t i)
{
    return (const char *)row + c->file->stream->columns[c->at[i]].offset;
}

/* Sets *bytes to what the budget leaves beside `held_bytes`, or names one that works for `what`. */
gnn_status gnn_clicks_workspace(const gnn_clicks_build *b, int64_t held_bytes, const char *what, size_t *bytes,
                                gnn_error *err);

/* Sets the format, and opens and names the files. With `like`, out.columns is set already. */
gnn_status gnn_clicks_open_source(gnn_clicks_build *b, gnn_error *err);
/* Sets the roles and, unless `like` gave it, out.columns. */
gnn_status gnn_clicks_find_columns(gnn_clicks_build *b, gnn_error *err);
/* Sets out.n_rows, the ranks and the values, and writes the labels. */
gnn_status gnn_clicks_read(gnn_clicks_build *b, gnn_error *err);

gnn_status gnn_clicks_begin_numbers(gnn_clicks_build *b, gnn_error *err);
/* Takes rows of the latest read, as floats that it may overwrite. */
gnn_status gnn_clicks_add_numbers(gnn_clicks_build *b, float *rows, int64_t n_rows, gnn_error *err);
/* Due once the rows are split, like the next two. */
gnn_status gnn_clicks_finish_numbers(gnn_clicks_build *b, gnn_error *err);
gnn_status gnn_clicks_write_categories(gnn_clicks_build *b, gnn_error *err);
/* Reads the column of ids, in a pass of its own. */
gnn_status gnn_clicks_write_ids(gnn_clicks_build *b, gnn_error *err);

/* Passes the records of `size` bytes in a stretch to `visit`, in pieces that it may overwrite. */
typedef gnn_status gnn_piece_fn(void *context, int64_t first, int64_t n, void *records, gnn_error *err);
gnn_status gnn_clicks_sweep(gnn_clicks_build *b, const char *stage, gnn_spill *spill, gnn_stretch stretch, size_t size,
                            gnn_piece_fn *visit, void *context, gnn_error *err);
/* The same for the texts of a list, which is used up. */
typedef gnn_status gnn_texts_fn(void *context, int64_t first, int64_t n, const char *const *texts, gnn_error *err);
gnn_status gnn_clicks_sweep_texts(gnn_clicks_build *b, const char *stage, const gnn_text_list *list,
                                  gnn_texts_fn *visit, void *context, gnn_error *err);
/* Makes text i the id of nodes[i], unless that is GNN_NO_RANK. Holds 4 bytes a node. */
gnn_status gnn_clicks_write_text_ids(gnn_clicks_build *b, int type, const gnn_text_list *list, const uint32_t *nodes,
                                     int64_t n_nodes, gnn_error *err);

#endif
