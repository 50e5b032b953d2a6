/* Keyed random numbers. There is no generator state: a draw is a hash of what it is for, such as (seed, purpose, epoch,
 * step, hop, node, counter). So neither threads, devices nor a node's place in a batch can change it, and any future
 * batch can be computed ahead of time. */
#ifndef GNN_BASE_RANDOM_H
#define GNN_BASE_RANDOM_H

#include <stdint.h>

#include "base/inline.h"

typedef uint64_t gnn_key;

/* The first thing folded into a seed. Runs depend on these numbers: add new ones at the end. */
typedef enum gnn_purpose {
    GNN_FOR_WEIGHTS = 1,
    GNN_FOR_SHUFFLE,
    GNN_FOR_SAMPLING,
    GNN_FOR_EVALUATION,
    GNN_FOR_DROPOUT,
    GNN_FOR_SPLIT,
    GNN_FOR_SYNTHETIC,
    GNN_FOR_NEGATIVES,
    GNN_FOR_EMBEDDINGS,
    GNN_FOR_OWNERS,
} gnn_purpose;

/* A bijection in which every input bit affects every output bit; the constants are SplitMix64's. */
GNN_INLINE uint64_t gnn_mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

/* Derives the key of one part of what `key` stands for. The result also serves as 64 random bits. */
GNN_INLINE gnn_key gnn_key_fold(gnn_key key, uint64_t part)
{
    return gnn_mix(key + (part + 1) * 0x9e3779b97f4a7c15u);
}

GNN_INLINE gnn_key gnn_key_for(uint64_t seed, gnn_purpose purpose)
{
    return gnn_key_fold(gnn_key_fold(0, seed), (uint64_t)purpose);
}

/* Draw number `counter` of a key, in 32-bit arithmetic so that a loop over counters vectorises. */
GNN_INLINE uint32_t gnn_random32(gnn_key key, uint32_t counter)
{
    uint32_t x = (uint32_t)key + counter * 0x9e3779b9u;
    x = (x ^ (x >> 16)) * 0x7feb352du;
    x = (x ^ (x >> 15) ^ (uint32_t)(key >> 32)) * 0x846ca68bu;
    return x ^ (x >> 16);
}

/* Uniform in [0, n), from 64 random bits. */
GNN_INLINE uint64_t gnn_below(uint64_t bits, uint64_t n)
{
    return (uint64_t)(((unsigned __int128)bits * n) >> 64);
}

/* Uniform in [0, 1), from 64 random bits. */
GNN_INLINE double gnn_unit(uint64_t bits)
{
    return (double)(bits >> 11) * (1.0 / 9007199254740992.0);
}

#endif
