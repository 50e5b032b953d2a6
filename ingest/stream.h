/* A stream yields a table's rows in order, as cells of the type that its caller asks for. Every file format is one
 * implementation, and so is a generator. */
#ifndef GNN_INGEST_STREAM_H
#define GNN_INGEST_STREAM_H

#include <math.h>

#include "base/budget.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/random.h"

/* The most cells in one read, and so in one row. */
#define GNN_BATCH_CELLS ((int64_t)1 << 18)

typedef enum gnn_cell_type {
    GNN_CELL_INTEGER, /* int64_t */
    GNN_CELL_LABEL,   /* int64_t, with -1 for an empty cell or NaN */
    GNN_CELL_FLOAT,   /* a finite float */
} gnn_cell_type;

typedef struct gnn_stream gnn_stream;

/* An implementation starts with this struct. */
struct gnn_stream {
    const char *name; /* borrowed */
    int64_t width;    /* 0 only when there are no rows */
    int64_t n_rows;   /* exact if `counted`; otherwise more than the file's size could hold */
    bool counted;
    bool boolean;                    /* the cells are true or false, read as 1 or 0 */
    bool synthetic;                  /* made up for benchmarking */
    int64_t file_offset, file_bytes; /* the measure of progress when the rows are not counted */
    const char *scratch;             /* a folder for a temporary file, which the builder lends before it reads */
    int64_t first_row, next_row;     /* of the latest read and the next, if kept by gnn_stream_take_rows */

    /* Fills out, a (max_rows, width) array of at most GNN_BATCH_CELLS. *n_rows < max_rows means the end. After
     * a failure it counts the good rows before the bad one, or is 0. */
    gnn_status (*read)(gnn_stream *s, gnn_cell_type type, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err);
    /* Where the user finds a row of the latest read: "line 12" or "index 11". */
    gnn_short_text (*place)(const gnn_stream *s, int64_t row);
    void (*close)(gnn_stream *s);
};

typedef struct gnn_stream_options {
    bool pairs; /* the rows are edges, which arrays also hold as two long rows */
    int n_threads;
    const gnn_observer *observer;
    bool quiet; /* no notes, for a file that is opened twice */
} gnn_stream_options;

/* Picks the format by the name: an array if it is FILE.npy or FILE.npz:KEY, else text. */
gnn_status gnn_stream_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
/* Made-up rows, each a function of the key and its index: classes below n_classes or, if that is 0, features. */
gnn_status gnn_random_open(gnn_key key, int64_t n_rows, int64_t width, int64_t n_classes, gnn_stream **out,
                           gnn_error *err);
void gnn_stream_close(gnn_stream *s);

/* Passes every remaining row to `visit`, in batches that it may overwrite. `first` counts from the first one. */
typedef gnn_status gnn_rows_fn(void *context, const gnn_stream *s, int64_t first, int64_t n_rows, void *cells,
                               gnn_error *err);
typedef struct gnn_scan {
    gnn_cell_type type;
    const char *stage;         /* for the progress bar */
    const char *expected_from; /* unless NULL, names what demands exactly n_expected rows */
    int64_t n_expected;
    gnn_rows_fn *visit;
    void *context;
} gnn_scan;
gnn_status gnn_stream_scan(gnn_stream *s, const gnn_scan *scan, const gnn_observer *observer, gnn_error *err);
/* Refuses, without reading, a stream that cannot have n_expected rows. */
gnn_status gnn_stream_check_rows(const gnn_stream *s, int64_t n_expected, const char *expected_from, gnn_error *err);

/* Blames a row of the latest read. */
#define gnn_fail_row(err, s, row, format, ...)                                                                         \
    gnn_fail(err, GNN_EINPUT, "%s: %s: " format, (s)->name, (s)->place(s, row).text, __VA_ARGS__)

/* For implementations, whose open functions set *out on failure too, for gnn_stream_open to close. */
gnn_status gnn_text_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
gnn_status gnn_npy_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);

/* For counted streams: moves on by up to max_rows and returns how many, and names a row by its index. */
int64_t gnn_stream_take_rows(gnn_stream *s, int64_t max_rows);
gnn_short_text gnn_stream_index_place(const gnn_stream *s, int64_t row);

/* The start of a file's bytes for a message, with '?' for each that is not printable ASCII. */
gnn_short_text gnn_excerpt(const char *bytes, size_t length);

static inline size_t gnn_cell_bytes(gnn_cell_type type)
{
    return type == GNN_CELL_FLOAT ? sizeof(float) : sizeof(int64_t);
}

static inline void gnn_cell_set_integer(gnn_cell_type type, void *cells, int64_t i, int64_t value)
{
    if (type == GNN_CELL_FLOAT) ((float *)cells)[i] = (float)value;
    else ((int64_t *)cells)[i] = value;
}

/* Returns NULL, or what is wrong with the value. */
static inline const char *gnn_cell_set_real(gnn_cell_type type, void *cells, int64_t i, double value)
{
    if (type == GNN_CELL_LABEL && isnan(value)) value = -1;
    if (!isfinite(value)) return "is not a finite number";
    if (type == GNN_CELL_FLOAT) {
        ((float *)cells)[i] = (float)value;
        return isfinite((float)value) ? NULL : "is too large for float32";
    }
    if (fabs(value) >= 0x1p53) return "is too large";
    ((int64_t *)cells)[i] = (int64_t)value;
    return (double)(int64_t)value == value ? NULL : "is not a whole number";
}

#endif
