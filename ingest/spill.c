#include "ingest/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"

struct gnn_spill {
    gnn_job *job;
    gnn_buffer memory;
    int64_t resident_bytes;
    char *path;
    int fd;
    size_t dirty_bytes;
};

gnn_status gnn_spill_create(gnn_job *job, size_t resident_bytes, gnn_spill **out, gnn_error *err)
{
    gnn_spill *s = *out = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *s = (gnn_spill){.job = job, .resident_bytes = (int64_t)resident_bytes, .fd = -1};
    s->path = gnn_format("%s/spill-XXXXXX", job->scratch);
    return s->path ? gnn_buffer_alloc(&s->memory, resident_bytes, 1, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
}

void gnn_spill_destroy(gnn_spill *s)
{
    if (!s) return;
    if (s->fd >= 0) close(s->fd);
    gnn_buffer_free(&s->memory);
    gnn_free(s->path);
    gnn_free(s);
}

static size_t resident_part(const gnn_spill *s, int64_t offset, size_t bytes)
{
    return (size_t)gnn_max(0, gnn_min((int64_t)bytes, s->resident_bytes - offset));
}

/* A memory cap counts dirty pages and cannot reclaim them, so one batch of them is written while the next fills. */
static gnn_status write_file(gnn_spill *s, int64_t offset, const char *data, size_t bytes, gnn_error *err)
{
    if (s->fd < 0) {
        s->fd = mkostemp(s->path, O_CLOEXEC);
        if (s->fd < 0 || unlink(s->path)) return gnn_fail_errno(err, "%s: cannot create", s->path);
    }
    s->job->spilled_bytes += (int64_t)bytes;
    for (size_t done = 0, n; done < bytes; done += n) {
        n = (size_t)gnn_min((int64_t)(bytes - done), (int64_t)(GNN_SPILL_BYTES / 2 - s->dirty_bytes));
        gnn_status rc = gnn_write_at(s->fd, s->path, data + done, n, offset + (int64_t)done, err);
        if (rc) return rc;
        s->dirty_bytes += gnn_round_up(n, 4 * GNN_KIB);
        if (s->dirty_bytes < GNN_SPILL_BYTES / 2) continue;
        s->dirty_bytes = 0;
        if (sync_file_range(s->fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) && errno != ENOSYS)
            return gnn_fail_errno(err, "%s: cannot write", s->path);
    }
    return GNN_OK;
}

gnn_status gnn_spill_write(gnn_spill *s, int64_t offset, const void *data, size_t bytes, gnn_error *err)
{
    size_t n = resident_part(s, offset, bytes);
    if (n) memcpy((char *)s->memory.data + offset, data, n);
    return n == bytes ? GNN_OK : write_file(s, offset + (int64_t)n, (const char *)data + n, bytes - n, err);
}

gnn_status gnn_spill_read(gnn_spill *s, int64_t offset, void *out, size_t bytes, gnn_error *err)
{
    size_t n = resident_part(s, offset, bytes);
    if (n) memcpy(out, (char *)s->memory.data + offset, n);
    return gnn_read_at(s->fd, s->path, (char *)out + n, bytes - n, offset + (int64_t)n, NULL, err);
}

gnn_status gnn_spill_take(gnn_spill *s, int64_t offset, void *out, size_t bytes, gnn_error *err)
{
    gnn_status rc = gnn_spill_read(s, offset, out, bytes, err);
    /* Where holes are not supported, the space comes back when the spill is destroyed. */
    if (!rc && s->fd >= 0) fallocate(s->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, (int64_t)bytes);
    return rc;
}
