/* Keyed draws without replacement. */
#ifndef GNN_SAMPLER_DRAW_H
#define GNN_SAMPLER_DRAW_H

#include "base/random.h"

/* Writes k < n distinct numbers of [first, first + n) in ascending order, every such set being equally likely. */
void gnn_draw_sorted(gnn_key key, int64_t first, int64_t n, int32_t k, int64_t *out);

/* Element i of a random permutation of [0, n), in constant memory, so that any batch of an epoch can be had directly.
 */
int64_t gnn_shuffled(gnn_key key, int64_t n, int64_t i);

#endif
