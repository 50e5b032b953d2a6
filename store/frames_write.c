/* Decides which chunks to compress, and encodes them. The decision comes from counting values, not from trying
 * Zstandard, so the manifest and the fingerprint do not change with its version. */
#include "store/frames.h"

#include <xxhash.h>

enum {
    MIN_RATIO = 3,
    LEVEL = 1,
    SHARED_FRAME_BYTES = 4096, /* narrow rows share a frame of up to this */
    SAMPLE_STEP = 31,          /* in frames */
    /* Roughly what Zstandard spends on a frame, on the place of a new value, and on a repeat of the last one. */
    FRAME_COST = 32,
    PLACE_COST = 2,
    REPEAT_COST = 1,
};

static size_t estimate_frame(const char *frame, size_t bytes, size_t value_bytes)
{
    size_t cost = FRAME_COST;
    uint32_t last = 0;
    for (const char *at = frame; at < frame + bytes; at += value_bytes) {
        uint32_t value = 0;
        if (value_bytes == sizeof value) memcpy(&value, at, sizeof value);
        else memcpy(&value, at, sizeof(uint16_t));
        if (!value) continue;
        cost += value == last ? REPEAT_COST : value_bytes + PLACE_COST;
        last = value;
    }
    return cost;
}

/* Whether every step-th frame, taken together, promises to shrink enough. It stops as soon as they cannot. */
static bool looks_sparse(const gnn_array *a, const char *rows, size_t bytes, size_t frame_bytes, size_t step)
{
    size_t cost = 0, seen = 0, most = (bytes / step + frame_bytes) / MIN_RATIO;
    for (size_t at = 0; at < bytes && cost <= most; at += step * frame_bytes) {
        size_t n = (size_t)gnn_min((int64_t)frame_bytes, (int64_t)(bytes - at));
        cost += estimate_frame(rows + at, n, gnn_dtype_bytes(a->spec.dtype));
        seen += n;
    }
    return cost <= seen / MIN_RATIO;
}

/* Only nodes' features: the index stays in memory, which must not grow with the edges. */
static bool is_candidate(const gnn_array *a)
{
    const gnn_array_spec *s = &a->spec;
    return s->kind == GNN_OF_TYPE && !strcmp(s->name, GNN_FEATURES) && a->row_bytes <= GNN_FRAME_BYTES &&
           (s->dtype == GNN_F32 || s->dtype == GNN_F16 || s->dtype == GNN_BF16);
}

static gnn_status prepare(gnn_compressor *c, const char *path, gnn_error *err)
{
    if (c->stored.data) return GNN_OK;
    if (!c->encoder) c->encoder = ZSTD_createCCtx();
    if (!c->encoder) return gnn_no_memory(err, path);
    ZSTD_CCtx_setParameter(c->encoder, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(c->encoder, ZSTD_c_checksumFlag, 1);
    return gnn_buffer_alloc(&c->stored, GNN_CHUNK_BYTES, 1, err);
}

/* Returns the stored size, or 0 if it would pass `bytes`. The index grows at the end of that room, then moves down. */
static size_t encode(gnn_compressor *c, const char *rows, size_t bytes, size_t frame_bytes, uint64_t rows_checksum)
{
    int64_t n_frames = gnn_ceil_div((int64_t)bytes, (int64_t)frame_bytes);
    size_t ends_bytes = (size_t)n_frames * sizeof(uint32_t), room = bytes - gnn_index_bytes(n_frames);
    char *out = c->stored.data, *ends = out + room;
    uint32_t end = 0;
    for (size_t i = 0, at = 0; at < bytes; i++, at += frame_bytes) {
        size_t n = ZSTD_compress2(c->encoder, out + end, room - end, rows + at,
                                  (size_t)gnn_min((int64_t)frame_bytes, (int64_t)(bytes - at)));
        if (ZSTD_isError(n)) return 0;
        end += (uint32_t)n;
        memcpy(ends + i * sizeof end, &end, sizeof end);
    }
    uint64_t checksum = XXH3_64bits_withSeed(ends, ends_bytes, rows_checksum);
    memmove(out + end, ends, ends_bytes);
    memcpy(out + end + ends_bytes, &checksum, sizeof checksum);
    return end + gnn_index_bytes(n_frames);
}

gnn_status gnn_compressor_run(gnn_compressor *c, const char *path, gnn_array *a, const char *rows, size_t bytes,
                              size_t *stored_bytes, gnn_error *err)
{
    *stored_bytes = 0;
    if (!is_candidate(a)) return GNN_OK;
    while (a->row_bytes << (a->frame_shift + 1) <= SHARED_FRAME_BYTES) a->frame_shift++;
    size_t frame_bytes = a->row_bytes << a->frame_shift;
    /* A sample first, so that dense rows cost next to nothing. */
    if (!looks_sparse(a, rows, bytes, frame_bytes, SAMPLE_STEP) || !looks_sparse(a, rows, bytes, frame_bytes, 1))
        return GNN_OK;
    gnn_status rc = prepare(c, path, err);
    if (!rc) *stored_bytes = encode(c, rows, bytes, frame_bytes, a->chunks[a->n_chunks].checksum);
    return rc;
}

void gnn_compressor_free(gnn_compressor *c)
{
    ZSTD_freeCCtx(c->encoder);
    gnn_buffer_free(&c->stored);
}
