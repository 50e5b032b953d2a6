/* Private to store/: what an open store holds. The file is opened and mapped once, so every reader sees the same
 * contents even if the path is replaced or moved later. */
#ifndef GNN_STORE_OPEN_STORE_H
#define GNN_STORE_OPEN_STORE_H

#include "store/catalog.h"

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

#endif
