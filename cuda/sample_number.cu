/* Numbers a hop's nodes by their rank in the set, and gives its edges their coefficients. */
#include "cuda/sample_hop.cuh"
#include "cuda/sample_scan.cuh"
#include "sampler/rules.h"

namespace
{

struct CountNodes : ScanJob {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_edges.gate(h.set.n_lines);
    }

    __device__ int64_t length(int64_t line) const
    {
        return h.set.n_members[line];
    }

    __device__ void place(int64_t line, int64_t n_before) const
    {
        h.set.n_before[line] = int32_t(n_before);
    }

    __device__ void finish(int64_t total) const
    {
        *h.n_src.value = total;
    }
};

/* The edges, then the dst. A new node is listed by the edge that introduced it, to the same effect whichever it was. */
struct RankNodes {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_src.gate(h.n_edges.get() + h.n_dst.get());
    }

    __device__ void operator()(int64_t i) const
    {
        int64_t v = i - h.n_edges.get();
        gnn_node node = v < 0 ? gnn_node(h.src[i]) : h.dst_nodes[v];
        int32_t u = h.set.rank(node);
        if (v < 0) h.src[i] = u;
        else h.dst_in_src[v] = u;
        if (v >= 0 || h.introduces[i]) h.src_nodes[u] = node;
    }
};

struct EmptyLines {
    NodeSet set;

    __device__ int64_t size() const
    {
        return set.n_lines;
    }

    __device__ void operator()(int64_t line) const
    {
        if (!set.n_members[line]) return;
        set.n_members[line] = 0;
        EACH_OF (w, NodeSet::line_words) set.lines[line].at[w] = 0;
    }
};

struct ReadDegrees {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_src.get();
    }

    __device__ void operator()(int64_t u) const
    {
        gnn_node node = h.src_nodes[u];
        uint32_t n_loops = h.self_loops && h.graph.loops ? h.graph.loops[node] : 0;
        Span span = h.read_span(node);
        h.spans[u] = span;
        h.degrees[u] = gnn_degree_without(span.degree, n_loops);
    }
};

struct WeighEdges {
    Hop h;

    __device__ int64_t size() const
    {
        return h.n_src.gate(h.n_edges.get());
    }

    __device__ void operator()(int64_t e) const
    {
        int32_t v = h.edge_dst[e], u = h.src[e], self = h.dst_in_src[v];
        float loop = h.self_loops ? 1 : 0;
        float stands_for = gnn_stands_for(h.degrees[self], h.offsets[v + 1] - h.offsets[v], loop);
        h.coefficients[e] =
            gnn_coefficient(h.self_loops && u == self ? 1 : stands_for, h.degrees[u], h.degrees[self], loop);
    }
};

} // namespace

void number_sources(Gpu &gpu, const Hop &h)
{
    scan(gpu, h.set.n_lines, h.of_part, CountNodes{{}, h});
    for_each(gpu, h.n_edges.room + h.n_dst.room, RankNodes{h});
}

void add_coefficients(Gpu &gpu, const Hop &h)
{
    for_each(gpu, h.n_src.room, ReadDegrees{h});
    for_each(gpu, h.n_edges.room, WeighEdges{h});
}

void empty_set(Gpu &gpu, const NodeSet &set)
{
    for_each(gpu, set.n_lines, EmptyLines{set});
}
