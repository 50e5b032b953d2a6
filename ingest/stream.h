/* A stream yields a table's rows in order. Its caller selects the columns and the type of each, and gets rows of such
 * cells. Every file format is one implementation, and so is a generator, whose cells are fixed. */
#ifndef GNN_INGEST_STREAM_H
#define GNN_INGEST_STREAM_H

#include "base/budget.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/random.h"
#include "ingest/cells.h"
#include "ingest/pipes.h"

/* The most cells in one read, and the most columns. */
#define GNN_BATCH_CELLS ((int64_t)1 << 18)

/* What becomes of one of the file's columns. */
typedef struct gnn_column {
    gnn_cell_type type;
    int32_t offset; /* of its cell in a row */
} gnn_column;

typedef struct gnn_text_row {
    int64_t line, n_fields; /* 0 if the file ends before it */
    const char **fields;    /* unquoted, but not checked to be UTF-8 */
    char separator;
    const char *comment; /* of the first: NULL, or the comment line right above it, without its mark */
} gnn_text_row;

typedef struct gnn_stream gnn_stream;

/* An implementation starts with this struct. */
struct gnn_stream {
    const char *name; /* borrowed */
    int64_t width;    /* the cells in a row */
    int64_t n_rows;   /* exact if `counted`; otherwise more than the file's size could hold */
    bool counted;
    int64_t row_bytes;
    int64_t used_bytes; /* of a row, before its padding */
    size_t row_alignment;
    int64_t n_columns;               /* of the file; 0 only when there are no rows */
    gnn_column *columns;             /* set by gnn_stream_select */
    bool keyed;                      /* a row starts with its node; otherwise row i is node i's, or an edge */
    bool boolean;                    /* the cells are true or false, read as 1 or 0 */
    bool synthetic;                  /* made up for benchmarking */
    int64_t file_offset, file_bytes; /* the measure of progress when the rows are not counted */
    const char *scratch;             /* a folder for a temporary file, which the caller lends before it reads */
    int64_t first_row, next_row;     /* of the latest read and the next, if kept by gnn_stream_take_rows */
    const char *advice;              /* unless NULL, ends the message about a bad cell */
    bool met_non_integer;            /* the failure was that of an integer cell that would do as text */

    const char *format;       /* for a dry run; NULL for an array */
    bool partial;             /* a dry run has only the start of it, and does not know its size */
    int64_t n_shards;         /* 0 for a single file */
    gnn_stream *const *shard; /* of several: the one that gave the latest read */

    /* Of text only. */
    const gnn_text_row *top; /* the first two lines that hold anything */
    bool blanks_are_rows;    /* of missing values; the caller's to set, like has_words */
    bool has_words;          /* so a line that starts with # may be a row */
    bool is_matrix_market;   /* by its banner, so top[0] holds the sizes */
    bool trailing_separator; /* ends the first row, and starts no column */
    bool respelled;          /* an integer cell was written like 007, +7 or 0x7 */
    /* Whether to skip top[0], which sets n_columns. Due before selecting. */
    void (*use_header)(gnn_stream *s, bool has_header);

    /* Fills `out` with up to max_rows, of at most GNN_BATCH_CELLS in all. *n_rows is 0 at the end. After a failure it
     * counts the good rows before the bad one, or is 0. */
    gnn_status (*read)(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err);
    /* Goes back to the first row. NULL where resetting next_row does that. */
    void (*rewind)(gnn_stream *s);
    /* Where the user finds a row of the latest read: "line 12" or "index 11". */
    gnn_short_text (*place)(const gnn_stream *s, int64_t row);
    /* The user's id of such a row's node. NULL where that is the row's first cell. */
    gnn_short_text (*id)(const gnn_stream *s, int64_t row);
    void (*close)(gnn_stream *s);
};

/* In the order of --comments. */
typedef enum gnn_comments { GNN_COMMENTS_AUTO, GNN_COMMENTS_YES, GNN_COMMENTS_NO } gnn_comments;

typedef struct gnn_stream_options {
    bool pairs; /* the rows are edges, which arrays also hold as two long rows */
    int n_threads;
    const gnn_observer *observer;
    char separator; /* 0 finds it; ' ' stands for any run of blanks */
    gnn_comments comments;
    gnn_scratch *scratch;    /* without it, there are no pipes and no communities */
    bool communities;        /* the file is SNAP's, and the rows are a node and its class */
    int64_t top_communities; /* 0 for all */
} gnn_stream_options;

/* Picks the format by the name: an array if it is spelled as arrays.h says, else text. A name may also
 * stand for a pipe, or for shards. */
gnn_status gnn_stream_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
/* Whether the name is a pattern, or that of a folder of part files. */
bool gnn_names_shards(const char *name);
/* Made-up rows, each a function of the key and its index: classes below n_classes or, if that is 0, features. */
gnn_status gnn_random_open(gnn_key key, int64_t n_rows, int64_t width, int64_t n_classes, gnn_stream **out,
                           gnn_error *err);
void gnn_stream_close(gnn_stream *s);
void gnn_stream_rewind(gnn_stream *s);

/* Rewinds, with no column selected. */
gnn_status gnn_stream_deselect(gnn_stream *s, gnn_error *err);
/* Adds a cell to the rows, unless the type is GNN_CELL_SKIP. Cells lie as the members of a struct would. */
void gnn_stream_select(gnn_stream *s, int64_t column, gnn_cell_type type);

static inline void *gnn_row_at(const gnn_stream *s, void *rows, int64_t row)
{
    return (char *)rows + row * s->row_bytes;
}

/* Passes every remaining row to `visit`, in batches that it may overwrite. `first` counts from the first one. */
typedef gnn_status gnn_rows_fn(void *context, const gnn_stream *s, int64_t first, int64_t n_rows, void *cells,
                               gnn_error *err);
typedef struct gnn_scan {
    const char *stage;         /* for the progress bar */
    const char *expected_from; /* unless NULL, names what demands exactly n_expected rows */
    int64_t n_expected;
    gnn_rows_fn *visit;
    void *context;
} gnn_scan;
gnn_status gnn_stream_scan(gnn_stream *s, const gnn_scan *scan, const gnn_observer *observer, gnn_error *err);
/* Refuses, without reading, a stream that cannot have n_expected rows. */
gnn_status gnn_stream_check_rows(const gnn_stream *s, int64_t n_expected, const char *expected_from, gnn_error *err);

/* The stream of the one file that gave the latest read. */
static inline const gnn_stream *gnn_stream_file(const gnn_stream *s)
{
    return s->shard && *s->shard ? *s->shard : s;
}

/* Blames a row of the latest read. */
#define gnn_fail_row(err, s, row, format, ...)                                                                         \
    gnn_fail(err, GNN_EINPUT, "%s: %s: " format, gnn_stream_file(s)->name,                                             \
             gnn_stream_file(s)->place(gnn_stream_file(s), row).text, __VA_ARGS__)

/* For implementations, whose open functions set *out on failure too, for gnn_stream_open to close. */
gnn_status gnn_text_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
gnn_status gnn_array_stream_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
gnn_status gnn_shards_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
gnn_status gnn_communities_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
/* Like gnn_stream_open, but never takes the name for shards. */
gnn_status gnn_stream_open_file(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);

/* For counted streams: moves on by up to max_rows and returns how many, and names a row by its index. */
int64_t gnn_stream_take_rows(gnn_stream *s, int64_t max_rows);
gnn_short_text gnn_stream_index_place(const gnn_stream *s, int64_t row);
/* Whether the rows are all the columns, in order and of this type. */
bool gnn_stream_is_all(const gnn_stream *s, gnn_cell_type type);

/* The start of a file's bytes for a message, with '?' for each that is a control character or not UTF-8. */
gnn_short_text gnn_excerpt(const char *bytes, size_t length);
gnn_short_text gnn_excerpt_text(const char *text);
gnn_short_text gnn_integer_text(int64_t value);

#endif
