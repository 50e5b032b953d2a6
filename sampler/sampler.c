#include "sampler/sampler.h"

#include "sampler/draw.h"
#include "sampler/node_set.h"
#include "sampler/rules.h"

typedef struct span {
    int64_t first, end;
} span;

struct gnn_sampler {
    const gnn_graph *graph;
    gnn_sampling how;
    gnn_reader *reader;
    size_t max_bytes;
    gnn_node_set set;
    gnn_buffer rows;    /* int64_t: what to read next */
    gnn_buffer spans;   /* span: each node's edges */
    gnn_buffer words;   /* uint32_t: sources before self-loops are put in, or counts of loops */
    gnn_buffer degrees; /* float */
};

gnn_status gnn_sampler_create(const gnn_graph *graph, const gnn_sampling *how, gnn_reader *reader, gnn_sampler **out,
                              gnn_error *err)
{
    *out = NULL;
    if (!gnn_graph_is_plain(graph)) return gnn_fail(err, GNN_EINPUT, "%s: the graph is not plain", graph->path);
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
    gnn_buffer *buffers[] = {&s->rows, &s->spans, &s->words, &s->degrees};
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
    (void)typed;
    size_t n_edges = 0, n_spans = (size_t)(how->normalize ? blocks[0].n_src : blocks[0].n_dst);
    for (int l = 0; l < how->n_layers; l++) n_edges = (size_t)gnn_max((int64_t)n_edges, blocks[l].n_edges);
    return gnn_node_set_bytes(graph->n_nodes) + (16 + sizeof(span) + (how->normalize ? 8 : 0)) * n_spans +
           (how->self_loops ? 4 * n_edges : 0);
}

static gnn_status damaged(const gnn_sampler *s, const char *array, gnn_error *err)
{
    return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: its %s are out of range; run gnn-info --verify",
                    s->graph->path, array);
}

static gnn_status read_spans(gnn_sampler *s, const gnn_node *nodes, int64_t n, gnn_error *err)
{
    gnn_status rc = gnn_buffer_reserve(&s->rows, (size_t)n, 2 * sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_reserve(&s->spans, (size_t)n, sizeof(span), err);
    if (rc) return rc;
    int64_t *rows = s->rows.data;
    for (int64_t i = 0; i < n; i++) rows[2 * i] = nodes[i], rows[2 * i + 1] = (int64_t)nodes[i] + 1;
    rc = gnn_reader_gather(s->reader, s->graph->relations->offsets, rows, 2 * n, s->spans.data, err);
    if (rc) return rc;

    const span *spans = s->spans.data;
    int64_t reached = 0;
    bool ascending = true;
    for (int64_t i = 0; i < n; reached = spans[i++].end)
        ascending &= reached <= spans[i].first && spans[i].first <= spans[i].end;
    return ascending && reached <= s->graph->n_edges ? GNN_OK : damaged(s, "offsets", err);
}

/* Fills the block's offsets. This is the one place where a batch's counts are narrowed to 32 bits. */
static gnn_status count_edges(const span *spans, int32_t fanout, gnn_block *g, gnn_block_memory *m, gnn_error *err)
{
    gnn_status rc = gnn_buffer_reserve(&m->offsets, (size_t)g->n_dst + 1, sizeof(int32_t), err);
    if (rc) return rc;
    int32_t *offsets = m->offsets.data;
    int64_t most = fanout == GNN_ALL_NEIGHBORS ? INT64_MAX : fanout, total = 0;
    offsets[0] = 0;
    for (int32_t v = 0; v < g->n_dst; v++)
        offsets[v + 1] = (int32_t)(total += gnn_min(spans[v].end - spans[v].first, most));
    if (!gnn_block_fits(g->n_dst, total)) return gnn_fail(err, GNN_ERANGE, GNN_BLOCK_TOO_LARGE, total);
    g->offsets = offsets;
    g->n_edges = (int32_t)total;
    return GNN_OK;
}

static void draw_positions(const span *spans, const gnn_block *g, gnn_key key, int64_t *positions)
{
    for (int32_t v = 0; v < g->n_dst; v++) {
        int64_t *out = positions + g->offsets[v], degree = spans[v].end - spans[v].first;
        int32_t k = g->offsets[v + 1] - g->offsets[v];
        if (k < degree) gnn_draw_sorted(gnn_key_fold(key, g->dst_nodes[v]), spans[v].first, degree, k, out);
        else
            for (int32_t i = 0; i < k; i++) out[i] = spans[v].first + i;
    }
}

/* The last hop is by far the largest, so each is held to the limit by itself. */
static gnn_status check_room(const gnn_sampler *s, const gnn_block *g, gnn_error *err)
{
    if (48 * (size_t)g->n_dst + 16 * (size_t)g->n_edges <= s->max_bytes) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM, "a batch does not fit in memory");
}

/* Draws a block's edges. Sources that are in memory replace their positions at once; `rest` asks for the others. */
static gnn_status draw_edges(gnn_sampler *s, int32_t fanout, gnn_key key, gnn_block *g, gnn_block_memory *m,
                             gnn_row_list *rest, gnn_error *err)
{
    gnn_status rc = check_room(s, g, err);
    if (!rc) rc = read_spans(s, g->dst_nodes, g->n_dst, err);
    if (!rc) rc = count_edges(s->spans.data, fanout, g, m, err);
    if (!rc) rc = check_room(s, g, err);
    if (!rc) rc = gnn_buffer_reserve(&m->edges, (size_t)g->n_edges + (size_t)g->n_dst, sizeof(int64_t), err);
    if (rc) return rc;
    int64_t *positions = m->edges.data;
    draw_positions(s->spans.data, g, key, positions);
    int64_t n = gnn_table_copy(s->graph->relations->sources, positions, g->n_edges, m->edges.data);
    *rest =
        (gnn_row_list){.rows = positions + n, .n = g->n_edges - n, .out = (char *)m->edges.data + n * sizeof(gnn_node)};
    return GNN_OK;
}

static gnn_status check_sources(const gnn_sampler *s, const gnn_node *sources, int32_t n, gnn_error *err)
{
    bool known = true;
    for (int32_t e = 0; e < n; e++) known &= sources[e] < s->graph->n_nodes;
    return known ? GNN_OK : damaged(s, "edges", err);
}

/* Puts each dst once among its own sources, where the order has it. */
static gnn_status add_self_loops(gnn_sampler *s, gnn_block *g, gnn_block_memory *m, gnn_error *err)
{
    gnn_status rc = gnn_buffer_reserve(&s->words, (size_t)g->n_edges, sizeof(gnn_node), err);
    if (rc) return rc;
    gnn_node *sources = m->edges.data;
    const gnn_node *drawn = memcpy(s->words.data, sources, (size_t)g->n_edges * sizeof *sources);
    int32_t *offsets = m->offsets.data, n = 0;
    for (int32_t v = 0, e = 0; v < g->n_dst; offsets[++v] = n) {
        gnn_node self = g->dst_nodes[v];
        for (; e < offsets[v + 1] && drawn[e] < self; e++) sources[n++] = drawn[e];
        sources[n++] = self;
        for (; e < offsets[v + 1]; e++)
            if (drawn[e] != self) sources[n++] = drawn[e];
    }
    g->n_edges = n;
    return GNN_OK;
}

/* Lists the src nodes behind the edges' sources, and turns those into indices of the list. */
static gnn_status number_sources(gnn_node_set *set, gnn_block *g, gnn_block_memory *m, gnn_error *err)
{
    gnn_status rc = gnn_buffer_reserve(&m->dst_in_src, (size_t)g->n_dst, sizeof(int32_t), err);
    if (rc) return rc;
    gnn_node *sources = m->edges.data;
    gnn_node_set_add(set, g->dst_nodes, g->n_dst);
    gnn_node_set_add(set, sources, g->n_edges);
    g->n_src = gnn_node_set_list(set, sources + g->n_edges);
    gnn_node_set_rank(set, g->dst_nodes, g->n_dst, m->dst_in_src.data);
    gnn_node_set_rank(set, sources, g->n_edges, m->edges.data);
    gnn_node_set_clear(set);
    g->src_nodes = sources + g->n_edges;
    g->dst_in_src = m->dst_in_src.data;
    g->src = m->edges.data;
    return GNN_OK;
}

/* Each src node's in-degree, without the stored loops if they are being replaced. */
static gnn_status read_degrees(gnn_sampler *s, const gnn_block *g, gnn_error *err)
{
    bool has_loops = s->how.self_loops && s->graph->relations->loops;
    gnn_status rc = read_spans(s, g->src_nodes, g->n_src, err);
    if (!rc) rc = gnn_buffer_reserve(&s->degrees, (size_t)g->n_src, sizeof(float), err);
    if (!rc && has_loops) rc = gnn_buffer_reserve(&s->words, (size_t)g->n_src, sizeof(uint32_t), err);
    if (!rc && has_loops) {
        int64_t *rows = s->rows.data;
        for (int32_t u = 0; u < g->n_src; u++) rows[u] = g->src_nodes[u];
        rc = gnn_reader_gather(s->reader, s->graph->relations->loops, rows, g->n_src, s->words.data, err);
    }
    const span *spans = s->spans.data;
    const uint32_t *loops = s->words.data;
    float *degrees = s->degrees.data;
    for (int32_t u = 0; u < g->n_src && !rc; u++)
        degrees[u] = gnn_degree_without(spans[u].end - spans[u].first, has_loops ? loops[u] : 0);
    return rc;
}

static gnn_status add_coefficients(gnn_sampler *s, gnn_block *g, gnn_block_memory *m, gnn_error *err)
{
    gnn_status rc = read_degrees(s, g, err);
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

static gnn_status transpose(gnn_block *g, gnn_block_memory *m, gnn_error *err)
{
    gnn_status rc = gnn_buffer_reserve(&m->out_offsets, (size_t)g->n_src + 2, sizeof(int32_t), err);
    if (!rc) rc = gnn_buffer_reserve(&m->out_edge, (size_t)g->n_edges, sizeof(int32_t), err);
    if (!rc) rc = gnn_buffer_reserve(&m->out_dst, (size_t)g->n_edges, sizeof(int32_t), err);
    if (!rc) gnn_block_transpose(g, m->out_offsets.data, m->out_edge.data, m->out_dst.data);
    return rc;
}

/* Completes a block whose edges' sources have been read. */
static gnn_status complete(gnn_sampler *s, bool transposed, gnn_block *g, gnn_block_memory *m, gnn_error *err)
{
    gnn_status rc = check_sources(s, m->edges.data, g->n_edges, err);
    if (!rc && s->how.self_loops) rc = add_self_loops(s, g, m, err);
    if (!rc) rc = number_sources(&s->set, g, m, err);
    if (!rc && s->how.normalize) rc = add_coefficients(s, g, m, err);
    if (!rc && transposed) rc = transpose(g, m, err);
    return rc;
}

gnn_status gnn_sampler_sample_window(gnn_sampler *s, const gnn_request *requests, int n, bool training, gnn_error *err)
{
    gnn_row_list uncached[GNN_MAX_WINDOW];
    gnn_status rc = GNN_OK;
    for (int hop = 0; hop < s->how.n_layers && !rc; hop++) {
        int layer = s->how.n_layers - 1 - hop;
        for (int k = 0; k < n && !rc; k++) {
            const gnn_request *r = &requests[k];
            if (!hop && (rc = gnn_batch_reset(r->batch, s->graph, s->how.n_layers, err))) break;
            gnn_block *g = &r->batch->blocks[layer];
            *g = (gnn_block){.n_dst = hop ? g[1].n_src : r->n_seeds, .dst_nodes = hop ? g[1].src_nodes : r->seeds};
            rc = draw_edges(s, gnn_sampling_fanout(&s->how, hop, training), gnn_key_fold(r->key, (uint64_t)hop), g,
                            &r->batch->memory[layer], &uncached[k], err);
        }
        if (!rc) rc = gnn_reader_fetch(s->reader, s->graph->relations->source_array, uncached, n, err);
        bool transposed = training && (layer > 0 || s->how.input_gradient);
        for (int k = 0; k < n && !rc; k++)
            rc = complete(s, transposed, &requests[k].batch->blocks[layer], &requests[k].batch->memory[layer], err);
    }
    return rc;
}

gnn_status gnn_sampler_sample(gnn_sampler *s, const gnn_node *seeds, int32_t n_seeds, gnn_key key, bool training,
                              gnn_batch *batch, gnn_error *err)
{
    return gnn_sampler_sample_window(s, &(gnn_request){seeds, n_seeds, key, .batch = batch}, 1, training, err);
}
