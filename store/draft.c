/* Decides whether a path may be written, and puts a finished store there. A new store is a renamed folder; an old one
 * is replaced by renaming the data file alone, so nothing else in its folder is ever removed. */
#include "store/draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "store/catalog.h"

/* Makes the parent folder, and resolves links, dots and trailing slashes, so that one store has one draft. */
static gnn_status resolve(gnn_draft *d, gnn_error *err)
{
    char full[PATH_MAX], folder[PATH_MAX], name[PATH_MAX];
    if (!realpath(d->path, full) && (!*d->path || snprintf(full, sizeof full, "%s", d->path) >= PATH_MAX))
        return gnn_fail(err, GNN_EINPUT, "a store's path must have 1 to %d bytes", PATH_MAX - 1);
    memcpy(folder, full, strlen(full) + 1);
    memcpy(name, full, strlen(full) + 1);
    const char *parent = dirname(folder), *base = basename(name);
    gnn_status rc = gnn_make_folders(parent, err);
    if (rc) return rc;
    if (!realpath(parent, full)) return gnn_fail_errno(err, "%s: cannot use the folder", parent);
    d->parent = gnn_format("%s", full);
    d->target = gnn_format("%s/%s", full, base);
    d->root = gnn_format("%s/.%s.partial", full, base);
    if (!d->parent || !d->target || !d->root) return gnn_no_memory(err, d->path);
    d->lock = gnn_format("%s/lock", d->root);
    d->store = gnn_format("%s/store", d->root);
    d->scratch = gnn_format("%s/scratch", d->root);
    return d->lock && d->store && d->scratch ? GNN_OK : gnn_no_memory(err, d->path);
}

typedef struct contents {
    int n_entries; /* -1 when it is no folder that we can list */
    bool has_lmdb_lock;
} contents;

static contents list_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder) return (contents){-1, false};
    contents found = {0};
    for (const struct dirent *e; (e = readdir(folder));) {
        found.n_entries += strcmp(e->d_name, ".") != 0 && strcmp(e->d_name, "..") != 0;
        found.has_lmdb_lock |= !strcmp(e->d_name, "lock.mdb");
    }
    closedir(folder);
    return found;
}

/* A damaged store may be replaced too. We never make a lock file, so a damaged database with one is someone else's. */
static gnn_status check_is_store(const gnn_draft *d, contents found, gnn_error *err)
{
    gnn_store *old;
    gnn_status rc = gnn_store_open(d->path, &old, err);
    gnn_store_close(old);
    if (rc == GNN_OK || (rc == GNN_ECORRUPT && !found.has_lmdb_lock)) return GNN_OK;
    if (rc == GNN_ENOMEM || rc == GNN_EIO) return rc;
    return gnn_fail(err, GNN_EINPUT, "%s: already exists and is not a store, so even --force will not replace it",
                    d->path);
}

static gnn_status check_target(const gnn_draft *d, bool *replacing, gnn_error *err)
{
    struct stat target, parent;
    *replacing = false;
    if (lstat(d->target, &target)) return errno == ENOENT ? GNN_OK : gnn_fail_errno(err, "%s: cannot use", d->path);
    contents found = list_folder(d->target);
    *replacing = found.n_entries != 0;
    gnn_status rc = *replacing ? check_is_store(d, found, err) : GNN_OK;
    if (rc) return rc;
    if (*replacing && !d->force)
        return gnn_fail(err, GNN_EINPUT, "%s: already exists; use --force to replace it", d->path);
    if (*replacing && access(d->target, W_OK)) return gnn_fail_errno(err, "%s: cannot replace the store", d->path);
    if (!stat(d->parent, &parent) && parent.st_dev != target.st_dev)
        return gnn_fail(err, GNN_EINPUT, "%s: is a mount point; name a folder inside it", d->path);
    return GNN_OK;
}

/* A writer that is just leaving may remove the folder or the lock under us. That leaves d->locked false. */
static gnn_status try_to_lock(gnn_draft *d, gnn_error *err)
{
    struct stat info;
    if (mkdir(d->root, 0777) && errno != EEXIST) return gnn_fail_errno(err, "%s: cannot create the store", d->path);
    if (!lstat(d->root, &info) && !S_ISDIR(info.st_mode))
        return gnn_fail(err, GNN_EINPUT, "%s: is in the way, and is not a folder", d->root);
    int fd = open(d->lock, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    gnn_status rc = fd >= 0 || errno == ENOENT ? GNN_OK : gnn_fail_errno(err, "%s: cannot create", d->lock);
    if (rc) rmdir(d->root); /* which spares another writer's */
    if (fd < 0) return rc;
    if (flock(fd, LOCK_EX | LOCK_NB))
        rc = errno == EWOULDBLOCK ? gnn_fail(err, GNN_EIO, "%s: another process is writing this store", d->path)
                                  : gnn_fail_errno(err, "%s: cannot lock", d->lock);
    else if (fstat(fd, &info)) rc = gnn_fail_errno(err, "%s: cannot lock", d->lock);
    else d->locked = info.st_nlink > 0;
    if (d->locked) d->lock_fd = fd;
    else close(fd);
    return rc;
}

static gnn_status make_empty(const char *path, gnn_error *err)
{
    gnn_remove_tree(path);
    return mkdir(path, 0777) ? gnn_fail_errno(err, "%s: cannot create an empty folder", path) : GNN_OK;
}

gnn_status gnn_draft_begin(gnn_draft *d, const char *path, bool force, gnn_error *err)
{
    d->path = path;
    d->force = force;
    bool replacing;
    gnn_status rc = resolve(d, err);
    if (!rc) rc = check_target(d, &replacing, err);
    while (!rc && !d->locked) rc = try_to_lock(d, err);
    if (!rc) rc = make_empty(d->store, err);
    if (!rc) rc = make_empty(d->scratch, err);
    return rc;
}

static gnn_status replace_data_file(const gnn_draft *d, gnn_error *err)
{
    char *from = gnn_format("%s/" GNN_DATA_FILE, d->store), *to = gnn_format("%s/" GNN_DATA_FILE, d->target);
    gnn_status rc = from && to ? GNN_OK : gnn_no_memory(err, d->path);
    if (!rc && rename(from, to)) rc = gnn_fail_errno(err, "%s: cannot replace the store", d->path);
    gnn_free(from);
    gnn_free(to);
    return rc ? rc : gnn_sync_path(d->target, err);
}

gnn_status gnn_draft_publish(gnn_draft *d, gnn_error *err)
{
    bool replacing;
    gnn_status rc = check_target(d, &replacing, err); /* Again, as hours may have passed. */
    if (!rc && replacing) return replace_data_file(d, err);
    if (!rc) rc = gnn_sync_path(d->store, err);
    if (!rc && rename(d->store, d->target)) rc = gnn_fail_errno(err, "%s: cannot create the store", d->path);
    return rc ? rc : gnn_sync_path(d->parent, err);
}

void gnn_draft_discard(gnn_draft *d)
{
    if (d->locked) {
        gnn_remove_tree(d->store);
        gnn_remove_tree(d->scratch);
        unlink(d->lock);
        rmdir(d->root);
        close(d->lock_fd);
    }
    char *names[] = {d->target, d->parent, d->root, d->lock, d->store, d->scratch};
    for (size_t i = 0; i < GNN_COUNT_OF(names); i++) gnn_free(names[i]);
    *d = (gnn_draft){0};
}
