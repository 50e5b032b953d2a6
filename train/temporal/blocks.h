/* Lays a share's blocks out in its arena. They are made on the host, and then addressed for the device. */
#ifndef GNN_TRAIN_TEMPORAL_BLOCKS_H
#define GNN_TRAIN_TEMPORAL_BLOCKS_H

#include "train/temporal/batch.h"

/* Takes `index`, an array of the arena, as the src of n dst. */
gnn_block gnn_arena_picks(gnn_arena *a, const int32_t *index, int32_t n);
/* Sets the number of a block's src, transposes it if a gradient will flow to them, and addresses it. */
void gnn_arena_seal(gnn_arena *a, gnn_block *g, int32_t n_src, bool transpose);
/* A tensor for the device, whose values go to *host. */
gnn_tensor gnn_arena_tensor(gnn_arena *a, int64_t n_rows, int32_t width, float **host);
void *gnn_arena_copy(gnn_arena *a, const void *array, int64_t count, size_t size);

#endif
