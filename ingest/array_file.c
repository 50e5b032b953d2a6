/* A packed array can only be read forwards. Rows need one cursor. A (2, E) array of edges gets two, which unpack side
 * by side, so that even the largest needs no disk. An array of more columns is unpacked into a temporary file. One that
 * is not packed is read in place, and its cursor only follows to sum the CRC. */
#include "ingest/array_file.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "base/io.h"
#include "base/parallel.h"

enum { MAX_CURSORS = 2, STEP_BYTES = 64 << 10 };

typedef struct cursor {
    int64_t offset, packed_offset;
    uint32_t crc;          /* of the bytes before `offset` */
    unsigned char *packed; /* STEP_BYTES, of which z.avail_in at z.next_in are still to unpack */
    z_stream z;
    bool ended;    /* the deflate stream has */
    gnn_status rc; /* of its latest run */
    gnn_error error;
} cursor;

struct gnn_array_file {
    const char *name;
    gnn_stream_options options;
    gnn_extent extent;
    int fd, unpacked_fd; /* the latter is -1 without a temporary file */
    bool checked;
    cursor cursors[MAX_CURSORS];
    gnn_runs runs; /* being read, into `out` */
    char *out;
};

static gnn_status fail_corrupt(const gnn_array_file *f, const char *cause, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: the %s data is cut short or corrupt: %s", f->name,
                    f->extent.packing == GNN_PACKED_UTF8 ? "pickled" : "zip", cause);
}

/* Reads on, from the first byte that is not yet unpacked. */
static gnn_status refill(const gnn_array_file *f, cursor *c, gnn_error *err)
{
    int64_t from = c->packed_offset - c->z.avail_in, n = gnn_min(STEP_BYTES, f->extent.packed_bytes - from);
    c->packed_offset = from + n;
    c->z.next_in = c->packed;
    c->z.avail_in = (uInt)n;
    return gnn_read_at(f->fd, f->name, c->packed, (size_t)n, f->extent.offset + from, NULL, err);
}

/* These two fill c->z's output, unless the data ends first. */
static gnn_status unpack_deflate(const gnn_array_file *f, cursor *c, gnn_error *err)
{
    while (c->z.avail_out && !c->ended) {
        gnn_status rc = c->z.avail_in ? GNN_OK : refill(f, c, err);
        if (rc) return rc;
        int code = inflate(&c->z, Z_NO_FLUSH);
        c->ended = code == Z_STREAM_END;
        if (code == Z_MEM_ERROR) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", f->name);
        if (code != Z_OK && !c->ended) return fail_corrupt(f, c->z.msg ? c->z.msg : "it ends early", err);
    }
    return GNN_OK;
}

static gnn_status unpack_utf8(const gnn_array_file *f, cursor *c, gnn_error *err)
{
    for (z_stream *z = &c->z; z->avail_out; z->avail_out--) {
        gnn_status rc = z->avail_in < 2 ? refill(f, c, err) : GNN_OK;
        if (rc || !z->avail_in) return rc;
        const unsigned char *p = z->next_in;
        uInt length = p[0] < 0x80 ? 1 : 2;
        if (length == 2 && (z->avail_in < 2 || (p[0] & 0xfe) != 0xc2 || (p[1] & 0xc0) != 0x80))
            return fail_corrupt(f, "a character stands for no byte", err);
        *z->next_out++ = length == 1 ? p[0] : (unsigned char)(p[0] << 6 | (p[1] & 0x3f));
        z->next_in += length;
        z->avail_in -= length;
    }
    return GNN_OK;
}

/* Asks for `bytes`, of which exactly `expected` must be there. */
static gnn_status unpack(const gnn_array_file *f, cursor *c, void *out, int64_t bytes, int64_t expected, gnn_error *err)
{
    c->z.next_out = out;
    c->z.avail_out = (uInt)bytes;
    gnn_status rc = (f->extent.packing == GNN_PACKED_DEFLATE ? unpack_deflate : unpack_utf8)(f, c, err);
    c->z.next_out = NULL;
    return rc || bytes - c->z.avail_out == expected ? rc : fail_corrupt(f, "it has the wrong length", err);
}

static void pass(const gnn_array_file *f, cursor *c, const void *data, int64_t bytes)
{
    if (f->extent.has_crc && !f->checked) c->crc = (uint32_t)crc32(c->crc, data, (uInt)bytes);
    c->offset += bytes;
}

static gnn_status advance(const gnn_array_file *f, cursor *c, void *out, int64_t bytes, gnn_error *err)
{
    gnn_status rc = f->extent.packing
                        ? unpack(f, c, out, bytes, bytes, err)
                        : gnn_read_at(f->fd, f->name, out, (size_t)bytes, f->extent.offset + c->offset, NULL, err);
    if (!rc) pass(f, c, out, bytes);
    return rc;
}

static gnn_status restart(const gnn_array_file *f, cursor *c, gnn_error *err)
{
    c->offset = c->packed_offset = c->crc = c->z.avail_in = 0;
    c->ended = false;
    if (!c->packed) c->packed = gnn_calloc(STEP_BYTES, 1);
    int code = Z_OK;
    if (f->extent.packing == GNN_PACKED_DEFLATE)
        code = c->z.state ? inflateReset(&c->z) : inflateInit2(&c->z, -MAX_WBITS);
    return c->packed && code == Z_OK ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "%s: out of memory", f->name);
}

/* Copies what it passes to the temporary file, if there is one. */
static gnn_status move_to(const gnn_array_file *f, cursor *c, int64_t offset, gnn_error *err)
{
    gnn_status rc = f->extent.packing && (!c->packed || c->offset > offset) ? restart(f, c, err) : GNN_OK;
    const bool is_far = offset - c->offset > 256 * STEP_BYTES;
    char passed[STEP_BYTES];
    for (int64_t n; !rc && (n = gnn_min(STEP_BYTES, offset - c->offset));) {
        if (is_far)
            rc =
                gnn_progress(f->options.observer, f->extent.packing ? "unpacking" : "checking", c->offset, offset, err);
        if (!rc) rc = advance(f, c, passed, n, err);
        if (!rc && f->unpacked_fd >= 0)
            rc = gnn_write_at(f->unpacked_fd, "a temporary file", passed, (size_t)n, c->offset - n, err);
    }
    return rc;
}

gnn_status gnn_array_file_check(gnn_array_file *f, gnn_error *err)
{
    if (f->checked) return GNN_OK;
    cursor *c = &f->cursors[f->cursors[1].offset > f->cursors[0].offset];
    gnn_status rc = move_to(f, c, f->extent.bytes, err);
    if (!rc && f->extent.packing) rc = unpack(f, c, &(char){0}, 1, 0, err);
    if (!rc && f->extent.has_crc && c->crc != f->extent.crc) rc = fail_corrupt(f, "its CRC is wrong", err);
    f->checked = !rc;
    return rc;
}

static gnn_status unpack_whole(gnn_array_file *f, const char *scratch, gnn_error *err)
{
    assert(scratch);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/array-XXXXXX", scratch);
    f->unpacked_fd = mkostemp(path, O_CLOEXEC);
    if (f->unpacked_fd < 0 || unlink(path)) return gnn_fail_errno(err, "%s: cannot create", path);
    gnn_status rc = restart(f, f->cursors, err);
    return rc ? rc : move_to(f, f->cursors, f->extent.bytes, err);
}

static void read_run(void *context, int64_t run)
{
    gnn_array_file *f = context;
    cursor *c = &f->cursors[run];
    c->rc = advance(f, c, f->out + run * f->runs.bytes, f->runs.bytes, &c->error);
}

static gnn_status read_packed(gnn_array_file *f, gnn_runs runs, void *out, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; !rc && i < runs.count; i++) rc = move_to(f, &f->cursors[i], runs.offset + i * runs.stride, err);
    f->runs = runs;
    f->out = out;
    if (!rc) gnn_parallel_for(f->options.n_threads, runs.count, read_run, f);
    for (int64_t i = 0; !rc && i < runs.count; i++) {
        rc = f->cursors[i].rc;
        if (rc) *err = f->cursors[i].error;
    }
    return rc;
}

static gnn_status read_in_place(gnn_array_file *f, int64_t offset, int64_t bytes, char *out, gnn_error *err)
{
    if (f->extent.packing) return gnn_read_at(f->unpacked_fd, f->name, out, (size_t)bytes, offset, NULL, err);
    gnn_status rc = gnn_read_at(f->fd, f->name, out, (size_t)bytes, f->extent.offset + offset, NULL, err);
    /* Catching up over a header or a short gap saves reading everything again for the check. */
    cursor *c = f->cursors;
    if (!rc && !f->checked && offset > c->offset && offset - c->offset <= STEP_BYTES) rc = move_to(f, c, offset, err);
    int64_t seen = c->offset - offset;
    if (!rc && seen >= 0 && seen < bytes) pass(f, c, out + seen, bytes - seen);
    return rc;
}

gnn_status gnn_array_file_read(gnn_array_file *f, gnn_runs runs, const char *scratch, void *out, gnn_error *err)
{
    const bool packed = f->extent.packing && f->unpacked_fd < 0;
    if (packed && runs.count <= MAX_CURSORS) return read_packed(f, runs, out, err);
    gnn_status rc = packed ? unpack_whole(f, scratch, err) : GNN_OK;
    for (int64_t i = 0; !rc && i < runs.count; i++)
        rc = read_in_place(f, runs.offset + i * runs.stride, runs.bytes, (char *)out + i * runs.bytes, err);
    return rc;
}

gnn_status gnn_array_file_open(const gnn_array_input *in, gnn_extent extent, gnn_array_file **out, gnn_error *err)
{
    gnn_array_file *f = *out = gnn_calloc(1, sizeof *f);
    if (!f) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", in->name);
    *f = (gnn_array_file){.name = in->name, .options = in->options, .extent = extent, .unpacked_fd = -1};
    f->checked = !extent.packing && !extent.has_crc;
    f->fd = fcntl(in->fd, F_DUPFD_CLOEXEC, 0);
    return f->fd >= 0 ? GNN_OK : gnn_fail_errno(err, "%s: cannot open", in->path);
}

void gnn_array_file_close(gnn_array_file *f)
{
    if (!f) return;
    if (f->fd >= 0) close(f->fd);
    if (f->unpacked_fd >= 0) close(f->unpacked_fd);
    for (cursor *c = f->cursors; c < f->cursors + MAX_CURSORS; c++) {
        if (c->z.state) inflateEnd(&c->z);
        gnn_free(c->packed);
    }
    gnn_free(f);
}
