/* Chooses a reader's engine, and turns a range of the file into one aligned read that either arrives whole or fails. */
#include "store/open_reader.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"

static gnn_status open_queue(gnn_reader *r, const gnn_observer *observer, gnn_error *err)
{
    const gnn_store *s = r->store;
    r->fd = s->direct_fd < 0 ? s->fd : s->direct_fd;
    if (r->engine == GNN_IO_AUTO || r->engine == GNN_IO_URING) {
        int code = gnn_queue_open_uring(r->fd, &r->queue);
        if (code && r->engine == GNN_IO_URING)
            return gnn_fail(err, GNN_EIO, "io_uring is not available (%s); use --io auto or pread", strerror(code));
        if (code) gnn_note(observer, "io_uring is not available (%s); reading with pread threads", strerror(code));
        r->engine = code ? GNN_IO_PREAD : GNN_IO_URING;
    }
    if (r->engine != GNN_IO_URING && gnn_queue_open_pread(&r->queue)) return gnn_no_memory(err, s->path);
    if (s->direct_fd < 0)
        gnn_note(observer, "%s: O_DIRECT is not available (%s); reading through the page cache", s->path,
                 strerror(s->direct_errno));
    return gnn_buffer_alloc(&r->staging, GNN_STAGING_BYTES, 1, err);
}

static bool has_compressed_rows(const gnn_catalog *c)
{
    for (int i = 0; i < c->n_arrays; i++)
        if (c->arrays[i].compressed) return true;
    return false;
}

static gnn_status open_decoder(gnn_reader *r, gnn_error *err)
{
    r->decoder = ZSTD_createDCtx();
    return r->decoder ? gnn_buffer_alloc(&r->frame, GNN_FRAME_BYTES, 1, err) : gnn_no_memory(err, r->store->path);
}

gnn_status gnn_reader_open(const gnn_store *s, gnn_engine engine, const gnn_observer *observer, gnn_reader **out,
                           gnn_error *err)
{
    *out = NULL;
    gnn_reader *r = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_no_memory(err, s->path);
    r->store = s;
    r->engine = engine;
    r->max_gap_bytes = GNN_BLOCK_BYTES;
    bool decodes = has_compressed_rows(&s->catalog);
    gnn_status rc = engine == GNN_IO_MMAP && !decodes ? GNN_OK : open_queue(r, observer, err);
    if (!rc && decodes) rc = open_decoder(r, err);
    if (rc) gnn_reader_close(r);
    else *out = r;
    return rc;
}

void gnn_reader_close(gnn_reader *r)
{
    if (!r) return;
    if (r->queue) r->queue->close(r->queue);
    gnn_buffer_free(&r->staging);
    ZSTD_freeDCtx(r->decoder);
    gnn_buffer_free(&r->frame);
    gnn_free(r);
}

void gnn_reader_cancel(gnn_reader *r)
{
    if (r) r->cancelled = true;
}

gnn_engine gnn_reader_engine(const gnn_reader *r)
{
    return r->engine;
}

bool gnn_reader_maps(const gnn_reader *r, const gnn_array *a)
{
    return r->engine == GNN_IO_MMAP && !a->compressed;
}

gnn_read_counts gnn_reader_counts(const gnn_reader *r)
{
    return r->counts;
}

gnn_status gnn_check_rows(const gnn_reader *r, const gnn_array *a, int64_t first, int64_t n, gnn_error *err)
{
    int64_t n_rows = a->spec.n_rows;
    if (first >= 0 && n >= 0 && n <= n_rows - first) return GNN_OK;
    return gnn_fail(err, GNN_ERANGE, "%s: %s has %" PRId64 " rows, and no row %" PRId64, r->store->path,
                    gnn_array_key(a).text, n_rows, first < 0 ? first : gnn_max(first, n_rows));
}

void gnn_read_start(gnn_reader *r, gnn_read *read, int64_t begin, int64_t end)
{
    int64_t mask = (int64_t)r->store->alignment - 1;
    read->fd = r->fd;
    read->offset = begin & ~mask;
    read->bytes = (size_t)(((end + mask) & ~mask) - read->offset);
    r->counts.n_reads++;
    r->counts.read_bytes += (int64_t)read->bytes;
    r->queue->submit(r->queue, read);
}

gnn_status gnn_read_finish(gnn_reader *r, gnn_read *read, gnn_status rc, gnn_error *err)
{
    const gnn_store *s = r->store;
    r->queue->wait(r->queue, read);
    /* Without O_DIRECT, because the rest of a short read need not be aligned. */
    if (!rc && !read->whole) rc = gnn_read_at(s->fd, s->path, read->data, read->bytes, read->offset, NULL, err);
    if (s->direct_fd < 0 || !read->whole) posix_fadvise(s->fd, read->offset, (off_t)read->bytes, POSIX_FADV_DONTNEED);
    return rc;
}
