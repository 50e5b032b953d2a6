/* A loader's options, and its opening and closing. */
#include <inttypes.h>
#include <math.h>

#include "base/command.h"
#include "base/parallel.h"
#include "loader/loader.h"

enum { DEFAULT_BATCH_SIZE = 1024, MAX_EXAMPLES = 1 << 28 };

typedef struct opening {
    gnn_loader_options options; /* first, as the table's offsets are within it */
    gnn_loader *loader;
    const gnn_field *inputs;
    int32_t n_inputs;
} opening;

#define AT(member) offsetof(gnn_loader_options, member)
static const gnn_option table[] = {
    {"kind", GNN_OPT_CHOICE, AT(kind), "node|link|subgraph|temporal", "what a batch is made around", 0, 0},
    {"fanout", GNN_OPT_TEXT, AT(fanout), "15,10,5", "edges drawn at each hop, -1 for all (default: no hops)", 0, 0},
    {"relation-fanout", GNN_OPT_TEXT, AT(relation_fanout), "NAME=10,5;...", "the same for some relations", 0, 0},
    {"sampling", GNN_OPT_CHOICE, AT(sampling), "uniform|weighted|labor", "how edges are drawn", 0, 0},
    {"edges", GNN_OPT_CHOICE, AT(edges), "auto|drawn|induced", "which edges a subgraph has", 0, 0},
    {"type", GNN_OPT_TEXT, AT(type), "NAME", "the type of the input nodes", 0, 0},
    {"relation", GNN_OPT_TEXT, AT(relation), "NAME", "the relation of the input pairs", 0, 0},
    {"pairs", GNN_OPT_FLAG, AT(pairs), "", "make subgraphs around a split's pairs, not its nodes", 0, 0},
    {"split", GNN_OPT_TEXT, AT(split), "NAME", "take the inputs from train, valid or test", 0, 0},
    {"negatives", GNN_OPT_REAL, AT(negatives), "X", "random pairs for each input pair or event", 0, 1e6},
    {"triplets", GNN_OPT_FLAG, AT(triplets), "", "a negative keeps its pair's source", 0, 0},
    {"keep-targets", GNN_OPT_FLAG, AT(keep_targets), "", "let the input pairs' own edges be sampled", 0, 0},
    {"uniform-past", GNN_OPT_FLAG, AT(uniform_past), "", "draw past events uniformly, not the latest", 0, 0},
    {"batch-size", GNN_OPT_INT, AT(batch_size), "N", "inputs in a batch of one rank (1024)", 1, MAX_EXAMPLES},
    {"shuffle", GNN_OPT_FLAG, AT(shuffle), "", "take the inputs in a new order each epoch", 0, 0},
    {"drop-last", GNN_OPT_FLAG, AT(drop_last), "", "leave out batches that are not full", 0, 0},
    {"seed", GNN_OPT_INT, AT(seed), "N", "of the order and the draws; the same for all ranks", 0, 9e18},
    {"rank", GNN_OPT_INT, AT(rank), "N", "this process's share of the inputs, from 0", 0, 1 << 16},
    {"world-size", GNN_OPT_INT, AT(world_size), "N", "how many shares there are (1)", 1, 1 << 16},
    {"memory", GNN_OPT_SIZE, AT(memory), "SIZE", "all that the loader holds (half of what is left)", 0, 0},
    {"threads", GNN_OPT_INT, AT(threads), "N", "the most that make batches (the CPUs, up to 8)", 1, GNN_MAX_THREADS},
    {"io", GNN_OPT_CHOICE, AT(io), "auto|uring|pread|mmap", "how uncached rows are read", 0, 0},
    {0},
};

static const char *find_conflict(const gnn_loader_options *o)
{
    double n_negatives = o->negatives.value;
    if (o->rank >= o->world_size) return "--rank must be below --world-size";
    if (o->triplets && (o->kind != GNN_LOAD_LINK || n_negatives < 1 || n_negatives != floor(n_negatives)))
        return "--triplets needs --kind link, and a whole number of --negatives";
    if ((double)o->batch_size * (1 + n_negatives) > MAX_EXAMPLES)
        return "--batch-size and --negatives make more than 2^28 pairs a batch";
    if (o->kind != GNN_LOAD_TEMPORAL) return o->uniform_past ? "--uniform-past needs --kind temporal" : NULL;
    if (o->shuffle) return "--shuffle: events come in order of time";
    if (o->relation_fanout || o->sampling || o->edges || o->type || o->relation || o->keep_targets)
        return "--relation-fanout, --sampling, --edges, --type, --relation and --keep-targets do not apply to events";
    return NULL;
}

static gnn_status read_fanouts(gnn_loader *l, gnn_error *err)
{
    const gnn_loader_options *o = &l->options;
    l->how.method = o->sampling;
    gnn_status rc = o->fanout ? gnn_parse_fanout("fanout", o->fanout, &l->how, err) : GNN_OK;
    if (rc || !o->relation_fanout) return rc;
    return gnn_parse_relation_fanouts("relation-fanout", o->relation_fanout, &l->graph.topology, &l->how, err);
}

static gnn_status check_past(const gnn_loader *l, gnn_error *err)
{
    for (int hop = 0; hop < l->how.n_layers; hop++)
        if (l->how.fanout[hop] == GNN_ALL_NEIGHBORS)
            return gnn_fail(err, GNN_EUSAGE, "--fanout: a temporal loader takes a number of past events, not -1");
    if (gnn_events_most_nodes(l) <= MAX_EXAMPLES) return GNN_OK;
    return gnn_fail(err, GNN_ERANGE,
                    "a batch's past could pass the limit of 2^28 events; lower --batch-size or --fanout");
}

static gnn_status open_parts(const opening *o, gnn_reader *r, const gnn_observer *observer, gnn_error *err)
{
    gnn_loader *l = o->loader;
    bool is_temporal = l->options.kind == GNN_LOAD_TEMPORAL;
    gnn_status rc = gnn_graph_open(&l->graph, l->store, r, err);
    if (!rc && !l->graph.topology.n_relations)
        rc = gnn_fail(err, GNN_EINPUT, "%s: the store has no relation to sample", l->graph.path);
    if (!rc) rc = read_fanouts(l, err);
    if (!rc && l->how.method == GNN_DRAW_WEIGHTED) rc = gnn_graph_use_weights(&l->graph, r, err);
    if (!rc) rc = is_temporal ? gnn_timeline_open(&l->timeline, l->store, r, err) : gnn_splits_load(l, r, err);
    if (!rc) rc = gnn_inputs_find(l, r, o->inputs, o->n_inputs, observer, err);
    if (!rc && is_temporal) rc = check_past(l, err);
    if (!rc) rc = gnn_order_count(l, err);
    if (rc) return rc;
    if (!is_temporal && gnn_store_is_timed(l->store))
        gnn_note(observer, "%s: this loader ignores the edges' times, so a node sees later events too", l->graph.path);
    gnn_columns_find(l);
    return gnn_loader_place(l, r, observer, err);
}

static gnn_status summarize(const gnn_loader *l, json_t *summary, gnn_error *err)
{
    const gnn_loader_plan *p = &l->plan;
    json_t *own = json_pack("{sI sI s{sI sI si si}}", "batches", (json_int_t)l->length, "inputs",
                            (json_int_t)l->inputs.n, "plan", "memory_bytes", (json_int_t)p->budget_bytes, "cache_bytes",
                            (json_int_t)p->cache_bytes, "threads", p->n_threads, "batches_at_once", p->n_batches);
    if (json_object_update_new(summary, own)) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    return gnn_store_summarize(l->store, summary, err);
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    (void)operands;
    const opening *o = options;
    gnn_loader *l = o->loader;
    l->options = o->options;
    if (!l->options.batch_size) l->options.batch_size = DEFAULT_BATCH_SIZE;
    if (!l->options.world_size) l->options.world_size = 1;
    const char *conflict = find_conflict(&l->options);
    if (conflict) return gnn_fail(err, GNN_EUSAGE, "%s", conflict);
    if (!(l->pool = gnn_pool_create())) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_reader *r; /* It may have threads, so none stays open between epochs. */
    gnn_status rc = gnn_reader_open(l->store, l->options.io, observer, &r, err);
    if (!rc) rc = open_parts(o, r, observer, err);
    gnn_reader_close(r);
    return rc ? rc : summarize(l, summary, err);
}

gnn_status gnn_loader_open(const gnn_store *s, const gnn_invocation *call, const gnn_field *inputs, int32_t n_inputs,
                           gnn_loader **out, gnn_error *err)
{
    static const gnn_command command = {"", "Samples subgraphs of a store and gathers their rows.", table, run, NULL};
    *out = NULL;
    opening o = {.loader = gnn_calloc(1, sizeof *o.loader), .inputs = inputs, .n_inputs = n_inputs};
    if (!o.loader) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    o.loader->store = s;
    gnn_status rc = gnn_command_run(&command, &o, call, err);
    if (rc || !o.loader->pool) gnn_loader_close(o.loader); /* --help opens nothing. */
    else *out = o.loader;
    return rc;
}

void gnn_loader_close(gnn_loader *l)
{
    if (!l) return;
    gnn_loader_stop(l);
    gnn_pool_abandon(l->pool);
    for (int c = 0; c < GNN_N_COLUMNS; c++) {
        for (int type = 0; type < l->graph.topology.n_types; type++) gnn_table_close(l->of_type[type][c].table);
        for (int r = 0; r < l->graph.topology.n_relations; r++) gnn_table_close(l->of_relation[r][c].table);
    }
    for (int type = 0; type < GNN_MAX_TYPES; type++) gnn_buffer_free(&l->splits[type]);
    gnn_buffer_free(&l->inputs.items);
    gnn_buffer_free(&l->inputs.ranks);
    gnn_negatives_close(&l->negatives);
    gnn_timeline_close(&l->timeline);
    gnn_graph_close(&l->graph);
    gnn_free(l);
}

int64_t gnn_loader_length(const gnn_loader *l)
{
    return l->length;
}
