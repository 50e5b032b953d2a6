/* Finds and decodes the frames of compressed chunks. The index is checked once, at open, so that no later read can
 * leave its chunk; a frame is checked whenever it is decoded. */
#include "store/frames.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/io.h"

static bool ascends(const uint32_t *ends, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        if (ends[i] <= (i ? ends[i - 1] : 0)) return false;
    return true;
}

gnn_status gnn_frames_locate(int fd, const char *path, gnn_array *a, int64_t chunk, int64_t begin, int64_t end,
                             gnn_error *err)
{
    int64_t n_frames = gnn_frames_in(a, gnn_chunk_rows(a, chunk)), index_at = end - (int64_t)gnn_index_bytes(n_frames);
    if (!a->frame_ends) a->frame_ends = gnn_calloc((size_t)gnn_frames_in(a, a->spec.n_rows), sizeof *a->frame_ends);
    if (!a->frame_ends) return gnn_no_memory(err, path);
    uint32_t *ends = a->frame_ends + gnn_frames_in(a, chunk << a->shift);
    size_t ends_bytes = (size_t)n_frames * sizeof *ends;
    uint64_t checksum = 0;
    gnn_status rc = gnn_read_at(fd, path, ends, ends_bytes, index_at, NULL, err);
    if (!rc) rc = gnn_read_at(fd, path, &checksum, sizeof checksum, index_at + (int64_t)ends_bytes, NULL, err);
    if (rc) return rc;
    a->chunks[chunk].offset = index_at - ends[n_frames - 1];
    if (XXH3_64bits_withSeed(ends, ends_bytes, a->chunks[chunk].checksum) == checksum && ascends(ends, n_frames) &&
        ends[n_frames - 1] <= gnn_chunk_bytes(a, chunk) && a->chunks[chunk].offset >= begin)
        return GNN_OK;
    return gnn_damaged(err, path, "the index of chunk %s fails its check", gnn_chunk_key(a, chunk).text);
}

gnn_status gnn_frame_decode(ZSTD_DCtx *decoder, const char *path, const gnn_array *a, int64_t first, const char *stored,
                            char *out, gnn_error *err)
{
    int64_t n_rows = gnn_min(a->spec.n_rows - first, (int64_t)1 << a->frame_shift);
    size_t bytes = (size_t)n_rows * a->row_bytes;
    size_t stored_bytes = (size_t)(gnn_row_end(a, first) - gnn_row_begin(a, first));
    if (ZSTD_decompressDCtx(decoder, out, bytes, stored, stored_bytes) == bytes) return GNN_OK;
    return gnn_damaged(err, path, "rows %" PRId64 " to %" PRId64 " of %s do not decompress", first, first + n_rows - 1,
                       gnn_array_key(a).text);
}
