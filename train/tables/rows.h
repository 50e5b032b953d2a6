/* The arithmetic of one row of the tables. A row of zeros has never been updated, and stands for its starting values:
 * an update that left the state at zero would have left those as they were. */
#ifndef GNN_TRAIN_TABLES_ROWS_H
#define GNN_TRAIN_TABLES_ROWS_H

#include "train/tables/tables.h"

/* Gives a row of zeros its starting values. */
void gnn_row_start(const gnn_tables *t, int64_t number, float *row);

/* What a row's gradient is multiplied by at this step, counted from 1. */
float gnn_row_rate(gnn_row_optimizer optimizer, double learning_rate, int64_t step);
/* Updates one table's part of a row, from a gradient that gains `decay` times the values. Returns whether they are all
 * still finite. */
bool gnn_row_update(gnn_row_optimizer optimizer, float rate, float decay, int32_t width, const float *restrict grad,
                    float *restrict values, float *restrict state);

#endif
