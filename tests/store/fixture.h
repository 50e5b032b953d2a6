/* Small stores for the tests of any folder. Link gnn_test_store. A failure here fails the running cmocka test. */
#ifndef GNN_TESTS_STORE_FIXTURE_H
#define GNN_TESTS_STORE_FIXTURE_H

#include "store/store.h"
#include "store/writer.h"

typedef struct gnn_test_path {
    char text[1024];
} gnn_test_path;

/* A new, empty folder under $TMPDIR, and its removal with all that it holds. */
gnn_test_path gnn_test_folder_create(void);
void gnn_test_folder_remove(const char *folder);
gnn_test_path gnn_test_join(const char *folder, const char *name);

typedef struct gnn_test_edge {
    gnn_node src, dst;
} gnn_test_edge;

/* One type and one relation. Without `ids`, a node's id is its internal number. Any pointer may be NULL. */
typedef struct gnn_test_graph {
    int64_t n_nodes, n_edges;
    const gnn_test_edge *edges; /* in any order; repeats and loops are kept */
    bool undirected;            /* only a flag: `edges` must list both directions */
    const float *features;      /* (n_nodes, dim) */
    int32_t dim;
    const int32_t *labels; /* (n_nodes) */
    int32_t n_classes;
    const gnn_node *train, *valid, *test; /* ascending */
    int64_t n_train, n_valid, n_test;
    const char *const *ids; /* (n_nodes): distinct texts, in any order */
    gnn_label_kind label_kind;
    const float *targets; /* (n_nodes, n_targets), in place of labels */
    int32_t n_targets;
    const char *const *label_names; /* (n_classes) or (n_targets) */
} gnn_test_graph;

/* Writes the graph at `path`, replacing any store there. */
void gnn_test_store_write(const char *path, const gnn_test_graph *graph);

/* Writes one whole array, for stores of other shapes. */
void gnn_test_array_write(gnn_writer *w, gnn_owner_kind kind, int owner, const char *name, gnn_dtype dtype,
                          int64_t n_rows, int32_t width, const void *rows);

#endif
