/* Private to store/: what an open store holds. The file is opened and mapped once, so every reader sees the same
 * contents even if the path is replaced or moved later. */
#ifndef GNN_STORE_OPEN_STORE_H
#define GNN_STORE_OPEN_STORE_H

#include "store/catalog.h"
#include "store/reader.h"

struct gnn_store {
    char *path;
    gnn_catalog catalog;
    uint64_t fingerprint;
    int64_t file_bytes;
    int fd;
    int direct_fd;    /* with O_DIRECT, or -1 */
    int direct_errno; /* why not */
    size_t alignment; /* of a read's offset, size and buffer; divides GNN_BLOCK_BYTES */
    const char *map;
};

/* The part of gnn_store_verify that compares two forms of one relation, whose arrays have passed their own checks. */
gnn_status gnn_store_verify_events(const gnn_store *store, gnn_reader *reader, int relation, gnn_error *err);

#endif
