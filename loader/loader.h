/* loader/ hands batches to someone else's model: the gnn_loader of gnnstream.h. docs/loaders.md lists their fields.
 *
 * Opening (open.c) turns the user's ids into nodes (inputs.c), measures a few batches and divides the budget (plan.c).
 * In an epoch each thread (prefetch.c) takes a batch's number, finds its inputs (order.c), samples around them
 * (graphs.c or events.c) and gathers their rows (columns.c). A batch depends on nothing but its number and the epoch's.
 */
#ifndef GNN_LOADER_LOADER_H
#define GNN_LOADER_LOADER_H

#include <stdatomic.h>

#include "base/options.h"
#include "loader/minibatch.h"
#include "sampler/links.h"
#include "sampler/negatives.h"
#include "sampler/subgraph.h"
#include "sampler/temporal.h"
#include "store/names.h"

typedef enum gnn_loader_kind { GNN_LOAD_NODE, GNN_LOAD_LINK, GNN_LOAD_SUBGRAPH, GNN_LOAD_TEMPORAL } gnn_loader_kind;
typedef enum gnn_loader_edges { GNN_EDGES_AUTO, GNN_EDGES_DRAWN, GNN_EDGES_INDUCED } gnn_loader_edges;

/* Its texts last only while the loader opens. */
typedef struct gnn_loader_options {
    gnn_loader_kind kind;
    const char *fanout, *relation_fanout, *type, *relation, *split;
    gnn_draw_method sampling;
    gnn_loader_edges edges;
    gnn_engine io;
    gnn_real negatives;
    gnn_size memory;
    int64_t batch_size, seed, rank, world_size, threads;
    bool pairs, shuffle, drop_last, triplets, keep_targets, uniform_past;
} gnn_loader_options;

/* What an epoch goes through: nodes, pairs or events. Nodes are in the numbering that all types share. */
typedef struct gnn_inputs {
    int64_t n;
    bool are_pairs;
    int type;         /* of nodes */
    gnn_links links;  /* of pairs */
    gnn_buffer items; /* gnn_node or gnn_pair; none for events, or for the relation's own edges */
    gnn_buffer ranks; /* uint32_t: for nodes that were not listed, their places in the order of ids */
    int64_t first_event;
    size_t passing_bytes; /* held only while they were found */
} gnn_inputs;

/* An array that batches take rows of, if the store has it. */
typedef struct gnn_column {
    const gnn_array *array;
    gnn_table *table;
} gnn_column;

/* A node type's columns, and a relation's. A timeline reads its own features, times and ids of events. */
enum { GNN_COLUMN_IDS, GNN_COLUMN_LABELS, GNN_COLUMN_FEATURES, GNN_COLUMN_WEIGHTS, GNN_COLUMN_TIMES, GNN_N_COLUMNS };
enum { GNN_N_SPLITS = 3 };
extern const char *const gnn_split_names[GNN_N_SPLITS];

typedef struct gnn_loader_plan {
    size_t budget_bytes, cache_bytes;
    size_t room_bytes;      /* for all minibatches together */
    size_t max_batch_bytes; /* a larger one fails */
    size_t max_sampler_bytes;
    int n_threads, n_batches; /* the most minibatches at a time, the caller's included */
    gnn_read_costs costs;
} gnn_loader_plan;

struct gnn_loader {
    const gnn_store *store;
    gnn_loader_options options;
    gnn_graph graph;
    gnn_timeline timeline;
    gnn_negatives negatives; /* of events */
    gnn_sampling how;
    gnn_inputs inputs;
    int64_t length;
    gnn_column of_type[GNN_MAX_TYPES][GNN_N_COLUMNS], of_relation[2 * GNN_MAX_RELATIONS][GNN_N_COLUMNS];
    gnn_buffer splits[GNN_MAX_TYPES]; /* a byte a node, with a bit for each split; none if the type has no split */
    gnn_loader_plan plan;
    gnn_pool *pool;
    struct gnn_epoch *epoch; /* under way, or NULL */
    atomic_bool is_stopping;
};

/* A list that keeps its items as it grows. */
typedef struct gnn_list {
    gnn_buffer memory;
    int64_t n;
} gnn_list;

/* What one thread needs to make batches. */
typedef struct gnn_maker {
    const gnn_loader *loader;
    const gnn_observer *observer; /* only on the caller's thread */
    gnn_reader *reader;
    gnn_sampler *sampler;
    gnn_temporal_sampler *temporal_sampler;
    gnn_subgraph subgraph;
    gnn_minibatch *batch; /* in hand, as are the next three */
    int64_t epoch, number;
    int64_t n_inputs;
    gnn_buffer inputs; /* int64_t: their places among all */
    gnn_buffer pairs, places, ends, misses, rows, times, events, offsets;
    gnn_texts texts[2];
    /* What the batch's subgraphs add up to: int64_t rows by type; by relation, int32_t ends and int64_t positions. */
    gnn_list nodes[GNN_MAX_TYPES];
    gnn_list src[2 * GNN_MAX_RELATIONS], dst[2 * GNN_MAX_RELATIONS], positions[2 * GNN_MAX_RELATIONS];
    size_t working_bytes; /* what all of that takes for the batch in hand, at most */
} gnn_maker;

/* inputs.c. Both need the graph, and for events the timeline. */

gnn_status gnn_splits_load(gnn_loader *l, gnn_reader *r, gnn_error *err);
gnn_status gnn_inputs_find(gnn_loader *l, gnn_reader *r, const gnn_field *given, int32_t n_given,
                           const gnn_observer *observer, gnn_error *err);

/* order.c */

/* Sets the length. Fails with GNN_EUSAGE if some rank would get an empty batch. */
gnn_status gnn_order_count(gnn_loader *l, gnn_error *err);
/* Gives the maker the inputs of this rank's batch `step`, and a number that no other rank's batch has. */
gnn_status gnn_order_take(gnn_maker *m, int64_t epoch, int64_t step, gnn_error *err);
gnn_key gnn_maker_key(const gnn_maker *m, gnn_purpose purpose);
/* How many negatives a batch of n inputs has. */
int64_t gnn_negative_count(const gnn_loader *l, int64_t n);

/* columns.c */

void gnn_columns_find(gnn_loader *l);
/* Copies rows, in any order, and reads the uncached ones in one ascending pass. */
gnn_status gnn_column_gather(gnn_maker *m, const gnn_column *c, const int64_t *rows, int64_t n, void *out,
                             gnn_error *err);
/* Adds those rows as a field, unless the store lacks the column. Classes become 64-bit. */
gnn_status gnn_column_emit(gnn_maker *m, const gnn_column *c, const char *name, gnn_owner_of owner, const int64_t *rows,
                           int64_t n, gnn_error *err);
/* Adds a field for a relation's times, to be filled with stored ones and then put in the user's units. */
gnn_status gnn_times_add(gnn_maker *m, int relation, const char *name, gnn_owner_of owner, int64_t n, int64_t **times,
                         gnn_error *err);
void gnn_times_convert(const gnn_maker *m, int relation, int64_t *times, int64_t n);
/* Adds the user's ids of a type's rows. */
gnn_status gnn_ids_emit(gnn_maker *m, int type, const char *name, const int64_t *rows, int64_t n, gnn_error *err);

/* graphs.c and events.c fill the maker's batch. */

gnn_status gnn_graphs_make(gnn_maker *m, gnn_error *err);
gnn_status gnn_events_make(gnn_maker *m, gnn_error *err);
/* The most nodes that a batch of events and their past can have. */
double gnn_events_most_nodes(const gnn_loader *l);

/* plan.c */

/* Divides the budget and fills the caches. Fails with GNN_ENOMEM, naming a budget that works. */
gnn_status gnn_loader_place(gnn_loader *l, gnn_reader *r, const gnn_observer *observer, gnn_error *err);

/* prefetch.c */

/* Sets *out even on failure. */
gnn_status gnn_maker_open(const gnn_loader *l, gnn_maker **out, gnn_error *err);
void gnn_maker_close(gnn_maker *m);
gnn_status gnn_maker_fill(gnn_maker *m, int64_t epoch, int64_t step, gnn_minibatch *b, gnn_error *err);

#endif
