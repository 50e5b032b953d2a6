/* What the programs that build a store share: the builder's flags, and its summary as people read it. */
#ifndef GNN_INGEST_REPORT_H
#define GNN_INGEST_REPORT_H

#include "base/cli.h"
#include "base/parallel.h"

/* Rows of an option table, for a struct with a gnn_build_options named `build`. */
/* clang-format off */
#define GNN_BUILD_OPTIONS(type)                                                                                        \
    {"seed", GNN_OPT_INT, offsetof(type, build.seed), "N", "seed of all that is drawn at random (0)", 0, 0x1p53},      \
    {"dtype", GNN_OPT_CHOICE, offsetof(type, build.precision), "f32|f16|bf16", "the features' type (f32)", 0, 0},     \
    {"memory", GNN_OPT_SIZE, offsetof(type, build.memory), "SIZE", "most memory to use (what is available)", 0, 0},    \
    {"threads", GNN_OPT_INT, offsetof(type, build.threads), "N", "threads (one for each CPU)", 1, GNN_MAX_THREADS},    \
    {"force", GNN_OPT_FLAG, offsetof(type, build.force), "", "replace an existing store", 0, 0}
/* clang-format on */

void gnn_build_print(const json_t *summary);

#endif
