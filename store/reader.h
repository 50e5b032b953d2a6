/* The tiered row reader, which serves adjacency, features and every other array. A table is an array with a range of
 * its rows held in memory; a reader fetches the other rows from the disk, with near ones merged into one read.
 *
 * Rows loaded whole (a table's cache, gnn_array_load, gnn_array_scan) are checked against their checksums. Single rows
 * from the disk or the map are not, so callers range-check whatever they use as an index. */
#ifndef GNN_STORE_READER_H
#define GNN_STORE_READER_H

#include "base/memory.h"
#include "store/store.h"

/* In the order of --io auto|uring|pread|mmap. Auto is io_uring where the system allows it, else pread. Both bypass the
 * page cache where the file system allows it. With mmap, rows are used where the map has them, and nothing is copied.
 */
typedef enum gnn_engine { GNN_IO_AUTO, GNN_IO_URING, GNN_IO_PREAD, GNN_IO_MMAP } gnn_engine;

typedef struct gnn_reader gnn_reader; /* One per thread; close it before its store. */
typedef struct gnn_table gnn_table;   /* Shared by threads; close it before its store. */

/* The most that one reader holds: 3 MiB, and two chunks during a scan or a load. */
#define GNN_READER_BYTES (11 * GNN_MIB)

/* Fails if GNN_IO_URING is named and denied. Tells the observer when auto falls back, or O_DIRECT is denied. */
gnn_status gnn_reader_open(const gnn_store *s, gnn_engine engine, const gnn_observer *observer, gnn_reader **out,
                           gnn_error *err);
void gnn_reader_close(gnn_reader *r);
/* The engine in use; never auto. */
gnn_engine gnn_reader_engine(const gnn_reader *r);

typedef struct gnn_read_counts {
    int64_t n_hits, n_misses; /* rows found in a table's cache (or in the map), and the others */
    int64_t n_reads, read_bytes;
} gnn_read_counts;
/* Totals since the reader was opened. */
gnn_read_counts gnn_reader_counts(const gnn_reader *r);

/* Loads rows [first, first + n_cached) in one sequential read; n_cached may be 0. With an mmap reader it loads nothing
 * and only checks those rows, and the table serves every row from the map. */
gnn_status gnn_table_open(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n_cached,
                          const gnn_observer *observer, gnn_table **out, gnn_error *err);
void gnn_table_close(gnn_table *t);

/* Copies rows[0..n) into out, an (n, width) array of the table's dtype. Rows may repeat, and n may be 0. Any
 * order works, but only ascending rows share reads. Fails with GNN_ERANGE (no such row) or GNN_EIO. Neither this nor
 * gnn_reader_locate allocates, but to grow `pack`. */
gnn_status gnn_reader_gather(gnn_reader *r, const gnn_table *t, const int64_t *rows, int64_t n, void *out,
                             gnn_error *err);

/* Like gather, without copying what is in memory already: sets where[i] to the address of rows[i]. Rows from the disk
 * are placed in `pack`, and are valid until it is reused. Addresses are aligned to the element size. */
gnn_status gnn_reader_locate(gnn_reader *r, const gnn_table *t, const int64_t *rows, int64_t n, gnn_buffer *pack,
                             const void **where, gnn_error *err);

/* Passes rows [first, first + n) to `visit` in order, in runs of whole rows that are valid during the call, while the
 * next run is being read. `visit` may use the reader. */
typedef gnn_status gnn_scan_fn(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err);
gnn_status gnn_array_scan(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n, gnn_scan_fn *visit,
                          void *context, gnn_error *err);
/* Copies rows [first, first + n) to out. */
gnn_status gnn_array_load(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n, void *out, gnn_error *err);

#endif
