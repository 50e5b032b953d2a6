/* A sheet holds computed rows: written once and in order, then read in any selection. What its memory cannot hold goes
 * to a scratch file, which has no name and stays out of the page cache. */
#ifndef GNN_TRAIN_SHEET_H
#define GNN_TRAIN_SHEET_H

#include <stdbool.h>

#include "base/memory.h"

typedef struct gnn_sheet gnn_sheet;

/* What a sheet in a file holds while it is written, and again while it is read, if its rows are at most 256 KiB. */
#define GNN_SHEET_BYTES (5 * GNN_MIB)

/* It is in memory if it takes at most memory_bytes, or GNN_SHEET_BYTES. Its memory and its disk are claimed at once. */
gnn_status gnn_sheet_create(const char *folder, int64_t n_rows, int32_t width, size_t memory_bytes, gnn_sheet **out,
                            gnn_error *err);
void gnn_sheet_destroy(gnn_sheet *s);
bool gnn_sheet_has_file(const gnn_sheet *s);
/* The most that it holds. */
size_t gnn_sheet_memory_bytes(const gnn_sheet *s);

/* Rows may come in parts. */
gnn_status gnn_sheet_append(gnn_sheet *s, const float *values, int64_t n_values, gnn_error *err);

/* A row to read, and the row of the output that it goes to. */
typedef struct gnn_sheet_pick {
    int32_t row, slot;
} gnn_sheet_pick;

/* For a full sheet. The picks' rows ascend, and may repeat. Near ones share a read, so many are a sweep. */
gnn_status gnn_sheet_gather(gnn_sheet *s, const gnn_sheet_pick *picks, int64_t n, float *out, gnn_error *err);
/* From its file, so far. */
int64_t gnn_sheet_read_bytes(const gnn_sheet *s);

#endif
