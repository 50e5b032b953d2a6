#include "ingest/follower.h"

#include <inttypes.h>

/* Leaves no cells at the end. */
static gnn_status advance(gnn_follower *c, const gnn_stream *leader, gnn_error *err)
{
    gnn_stream *s = c->stream;
    gnn_status rc = c->batch.data ? GNN_OK : gnn_buffer_alloc(&c->batch, GNN_BATCH_CELLS, sizeof(int64_t), err);
    if (!rc && ++c->row >= c->n_rows) {
        c->row = c->n_rows = 0;
        s->scratch = leader->scratch;
        rc = s->read(s, c->batch.data, GNN_BATCH_CELLS / gnn_max(s->width, 1), &c->n_rows, err);
    }
    c->cells = rc || !c->n_rows ? NULL : gnn_row_at(s, c->batch.data, c->row);
    return rc;
}

gnn_status gnn_follower_next(gnn_follower *c, const gnn_stream *leader, gnn_error *err)
{
    gnn_status rc = advance(c, leader, err);
    if (!rc && !c->cells)
        return gnn_fail(err, GNN_EINPUT, "%s: has %" PRId64 " rows, but needs one for each of %s, which has more",
                        c->stream->name, c->n_passed, leader->name);
    c->n_passed++;
    return rc;
}

gnn_status gnn_follower_close(gnn_follower *c, const gnn_stream *leader, gnn_status rc, gnn_error *err)
{
    if (!c->stream) return rc;
    if (!rc) rc = advance(c, leader, err);
    if (!rc && c->cells)
        rc = gnn_fail_row(err, c->stream, c->row, "more than the %" PRId64 " rows expected from %s", c->n_passed,
                          leader->name);
    gnn_buffer_free(&c->batch);
    return rc;
}
