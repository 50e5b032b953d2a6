#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/memory.h"

gnn_status gnn_read_at(int fd, const char *path, void *out, size_t bytes, int64_t offset, size_t *got, gnn_error *err)
{
    size_t done = 0;
    while (done < bytes) {
        ssize_t n = TEMP_FAILURE_RETRY(pread(fd, (char *)out + done, bytes - done, offset + (int64_t)done));
        if (n < 0) return gnn_fail_errno(err, "%s: cannot read at byte %" PRId64, path, offset + (int64_t)done);
        if (n == 0) break;
        done += (size_t)n;
    }
    if (got) *got = done;
    else if (done < bytes)
        return gnn_fail(err, GNN_EIO, "%s: the file ends early, at byte %" PRId64, path, offset + (int64_t)done);
    return GNN_OK;
}

gnn_status gnn_write_at(int fd, const char *path, const void *data, size_t bytes, int64_t offset, gnn_error *err)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t n = TEMP_FAILURE_RETRY(pwrite(fd, (const char *)data + done, bytes - done, offset + (int64_t)done));
        if (n < 0) return gnn_fail_errno(err, "%s: cannot write", path);
        done += (size_t)n;
    }
    return GNN_OK;
}

gnn_status gnn_sync_path(const char *path, gnn_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    gnn_status rc = fd < 0 || fsync(fd) ? gnn_fail_errno(err, "%s: cannot flush to disk", path) : GNN_OK;
    if (fd >= 0) close(fd);
    return rc;
}

gnn_status gnn_make_folders(const char *path, gnn_error *err)
{
    char *prefix = gnn_format("%s/", path);
    if (!prefix) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path);
    gnn_status rc = GNN_OK;
    for (char *slash = strchr(prefix + 1, '/'); slash && !rc; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, 0777) && errno != EEXIST) rc = gnn_fail_errno(err, "%s: cannot create the folder", prefix);
        *slash = '/';
    }
    struct stat info;
    if (!rc && stat(prefix, &info)) rc = gnn_fail_errno(err, "%s: cannot create the folder", path);
    gnn_free(prefix);
    return !rc && access(path, W_OK | X_OK) ? gnn_fail_errno(err, "%s: cannot write to the folder", path) : rc;
}

static gnn_status write_new(const char *path, const void *data, size_t bytes, gnn_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0) return gnn_fail_errno(err, "%s: cannot create", path);
    gnn_status rc = gnn_write_at(fd, path, data, bytes, 0, err);
    if (!rc && fsync(fd)) rc = gnn_fail_errno(err, "%s: cannot flush to disk", path);
    close(fd);
    return rc;
}

gnn_status gnn_write_files(const char *folder, const gnn_new_file *files, int n_files, gnn_error *err)
{
    enum { WRITE, RENAME, CLEAR };
    gnn_status rc = gnn_guard_check(err);
    for (int round = WRITE; round <= CLEAR; round++)
        for (const gnn_new_file *f = files; f < files + n_files; f++) {
            char path[PATH_MAX + 1], draft[PATH_MAX + 1]; /* A name cut short is still too long to open. */
            snprintf(path, sizeof path, "%s/%s", folder, f->name);
            snprintf(draft, sizeof draft, "%s/.%s.partial", folder, f->name);
            if (round == WRITE && !rc) rc = write_new(draft, f->data, f->bytes, err);
            if (round == RENAME && !rc && rename(draft, path)) rc = gnn_fail_errno(err, "%s: cannot replace", path);
            if (round == CLEAR && rc) unlink(draft);
        }
    return rc ? rc : gnn_sync_path(folder, err);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

void gnn_remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
