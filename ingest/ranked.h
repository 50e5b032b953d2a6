/* A stream whose ids or class names are replaced by their ranks, so that the builder sees only numbers from 0. */
#ifndef GNN_INGEST_RANKED_H
#define GNN_INGEST_RANKED_H

#include "ingest/dictionary.h"
#include "ingest/id_map.h"

/* Cells [first_cell, first_cell + n_cells) of each row, all of 8 bytes like those before, become ranks or -1. */
typedef struct gnn_ranking {
    int first_cell, n_cells;
    bool are_text;
    const gnn_id_map *map; /* They are either looked up here, */
    int n_threads;
    gnn_spill *ranks; /* or were ranked by an earlier pass: a uint32_t each, from `offset` on. */
    int64_t offset, n_rows;
} gnn_ranking;

/* Puts a new stream in the place of *stream, which it then owns. The selection is final. */
gnn_status gnn_ranked_open(const gnn_ranking *ranking, gnn_stream **stream, gnn_error *err);

#endif
