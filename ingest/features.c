/* Moves rows of features or targets from the file's order to the order of numbers, rounding them to the stored type on
 * arrival. When they do not fit in memory, the numbers are cut into buckets that do. Each bucket gathers its rows in a
 * share of the buffer, and adds them to its region of a spill, behind their numbers. Each bucket is then read back and
 * put in order. So a row is written twice in all. */
#include <inttypes.h>
#include <string.h>

#include "ingest/build.h"
#include "ingest/narrow.h"

enum { FREED_NODE_BYTES = 8, PIECE_BYTES = 2 << 20 }; /* A piece is what one write or read of the spill aims at. */

typedef struct reorder {
    gnn_type_build *type;
    const gnn_node *numbers;
    gnn_array_writer *array;
    gnn_role role;
    gnn_dtype dtype;
    int64_t row_bytes, record_bytes; /* a record is a number and its row */
    int64_t bucket_rows, n_buckets, share_rows;
    gnn_buffer buffer;  /* bucket_rows records, or rows */
    gnn_buffer cursors; /* int64_t by bucket: how many records its share of the buffer holds */
    gnn_buffer spilled; /* int64_t by bucket: how many records its region holds */
    gnn_spill *spill;
} reorder;

gnn_dtype gnn_build_feature_dtype(const gnn_build *b)
{
    static const gnn_dtype dtypes[] = {
        [GNN_PRECISION_F32] = GNN_F32, [GNN_PRECISION_F16] = GNN_F16, [GNN_PRECISION_BF16] = GNN_BF16};
    return dtypes[b->options->precision];
}

static gnn_dtype stored_dtype(const gnn_type_build *t, gnn_role role)
{
    return role == GNN_ROLE_FEATURES ? gnn_build_feature_dtype(t->owner.build) : GNN_F32;
}

int64_t gnn_build_row_bytes(const gnn_type_build *t, gnn_role role)
{
    const gnn_stream *s = role == GNN_ROLE_FEATURES || t->data->label_kind ? t->data->streams[role] : NULL;
    return s ? gnn_value_count(s) * (int64_t)gnn_dtype_bytes(stored_dtype(t, role)) : 0;
}

int64_t gnn_build_feature_dim(const gnn_type_build *t)
{
    while (t->fill_from) t = t->fill_from;
    return t->data->streams[GNN_ROLE_FEATURES] ? gnn_value_count(t->data->streams[GNN_ROLE_FEATURES]) : 0;
}

int64_t gnn_build_table_bytes(const gnn_build *b)
{
    return (int64_t)b->workspace_bytes + FREED_NODE_BYTES * b->n_nodes;
}

int64_t gnn_build_bucket_rows(const gnn_type_build *t, gnn_role role)
{
    const int64_t record_bytes = gnn_build_row_bytes(t, role) + (int64_t)sizeof(gnn_node);
    return gnn_min(gnn_build_table_bytes(t->owner.build) / record_bytes, t->data->n_nodes);
}

gnn_status gnn_build_narrow(const gnn_stream *s, int64_t row, const float *values, int64_t n, gnn_dtype dtype,
                            void *out, gnn_error *err)
{
    int64_t i = dtype == GNN_F32 ? -1 : gnn_find_overflow(values, n, dtype);
    if (i >= 0)
        return gnn_fail_row(err, s, row,
                            "%g, in column %" PRId64 " of %" PRId64
                            ", is too large for %s; scale the features or use --dtype %s",
                            (double)values[i], i + 1, n, gnn_dtype_name(dtype), dtype == GNN_F16 ? "bf16" : "f32");
    gnn_narrow(values, n, dtype, out);
    return GNN_OK;
}

static gnn_status store_row(const reorder *r, const gnn_stream *s, int64_t row, float *values, void *out,
                            gnn_error *err)
{
    if (r->role == GNN_ROLE_LABELS) gnn_build_mark_missing(r->type, values);
    return gnn_build_narrow(s, row, values, gnn_value_count(s), r->dtype, out, err);
}

/* Gives the buffer's first rows what a node gets that the table leaves out. */
static void clear_rows(const reorder *r, int64_t n_rows)
{
    if (r->role == GNN_ROLE_FEATURES) memset(r->buffer.data, 0, (size_t)(n_rows * r->row_bytes));
    else
        for (int64_t i = 0; i < n_rows * r->row_bytes / (int64_t)sizeof(float); i++) ((float *)r->buffer.data)[i] = NAN;
}

static gnn_status place_row(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values, gnn_error *err)
{
    const reorder *r = context;
    return store_row(r, s, row, values, (char *)r->buffer.data + r->numbers[id] * r->row_bytes, err);
}

/* With more buckets than the buffer has records, the shares are empty, and each record is spilled at once. */
static char *share_of(const reorder *r, int64_t bucket)
{
    return (char *)r->buffer.data + bucket * r->share_rows * r->record_bytes;
}

static gnn_status spill_share(const reorder *r, int64_t bucket, gnn_error *err)
{
    int64_t *held = (int64_t *)r->cursors.data + bucket, *spilled = (int64_t *)r->spilled.data + bucket;
    gnn_status rc = gnn_spill_write(r->spill, (bucket * r->bucket_rows + *spilled) * r->record_bytes,
                                    share_of(r, bucket), (size_t)(*held * r->record_bytes), err);
    *spilled += *held;
    *held = 0;
    return rc;
}

static gnn_status gather_row(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values, gnn_error *err)
{
    const reorder *r = context;
    int64_t bucket = r->numbers[id] / r->bucket_rows, *held = (int64_t *)r->cursors.data + bucket;
    char *record = share_of(r, bucket) + (*held)++ * r->record_bytes;
    memcpy(record, &r->numbers[id], sizeof(gnn_node));
    gnn_status rc = store_row(r, s, row, values, record + sizeof(gnn_node), err);
    return rc || *held < r->share_rows ? rc : spill_share(r, bucket, err);
}

/* A row counts twice: when it is loaded, and when it is written. */
static gnn_status report(const reorder *r, int64_t done, gnn_error *err)
{
    return gnn_progress(r->type->job->observer, r->role == GNN_ROLE_FEATURES ? "writing features" : "writing targets",
                        done, 2 * r->type->data->n_nodes, err);
}

/* Fills the buffer with the rows numbered [first, first + n_rows). */
static gnn_status load_bucket(const reorder *r, int64_t first, int64_t n_rows, gnn_error *err)
{
    int64_t batch_rows = PIECE_BYTES / r->record_bytes,
            n_spilled = ((int64_t *)r->spilled.data)[first / r->bucket_rows];
    if (n_spilled < n_rows) clear_rows(r, n_rows);
    gnn_stretch region = {first * r->record_bytes, (first + n_spilled) * r->record_bytes, GNN_AHEAD_BYTES,
                          .last_use = true};
    gnn_buffer batch = {0};
    gnn_status rc = gnn_buffer_alloc(&batch, (size_t)batch_rows, (size_t)r->record_bytes, err);
    for (int64_t done = 0; !rc && done < n_spilled; done += batch_rows) {
        int64_t n = gnn_min(batch_rows, n_spilled - done);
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
    int64_t n_nodes = r->type->data->n_nodes, n_rows = gnn_min(r->bucket_rows, n_nodes - first);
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
    r->share_rows = gnn_min(PIECE_BYTES / r->record_bytes, r->bucket_rows / r->n_buckets);
    gnn_status rc = gnn_buffer_alloc(&r->cursors, (size_t)r->n_buckets, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&r->spilled, (size_t)r->n_buckets, sizeof(int64_t), err);
    return rc ? rc : gnn_spill_create(r->type->job, 0, &r->spill, err);
}

static gnn_status read_table(reorder *r, gnn_stream *s, gnn_error *err)
{
    const bool features = r->role == GNN_ROLE_FEATURES;
    int64_t n_rows = 0;
    if (!features) gnn_stream_rewind(s);
    if (!features && !r->spill) clear_rows(r, r->bucket_rows);
    gnn_status rc = gnn_build_scan_nodes(r->type, s, features ? "reading features" : "reading targets",
                                         r->spill ? gather_row : place_row, r, &n_rows, err);
    for (int64_t bucket = 0; !rc && r->spill && bucket < r->n_buckets; bucket++) {
        rc = spill_share(r, bucket, err);
        if (!rc) rc = gnn_job_poll(r->type->job, err);
    }
    if (rc || !features) return rc;
    r->type->n_without_features = r->type->data->n_nodes - n_rows;
    gnn_build_note_absent(r->type, s, n_rows, "get zeros as features");
    return GNN_OK;
}

gnn_status gnn_build_write_table(gnn_type_build *t, gnn_role role, gnn_error *err)
{
    gnn_stream *s = t->data->streams[role];
    int64_t n_nodes = t->data->n_nodes;
    reorder r = {.type = t, .numbers = t->numbers.data, .role = role, .dtype = stored_dtype(t, role)};
    r.row_bytes = gnn_build_row_bytes(t, role);
    r.record_bytes = r.row_bytes + (int64_t)sizeof(gnn_node);
    r.bucket_rows = gnn_build_bucket_rows(t, role);
    r.n_buckets = gnn_ceil_div(n_nodes, r.bucket_rows);

    gnn_status rc = gnn_buffer_alloc(&r.buffer, (size_t)r.bucket_rows, (size_t)r.record_bytes, err);
    if (!rc && r.n_buckets > 1) rc = prepare_buckets(&r, err);
    if (!rc) rc = read_table(&r, s, err);
    if (!rc)
        rc = gnn_build_begin(&t->owner, role == GNN_ROLE_FEATURES ? GNN_FEATURES : GNN_TARGETS, r.dtype,
                             gnn_value_count(s), &r.array, err);
    for (int64_t first = 0; !rc && first < n_nodes; first += r.bucket_rows) rc = write_bucket(&r, first, err);
    if (!rc) rc = gnn_writer_finish(r.array, err);
    if (role == GNN_ROLE_FEATURES) t->features = r.array;
    gnn_buffer_free(&r.buffer);
    gnn_buffer_free(&r.cursors);
    gnn_buffer_free(&r.spilled);
    gnn_spill_destroy(r.spill);
    return rc;
}
