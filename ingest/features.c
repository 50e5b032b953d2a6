/* Moves feature rows from the order of ids to the order of numbers, rounding them to the stored type on arrival. When
 * they do not fit in memory, the numbers are cut into buckets that do. Rows are read a group at a time, arranged by
 * bucket, and added to each bucket's region of a spill, behind their numbers. Each bucket is then read back and put in
 * order. So a row is written twice in all. */
#include <inttypes.h>
#include <string.h>

#include "ingest/build.h"
#include "ingest/narrow.h"

enum { FREED_NODE_BYTES = 8, PIECE_BYTES = 2 << 20 }; /* A piece is what one write or read of the spill aims at. */

typedef struct reorder {
    gnn_build *build;
    const gnn_node *numbers;
    gnn_array_writer *array;
    gnn_dtype dtype;
    int64_t row_bytes, record_bytes; /* a record is a number and its row */
    int64_t bucket_rows, n_buckets, group_rows;
    gnn_buffer buffer;  /* bucket_rows records, or rows */
    gnn_buffer cursors; /* int64_t by bucket: the place of its next record in the buffer */
    gnn_buffer spilled; /* int64_t by bucket: how many records its region holds */
    gnn_spill *spill;
} reorder;

static gnn_dtype stored_dtype(const gnn_build *b)
{
    static const gnn_dtype dtypes[] = {
        [GNN_PRECISION_F32] = GNN_F32, [GNN_PRECISION_F16] = GNN_F16, [GNN_PRECISION_BF16] = GNN_BF16};
    return dtypes[b->options->precision];
}

int64_t gnn_build_row_bytes(const gnn_build *b)
{
    const gnn_stream *features = b->data->streams[GNN_ROLE_FEATURES];
    return features ? features->width * (int64_t)gnn_dtype_bytes(stored_dtype(b)) : 0;
}

int64_t gnn_build_bucket_rows(const gnn_build *b)
{
    int64_t n_nodes = b->data->n_nodes, record_bytes = gnn_build_row_bytes(b) + (int64_t)sizeof(gnn_node);
    return gnn_min(((int64_t)b->workspace_bytes + FREED_NODE_BYTES * n_nodes) / record_bytes, n_nodes);
}

static gnn_status check_range(const reorder *r, const gnn_stream *s, int64_t n, const float *cells, gnn_error *err)
{
    int64_t i = gnn_find_overflow(cells, n * s->width, r->dtype);
    if (i < 0) return GNN_OK;
    return gnn_fail_row(
        err, s, i / s->width,
        "%g, in column %" PRId64 " of %" PRId64 ", is too large for %s; scale the features or use --dtype %s",
        (double)cells[i], i % s->width + 1, s->width, gnn_dtype_name(r->dtype), r->dtype == GNN_F16 ? "bf16" : "f32");
}

static gnn_status place_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    const reorder *r = context;
    gnn_status rc = check_range(r, s, n, cells, err);
    for (int64_t i = 0; !rc && i < n; i++)
        gnn_narrow((float *)cells + i * s->width, s->width, r->dtype,
                   (char *)r->buffer.data + r->numbers[first + i] * r->row_bytes);
    return rc;
}

/* Divides the buffer among the buckets, for the group that starts at first_id. */
static void divide_buffer(const reorder *r, int64_t first_id)
{
    int64_t *cursors = memset(r->cursors.data, 0, r->cursors.capacity);
    int64_t end = gnn_min(first_id + r->group_rows, r->build->data->n_nodes);
    for (int64_t id = first_id; id < end; id++) cursors[r->numbers[id] / r->bucket_rows + 1]++;
    for (int64_t bucket = 1; bucket < r->n_buckets; bucket++) cursors[bucket] += cursors[bucket - 1];
}

static gnn_status spill_buffer(const reorder *r, gnn_error *err)
{
    const int64_t *ends = r->cursors.data;
    int64_t *spilled = r->spilled.data;
    gnn_status rc = GNN_OK;
    for (int64_t bucket = 0, first = 0; !rc && bucket < r->n_buckets; first = ends[bucket++]) {
        int64_t n = ends[bucket] - first;
        rc = gnn_spill_write(r->spill, (bucket * r->bucket_rows + spilled[bucket]) * r->record_bytes,
                             (char *)r->buffer.data + first * r->record_bytes, (size_t)(n * r->record_bytes), err);
        spilled[bucket] += n;
        if (!rc) rc = gnn_job_poll(&r->build->job, err);
    }
    return rc;
}

static gnn_status group_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    const reorder *r = context;
    int64_t *cursors = r->cursors.data;
    gnn_status rc = check_range(r, s, n, cells, err);
    for (int64_t id = first; !rc && id < first + n; id++) {
        if (id % r->group_rows == 0) divide_buffer(r, id);
        char *record = (char *)r->buffer.data + cursors[r->numbers[id] / r->bucket_rows]++ * r->record_bytes;
        memcpy(record, &r->numbers[id], sizeof(gnn_node));
        gnn_narrow((float *)cells + (id - first) * s->width, s->width, r->dtype, record + sizeof(gnn_node));
        if ((id + 1) % r->group_rows == 0 || id + 1 == r->build->data->n_nodes) rc = spill_buffer(r, err);
    }
    return rc;
}

/* A row counts twice: when it is loaded, and when it is written. */
static gnn_status report(const reorder *r, int64_t done, gnn_error *err)
{
    return gnn_progress(r->build->job.observer, "writing features", done, 2 * r->build->data->n_nodes, err);
}

/* Fills the buffer with the rows numbered [first, first + n_rows). */
static gnn_status load_bucket(const reorder *r, int64_t first, int64_t n_rows, gnn_error *err)
{
    int64_t batch_rows = PIECE_BYTES / r->record_bytes;
    gnn_stretch region = {first * r->record_bytes, (first + n_rows) * r->record_bytes, GNN_AHEAD_BYTES,
                          .last_use = true};
    gnn_buffer batch = {0};
    gnn_status rc = gnn_buffer_alloc(&batch, (size_t)batch_rows, (size_t)r->record_bytes, err);
    for (int64_t done = 0; !rc && done < n_rows; done += batch_rows) {
        int64_t n = gnn_min(batch_rows, n_rows - done);
        rc = report(r, 2 * first + done, err);
        if (!rc) rc = gnn_spill_read(r->spill, &region, batch.data, (size_t)(n * r->record_bytes), err);
        for (const char *record = batch.data; !rc && n--; record += r->record_bytes) {
            gnn_node number;
            memcpy(&number, record, sizeof number);
            memcpy((char *)r->buffer.data + (number - first) * r->row_bytes, record + sizeof number,
                   (size_t)r->row_bytes);
        }
    }
    gnn_buffer_free(&batch);
    return rc;
}

static gnn_status write_bucket(const reorder *r, int64_t first, gnn_error *err)
{
    int64_t n_nodes = r->build->data->n_nodes, n_rows = gnn_min(r->bucket_rows, n_nodes - first);
    int64_t batch_rows = (int64_t)GNN_ARRAY_WRITER_BYTES / r->row_bytes;
    gnn_status rc = r->spill ? load_bucket(r, first, n_rows, err) : GNN_OK;
    for (int64_t done = 0; !rc && done < n_rows; done += batch_rows) {
        const char *rows = (char *)r->buffer.data + done * r->row_bytes;
        rc = report(r, 2 * first + (r->spill ? n_rows + done : 2 * done), err);
        if (!rc) rc = gnn_writer_append(r->array, rows, gnn_min(batch_rows, n_rows - done), err);
    }
    return rc;
}

static gnn_status prepare_buckets(reorder *r, gnn_error *err)
{
    r->group_rows = gnn_min(r->n_buckets * PIECE_BYTES / r->record_bytes, r->bucket_rows);
    gnn_status rc = gnn_buffer_alloc(&r->cursors, (size_t)r->n_buckets + 1, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&r->spilled, (size_t)r->n_buckets, sizeof(int64_t), err);
    return rc ? rc : gnn_spill_create(&r->build->job, 0, &r->spill, err);
}

gnn_status gnn_build_write_features(gnn_build *b, gnn_error *err)
{
    gnn_stream *features = b->data->streams[GNN_ROLE_FEATURES];
    int64_t n_nodes = b->data->n_nodes;
    reorder r = {.build = b, .numbers = b->numbers.data, .dtype = stored_dtype(b), .row_bytes = gnn_build_row_bytes(b)};
    r.record_bytes = r.row_bytes + (int64_t)sizeof(gnn_node);
    r.bucket_rows = gnn_build_bucket_rows(b);
    r.n_buckets = gnn_ceil_div(n_nodes, r.bucket_rows);
    gnn_rows_fn *visit = r.n_buckets > 1 ? group_rows : place_rows;
    gnn_scan scan = {GNN_CELL_FLOAT, "reading features", b->data->n_nodes_from, n_nodes, visit, &r};

    gnn_status rc = gnn_buffer_alloc(&r.buffer, (size_t)r.bucket_rows, (size_t)r.record_bytes, err);
    if (!rc && r.n_buckets > 1) rc = prepare_buckets(&r, err);
    if (!rc) rc = gnn_stream_scan(features, &scan, b->job.observer, err);
    if (!rc) rc = gnn_build_begin(b, GNN_OF_TYPE, GNN_FEATURES, r.dtype, features->width, &r.array, err);
    for (int64_t first = 0; !rc && first < n_nodes; first += r.bucket_rows) rc = write_bucket(&r, first, err);
    if (!rc) rc = gnn_writer_finish(r.array, err);
    gnn_buffer_free(&r.buffer);
    gnn_buffer_free(&r.cursors);
    gnn_buffer_free(&r.spilled);
    gnn_spill_destroy(r.spill);
    return rc;
}
