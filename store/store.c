/* Opens a store's data file for each way of reading it, and answers questions about its schema. */
#include "store/open_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/random.h"
#include "store/lmdb_file.h"

static gnn_status explain_missing(const char *path, gnn_error *err)
{
    struct stat info;
    if (stat(path, &info)) return gnn_fail_errno(err, "%s: cannot open the store", path);
    return gnn_fail(err, GNN_EINPUT, "%s: not a store, which is a folder with a %s that gnn-ingest wrote", path,
                    GNN_DATA_FILE);
}

static gnn_status open_file(gnn_store *s, const char *file, gnn_error *err)
{
    struct stat info;
    int found = stat(file, &info);
    if (found ? errno == ENOENT || errno == ENOTDIR : !S_ISREG(info.st_mode)) return explain_missing(s->path, err);
    s->fd = open(file, O_RDONLY | O_CLOEXEC);
    if (s->fd < 0 || fstat(s->fd, &info)) return gnn_fail_errno(err, "%s: cannot open the store", s->path);
    s->file_bytes = info.st_size;
    posix_fadvise(s->fd, 0, 0, POSIX_FADV_RANDOM);
    return GNN_OK;
}

static size_t direct_alignment(int fd)
{
#ifdef STATX_DIOALIGN /* since Linux 6.1 */
    struct statx info;
    if (!statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &info) && info.stx_mask & STATX_DIOALIGN) {
        size_t alignment = (size_t)gnn_max(info.stx_dio_offset_align, info.stx_dio_mem_align);
        if (alignment && alignment < GNN_BLOCK_BYTES) return alignment;
    }
#endif
    (void)fd;
    return GNN_BLOCK_BYTES;
}

/* Some file systems refuse O_DIRECT at the open, and others only at the first read. */
static void open_direct(gnn_store *s, const char *file)
{
    _Alignas(GNN_BLOCK_BYTES) char block[GNN_BLOCK_BYTES];
    int fd = open(file, O_RDONLY | O_DIRECT | O_CLOEXEC);
    size_t alignment = direct_alignment(s->fd);
    if (fd >= 0 && !gnn_same_file(fd, s->fd)) errno = ESTALE;
    else if (fd >= 0 && TEMP_FAILURE_RETRY(pread(fd, block, alignment, 0)) > 0) s->direct_fd = fd;
    s->direct_errno = errno;
    s->alignment = s->direct_fd < 0 ? GNN_BLOCK_BYTES : alignment;
    if (fd >= 0 && s->direct_fd < 0) close(fd);
}

static gnn_status map_file(gnn_store *s, gnn_error *err)
{
    void *map = mmap(NULL, (size_t)s->file_bytes, PROT_READ, MAP_SHARED, s->fd, 0);
    if (map == MAP_FAILED) return gnn_fail_errno(err, "%s: cannot map the store", s->path);
    madvise(map, (size_t)s->file_bytes, MADV_RANDOM); /* Else each cold row would read a hundred times its size. */
    s->map = map;
    return GNN_OK;
}

gnn_status gnn_store_open(const char *path, gnn_store **out, gnn_error *err)
{
    *out = NULL;
    gnn_store *s = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_no_memory(err, path);
    s->fd = s->direct_fd = -1;
    s->path = gnn_format("%s", path);
    char *file = gnn_format("%s/" GNN_DATA_FILE, path);
    if (!s->path || !file) return gnn_free(file), gnn_store_close(s), gnn_no_memory(err, path);

    gnn_guard_begin();
    gnn_status rc = open_file(s, file, err);
    if (!rc) rc = gnn_lmdb_read(s->fd, path, s->file_bytes, &s->catalog, &s->fingerprint, err);
    rc = gnn_guard_end(rc, err);
    if (!rc) rc = map_file(s, err);
    if (!rc) open_direct(s, file);
    gnn_free(file);
    if (rc) gnn_store_close(s);
    else *out = s;
    return rc;
}

void gnn_store_close(gnn_store *s)
{
    if (!s) return;
    if (s->map) munmap((void *)s->map, (size_t)s->file_bytes);
    if (s->fd >= 0) close(s->fd);
    if (s->direct_fd >= 0) close(s->direct_fd);
    gnn_catalog_free(&s->catalog);
    gnn_free(s->path);
    gnn_free(s);
}

const char *gnn_store_path(const gnn_store *s)
{
    return s->path;
}

uint64_t gnn_store_fingerprint(const gnn_store *s)
{
    return s->fingerprint;
}

uint64_t gnn_store_nodes_fingerprint(const gnn_store *s)
{
    static const char *const names[] = {GNN_IDS, GNN_ID_TEXT, GNN_ID_ENDS};
    uint64_t hash = 0;
    for (int type = 0; type < s->catalog.n_types; type++)
        for (size_t k = 0; k < GNN_COUNT_OF(names); k++) {
            const gnn_array *a = gnn_store_array(s, GNN_OF_TYPE, type, names[k]);
            hash = gnn_key_fold(hash, a ? (uint64_t)a->spec.n_rows : 0);
            for (int64_t i = 0; a && i < a->n_chunks; i++) hash = gnn_key_fold(hash, a->chunks[i].checksum);
        }
    return hash;
}

int gnn_store_n_types(const gnn_store *s)
{
    return s->catalog.n_types;
}

int gnn_store_n_relations(const gnn_store *s)
{
    return s->catalog.n_relations;
}

const gnn_node_type *gnn_store_type(const gnn_store *s, int type)
{
    return &s->catalog.types[type];
}

const gnn_relation *gnn_store_relation(const gnn_store *s, int relation)
{
    return &s->catalog.relations[relation];
}

const gnn_array *gnn_store_array(const gnn_store *s, gnn_owner_kind kind, int owner, const char *name)
{
    return gnn_catalog_find(&s->catalog, kind, owner, name);
}

const gnn_array *gnn_store_edge_table(const gnn_store *s, int relation, const char *name)
{
    const gnn_relation *r = gnn_store_relation(s, relation);
    return gnn_store_array(s, GNN_OF_RELATION, r->is_reverse ? r->reverse_of : relation, name);
}

const gnn_array_spec *gnn_array_describe(const gnn_array *a)
{
    return &a->spec;
}

size_t gnn_array_row_bytes(const gnn_array *a)
{
    return a->row_bytes;
}
