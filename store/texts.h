/* Private to store/: scattered reads of arrays and of lists of texts, made in file order. */
#ifndef GNN_STORE_TEXTS_H
#define GNN_STORE_TEXTS_H

#include "store/names.h"

/* Replaces each of values[0..n) by that row of `a`, a u32 or i64 array of width 1. */
gnn_status gnn_look_up(gnn_reader *r, const gnn_array *a, int64_t *values, int64_t n, gnn_error *err);
/* Sets text i to entry rows[i] of the list that `text` and `ends` hold. */
gnn_status gnn_texts_read(gnn_reader *r, const gnn_array *text, const gnn_array *ends, const int64_t *rows, int64_t n,
                          gnn_texts *out, gnn_error *err);
gnn_status gnn_texts_of_integers(const int64_t *values, int64_t n, gnn_texts *out, gnn_error *err);

#endif
