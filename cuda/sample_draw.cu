/* Draws a hop's edges, and adds their sources to the set. The draws are those of sampler/draw.c, rearranged so that no
 * step waits for the one before. */
#include "cuda/sample_hop.cuh"
#include "cuda/sample_scan.cuh"
#include "sampler/rules.h"

namespace
{

__device__ int64_t n_drawn(const Hop &h, int64_t degree)
{
    return h.fanout == GNN_ALL_NEIGHBORS || degree < h.fanout ? degree : h.fanout;
}

__device__ void put_edge(const Hop &h, int64_t e, gnn_node source)
{
    h.src[e] = int32_t(source);
    h.introduces[e] = h.set.add(source);
}

/* One dst's draw of k edges among n. */
struct Draw {
    int64_t n;
    int32_t k, first_slot;

    __device__ Draw(const Hop &h, int32_t v)
        : n(h.spans[v].degree), k(int32_t(n_drawn(h, n))), first_slot(h.slot_offsets[v] + h.self_loops)
    {
    }

    __device__ bool by_walk() const
    {
        return k < n && gnn_draws_by_walk(n, k);
    }

    __device__ bool by_floyd() const
    {
        return k < n && !gnn_draws_by_walk(n, k);
    }

    /* Before step m, Floyd's set holds every earlier offer, and n - k + j for each earlier step j that was refused. So
     * the offers alone tell whether step m is refused, along a chain of steps that is seldom longer than one. */
    __device__ int64_t floyd_pick(gnn_key key, int32_t m) const
    {
        int64_t own = gnn_floyd_offer(key, n, k, m), offer = own;
        for (int32_t step = m;; offer = gnn_floyd_offer(key, n, k, step)) {
            for (int32_t j = 0; j < step; j++)
                if (gnn_floyd_offer(key, n, k, j) == offer) return n - k + m;
            if (offer < n - k || offer == n - k + step) return own;
            step = int32_t(offer - (n - k));
        }
    }
};

struct CountSlots : ScanJob {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_dst.get();
    }

    __device__ void prepare(int64_t v) const
    {
        if (h.from_seeds) h.set.add(h.dst_nodes[v]);
        /* The last hop's coefficients needed the same spans. */
        if (h.from_seeds || !h.coefficients) h.spans[v] = h.read_span(h.dst_nodes[v]);
    }

    __device__ int64_t length(int64_t v) const
    {
        return n_drawn(h, h.spans[v].degree) + h.self_loops;
    }

    __device__ void place(int64_t v, int64_t slot) const
    {
        h.slot_offsets[v] = int32_t(slot);
        if (h.self_loops) h.splits[v] = int32_t(slot + length(v));
    }

    __device__ void finish(int64_t total) const
    {
        h.slot_offsets[size()] = int32_t(total);
        *h.n_slots.value = total;
    }
};

struct PickByFloyd {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_slots.get();
    }

    __device__ void operator()(int64_t slot) const
    {
        int32_t v = count_while(int32_t(h.n_dst.get()), [&](int32_t i) { return h.slot_offsets[i + 1] <= slot; });
        h.slot_dst[slot] = v;
        Draw draw(h, v);
        if (draw.by_floyd() && slot >= draw.first_slot)
            h.picks[slot] = draw.floyd_pick(gnn_key_fold(h.key, h.dst_nodes[v]), int32_t(slot - draw.first_slot));
    }
};

/* A warp for each dst, whose degree is below fanout^2 / 16. */
struct PickByWalk {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_slots.gate(h.n_dst.get() * warp_threads);
    }

    /* A lane's choice depends on those of the lower lanes. Each vote settles at least one more, and usually all. */
    __device__ static unsigned lanes_taken(int64_t ticket, int32_t n_wanted)
    {
        for (unsigned taken = 0;;) {
            unsigned next = __ballot_sync(whole_warp, ticket < n_wanted - __popc(taken & lower_lanes()));
            if (next == taken) return taken;
            taken = next;
        }
    }

    __device__ void operator()(int64_t thread) const
    {
        int32_t v = int32_t(thread / warp_threads), lane = int32_t(thread % warp_threads);
        Draw draw(h, v);
        if (!draw.by_walk()) return;
        gnn_key key = gnn_key_fold(h.key, h.dst_nodes[v]);
        int32_t m = 0;
        for (int64_t i = lane; m < draw.k; i += warp_threads) {
            unsigned taken = lanes_taken(i < draw.n ? gnn_walk_ticket(key, draw.n, i) : INT64_MAX, draw.k - m);
            if (taken >> lane & 1) h.picks[draw.first_slot + m + __popc(taken & lower_lanes())] = i;
            m += __popc(taken);
        }
    }
};

/* The one pass over the graph's sources. It also sorts Floyd's picks, each by counting the lesser ones. */
struct ReadSources {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_slots.get();
    }

    __device__ void operator()(int64_t slot) const
    {
        int32_t v = h.slot_dst[slot];
        Draw draw(h, v);
        if (slot < draw.first_slot) return;
        int64_t pick = draw.k < draw.n ? h.picks[slot] : slot - draw.first_slot;
        gnn_node source = h.graph.sources[h.spans[v].first + pick];
        if (draw.by_floyd()) {
            slot = draw.first_slot;
            for (int32_t m = 0; m < draw.k; m++) slot += h.picks[draw.first_slot + m] < pick;
        }
        if (h.self_loops) h.slot_sources[slot] = source;
        else put_edge(h, slot, source);
    }
};

/* Drops the drawn loops, and moves each dst's own from its first slot to just before its first source that is not
 * lower. Sources that are stored in time order may have several such places. */
struct PlaceSelfLoops : ScanJob {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_slots.get();
    }

    __device__ void prepare(int64_t slot) const
    {
        int32_t v = h.slot_dst[slot], own_slot = h.slot_offsets[v];
        gnn_node self = h.dst_nodes[v];
        if (slot > own_slot && h.slot_sources[slot] >= self &&
            (slot == own_slot + 1 || h.slot_sources[slot - 1] < self))
            atomicMin(&h.splits[v], int32_t(slot));
    }

    __device__ int64_t length(int64_t slot) const
    {
        int32_t v = h.slot_dst[slot];
        return slot == h.slot_offsets[v] || h.slot_sources[slot] != h.dst_nodes[v];
    }

    __device__ void place(int64_t slot, int64_t e) const
    {
        if (!length(slot)) return;
        int32_t v = h.slot_dst[slot], split = h.splits[v];
        h.edge_dst[e] = v;
        if (slot == h.slot_offsets[v]) {
            h.offsets[v] = int32_t(e);
            put_edge(h, e + (split - slot - 1), h.dst_nodes[v]);
        } else put_edge(h, e - (slot < split), h.slot_sources[slot]);
    }

    __device__ void finish(int64_t total) const
    {
        h.offsets[h.n_dst.get()] = int32_t(total);
        *h.n_edges.value = total;
    }
};

} // namespace

void draw_edges(Gpu &gpu, const Hop &h)
{
    scan(gpu, h.n_dst.room, h.of_part, CountSlots{{}, h});
    for_each(gpu, h.n_slots.room, PickByFloyd{h});
    bool may_walk = h.fanout > 0 && gnn_draws_by_walk(int64_t(h.fanout) + 1, h.fanout);
    if (may_walk) for_each(gpu, h.n_dst.room * warp_threads, PickByWalk{h});
    for_each(gpu, h.n_slots.room, ReadSources{h});
    if (h.self_loops) scan(gpu, h.n_slots.room, h.of_part, PlaceSelfLoops{{}, h});
}
