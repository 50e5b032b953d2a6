/* The ids of an edge file may be any int64 values. The builder works on their ranks, 0 to n - 1 in ascending order of
 * id, which no order of the input can change. A map takes 12 bytes a node, and 16 while it is collected. */
#ifndef GNN_INGEST_ID_MAP_H
#define GNN_INGEST_ID_MAP_H

#include "ingest/stream.h"

/* The zero value is an empty map. */
typedef struct gnn_id_map {
    int64_t n_ids;
    gnn_buffer ids;    /* int64_t by rank */
    gnn_buffer starts; /* uint32_t by bucket, and one more: the first rank in it */
    int shift;         /* an id's bucket is (id - ids[0]) >> shift */
} gnn_id_map;

/* Collects the distinct ids of a stream of edges, and counts its rows. If they do not fit in `budget_bytes`, the map
 * gets no arrays, and n_ids is an estimate that errs on the high side. */
gnn_status gnn_id_map_collect(gnn_id_map *map, gnn_stream *edges, size_t budget_bytes,
                              const gnn_stream_options *options, int64_t *n_edges, gnn_error *err);
void gnn_id_map_free(gnn_id_map *map);

/* Sets each of ranks[0..n) to its id's rank, or to -1 if the map lacks the id. `ranks` may be `ids`. */
void gnn_id_map_rank(const gnn_id_map *map, const int64_t *ids, int64_t n, int64_t *ranks, int n_threads);

#endif
