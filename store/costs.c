/* Measures what reading costs on this disk, by timing the reader's own two extremes. */
#include "base/budget.h"
#include "base/random.h"
#include "store/open_reader.h"

enum { N_SCATTERED = 1024, SEQUENTIAL_BYTES = 48 << 20, MAX_GAP_BYTES = 128 << 10 };

/* Lets every row land on the one before. */
static gnn_status discard(gnn_row_list *list, gnn_error *err)
{
    (void)err;
    list->out = list->full - 1;
    return GNN_OK;
}

/* Fetches a random row from each of N_SCATTERED equal parts of the first n_rows. */
static gnn_status time_fetch(gnn_reader *r, const gnn_array *a, int64_t n_rows, char *sink, double *per_read,
                             double *per_byte, gnn_error *err)
{
    int64_t rows[N_SCATTERED];
    for (int i = 0; i < N_SCATTERED; i++)
        rows[i] = (int64_t)((i + gnn_unit(gnn_mix(i))) * (double)n_rows / N_SCATTERED);
    gnn_row_list list = {.rows = rows, .n = N_SCATTERED, .out = sink, .full = sink + 1, .drain = discard};
    gnn_read_counts before = r->counts;
    double started = gnn_seconds();
    gnn_status rc = gnn_reader_fetch(r, a, &list, 1, err);
    double seconds = gnn_seconds() - started;
    *per_read = seconds / (double)gnn_max(1, r->counts.n_reads - before.n_reads);
    *per_byte = seconds / (double)gnn_max(1, r->counts.read_bytes - before.read_bytes);
    return rc;
}

gnn_status gnn_reader_measure(gnn_reader *r, const gnn_array *a, gnn_read_costs *costs, gnn_error *err)
{
    *costs = (gnn_read_costs){.max_gap_bytes = GNN_BLOCK_BYTES};
    if (gnn_reader_maps(r, a) || !a->spec.n_rows) return GNN_OK;
    gnn_buffer sink = {0};
    double per_read = 0, unused;
    gnn_status rc = gnn_buffer_alloc(&sink, 1, a->row_bytes, err);
    r->max_gap_bytes = INT32_MAX;
    int64_t n_sequential = gnn_min(a->spec.n_rows, SEQUENTIAL_BYTES / (int64_t)a->row_bytes);
    for (int round = 0; round < 2 && !rc; round++) /* The first one faults the staging space in. */
        rc = time_fetch(r, a, n_sequential, sink.data, &unused, &costs->seconds_per_byte, err);
    r->max_gap_bytes = 0;
    if (!rc) rc = time_fetch(r, a, a->spec.n_rows, sink.data, &per_read, &unused, err);
    if (!rc)
        costs->max_gap_bytes =
            gnn_max(GNN_BLOCK_BYTES, gnn_min(MAX_GAP_BYTES, (int64_t)(per_read / costs->seconds_per_byte)));
    gnn_reader_adopt(r, costs);
    gnn_buffer_free(&sink);
    return rc;
}

void gnn_reader_adopt(gnn_reader *r, const gnn_read_costs *costs)
{
    r->max_gap_bytes = costs->max_gap_bytes;
}
