/* One hop of a window. Each request counts its edges and gives each relation a region of 8 bytes an edge. A uniform
 * draw fills that with positions, which the sources then replace, read for the whole window at once. A draw by rank
 * fills it with sources. Last, the regions close up. */
#include "sampler/hop.h"

#include "sampler/draw.h"
#include "sampler/rules.h"

typedef struct hop {
    gnn_sampler *sampler;
    const gnn_request *requests;
    int n_requests, number, layer;
    bool training;
    gnn_buffer *positions;
} hop;

gnn_status gnn_request_begin(const gnn_sampler *s, const gnn_request *r, gnn_error *err)
{
    for (int32_t i = 0; i < r->n_seeds; i++)
        if (r->seeds[i] >= s->graph->n_nodes)
            return gnn_fail(err, GNN_ERANGE, "%s: the graph has %" PRId64 " nodes, and no node %" PRIu32,
                            s->graph->path, s->graph->n_nodes, r->seeds[i]);
    return gnn_batch_reset(r->batch, s->graph, s->how.n_layers, err);
}

static int32_t fanout_of(const hop *h, int relation)
{
    const gnn_sampler *s = h->sampler;
    return s->graph->relations[relation].n_edges ? gnn_relation_fanout(&s->how, relation, h->number, h->training) : 0;
}

/* Returns the relations' dst, summed. */
static int64_t divide_dst(const gnn_topology *t, gnn_batch *batch, int layer)
{
    const gnn_block all = batch->blocks[layer];
    gnn_block *types = gnn_batch_types(batch, layer), *relations = gnn_batch_relations(batch, layer);
    for (int type = 0, first = 0; type < t->n_types; first += types[type++].n_dst) {
        types[type].dst_nodes = first ? all.dst_nodes + first : all.dst_nodes;
        types[type].n_dst = gnn_count_below(all.dst_nodes, all.n_dst, t->first_of_type[type + 1]) - first;
    }
    int64_t n_lists = 0;
    for (int r = 0; r < t->n_relations; r++) {
        relations[r].dst_nodes = types[t->relations[r].dst_type].dst_nodes;
        n_lists += relations[r].n_dst = types[t->relations[r].dst_type].n_dst;
    }
    return n_lists;
}

/* The last hop is by far the largest, so each is held to the limit by itself. */
static gnn_status check_room(const gnn_sampler *s, int64_t n_lists, int64_t n_edges, gnn_error *err)
{
    if (48 * (size_t)n_lists + 16 * (size_t)n_edges <= s->max_bytes) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM, "a batch does not fit in memory");
}

static int64_t count_edges(const gnn_span *lists, gnn_holes holes, int32_t fanout, int32_t n_dst, int32_t *offsets)
{
    int64_t most = fanout == GNN_ALL_NEIGHBORS ? INT64_MAX : fanout, total = 0;
    offsets[0] = 0;
    for (int32_t v = 0; v < n_dst; v++)
        offsets[v + 1] = (int32_t)(total += fanout ? gnn_min(gnn_holes_degree(&holes, lists[v]), most) : 0);
    return total;
}

/* Reads the lists' spans and fills the relations' offsets. This is the one place where a batch's counts are narrowed
 * to 32 bits. */
static gnn_status count_request(const hop *h, int k, int64_t n_lists, int64_t *n_edges, gnn_error *err)
{
    gnn_sampler *s = h->sampler;
    gnn_batch *batch = h->requests[k].batch;
    gnn_buffer *memory = &batch->memory[h->layer].offsets;
    int n_relations = s->graph->topology.n_relations;
    gnn_status rc = gnn_buffer_reserve(&s->spans, (size_t)n_lists, sizeof(gnn_span), err);
    if (!rc) rc = gnn_buffer_reserve(memory, (size_t)(n_lists + n_relations), sizeof(int32_t), err);
    gnn_span *lists = s->spans.data;
    int32_t *offsets = memory->data;
    for (int r = 0; r < n_relations && !rc; r++) {
        gnn_block *g = &gnn_batch_relations(batch, h->layer)[r];
        if (fanout_of(h, r) && (rc = gnn_spans_read(s, r, g->dst_nodes, g->n_dst, lists, err))) break;
        int64_t n = count_edges(lists, gnn_holes_of(s, h->requests, k, r), fanout_of(h, r), g->n_dst, offsets);
        if (!gnn_block_fits(gnn_max(n_lists, batch->blocks[h->layer].n_dst), *n_edges += n))
            return gnn_fail(err, GNN_ERANGE, GNN_BLOCK_TOO_LARGE, *n_edges);
        g->offsets = offsets, g->n_edges = (int32_t)n;
        lists += g->n_dst, offsets += g->n_dst + 1;
    }
    return rc;
}

/* Turns ascending positions that were drawn as if the list had no holes into those of the real list. */
static void step_over(gnn_holes holes, int64_t *positions, int32_t n)
{
    int64_t shift = 0;
    for (int32_t i = 0; i < n; positions[i++] += shift)
        for (; holes.at != holes.end && holes.at->span.first <= positions[i] + shift; holes.at++)
            shift += holes.at->span.end - holes.at->span.first;
}

static void draw_positions(const gnn_span *lists, gnn_holes holes, const gnn_block *g, gnn_key key, int64_t *positions)
{
    for (int32_t v = 0; v < g->n_dst; v++) {
        int64_t *out = positions + g->offsets[v], degree = gnn_holes_degree(&holes, lists[v]);
        int32_t k = g->offsets[v + 1] - g->offsets[v];
        if (k < degree) gnn_draw_sorted(gnn_key_fold(key, g->dst_nodes[v]), lists[v].first, degree, k, out);
        else
            for (int32_t i = 0; i < k; i++) out[i] = lists[v].first + i;
        if (degree < lists[v].end - lists[v].first) step_over(holes, out, k);
    }
}

/* Leaves each relation's src pointing to its region. */
static gnn_status lay_out_request(const hop *h, int k, gnn_error *err)
{
    gnn_sampler *s = h->sampler;
    gnn_batch *batch = h->requests[k].batch;
    gnn_buffer *edges = &batch->memory[h->layer].edges;
    int64_t n_lists = divide_dst(&s->graph->topology, batch, h->layer), n_edges = 0;
    int64_t n_spare = gnn_max(batch->blocks[h->layer].n_dst, s->how.self_loops ? n_lists : 0);
    gnn_status rc = check_room(s, n_lists, 0, err);
    if (!rc) rc = count_request(h, k, n_lists, &n_edges, err);
    if (!rc) rc = check_room(s, n_lists, n_edges, err);
    if (!rc) rc = gnn_buffer_reserve(edges, (size_t)(n_edges + n_spare), sizeof(int64_t), err);
    if (!rc && h->positions) rc = gnn_buffer_reserve(h->positions, (size_t)n_edges, sizeof(int64_t), err);
    if (rc) return rc;
    const gnn_span *lists = s->spans.data;
    int64_t *region = edges->data;
    for (int r = 0; r < s->graph->topology.n_relations; r++) {
        gnn_block *g = &gnn_batch_relations(batch, h->layer)[r];
        g->src = (const int32_t *)region;
        if (g->n_edges && !gnn_draws_by_rank(s, r, fanout_of(h, r)))
            draw_positions(lists, gnn_holes_of(s, h->requests, k, r), g,
                           gnn_relation_key(h->requests[k].key, h->number, r), region);
        lists += g->n_dst, region += g->n_edges;
    }
    return GNN_OK;
}

/* Sources that are in memory replace their positions at once, and the others in one pass over the disk. */
static gnn_status read_sources(const hop *h, int relation, gnn_error *err)
{
    const gnn_sampler *s = h->sampler;
    const gnn_adjacency *a = &s->graph->relations[relation];
    gnn_row_list uncached[GNN_MAX_WINDOW];
    for (int k = 0; k < h->n_requests; k++) {
        const gnn_block *g = &h->requests[k].batch->typed[h->layer].relations[relation];
        int64_t *region = (int64_t *)g->src, n = gnn_table_copy(a->sources, region, g->n_edges, region);
        uncached[k] = (gnn_row_list){.rows = region + n, .n = g->n_edges - n, .out = (char *)(g->src + n)};
    }
    gnn_status rc = gnn_reader_fetch(s->reader, a->source_array, uncached, h->n_requests, err);
    for (int k = 0; k < h->n_requests && !rc; k++) {
        const gnn_block *g = &h->requests[k].batch->typed[h->layer].relations[relation];
        rc = gnn_sources_adopt(s, relation, (gnn_node *)g->src, g->n_edges, err);
    }
    return rc;
}

/* The relations before this one are done, and n_before is their edges in the first request. */
static gnn_status draw_relation(const hop *h, int relation, int64_t n_before, gnn_error *err)
{
    int32_t fanout = fanout_of(h, relation);
    int64_t *positions = h->positions ? (int64_t *)h->positions->data + n_before : NULL;
    if (!fanout) return GNN_OK;
    if (gnn_draws_by_rank(h->sampler, relation, fanout))
        return gnn_draw_by_rank(h->sampler, h->requests, h->n_requests, h->number, relation, fanout, positions, err);
    const gnn_block *g = &h->requests->batch->typed[h->layer].relations[relation];
    if (positions) memcpy(positions, g->src, (size_t)g->n_edges * sizeof *positions);
    return read_sources(h, relation, err);
}

static void close_up(gnn_batch *batch, int layer, int n_relations)
{
    int32_t *to = batch->memory[layer].edges.data;
    for (gnn_block *g = gnn_batch_relations(batch, layer), *end = g + n_relations; g < end; to += g++->n_edges)
        if (g->src != to) g->src = memmove(to, g->src, (size_t)g->n_edges * sizeof *to);
}

gnn_status gnn_hop_draw(gnn_sampler *s, const gnn_request *requests, int n, int hop_number, bool training,
                        gnn_buffer *positions, gnn_error *err)
{
    const hop h = {s, requests, n, hop_number, s->how.n_layers - 1 - hop_number, training, positions};
    int n_relations = s->graph->topology.n_relations;
    int64_t n_before = 0;
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++) rc = lay_out_request(&h, k, err);
    for (int r = 0; r < n_relations && n && !rc; r++) {
        rc = draw_relation(&h, r, n_before, err);
        n_before += requests->batch->typed[h.layer].relations[r].n_edges;
    }
    for (int k = 0; k < n && !rc; k++) close_up(requests[k].batch, h.layer, n_relations);
    return rc;
}
