/* Opens a data file with LMDB just long enough to read its manifest and locate its chunks. Only tree pages and the
 * indexes of compressed chunks are read, so a large store opens quickly. */
#include "store/lmdb_file.h"

#include <inttypes.h>
#include <lmdb.h>
#include <sys/stat.h>

#include "base/io.h"
#include "store/frames.h"
#include "store/manifest.h"
#include "store/seal.h"

typedef struct view {
    const char *path;
    int64_t file_bytes, lmdb_bytes; /* the file's size, and how much of it LMDB says that it uses */
    size_t page_bytes;
    bool sealed;
    MDB_env *env;
    MDB_txn *txn;
    MDB_dbi dbi;
    MDB_val manifest;
    int64_t manifest_at;
} view;

bool gnn_same_file(int fd, int other_fd)
{
    struct stat a, b;
    return !fstat(fd, &a) && !fstat(other_fd, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static gnn_status explain(const view *v, int code, gnn_error *err)
{
    if (code > 0) return gnn_fail(err, GNN_EIO, "%s: cannot open the store: %s", v->path, mdb_strerror(code));
    if (v->sealed)
        return gnn_fail(err, GNN_EINPUT, "%s: the store was written with an LMDB that %s cannot read; ingest it again",
                        v->path, mdb_version(NULL, NULL, NULL));
    return gnn_fail(err, GNN_EINPUT, "%s: not a store: %s is not an LMDB file, or is damaged", v->path, GNN_DATA_FILE);
}

static gnn_status fail_at_end(const view *v, gnn_error *err)
{
    return gnn_damaged(err, v->path, "the end of %s is truncated or altered", GNN_DATA_FILE);
}

/* An LMDB file that ends inside a page has lost its seal, so LMDB must not see it. Other files it rejects safely. */
static gnn_status check_unsealed(const view *v, int fd, gnn_error *err)
{
    const uint32_t magic = 0xBEEFC0DE; /* follows the first page's header, whose size depends on the version */
    char start[32];
    if (v->sealed || v->file_bytes % GNN_BLOCK_BYTES == 0) return GNN_OK;
    gnn_status rc = gnn_read_at(fd, v->path, start, sizeof start, 0, NULL, err);
    return !rc && memmem(start, sizeof start, &magic, sizeof magic) ? fail_at_end(v, err) : rc;
}

static gnn_status open_environment(view *v, int fd, gnn_error *err)
{
    if (v->file_bytes < 2 * (int64_t)GNN_BLOCK_BYTES)
        return gnn_fail(err, GNN_EINPUT, "%s: not a store, or a truncated one: %s has only %" PRId64 " bytes", v->path,
                        GNN_DATA_FILE, v->file_bytes);
    gnn_status rc = check_unsealed(v, fd, err);
    if (rc) return rc;
    int lmdb_fd = -1, code = mdb_env_create(&v->env);
    if (!code) code = mdb_env_set_mapsize(v->env, (size_t)v->file_bytes);
    /* Nothing ever writes to a published file, so no lock is needed, and the folder may be read-only. */
    if (!code) code = mdb_env_open(v->env, v->path, MDB_RDONLY | MDB_NOLOCK | MDB_NORDAHEAD, 0);
    if (!code) code = mdb_env_get_fd(v->env, &lmdb_fd);
    if (code) return explain(v, code, err);
    if (!gnn_same_file(fd, lmdb_fd))
        return gnn_fail(err, GNN_EIO, "%s: the store was replaced while it was being opened; try again", v->path);

    MDB_envinfo info;
    MDB_stat stats;
    mdb_env_info(v->env, &info);
    mdb_env_stat(v->env, &stats);
    v->page_bytes = stats.ms_psize;
    v->lmdb_bytes = (int64_t)((info.me_last_pgno + 1) * v->page_bytes);
    if (v->lmdb_bytes > v->file_bytes)
        return gnn_damaged(err, v->path, "%s is truncated, to %" PRId64 " of %" PRId64 " bytes", GNN_DATA_FILE,
                           v->file_bytes, v->lmdb_bytes);
    return GNN_OK;
}

static int get(const view *v, const char *name, MDB_val *value)
{
    MDB_val key = {strlen(name), (void *)name};
    return mdb_get(v->txn, v->dbi, &key, value);
}

static bool is_inside(const view *v, int64_t offset, size_t bytes)
{
    return offset >= 0 && offset <= v->lmdb_bytes && bytes <= (size_t)(v->lmdb_bytes - offset);
}

static gnn_status find_manifest(view *v, gnn_error *err)
{
    int code = mdb_txn_begin(v->env, NULL, MDB_RDONLY, &v->txn);
    if (!code) code = mdb_dbi_open(v->txn, NULL, 0, &v->dbi);
    if (!code) code = get(v, GNN_MANIFEST_KEY, &v->manifest);
    if (code == MDB_NOTFOUND)
        return gnn_fail(err, GNN_EINPUT, "%s: not a store: an LMDB database of another program, or an unfinished one",
                        v->path);
    if (code) return explain(v, code, err);
    if (!v->sealed && v->file_bytes != v->lmdb_bytes) return fail_at_end(v, err);
    v->manifest_at = gnn_lmdb_offset(v->manifest.mv_data, v->page_bytes);
    if (!is_inside(v, v->manifest_at, v->manifest.mv_size))
        return gnn_damaged(err, v->path, "the manifest lies outside the file");
    return GNN_OK;
}

/* A chunk's rows, or its frames and their index, are the last bytes of its value. */
static gnn_status locate_chunk(const view *v, int fd, gnn_array *a, int64_t i, gnn_error *err)
{
    gnn_chunk *chunk = &a->chunks[i];
    gnn_key_text key = gnn_chunk_key(a, i);
    size_t bytes = chunk->compressed ? gnn_index_bytes(gnn_frames_in(a, gnn_chunk_rows(a, i))) : gnn_chunk_bytes(a, i);
    MDB_val value;
    if (get(v, key.text, &value) || value.mv_size < bytes)
        return gnn_damaged(err, v->path, "chunk %s is missing or short", key.text);
    int64_t offset = v->manifest_at + ((char *)value.mv_data - (char *)v->manifest.mv_data);
    chunk->offset = offset + (int64_t)(value.mv_size - bytes);
    if (!is_inside(v, offset, value.mv_size) || (!chunk->compressed && chunk->offset % sizeof(int64_t)))
        return gnn_damaged(err, v->path, "chunk %s is misplaced", key.text);
    if (!chunk->compressed) return GNN_OK;
    return gnn_frames_locate(fd, v->path, a, i, offset, offset + (int64_t)value.mv_size, err);
}

gnn_status gnn_lmdb_read(int fd, const char *path, int64_t file_bytes, gnn_catalog *c, uint64_t *fingerprint,
                         gnn_error *err)
{
    view v = {.path = path, .file_bytes = file_bytes};
    gnn_status rc = gnn_seal_check(fd, path, file_bytes, &v.sealed, err);
    if (!rc) rc = open_environment(&v, fd, err);
    if (!rc) rc = find_manifest(&v, err);
    if (!rc) rc = gnn_manifest_decode(v.manifest.mv_data, v.manifest.mv_size, path, c, fingerprint, err);
    for (int i = 0; i < c->n_arrays && !rc; i++)
        for (int64_t chunk = 0; chunk < c->arrays[i].n_chunks && !rc; chunk++)
            rc = locate_chunk(&v, fd, &c->arrays[i], chunk, err);
    if (v.txn) mdb_txn_abort(v.txn);
    if (v.env) mdb_env_close(v.env);
    return rc;
}
