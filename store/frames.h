/* Private to store/: compressed chunks. A chunk of sparse features is stored as one Zstandard frame for each row, or
 * for each few narrow rows, followed by an index of where each frame ends and the index's checksum. A row can thus be
 * read and decoded without the rest of its chunk. Each frame has a checksum of its own. */
#ifndef GNN_STORE_FRAMES_H
#define GNN_STORE_FRAMES_H

#include <zstd.h>

#include "store/catalog.h"

static inline int64_t gnn_frames_in(const gnn_array *a, int64_t n_rows)
{
    return gnn_ceil_div(n_rows, (int64_t)1 << a->frame_shift);
}

/* The size of the index, with its checksum, that ends a chunk of n_frames. */
static inline size_t gnn_index_bytes(int64_t n_frames)
{
    return (size_t)n_frames * sizeof(uint32_t) + sizeof(uint64_t);
}

/* Where the stored bytes of a row begin and end in the file. In a compressed chunk they are those of its frame. */
static inline int64_t gnn_row_begin(const gnn_array *a, int64_t row)
{
    const gnn_chunk *chunk = &a->chunks[row >> a->shift];
    int64_t in_chunk = row & (((int64_t)1 << a->shift) - 1);
    if (!chunk->compressed) return chunk->offset + in_chunk * (int64_t)a->row_bytes;
    return chunk->offset + (in_chunk >> a->frame_shift ? a->frame_ends[(row >> a->frame_shift) - 1] : 0);
}

static inline int64_t gnn_row_end(const gnn_array *a, int64_t row)
{
    const gnn_chunk *chunk = &a->chunks[row >> a->shift];
    if (!chunk->compressed) return gnn_row_begin(a, row) + (int64_t)a->row_bytes;
    return chunk->offset + a->frame_ends[row >> a->frame_shift];
}

/* The size of a chunk's rows or frames. */
static inline size_t gnn_chunk_stored_bytes(const gnn_array *a, int64_t chunk)
{
    return (size_t)(gnn_row_end(a, (chunk << a->shift) + gnn_chunk_rows(a, chunk) - 1) - a->chunks[chunk].offset);
}

/* Reads and checks the index of a compressed chunk whose value is bytes [begin, end) of the file, and sets its offset.
 */
gnn_status gnn_frames_locate(int fd, const char *path, gnn_array *a, int64_t chunk, int64_t begin, int64_t end,
                             gnn_error *err);
/* Decodes the frame whose first row is `first`, from its stored bytes. Allocates nothing. */
gnn_status gnn_frame_decode(ZSTD_DCtx *decoder, const char *path, const gnn_array *a, int64_t first, const char *stored,
                            char *out, gnn_error *err);

/* The writer's side. The zero value is ready, and holds nothing until it meets a sparse chunk. */
typedef struct gnn_compressor {
    ZSTD_CCtx *encoder;
    gnn_buffer stored;
} gnn_compressor;

/* Encodes chunk a->n_chunks, whose checksum is set, into c->stored, and sets a->frame_shift. *stored_bytes is 0 if it
 * should stay raw. */
gnn_status gnn_compressor_run(gnn_compressor *c, const char *path, gnn_array *a, const char *rows, size_t bytes,
                              size_t *stored_bytes, gnn_error *err);
void gnn_compressor_free(gnn_compressor *c);

#endif
