/* What the user decides about a build, whatever the graph is read from. */
#ifndef GNN_INGEST_BUILD_OPTIONS_H
#define GNN_INGEST_BUILD_OPTIONS_H

#include "base/options.h"

/* In the order of --dtype. */
typedef enum gnn_precision { GNN_PRECISION_F32, GNN_PRECISION_F16, GNN_PRECISION_BF16 } gnn_precision;

/* In the order of --fill-features. */
typedef enum gnn_fill { GNN_FILL_MEAN, GNN_FILL_NONE } gnn_fill;

typedef struct gnn_build_options {
    bool undirected, force;
    gnn_precision precision; /* of the stored features */
    gnn_fill fill;           /* for types without any */
    int64_t seed;            /* of a random split */
    gnn_size memory;
    int64_t threads;
} gnn_build_options;

#endif
