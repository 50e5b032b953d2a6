/* A text table, plain or packed, in the role that its length chooses: its header, its columns and then its rows. */
#include <assert.h>
#include <sys/stat.h>

#include "ingest/glance.h"
#include "tests/fuzz/fuzz.h"

static void ignore_id(void *context, gnn_use use, const char *text, int64_t value)
{
    (void)context, (void)use, (void)text, (void)value;
}

/* As the builder reads it. */
static gnn_status read_numbers(gnn_part *p, gnn_error *err)
{
    static int64_t cells[GNN_BATCH_CELLS];
    gnn_stream *s = p->stream;
    gnn_status rc =
        gnn_part_select(p, GNN_CELL_INTEGER, p->role == GNN_ROLE_LABELS ? GNN_CELL_LABEL : GNN_CELL_FLOAT, err);
    int64_t n_rows = 0;
    if (!rc) rc = s->read(s, cells, GNN_BATCH_CELLS / gnn_max(s->width, 1), &n_rows, err);
    assert(n_rows <= s->n_rows);
    return rc;
}

bool fuzz_file(const char *path)
{
    static const gnn_role roles[] = {GNN_ROLE_EDGES, GNN_ROLE_FEATURES, GNN_ROLE_LABELS, GNN_ROLE_SPLITS};
    struct stat info;
    if (stat(path, &info)) return false;
    gnn_part p = {.role = roles[info.st_size % 4], .list = {.flag = "--columns"}};
    gnn_error err = {""};
    gnn_glance glance = {.visit = ignore_id};
    gnn_status rc = gnn_part_open(&p, path, &(gnn_stream_options){.pairs = !p.role, .n_threads = 1}, &err);
    if (!rc) p.stream->has_words = info.st_size / 4 % 2;
    if (!rc) rc = p.stream->has_words ? gnn_part_glance(&p, &glance, NULL, &err) : read_numbers(&p, &err);
    assert(!rc || (*err.message && rc != GNN_ENOMEM));
    json_decref(glance.report);
    gnn_part_close(&p);
    return !rc;
}
