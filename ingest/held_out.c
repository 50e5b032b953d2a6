/* Pairs for evaluating link prediction. They are read with the edges, while the id maps last, and wait in a spill for
 * the nodes' numbers. */
#include "ingest/build.h"

static const char *const names[GNN_N_HELD_SPLITS][GNN_HELD_DSTS] = {
    {GNN_VALID_EDGES, GNN_VALID_NEGATIVES, GNN_VALID_NEGATIVE_DSTS},
    {GNN_TEST_EDGES, GNN_TEST_NEGATIVES, GNN_TEST_NEGATIVE_DSTS},
};

typedef struct held_pass {
    const gnn_relation_build *relation;
    int table;
    int64_t width, n_rows;
    gnn_follower dsts;
    gnn_appender out;
    gnn_array_writer *array;
} held_pass;

static const gnn_type_build *type_of(const held_pass *p, int64_t column)
{
    return column || p->table == GNN_HELD_NEGATIVE_DSTS ? p->relation->dst : p->relation->src;
}

static gnn_status keep_id(held_pass *p, int64_t column, const gnn_stream *s, int64_t row, int64_t cell, gnn_error *err)
{
    gnn_node id;
    gnn_status rc = gnn_build_take_id(type_of(p, column), s, row, cell, &id, err);
    return rc ? rc : gnn_append(&p->out, &id, sizeof id, err);
}

static gnn_status keep_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    held_pass *p = context;
    const int64_t *cell = cells;
    gnn_status rc = GNN_OK;
    for (int64_t row = 0; row < n && !rc; row++) {
        for (int64_t i = 0; i < s->width && !rc; i++) rc = keep_id(p, i, s, row, *cell++, err);
        if (!rc && p->dsts.stream) rc = gnn_follower_next(&p->dsts, s, err);
        if (!rc && p->dsts.stream) rc = keep_id(p, 1, p->dsts.stream, p->dsts.row, *(int64_t *)p->dsts.cells, err);
    }
    p->n_rows = first + n;
    return rc;
}

static gnn_status read_table(gnn_relation_build *r, int split, int table, gnn_error *err)
{
    gnn_build *b = r->build;
    gnn_stream *const *streams = r->data->held_out[split], *s = streams[table];
    gnn_stream *dsts = table == GNN_HELD_EDGES ? streams[GNN_HELD_DSTS] : NULL;
    held_pass p = {r, table, s->width + (dsts ? dsts->width : 0), .dsts = {.stream = dsts}};
    gnn_scan scan = {"reading held-out edges", .visit = keep_rows, .context = &p};
    if (s->boolean || (s->width && table != GNN_HELD_NEGATIVE_DSTS && p.width != 2))
        return gnn_fail(err, GNN_EINPUT, "%s: a held-out pair is the ids of a source and a destination", s->name);
    if (table == GNN_HELD_NEGATIVE_DSTS) {
        scan.expected_from = streams[GNN_HELD_EDGES] ? streams[GNN_HELD_EDGES]->name : "the held-out edges";
        scan.n_expected = r->held[split][GNN_HELD_EDGES].n_rows;
    }
    s->scratch = b->job->scratch;
    gnn_status rc = b->held ? GNN_OK : gnn_spill_create(b->job, 0, &b->held, err);
    if (!rc) rc = gnn_appender_open(&p.out, b->held, b->held_bytes, GNN_MIB, err);
    if (!rc) rc = gnn_stream_scan(s, &scan, b->job->observer, err);
    rc = gnn_appender_close(&p.out, gnn_follower_close(&p.dsts, s, rc, err), err);
    r->held[split][table] = (gnn_held_rows){b->held_bytes, p.n_rows, p.width};
    b->held_bytes += p.n_rows * p.width * (int64_t)sizeof(gnn_node);
    return rc ? rc : gnn_spill_settle(b->held, err);
}

gnn_status gnn_build_read_held_out(gnn_relation_build *r, gnn_error *err)
{
    gnn_status rc = r->data->holdout[0] > 0 && !gnn_build_is_timed(r) ? gnn_build_draw_held_out(r, err) : GNN_OK;
    for (int split = 0; split < GNN_N_HELD_SPLITS; split++)
        for (int table = 0; table < GNN_HELD_DSTS && !rc; table++)
            if (r->data->held_out[split][table]) rc = read_table(r, split, table, err);
    return rc;
}

gnn_status gnn_build_scan_held_out(const gnn_build *b, const gnn_held_rows *rows, gnn_held_fn *visit, void *context,
                                   gnn_error *err)
{
    if (!rows->n_rows) return GNN_OK;
    const int64_t row_bytes = rows->width * (int64_t)sizeof(gnn_node);
    gnn_stretch unread = {rows->offset, rows->offset + rows->n_rows * row_bytes, .ahead_bytes = GNN_AHEAD_BYTES};
    gnn_buffer batch = {0};
    gnn_status rc = gnn_buffer_alloc(&batch, GNN_BATCH_CELLS, sizeof(gnn_node), err);
    for (int64_t first = 0, n; !rc && first < rows->n_rows; first += n) {
        n = gnn_min(GNN_BATCH_CELLS / rows->width, rows->n_rows - first);
        rc = gnn_job_poll(b->job, err);
        if (!rc) rc = gnn_spill_read(b->held, &unread, batch.data, (size_t)(n * row_bytes), err);
        if (!rc) rc = visit(context, batch.data, n, err);
    }
    gnn_buffer_free(&batch);
    return rc;
}

static gnn_status write_rows(void *context, gnn_node *ids, int64_t n_rows, gnn_error *err)
{
    const held_pass *p = context;
    for (gnn_node *row = ids; row < ids + n_rows * p->width; row += p->width)
        for (int64_t i = 0; i < p->width; i++) row[i] = ((const gnn_node *)type_of(p, i)->numbers.data)[row[i]];
    return gnn_writer_append(p->array, ids, n_rows, err);
}

gnn_status gnn_build_write_held_out(const gnn_relation_build *r, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int split = 0; split < GNN_N_HELD_SPLITS; split++)
        for (int table = 0; table < GNN_HELD_DSTS && !rc; table++) {
            const gnn_held_rows *rows = &r->held[split][table];
            if (!rows->n_rows) continue;
            held_pass p = {r, table, .width = rows->width};
            rc = gnn_build_begin(&r->owner, names[split][table], GNN_U32, p.width, &p.array, err);
            if (!rc) rc = gnn_build_scan_held_out(r->build, rows, write_rows, &p, err);
            if (!rc) rc = gnn_writer_finish(p.array, err);
        }
    return rc;
}
