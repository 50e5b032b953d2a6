/* The grammar of a text table: comments, separators, fields and headers. It works on whole lines in memory, so it needs
 * no bounds checks: a line end stops every loop. It keeps no state but a cursor, so threads can share one text. */
#ifndef GNN_INGEST_LINES_H
#define GNN_INGEST_LINES_H

#include "ingest/stream.h"

typedef struct gnn_lines {
    const char *name;
    const char *next, *end; /* whole lines, followed by at least one readable byte */
    int64_t line;           /* the number of `next` */
    int64_t width;
    char separator; /* ' ' stands for any run of blanks */
} gnn_lines;

static inline bool gnn_ends_line(char c)
{
    return c == '\n' || c == '\r';
}

/* The start of the line after the one that holds p. */
const char *gnn_line_after(const char *p);
void gnn_lines_skip(gnn_lines *t);

/* Moves past comments and, unless they are wanted, past lines without a value. Returns whether a row is next. */
bool gnn_lines_seek_row(gnn_lines *t, bool blanks_wanted);
/* Parses the next line into cells [first_cell, first_cell + width) and moves on, or fails and stays. */
gnn_status gnn_lines_parse_row(gnn_lines *t, gnn_cell_type type, void *cells, int64_t first_cell, gnn_error *err);

/* Takes the separator and the width from the next line, and returns whether any field of it could be a value. */
bool gnn_lines_measure(gnn_lines *t);
/* Whether the next line ends with a separator, which the width does not count. */
bool gnn_lines_last_is_empty(const gnn_lines *t);
/* Accepts the next line, which holds no value, as a header: that of edges, with `pairs`. */
gnn_status gnn_lines_check_header(const gnn_lines *t, bool pairs, gnn_error *err);

#endif
