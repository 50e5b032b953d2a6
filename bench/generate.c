/* gnn-bench generate: builds the store of a synthetic graph, with no input file. */
#include "bench/commands.h"
#include "bench/synthetic.h"
#include "ingest/report.h"
#include "store/schema.h"

enum { MAX_DIM = 4096, MAX_CLASSES = 1024 }; /* which keep the centroids small */

/* In the order of --preset. */
static const gnn_graph_shape presets[] = {
    {50000, 500000, 64, 10, {0.2, 0.1, 0.2}},
    {170000, 1200000, 128, 40, {0.54, 0.18, 0.28}},
    {1000000, 25000000, 100, 47, {0.08, 0.02, 0.9}},
    {8000000, 100000000, 128, 172, {0.01, 0.001, 0.002}},
    {2449029, 61859140, 100, 47, {0.0803, 0.016, 0.9037}},
    {111059956, 1615685872, 128, 172, {0.01087, 0.001128, 0.00193}},
    {65608366, 1806067135, 128, 16, {0.01, 0.0003, 0.0003}},
};

typedef struct generate_options {
    const char *store;
    int preset;
    gnn_graph_shape shape; /* a count that is 0 comes from the preset */
    gnn_build_options build;
} generate_options;

#define AT(field) offsetof(generate_options, field)

static const gnn_option table[] = {
    {"store", GNN_OPT_TEXT, AT(store), "STORE", "where to build it (required)", 0, 0},
    {"preset", GNN_OPT_CHOICE, AT(preset), "demo|small|medium|large|products|papers100M|friendster",
     "50k, 170k, 1M, 8M, 2.4M, 111M or 66M nodes (demo)", 0, 0},
    {"nodes", GNN_OPT_INT, AT(shape.n_nodes), "N", "nodes, instead of the preset's", 2, GNN_MAX_NODES},
    {"edges", GNN_OPT_INT, AT(shape.n_edges), "N", "undirected edges drawn (the preset's for each node)", 1, 1e12},
    {"dims", GNN_OPT_INT, AT(shape.dim), "N", "features of a node", 1, MAX_DIM},
    {"classes", GNN_OPT_INT, AT(shape.n_classes), "N", "classes", 2, MAX_CLASSES},
    GNN_BUILD_OPTIONS(generate_options),
    {0},
};

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    (void)operands;
    const generate_options *o = options;
    if (!o->store || !*o->store) return gnn_fail(err, GNN_EUSAGE, "--store is required; see --help");
    gnn_graph_shape shape = presets[o->preset];
    if (o->shape.n_nodes) {
        shape.n_edges = shape.n_edges * o->shape.n_nodes / shape.n_nodes;
        shape.n_nodes = o->shape.n_nodes;
    }
    if (o->shape.n_edges) shape.n_edges = o->shape.n_edges;
    if (o->shape.dim) shape.dim = o->shape.dim;
    if (o->shape.n_classes) shape.n_classes = o->shape.n_classes;
    if (shape.n_nodes < 2 * shape.n_classes)
        return gnn_fail(err, GNN_EUSAGE, "--nodes must be at least twice the %d classes", (int)shape.n_classes);
    gnn_build_options build = o->build;
    build.undirected = true;
    return gnn_synthetic_build(&shape, o->store, &build, observer, summary, err);
}

int gnn_bench_generate(int argc, char **argv)
{
    static const gnn_program program = {
        .name = "gnn-bench generate",
        .operands = "",
        .about = "Builds the store of a seeded, undirected power-law graph with features, labels and a split.\n"
                 "Its classes are learnt far better with neighbours than from features alone.",
        .table = table,
        .run = run,
        .print = gnn_build_print,
    };
    generate_options options = {0};
    return gnn_program_main(&program, &options, argc, argv);
}
