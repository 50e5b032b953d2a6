/* Private to store/: the only two places that call LMDB. One writes a new data file; the other reads the manifest and
 * finds where each chunk lies, after which LMDB is closed and rows are reached by their offset in the file. */
#ifndef GNN_STORE_LMDB_FILE_H
#define GNN_STORE_LMDB_FILE_H

#include "store/catalog.h"

typedef struct gnn_lmdb_writer gnn_lmdb_writer;

/* Creates the data file in `folder`. `path` names the store in messages, and must outlive the writer. */
gnn_status gnn_lmdb_create(const char *folder, const char *path, gnn_lmdb_writer **out, gnn_error *err);
gnn_status gnn_lmdb_put_chunk(gnn_lmdb_writer *w, const char *key, const void *rows, size_t bytes, gnn_error *err);
/* Reads what was put, which is at most GNN_CHUNK_BYTES. */
gnn_status gnn_lmdb_get_chunk(gnn_lmdb_writer *w, const char *key, void *rows, size_t *bytes, gnn_error *err);
/* Adds the manifest and the seal, and flushes the file. */
gnn_status gnn_lmdb_complete(gnn_lmdb_writer *w, const char *manifest, size_t bytes, gnn_error *err);
void gnn_lmdb_destroy(gnn_lmdb_writer *w);

/* Fills the catalog, chunk offsets included, from the data file in `path`, which the caller has open as fd. */
gnn_status gnn_lmdb_read(int fd, const char *path, int64_t file_bytes, gnn_catalog *c, uint64_t *fingerprint,
                         gnn_error *err);

/* Whether two descriptors are of one file. */
bool gnn_same_file(int fd, int other_fd);

/* The offset in the file of a value that has pages of its own. LMDB does not tell where its map starts, but such a
 * value follows a page header, which opens with the page's number. */
static inline int64_t gnn_lmdb_offset(const void *value, size_t page_bytes)
{
    size_t header_bytes = (uintptr_t)value % GNN_BLOCK_BYTES;
    uint64_t page;
    memcpy(&page, (const char *)value - header_bytes, sizeof page);
    return (int64_t)(page * page_bytes + header_bytes);
}

#endif
