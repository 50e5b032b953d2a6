/* What the readers of arrays have in common. Each open function sets *out on failure too. */
#ifndef GNN_INGEST_ARRAY_FORMATS_H
#define GNN_INGEST_ARRAY_FORMATS_H

#include "ingest/arrays.h"
#include "ingest/view.h"

/* Each opens a stream, which outlives `in`. */
gnn_status gnn_npy_open(const gnn_array_input *in, gnn_stream **out, gnn_error *err);
gnn_status gnn_npz_open(const gnn_array_input *in, gnn_stream **out, gnn_error *err);
gnn_status gnn_torch_open(const gnn_array_input *in, gnn_stream **out, gnn_error *err);
gnn_status gnn_raw_open(const gnn_array_input *in, gnn_stream **out, gnn_error *err);

gnn_status gnn_npz_list(const gnn_array_input *in, gnn_key_fn *visit, void *context, gnn_error *err);
gnn_status gnn_torch_list(const gnn_array_input *in, gnn_key_fn *visit, void *context, gnn_error *err);

/* Whether text[0..length) is like float32x128. */
bool gnn_raw_parse(const char *text, size_t length, gnn_item *item, int64_t *width);

#define GNN_NPY_MAGIC "\x93NUMPY"

/* Looks for in->key among a file's keys, which are passed to gnn_key_search_offer one by one. */
typedef struct gnn_key_search {
    const gnn_array_input *in;
    int64_t n_keys, n_matches;
    char keys[200]; /* the first few, for a message */
} gnn_key_search;
bool gnn_key_search_offer(gnn_key_search *s, const char *key);
/* Fails unless exactly one matched. */
gnn_status gnn_key_search_end(const gnn_key_search *s, gnn_error *err);

#endif
