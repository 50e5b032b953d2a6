/* A community file, whose nodes must come once each, in a class that was kept. */
#include <assert.h>
#include <stdlib.h>

#include "ingest/stream.h"
#include "tests/fuzz/fuzz.h"

enum { N_KEPT = 3, MAX_ROWS = 16 };

static gnn_job job = {.n_threads = 1}; /* One unfinished store serves all inputs. */

static void close_job(void)
{
    gnn_job_close(&job);
}

bool fuzz_file(const char *path)
{
    static char *store;
    if (!store && (!(store = gnn_format("%s.store", path)) || atexit(close_job))) abort();
    gnn_scratch scratch = {&job, .store = store};
    const gnn_stream_options options = {.scratch = &scratch, .communities = true, .top_communities = N_KEPT};
    gnn_stream *s;
    gnn_error err = {""};
    gnn_status rc = gnn_stream_open(path, &options, &s, &err);
    if (!rc) rc = gnn_stream_deselect(s, &err);
    for (int i = 0; !rc && i < 2; i++) gnn_stream_select(s, i, GNN_CELL_INTEGER);
    for (int64_t rows[MAX_ROWS][2], n = 1, last = -1; !rc && n;) {
        rc = s->read(s, rows, MAX_ROWS, &n, &err);
        for (int64_t i = 0; i < n; last = rows[i++][0]) assert(rows[i][0] > last && rows[i][1] < N_KEPT);
    }
    assert(!rc || (*err.message && rc == GNN_EINPUT));
    gnn_stream_close(s);
    return !rc;
}
