/* The tiered row reader, which serves adjacency, features and every other array. A table is an array with a range of
 * its rows held in memory; a reader fetches the other rows from the disk, with near ones merged into one read.
 *
 * Rows loaded whole (a table's cache, gnn_array_load, gnn_array_scan) are checked against their checksums. Single rows
 * from the disk or the map are not, so callers range-check whatever they use as an index. Compressed rows always arrive
 * decoded and checked. */
#ifndef GNN_STORE_READER_H
#define GNN_STORE_READER_H

#include "base/memory.h"
#include "store/store.h"

/* In the order of --io auto|uring|pread|mmap. Auto is io_uring where the system allows it, else pread. Both bypass the
 * page cache where the file system allows it. With mmap, rows are used where the map has them, and nothing is copied;
 * a compressed array cannot be, and is read as with pread. */
typedef enum gnn_engine { GNN_IO_AUTO, GNN_IO_URING, GNN_IO_PREAD, GNN_IO_MMAP } gnn_engine;

typedef struct gnn_reader gnn_reader; /* One per thread; close it before its store. */
typedef struct gnn_table gnn_table;   /* Shared by threads; close it before its store. */

/* The most that one reader holds. A scan or load adds up to 13 MiB while it runs. */
#define GNN_READER_BYTES (5 * GNN_MIB)

/* Fails if GNN_IO_URING is named and denied. Tells the observer when auto falls back, or O_DIRECT is denied. */
gnn_status gnn_reader_open(const gnn_store *s, gnn_engine engine, const gnn_observer *observer, gnn_reader **out,
                           gnn_error *err);
void gnn_reader_close(gnn_reader *r);
/* Makes the fetch under way, and later ones, fail with GNN_ESTOPPED. Any thread may call it. */
void gnn_reader_cancel(gnn_reader *r);
/* The engine in use; never auto. */
gnn_engine gnn_reader_engine(const gnn_reader *r);
/* Whether a table of this array is served from the map, so that it has no cache and no row needs fetching. */
bool gnn_reader_maps(const gnn_reader *r, const gnn_array *a);

typedef struct gnn_read_counts {
    int64_t n_hits, n_misses; /* rows found in a table's cache (or in the map), and the others */
    int64_t n_reads, read_bytes;
} gnn_read_counts;
/* Totals since the reader was opened. */
gnn_read_counts gnn_reader_counts(const gnn_reader *r);

/* Loads rows [first, first + n_cached) in one sequential read; n_cached may be 0. If gnn_reader_maps, it loads nothing
 * and only checks those rows, and the table serves every row from the map. */
gnn_status gnn_table_open(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n_cached,
                          const gnn_observer *observer, gnn_table **out, gnn_error *err);
void gnn_table_close(gnn_table *t);

/* Copies rows[0..n) into out, an (n, width) array of the table's dtype. Rows may repeat, and ascending ones share
 * reads; n may be 0. Fails with GNN_ERANGE (no such row), GNN_EIO or GNN_ECORRUPT. Nothing from here to
 * gnn_reader_fetch allocates. */
gnn_status gnn_reader_gather(gnn_reader *r, const gnn_table *t, const int64_t *rows, int64_t n, void *out,
                             gnn_error *err);

/* The two halves of a gather, for callers that fetch many lists at once. These take rows from memory, as copies or as
 * addresses, until they meet one that is not there, and return how many they took. `out` may be `rows` itself if the
 * table's rows are no wider than those numbers, here and in a gnn_row_list. */
int64_t gnn_table_copy(const gnn_table *t, const int64_t *rows, int64_t n, void *out);
int64_t gnn_table_locate(const gnn_table *t, const gnn_node *rows, int64_t n, const void **where);

/* Rows to fetch, in ascending order with repeats allowed, and where they go. */
typedef struct gnn_row_list {
    const int64_t *rows; /* either these */
    const gnn_node *nodes;
    int64_t n;
    char *out; /* moves on with each row */
    /* Unless `full` is NULL, `drain` is called before a row would start at or past it, and sets both pointers anew. */
    char *full;
    gnn_status (*drain)(struct gnn_row_list *list, gnn_error *err);
    void *context;
    int64_t n_requested, n_delivered; /* the reader's own */
} gnn_row_list;

/* Reads all the lists' rows from the disk in one pass, and a row that several want only once. */
gnn_status gnn_reader_fetch(gnn_reader *r, const gnn_array *a, gnn_row_list *lists, int n_lists, gnn_error *err);

typedef struct gnn_read_costs {
    double seconds_per_byte; /* in a sequential sweep; 0 for a mapped array */
    int64_t max_gap_bytes;   /* as many bytes as cost the same as one more read */
} gnn_read_costs;

/* Times about 100 MiB of reads of the array. A fetch reads through gaps of up to 4 KiB, or after either of these calls,
 * up to max_gap_bytes. */
gnn_status gnn_reader_measure(gnn_reader *r, const gnn_array *a, gnn_read_costs *costs, gnn_error *err);
void gnn_reader_adopt(gnn_reader *r, const gnn_read_costs *costs);

/* Passes rows [first, first + n) to `visit` in order, in runs of whole rows that are valid during the call, while the
 * next run is being read. `visit` may use the reader. */
typedef gnn_status gnn_scan_fn(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err);
gnn_status gnn_array_scan(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n, gnn_scan_fn *visit,
                          void *context, gnn_error *err);
/* Copies rows [first, first + n) to out. */
gnn_status gnn_array_load(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n, void *out, gnn_error *err);

#endif
