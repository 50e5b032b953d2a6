/* A copying model. An event either repeats the pair of an earlier one, most likely a recent one, or draws both ends by
 * a Pareto law. A model can thus learn who is active and who met lately. Features are noise, there for their bytes. */
#include "bench/synthetic_events.h"

#define REPEAT_CHANCE 0.6
#define FIRST_TIME 1700000000
#define ID_STRIDE 4294967291u /* a prime */
enum { TICKS_PER_EVENT = 3, TICKS_PER_SECOND = 4 };
enum { KEY_PAIRS, KEY_TIMES, KEY_NODE_FEATURES, KEY_EDGE_FEATURES };

typedef struct event {
    int64_t src, dst, time;
} event;

typedef struct generator {
    gnn_stream base;
    uint64_t n_nodes;
    gnn_key pairs, times;
} generator;

/* The node of rank r has weight r^(-2/3). A stride that shares no factor with the count scatters ranks over the ids. */
static int64_t draw_node(const generator *g, uint64_t bits)
{
    double u = gnn_unit(bits);
    uint64_t rank = (uint64_t)(u * u * u * (double)g->n_nodes), stride = ID_STRIDE % g->n_nodes;
    return (int64_t)(rank * (stride ? stride : 2) % g->n_nodes);
}

/* Follows the repeats back to the event that drew the pair. */
static gnn_key origin_of(const generator *g, int64_t index)
{
    for (;;) {
        gnn_key key = gnn_key_fold(g->pairs, (uint64_t)index);
        if (!index || gnn_unit(key) >= REPEAT_CHANCE) return key;
        double u = gnn_unit(gnn_key_fold(key, 0));
        index -= 1 + (int64_t)(u * u * u * u * (double)index);
    }
}

static event make_event(const generator *g, int64_t index)
{
    uint64_t jitter = gnn_below(gnn_key_fold(g->times, (uint64_t)index), TICKS_PER_EVENT);
    event e = {.time = FIRST_TIME + (index * TICKS_PER_EVENT + (int64_t)jitter) / TICKS_PER_SECOND};
    for (gnn_key key = origin_of(g, index); e.src == e.dst; key = gnn_key_fold(key, 3)) {
        e.src = draw_node(g, gnn_key_fold(key, 1));
        e.dst = draw_node(g, gnn_key_fold(key, 2));
    }
    return e;
}

static gnn_status read_events(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    (void)err;
    *n_rows = gnn_stream_take_rows(s, max_rows);
    for (int64_t i = 0; i < *n_rows; i++) ((event *)out)[i] = make_event((const generator *)s, s->first_row + i);
    return GNN_OK;
}

gnn_status gnn_synthetic_events_build(const gnn_events_shape *shape, const char *path, const gnn_build_options *options,
                                      const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    const char *name = "the generator";
    gnn_key key = gnn_key_for((uint64_t)options->seed, GNN_FOR_SYNTHETIC);
    generator g = {
        .base = {name, sizeof(event) / sizeof(int64_t), shape->n_events, .counted = true, .row_bytes = sizeof(event),
                 .read = read_events, .place = gnn_stream_index_place},
        .n_nodes = (uint64_t)shape->n_nodes,
        .pairs = gnn_key_fold(key, KEY_PAIRS),
        .times = gnn_key_fold(key, KEY_TIMES),
    };
    gnn_node_set nodes = {"node", .n_nodes = shape->n_nodes, .n_nodes_from = name};
    gnn_edge_set edges = {"edge", .edges = &g.base, .n_edges = shape->n_events, .n_edges_from = name};
    edges.values[GNN_EDGE_TIME] = (gnn_edge_cells){&g.base, GNN_CELL_INTEGER, offsetof(event, time), 1};
    edges.values[GNN_EDGE_FEATURES] = (gnn_edge_cells){.type = GNN_CELL_FLOAT, .width = shape->edge_dim};
    gnn_stream **of_nodes = &nodes.streams[GNN_ROLE_FEATURES], **of_edges = &edges.values[GNN_EDGE_FEATURES].stream;

    gnn_status rc = GNN_OK;
    if (shape->node_dim)
        rc = gnn_random_open(gnn_key_fold(key, KEY_NODE_FEATURES), shape->n_nodes, shape->node_dim, 0, of_nodes, err);
    if (!rc && shape->edge_dim)
        rc = gnn_random_open(gnn_key_fold(key, KEY_EDGE_FEATURES), shape->n_events, shape->edge_dim, 0, of_edges, err);
    gnn_dataset data = {&nodes, &edges, 1, 1, .synthetic = true};
    if (!rc) rc = gnn_dataset_build(&data, path, options, observer, summary, err);
    gnn_stream_close(*of_nodes);
    gnn_stream_close(*of_edges);
    return rc;
}
