/* Finds a text table's separator and width from a sample of its first rows, both with a header and without. */
#ifndef GNN_INGEST_SHAPE_H
#define GNN_INGEST_SHAPE_H

#include "ingest/lines.h"

typedef struct gnn_shape {
    char separator, rival; /* as in gnn_lines */
    int64_t n_columns;
    bool trailing_separator;
} gnn_shape;

/* The zero value is empty. */
typedef struct gnn_preview {
    char *text, *copies[2], *comment;
    size_t bytes;
    int64_t n_rows;
    gnn_text_row top[2];
    gnn_shape shapes[2]; /* if the rows start with top[0], and with top[1] */
} gnn_preview;

/* If the file starts like one that is no UTF-8 table, what it is and what to do; else NULL. */
const char *gnn_other_format(const char *start, size_t bytes);

bool gnn_preview_is_full(const gnn_preview *s);
/* Before the first row: keeps the last line with any text before from->next, if that is a comment. */
gnn_status gnn_preview_keep_comment(gnn_preview *s, const gnn_lines *from, gnn_error *err);
/* Copies the next record, and moves past it. */
gnn_status gnn_preview_add(gnn_preview *s, gnn_lines *from, gnn_error *err);
gnn_status gnn_preview_measure(gnn_preview *s, const gnn_lines *from, const gnn_stream_options *options,
                               gnn_error *err);
void gnn_preview_free(gnn_preview *s);

#endif
