/* The nodes of a batch so far: a bitmap, with a count for each line of 256. A prefix sum over the lines then gives any
 * member's rank from one sector of bits. Each hop's nodes include the last one's, so it is emptied once a batch. */
#ifndef GNN_CUDA_SAMPLE_SET_CUH
#define GNN_CUDA_SAMPLE_SET_CUH

#include "cuda/layout.cuh"

struct NodeSet {
    static constexpr int line_words = 8, line_nodes = 32 * line_words;
    using Line = Pack<line_words, unsigned>;

    int64_t n_lines;
    Line *lines;
    int32_t *n_members, *n_before; /* (n_lines) */

    /* True for exactly one of the calls that add a node. */
    __device__ bool add(gnn_node node) const
    {
        unsigned bit = 1u << node % 32;
        if (atomicOr(&lines[node / line_nodes].at[node / 32 % line_words], bit) & bit) return false;
        atomicAdd(&n_members[node / line_nodes], 1);
        return true;
    }

    /* Once n_before is up to date. */
    __device__ int32_t rank(gnn_node node) const
    {
        Line line = lines[node / line_nodes];
        int32_t n = n_before[node / line_nodes], word = node / 32 % line_words;
        EACH_OF (w, line_words) n += __popc(line.at[w] & (w < word ? ~0u : w == word ? (1u << node % 32) - 1 : 0));
        return n;
    }
};

#endif
