/* A part is one table of a data set: a stream, with its header settled and a use for each column. */
#ifndef GNN_INGEST_PART_H
#define GNN_INGEST_PART_H

#include "ingest/columns.h"
#include "ingest/layout.h"

typedef struct gnn_part {
    /* Set by the caller: */
    gnn_role role;
    gnn_column_list list; /* without a text, the header or else the role gives the uses */
    gnn_header header;
    const gnn_file *file; /* NULL, or the description's, which may have its own stream and padding */
    gnn_use only_end;     /* of edges: GNN_USE_SRC or GNN_USE_DST to leave the other out of a selection */

    gnn_stream *stream; /* NULL for a part that is absent */
    uint8_t *uses;      /* gnn_use by column */
    bool has_header;
    const char *const *names; /* by column, if the header has as many fields as the rows */
    bool header_in_doubt;     /* it would also do as a row of words */
    bool key_in_doubt;        /* only its values can tell whether the first column is ids or labels */
    int64_t n_rows;           /* as of the latest pass */
} gnn_part;

gnn_status gnn_part_open(gnn_part *p, const char *path, const gnn_stream_options *options, gnn_error *err);
void gnn_part_close(gnn_part *p);

int64_t gnn_part_count(const gnn_part *p, gnn_use use);
/* The first column of this use, or -1. */
int64_t gnn_part_find(const gnn_part *p, gnn_use use);
/* The word for a role in --header: "edges", "features" and so on. */
const char *gnn_role_name(gnn_role role);
/* The use of the columns that hold a role's values, as opposed to its ids. */
gnn_use gnn_role_values(gnn_role role);

/* Whether a selection of the part's ids takes the columns of this use. */
static inline bool gnn_part_selects_id(const gnn_part *p, gnn_use use)
{
    return use && use <= GNN_USE_ID && (!p->only_end || use == p->only_end);
}

/* The rows of padding, which its stream yields until it is handed to the builder. */
static inline int64_t gnn_part_padding(const gnn_part *p)
{
    return p->file ? p->file->skip_rows : 0;
}

/* Adds the columns of one use to the selection. */
void gnn_part_add(gnn_part *p, gnn_use use, gnn_cell_type type);
/* Rewinds, and makes the rows the part's ids and then its values. GNN_CELL_SKIP leaves either out. */
gnn_status gnn_part_select(gnn_part *p, gnn_cell_type ids, gnn_cell_type values, gnn_error *err);
/* Reads all rows, and counts them. `visit` may be NULL. */
gnn_status gnn_part_scan(gnn_part *p, const char *stage, gnn_rows_fn *visit, void *context,
                         const gnn_observer *observer, gnn_error *err);

/* Settles the first line, and gives each column its use. For gnn_part_open. */
void gnn_part_find_header(gnn_part *p);
void gnn_part_doubt_header(gnn_part *p);
/* Refuses default uses that a header written as a comment, as numpy.savetxt writes it, contradicts. */
gnn_status gnn_part_check_comment(const gnn_part *p, gnn_error *err);
/* Asks for the list that settles whether a column is the key, as the `evidence` with this text suggests. */
gnn_status gnn_part_fail_key(const gnn_part *p, int64_t column, const char *evidence, const char *text, gnn_error *err);
/* Reads a first line that is in doubt as a row, or again as a header. */
void gnn_part_try_header(gnn_part *p, bool has_header);
/* Notes a first edge 0,1, which is also how pandas heads unnamed columns. */
void gnn_part_note_positions(const gnn_part *p, const gnn_observer *observer);
/* Notes how the part is read, and refuses a supposed header that may be a mistyped row. */
gnn_status gnn_part_explain(const gnn_part *p, const gnn_observer *observer, gnn_error *err);

#endif
