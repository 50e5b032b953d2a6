/* Makes layered blocks of the edges that hop.c draws. */
#include "sampler/hop.h"
#include "sampler/rules.h"

gnn_status gnn_sampler_create(const gnn_graph *graph, const gnn_sampling *how, gnn_reader *reader, gnn_sampler **out,
                              gnn_error *err)
{
    *out = NULL;
    if (how->normalize && !gnn_graph_is_plain(graph))
        return gnn_fail(err, GNN_EUSAGE, "%s: GCN's coefficients need one node type and one relation", graph->path);
    if (how->method == GNN_DRAW_WEIGHTED && !graph->weighted)
        return gnn_fail(err, GNN_EUSAGE, "%s: the graph was opened without its weights", graph->path);
    gnn_sampler *s = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *s = (gnn_sampler){.graph = graph, .how = *how, .reader = reader, .max_bytes = SIZE_MAX};
    gnn_status rc = gnn_node_set_create(&s->set, graph->n_nodes, err);
    if (rc) gnn_sampler_destroy(s);
    else *out = s;
    return rc;
}

void gnn_sampler_destroy(gnn_sampler *s)
{
    if (!s) return;
    gnn_node_set_destroy(&s->set);
    gnn_buffer *buffers[] = {&s->rows, &s->spans, &s->words, &s->degrees, &s->piece, &s->heaps};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    gnn_free(s);
}

void gnn_sampler_limit(gnn_sampler *s, size_t batch_bytes)
{
    s->max_bytes = batch_bytes;
}

size_t gnn_sampler_bytes(const gnn_graph *graph, const gnn_sampling *how, const gnn_block *blocks,
                         const gnn_typed_layer *typed)
{
    int64_t most_edges = 0, most_lists = 2 * (int64_t)how->max_excluded, most_drawn = 0;
    for (int l = 0; l < how->n_layers; l++) {
        int64_t n_edges = 0, n_lists = 0;
        for (int r = 0, hop = how->n_layers - 1 - l; r < graph->topology.n_relations; r++) {
            const gnn_block *g = gnn_graph_is_plain(graph) ? &blocks[l] : &typed[l].relations[r];
            int64_t fanout = gnn_max(gnn_relation_fanout(how, r, hop, true), gnn_relation_fanout(how, r, hop, false));
            n_edges += g->n_edges, n_lists += how->normalize ? g->n_src : g->n_dst;
            most_drawn = gnn_max(most_drawn, gnn_min(fanout, g->n_edges));
        }
        most_edges = gnn_max(most_edges, n_edges), most_lists = gnn_max(most_lists, n_lists);
    }
    bool ranks = how->method != GNN_DRAW_UNIFORM;
    int64_t n_routed = how->owners ? gnn_min(graph->n_nodes, (int64_t)how->owners->n_ranks * blocks[0].n_src) : 0;
    return gnn_node_set_bytes(graph->n_nodes) + 8 * (size_t)n_routed +
           (16 + sizeof(gnn_span) + (how->normalize ? 8 : 0)) * (size_t)most_lists +
           (how->self_loops ? 4 * (size_t)most_edges : 0) + (ranks || how->max_excluded ? GNN_SCAN_BYTES : 0) +
           (ranks ? GNN_MAX_WINDOW * gnn_heap_bytes(most_drawn) : 0);
}

/* One layer of one batch. */
typedef struct layer {
    const gnn_topology *topology;
    gnn_block *whole, *types, *relations;
    gnn_block_memory *memory;
} layer;

static int32_t edges_of(const layer *y)
{
    int32_t n = 0;
    for (int r = 0; r < y->topology->n_relations; r++) n += y->relations[r].n_edges;
    return n;
}

/* Puts each dst once among its own sources, where the order has it. */
static void put_loops(gnn_block *g, const gnn_node *drawn, gnn_node *sources)
{
    int32_t *offsets = (int32_t *)g->offsets, n = 0;
    for (int32_t v = 0, e = 0; v < g->n_dst; offsets[++v] = n) {
        gnn_node self = g->dst_nodes[v];
        for (; e < offsets[v + 1] && drawn[e] < self; e++) sources[n++] = drawn[e];
        sources[n++] = self;
        for (; e < offsets[v + 1]; e++)
            if (drawn[e] != self) sources[n++] = drawn[e];
    }
    g->n_edges = n;
}

/* Only relations within one type can have them. */
static gnn_status add_self_loops(gnn_sampler *s, const layer *y, gnn_error *err)
{
    size_t n_edges = (size_t)edges_of(y);
    gnn_status rc = gnn_buffer_reserve(&s->words, n_edges, sizeof(gnn_node), err);
    if (rc) return rc;
    gnn_node *sources = y->memory->edges.data;
    const gnn_node *drawn = memcpy(s->words.data, sources, n_edges * sizeof *sources);
    for (int r = 0; r < y->topology->n_relations; r++) {
        gnn_block *g = &y->relations[r];
        int32_t n_drawn = g->n_edges;
        if (y->topology->relations[r].src_type == y->topology->relations[r].dst_type) put_loops(g, drawn, sources);
        else memcpy(sources, drawn, (size_t)n_drawn * sizeof *sources);
        g->src = (const int32_t *)sources;
        drawn += n_drawn, sources += g->n_edges;
    }
    return GNN_OK;
}

static void count_from(int32_t first, int32_t *indices, int32_t n)
{
    for (int32_t i = 0; first && i < n; i++) indices[i] -= first;
}

/* Gives each type its run of the layer's src, and makes indices count from the start of those runs. */
static void divide_src(const layer *y, int32_t *dst_in_src)
{
    const gnn_topology *t = y->topology;
    const gnn_block all = *y->whole;
    for (int type = 0, first = 0; type < t->n_types; first += y->types[type++].n_src) {
        gnn_block *g = &y->types[type];
        g->src_nodes = all.src_nodes + first;
        g->n_src = gnn_count_below(all.src_nodes, all.n_src, t->first_of_type[type + 1]) - first;
        g->dst_in_src = dst_in_src;
        count_from(first, dst_in_src, g->n_dst);
        dst_in_src += g->n_dst;
    }
    for (int r = 0; r < t->n_relations; r++) {
        gnn_block *g = &y->relations[r];
        g->src_nodes = y->types[t->relations[r].src_type].src_nodes;
        g->n_src = y->types[t->relations[r].src_type].n_src;
        count_from((int32_t)(g->src_nodes - all.src_nodes), (int32_t *)g->src, g->n_edges);
    }
}

/* Lists the src nodes behind the edges' sources, and turns those into indices of the list. */
static gnn_status number_sources(gnn_node_set *set, const layer *y, gnn_error *err)
{
    gnn_block *g = y->whole;
    gnn_block_memory *m = y->memory;
    gnn_status rc = gnn_buffer_reserve(&m->dst_in_src, (size_t)g->n_dst, sizeof(int32_t), err);
    if (rc) return rc;
    gnn_node *sources = m->edges.data;
    int32_t n_edges = edges_of(y);
    gnn_node_set_add(set, g->dst_nodes, g->n_dst);
    gnn_node_set_add(set, sources, n_edges);
    g->n_src = gnn_node_set_list(set, sources + n_edges);
    gnn_node_set_rank(set, g->dst_nodes, g->n_dst, m->dst_in_src.data);
    gnn_node_set_rank(set, sources, n_edges, m->edges.data);
    gnn_node_set_clear(set);
    g->src_nodes = sources + n_edges;
    divide_src(y, m->dst_in_src.data);
    return GNN_OK;
}

static bool has_loop(gnn_holes holes, gnn_span list)
{
    for (; holes.at != holes.end && holes.at->span.first < list.end; holes.at++)
        if (holes.at->is_loop) return true;
    return false;
}

/* Each src node's in-degree, without the excluded edges, and without the stored loops if they are being replaced. */
static gnn_status read_degrees(gnn_sampler *s, const gnn_block *g, gnn_holes holes, gnn_error *err)
{
    const gnn_table *loop_table = s->how.self_loops ? s->graph->relations->loops : NULL;
    gnn_status rc = gnn_buffer_reserve(&s->spans, (size_t)g->n_src, sizeof(gnn_span), err);
    if (!rc) rc = gnn_spans_read(s, 0, g->src_nodes, g->n_src, s->spans.data, err);
    if (!rc) rc = gnn_buffer_reserve(&s->degrees, (size_t)g->n_src, sizeof(float), err);
    if (!rc && loop_table) rc = gnn_buffer_reserve(&s->words, (size_t)g->n_src, sizeof(uint32_t), err);
    if (!rc && loop_table) {
        int64_t *rows = s->rows.data;
        for (int32_t u = 0; u < g->n_src; u++) rows[u] = g->src_nodes[u];
        rc = gnn_reader_gather(s->reader, loop_table, rows, g->n_src, s->words.data, err);
    }
    const gnn_span *lists = s->spans.data;
    const uint32_t *loops = s->words.data;
    float *degrees = s->degrees.data;
    for (int32_t u = 0; u < g->n_src && !rc; u++) {
        int64_t degree = gnn_holes_degree(&holes, lists[u]);
        degrees[u] = gnn_degree_without(degree, loop_table && !has_loop(holes, lists[u]) ? loops[u] : 0);
    }
    return rc;
}

static gnn_status add_coefficients(gnn_sampler *s, gnn_block *g, gnn_block_memory *m, gnn_holes holes, gnn_error *err)
{
    gnn_status rc = read_degrees(s, g, holes, err);
    if (!rc) rc = gnn_buffer_reserve(&m->coefficients, (size_t)g->n_edges, sizeof(float), err);
    if (rc) return rc;
    const float *degrees = s->degrees.data;
    float *coefficients = m->coefficients.data, loop = s->how.self_loops ? 1 : 0;
    for (int32_t v = 0; v < g->n_dst; v++) {
        int32_t self = g->dst_in_src[v];
        float stands_for = gnn_stands_for(degrees[self], g->offsets[v + 1] - g->offsets[v], loop);
        for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++) {
            bool is_loop = s->how.self_loops && g->src[e] == self;
            coefficients[e] = gnn_coefficient(is_loop ? 1 : stands_for, degrees[g->src[e]], degrees[self], loop);
        }
    }
    g->coefficients = coefficients;
    return GNN_OK;
}

static gnn_status transpose(const layer *y, gnn_error *err)
{
    gnn_block_memory *m = y->memory;
    gnn_block *end = y->relations + y->topology->n_relations;
    size_t n_offsets = 0, n_edges = (size_t)edges_of(y);
    for (const gnn_block *g = y->relations; g < end; g++) n_offsets += (size_t)g->n_src + 2;
    gnn_status rc = gnn_buffer_reserve(&m->out_offsets, n_offsets, sizeof(int32_t), err);
    if (!rc) rc = gnn_buffer_reserve(&m->out_edge, n_edges, sizeof(int32_t), err);
    if (!rc) rc = gnn_buffer_reserve(&m->out_dst, n_edges, sizeof(int32_t), err);
    int32_t *offsets = m->out_offsets.data, *edge = m->out_edge.data, *dst = m->out_dst.data;
    for (gnn_block *g = y->relations; g < end && !rc; g++) {
        gnn_block_transpose(g, offsets, edge, dst);
        offsets += g->n_src + 2, edge += g->n_edges, dst += g->n_edges;
    }
    return rc;
}

/* Completes request k's layer l, whose edges have been drawn. */
static gnn_status complete(gnn_sampler *s, const gnn_request *requests, int k, int l, bool training, gnn_error *err)
{
    gnn_batch *b = requests[k].batch;
    const layer y = {&s->graph->topology, &b->blocks[l], gnn_batch_types(b, l), gnn_batch_relations(b, l),
                     &b->memory[l]};
    gnn_status rc = s->how.self_loops ? add_self_loops(s, &y, err) : GNN_OK;
    if (!rc) rc = number_sources(&s->set, &y, err);
    if (!rc && s->how.normalize) rc = add_coefficients(s, y.whole, y.memory, gnn_holes_of(s, requests, k, 0), err);
    if (!rc && training && (l > 0 || s->how.input_gradient)) rc = transpose(&y, err);
    return rc;
}

static gnn_status route(gnn_sampler *s, const gnn_request *requests, int n, int level, bool training, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int k = 0; s->how.owners && k < n && !rc; k += s->how.owners->n_ranks)
        rc = gnn_level_route(s, requests + k, level, training && (level > 0 || s->how.input_gradient), err);
    return rc;
}

static gnn_block with_dst(const gnn_request *r, int l)
{
    const gnn_batch *b = r->batch;
    const gnn_level *above = &b->levels[l + 1];
    if (above->routes) return (gnn_block){.n_dst = above->n_held, .dst_nodes = above->held};
    if (l + 1 == b->n_layers) return (gnn_block){.n_dst = r->n_seeds, .dst_nodes = r->seeds};
    return (gnn_block){.n_dst = b->blocks[l + 1].n_src, .dst_nodes = b->blocks[l + 1].src_nodes};
}

gnn_status gnn_sampler_sample_window(gnn_sampler *s, const gnn_request *requests, int n, bool training, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++) rc = gnn_request_begin(s, &requests[k], err);
    if (!rc) rc = gnn_holes_find(s, requests, n, err);
    if (!rc) rc = route(s, requests, n, s->how.n_layers, training, err);
    for (int hop = 0; hop < s->how.n_layers && !rc; hop++) {
        int l = s->how.n_layers - 1 - hop;
        for (const gnn_request *r = requests; r < requests + n; r++) r->batch->blocks[l] = with_dst(r, l);
        rc = gnn_hop_draw(s, requests, n, hop, training, NULL, err);
        for (int k = 0; k < n && !rc; k++) rc = complete(s, requests, k, l, training, err);
        if (!rc) rc = route(s, requests, n, l, training, err);
    }
    return rc;
}

gnn_status gnn_sampler_sample(gnn_sampler *s, const gnn_node *seeds, int32_t n_seeds, gnn_key key, bool training,
                              gnn_batch *batch, gnn_error *err)
{
    return gnn_sampler_sample_window(s, &(gnn_request){seeds, n_seeds, key, batch, .series_key = key}, 1, training,
                                     err);
}
