#include "train/link_edges.h"

#define CACHED_BYTES (256 * GNN_KIB) /* a held-out table up to this size stays in memory */

static gnn_status open_table(gnn_reader *reader, const gnn_array *a, gnn_table **out, gnn_error *err)
{
    int64_t n = gnn_array_describe(a)->n_rows;
    return gnn_table_open(reader, a, 0, (size_t)n * gnn_array_row_bytes(a) <= CACHED_BYTES ? n : 0, NULL, out, err);
}

gnn_status gnn_held_out_open(gnn_held_out *h, const gnn_links *l, gnn_part part, int32_t n_drawn, gnn_reader *reader,
                             gnn_error *err)
{
    const gnn_store *store = l->graph->store;
    bool is_test = part == GNN_PART_TEST;
    const char *edges = is_test ? GNN_TEST_EDGES : GNN_VALID_EDGES;
    const char *own = is_test ? GNN_TEST_NEGATIVE_DSTS : GNN_VALID_NEGATIVE_DSTS;
    const char *shared = is_test ? GNN_TEST_NEGATIVES : GNN_VALID_NEGATIVES;
    *h = (gnn_held_out){.n_edges = gnn_relation_rows(store, l->relation, edges), .n_each = n_drawn ? n_drawn : 1};
    if (!h->n_edges) return GNN_OK;
    gnn_status rc = open_table(reader, gnn_store_array(store, GNN_OF_RELATION, l->relation, edges), &h->edges, err);
    if (rc || n_drawn) return rc;
    if (gnn_relation_rows(store, l->relation, own)) h->rivals = GNN_RIVALS_OWN;
    else if (gnn_relation_rows(store, l->relation, shared)) h->rivals = GNN_RIVALS_SHARED;
    else return GNN_OK;
    const gnn_array *a =
        gnn_store_array(store, GNN_OF_RELATION, l->relation, h->rivals == GNN_RIVALS_OWN ? own : shared);
    h->n_each = h->rivals == GNN_RIVALS_OWN ? gnn_array_describe(a)->width : 0;
    h->n_shared = h->rivals == GNN_RIVALS_SHARED ? gnn_array_describe(a)->n_rows : 0;
    return open_table(reader, a, &h->negatives, err);
}

void gnn_held_out_close(gnn_held_out *h)
{
    gnn_table_close(h->edges);
    gnn_table_close(h->negatives);
}
