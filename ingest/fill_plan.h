/* Which type's mean each type without features gets. The builder and a dry run both ask. */
#ifndef GNN_INGEST_FILL_PLAN_H
#define GNN_INGEST_FILL_PLAN_H

#include <stdbool.h>

#include "base/topology.h"

/* Start from the zero value, with the widths of the types' own features. */
typedef struct gnn_fill_plan {
    int64_t widths[GNN_MAX_TYPES];
    bool joined[GNN_MAX_TYPES][GNN_MAX_TYPES];
    int64_t n_edges[GNN_MAX_TYPES][GNN_MAX_TYPES];
    int depths[GNN_MAX_TYPES];  /* steps from a type that has its own; 0 if it is not filled */
    int sources[GNN_MAX_TYPES]; /* of those that are filled */
} gnn_fill_plan;

/* For each relation without times. */
void gnn_fill_plan_join(gnn_fill_plan *p, int a, int b, int64_t n_edges);
/* Sets the width, depth and source of each type that can be filled. */
void gnn_fill_plan_choose(gnn_fill_plan *p, int n_types);

#endif
