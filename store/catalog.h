/* Private to store/: the list of what a store holds, which the writer builds and the manifest records. */
#ifndef GNN_STORE_CATALOG_H
#define GNN_STORE_CATALOG_H

#include "base/memory.h"
#include "store/store.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8, "stores are 64-bit little-endian");

#define GNN_DATA_FILE "data.mdb"
#define GNN_BLOCK_BYTES ((size_t)4096)  /* chunks start on a multiple of this */
#define GNN_CHUNK_BYTES (4 * GNN_MIB)   /* the most in a chunk, and so in a row */
#define GNN_FRAME_BYTES (512 * GNN_KIB) /* the most that a compressed frame decodes to */

/* A failure that blames the store at `path`. */
#define gnn_damaged(err, path, format, ...)                                                                            \
    gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: " format, path, ##__VA_ARGS__)
#define gnn_no_memory(err, path) gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path)

typedef struct gnn_chunk {
    uint64_t checksum; /* of its rows, decoded */
    int64_t offset;    /* of its first row or frame in the data file; found at open */
    bool compressed;
} gnn_chunk;

struct gnn_array {
    gnn_array_spec spec;
    size_t row_bytes;
    int shift; /* every chunk but the last has 1 << shift rows */
    int64_t n_chunks;
    gnn_chunk *chunks;
    bool compressed;      /* whether any chunk is; see frames.h */
    int frame_shift;      /* every frame but the last has 1 << frame_shift rows */
    uint32_t *frame_ends; /* for each frame, counted from its chunk's offset; read at open */
};

/* Owns its three lists and the arrays' chunks and indexes. The zero value is empty. */
typedef struct gnn_catalog {
    gnn_node_type *types;
    gnn_relation *relations;
    gnn_array *arrays; /* in the order of gnn_array_compare */
    int n_types, n_relations, n_arrays;
} gnn_catalog;

static inline int64_t gnn_chunk_rows(const gnn_array *a, int64_t chunk)
{
    return gnn_min(a->spec.n_rows - (chunk << a->shift), (int64_t)1 << a->shift);
}

static inline size_t gnn_chunk_bytes(const gnn_array *a, int64_t chunk)
{
    return (size_t)gnn_chunk_rows(a, chunk) * a->row_bytes;
}

/* Such as "type/0/features" and "type/0/features/12": use as gnn_array_key(a).text within one expression. */
typedef struct gnn_key_text {
    char text[GNN_NAME_BYTES + 64];
} gnn_key_text;
gnn_key_text gnn_array_key(const gnn_array *a);
gnn_key_text gnn_chunk_key(const gnn_array *a, int64_t chunk);

/* Orders two gnn_array by kind, owner and name. */
int gnn_array_compare(const void *left, const void *right);

/* Sets row_bytes from the spec. This and gnn_catalog_check fail with GNN_EINPUT, in words that name no store. */
gnn_status gnn_array_measure(gnn_array *a, gnn_error *err);
/* Checks counts, owners, and the presence, types and shapes that schema.h gives. */
gnn_status gnn_catalog_check(const gnn_catalog *c, gnn_error *err);
const gnn_array *gnn_catalog_find(const gnn_catalog *c, gnn_owner_kind kind, int owner, const char *name);
int32_t gnn_catalog_label_count(const gnn_catalog *c, int type);
void gnn_catalog_free(gnn_catalog *c);

#endif
