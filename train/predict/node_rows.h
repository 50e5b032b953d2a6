/* A row for each node of a set: the store's features, or what has been computed from them. */
#ifndef GNN_TRAIN_PREDICT_NODE_ROWS_H
#define GNN_TRAIN_PREDICT_NODE_ROWS_H

#include "sampler/node_set.h"
#include "train/data.h"
#include "train/sheet.h"

typedef struct gnn_node_rows {
    const gnn_data *data;
    gnn_sheet *sheet;        /* or NULL for the features */
    const gnn_node_set *set; /* listed; the sheet has its members in order */
    int32_t width;
    gnn_dtype dtype;
} gnn_node_rows;

static inline size_t gnn_node_row_bytes(const gnn_node_rows *r)
{
    return (size_t)r->width * gnn_dtype_bytes(r->dtype);
}

/* Copies the rows of ascending nodes to out, an (n, width) array of their dtype. */
gnn_status gnn_node_rows_read(const gnn_node_rows *r, const gnn_node *nodes, int64_t n, void *out, gnn_error *err);
/* The same, as float32. */
gnn_status gnn_node_rows_read_floats(const gnn_node_rows *r, const gnn_node *nodes, int64_t n, float *out,
                                     gnn_error *err);

#endif
