#include "sampler/subgraph.h"

#include "sampler/hop.h"
#include "sampler/rules.h"

enum { NODE_BYTES = 16, EDGE_BYTES = 24 }; /* for the limit: what each takes, with room to grow */

typedef struct gnn_subgraph_memory {
    gnn_batch hops;                           /* what was drawn */
    gnn_buffer positions_of[GNN_MAX_LAYERS];  /* int64_t: of each hop's edges */
    gnn_buffer frontiers[GNN_MAX_LAYERS + 1]; /* gnn_node, ascending: those that each hop was the first to reach */
    gnn_buffer all, earlier;                  /* gnn_node, ascending: those reached so far, and a hop ago */
    gnn_buffer places;                        /* int32_t: for each of `all`, its index within its type */
    gnn_buffer types, relations, nodes, seed_places, src, dst, positions;
} gnn_subgraph_memory;

/* The sampler's set holds the nodes reached so far. */
typedef struct making {
    gnn_sampler *sampler;
    const gnn_topology *topology;
    gnn_subgraph_memory *memory;
    gnn_request request;
    int32_t n_nodes, n_new[GNN_MAX_LAYERS + 1];
    int64_t n_edges; /* listed so far, with nodes for ends until they are numbered */
    gnn_holes holes; /* of the relation being scanned */
} making;

void gnn_subgraph_free(gnn_subgraph *g)
{
    gnn_subgraph_memory *m = g->memory;
    *g = (gnn_subgraph){0};
    if (!m) return;
    gnn_batch_free(&m->hops);
    for (int hop = 0; hop < GNN_MAX_LAYERS; hop++) gnn_buffer_free(&m->positions_of[hop]);
    for (int hop = 0; hop <= GNN_MAX_LAYERS; hop++) gnn_buffer_free(&m->frontiers[hop]);
    gnn_buffer *buffers[] = {&m->all,   &m->earlier,     &m->places, &m->types, &m->relations,
                             &m->nodes, &m->seed_places, &m->src,    &m->dst,   &m->positions};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    gnn_free(m);
}

static gnn_status check_size(const making *k, int64_t n_nodes, int64_t n_edges, gnn_error *err)
{
    if (!gnn_block_fits(n_nodes, n_edges))
        return gnn_fail(err, GNN_ERANGE, "a subgraph passes the limit of 2^31 nodes and edges");
    if (NODE_BYTES * (size_t)n_nodes + EDGE_BYTES * (size_t)n_edges <= k->sampler->max_bytes) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM, "a subgraph does not fit in memory");
}

/* Adds nodes, and makes the new ones a frontier. */
static gnn_status reach(making *k, const gnn_node *nodes, int64_t n, int frontier, gnn_error *err)
{
    gnn_subgraph_memory *m = k->memory;
    gnn_buffer spare = m->earlier;
    m->earlier = m->all, m->all = spare;
    int32_t n_earlier = k->n_nodes;
    int64_t most = gnn_min(n_earlier + n, k->sampler->graph->n_nodes);
    gnn_status rc = check_size(k, most, 0, err);
    if (!rc) rc = gnn_buffer_reserve(&m->all, (size_t)most, sizeof(gnn_node), err);
    if (!rc) rc = gnn_buffer_reserve(&m->frontiers[frontier], (size_t)(most - n_earlier), sizeof(gnn_node), err);
    if (rc) return rc;
    gnn_node_set_add(&k->sampler->set, nodes, n);
    k->n_nodes = gnn_node_set_list(&k->sampler->set, m->all.data);
    const gnn_node *all = m->all.data, *earlier = m->earlier.data;
    gnn_node *fresh = m->frontiers[frontier].data;
    for (int32_t i = 0, j = 0; i < k->n_nodes; i++)
        if (j < n_earlier && earlier[j] == all[i]) j++;
        else fresh[k->n_new[frontier]++] = all[i];
    return GNN_OK;
}

static gnn_status expand(making *k, int hop, gnn_error *err)
{
    gnn_subgraph_memory *m = k->memory;
    int layer = m->hops.n_layers - 1 - hop;
    m->hops.blocks[layer] = (gnn_block){.n_dst = k->n_new[hop], .dst_nodes = m->frontiers[hop].data};
    gnn_status rc = gnn_hop_draw(k->sampler, &k->request, 1, hop, true, &m->positions_of[hop], err);
    int64_t n_drawn = 0;
    for (int r = 0; r < k->topology->n_relations; r++) n_drawn += m->hops.typed[layer].relations[r].n_edges;
    return rc ? rc : reach(k, m->hops.memory[layer].edges.data, n_drawn, hop + 1, err);
}

static gnn_status make_room(making *k, int64_t n_more, gnn_error *err)
{
    gnn_subgraph_memory *m = k->memory;
    gnn_status rc = check_size(k, k->n_nodes, k->n_edges + n_more, err);
    if (!rc) rc = gnn_buffer_extend(&m->src, k->n_edges, n_more, sizeof(gnn_node), err);
    if (!rc) rc = gnn_buffer_extend(&m->dst, k->n_edges, n_more, sizeof(gnn_node), err);
    return rc ? rc : gnn_buffer_extend(&m->positions, k->n_edges, n_more, sizeof(int64_t), err);
}

static void list_edge(making *k, gnn_node src, gnn_node dst, int64_t position)
{
    ((gnn_node *)k->memory->src.data)[k->n_edges] = src;
    ((gnn_node *)k->memory->dst.data)[k->n_edges] = dst;
    ((int64_t *)k->memory->positions.data)[k->n_edges++] = position;
}

static gnn_status list_drawn(making *k, int relation, int32_t *n_by_hop, gnn_error *err)
{
    const gnn_batch *hops = &k->memory->hops;
    gnn_status rc = GNN_OK;
    for (int hop = 0; hop < hops->n_layers && !rc; hop++) {
        const gnn_block *first = hops->typed[hops->n_layers - 1 - hop].relations, *g = first + relation;
        const int64_t *positions = (const int64_t *)k->memory->positions_of[hop].data + (g->src - first->src);
        rc = make_room(k, n_by_hop[hop] = g->n_edges, err);
        for (int32_t v = 0; v < g->n_dst && !rc; v++)
            for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++)
                list_edge(k, (gnn_node)g->src[e], g->dst_nodes[v], positions[e]);
    }
    return rc;
}

static gnn_status list_inner_edges(gnn_walker *w, const gnn_stretch *stretch, gnn_error *err)
{
    making *k = w->context;
    gnn_status rc = GNN_OK;
    for (int32_t i = 0; i < stretch->n && !rc; i++) {
        if (!gnn_node_set_has(&k->sampler->set, stretch->sources[i]) || gnn_holes_cover(&k->holes, stretch->first + i))
            continue;
        rc = make_room(k, 1, err);
        if (!rc) list_edge(k, stretch->sources[i], w->nodes[w->at], stretch->first + i);
    }
    return rc;
}

static int32_t count_before_type(const making *k, int type)
{
    return gnn_count_below(k->memory->all.data, k->n_nodes, k->topology->first_of_type[type]);
}

static gnn_status list_induced(making *k, int relation, gnn_error *err)
{
    int type = k->topology->relations[relation].dst_type;
    int32_t first = count_before_type(k, type);
    gnn_walker w = {(const gnn_node *)k->memory->all.data + first, count_before_type(k, type + 1) - first,
                    .context = k};
    k->holes = gnn_holes_of(k->sampler, &k->request, 0, relation);
    return gnn_lists_scan(k->sampler, relation, false, &w, 1, list_inner_edges, err);
}

/* Gives a node the next place in its type, unless it has one, and returns its place. */
static int32_t place_node(const making *k, gnn_node node, int frontier)
{
    int32_t rank, type = 0;
    gnn_node_set_rank(&k->sampler->set, &node, 1, &rank);
    int32_t *place = (int32_t *)k->memory->places.data + rank;
    if (*place >= 0) return *place;
    while (node >= k->topology->first_of_type[type + 1]) type++;
    gnn_subgraph_nodes *list = (gnn_subgraph_nodes *)k->memory->types.data + type;
    ((gnn_node *)list->nodes)[list->n] = node;
    list->n_by_hop[frontier]++;
    return *place = list->n++;
}

static gnn_status place_nodes(const making *k, gnn_error *err)
{
    gnn_subgraph_memory *m = k->memory;
    const gnn_request *r = &k->request;
    gnn_status rc = gnn_buffer_reserve(&m->types, (size_t)k->topology->n_types, sizeof(gnn_subgraph_nodes), err);
    if (!rc) rc = gnn_buffer_reserve(&m->nodes, (size_t)k->n_nodes, sizeof(gnn_node), err);
    if (!rc) rc = gnn_buffer_reserve(&m->places, (size_t)k->n_nodes, sizeof(int32_t), err);
    if (!rc) rc = gnn_buffer_reserve(&m->seed_places, (size_t)r->n_seeds, sizeof(int32_t), err);
    if (rc) return rc;
    memset(m->places.data, -1, (size_t)k->n_nodes * sizeof(int32_t));
    gnn_subgraph_nodes *types = m->types.data;
    for (int type = 0; type < k->topology->n_types; type++)
        types[type] = (gnn_subgraph_nodes){.nodes = (gnn_node *)m->nodes.data + count_before_type(k, type)};
    for (int32_t i = 0; i < r->n_seeds; i++) ((int32_t *)m->seed_places.data)[i] = place_node(k, r->seeds[i], 0);
    for (int f = 1; f <= m->hops.n_layers; f++)
        for (int32_t i = 0; i < k->n_new[f]; i++) place_node(k, ((const gnn_node *)m->frontiers[f].data)[i], f);
    return GNN_OK;
}

static void number_ends(const making *k, const gnn_buffer *ends)
{
    const int32_t *places = k->memory->places.data;
    int32_t *indices = ends->data;
    gnn_node_set_rank(&k->sampler->set, ends->data, k->n_edges, indices);
    for (int64_t e = 0; e < k->n_edges; e++) indices[e] = places[indices[e]];
}

static gnn_status list_edges(making *k, gnn_subgraph_kind kind, gnn_error *err)
{
    gnn_subgraph_memory *m = k->memory;
    int n_relations = k->topology->n_relations;
    gnn_status rc = gnn_buffer_reserve(&m->relations, (size_t)n_relations, sizeof(gnn_subgraph_edges), err);
    if (!rc) rc = make_room(k, 0, err);
    gnn_subgraph_edges *lists = m->relations.data;
    for (int r = 0; r < n_relations && !rc; r++) {
        int64_t n_before = k->n_edges;
        lists[r] = (gnn_subgraph_edges){0};
        rc = kind == GNN_SUBGRAPH_INDUCED ? list_induced(k, r, err) : list_drawn(k, r, lists[r].n_by_hop, err);
        lists[r].n = (int32_t)(k->n_edges - n_before);
    }
    if (rc) return rc;
    number_ends(k, &m->src);
    number_ends(k, &m->dst);
    for (int r = 0, first = 0; r < n_relations; first += lists[r++].n) {
        lists[r].src = (const int32_t *)m->src.data + first;
        lists[r].dst = (const int32_t *)m->dst.data + first;
        lists[r].positions = (const int64_t *)m->positions.data + first;
    }
    return GNN_OK;
}

gnn_status gnn_subgraph_sample(gnn_sampler *s, const gnn_request *request, gnn_subgraph_kind kind, gnn_subgraph *out,
                               gnn_error *err)
{
    if (!out->memory && !(out->memory = gnn_calloc(1, sizeof *out->memory)))
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_subgraph_memory *m = out->memory;
    making k = {s, &s->graph->topology, m, .request = *request};
    k.request.batch = &m->hops;
    gnn_status rc = gnn_request_begin(s, &k.request, err);
    if (!rc) rc = gnn_holes_find(s, &k.request, 1, err);
    if (!rc) rc = reach(&k, request->seeds, request->n_seeds, 0, err);
    for (int hop = 0; hop < s->how.n_layers && !rc; hop++) rc = expand(&k, hop, err);
    if (!rc) rc = place_nodes(&k, err);
    if (!rc) rc = list_edges(&k, kind, err);
    gnn_node_set_clear(&s->set);
    *out = (gnn_subgraph){m->types.data, m->relations.data, m->seed_places.data, m};
    return rc;
}
