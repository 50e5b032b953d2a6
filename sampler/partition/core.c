/* METIS on the sampled edges among the hottest nodes. */
#include <malloc.h>
#include <metis.h>
#include <signal.h>

#include "sampler/node_set.h"
#include "sampler/partition/weights.h"

/* METIS keeps every level of its coarsening, and a power-law graph's edges hardly merge. With our own arrays: */
enum { EDGE_BYTES = 256, NODE_BYTES = 160 };
enum { MAX_EDGES = 1 << 22, QUICK_EDGES = 1 << 20, LEAST_NODES_A_PART = 32, N_GRADES = 1 << 15, COST_UNITS = 20 };
#define WEIGHT_UNITS 1e8

typedef struct core {
    const gnn_partitioner *p;
    gnn_weights *w;
    idx_t n_nodes, n_loads;
    gnn_buffer nodes, offsets, neighbors, costs, loads, parts;
} core;

/* Rises with the node's use: the leading bits of a float. */
static int grade(const gnn_weights *w, gnn_node v)
{
    const gnn_node_weight *node = (const gnn_node_weight *)w->nodes.data + v;
    float heat = (node->n_drawn + node->n_out) * (1 + (float)(gnn_mix(v) >> 56) / 1024); /* Many are equal. */
    uint32_t bits;
    memcpy(&bits, &heat, sizeof bits);
    return (int)(bits >> 16);
}

static int edge_grade(const gnn_weights *w, gnn_sampled_edge e)
{
    return (int)gnn_min(grade(w, e.src), grade(w, e.dst));
}

/* Drops the edges of the coldest nodes, until the rest fit. */
static gnn_status keep_hottest(const core *c, size_t memory_bytes, gnn_error *err)
{
    gnn_weights *w = c->w;
    gnn_sampled_edge *edges = w->edges.data;
    struct {
        int64_t n_nodes, n_edges;
    } *of_grade = gnn_calloc(N_GRADES, sizeof *of_grade);
    if (!of_grade) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int64_t v = 0; v < c->p->graph->n_nodes; v++) of_grade[grade(w, (gnn_node)v)].n_nodes++;
    for (int64_t e = 0; e < w->n_edges; e++) of_grade[edge_grade(w, edges[e])].n_edges++;
    int64_t n_nodes = 0, n_edges = 0, n_kept = 0;
    int dropped = N_GRADES - 1;
    for (; dropped > 0; dropped--) {
        n_nodes += of_grade[dropped].n_nodes, n_edges += of_grade[dropped].n_edges;
        if (n_edges > (c->p->how->quick ? QUICK_EDGES : MAX_EDGES) ||
            (size_t)(gnn_min(n_nodes, 2 * n_edges) * NODE_BYTES + n_edges * EDGE_BYTES) > memory_bytes)
            break;
    }
    for (int64_t e = 0; e < w->n_edges; e++)
        if (edge_grade(w, edges[e]) > dropped) edges[n_kept++] = edges[e];
    w->n_edges = n_kept;
    gnn_free(of_grade);
    return GNN_OK;
}

/* Lists the edges' nodes, and makes the edges refer to that list. */
static gnn_status number_nodes(core *c, gnn_error *err)
{
    gnn_sampled_edge *edges = c->w->edges.data, *end = edges + c->w->n_edges;
    gnn_node_set set = {0};
    gnn_status rc = gnn_node_set_create(&set, c->p->graph->n_nodes, err);
    if (!rc) rc = gnn_buffer_alloc(&c->nodes, 2 * (size_t)c->w->n_edges + 1, sizeof(gnn_node), err);
    if (!rc) {
        for (gnn_sampled_edge *e = edges; e < end; e++) gnn_node_set_add(&set, (gnn_node[]){e->src, e->dst}, 2);
        c->n_nodes = gnn_node_set_list(&set, c->nodes.data);
        for (gnn_sampled_edge *e = edges; e < end; e++) {
            int32_t ends[2];
            gnn_node_set_rank(&set, (gnn_node[]){e->src, e->dst}, 2, ends);
            e->src = (gnn_node)ends[0], e->dst = (gnn_node)ends[1];
        }
    }
    gnn_node_set_destroy(&set);
    return rc;
}

/* A symmetric CSR, in which the copies of an edge are one with the sum of their costs. */
static void link_nodes(const core *c)
{
    const gnn_sampled_edge *edges = c->w->edges.data, *end = edges + c->w->n_edges;
    idx_t *offsets = c->offsets.data, *neighbors = c->neighbors.data, *costs = c->costs.data;
    for (const gnn_sampled_edge *e = edges; e < end; e++) offsets[e->src + 2]++, offsets[e->dst + 2]++;
    for (idx_t v = 0; v < c->n_nodes; v++) offsets[v + 2] += offsets[v + 1];
    for (const gnn_sampled_edge *e = edges; e < end; e++) {
        idx_t there = offsets[e->src + 1]++, back = offsets[e->dst + 1]++;
        neighbors[there] = (idx_t)e->dst, neighbors[back] = (idx_t)e->src;
        costs[there] = costs[back] = (idx_t)gnn_max(1, (int64_t)(e->cost * COST_UNITS));
    }
    idx_t *after = c->parts.data; /* where a neighbour was last put, plus one */
    for (idx_t v = 0, e = 0, n = 0; v < c->n_nodes; offsets[++v] = n)
        for (; e < offsets[v + 1]; e++) {
            idx_t u = neighbors[e];
            if (after[u] > offsets[v]) costs[after[u] - 1] += costs[e];
            else neighbors[n] = u, costs[n] = costs[e], after[u] = ++n;
        }
}

/* Edges and rows make one weight, since each further one worsens the cut; the later passes balance them apart. */
static void weigh_nodes(core *c)
{
    const gnn_node *nodes = c->nodes.data;
    const gnn_node_weight *of_node = c->w->nodes.data;
    double totals[GNN_N_LOADS] = {0};
    for (idx_t v = 0; v < c->n_nodes; v++)
        for (int load = 0; load < GNN_N_LOADS; load++) totals[load] += gnn_load_of(&of_node[nodes[v]], load);
    c->n_loads = totals[GNN_LOAD_TRAIN] >= LEAST_NODES_A_PART * c->p->how->n_parts ? 2 : 1;
    /* METIS prints complaints if one node outweighs a part. */
    int64_t most = (int64_t)(WEIGHT_UNITS / LEAST_NODES_A_PART / c->p->how->n_parts);
    idx_t *loads = c->loads.data;
    for (idx_t v = 0; v < c->n_nodes; v++) {
        const gnn_node_weight *node = &of_node[nodes[v]];
        double share = gnn_load_of(node, GNN_LOAD_EDGES) / totals[GNN_LOAD_EDGES] +
                       gnn_load_of(node, GNN_LOAD_ROWS) / totals[GNN_LOAD_ROWS];
        *loads++ = (idx_t)gnn_min(most, 1 + (int64_t)(share / 2 * WEIGHT_UNITS));
        if (c->n_loads == 2) *loads++ = node->trains;
    }
}

static gnn_status run_metis(core *c, gnn_error *err)
{
    idx_t options[METIS_NOPTIONS], n_parts = c->p->how->n_parts, cut;
    METIS_SetDefaultOptions(options);
    options[METIS_OPTION_SEED] = (idx_t)(c->p->key >> 33);
    /* METIS takes SIGTERM for its own errors while it runs, and does not restore the handler's flags. */
    struct sigaction action;
    sigset_t term, before;
    sigemptyset(&term), sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, &before);
    sigaction(SIGTERM, NULL, &action);
    int result = METIS_PartGraphKway(&c->n_nodes, &c->n_loads, c->offsets.data, c->neighbors.data, c->loads.data, NULL,
                                     c->costs.data, &n_parts, NULL, NULL, options, &cut, c->parts.data);
    sigaction(SIGTERM, &action, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    malloc_trim(0);
    if (result == METIS_ERROR_MEMORY) return gnn_fail(err, GNN_ENOMEM, "METIS ran out of memory; lower --memory");
    if (result != METIS_OK)
        return gnn_fail(err, GNN_EINPUT, "%s: METIS failed with code %d", c->p->graph->path, result);
    for (idx_t v = 0; v < c->n_nodes; v++)
        c->p->owner[((gnn_node *)c->nodes.data)[v]] = (uint8_t)((idx_t *)c->parts.data)[v];
    return GNN_OK;
}

static gnn_status cut_core(core *c, gnn_error *err)
{
    size_t n_nodes = (size_t)c->n_nodes, n_ends = 2 * (size_t)c->w->n_edges;
    gnn_status rc = gnn_buffer_alloc(&c->offsets, n_nodes + 2, sizeof(idx_t), err);
    if (!rc) rc = gnn_buffer_alloc(&c->neighbors, n_ends, sizeof(idx_t), err);
    if (!rc) rc = gnn_buffer_alloc(&c->costs, n_ends, sizeof(idx_t), err);
    if (!rc) rc = gnn_buffer_alloc(&c->loads, 2 * n_nodes, sizeof(idx_t), err);
    if (!rc) rc = gnn_buffer_alloc(&c->parts, n_nodes, sizeof(idx_t), err);
    if (!rc) rc = gnn_progress(c->p->observer, "METIS", 0, 0, err);
    if (rc) return rc;
    link_nodes(c);
    weigh_nodes(c);
    return run_metis(c, err);
}

gnn_status gnn_place_core(const gnn_partitioner *p, gnn_weights *w, size_t memory_bytes, gnn_error *err)
{
    core c = {.p = p, .w = w};
    gnn_status rc = keep_hottest(&c, memory_bytes, err);
    if (!rc) rc = number_nodes(&c, err);
    if (!rc && c.n_nodes >= LEAST_NODES_A_PART * p->how->n_parts) rc = cut_core(&c, err);
    gnn_buffer *buffers[] = {&c.nodes, &c.offsets, &c.neighbors, &c.costs, &c.loads, &c.parts};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    return rc;
}
