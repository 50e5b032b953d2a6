/* Finds the pool of negatives. */
#include "sampler/negatives.h"

typedef struct listing {
    gnn_negatives *pool;
    const gnn_timeline *timeline;
    const gnn_observer *observer;
    gnn_buffer seen; /* a bit by node */
} listing;

static gnn_status list_destinations(void *context, int64_t first, int64_t n, const gnn_node *src, const gnn_node *dst,
                                    const int64_t *times, gnn_error *err)
{
    (void)src, (void)times;
    const listing *g = context;
    gnn_negatives *pool = g->pool;
    uint8_t *seen = g->seen.data;
    for (int64_t i = 0; i < n; i++) {
        if (seen[dst[i] / 8] >> dst[i] % 8 & 1) continue;
        seen[dst[i] / 8] |= 1 << dst[i] % 8;
        ((gnn_node *)pool->nodes.data)[pool->n_all++] = dst[i];
        pool->n_training += first + i < g->timeline->bounds[1];
    }
    return gnn_progress(g->observer, "listing destinations", first + n, g->timeline->bounds[3], err);
}

gnn_status gnn_negatives_open(gnn_negatives *n, const gnn_timeline *l, gnn_reader *r, bool destinations,
                              const gnn_observer *observer, gnn_error *err)
{
    *n = (gnn_negatives){0};
    if (!destinations) {
        n->n_training = n->n_all = l->n_nodes;
        return GNN_OK;
    }
    listing g = {.pool = n, .timeline = l, .observer = observer};
    int64_t n_dst = l->first_of_type[l->dst_type + 1] - l->first_of_type[l->dst_type];
    gnn_status rc = gnn_buffer_alloc(&n->nodes, (size_t)n_dst, sizeof(gnn_node), err);
    if (!rc) rc = gnn_buffer_alloc(&g.seen, (size_t)gnn_ceil_div(l->n_nodes, 8), 1, err);
    if (!rc) rc = gnn_timeline_scan(l, r, 0, l->bounds[3], list_destinations, &g, err);
    gnn_buffer_free(&g.seen);
    return rc;
}

void gnn_negatives_close(gnn_negatives *n)
{
    if (n) gnn_buffer_free(&n->nodes);
}
