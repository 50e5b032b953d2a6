#include "sampler/partition/weights.h"

enum { BATCHES = 128, QUICK_BATCHES = 32, MAX_EDGES = 1 << 24, QUICK_EDGES = 1 << 22, MAX_RIVALS = 256 };
#define LEAST_COST 0.05F /* of an edge that is worth showing to METIS */

typedef struct tally {
    const gnn_graph *graph;
    gnn_weights *w;
    int64_t max_edges;
    float cost[MAX_RIVALS]; /* of an edge, by how many others leave its source */
    gnn_buffer degrees;
    int type;
} tally;

static void count_edges(tally *t, const gnn_block *g, const int32_t *degrees)
{
    gnn_node_weight *nodes = t->w->nodes.data;
    gnn_sampled_edge *edges = t->w->edges.data;
    for (int32_t v = 0; v < g->n_dst; v++) {
        nodes[g->dst_nodes[v]].n_drawn += (float)(g->offsets[v + 1] - g->offsets[v]);
        for (int32_t e = g->offsets[v]; e < g->offsets[v + 1] && t->w->n_edges < t->max_edges; e++) {
            gnn_node u = g->src_nodes[g->src[e]];
            if (u != g->dst_nodes[v] && degrees[g->src[e]] <= MAX_RIVALS &&
                t->cost[degrees[g->src[e]] - 1] >= LEAST_COST)
                edges[t->w->n_edges++] = (gnn_sampled_edge){u, g->dst_nodes[v], t->cost[degrees[g->src[e]] - 1]};
        }
    }
}

static gnn_status count_layer(tally *t, const gnn_block *whole, const gnn_block *relations, gnn_error *err)
{
    const gnn_block *end = relations + t->graph->topology.n_relations;
    gnn_status rc = gnn_buffer_reserve(&t->degrees, (size_t)whole->n_src + 1, sizeof(int32_t), err);
    if (rc) return rc;
    int32_t *degrees = memset(t->degrees.data, 0, (size_t)whole->n_src * sizeof *degrees);
    for (const gnn_block *g = relations; g < end; g++)
        for (int32_t e = 0; e < g->n_edges; e++) degrees[g->src_nodes - whole->src_nodes + g->src[e]]++;
    for (const gnn_block *g = relations; g < end; g++) count_edges(t, g, degrees + (g->src_nodes - whole->src_nodes));
    for (int32_t u = 0; u < whole->n_src; u++) {
        gnn_node_weight *node = (gnn_node_weight *)t->w->nodes.data + whole->src_nodes[u];
        node->n_out += (float)degrees[u];
        if (degrees[u] && degrees[u] <= MAX_RIVALS) node->cost += (float)degrees[u] * t->cost[degrees[u] - 1];
    }
    return GNN_OK;
}

static gnn_status count_batch(void *context, const gnn_batch *batch, gnn_error *err)
{
    tally *t = context;
    for (int32_t u = 0; u < batch->blocks[0].n_src; u++) {
        gnn_node_weight *node = (gnn_node_weight *)t->w->nodes.data + batch->blocks[0].src_nodes[u];
        node->n_loaded += node->n_loaded < UINT16_MAX;
    }
    gnn_status rc = GNN_OK;
    for (int l = 0; l < batch->n_layers && !rc; l++)
        rc = count_layer(t, &batch->blocks[l], batch->typed[l].relations, err);
    return rc;
}

static gnn_status mark_training(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    (void)first, (void)err;
    const tally *t = context;
    const int64_t *range = &t->graph->topology.first_of_type[t->type];
    for (const gnn_node *v = rows; v < (const gnn_node *)rows + n; v++)
        if (*v < range[1] - range[0]) ((gnn_node_weight *)t->w->nodes.data)[range[0] + *v].trains = true;
    return GNN_OK;
}

static gnn_status weigh(const gnn_partitioner *p, gnn_weights *w, gnn_error *err)
{
    const gnn_partitioning *how = p->how;
    tally t = {.graph = p->graph, .w = w, .cost = {1}};
    for (int d = 1; d < MAX_RIVALS; d++) t.cost[d] = t.cost[d - 1] * (1 - 1 / (float)how->n_parts);
    t.max_edges =
        gnn_min(how->quick ? QUICK_EDGES : MAX_EDGES, (int64_t)(p->spare_bytes / 4 / sizeof(gnn_sampled_edge)));
    gnn_status rc = gnn_buffer_alloc(&w->nodes, (size_t)p->graph->n_nodes, sizeof(gnn_node_weight), err);
    if (!rc) rc = gnn_buffer_alloc(&w->edges, (size_t)t.max_edges, sizeof(gnn_sampled_edge), err);
    const gnn_presampling job = {.n_batches = how->n_batches ? how->n_batches
                                              : how->quick   ? QUICK_BATCHES
                                                             : BATCHES,
                                 .memory_bytes = p->spare_bytes / 4 * 3,
                                 .visit = count_batch,
                                 .context = &t};
    if (!rc) rc = gnn_presample(p, &job, err);
    gnn_buffer_free(&t.degrees);
    for (; how->balance_train && t.type < p->graph->topology.n_types && !rc; t.type++) {
        const gnn_array *a = gnn_training_nodes(p->graph, t.type);
        if (a) rc = gnn_array_scan(p->reader, a, 0, gnn_array_describe(a)->n_rows, mark_training, &t, err);
    }
    for (int64_t v = 0; v < p->graph->n_nodes && !rc; v++) {
        const gnn_node_weight *node = (const gnn_node_weight *)w->nodes.data + v;
        w->total_cost += node->cost;
        for (int load = 0; load < GNN_N_LOADS; load++) w->totals[load] += gnn_load_of(node, load);
    }
    return rc;
}

gnn_status gnn_partition_by_weights(const gnn_partitioner *p, gnn_error *err)
{
    gnn_weights w = {0};
    memset(p->owner, GNN_UNPLACED, (size_t)p->graph->n_nodes);
    gnn_status rc = weigh(p, &w, err);
    if (!rc) rc = gnn_place_core(p, &w, p->spare_bytes / 4 * 3, err);
    gnn_buffer_free(&w.edges);
    if (!rc) rc = gnn_place_all(p, &w, err);
    gnn_buffer_free(&w.nodes);
    return rc;
}
