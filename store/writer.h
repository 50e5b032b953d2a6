/* Writes a store under a temporary name beside its path, and publishes it whole or not at all. One thread at a time. */
#ifndef GNN_STORE_WRITER_H
#define GNN_STORE_WRITER_H

#include "base/error.h"
#include "store/schema.h"

typedef struct gnn_writer gnn_writer;
typedef struct gnn_array_writer gnn_array_writer; /* Owned by its writer. */

/* The most that a writer holds, page cache included, beside GNN_ARRAY_WRITER_BYTES for each unfinished array. */
#define GNN_WRITER_BYTES ((size_t)36 << 20)
#define GNN_ARRAY_WRITER_BYTES ((size_t)4 << 20)

/* Fails at once if another writer is at work on `path`, or if something is there: only an empty folder is allowed or,
 * with `force`, a store. Creates missing parent folders, and clears what a killed writer left behind. */
gnn_status gnn_writer_create(const char *path, bool force, gnn_writer **out, gnn_error *err);
/* Removes everything that was not published. */
void gnn_writer_destroy(gnn_writer *w);

/* A folder on the store's file system for the caller's temporary files; it is removed with the writer. */
const char *gnn_writer_scratch(const gnn_writer *w);

/* Several arrays may be unfinished at once. spec->n_rows is ignored: it becomes the number of rows appended.
 * A row has at most 4 MiB. Sparse chunks of a type's features are compressed. */
gnn_status gnn_writer_begin(gnn_writer *w, const gnn_array_spec *spec, gnn_array_writer **out, gnn_error *err);
gnn_status gnn_writer_append(gnn_array_writer *a, const void *rows, int64_t n_rows, gnn_error *err);
gnn_status gnn_writer_finish(gnn_array_writer *a, gnn_error *err);
/* Reads the chunk of a finished array that has `row` into `rows`, which has room for GNN_ARRAY_WRITER_BYTES. It holds
 * the rows [*first, *end). Quickest in ascending order. */
gnn_status gnn_writer_read_back(const gnn_array_writer *a, int64_t row, void *rows, int64_t *first, int64_t *end,
                                gnn_error *err);

/* Checks the arrays against the schema, flushes the store and puts it at its path in one atomic step. */
gnn_status gnn_writer_publish(gnn_writer *w, const gnn_node_type *types, int n_types, const gnn_relation *relations,
                              int n_relations, gnn_error *err);

#endif
