/* A run is the offset of its end, then blocks. A block is a header, then the differences between its keys, cut into
 * planes: all lowest bytes, then all second bytes, and so on. Low planes are noise and are kept as they are; Zstandard
 * shrinks the high ones, which are nearly constant. */
#include "ingest/reel.h"

#include <string.h>
#include <zstd.h>

#include "base/parallel.h"

enum { N_PLANES = 8, N_SAMPLES = 64, LANES = 32 };

typedef struct header {
    uint64_t first_key;
    uint32_t n_keys, body_bytes;
    uint16_t plane_bytes[N_PLANES]; /* 0 for a plane of zeros, n_keys for one that is not compressed */
} header;

typedef struct block {
    header head;
    uint8_t body[N_PLANES * GNN_BLOCK_KEYS];
    /* The differences' low and high words, and one plane: padded to whole LANES, so that the loops vectorise. */
    uint32_t words[2][GNN_BLOCK_KEYS];
    uint8_t plane[GNN_BLOCK_KEYS];
    const uint64_t *from;
    uint64_t *to;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    bool damaged;
} block;

struct gnn_reel {
    gnn_job *job;
    gnn_reel_options options;
    uint64_t key_mask;
    gnn_spill *spill;
    int64_t run_offset, end;
    block blocks[GNN_BATCH_BLOCKS];
};

gnn_status gnn_reel_create(gnn_job *job, const gnn_reel_options *options, gnn_reel **out, gnn_error *err)
{
    gnn_reel *r = *out = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    r->job = job;
    r->options = *options;
    r->key_mask = UINT64_MAX >> (64 - options->key_bits);
    r->end = sizeof r->end;
    for (block *b = r->blocks; b < r->blocks + GNN_BATCH_BLOCKS; b++) {
        b->compressor = ZSTD_createCCtx();
        b->decompressor = ZSTD_createDCtx();
        if (!b->compressor || !b->decompressor) return gnn_fail(err, GNN_ENOMEM, "out of memory");
        /* The gain is in the entropy coding; chance matches only cost time, so the search is the weakest there is. */
        ZSTD_CCtx_setParameter(b->compressor, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(b->compressor, ZSTD_c_minMatch, 7);
        ZSTD_CCtx_setParameter(b->compressor, ZSTD_c_hashLog, 6);
    }
    return gnn_spill_create(job, options->resident_bytes, &r->spill, err);
}

void gnn_reel_destroy(gnn_reel *r)
{
    if (!r) return;
    for (block *b = r->blocks; b < r->blocks + GNN_BATCH_BLOCKS; b++) {
        ZSTD_freeCCtx(b->compressor);
        ZSTD_freeDCtx(b->decompressor);
    }
    gnn_spill_destroy(r->spill);
    gnn_free(r);
}

/* Returns the bits that are set in any difference. */
static uint64_t take_differences(block *b, uint64_t key_mask)
{
    uint64_t previous = b->head.first_key = b->from[0], any = 0;
    for (size_t i = 0, n = b->head.n_keys; i < n; i++) {
        uint64_t difference = (b->from[i] - previous) & key_mask;
        previous = b->from[i];
        any |= difference;
        b->words[0][i] = (uint32_t)difference;
        b->words[1][i] = (uint32_t)(difference >> 32);
    }
    return any;
}

/* The planes that a typical difference fills. */
static int count_noisy_planes(const block *b)
{
    int n_bits = 0;
    for (size_t sample = 0; sample < N_SAMPLES; sample++) {
        size_t i = sample * b->head.n_keys / N_SAMPLES;
        n_bits += 64 - __builtin_clzll((uint64_t)b->words[1][i] << 32 | b->words[0][i] | 1);
    }
    return n_bits / N_SAMPLES / 8;
}

static void cut_plane(const uint32_t *restrict words, int shift, uint8_t *restrict plane, size_t n)
{
    for (size_t first = 0; first < n; first += LANES)
        for (size_t i = 0; i < LANES; i++) plane[first + i] = (uint8_t)(words[first + i] >> shift);
}

static void join_plane(const uint8_t *restrict plane, int shift, uint32_t *restrict words, size_t n)
{
    for (size_t first = 0; first < n; first += LANES)
        for (size_t i = 0; i < LANES; i++) words[first + i] |= (uint32_t)plane[first + i] << shift;
}

static void encode(void *context, int64_t task)
{
    gnn_reel *r = context;
    block *b = &r->blocks[task];
    uint64_t any = take_differences(b, r->key_mask);
    size_t n = b->head.n_keys;
    for (int p = 0, n_noisy = count_noisy_planes(b); p < N_PLANES; p++) {
        if (!(any >> 8 * p & 0xff)) continue;
        uint8_t *out = b->body + b->head.body_bytes;
        cut_plane(b->words[p / 4], p % 4 * 8, b->plane, n);
        size_t bytes = p < n_noisy ? n : ZSTD_compress2(b->compressor, out, n, b->plane, n);
        if (ZSTD_isError(bytes)) bytes = n; /* It would have grown. */
        if (bytes == n) memcpy(out, b->plane, n);
        b->head.plane_bytes[p] = (uint16_t)bytes;
        b->head.body_bytes += (uint32_t)bytes;
    }
}

static void decode(void *context, int64_t task)
{
    gnn_reel *r = context;
    block *b = &r->blocks[task];
    size_t n = b->head.n_keys;
    for (int half = 0; half < 2; half++) memset(b->words[half], 0, n * sizeof(uint32_t));
    const uint8_t *in = b->body;
    for (int p = 0; p < N_PLANES; in += b->head.plane_bytes[p++]) {
        size_t bytes = b->head.plane_bytes[p];
        if (bytes && bytes < n) b->damaged |= ZSTD_decompressDCtx(b->decompressor, b->plane, n, in, bytes) != n;
        if (bytes) join_plane(bytes < n ? b->plane : in, p % 4 * 8, b->words[p / 4], n);
    }
    uint64_t key = b->head.first_key, mask = r->key_mask, *keys = b->to;
    for (size_t i = 0; i < n; i++) keys[i] = (key += (uint64_t)b->words[1][i] << 32 | b->words[0][i]) & mask;
}

static gnn_status write_block(gnn_reel *r, const block *b, gnn_error *err)
{
    int64_t offset = r->end + (int64_t)sizeof b->head;
    gnn_status rc = gnn_spill_write(r->spill, r->end, &b->head, sizeof b->head, err);
    r->end = offset + b->head.body_bytes;
    const void *body = r->options.plain ? (const void *)b->from : b->body;
    return rc ? rc : gnn_spill_write(r->spill, offset, body, b->head.body_bytes, err);
}

gnn_status gnn_reel_append(gnn_reel *r, const uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t done = 0; !rc && done < n_keys;) {
        int n_blocks = 0;
        for (; n_blocks < GNN_BATCH_BLOCKS && done < n_keys; n_blocks++) {
            uint32_t n = (uint32_t)gnn_min(r->options.block_keys, n_keys - done);
            r->blocks[n_blocks].head = (header){.n_keys = n, .body_bytes = r->options.plain ? n * sizeof *keys : 0};
            r->blocks[n_blocks].from = keys + done;
            done += n;
        }
        if (!r->options.plain) gnn_parallel_for(r->job->n_threads, n_blocks, encode, r);
        for (int i = 0; !rc && i < n_blocks; i++) rc = write_block(r, &r->blocks[i], err);
    }
    return rc;
}

gnn_status gnn_reel_end_run(gnn_reel *r, gnn_error *err)
{
    gnn_status rc = gnn_spill_write(r->spill, r->run_offset, &r->end, sizeof r->end, err);
    r->run_offset = r->end;
    r->end += sizeof r->end;
    return rc;
}

gnn_status gnn_reel_find_run(gnn_reel *r, gnn_stretch *run, gnn_error *err)
{
    return gnn_spill_read(r->spill, run, &run->end, sizeof run->end, err);
}

static gnn_status fail_damaged(const gnn_reel *r, gnn_error *err)
{
    return gnn_fail(err, GNN_EIO, "%s: a temporary file does not hold what was written to it", r->job->scratch);
}

static gnn_status read_block(gnn_reel *r, gnn_stretch *run, block *b, gnn_error *err)
{
    gnn_status rc = gnn_spill_read(r->spill, run, &b->head, sizeof b->head, err);
    if (rc) return rc;
    if (!b->head.n_keys || b->head.n_keys > r->options.block_keys ||
        b->head.body_bytes > b->head.n_keys * sizeof *b->to)
        return fail_damaged(r, err);
    return gnn_spill_read(r->spill, run, r->options.plain ? (void *)b->to : b->body, b->head.body_bytes, err);
}

gnn_status gnn_reel_read(gnn_reel *r, gnn_stretch *run, int n_blocks, uint64_t *keys, int64_t *n_keys, gnn_error *err)
{
    *n_keys = 0;
    int n_read = 0;
    for (; n_read < n_blocks && run->offset < run->end; n_read++) {
        block *b = &r->blocks[n_read];
        b->to = keys + *n_keys;
        gnn_status rc = read_block(r, run, b, err);
        if (rc) return rc;
        *n_keys += b->head.n_keys;
    }
    if (!r->options.plain) gnn_parallel_for(r->job->n_threads, n_read, decode, r);
    for (int i = 0; i < n_read; i++)
        if (r->blocks[i].damaged) return fail_damaged(r, err);
    return GNN_OK;
}
