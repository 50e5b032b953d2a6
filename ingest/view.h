/* A view says where an array's values lie: value (i, j) is at offset + i * strides[0] + j * strides[1] of an extent. */
#ifndef GNN_INGEST_VIEW_H
#define GNN_INGEST_VIEW_H

#include "ingest/array_file.h"

enum { GNN_MAX_DIMS = 8 };

typedef struct gnn_item {
    char kind; /* NumPy's f, i, u or b, or B for bfloat16 */
    int bytes;
    bool big_endian;
} gnn_item;

typedef struct gnn_view {
    gnn_extent extent;
    gnn_item item;
    int n_dims;
    int64_t shape[GNN_MAX_DIMS];
    int64_t offset, strides[GNN_MAX_DIMS]; /* in bytes, and never negative */
} gnn_view;

/* Parses a type of NumPy's with its byte order, such as <f4. */
gnn_status gnn_item_parse(const char *name, const char *text, size_t length, gnn_item *item, gnn_error *err);

/* Sets the strides of values that lie side by side. Returns their bytes, or -1 for more than any file holds. */
int64_t gnn_view_pack(gnn_view *v, bool fortran_order);
/* Applies in->index, and leaves rows and columns: a list is one column, and a scalar one row of it. */
gnn_status gnn_view_index(gnn_view *v, const gnn_array_input *in, gnn_error *err);

/* Like (60, 2). */
typedef struct gnn_shape_text {
    char text[22 * GNN_MAX_DIMS + 3];
} gnn_shape_text;
gnn_shape_text gnn_view_shape(const gnn_view *v);

/* Streams what in->index picks of a view that lies within its extent. Sets *out on failure too. */
gnn_status gnn_view_open(const gnn_array_input *in, gnn_view view, gnn_stream **out, gnn_error *err);

#endif
