#include "sampler/graph.h"

#include <inttypes.h>

static const gnn_array *array_of(const gnn_graph *g, int relation, const char *name)
{
    return gnn_store_array(g->store, GNN_OF_RELATION, relation, name);
}

static gnn_status read_types(gnn_graph *g, gnn_error *err)
{
    gnn_topology *t = &g->topology;
    for (int type = 0; type < t->n_types; type++) {
        t->type_names[type] = gnn_store_type(g->store, type)->name;
        t->first_of_type[type + 1] = g->n_nodes += gnn_store_type(g->store, type)->n_nodes;
    }
    if (g->n_nodes <= GNN_MAX_NODES) return GNN_OK;
    return gnn_fail(err, GNN_ERANGE, "%s: the store has %" PRId64 " nodes over all types, past the limit of 2^32 - 1",
                    g->path, g->n_nodes);
}

static void read_relations(gnn_graph *g)
{
    gnn_relation_ends *ends = g->topology.relations;
    for (int r = 0; r < g->topology.n_relations; r++) {
        const gnn_relation *stored = gnn_store_relation(g->store, r);
        ends[r] = (gnn_relation_ends){stored->name, stored->src_type, stored->dst_type,
                                      stored->undirected && stored->src_type == stored->dst_type ? r : -1};
        g->relations[r] = (gnn_adjacency){.n_edges = stored->n_edges,
                                          .in_time_order = array_of(g, r, GNN_TIMES) != NULL,
                                          .source_array = array_of(g, r, GNN_SOURCES)};
        g->n_edges += stored->n_edges;
    }
    for (int r = 0; r < g->topology.n_relations; r++) {
        const gnn_relation *stored = gnn_store_relation(g->store, r);
        if (stored->is_reverse) ends[r].reverse = stored->reverse_of, ends[stored->reverse_of].reverse = r;
    }
}

gnn_status gnn_graph_open(gnn_graph *g, const gnn_store *store, gnn_reader *reader, gnn_error *err)
{
    *g = (gnn_graph){.path = gnn_store_path(store), .store = store};
    int n_types = gnn_store_n_types(store), n_relations = gnn_store_n_relations(store);
    if (n_types > GNN_MAX_TYPES || n_relations > 2 * GNN_MAX_RELATIONS)
        return gnn_fail(err, GNN_ERANGE, "%s: the store has %d node types and %d relations; the limits are %d and %d",
                        g->path, n_types, n_relations, GNN_MAX_TYPES, 2 * GNN_MAX_RELATIONS);
    g->relations = gnn_calloc((size_t)n_relations, sizeof *g->relations);
    if (!g->relations) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    g->topology.n_types = n_types, g->topology.n_relations = n_relations;
    read_relations(g);
    gnn_status rc = read_types(g, err);
    return rc ? rc : gnn_graph_place(g, reader, 0, true, NULL, NULL, err);
}

static void close_tables(gnn_graph *g)
{
    for (int r = 0; r < g->topology.n_relations; r++) {
        gnn_adjacency *a = &g->relations[r];
        gnn_table **tables[] = {&a->offsets, &a->sources, &a->loops, &a->weights};
        for (size_t i = 0; i < GNN_COUNT_OF(tables); i++) gnn_table_close(*tables[i]), *tables[i] = NULL;
        a->n_cached = 0;
    }
}

void gnn_graph_close(gnn_graph *g)
{
    close_tables(g);
    gnn_free(g->relations);
    g->relations = NULL;
    g->topology.n_relations = 0;
}

typedef struct weight_check {
    const gnn_graph *graph;
    int relation;
} weight_check;

static gnn_status check_weights(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    (void)first;
    const weight_check *c = context;
    const float *weights = rows;
    for (int64_t i = 0; i < n; i++)
        if (weights[i] < 0)
            return gnn_fail(err, GNN_EINPUT,
                            "%s: an edge of the relation '%s' has the weight %g, and weighted sampling takes none "
                            "that is negative",
                            c->graph->path, c->graph->topology.relations[c->relation].name, (double)weights[i]);
    return GNN_OK;
}

gnn_status gnn_graph_use_weights(gnn_graph *g, gnn_reader *reader, gnn_error *err)
{
    bool any = false;
    for (int r = 0; r < g->topology.n_relations; r++) {
        const gnn_array *weights = array_of(g, r, GNN_WEIGHTS);
        if (!weights) continue;
        any = true;
        gnn_status rc =
            gnn_array_scan(reader, weights, 0, g->relations[r].n_edges, check_weights, &(weight_check){g, r}, err);
        if (rc) return rc;
    }
    if (!any)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: the store has no edge weights to sample by; ingest it with --columns src,dst,weight",
                        g->path);
    g->weighted = true;
    return gnn_graph_place(g, reader, 0, true, NULL, NULL, err);
}

/* Deals out edges in proportion to the uses. What a full relation cannot take goes round again. */
static int64_t deal(gnn_graph *g, int64_t n_left, const double *uses)
{
    for (int64_t n_dealt = 1; n_left > 0 && n_dealt; n_left -= n_dealt) {
        double shares[2 * GNN_MAX_RELATIONS], total = 0;
        for (int r = 0; r < g->topology.n_relations; r++) {
            const gnn_adjacency *a = &g->relations[r];
            total += shares[r] = a->n_cached == a->n_edges ? 0 : uses ? uses[r] : (double)a->n_edges;
        }
        n_dealt = 0;
        for (int r = 0; r < g->topology.n_relations; r++) {
            if (shares[r] <= 0) continue;
            gnn_adjacency *a = &g->relations[r];
            int64_t n = (int64_t)((double)n_left * (shares[r] / total)) + 1;
            n = gnn_min(n, gnn_min(a->n_edges - a->n_cached, n_left - n_dealt));
            a->n_cached += n, n_dealt += n;
        }
    }
    return n_left;
}

static gnn_status open_table(gnn_reader *reader, const gnn_array *a, int64_t n_cached, const gnn_observer *observer,
                             gnn_table **table, gnn_error *err)
{
    if (!a) return GNN_OK;
    return gnn_table_open(reader, a, 0, gnn_min(n_cached, gnn_array_describe(a)->n_rows), observer, table, err);
}

gnn_status gnn_graph_place(gnn_graph *g, gnn_reader *reader, int64_t n_edges, bool offsets_on_disk, const double *uses,
                           const gnn_observer *observer, gnn_error *err)
{
    close_tables(g);
    deal(g, uses ? deal(g, n_edges, uses) : n_edges, NULL);
    int64_t n_offsets = offsets_on_disk ? 0 : INT64_MAX;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < g->topology.n_relations && !rc; r++) {
        gnn_adjacency *a = &g->relations[r];
        rc = open_table(reader, array_of(g, r, GNN_OFFSETS), n_offsets, observer, &a->offsets, err);
        if (!rc) rc = open_table(reader, array_of(g, r, GNN_LOOPS), n_offsets, observer, &a->loops, err);
        if (!rc) rc = open_table(reader, a->source_array, a->n_cached, observer, &a->sources, err);
        if (!rc && g->weighted)
            rc = open_table(reader, array_of(g, r, GNN_WEIGHTS), a->n_cached, observer, &a->weights, err);
        if (gnn_reader_maps(reader, a->source_array)) a->n_cached = a->n_edges;
    }
    return rc;
}

size_t gnn_graph_edge_bytes(const gnn_graph *g)
{
    return sizeof(gnn_node) + (g->weighted ? sizeof(float) : 0);
}

size_t gnn_graph_offsets_bytes(const gnn_graph *g)
{
    const gnn_topology *t = &g->topology;
    size_t bytes = 0;
    for (int r = 0; r < t->n_relations; r++) {
        const int64_t *first = &t->first_of_type[t->relations[r].dst_type];
        bytes += (size_t)(first[1] - first[0]) * (sizeof(int64_t) + (g->relations[r].loops ? sizeof(uint32_t) : 0));
    }
    return bytes;
}

int32_t gnn_count_below(const gnn_node *nodes, int32_t n, int64_t node)
{
    int32_t low = 0;
    for (int32_t high = n; low < high;) {
        int32_t middle = low + (high - low) / 2;
        if (nodes[middle] < node) low = middle + 1;
        else high = middle;
    }
    return low;
}
