/* Writes and checks the seal: a list of block numbers, then a footer. */
#include "store/seal.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/io.h"

#define MAGIC "gnn-seal"
#define BLOCK ((int64_t)GNN_BLOCK_BYTES)

/* Its odd size means that a sealed file never ends on a block, and so a cut of whole blocks is never taken for a copy.
 */
typedef struct __attribute__((packed)) footer {
    uint64_t checksum;
    uint32_t n_blocks;
    char magic[8];
} footer;

static gnn_status hash_blocks(int fd, const char *path, const int64_t *blocks, size_t n, uint64_t *hash, gnn_error *err)
{
    *hash = XXH3_64bits(blocks, n * sizeof *blocks);
    for (size_t i = 0; i < n; i++) {
        char block[GNN_BLOCK_BYTES];
        gnn_status rc = gnn_read_at(fd, path, block, sizeof block, blocks[i] * BLOCK, NULL, err);
        if (rc) return rc;
        *hash = XXH3_64bits_withSeed(block, sizeof block, *hash);
    }
    return GNN_OK;
}

static int compare_extents(const void *left, const void *right)
{
    int64_t a = ((const gnn_extent *)left)->begin, b = ((const gnn_extent *)right)->begin;
    return (a > b) - (a < b);
}

/* Counts the blocks between the chunks, and lists them unless `blocks` is NULL. */
static size_t list_blocks(int64_t end, const gnn_extent *chunks, size_t n_chunks, int64_t *blocks)
{
    size_t n = 0;
    for (size_t i = 0; i <= n_chunks; i++) {
        int64_t stop = (i < n_chunks ? chunks[i].begin : end) / BLOCK;
        for (int64_t block = i ? gnn_ceil_div(chunks[i - 1].end, BLOCK) : 0; block < stop; block++, n++)
            if (blocks) blocks[n] = block;
    }
    return n;
}

gnn_status gnn_seal_write(int fd, const char *path, int64_t end, gnn_extent *chunks, size_t n_chunks, gnn_error *err)
{
    qsort(chunks, n_chunks, sizeof *chunks, compare_extents);
    size_t n = list_blocks(end, chunks, n_chunks, NULL);
    int64_t *blocks = gnn_calloc(n, sizeof *blocks);
    if (!blocks) return gnn_no_memory(err, path);
    list_blocks(end, chunks, n_chunks, blocks);
    uint64_t hash = 0;
    /* The list comes first, because it also extends the file over any last pages that LMDB freed unwritten. */
    gnn_status rc = gnn_write_at(fd, path, blocks, n * sizeof *blocks, end, err);
    if (!rc) rc = hash_blocks(fd, path, blocks, n, &hash, err);
    footer f = {hash, (uint32_t)n, {0}};
    memcpy(f.magic, MAGIC, sizeof f.magic);
    if (!rc) rc = gnn_write_at(fd, path, &f, sizeof f, end + (int64_t)(n * sizeof *blocks), err);
    gnn_free(blocks);
    return rc;
}

static gnn_status check_blocks(int fd, const char *path, int64_t end, footer f, gnn_error *err)
{
    int64_t *blocks = gnn_calloc(f.n_blocks, sizeof *blocks);
    if (!blocks) return gnn_no_memory(err, path);
    gnn_status rc = gnn_read_at(fd, path, blocks, f.n_blocks * sizeof *blocks, end, NULL, err);
    for (size_t i = 0; i < f.n_blocks && !rc; i++)
        if (blocks[i] < 0 || blocks[i] >= end / BLOCK) rc = gnn_damaged(err, path, "its seal points outside the file");
    uint64_t hash = 0;
    if (!rc) rc = hash_blocks(fd, path, blocks, f.n_blocks, &hash, err);
    if (!rc && hash != f.checksum) rc = gnn_damaged(err, path, "its index or manifest does not match its checksum");
    gnn_free(blocks);
    return rc;
}

gnn_status gnn_seal_check(int fd, const char *path, int64_t file_bytes, bool *sealed, gnn_error *err)
{
    footer f = {0};
    int64_t footer_at = file_bytes - (int64_t)sizeof f;
    gnn_status rc = footer_at < 0 ? GNN_OK : gnn_read_at(fd, path, &f, sizeof f, footer_at, NULL, err);
    *sealed = !memcmp(f.magic, MAGIC, sizeof f.magic);
    if (rc || !*sealed) return rc;
    int64_t end = footer_at - f.n_blocks * (int64_t)sizeof(int64_t);
    if (end < f.n_blocks * BLOCK || end % BLOCK) return gnn_damaged(err, path, "its seal does not fit the file's size");
    return check_blocks(fd, path, end, f, err);
}
