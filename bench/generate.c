/* gnn-bench generate: builds the store of a synthetic graph, stream of events or table of clicks, with no input file.
 */
#include "bench/commands.h"
#include "bench/synthetic.h"
#include "bench/synthetic_clicks.h"
#include "bench/synthetic_events.h"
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

/* The last two of --preset. */
static const gnn_events_shape events_preset = {100000, 20000000, 0, 64};
static const gnn_clicks_shape clicks_preset = {4000000, 33762579};
enum { EVENTS_PRESET = GNN_COUNT_OF(presets), CLICKS_PRESET, MIN_EVENT_NODES = 100 };

typedef struct generate_options {
    const char *store;
    int preset;
    gnn_graph_shape shape; /* a count that is 0 comes from the preset */
    int64_t n_events;
    gnn_whole edge_dim;
    gnn_clicks_shape clicks;
    gnn_build_options build;
} generate_options;

#define AT(field) offsetof(generate_options, field)

static const gnn_option table[] = {
    {"store", GNN_OPT_TEXT, AT(store), "STORE", "where to build it (required)", 0, 0},
    {"preset", GNN_OPT_CHOICE, AT(preset), "demo|small|medium|large|products|papers100M|friendster|events|clicks",
     "50k, 170k, 1M, 8M, 2.4M, 111M or 66M nodes, 20M events, or 4M clicks (demo)", 0, 0},
    {"nodes", GNN_OPT_INT, AT(shape.n_nodes), "N", "nodes, instead of the preset's", 2, GNN_MAX_NODES},
    {"edges", GNN_OPT_INT, AT(shape.n_edges), "N", "undirected edges drawn (the preset's for each node)", 1, 1e12},
    {"dims", GNN_OPT_INT, AT(shape.dim), "N", "features of a node", 1, MAX_DIM},
    {"classes", GNN_OPT_INT, AT(shape.n_classes), "N", "classes", 2, MAX_CLASSES},
    {"events", GNN_OPT_INT, AT(n_events), "N", "timed events, in place of a graph with classes", 1, 1e12},
    {"edge-dims", GNN_OPT_WHOLE, AT(edge_dim), "N", "features of an event (64)", 0, MAX_DIM},
    {"rows", GNN_OPT_INT, AT(clicks.n_rows), "N", "rows of clicks, in place of a graph", 10, GNN_MAX_NODES},
    {"categories", GNN_OPT_INT, AT(clicks.n_categories), "N", "categories of the clicks' 26 fields (33762579)",
     2 * GNN_CRITEO_FIELDS, GNN_MAX_NODES},
    GNN_BUILD_OPTIONS(generate_options),
    {0},
};

static gnn_status shape_graph(const generate_options *o, gnn_graph_shape *shape, gnn_error *err)
{
    if (o->edge_dim.set) return gnn_fail(err, GNN_EUSAGE, "--edge-dims needs --events or --preset events");
    *shape = presets[o->preset];
    if (o->shape.n_nodes) {
        shape->n_edges = shape->n_edges * o->shape.n_nodes / shape->n_nodes;
        shape->n_nodes = o->shape.n_nodes;
    }
    if (o->shape.n_edges) shape->n_edges = o->shape.n_edges;
    if (o->shape.dim) shape->dim = o->shape.dim;
    if (o->shape.n_classes) shape->n_classes = o->shape.n_classes;
    if (shape->n_nodes < 2 * shape->n_classes)
        return gnn_fail(err, GNN_EUSAGE, "--nodes must be at least twice the %d classes", (int)shape->n_classes);
    return GNN_OK;
}

/* Either count, given alone, keeps the preset's events for each node. */
static gnn_status shape_events(const generate_options *o, gnn_events_shape *shape, gnn_error *err)
{
    if (o->shape.n_edges || o->shape.n_classes || (o->preset && o->preset != EVENTS_PRESET))
        return gnn_fail(err, GNN_EUSAGE, "a stream of events takes no --edges, --classes or graph's --preset");
    const int64_t per_node = events_preset.n_events / events_preset.n_nodes;
    *shape = events_preset;
    if (o->n_events) shape->n_nodes = gnn_min(gnn_max(o->n_events / per_node, MIN_EVENT_NODES), GNN_MAX_NODES);
    if (o->shape.n_nodes) shape->n_nodes = o->shape.n_nodes;
    shape->n_events = o->n_events ? o->n_events : shape->n_nodes * per_node;
    shape->node_dim = o->shape.dim;
    if (o->edge_dim.set) shape->edge_dim = o->edge_dim.value;
    return GNN_OK;
}

static gnn_status shape_clicks(const generate_options *o, gnn_clicks_shape *shape, gnn_error *err)
{
    if (o->shape.n_nodes || o->shape.n_edges || o->shape.dim || o->shape.n_classes || o->n_events || o->edge_dim.set ||
        (o->preset && o->preset != CLICKS_PRESET))
        return gnn_fail(err, GNN_EUSAGE,
                        "only --rows and --categories shape clicks, and they go with no other --preset");
    *shape = clicks_preset;
    if (o->clicks.n_rows) shape->n_rows = o->clicks.n_rows;
    if (o->clicks.n_categories) shape->n_categories = o->clicks.n_categories;
    return GNN_OK;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    (void)operands;
    const generate_options *o = options;
    if (!o->store || !*o->store) return gnn_fail(err, GNN_EUSAGE, "--store is required; see --help");
    gnn_build_options build = o->build;
    build.undirected = true;
    if (o->clicks.n_rows || o->clicks.n_categories || o->preset == CLICKS_PRESET) {
        gnn_clicks_shape shape;
        gnn_status rc = shape_clicks(o, &shape, err);
        return rc ? rc : gnn_synthetic_clicks_build(&shape, o->store, &build, observer, summary, err);
    }
    if (o->n_events || o->preset == EVENTS_PRESET) {
        gnn_events_shape shape;
        gnn_status rc = shape_events(o, &shape, err);
        return rc ? rc : gnn_synthetic_events_build(&shape, o->store, &build, observer, summary, err);
    }
    gnn_graph_shape shape;
    gnn_status rc = shape_graph(o, &shape, err);
    return rc ? rc : gnn_synthetic_build(&shape, o->store, &build, observer, summary, err);
}

int gnn_bench_generate(int argc, char **argv)
{
    static const gnn_program program = {
        .name = "gnn-bench generate",
        .command.operands = "",
        .command.about = "Builds the store of a seeded, undirected power-law graph with features, labels and a split.\n"
                         "Its classes are learnt far better with neighbours than from features alone.\n"
                         "With --events it builds a stream of timed events, in which partners tend to meet again.\n"
                         "With --preset clicks it builds rows of Criteo's shape, whose categories follow a Zipf law.",
        .command.table = table,
        .command.run = run,
        .print = gnn_build_print,
    };
    generate_options options = {0};
    return gnn_program_main(&program, &options, argc, argv);
}
