/* Divides the sampler's memory, and a batch's, into arrays. */
#include "cuda/sample_room.cuh"

#include "cuda/sample_scan.cuh"

namespace
{

struct Carver {
    void *memory;
    size_t bytes = 0;

    template <class T> void take(T *&array, int64_t n, size_t alignment = 256)
    {
        bytes = gnn_round_up(bytes, alignment);
        array = memory ? reinterpret_cast<T *>(static_cast<char *>(memory) + bytes) : nullptr;
        bytes += n * sizeof(T);
    }
};

int64_t largest(const int64_t *counts, int n)
{
    int64_t most = 0;
    for (int i = 0; i < n; i++) most = gnn_max(most, counts[i]);
    return most;
}

} // namespace

Room room_for(const gnn_sampling &how, const gnn_block *expected)
{
    Room room = {};
    for (int hop = 0; hop < how.n_layers; hop++) {
        const gnn_block &g = expected[how.n_layers - 1 - hop];
        room.nodes[hop] = gnn_max(room.nodes[hop], g.n_dst);
        room.nodes[hop + 1] = g.n_src;
        /* Each dst may draw a stored loop, which takes a slot and makes no edge. */
        room.slots[hop] = gnn_min(int64_t(g.n_edges) + (how.self_loops ? g.n_dst : 0), INT32_MAX);
    }
    return room;
}

size_t lay_out_set(int64_t n_nodes, void *memory, NodeSet &set)
{
    Carver c = {memory};
    set.n_lines = gnn_max(1, gnn_ceil_div(n_nodes, NodeSet::line_nodes));
    c.take(set.lines, set.n_lines);
    c.take(set.n_members, set.n_lines);
    c.take(set.n_before, set.n_lines);
    return c.bytes;
}

size_t lay_out_scratch(const gnn_sampling &how, const Room &room, void *memory, Scratch &s)
{
    int64_t n_dst = largest(room.nodes, how.n_layers), n_nodes = largest(room.nodes, how.n_layers + 1);
    int64_t n_slots = largest(room.slots, how.n_layers);
    int64_t n_sorted = largest(room.slots, how.n_layers - !how.input_gradient);
    Carver c = {memory};
    s = {};
    c.take(s.of_part, max_scan_parts);
    c.take(s.spans, how.normalize ? n_nodes : n_dst);
    if (how.normalize) c.take(s.degrees, n_nodes);
    c.take(s.edge_dst, n_slots);

    Carver sorting = c; /* It starts when the rest is no longer needed, and so takes the same bytes. */
    sorting.take(s.spare_order, n_sorted);
    sorting.take(s.ranks_in_run, n_sorted);
    sorting.take(s.bins, n_sorted + (1 << max_digit_bits));

    c.take(s.picks, n_slots);
    c.take(s.introduces, n_slots);
    if (how.self_loops) {
        c.take(s.slot_offsets, n_dst + 1);
        c.take(s.slot_sources, n_slots);
        c.take(s.slot_dst, n_slots);
        c.take(s.splits, n_dst);
    }
    return c.bytes > sorting.bytes ? c.bytes : sorting.bytes;
}

size_t lay_out_batch(const gnn_sampling &how, const Room &room, void *memory, BatchArrays &batch)
{
    Carver c = {memory};
    batch = {};
    c.take(batch.tally, 1);
    c.take(batch.hops[0].dst_nodes, room.nodes[0], alignof(gnn_node));
    for (int hop = 0; hop < how.n_layers; hop++) {
        BlockArrays &a = batch.hops[hop];
        int64_t n_dst = room.nodes[hop], n_src = room.nodes[hop + 1], n_edges = room.slots[hop];
        if (hop) a.dst_nodes = batch.hops[hop - 1].src_nodes;
        c.take(a.src_nodes, n_src);
        c.take(a.dst_in_src, n_dst);
        c.take(a.offsets, n_dst + 1);
        c.take(a.src, n_edges);
        if (how.normalize) c.take(a.coefficients, n_edges);
        if (!is_transposable(how, hop)) continue;
        c.take(a.out_offsets, n_src + 1);
        c.take(a.out_edge, n_edges);
        c.take(a.out_dst, n_edges);
    }
    return c.bytes;
}
