#include "ingest/row_reader.h"

#include <inttypes.h>

gnn_status gnn_row_reader_open(gnn_row_reader *c, const char *path, gnn_row_shape shape, gnn_error *err)
{
    *c = (gnn_row_reader){0};
    gnn_status rc = gnn_stream_open(path, &(gnn_stream_options){.n_threads = 1}, &c->stream, err);
    if (rc) return rc;
    gnn_stream *s = c->stream;
    if (s->top) s->use_header(s, shape.has_header);
    if (s->n_rows && s->n_columns != shape.n_columns)
        return gnn_fail(err, GNN_EINPUT, "%s: has rows of %" PRId64 " values, but %" PRId64 " are expected", path,
                        s->n_columns, shape.n_columns);
    rc = gnn_stream_deselect(s, err);
    for (int64_t i = shape.first; !rc && i < s->n_columns; i++) gnn_stream_select(s, i, GNN_CELL_INTEGER);
    return rc ? rc : gnn_buffer_alloc(&c->cells, GNN_ROW_READER_CELLS, sizeof(int64_t), err);
}

void gnn_row_reader_close(gnn_row_reader *c)
{
    gnn_stream_close(c->stream);
    gnn_buffer_free(&c->cells);
}

static void rewind_reader(gnn_row_reader *c)
{
    gnn_stream_rewind(c->stream);
    c->n_rows = c->at = 0;
}

gnn_status gnn_row_reader_next(gnn_row_reader *c, const int64_t **row, gnn_error *err)
{
    gnn_stream *s = c->stream;
    gnn_status rc = GNN_OK;
    if (++c->at >= c->n_rows) {
        c->at = c->n_rows = 0;
        rc = s->read(s, c->cells.data, GNN_ROW_READER_CELLS / gnn_max(s->width, 1), &c->n_rows, err);
    }
    *row = !rc && c->n_rows ? gnn_row_at(s, c->cells.data, c->at) : NULL;
    return rc;
}

static gnn_status pairs_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    gnn_pair_stream *p = (gnn_pair_stream *)s;
    const int64_t n = gnn_stream_take_rows(s, max_rows);
    *n_rows = 0;
    if (s->columns[0].type == GNN_CELL_TEXT || s->columns[1].type == GNN_CELL_TEXT)
        return gnn_fail(err, GNN_EUSAGE, "%s: holds integers, not texts", s->name);
    for (; *n_rows < n; ++*n_rows) {
        int64_t pair[2];
        gnn_status rc = p->next(p, s->first_row + *n_rows, pair, err);
        if (rc) return rc;
        for (int i = 0; i < 2; i++)
            if (s->columns[i].type)
                gnn_cell_set_integer(s->columns[i].type, (char *)gnn_row_at(s, out, *n_rows) + s->columns[i].offset,
                                     pair[i]);
    }
    return GNN_OK;
}

static void pairs_rewind(gnn_stream *s)
{
    gnn_pair_stream *p = (gnn_pair_stream *)s;
    for (int i = 0; i < 2; i++) rewind_reader(&p->in[i]), p->state[i] = 0;
}

static void pairs_close(gnn_stream *s)
{
    gnn_pair_stream *p = (gnn_pair_stream *)s;
    for (int i = 0; i < 2; i++) gnn_row_reader_close(&p->in[i]);
    gnn_free(p);
}

gnn_status gnn_pair_stream_open(const char *name, gnn_pair_fn *next, gnn_stream **out, gnn_error *err)
{
    gnn_pair_stream *p = gnn_calloc(1, sizeof *p);
    if (!p) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    p->base = (gnn_stream){.name = name,
                           .counted = true,
                           .n_columns = 2,
                           .read = pairs_read,
                           .rewind = pairs_rewind,
                           .place = gnn_stream_index_place,
                           .close = pairs_close};
    p->next = next;
    *out = &p->base;
    return GNN_OK;
}
