/* The arithmetic that decides what a block holds. The CPU's sampler and the GPU's share it, and so agree bit for bit.
 */
#ifndef GNN_SAMPLER_RULES_H
#define GNN_SAMPLER_RULES_H

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>

#include "base/random.h"

/* There are two ways to draw k < n numbers of [0, n): a walk over all n, and Floyd's algorithm, which is O(k^2). */
GNN_INLINE bool gnn_draws_by_walk(int64_t n, int32_t k)
{
    return (int64_t)k * k / 16 > n;
}

/* The walk takes number i if its ticket is below the count of those still wanted. */
GNN_INLINE int64_t gnn_walk_ticket(gnn_key key, int64_t n, int64_t i)
{
    return (int64_t)gnn_below(gnn_key_fold(key, (uint64_t)i), (uint64_t)(n - i));
}

/* Floyd's step m takes this offer, or n - k + m if an earlier step has it. */
GNN_INLINE int64_t gnn_floyd_offer(gnn_key key, int64_t n, int32_t k, int32_t m)
{
    return (int64_t)gnn_below(gnn_key_fold(key, (uint64_t)m), (uint64_t)(n - k + m) + 1);
}

/* Whether a block's counts fit 32 bits. The message takes n_drawn. */
GNN_INLINE bool gnn_block_fits(int64_t n_dst, int64_t n_drawn)
{
    return n_drawn + n_dst < INT32_MAX - 2;
}
#define GNN_BLOCK_TOO_LARGE                                                                                            \
    "a batch reaches %" PRId64 " edges in one layer, past the limit of 2^31; lower --batch-size or --fanout"

/* For coefficients, a node's degree leaves out the stored loops that are being replaced. */
GNN_INLINE float gnn_degree_without(int64_t n_stored, uint32_t n_loops)
{
    return n_stored > n_loops ? (float)(n_stored - n_loops) : 0;
}

/* How many of a dst's edges each drawn one stands for. `loop` is 1 with self-loops, and else 0. */
GNN_INLINE float gnn_stands_for(float dst_degree, int32_t n_edges, float loop)
{
    float n_drawn = (float)n_edges - loop;
    return n_drawn > 0 ? dst_degree / n_drawn : 1;
}

/* No product feeds a sum, so no compiler can fuse them and round differently. */
GNN_INLINE float gnn_coefficient(float stands_for, float src_degree, float dst_degree, float loop)
{
    return stands_for / sqrtf((src_degree + loop > 0 ? src_degree + loop : 1) * (dst_degree + loop));
}

#endif
