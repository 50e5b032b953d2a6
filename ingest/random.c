/* Random features and labels, for benchmarking on a graph that has none. They tell nothing about each other. */
#include "ingest/stream.h"

typedef struct random_stream {
    gnn_stream base;
    gnn_key key;
    int64_t n_classes;
} random_stream;

/* Uniform in [-1, 1). */
static void draw_features(gnn_key key, float *row, uint32_t width)
{
    for (uint32_t j = 0; j < width; j++) row[j] = (float)(int32_t)(gnn_random32(key, j) >> 8) * 0x1p-23f - 1;
}

static gnn_status random_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    (void)err;
    random_stream *r = (random_stream *)s;
    *n_rows = gnn_stream_take_rows(s, max_rows);
    for (int64_t i = 0; i < *n_rows; i++) {
        gnn_key key = gnn_key_fold(r->key, (uint64_t)(s->first_row + i));
        if (r->n_classes) ((int64_t *)out)[i] = (int64_t)gnn_below(key, (uint64_t)r->n_classes);
        else draw_features(key, (float *)out + i * s->width, (uint32_t)s->width);
    }
    return GNN_OK;
}

static void random_close(gnn_stream *s)
{
    gnn_free(s);
}

gnn_status gnn_random_open(gnn_key key, int64_t n_rows, int64_t width, int64_t n_classes, gnn_stream **out,
                           gnn_error *err)
{
    random_stream *r = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    const char *name = n_classes ? "--random-labels" : "--random-features";
    r->base = (gnn_stream){name,
                           width,
                           n_rows,
                           .counted = true,
                           .row_bytes = width * gnn_cell_bytes(n_classes ? GNN_CELL_LABEL : GNN_CELL_FLOAT),
                           .synthetic = true,
                           .read = random_read,
                           .place = gnn_stream_index_place,
                           .close = random_close};
    r->key = key;
    r->n_classes = n_classes;
    *out = &r->base;
    return GNN_OK;
}
