#include "ingest/padded.h"

typedef struct padded_stream {
    gnn_stream base, *inner;
    int64_t n_padding, n_skipped;
} padded_stream;

static gnn_status padded_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    padded_stream *p = (padded_stream *)s;
    gnn_stream *inner = p->inner;
    inner->scratch = s->scratch;
    inner->blanks_are_rows = s->blanks_are_rows;
    gnn_status rc = GNN_OK;
    for (int64_t n = 1; !rc && n && p->n_skipped < p->n_padding; p->n_skipped += n)
        rc = inner->read(inner, out, gnn_min(max_rows, p->n_padding - p->n_skipped), &n, err);
    *n_rows = 0;
    if (!rc) rc = inner->read(inner, out, max_rows, n_rows, err);
    s->file_offset = inner->file_offset;
    return rc;
}

static void padded_rewind(gnn_stream *s)
{
    padded_stream *p = (padded_stream *)s;
    p->n_skipped = 0;
    gnn_stream_rewind(p->inner);
}

static gnn_short_text padded_place(const gnn_stream *s, int64_t row)
{
    const gnn_stream *inner = ((const padded_stream *)s)->inner;
    return inner->place(inner, row);
}

static gnn_short_text padded_id(const gnn_stream *s, int64_t row)
{
    const gnn_stream *inner = ((const padded_stream *)s)->inner;
    return inner->id(inner, row);
}

static void padded_close(gnn_stream *s)
{
    gnn_stream_close(((padded_stream *)s)->inner);
    gnn_free(s);
}

gnn_status gnn_padded_open(int64_t n_padding, gnn_stream **stream, gnn_error *err)
{
    if (!n_padding) return GNN_OK;
    padded_stream *p = gnn_calloc(1, sizeof *p);
    if (!p) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *p = (padded_stream){**stream, *stream, .n_padding = n_padding};
    gnn_stream *s = *stream = &p->base;
    s->n_rows = gnn_max(s->n_rows - n_padding, 0);
    s->columns = NULL;
    s->read = padded_read;
    s->rewind = padded_rewind;
    s->place = padded_place;
    s->id = s->id ? padded_id : NULL;
    s->close = padded_close;
    return GNN_OK;
}
