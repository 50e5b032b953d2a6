#include "ingest/fill_plan.h"

void gnn_fill_plan_join(gnn_fill_plan *p, int a, int b, int64_t n_edges)
{
    p->joined[a][b] = p->joined[b][a] = true;
    p->n_edges[b][a] = p->n_edges[a][b] += n_edges;
}

/* Of the types that are one step nearer to features, takes the one with the most edges, if it has `least`. */
static void choose_source(gnn_fill_plan *p, int n_types, int type, int depth, int64_t least)
{
    for (int other = 0; other < n_types; other++) {
        const bool ready = p->widths[other] && p->depths[other] == depth - 1;
        if (!ready || !p->joined[type][other] || p->n_edges[type][other] < least) continue;
        least = p->n_edges[type][other] + 1;
        p->widths[type] = p->widths[other];
        p->depths[type] = depth;
        p->sources[type] = other;
    }
}

void gnn_fill_plan_choose(gnn_fill_plan *p, int n_types)
{
    for (int least = 1; least >= 0; least--) /* An empty relation gives only zeros, so it is the last resort. */
        for (int depth = 1; depth < n_types; depth++)
            for (int type = 0; type < n_types; type++)
                if (!p->widths[type]) choose_source(p, n_types, type, depth, least);
}
