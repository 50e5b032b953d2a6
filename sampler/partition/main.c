/* gnn-partition: gives each node of a store to one of several devices. */
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/budget.h"
#include "base/cli.h"
#include "base/io.h"
#include "sampler/fanout.h"
#include "sampler/partition/partition.h"

#define SLACK_BYTES (48 * GNN_MIB)       /* the process, the reader and its scans */
#define MOST_WORK_BYTES (1536 * GNN_MIB) /* beside the arrays by node; more would change nothing */
#define DEFAULT_FANOUT "15,10,5"
enum { DEFAULT_BATCH_SIZE = 1024 };

typedef struct partition_options {
    int64_t parts, batch_size, batches;
    const char *out, *map, *fanout, *relation_fanout;
    int method, io;
    bool balance_train;
    gnn_whole seed;
    gnn_size memory;
} partition_options;

#define AT(field) offsetof(partition_options, field)
static const gnn_option table[] = {
    {"parts", GNN_OPT_INT, AT(parts), "N", "one for each device", 1, GNN_MAX_RANKS},
    {"out", GNN_OPT_TEXT, AT(out), "F.npy", "the map: each node's part, in ascending order of ids", 0, 0},
    {"map", GNN_OPT_TEXT, AT(map), "F.npy", "measure this map, and make none", 0, 0},
    {"method", GNN_OPT_CHOICE, AT(method), "metis|frequency|random", "metis is weighted by pre-sampling", 0, 0},
    {"balance-train", GNN_OPT_FLAG, AT(balance_train), "", "also give the parts equally many training nodes", 0, 0},
    {"fanout", GNN_OPT_TEXT, AT(fanout), DEFAULT_FANOUT, "as in training", 0, 0},
    {"relation-fanout", GNN_OPT_TEXT, AT(relation_fanout), "'NAME=10,5;...'", "as in training", 0, 0},
    {"batch-size", GNN_OPT_INT, AT(batch_size), "N", "as in training, over all devices (default 1024)", 1, INT32_MAX},
    {"batches", GNN_OPT_INT, AT(batches), "N", "to pre-sample (default 128; for frequency, 64 a part)", 1, UINT16_MAX},
    {"seed", GNN_OPT_WHOLE, AT(seed), "N", "of batches, METIS and random maps (default 0)", 0, 0x1p63},
    {"memory", GNN_OPT_SIZE, AT(memory), "SIZE", "the most to hold (default: what is available)", 0, 0},
    {"io", GNN_OPT_CHOICE, AT(io), "auto|uring|pread|mmap", "how the store is read", 0, 0},
    {0},
};

static gnn_status check_options(const partition_options *o, gnn_error *err)
{
    if (!o->parts) return gnn_fail(err, GNN_EUSAGE, "--parts is required");
    if (!o->out == !o->map)
        return gnn_fail(err, GNN_EUSAGE, "give either --out to make a map, or --map to measure one");
    if (o->balance_train && (o->method != GNN_PARTITION_METIS || o->map))
        return gnn_fail(err, GNN_EUSAGE, "--balance-train is for making a map with --method metis");
    if (!o->out) return GNN_OK;
    struct stat about;
    if (!*o->out || o->out[strlen(o->out) - 1] == '/' || (!stat(o->out, &about) && S_ISDIR(about.st_mode)))
        return gnn_fail(err, GNN_EUSAGE, "--out: '%s' is a folder; name the map's file, such as map.npy", o->out);
    char *path = gnn_format("%s", o->out);
    gnn_status rc = path ? gnn_make_folders(dirname(path), err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_free(path);
    return rc;
}

/* What partitioning cannot use caches the graph. */
static gnn_status divide_memory(gnn_graph *graph, gnn_reader *reader, size_t budget, gnn_partitioning *p,
                                const gnn_observer *observer, gnn_error *err)
{
    size_t least = SLACK_BYTES +
                   gnn_partition_bytes(graph, p->method == GNN_PARTITION_METIS ? p->method : GNN_PARTITION_FREQUENCY);
    if (budget < least)
        return gnn_fail(err, GNN_ENOMEM, "%s: partitioning needs --memory %zuM or more", graph->path,
                        least / GNN_MIB + 1);
    size_t spare = budget - least, work = (size_t)gnn_min((int64_t)(spare / 4 * 3), MOST_WORK_BYTES);
    size_t cache = (spare - work) / 8 * 7, offsets = gnn_graph_offsets_bytes(graph);
    p->memory_bytes = least - SLACK_BYTES + work;
    if (p->method == GNN_PARTITION_RANDOM || cache < offsets) return GNN_OK;
    return gnn_graph_place(graph, reader, (int64_t)((cache - offsets) / gnn_graph_edge_bytes(graph)), false, NULL,
                           observer, err);
}

static gnn_status partition(gnn_graph *graph, gnn_reader *reader, const partition_options *o,
                            const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    gnn_sampling how = {0};
    gnn_owners owners = {0};
    gnn_partitioning p = {.method = o->map ? GNN_PARTITION_RANDOM : (gnn_partition_method)o->method,
                          .n_parts = (int)o->parts,
                          .sampling = &how,
                          .batch_size = o->batch_size ? o->batch_size : DEFAULT_BATCH_SIZE,
                          .seed = (uint64_t)o->seed.value,
                          .balance_train = o->balance_train,
                          .n_batches = o->batches};
    gnn_status rc = gnn_parse_fanout("fanout", o->fanout ? o->fanout : DEFAULT_FANOUT, &how, err);
    if (!rc && o->relation_fanout)
        rc = gnn_parse_relation_fanouts("relation-fanout", o->relation_fanout, &graph->topology, &how, err);
    if (!rc) rc = divide_memory(graph, reader, gnn_budget_bytes(o->memory, observer), &p, observer, err);
    if (!rc && o->map) rc = gnn_owners_read(o->map, graph, reader, p.n_parts, &owners, err);
    if (!rc && o->out) rc = gnn_partition(graph, reader, &p, observer, &owners, err);
    if (!rc && o->out) rc = gnn_owners_write(o->out, graph, reader, &owners, err);
    gnn_json_put(summary, "parts", json_integer(p.n_parts));
    if (!rc) rc = gnn_partition_measure(graph, reader, &p, observer, &owners, summary, err);
    gnn_buffer_free(&owners.of_node);
    return rc;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    const partition_options *o = options;
    gnn_store *store = NULL;
    gnn_reader *reader = NULL;
    gnn_graph graph = {0};
    gnn_status rc = check_options(o, err);
    if (!rc) rc = gnn_store_open(operands[0], &store, err);
    if (!rc && !gnn_store_n_relations(store))
        rc = gnn_fail(err, GNN_EINPUT, "%s: the store has no edges to partition by", operands[0]);
    if (!rc) rc = gnn_reader_open(store, (gnn_engine)o->io, observer, &reader, err);
    if (!rc) rc = gnn_graph_open(&graph, store, reader, err);
    if (!rc) rc = partition(&graph, reader, o, observer, summary, err);
    gnn_graph_close(&graph);
    gnn_reader_close(reader);
    gnn_store_close(store);
    return rc;
}

static void print_counts(const json_t *summary, const char *key, const char *label)
{
    const json_t *counts = json_object_get(summary, key);
    printf("%-15s", label);
    for (size_t i = 0; i < json_array_size(counts); i++) printf(" %lld", json_integer_value(json_array_get(counts, i)));
    putchar('\n');
}

static void print(const json_t *summary)
{
    static const struct {
        const char *key, *label;
        bool is_share;
    } rows[] = {{"cut", "sampled edges cut", true},
                {"rows_exchanged", "rows exchanged", false},
                {"edge_imbalance", "imbalance of edges", true},
                {"input_imbalance", "imbalance of inputs", true}};
    print_counts(summary, "nodes", "nodes");
    print_counts(summary, "training_nodes", "training nodes");
    printf("%-20s %10s %10s\n", "in a batch", "this map", "random");
    for (size_t i = 0; i < GNN_COUNT_OF(rows); i++) {
        double own = gnn_event_number(json_object_get(summary, "map"), rows[i].key);
        double drawn = gnn_event_number(json_object_get(summary, "random"), rows[i].key);
        if (rows[i].is_share) printf("%-20s %9.1f%% %9.1f%%\n", rows[i].label, 100 * own, 100 * drawn);
        else printf("%-20s %10.0f %10.0f\n", rows[i].label, own, drawn);
    }
}

int main(int argc, char **argv)
{
    static const gnn_program program = {
        .name = "gnn-partition",
        .command.operands = "STORE",
        .command.about =
            "Gives each node to one of several devices, for gnn-train --partition, and prints the cut and the balance.",
        .command.table = table,
        .command.run = run,
        .print = print,
    };
    return gnn_program_main(&program, &(partition_options){0}, argc, argv);
}
