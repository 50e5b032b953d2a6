/* One hop of the GPU's sampler, which makes one block. Each dst gets a run of slots: one for each edge that it draws,
 * after one for its self-loop if it is to have one. Slots become edges, and the edges' sources become ranks in a set.
 * Threads take single slots or edges, so that a hub is spread over many.
 *
 * Counts stay on the GPU. One that outgrows its room cancels all that depends on it, and the host finds out later. */
#ifndef GNN_CUDA_SAMPLE_HOP_CUH
#define GNN_CUDA_SAMPLE_HOP_CUH

#include "cuda/sample_set.cuh"
#include "sampler/sampling.h"

struct Count {
    int64_t *value; /* negative until it is known */
    int64_t room;

    /* Negative unless it is known and fits. */
    __device__ int64_t get() const
    {
        return *value <= room ? *value : -1;
    }

    /* The size of a job that needs this count. */
    __device__ int64_t gate(int64_t size) const
    {
        return get() < 0 ? -1 : size;
    }
};

/* A node's stored edges. */
struct alignas(16) Span {
    int64_t first, degree;
};

/* What the hops use in turn. */
struct Scratch {
    int64_t *of_part; /* for scans */
    Span *spans;      /* by dst, and later by src if there are coefficients */
    float *degrees;   /* by src */
    int64_t *picks;   /* by slot: which of its dst's stored edges */
    int32_t *edge_dst;
    bool *introduces; /* by edge: it was the one to add its source to the set */

    /* Without self-loops slots are edges, and the first two are the block's offsets and edge_dst. */
    int32_t *slot_offsets;
    int32_t *slot_dst;
    gnn_node *slot_sources;
    int32_t *splits; /* by dst: the slot before which its self-loop belongs */

    int32_t *spare_order, *ranks_in_run, *bins; /* for transposing */
};

/* The arrays of a gnn_block. */
struct BlockArrays {
    gnn_node *src_nodes, *dst_nodes;
    int32_t *dst_in_src, *offsets, *src; /* src holds nodes until they are numbered */
    float *coefficients;
    int32_t *out_offsets, *out_edge, *out_dst;
};

struct Hop : Scratch, BlockArrays {
    gnn_device_graph graph;
    NodeSet set;
    Count n_dst, n_slots, n_edges, n_src;
    gnn_key key;
    int32_t fanout;
    bool from_seeds, self_loops;

    __device__ Span read_span(gnn_node node) const
    {
        int64_t first = graph.offsets[node];
        return {first, graph.offsets[node + 1] - first};
    }
};

constexpr int max_digit_bits = 10; /* `bins` has 2^this more entries than there are edges */

/* In this order. */
void draw_edges(Gpu &gpu, const Hop &h);
void number_sources(Gpu &gpu, const Hop &h);
void add_coefficients(Gpu &gpu, const Hop &h);
void transpose(Gpu &gpu, const Hop &h);

void empty_set(Gpu &gpu, const NodeSet &set);

#endif
