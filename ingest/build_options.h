/* What the user decides about a build, whatever the graph is read from. */
#ifndef GNN_INGEST_BUILD_OPTIONS_H
#define GNN_INGEST_BUILD_OPTIONS_H

#include "base/options.h"
#include "base/parallel.h"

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

/* Rows of an option table, for a struct with a gnn_build_options named `build`. */
/* clang-format off */
#define GNN_BUILD_OPTIONS(type)                                                                                        \
    {"seed", GNN_OPT_INT, offsetof(type, build.seed), "N", "seed of all that is drawn at random (0)", 0, 0x1p53},      \
    {"dtype", GNN_OPT_CHOICE, offsetof(type, build.precision), "f32|f16|bf16", "the features' type (f32)", 0, 0},     \
    {"memory", GNN_OPT_SIZE, offsetof(type, build.memory), "SIZE", "most memory to use (what is available)", 0, 0},    \
    {"threads", GNN_OPT_INT, offsetof(type, build.threads), "N", "threads (one for each CPU)", 1, GNN_MAX_THREADS},    \
    {"force", GNN_OPT_FLAG, offsetof(type, build.force), "", "replace an existing store", 0, 0}
/* clang-format on */

#endif
