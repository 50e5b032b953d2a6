/* A packed array can only be read forwards. Rows need one cursor. A (2, E) array of edges gets two, which unpack side
 * by side, so that even the largest needs no disk. An array of more columns is unpacked into a temporary file. */
#include "ingest/array_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "base/parallel.h"
#include "ingest/input.h"

enum { MAX_CURSORS = 2, STEP_BYTES = 64 << 10 };

typedef struct cursor {
    gnn_input *input;
    int64_t offset;
    gnn_status rc; /* of its latest run */
    gnn_error error;
} cursor;

struct gnn_array_file {
    const char *name;
    gnn_stream_options options;
    int64_t bytes;
    int fd; /* -1 while the array is packed */
    cursor cursors[MAX_CURSORS];
    gnn_runs runs; /* being read, into `out` */
    char *out;
};

static gnn_status advance(const gnn_array_file *f, cursor *c, void *out, int64_t bytes, gnn_error *err)
{
    size_t got = 0, extra = 0;
    gnn_status rc = bytes ? gnn_input_read(c->input, out, (size_t)bytes, &got, err) : GNN_OK;
    c->offset += (int64_t)got;
    if (!rc && got && c->offset == f->bytes) rc = gnn_input_read(c->input, &(char){0}, 1, &extra, err);
    if (rc || (got == (size_t)bytes && !extra)) return rc;
    return gnn_fail(err, GNN_EINPUT, "%s: the zip data is cut short or corrupt: it has the wrong length", f->name);
}

/* Copies what it passes to f->fd, if that is open. */
static gnn_status move_to(const gnn_array_file *f, cursor *c, int64_t offset, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    if (!c->input || c->offset > offset) {
        gnn_input_close(c->input);
        c->offset = 0;
        rc = gnn_input_open(f->name, &c->input, err);
    }
    char passed[STEP_BYTES];
    for (int64_t n; !rc && (n = gnn_min(STEP_BYTES, offset - c->offset));) {
        if (offset > STEP_BYTES) rc = gnn_progress(f->options.observer, "unpacking", c->offset, offset, err);
        if (!rc) rc = advance(f, c, passed, n, err);
        if (!rc && f->fd >= 0) rc = gnn_write_at(f->fd, "a temporary file", passed, (size_t)n, c->offset - n, err);
    }
    return rc;
}

static gnn_status unpack(gnn_array_file *f, const char *scratch, gnn_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/array-XXXXXX", scratch);
    f->fd = mkostemp(path, O_CLOEXEC);
    if (f->fd < 0 || unlink(path)) return gnn_fail_errno(err, "%s: cannot create", path);
    gnn_status rc = move_to(f, f->cursors, 0, err);
    return rc ? rc : move_to(f, f->cursors, f->bytes, err);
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

gnn_status gnn_array_file_read(gnn_array_file *f, gnn_runs runs, const char *scratch, void *out, gnn_error *err)
{
    if (f->fd < 0 && runs.count <= MAX_CURSORS) return read_packed(f, runs, out, err);
    gnn_status rc = f->fd < 0 ? unpack(f, scratch, err) : GNN_OK;
    for (int64_t i = 0; !rc && i < runs.count; i++)
        rc = gnn_read_at(f->fd, f->name, (char *)out + i * runs.bytes, (size_t)runs.bytes,
                         runs.offset + i * runs.stride, NULL, err);
    return rc;
}

gnn_status gnn_array_file_open(const char *name, const gnn_stream_options *options, gnn_array_file **out,
                               gnn_error *err)
{
    gnn_array_file *f = *out = gnn_calloc(1, sizeof *f);
    if (!f) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    *f = (gnn_array_file){.name = name, .options = *options, .fd = -1};
    gnn_status rc = gnn_input_open(name, &f->cursors[0].input, err);
    if (rc) return rc;
    bool packed = gnn_npz_key(name);
    f->bytes = (packed ? gnn_input_most_bytes : gnn_input_file_bytes)(f->cursors[0].input);
    if (!packed) f->fd = open(name, O_RDONLY | O_CLOEXEC);
    return packed || f->fd >= 0 ? GNN_OK : gnn_fail_errno(err, "%s: cannot open", name);
}

void gnn_array_file_close(gnn_array_file *f)
{
    if (!f) return;
    if (f->fd >= 0) close(f->fd);
    for (int i = 0; i < MAX_CURSORS; i++) gnn_input_close(f->cursors[i].input);
    gnn_free(f);
}

int64_t gnn_array_file_bytes(const gnn_array_file *f)
{
    return f->bytes;
}
