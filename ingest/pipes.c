#include "ingest/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 64 << 10, DRY_RUN_BYTES = 16 << 20, PATIENCE_MS = 100 };

static bool is_stdin(const char *name)
{
    return !strcmp(name, "-");
}

bool gnn_is_pipe(const char *name)
{
    struct stat info;
    return is_stdin(name) || (!stat(name, &info) && S_ISFIFO(info.st_mode));
}

/* Waits in short steps, so that Ctrl-C works while the writer is silent. */
static gnn_status drain(const gnn_scratch *scratch, int fd, const char *name, gnn_pipe_copy *copy, gnn_error *err)
{
    char piece[PIECE_BYTES];
    for (int64_t reported = 0;;) {
        int ready = poll(&(struct pollfd){fd, .events = POLLIN}, 1, PATIENCE_MS);
        ssize_t n = ready > 0 ? read(fd, piece, sizeof piece) : -1;
        if (!n) return gnn_spill_settle(copy->spill, err);
        if (n < 0 && ready && errno != EINTR && errno != EAGAIN) return gnn_fail_errno(err, "%s: cannot read", name);
        copy->partial = scratch->dry_run && copy->bytes + n > DRY_RUN_BYTES;
        if (copy->partial) return GNN_OK;
        gnn_status rc = n > 0 ? gnn_spill_write(copy->spill, copy->bytes, piece, (size_t)n, err) : GNN_OK;
        copy->bytes += gnn_max(n, 0);
        if (!rc && (n < PIECE_BYTES / 64 || copy->bytes - reported >= (int64_t)GNN_MIB))
            rc = gnn_progress(scratch->job->observer, "reading a pipe", reported = copy->bytes, 0, err);
        if (rc) return rc;
    }
}

static gnn_status fill(gnn_scratch *scratch, const char *name, gnn_pipe_copy *copy, gnn_error *err)
{
    if (is_stdin(name) && isatty(STDIN_FILENO))
        return gnn_fail(err, GNN_EUSAGE, "- stands for standard input, but nothing is piped in");
    gnn_status rc = GNN_OK;
    if (scratch->dry_run) scratch->job->scratch = "";
    else rc = gnn_job_open(scratch->job, scratch->store, scratch->force, err);
    if (!rc) rc = gnn_spill_create(scratch->job, scratch->dry_run ? DRY_RUN_BYTES : 0, &copy->spill, err);
    if (rc) return rc;
    int fd = is_stdin(name) ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return gnn_fail_errno(err, "%s: cannot open", name);
    rc = drain(scratch, fd, name, copy, err);
    close(fd);
    return rc;
}

gnn_status gnn_pipe_keep(gnn_scratch *scratch, const char *name, const gnn_pipe_copy **out, gnn_error *err)
{
    struct stat info;
    if (is_stdin(name) ? fstat(STDIN_FILENO, &info) : stat(name, &info))
        return gnn_fail_errno(err, "%s: cannot open", name);
    for (*out = scratch->copies; *out; *out = (*out)->next)
        if ((*out)->device == info.st_dev && (*out)->inode == info.st_ino) return GNN_OK;
    gnn_pipe_copy *copy = gnn_calloc(1, sizeof *copy);
    if (!copy) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    *copy = (gnn_pipe_copy){.device = info.st_dev, .inode = info.st_ino, .next = scratch->copies};
    *out = scratch->copies = copy;
    return fill(scratch, name, copy, err);
}

void gnn_scratch_free(gnn_scratch *scratch)
{
    for (gnn_pipe_copy *copy; (copy = scratch->copies);) {
        scratch->copies = copy->next;
        gnn_spill_destroy(copy->spill);
        gnn_free(copy);
    }
}
