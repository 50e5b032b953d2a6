#include "ingest/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"

enum { STEP_BYTES = 1 << 20, PAGE_BYTES = 4096, RELEASES_PER_STRETCH = 8 };

struct gnn_spill {
    gnn_job *job;
    gnn_spill *next;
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
    *s = (gnn_spill){.job = job, .next = job->spills, .resident_bytes = (int64_t)resident_bytes, .fd = -1};
    job->spills = s;
    s->path = gnn_format("%s/spill-XXXXXX", job->scratch);
    return s->path ? gnn_buffer_alloc(&s->memory, resident_bytes, 1, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
}

void gnn_spill_destroy(gnn_spill *s)
{
    if (!s) return;
    gnn_spill **link = &s->job->spills;
    while (*link != s) link = &(*link)->next;
    *link = s->next;
    if (s->fd >= 0) close(s->fd);
    gnn_buffer_free(&s->memory);
    gnn_free(s->path);
    gnn_free(s);
}

int64_t gnn_spills_disk_bytes(const gnn_spill *first)
{
    int64_t bytes = 0;
    struct stat info;
    for (const gnn_spill *s = first; s; s = s->next)
        if (s->fd >= 0 && !fstat(s->fd, &info)) bytes += info.st_blocks * S_BLKSIZE;
    return bytes;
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
        posix_fadvise(s->fd, 0, 0, POSIX_FADV_RANDOM); /* The kernel's own read-ahead knows no budget. */
    }
    s->job->spilled_bytes += (int64_t)bytes;
    for (size_t done = 0, n; done < bytes; done += n) {
        n = (size_t)gnn_min((int64_t)(bytes - done), (int64_t)(GNN_SPILL_BYTES / 2 - s->dirty_bytes));
        gnn_status rc = gnn_write_at(s->fd, s->path, data + done, n, offset + (int64_t)done, err);
        if (rc) return rc;
        s->dirty_bytes += gnn_round_up(n, PAGE_BYTES);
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

static void fetch_ahead(const gnn_spill *s, gnn_stretch *r)
{
    int64_t step = gnn_max(gnn_min(r->ahead_bytes / 2, STEP_BYTES), PAGE_BYTES);
    r->fetched = gnn_max(r->fetched, r->offset);
    for (; r->fetched < r->end && r->fetched + step <= r->offset + r->ahead_bytes; r->fetched += step)
        posix_fadvise(s->fd, r->fetched, gnn_min(step, r->end - r->fetched), POSIX_FADV_WILLNEED);
}

/* A hole can take milliseconds, whatever its size. Where holes are not supported, the space comes back when the spill
 * is destroyed. */
static void release_behind(const gnn_spill *s, gnn_stretch *r, int64_t read_from)
{
    if (!r->release_bytes) {
        r->released = (int64_t)gnn_round_up((size_t)read_from, PAGE_BYTES);
        r->release_bytes = gnn_max((r->end - read_from) / RELEASES_PER_STRETCH, STEP_BYTES);
    }
    int64_t bytes = r->offset / PAGE_BYTES * PAGE_BYTES - r->released;
    if (bytes < (r->offset < r->end ? r->release_bytes : 1)) return;
    fallocate(s->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, r->released, bytes);
    r->released += bytes;
}

gnn_status gnn_spill_read(gnn_spill *s, gnn_stretch *from, void *out, size_t bytes, gnn_error *err)
{
    int64_t offset = from->offset;
    size_t n = resident_part(s, offset, bytes);
    if (n) memcpy(out, (char *)s->memory.data + offset, n);
    from->offset += (int64_t)bytes;
    if (n == bytes) return GNN_OK;
    gnn_status rc = gnn_read_at(s->fd, s->path, (char *)out + n, bytes - n, offset + (int64_t)n, NULL, err);
    if (!rc) fetch_ahead(s, from);
    if (!rc && from->last_use) release_behind(s, from, offset);
    return rc;
}

gnn_status gnn_spill_settle(gnn_spill *s, gnn_error *err)
{
    s->dirty_bytes = 0;
    unsigned flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    if (s->fd < 0 || !sync_file_range(s->fd, 0, 0, flags) || errno == ENOSYS) return GNN_OK;
    return gnn_fail_errno(err, "%s: cannot write", s->path);
}

gnn_status gnn_appender_open(gnn_appender *a, gnn_spill *s, int64_t offset, size_t capacity, gnn_error *err)
{
    *a = (gnn_appender){s, offset, gnn_realloc(NULL, capacity, 1), 0, capacity};
    return a->buffer ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
}

static gnn_status flush(gnn_appender *a, gnn_error *err)
{
    gnn_status rc = a->used ? gnn_spill_write(a->spill, a->offset, a->buffer, a->used, err) : GNN_OK;
    a->offset += (int64_t)a->used;
    a->used = 0;
    return rc;
}

gnn_status gnn_append(gnn_appender *a, const void *data, size_t bytes, gnn_error *err)
{
    gnn_status rc = a->used + bytes > a->capacity ? flush(a, err) : GNN_OK;
    memcpy(a->buffer + a->used, data, bytes);
    a->used += bytes;
    return rc;
}

gnn_status gnn_appender_close(gnn_appender *a, gnn_status rc, gnn_error *err)
{
    if (!rc) rc = flush(a, err);
    gnn_free(a->buffer);
    a->buffer = NULL;
    return rc;
}
