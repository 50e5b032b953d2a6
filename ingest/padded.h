/* A stream without its first rows, which are padding. */
#ifndef GNN_INGEST_PADDED_H
#define GNN_INGEST_PADDED_H

#include "ingest/stream.h"

/* Unless n_padding is 0, puts a new stream in the place of *stream, which it then owns. The selection is final. */
gnn_status gnn_padded_open(int64_t n_padding, gnn_stream **stream, gnn_error *err);

#endif
