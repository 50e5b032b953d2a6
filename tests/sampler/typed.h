/* A small typed, directed graph, kept as a plain list beside its store so that tests can check by brute force. It has
 * loops, parallel edges, zero weights, an empty type, empty relations, and a hub longer than one piece of a scan. */
#ifndef GNN_TESTS_SAMPLER_TYPED_H
#define GNN_TESTS_SAMPLER_TYPED_H

#include "sampler/sampler.h"
#include "tests/check.h"
#include "tests/store/fixture.h"

enum { PAPER, NOTHING, AUTHOR, VENUE, N_TYPES };
enum { FIRST_AUTHOR = 300, FIRST_VENUE = FIRST_AUTHOR + 5000, N_NODES = FIRST_VENUE + 20 };
/* INVITES is in order of time. VISITS has no weights, and is its reverse without being marked so. */
enum { CITES, WRITES, REV_WRITES, VENUE_WRITES, FROM_NOTHING, TO_NOTHING, INVITES, VISITS, N_RELATIONS };
/* Every author writes the hub 7 times. Papers 10 to 15 cite OF_SIX, with the weights 0 to 5. */
enum { HUB = 0, OF_SIX = 1, ALL = GNN_ALL_NEIGHBORS };

typedef struct edge {
    int relation;
    gnn_node src, dst;
    float weight;
} edge;

typedef struct world {
    gnn_test_path folder;
    gnn_store *store;
    gnn_reader *reader;
    gnn_graph graph;
    edge *edges;                    /* by relation, in the order of its CSR */
    int32_t (*starts)[N_NODES + 1]; /* where each relation and dst begins among them */
} world;

/* Leaves out the edges that `drop`, which may be NULL, picks. A plain world has only the papers and CITES. Everything
 * is cached. */
world *world_open(bool plain, bool (*drop)(const edge *e));
void world_place(world *w, gnn_engine engine, int64_t n_cached, bool offsets_on_disk);
void world_close(world *w);

gnn_sampler *world_sampler(world *w, const gnn_sampling *how);
/* Two layers, with all, none and some of the neighbours. */
gnn_sampling mixed_sampling(gnn_draw_method method);
int type_of(gnn_node node);

#endif
