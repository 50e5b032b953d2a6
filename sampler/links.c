#include "sampler/links.h"

#include <stdio.h>
#include <stdlib.h>

enum { RUN = 1024 }; /* searches go side by side, so that a round's reads do too */

int64_t gnn_relation_rows(const gnn_store *store, int relation, const char *name)
{
    const gnn_array *a = gnn_store_array(store, GNN_OF_RELATION, relation, name);
    return a ? gnn_array_describe(a)->n_rows : 0;
}

static bool holds_out(const gnn_store *store, int relation)
{
    return gnn_relation_rows(store, relation, GNN_VALID_EDGES) || gnn_relation_rows(store, relation, GNN_TEST_EDGES);
}

bool gnn_store_holds_out_edges(const gnn_store *store)
{
    for (int r = 0; r < gnn_store_n_relations(store); r++)
        if (holds_out(store, r)) return true;
    return false;
}

static gnn_full_name shortest_name(const gnn_topology *t, int relation)
{
    gnn_full_name name;
    snprintf(name.text, sizeof name.text, "%s", t->relations[relation].name);
    for (int r = 0; r < t->n_relations; r++)
        if (r != relation && !strcmp(name.text, t->relations[r].name)) return gnn_relation_full_name(t, relation);
    return name;
}

static gnn_status find_relation(const gnn_graph *g, const char *name, int *found, gnn_error *err)
{
    bool wants_held_out = gnn_store_holds_out_edges(g->store);
    char names[512] = "";
    int n = 0;
    for (int r = 0; r < g->topology.n_relations; r++) {
        const gnn_relation *about = gnn_store_relation(g->store, r);
        if (about->is_reverse) continue;
        bool suits = name ? !strcmp(name, about->name) || !strcmp(name, gnn_relation_full_name(&g->topology, r).text)
                          : !wants_held_out || holds_out(g->store, r);
        if (suits) *found = r, n++;
        if (name || suits)
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", *names ? ", " : "",
                     shortest_name(&g->topology, r).text);
    }
    if (n == 1) return GNN_OK;
    if (n && name)
        return gnn_fail(err, GNN_EUSAGE, "--relation: %s has %d relations named '%s'; give one of %s", g->path, n, name,
                        names);
    if (name) return gnn_fail(err, GNN_EUSAGE, "--relation: %s lists no relation '%s', only %s", g->path, name, names);
    return gnn_fail(err, GNN_EUSAGE, "%s: name the links to predict with --relation, one of %s", g->path, names);
}

gnn_status gnn_links_open(gnn_links *l, const gnn_graph *graph, const char *name, gnn_error *err)
{
    *l = (gnn_links){.graph = graph};
    gnn_status rc = find_relation(graph, name, &l->relation, err);
    if (rc) return rc;
    const gnn_relation_ends *ends = &graph->topology.relations[l->relation];
    l->name = shortest_name(&graph->topology, l->relation);
    l->types[0] = ends->src_type, l->types[1] = ends->dst_type;
    for (int end = 0; end < 2; end++) {
        const int64_t *first = &graph->topology.first_of_type[l->types[end]];
        l->first[end] = (gnn_node)first[0];
        l->n_nodes[end] = first[1] - first[0];
    }
    l->n_edges = graph->relations[l->relation].n_edges;
    l->is_symmetric = ends->reverse == l->relation;
    return GNN_OK;
}

gnn_status gnn_links_adopt(const gnn_links *l, int end, gnn_node *node, gnn_error *err)
{
    if (*node >= l->n_nodes[end])
        return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: a pair of %s has a node out of range",
                        l->graph->path, l->name.text);
    *node += l->first[end];
    return GNN_OK;
}

static gnn_status find_edges(const gnn_links *l, gnn_reader *reader, const int64_t *positions, int n, gnn_pair *out,
                             gnn_error *err)
{
    const gnn_adjacency *a = &l->graph->relations[l->relation];
    int64_t dst[RUN] = {0}, rows[RUN], offsets[RUN], last = l->n_nodes[1] - 1;
    gnn_node src[RUN];
    gnn_status rc = gnn_reader_gather(reader, a->sources, positions, n, src, err);
    for (int64_t step = (int64_t)1 << (63 - __builtin_clzll((uint64_t)last | 1)); step && !rc; step /= 2) {
        for (int i = 0; i < n; i++) rows[i] = gnn_min(dst[i] + step, last);
        rc = gnn_reader_gather(reader, a->offsets, rows, n, offsets, err);
        for (int i = 0; i < n && !rc; i++) dst[i] = offsets[i] <= positions[i] ? rows[i] : dst[i];
    }
    for (int i = 0; i < n && !rc; i++) {
        out[i] = (gnn_pair){src[i], l->first[1] + (gnn_node)dst[i]};
        rc = gnn_links_adopt(l, 0, &out[i].src, err);
    }
    return rc;
}

gnn_status gnn_links_at(const gnn_links *l, gnn_reader *reader, const int64_t *positions, int64_t n, gnn_pair *out,
                        gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; i += RUN)
        rc = find_edges(l, reader, positions + i, (int)gnn_min(RUN, n - i), out + i, err);
    return rc;
}

/* The positions that may still hold a pair's edge. */
typedef struct search {
    gnn_pair pair;
    int index;
    int64_t low, high;
} search;

static int by_edge(const void *left, const void *right)
{
    gnn_pair a = ((const search *)left)->pair, b = ((const search *)right)->pair;
    return a.dst != b.dst ? (a.dst > b.dst) - (a.dst < b.dst) : (a.src > b.src) - (a.src < b.src);
}

static gnn_status start_searches(const gnn_links *l, gnn_reader *reader, search *searches, int n, gnn_error *err)
{
    int64_t rows[RUN], offsets[2][RUN];
    gnn_status rc = GNN_OK;
    for (int k = 0; k < 2 && !rc; k++) {
        for (int i = 0; i < n; i++) rows[i] = (int64_t)searches[i].pair.dst - l->first[1] + k;
        rc = gnn_reader_gather(reader, l->graph->relations[l->relation].offsets, rows, n, offsets[k], err);
    }
    for (int i = 0; i < n && !rc; i++) {
        searches[i].low = offsets[0][i], searches[i].high = offsets[1][i];
        if (offsets[0][i] < 0 || offsets[1][i] > l->n_edges)
            rc = gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: an offset is out of range", l->graph->path);
    }
    return rc;
}

static gnn_status look_up(const gnn_links *l, gnn_reader *reader, const gnn_pair *pairs, int n, bool *out,
                          gnn_error *err)
{
    search searches[RUN];
    int64_t rows[RUN];
    gnn_node src[RUN];
    for (int i = 0; i < n; i++) searches[i] = (search){.pair = pairs[i], .index = i}, out[i] = false;
    qsort(searches, (size_t)n, sizeof *searches, by_edge);
    gnn_status rc = start_searches(l, reader, searches, n, err);
    while (n && !rc) {
        int n_left = 0;
        for (const search *s = searches; s < searches + n; s++)
            if (s->low < s->high && !out[s->index]) rows[n_left] = (s->low + s->high) / 2, searches[n_left++] = *s;
        n = n_left;
        rc = gnn_reader_gather(reader, l->graph->relations[l->relation].sources, rows, n, src, err);
        for (int i = 0; i < n && !rc; i++) {
            search *s = &searches[i];
            gnn_node wanted = s->pair.src - l->first[0];
            out[s->index] = src[i] == wanted;
            if (src[i] < wanted) s->low = rows[i] + 1;
            else s->high = rows[i];
        }
    }
    return rc;
}

gnn_status gnn_links_contain(const gnn_links *l, gnn_reader *reader, const gnn_pair *pairs, int64_t n, bool *out,
                             gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; i += RUN)
        rc = look_up(l, reader, pairs + i, (int)gnn_min(RUN, n - i), out + i, err);
    return rc;
}
