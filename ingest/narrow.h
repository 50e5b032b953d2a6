/* Rounds finite floats to the type in which features are stored: to the nearest, and ties to even. */
#ifndef GNN_INGEST_NARROW_H
#define GNN_INGEST_NARROW_H

#include "base/dtype.h"

/* The index of the first value that would round to infinity, or -1. */
int64_t gnn_find_overflow(const float *values, int64_t n, gnn_dtype dtype);
/* None of the values may overflow. */
void gnn_narrow(const float *restrict values, int64_t n, gnn_dtype dtype, void *restrict out);

#endif
