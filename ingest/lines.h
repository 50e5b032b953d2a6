/* The grammar of a text table: comments, separators, quotes and fields. It works on whole lines in memory, so a line
 * end stops every loop but the search for a closing quote. It keeps no state but a cursor, so threads can share one
 * text. A record is a line, or several if a quoted field holds line breaks. */
#ifndef GNN_INGEST_LINES_H
#define GNN_INGEST_LINES_H

#include "ingest/stream.h"

/* The room that a text needs behind it: for a last line break, and for reading digits a word at a time. */
enum { GNN_LINES_PADDING = 16 };

typedef struct gnn_lines {
    const gnn_stream *stream;
    const char *next, *end; /* whole lines, followed by at least one readable byte */
    int64_t line;           /* the number of `next` */
    char separator;         /* ' ' stands for any run of blanks, '\n' for none, and 0 for one that is not yet known */
    char rival;             /* unless 0, another separator that fits the first rows */
    gnn_comments comments;
    bool all_integers; /* the rows are all the columns, in order, as int64_t */
    const char *text;  /* a field at text + i is unquoted into copies + i */
    char *copies;
    bool respelled, met_non_integer; /* as in a stream */
} gnn_lines;

static inline bool gnn_ends_line(char c)
{
    return c == '\n' || c == '\r';
}

/* The start of the line after the one that holds p. */
const char *gnn_line_after(const char *p);
/* The start of the record after the one that starts at p, or NULL if a quote is still open at the end of the text. */
const char *gnn_record_after(const gnn_lines *t, const char *p);
/* Where the quoted field that starts at p ends, past its closing quote; NULL if none starts there or it stays open. */
const char *gnn_quoted_end(const gnn_lines *t, const char *record, const char *p);
void gnn_lines_skip(gnn_lines *t);

/* Moves past comments and, unless they are rows, past lines without a value. Returns whether a row is next. */
bool gnn_lines_seek_row(gnn_lines *t);
/* Parses the next record into the stream's cells and moves on, or fails and stays. */
gnn_status gnn_lines_parse_row(gnn_lines *t, char *row, gnn_error *err);
/* Parses as many rows as are bare digits between single separators, like nearly all of a large edge list, and returns
 * their number. For `all_integers`, with GNN_LINES_PADDING. */
int64_t gnn_lines_parse_digits(gnn_lines *t, int64_t *cells);
/* Counts the next record's fields, less an empty last one, which *trailing tells of. Unless NULL, `fields` gets them.
 */
int64_t gnn_lines_split(const gnn_lines *t, const char **fields, bool *trailing);

#endif
