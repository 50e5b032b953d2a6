/* Integer ids may be any int64 values. The builder works on their ranks, 0 to n - 1 in ascending order of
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

typedef struct gnn_id_collector gnn_id_collector;

/* Collects distinct ids into an empty map. If they do not fit in `budget_bytes`, the map gets no arrays, and n_ids is
 * an estimate that errs on the high side. Sets *out on failure too. */
gnn_status gnn_id_collector_create(gnn_id_map *map, size_t budget_bytes, int n_threads, gnn_id_collector **out,
                                   gnn_error *err);
/* n is at most GNN_BATCH_CELLS. */
gnn_status gnn_id_collector_add(gnn_id_collector *c, const int64_t *ids, int64_t n, gnn_error *err);
/* Completes the map, unless `rc` tells of a failure, which it passes on. Destroys the collector. */
gnn_status gnn_id_collector_finish(gnn_id_collector *c, gnn_status rc, gnn_error *err);
void gnn_id_map_free(gnn_id_map *map);

/* Sets each of ranks[0..n) to its id's rank, or to -1 if the map lacks the id. `ranks` may be `ids`. */
void gnn_id_map_rank(const gnn_id_map *map, const int64_t *ids, int64_t n, int64_t *ranks, int n_threads);

#endif
