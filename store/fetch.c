/* Fetches scattered rows from the disk. A read costs as much as a few KiB of transfer, so rows with small gaps between
 * them share one. Reads land in a ring of staging space, and the oldest is copied out whenever room is needed, which
 * keeps the queue full. */
#include "store/open_reader.h"

#define MAX_GAP_BYTES ((int64_t)(4 * GNN_KIB))
#define MAX_READ_BYTES ((int64_t)(128 * GNN_KIB))

static gnn_status finish_oldest(gnn_reader *r, gnn_status rc, gnn_error *err)
{
    gnn_fetch *f = &r->fetches[r->n_finished++ % GNN_QUEUE_DEPTH];
    rc = gnn_read_finish(r, &f->read, rc, err);
    if (rc) return rc;
    const char *first = f->read.data + (f->first_at - f->read.offset);
    for (int64_t i = 0; i < f->n_rows; i++)
        memcpy(f->out + (size_t)i * f->row_bytes, first + (size_t)(f->rows[i] - f->rows[0]) * f->row_bytes,
               f->wanted_bytes);
    return GNN_OK;
}

gnn_status gnn_fetch_finish(gnn_reader *r, gnn_status rc, gnn_error *err)
{
    while (r->n_finished < r->n_started) rc = finish_oldest(r, rc, err);
    return rc;
}

static bool has_room(const gnn_reader *r, size_t staged_end)
{
    size_t n_in_flight = r->n_started - r->n_finished;
    const gnn_fetch *oldest = &r->fetches[r->n_finished % GNN_QUEUE_DEPTH];
    return !n_in_flight || (n_in_flight < GNN_QUEUE_DEPTH && staged_end - oldest->staged_at <= GNN_STAGING_BYTES);
}

static gnn_status start(gnn_reader *r, const gnn_fetch *plan, gnn_error *err)
{
    size_t span = (size_t)(plan->rows[plan->n_rows - 1] - plan->rows[0]) * plan->row_bytes + plan->wanted_bytes;
    size_t room = span + 2 * r->store->alignment, at = r->staged_end;
    if (at % GNN_STAGING_BYTES + room > GNN_STAGING_BYTES) at = gnn_round_up(at, GNN_STAGING_BYTES);
    while (!has_room(r, at + room)) {
        gnn_status rc = finish_oldest(r, GNN_OK, err);
        if (rc) return rc;
    }
    gnn_fetch *f = &r->fetches[r->n_started++ % GNN_QUEUE_DEPTH];
    *f = *plan;
    f->staged_at = at;
    f->read.data = (char *)r->staging.data + at % GNN_STAGING_BYTES;
    gnn_read_start(r, &f->read, f->first_at, f->first_at + (int64_t)span);
    r->staged_end = at + f->read.bytes;
    return GNN_OK;
}

/* How many of rows[0..n) one read should cover: at least one. */
static int64_t count_near(const gnn_array *a, const int64_t *rows, int64_t n)
{
    int64_t row_bytes = (int64_t)a->row_bytes, chunk_end = ((rows[0] >> a->shift) + 1) << a->shift, i = 1;
    while (i < n && rows[i] >= rows[i - 1] && rows[i] < chunk_end &&
           (rows[i] - rows[i - 1] - 1) * row_bytes <= MAX_GAP_BYTES &&
           (rows[i] - rows[0] + 1) * row_bytes <= MAX_READ_BYTES)
        i++;
    return i;
}

gnn_status gnn_fetch_start(gnn_reader *r, const gnn_array *a, const int64_t *rows, int64_t n, char *out, gnn_error *err)
{
    const int64_t row_bytes = (int64_t)a->row_bytes, in_chunk = ((int64_t)1 << a->shift) - 1;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0, n_near; i < n && !rc; i += n_near) {
        n_near = count_near(a, rows + i, n - i);
        int64_t row_at = a->chunks[rows[i] >> a->shift].offset + (rows[i] & in_chunk) * row_bytes;
        /* One turn, unless the row is wider than a read. */
        for (int64_t done = 0; done < row_bytes && !rc; done += MAX_READ_BYTES) {
            gnn_fetch plan = {.rows = rows + i,
                              .n_rows = n_near,
                              .first_at = row_at + done,
                              .row_bytes = a->row_bytes,
                              .wanted_bytes = (size_t)gnn_min(row_bytes - done, MAX_READ_BYTES),
                              .out = out + i * row_bytes + done};
            rc = start(r, &plan, err);
        }
    }
    return rc;
}
