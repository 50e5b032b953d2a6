/* What the targets share: the readers take names, so each input becomes a file. */
#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "ingest/arrays.h"
#include "store/schema.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_CELLS = 256,
    MAX_READS = 3,
    MAX_KEYS = 4
}; /* small, for speed and so that small arrays take several reads */

static char folder[PATH_MAX / 2], input[PATH_MAX];
static size_t input_bytes;

/* Whether the call worked. If not, it must have said why. */
static bool worked(gnn_status rc, const gnn_error *err)
{
    assert(!rc || (*err->message && rc != GNN_ENOMEM));
    return !rc;
}

static bool read_as(gnn_stream *s, gnn_cell_type type)
{
    gnn_error err = {""};
    gnn_status rc = gnn_stream_deselect(s, &err);
    for (int64_t i = 0; !rc && i < gnn_min(s->n_columns, MAX_CELLS); i++) gnn_stream_select(s, i, type);
    int64_t max_rows = MAX_CELLS / gnn_max(s->width, 1), n_rows = 1;
    for (int i = 0; !rc && n_rows && i < MAX_READS; i++) {
        char **cells = gnn_calloc((size_t)max_rows, (size_t)s->row_bytes); /* exact, so that an overrun is seen */
        rc = s->read(s, cells, max_rows, &n_rows, &err);
        assert(n_rows >= 0 && n_rows <= max_rows);
        for (int64_t k = 0; type == GNN_CELL_TEXT && k < n_rows * s->width; k++)
            assert(strlen(cells[k]) <= GNN_TEXT_BYTES);
        gnn_free(cells);
    }
    return worked(rc, &err);
}

bool fuzz_stream(const char *name, bool pairs)
{
    gnn_stream *s;
    gnn_error err = {""};
    if (!worked(gnn_stream_open(name, &(gnn_stream_options){.pairs = pairs, .n_threads = 1}, &s, &err), &err))
        return false;
    s->scratch = folder;
    if (s->use_header) s->use_header(s, false);
    bool any = false;
    for (gnn_cell_type type = GNN_CELL_INTEGER; type <= GNN_CELL_SURVEY; type++) any |= read_as(s, type);
    gnn_stream_close(s);
    return any;
}

typedef struct sample {
    size_t n_keys;
    char names[MAX_KEYS][2 * PATH_MAX];
} sample;

/* Each key means parsing the file again, so the input's length chooses a few. */
static void sample_key(void *context, const char *key)
{
    sample *s = context;
    size_t i = s->n_keys++, slot = i < MAX_KEYS ? i : gnn_below(gnn_key_fold(input_bytes, i), i + 1);
    if (slot < MAX_KEYS) snprintf(s->names[slot], sizeof s->names[slot], ":%s", key);
}

bool fuzz_keys(const char *path)
{
    sample s = {0};
    gnn_error err = {""};
    bool listed = worked(gnn_list_keys(path, sample_key, &s, &err), &err), any = false;
    for (size_t i = 0; listed && i < s.n_keys && i < MAX_KEYS; i++) {
        char *name = gnn_format("%s%s", path, s.names[i]);
        any |= fuzz_stream(name, i % 2);
        gnn_free(name);
    }
    return any;
}

static void clean_up(void)
{
    unlink(input);
    rmdir(folder);
}

bool fuzz_bytes(const uint8_t *data, size_t size)
{
    if (!*folder) {
        snprintf(folder, sizeof folder, "%s/gnn-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        if (!mkdtemp(folder) || atexit(clean_up)) abort();
        snprintf(input, sizeof input, "%s/input" FUZZ_SUFFIX, folder);
    }
    int fd = open(input, O_WRONLY | O_CREAT, 0600); /* Emptying a file would make ext4 flush it. */
    if (fd < 0 || gnn_write_at(fd, input, data, size, 0, &(gnn_error){""}) || ftruncate(fd, (off_t)size) || close(fd))
        abort();
    input_bytes = size;
    return fuzz_file(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_bytes(data, size);
    return 0;
}
