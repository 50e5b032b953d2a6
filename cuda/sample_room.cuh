/* How large a batch may be, and where that puts its arrays. Each lay_out function returns the bytes that it needs, and
 * may be given NULL as `memory` to learn only that. */
#ifndef GNN_CUDA_SAMPLE_ROOM_CUH
#define GNN_CUDA_SAMPLE_ROOM_CUH

#include "cuda/sample_hop.cuh"

/* By hop, from the seeds outwards. A hop's dst are nodes[hop], and its src are nodes[hop + 1]. */
struct Room {
    int64_t nodes[GNN_MAX_LAYERS + 1], slots[GNN_MAX_LAYERS];
};

/* What a batch turned out to need. The seeds, or the input nodes, follow it in memory. */
struct Tally : Room {
    int64_t edges[GNN_MAX_LAYERS]; /* only with self-loops */
};

struct BatchArrays {
    Tally *tally;
    BlockArrays hops[GNN_MAX_LAYERS];
};

inline bool is_transposable(const gnn_sampling &how, int hop)
{
    return hop < how.n_layers - 1 || how.input_gradient;
}

Room room_for(const gnn_sampling &how, const gnn_block *expected);

size_t lay_out_set(int64_t n_nodes, void *memory, NodeSet &set);
size_t lay_out_scratch(const gnn_sampling &how, const Room &room, void *memory, Scratch &s);
size_t lay_out_batch(const gnn_sampling &how, const Room &room, void *memory, BatchArrays &batch);

#endif
