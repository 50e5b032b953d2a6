/* Writes a new data file in bounded memory. LMDB keeps a transaction's values on the heap, so each value is committed
 * alone; the kernel keeps written pages in its cache, so they are flushed and dropped a short way behind. */
#include "store/lmdb_file.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <unistd.h>

#include "base/io.h"
#include "store/manifest.h"
#include "store/seal.h"

#define PAGE_HEADER_BYTES (MDB_VERSION_MAJOR == 0 ? 16 : 24)
#define MAP_STEP_BYTES (256 * GNN_MIB)
#define UNFLUSHED_BYTES ((int64_t)(16 * GNN_MIB))

struct gnn_lmdb_writer {
    const char *path;
    MDB_env *env;
    MDB_dbi dbi;
    int fd;
    size_t page_bytes, map_bytes, n_chunks;
    const char *map; /* NULL until it is needed */
    int64_t flushed; /* the file up to here is on the disk */
};

static gnn_status fail_to_write(const gnn_lmdb_writer *w, int code, gnn_error *err)
{
    const char *cause = code == ENOSPC ? "the disk is full" : mdb_strerror(code);
    return gnn_fail(err, code == ENOMEM ? GNN_ENOMEM : GNN_EIO, "%s: cannot write the store: %s", w->path, cause);
}

gnn_status gnn_lmdb_create(const char *folder, const char *path, gnn_lmdb_writer **out, gnn_error *err)
{
    gnn_lmdb_writer *w = *out = gnn_calloc(1, sizeof *w);
    if (!w) return gnn_no_memory(err, path);
    w->path = path;
    MDB_stat stats;
    int code = mdb_env_create(&w->env);
    if (!code) code = mdb_env_open(w->env, folder, MDB_NOLOCK | MDB_NOSYNC | MDB_NORDAHEAD, 0666);
    if (!code) code = mdb_env_get_fd(w->env, &w->fd);
    if (!code) code = mdb_env_stat(w->env, &stats);
    if (code) return fail_to_write(w, code, err);
    w->page_bytes = stats.ms_psize;
    return GNN_OK;
}

void gnn_lmdb_destroy(gnn_lmdb_writer *w)
{
    if (w && w->env) mdb_env_close(w->env);
    gnn_free(w);
}

static int64_t used_bytes(const gnn_lmdb_writer *w)
{
    MDB_envinfo info;
    mdb_env_info(w->env, &info);
    return (int64_t)((info.me_last_pgno + 1) * w->page_bytes);
}

static int grow_map(gnn_lmdb_writer *w, size_t value_bytes)
{
    size_t wanted = gnn_round_up((size_t)used_bytes(w) + value_bytes + GNN_MIB, MAP_STEP_BYTES);
    if (wanted <= w->map_bytes) return 0;
    w->map_bytes = wanted;
    w->map = NULL;
    return mdb_env_set_mapsize(w->env, wanted);
}

/* LMDB reports any short write as EIO. Writing on from there draws out the cause, such as a full disk or a quota. */
static int cause_of_short_write(const gnn_lmdb_writer *w, const void *data, size_t bytes)
{
    gnn_error ignored;
    errno = EIO;
    gnn_write_at(w->fd, w->path, data, bytes, lseek(w->fd, 0, SEEK_END), &ignored);
    return errno;
}

/* Commits a value of `bytes` of data, with zeros before and after. */
static int put(gnn_lmdb_writer *w, const char *name, size_t before, const void *data, size_t bytes, size_t after)
{
    MDB_val key = {strlen(name), (void *)name}, value = {before + bytes + after, NULL};
    MDB_txn *txn;
    int code = grow_map(w, value.mv_size);
    if (!code) code = mdb_txn_begin(w->env, NULL, 0, &txn);
    if (code) return code;
    code = mdb_dbi_open(txn, NULL, 0, &w->dbi);
    if (!code) code = mdb_put(txn, w->dbi, &key, &value, MDB_RESERVE | MDB_NOOVERWRITE);
    if (code) {
        mdb_txn_abort(txn);
        return code;
    }
    char *room = value.mv_data;
    memset(room, 0, before);
    memcpy(room + before, data, bytes);
    memset(room + before + bytes, 0, after);
    code = mdb_txn_commit(txn);
    return code == EIO ? cause_of_short_write(w, data, bytes) : code;
}

/* Sets the newest bytes on their way to the disk, then waits for older ones and drops them from the page cache. */
static int flush_behind(gnn_lmdb_writer *w)
{
    const unsigned wait = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    int64_t old = used_bytes(w) - UNFLUSHED_BYTES;
    sync_file_range(w->fd, w->flushed, 0, SYNC_FILE_RANGE_WRITE);
    if (old <= w->flushed) return 0;
    /* A write error is told once, so the final fsync would not repeat it. */
    if (sync_file_range(w->fd, w->flushed, old - w->flushed, wait) && errno != ENOSYS) return errno;
    posix_fadvise(w->fd, 0, old, POSIX_FADV_DONTNEED);
    w->flushed = old;
    return 0;
}

gnn_status gnn_lmdb_put_chunk(gnn_lmdb_writer *w, const char *key, const void *rows, size_t bytes, gnn_error *err)
{
    /* The padding gives even a tiny chunk pages of its own, and puts its rows at the start of the second. */
    int code = put(w, key, w->page_bytes - PAGE_HEADER_BYTES, rows, bytes, 0);
    if (!code) code = flush_behind(w);
    w->n_chunks++;
    return code ? fail_to_write(w, code, err) : GNN_OK;
}

/* Through the descriptor, as pages that are read through the map would stay with the process. */
gnn_status gnn_lmdb_get_chunk(gnn_lmdb_writer *w, const char *key, void *rows, size_t *bytes, gnn_error *err)
{
    MDB_val value;
    MDB_txn *txn;
    int code = mdb_txn_begin(w->env, NULL, MDB_RDONLY, &txn);
    if (code) return fail_to_write(w, code, err);
    code = mdb_get(txn, w->dbi, &(MDB_val){strlen(key), (void *)key}, &value);
    if (!code && !w->map) w->map = (char *)value.mv_data - gnn_lmdb_offset(value.mv_data, w->page_bytes);
    mdb_txn_abort(txn);
    if (code) return fail_to_write(w, code, err);
    const size_t padding = w->page_bytes - PAGE_HEADER_BYTES;
    const int64_t offset = (char *)value.mv_data + padding - w->map, size = (int64_t)(value.mv_size - padding);
    *bytes = (size_t)size;
    gnn_status rc = gnn_read_at(w->fd, w->path, rows, *bytes, offset, NULL, err);
    posix_fadvise(w->fd, offset, size, POSIX_FADV_DONTNEED);
    posix_fadvise(w->fd, offset + size, size, POSIX_FADV_WILLNEED);
    return rc;
}

static int list_chunks(const gnn_lmdb_writer *w, MDB_txn *txn, gnn_extent *chunks)
{
    MDB_val key = {strlen(GNN_MANIFEST_KEY), GNN_MANIFEST_KEY}, manifest, value;
    MDB_cursor *cursor;
    int code = mdb_get(txn, w->dbi, &key, &manifest);
    if (!code) code = mdb_cursor_open(txn, w->dbi, &cursor);
    if (code) return code;
    const char *map = (char *)manifest.mv_data - gnn_lmdb_offset(manifest.mv_data, w->page_bytes);
    for (size_t n = 0; n < w->n_chunks && !code;) {
        code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT);
        if (code || value.mv_data == manifest.mv_data) continue;
        int64_t begin = (char *)value.mv_data - map;
        chunks[n++] = (gnn_extent){begin, begin + (int64_t)value.mv_size};
    }
    mdb_cursor_close(cursor);
    return code;
}

static gnn_status seal(const gnn_lmdb_writer *w, gnn_error *err)
{
    gnn_extent *chunks = gnn_calloc(w->n_chunks, sizeof *chunks);
    if (!chunks) return gnn_no_memory(err, w->path);
    MDB_txn *txn;
    int code = mdb_txn_begin(w->env, NULL, MDB_RDONLY, &txn);
    if (!code) {
        code = list_chunks(w, txn, chunks);
        mdb_txn_abort(txn);
    }
    gnn_status rc =
        code ? fail_to_write(w, code, err) : gnn_seal_write(w->fd, w->path, used_bytes(w), chunks, w->n_chunks, err);
    gnn_free(chunks);
    return rc;
}

gnn_status gnn_lmdb_complete(gnn_lmdb_writer *w, const char *manifest, size_t bytes, gnn_error *err)
{
    /* Padded to have pages of its own, as gnn_lmdb_offset needs. */
    int code = put(w, GNN_MANIFEST_KEY, 0, manifest, bytes, w->page_bytes / 2);
    if (code) return fail_to_write(w, code, err);
    posix_fadvise(w->fd, 0, 0, POSIX_FADV_RANDOM);
    gnn_status rc = seal(w, err);
    if (!rc && fsync(w->fd)) rc = fail_to_write(w, errno, err);
    posix_fadvise(w->fd, 0, 0, POSIX_FADV_DONTNEED);
    return rc;
}
