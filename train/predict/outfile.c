#include "train/predict/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/io.h"

#define FLUSH_BYTES ((int64_t)(4 * GNN_MIB))

static gnn_status check_name(const gnn_outfile *f, gnn_error *err)
{
    struct stat info;
    if (lstat(f->path, &info)) return errno == ENOENT ? GNN_OK : gnn_fail_errno(err, "%s: cannot create", f->path);
    if (!S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode))
        return gnn_fail(err, GNN_EINPUT, "%s: exists, and is not a plain file", f->path);
    return f->may_replace ? GNN_OK : gnn_fail(err, GNN_EINPUT, "%s: exists; add --force to replace it", f->path);
}

gnn_status gnn_outfile_open(gnn_outfile *f, const char *path, bool may_replace, gnn_error *err)
{
    static _Atomic int n_drafts;
    const char *slash = strrchr(path, '/');
    *f = (gnn_outfile){.path = gnn_format("%s", path), .may_replace = may_replace};
    f->folder = slash ? gnn_format("%.*s", (int)gnn_max(1, slash - path), path) : gnn_format(".");
    f->draft = f->folder ? gnn_format("%s/.gnn-predict-%d-%d.partial", f->folder, getpid(), n_drafts++) : NULL;
    if (!f->path || !f->draft) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_status rc = check_name(f, err);
    if (!rc) rc = gnn_make_folders(f->folder, err);
    if (rc) return rc;
    f->fd = access("/proc/self/fd", F_OK) ? -1 : open(f->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (f->fd < 0) f->has_draft = (f->fd = open(f->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) >= 0;
    f->is_open = f->fd >= 0;
    return f->is_open ? GNN_OK : gnn_fail_errno(err, "%s: cannot create", path);
}

/* A memory cap counts dirty pages, and cannot reclaim them. */
static gnn_status limit_cache(gnn_outfile *f, gnn_error *err)
{
    if (sync_file_range(f->fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) && errno != ENOSYS)
        return gnn_fail_errno(err, "%s: cannot write", f->path);
    posix_fadvise(f->fd, 0, f->flushed_bytes, POSIX_FADV_DONTNEED);
    f->flushed_bytes = f->bytes;
    return GNN_OK;
}

gnn_status gnn_outfile_write(gnn_outfile *f, const void *data, size_t bytes, gnn_error *err)
{
    gnn_status rc = gnn_write_at(f->fd, f->path, data, bytes, f->bytes, err);
    f->bytes += (int64_t)bytes;
    return rc || f->bytes < f->flushed_bytes + FLUSH_BYTES ? rc : limit_cache(f, err);
}

static gnn_status name_draft(gnn_outfile *f, gnn_error *err)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", f->fd);
    if (!f->has_draft && linkat(AT_FDCWD, self, AT_FDCWD, f->draft, AT_SYMLINK_FOLLOW))
        return gnn_fail_errno(err, "%s: cannot create", f->path);
    f->has_draft = true;
    return check_name(f, err); /* Much time may have passed. */
}

gnn_status gnn_outfiles_publish(gnn_outfile *files, int n_files, gnn_error *err)
{
    gnn_status rc = gnn_guard_check(err);
    for (int k = 0; k < n_files && !rc; k++)
        if (fsync(files[k].fd)) rc = gnn_fail_errno(err, "%s: cannot flush to disk", files[k].path);
    for (int k = 0; k < n_files && !rc; k++) rc = name_draft(&files[k], err);
    if (!rc && n_files > 1 && unlink(files->path) && errno != ENOENT)
        rc = gnn_fail_errno(err, "%s: cannot replace", files->path);
    for (int k = n_files - 1; k >= 0 && !rc; k--) {
        if (rename(files[k].draft, files[k].path)) rc = gnn_fail_errno(err, "%s: cannot replace", files[k].path);
        else files[k].has_draft = false;
        for (int placed = k + 1; rc && placed < n_files; placed++) unlink(files[placed].path);
    }
    return rc ? rc : gnn_sync_path(files->folder, err);
}

void gnn_outfile_close(gnn_outfile *f)
{
    if (f->is_open) close(f->fd);
    if (f->has_draft) unlink(f->draft);
    gnn_free(f->path);
    gnn_free(f->folder);
    gnn_free(f->draft);
}
