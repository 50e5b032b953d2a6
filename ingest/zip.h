/* The directory of a zip archive, which .npz and .pt files are. */
#ifndef GNN_INGEST_ZIP_H
#define GNN_INGEST_ZIP_H

#include "ingest/array_file.h"

#define GNN_ZIP_MAGIC "PK\3\4"

/* Passes each member to `visit`, which may change the name, once its two headers agree and it lies within the file.
 * Reads no member's data. */
typedef void gnn_member_fn(void *context, char *name, gnn_extent extent);
gnn_status gnn_zip_list(const gnn_array_input *in, gnn_member_fn *visit, void *context, gnn_error *err);

static inline uint64_t gnn_little_endian(const unsigned char *bytes, int length)
{
    uint64_t value = 0;
    while (length--) value = value << 8 | bytes[length];
    return value;
}

#endif
