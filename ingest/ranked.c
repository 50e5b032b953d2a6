#include "ingest/ranked.h"

#include <string.h>

enum { AHEAD_BYTES = 2 << 20 };

typedef struct ranked_stream {
    gnn_stream base, *inner;
    gnn_ranking how;
    gnn_stretch unread;
    gnn_buffer originals, ranks; /* of the latest read */
} ranked_stream;

static gnn_status fetch_ranks(ranked_stream *r, int64_t n, gnn_error *err)
{
    int64_t *ranks = r->ranks.data;
    if (r->how.map) {
        gnn_id_map_rank(r->how.map, r->originals.data, n, ranks, r->how.n_threads);
        return GNN_OK;
    }
    if (n * (int64_t)sizeof(uint32_t) > r->unread.end - r->unread.offset)
        return gnn_fail(err, GNN_EINPUT, "%s: has changed since the first pass over it", r->base.name);
    uint32_t *narrow = (uint32_t *)(ranks + n);
    gnn_status rc = gnn_spill_read(r->how.ranks, &r->unread, narrow, (size_t)n * sizeof *narrow, err);
    for (int64_t i = 0; i < n && !rc; i++) ranks[i] = narrow[i] == GNN_NO_RANK ? -1 : (int64_t)narrow[i];
    return rc;
}

static gnn_status replace(ranked_stream *r, void *rows, int64_t n_rows, gnn_error *err)
{
    const int first = r->how.first_cell, n_cells = r->how.n_cells;
    const int64_t n = n_rows * n_cells;
    if (r->how.map && !r->base.keyed && r->base.width == n_cells) { /* Bare edges: no message needs their ids. */
        gnn_id_map_rank(r->how.map, rows, n, rows, r->how.n_threads);
        return GNN_OK;
    }
    gnn_status rc = gnn_buffer_reserve(&r->originals, (size_t)n, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_reserve(&r->ranks, (size_t)n, sizeof(int64_t) + sizeof(uint32_t), err);
    const size_t bytes = (size_t)n_cells * sizeof(int64_t);
    for (int64_t i = 0; i < n_rows && !rc; i++)
        memcpy((int64_t *)r->originals.data + i * n_cells, (int64_t *)gnn_row_at(&r->base, rows, i) + first, bytes);
    if (!rc) rc = fetch_ranks(r, n, err);
    for (int64_t i = 0; i < n_rows && !rc; i++)
        memcpy((int64_t *)gnn_row_at(&r->base, rows, i) + first, (int64_t *)r->ranks.data + i * n_cells, bytes);
    return rc;
}

static gnn_status ranked_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    ranked_stream *r = (ranked_stream *)s;
    r->inner->scratch = s->scratch;
    r->inner->blanks_are_rows = s->blanks_are_rows;
    gnn_status rc = r->inner->read(r->inner, out, max_rows, n_rows, err);
    s->file_offset = r->inner->file_offset;
    gnn_status replaced = *n_rows ? replace(r, out, *n_rows, err) : GNN_OK;
    if (replaced) *n_rows = 0;
    if (!*n_rows) gnn_buffer_free(&r->originals), gnn_buffer_free(&r->ranks);
    return replaced ? replaced : rc;
}

static void ranked_rewind(gnn_stream *s)
{
    ranked_stream *r = (ranked_stream *)s;
    int64_t bytes = r->how.n_rows * r->how.n_cells * (int64_t)sizeof(uint32_t);
    r->unread = (gnn_stretch){r->how.offset, r->how.offset + bytes, .ahead_bytes = AHEAD_BYTES};
    gnn_stream_rewind(r->inner);
}

static gnn_short_text ranked_place(const gnn_stream *s, int64_t row)
{
    const gnn_stream *inner = ((const ranked_stream *)s)->inner;
    return inner->place(inner, row);
}

static gnn_short_text ranked_id(const gnn_stream *s, int64_t row)
{
    const ranked_stream *r = (const ranked_stream *)s;
    if (r->how.first_cell) return r->inner->id(r->inner, row);
    const void *original = (int64_t *)r->originals.data + row * r->how.n_cells;
    return r->how.are_text ? gnn_excerpt_text(*(const char *const *)original)
                           : gnn_integer_text(*(const int64_t *)original);
}

static void ranked_close(gnn_stream *s)
{
    ranked_stream *r = (ranked_stream *)s;
    gnn_stream_close(r->inner);
    gnn_buffer_free(&r->originals);
    gnn_buffer_free(&r->ranks);
    gnn_free(r);
}

gnn_status gnn_ranked_open(const gnn_ranking *ranking, gnn_stream **stream, gnn_error *err)
{
    ranked_stream *r = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *r = (ranked_stream){.base = **stream, .inner = *stream, .how = *ranking};
    gnn_stream *s = *stream = &r->base;
    s->columns = NULL;
    s->read = ranked_read;
    s->rewind = ranked_rewind;
    s->place = ranked_place;
    s->id = s->keyed && (!ranking->first_cell || s->id) ? ranked_id : NULL;
    s->close = ranked_close;
    ranked_rewind(s);
    return GNN_OK;
}
