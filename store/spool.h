/* Scratch files for fetched rows that memory cannot hold. One pass over a table can then serve many lists: each list's
 * rows stream into a file of their own, and are read back in one piece when they are wanted. The files have no names,
 * so they vanish with the process, and they bypass the page cache. */
#ifndef GNN_STORE_SPOOL_H
#define GNN_STORE_SPOOL_H

#include "store/reader.h"

typedef struct gnn_spool gnn_spool;

/* The free bytes of the folder's disk, or 0 if spooling there would use memory or fail. */
size_t gnn_spool_capacity(const char *folder);
/* How many files a spool may have, leaving the process as many descriptors again. */
int gnn_spool_max_files(void);
/* The memory that each list of a fetch takes. */
size_t gnn_spool_list_bytes(size_t row_bytes);

/* Claims file_bytes of the disk for each file at once, so that a run does not find it full later. */
gnn_status gnn_spool_create(const char *folder, int n_files, size_t file_bytes, int max_lists, size_t max_row_bytes,
                            gnn_spool **out, gnn_error *err);
void gnn_spool_destroy(gnn_spool *s);

/* What rows take of a file, so that those of another array can follow them. */
size_t gnn_spool_padded(size_t bytes);

/* Like gnn_reader_fetch, with list k's rows going to file (first_file + k) % n_files. They start at byte starts[k], a
 * sum of padded sizes, or at 0 if `starts` is NULL. */
gnn_status gnn_spool_fetch(gnn_spool *s, gnn_reader *r, const gnn_array *a, gnn_row_list *lists, int n_lists,
                           int first_file, const size_t *starts, gnn_error *err);
/* Reads a file's first bytes into `pack`. Another thread may be fetching into other files. */
gnn_status gnn_spool_load(const gnn_spool *s, int file, size_t bytes, gnn_buffer *pack, gnn_error *err);

#endif
