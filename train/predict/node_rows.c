#include "train/predict/node_rows.h"

enum { PIECE_ROWS = 16384 };

static gnn_status read_features(const gnn_data *d, const gnn_node *nodes, int64_t n, void *out, gnn_error *err)
{
    int64_t rows[PIECE_ROWS];
    for (int64_t i = 0; i < n; i++) rows[i] = nodes[i];
    return gnn_reader_gather(d->reader, d->features->table, rows, n, out, err);
}

static gnn_status read_sheet(const gnn_node_rows *r, const gnn_node *nodes, int64_t n, void *out, gnn_error *err)
{
    gnn_sheet_pick picks[PIECE_ROWS];
    for (int32_t i = 0; i < n; i++) {
        gnn_node_set_rank(r->set, &nodes[i], 1, &picks[i].row);
        picks[i].slot = i;
    }
    return gnn_sheet_gather(r->sheet, picks, n, out, err);
}

gnn_status gnn_node_rows_read(const gnn_node_rows *r, const gnn_node *nodes, int64_t n, void *out, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t first = 0; first < n && !rc; first += PIECE_ROWS) {
        int64_t n_piece = gnn_min(PIECE_ROWS, n - first);
        char *to = (char *)out + (size_t)first * gnn_node_row_bytes(r);
        rc = r->sheet ? read_sheet(r, nodes + first, n_piece, to, err)
                      : read_features(r->data, nodes + first, n_piece, to, err);
    }
    return rc;
}

gnn_status gnn_node_rows_read_floats(const gnn_node_rows *r, const gnn_node *nodes, int64_t n, float *out,
                                     gnn_error *err)
{
    gnn_status rc = gnn_node_rows_read(r, nodes, n, out, err);
    if (rc || r->dtype == GNN_F32) return rc;
    for (int64_t i = n * r->width - 1; i >= 0; i--) { /* Backwards, so that widening overwrites nothing unread. */
        uint16_t half;
        memcpy(&half, (const char *)out + i * sizeof half, sizeof half);
        out[i] = r->dtype == GNN_F16 ? gnn_f16_to_float(half) : gnn_bf16_to_float(half);
    }
    return GNN_OK;
}
