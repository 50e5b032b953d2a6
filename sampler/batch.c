#include "sampler/batch.h"

enum { EXCLUDED_BYTES = 2 * (12 + 2 * 24) }; /* for each direction: the pair, and a hole in two relations */

gnn_status gnn_batch_reset(gnn_batch *batch, const gnn_graph *graph, int n_layers, gnn_error *err)
{
    const gnn_topology *t = &graph->topology;
    size_t n_parts = gnn_graph_is_plain(graph) ? 0 : (size_t)t->n_types + (size_t)t->n_relations;
    gnn_status rc =
        n_parts ? gnn_buffer_reserve(&batch->parts, n_parts * (size_t)n_layers, sizeof(gnn_block), err) : GNN_OK;
    if (rc) return rc;
    batch->n_layers = n_layers;
    memset(batch->blocks, 0, sizeof batch->blocks);
    for (int l = 0; l <= n_layers; l++) batch->levels[l].routes = NULL;
    for (int l = 0; l < n_layers; l++) {
        gnn_block *parts = n_parts ? (gnn_block *)batch->parts.data + (size_t)l * n_parts : &batch->blocks[l];
        memset(parts, 0, n_parts * sizeof *parts);
        batch->typed[l] = (gnn_typed_layer){parts, n_parts ? parts + t->n_types : parts};
    }
    return GNN_OK;
}

void gnn_batch_free(gnn_batch *batch)
{
    for (gnn_block_memory *m = batch->memory; m < batch->memory + GNN_MAX_LAYERS; m++) {
        gnn_buffer *buffers[] = {&m->edges,       &m->dst_in_src, &m->offsets, &m->coefficients,
                                 &m->out_offsets, &m->out_edge,   &m->out_dst};
        for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    }
    for (int l = 0; l <= GNN_MAX_LAYERS; l++) {
        gnn_buffer_free(&batch->levels[l].heads);
        gnn_buffer_free(&batch->levels[l].words);
    }
    gnn_buffer_free(&batch->parts);
    gnn_buffer_free(&batch->pairs);
    gnn_buffer_free(&batch->holes);
}

static int32_t narrowed(int64_t count)
{
    return (int32_t)gnn_min(count, INT32_MAX);
}

static void bound_layer(gnn_batch *batch, const gnn_graph *graph, const gnn_sampling *how, int hop, bool training)
{
    const gnn_topology *t = &graph->topology;
    int layer = how->n_layers - 1 - hop;
    gnn_block *types = gnn_batch_types(batch, layer), *relations = gnn_batch_relations(batch, layer);
    int64_t n_reached[GNN_MAX_TYPES] = {0}, n_src = 0, n_dst = 0;
    for (int type = 0; type < t->n_types && hop; type++) types[type].n_dst = batch->typed[layer + 1].types[type].n_src;
    for (int r = 0; r < t->n_relations; r++) {
        const gnn_relation_ends *ends = &t->relations[r];
        gnn_block *g = &relations[r];
        g->n_dst = types[ends->dst_type].n_dst;
        int64_t n_edges = graph->relations[r].n_edges, fanout = gnn_relation_fanout(how, r, hop, training);
        if (fanout != GNN_ALL_NEIGHBORS) n_edges = gnn_min(n_edges, g->n_dst * fanout);
        if (g->n_edges) n_edges = g->n_edges;
        g->n_edges = narrowed(n_edges + (how->self_loops && ends->src_type == ends->dst_type ? g->n_dst : 0));
        n_reached[ends->src_type] += n_edges;
    }
    for (int type = 0; type < t->n_types; type++) {
        int64_t n_nodes = t->first_of_type[type + 1] - t->first_of_type[type];
        n_src += types[type].n_src = narrowed(gnn_min(n_nodes, n_reached[type] + types[type].n_dst));
        n_dst += types[type].n_dst;
    }
    for (int r = 0; r < t->n_relations; r++) relations[r].n_src = types[t->relations[r].src_type].n_src;
    batch->blocks[layer].n_src = narrowed(n_src), batch->blocks[layer].n_dst = narrowed(n_dst);
}

void gnn_batch_bound(gnn_batch *batch, const gnn_graph *graph, const gnn_sampling *how, bool training)
{
    for (int hop = 0; hop < batch->n_layers; hop++)
        if (!batch->blocks[batch->n_layers - 1 - hop].n_src) bound_layer(batch, graph, how, hop, training);
}

size_t gnn_batch_bytes(const gnn_graph *graph, const gnn_sampling *how, const gnn_block *blocks,
                       const gnn_typed_layer *typed)
{
    const gnn_topology *t = &graph->topology;
    bool plain = gnn_graph_is_plain(graph);
    size_t n_words = 0, n_parts = plain ? 0 : (size_t)how->n_layers * (size_t)(t->n_types + t->n_relations);
    for (int l = 0; l < how->n_layers; l++) {
        bool transposed = l > 0 || how->input_gradient;
        size_t n_src = (size_t)blocks[l].n_src, n_edges = 0;
        for (int r = 0; r < t->n_relations; r++) {
            const gnn_block *g = plain ? &blocks[l] : &typed[l].relations[r];
            n_edges += (size_t)g->n_edges;
            n_words += (size_t)g->n_dst + (transposed ? (size_t)g->n_src : 0);
        }
        n_words += (n_src > n_edges ? n_src : n_edges) + (size_t)blocks[l].n_dst +
                   n_edges * (1 + (how->normalize ? 1 : 0) + (transposed ? 2 : 0));
    }
    return 4 * n_words + n_parts * sizeof(gnn_block) + (size_t)how->max_excluded * EXCLUDED_BYTES;
}

/* A counting sort by src. The counts are kept two places up, so that filling leaves them as the offsets. */
void gnn_block_transpose(gnn_block *g, int32_t *offsets, int32_t *edge, int32_t *dst)
{
    memset(offsets, 0, ((size_t)g->n_src + 2) * sizeof *offsets);
    for (int32_t e = 0; e < g->n_edges; e++) offsets[g->src[e] + 2]++;
    for (int32_t u = 0; u < g->n_src; u++) offsets[u + 2] += offsets[u + 1];
    for (int32_t v = 0; v < g->n_dst; v++)
        for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++) {
            int32_t at = offsets[g->src[e] + 1]++;
            edge[at] = e;
            dst[at] = v;
        }
    g->out_offsets = offsets, g->out_edge = edge, g->out_dst = dst;
}
