#include "train/predict/selection.h"

#include <inttypes.h>

int64_t gnn_count_members(const gnn_node_set *set)
{
    int64_t n = 0;
    for (int64_t w = 0; w < set->n_lines * GNN_SET_LINE_NODES / 32; w++) n += __builtin_popcount(set->words[w].bits);
    return n;
}

gnn_status gnn_list_members(gnn_node_set *set, gnn_buffer *nodes, int64_t *n, gnn_error *err)
{
    *n = gnn_count_members(set);
    if (*n > INT32_MAX)
        return gnn_fail(err, GNN_ERANGE, "%" PRId64 " nodes are past the limit of 2^31; predict fewer at a time", *n);
    gnn_status rc = gnn_buffer_alloc(nodes, (size_t)*n, sizeof(gnn_node), err);
    if (!rc) gnn_node_set_list(set, nodes->data);
    return rc;
}

typedef struct marking {
    gnn_node_set *set;
    int64_t n_nodes;
    const char *path;
} marking;

static gnn_status mark(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    const marking *m = context;
    const gnn_node *nodes = rows;
    for (int64_t i = 0; i < n; i++)
        if (nodes[i] >= m->n_nodes)
            return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged: row %" PRId64 " of a split is out of range",
                            m->path, first + i);
    gnn_node_set_add(m->set, nodes, n);
    return GNN_OK;
}

gnn_status gnn_select_split(gnn_selection *s, const gnn_data *d, const char *name, gnn_error *err)
{
    const gnn_array *array = gnn_store_array(d->store, GNN_OF_TYPE, d->type, name ? name : GNN_BY_ID);
    int64_t n = array ? gnn_array_describe(array)->n_rows : 0;
    if (!n) return gnn_fail(err, GNN_EINPUT, "%s: the store has no %s nodes", d->graph.path, name ? name : "");
    gnn_status rc = gnn_node_set_create(&s->set, d->features[d->type].n_rows, err);
    if (!rc)
        rc = gnn_array_scan(d->reader, array, 0, n, mark,
                            &(marking){&s->set, d->features[d->type].n_rows, d->graph.path}, err);
    s->roster.types[0] = d->type;
    if (!rc) s->n_rows = s->n_nodes = gnn_count_members(&s->set);
    return rc;
}

gnn_status gnn_select_listed(gnn_selection *s, const gnn_data *d, const gnn_roster_request *request, gnn_error *err)
{
    gnn_status rc = gnn_roster_read(&s->roster, request, err);
    if (!rc) rc = gnn_node_set_create(&s->set, d->features[d->type].n_rows, err);
    if (rc) return rc;
    gnn_node_set_add(&s->set, s->roster.nodes[0].data, s->n_rows = s->roster.n_rows);
    s->n_nodes = gnn_count_members(&s->set);
    return GNN_OK;
}

void gnn_selection_free(gnn_selection *s)
{
    gnn_node_set_destroy(&s->set);
    gnn_roster_free(&s->roster);
}
