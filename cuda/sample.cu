/* The host's side of the GPU's sampler. It queues all of a batch's hops, waits once, and then learns from the counts
 * whether the batch had room. If not, it makes more and starts again. */
#include <stdlib.h>

#include "cuda/sample_room.cuh"
#include "cuda/sampling.cuh"
#include "sampler/rules.h"

struct gnn_device_sampler {
    gnn_device *device;
    gnn_device_graph graph;
    gnn_sampling how;
    Room room;
    NodeSet set;
    Scratch scratch;
    gnn_buffer set_memory, scratch_memory;
};

namespace
{

/* One try at a batch. */
struct Attempt {
    gnn_key key;
    bool training;
    BatchArrays arrays;
    Tally *tally;    /* pinned */
    gnn_node *nodes; /* pinned: first the seeds, and in the end the input nodes */
};

size_t scratch_bytes(const gnn_sampling &how, const Room &room)
{
    Scratch unused;
    return lay_out_scratch(how, room, nullptr, unused);
}

size_t set_bytes(int64_t n_nodes)
{
    NodeSet unused;
    return lay_out_set(n_nodes, nullptr, unused);
}

size_t sampler_bytes(int64_t n_nodes, const gnn_sampling *how, const gnn_block *expected)
{
    return set_bytes(n_nodes) + gnn_with_headroom(scratch_bytes(*how, room_for(*how, expected)));
}

size_t batch_bytes(const gnn_sampling *how, const gnn_block *expected)
{
    BatchArrays unused;
    return gnn_with_headroom(lay_out_batch(*how, room_for(*how, expected), nullptr, unused));
}

gnn_status reserve_scratch(gnn_device_sampler &s, gnn_error *err)
{
    gnn_status rc =
        gnn_device_reserve(s.device, GNN_DEVICE_MEMORY, &s.scratch_memory, scratch_bytes(s.how, s.room), err);
    if (!rc) lay_out_scratch(s.how, s.room, s.scratch_memory.data, s.scratch);
    return rc;
}

gnn_status reserve_batch(const gnn_device_sampler &s, gnn_device_batch &batch, Attempt &a, gnn_error *err)
{
    size_t bytes = lay_out_batch(s.how, s.room, nullptr, a.arrays);
    size_t pinned_bytes = sizeof(Tally) + gnn_max(s.room.nodes[0], s.room.nodes[s.how.n_layers]) * sizeof(gnn_node);
    gnn_status rc = gnn_device_reserve(s.device, GNN_DEVICE_MEMORY, &batch.on_device, bytes, err);
    if (!rc) rc = gnn_device_reserve(s.device, GNN_PINNED_MEMORY, &batch.pinned, pinned_bytes, err);
    if (rc) return rc;
    lay_out_batch(s.how, s.room, batch.on_device.data, a.arrays);
    a.tally = static_cast<Tally *>(batch.pinned.data);
    a.nodes = reinterpret_cast<gnn_node *>(a.tally + 1);
    return GNN_OK;
}

void destroy(gnn_device_sampler *s)
{
    if (!s) return;
    s->device->backend->release(s->device, GNN_DEVICE_MEMORY, &s->set_memory);
    s->device->backend->release(s->device, GNN_DEVICE_MEMORY, &s->scratch_memory);
    free(s);
}

gnn_status create_set(gnn_device_sampler &s, gnn_error *err)
{
    size_t bytes = set_bytes(s.graph.n_nodes);
    gnn_status rc = s.device->backend->alloc(s.device, GNN_DEVICE_MEMORY, bytes, &s.set_memory, err);
    if (rc) return rc;
    lay_out_set(s.graph.n_nodes, s.set_memory.data, s.set);
    Gpu gpu(s.device, GNN_SAMPLING_STREAM);
    gpu.clear(static_cast<char *>(s.set_memory.data), int64_t(bytes));
    return gpu.status("starting the sampler", err);
}

gnn_status create(gnn_device *d, const gnn_device_graph *graph, const gnn_sampling *how, const gnn_block *expected,
                  gnn_device_sampler **out, gnn_error *err)
{
    *out = nullptr;
    auto *s = static_cast<gnn_device_sampler *>(calloc(1, sizeof(gnn_device_sampler)));
    if (!s) return fail(err, GNN_ENOMEM, "out of memory");
    s->device = d;
    s->graph = *graph;
    s->how = *how;
    s->room = room_for(*how, expected);
    gnn_status rc = create_set(*s, err);
    if (!rc) rc = reserve_scratch(*s, err);
    if (rc) destroy(s);
    else *out = s;
    return rc;
}

Hop describe_hop(const gnn_device_sampler &s, const Attempt &a, int hop)
{
    Tally *counts = a.arrays.tally;
    Count n_slots = {&counts->slots[hop], s.room.slots[hop]};
    Hop h = {s.scratch,
             a.arrays.hops[hop],
             s.graph,
             s.set,
             {&counts->nodes[hop], s.room.nodes[hop]},
             n_slots,
             {&counts->edges[hop], n_slots.room},
             {&counts->nodes[hop + 1], s.room.nodes[hop + 1]},
             gnn_key_fold(a.key, hop),
             gnn_sampling_fanout(&s.how, hop, a.training),
             hop == 0,
             s.how.self_loops};
    if (!h.self_loops) {
        h.n_edges = n_slots;
        h.slot_offsets = h.offsets;
        h.slot_dst = h.edge_dst;
    }
    return h;
}

gnn_status run(const gnn_device_sampler &s, const Attempt &a, const gnn_node *seeds, int32_t n_seeds, gnn_error *err)
{
    int n_hops = s.how.n_layers;
    memset(a.tally, -1, sizeof(Tally));
    a.tally->nodes[0] = n_seeds;
    if (n_seeds) memcpy(a.nodes, seeds, n_seeds * sizeof(gnn_node));

    Gpu gpu(s.device, GNN_SAMPLING_STREAM);
    gpu.transfer(a.arrays.tally, a.tally, sizeof(Tally) + n_seeds * sizeof(gnn_node), cudaMemcpyHostToDevice);
    for (int hop = 0; hop < n_hops; hop++) {
        Hop h = describe_hop(s, a, hop);
        draw_edges(gpu, h);
        number_sources(gpu, h);
        if (s.how.normalize) add_coefficients(gpu, h);
        if (a.training && is_transposable(s.how, hop)) transpose(gpu, h);
    }
    gpu.transfer(a.tally, a.arrays.tally, sizeof(Tally), cudaMemcpyDeviceToHost);
    /* All the room, since to learn how much of it is used would take another wait. */
    gpu.transfer(a.nodes, a.arrays.hops[n_hops - 1].src_nodes, s.room.nodes[n_hops] * sizeof(gnn_node),
                 cudaMemcpyDeviceToHost);
    gpu.mark(GNN_FENCE_SAMPLED);
    empty_set(gpu, s.set); /* after the mark, as the caller need not wait for it */
    gpu.wait(GNN_FENCE_SAMPLED);
    return gpu.status("sampling", err);
}

/* Returns whether the room had to grow. */
bool widen(int64_t &room, int64_t needed)
{
    if (needed <= room) return false;
    room = gnn_min(needed + needed / 8, INT32_MAX);
    return true;
}

/* Widens the room for the first count that outgrew it, after which none is known. */
gnn_status review(gnn_device_sampler &s, const Tally &t, bool &outgrown, gnn_error *err)
{
    outgrown = false;
    for (int hop = 0; hop < s.how.n_layers && !outgrown; hop++) {
        int64_t n_drawn = t.slots[hop] - (s.how.self_loops ? t.nodes[hop] : 0);
        if (!gnn_block_fits(t.nodes[hop], n_drawn)) return fail(err, GNN_ERANGE, GNN_BLOCK_TOO_LARGE, n_drawn);
        outgrown = widen(s.room.slots[hop], t.slots[hop]) || widen(s.room.nodes[hop + 1], t.nodes[hop + 1]);
    }
    return GNN_OK;
}

void publish(const gnn_sampling &how, const Attempt &a, gnn_device_batch &batch)
{
    const Tally &t = *a.tally;
    for (int hop = 0; hop < how.n_layers; hop++) {
        BlockArrays b = a.arrays.hops[hop];
        if (!a.training) b.out_offsets = b.out_edge = b.out_dst = nullptr;
        batch.blocks[how.n_layers - 1 - hop] = {int32_t(t.nodes[hop + 1]),
                                                int32_t(t.nodes[hop]),
                                                int32_t(how.self_loops ? t.edges[hop] : t.slots[hop]),
                                                b.src_nodes,
                                                b.dst_nodes,
                                                b.dst_in_src,
                                                b.offsets,
                                                b.src,
                                                b.coefficients,
                                                b.out_offsets,
                                                b.out_edge,
                                                b.out_dst};
    }
    batch.input_nodes = a.nodes;
}

gnn_status sample(gnn_device_sampler *s, const gnn_node *seeds, int32_t n_seeds, gnn_key key, bool training,
                  gnn_device_batch *batch, gnn_error *err)
{
    for (int32_t i = 0; i < n_seeds; i++)
        if (seeds[i] >= s->graph.n_nodes)
            return fail(err, GNN_ERANGE, "no node %" PRIu32 " to sample from: the graph has %" PRId64, seeds[i],
                        s->graph.n_nodes);
    Room before = s->room;
    widen(s->room.nodes[0], n_seeds);
    Attempt a = {key, training, {}, nullptr, nullptr};
    gnn_status rc = GNN_OK;
    for (bool outgrown = true; outgrown && !rc;) {
        rc = reserve_scratch(*s, err);
        if (!rc) rc = reserve_batch(*s, *batch, a, err);
        if (!rc) rc = run(*s, a, seeds, n_seeds, err);
        if (!rc) rc = review(*s, *a.tally, outgrown, err);
    }
    if (rc) s->room = before; /* or else a batch too large for the GPU would fail all later ones too */
    else publish(s->how, a, *batch);
    return rc;
}

} // namespace

const gnn_device_sampling gpu_sampling = {create, destroy, sample, sampler_bytes, batch_bytes};
