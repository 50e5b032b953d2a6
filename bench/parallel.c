/* The sweep's options, and the order of its work. */
#include "bench/parallel.h"

#include "base/budget.h"
#include "base/cli.h"
#include "base/io.h"
#include "bench/commands.h"
#include "sampler/partition/partition.h"

#define DEVICES "4,2,8"
#define BATCH_SIZES "1024,256,4096"
#define FANOUTS "15,10,5;15,10"
#define PARTITIONERS "random,frequency,metis"

typedef struct parallel_options {
    gnn_train_options train; /* only those that decide a batch, or the width of its rows */
    const char *lists[GNN_N_FACTORS], *partitioners, *map_path;
    int64_t batches;
} parallel_options;

#define AT(field) offsetof(parallel_options, field)

static const gnn_option table[] = {
    {"out", GNN_OPT_TEXT, AT(train.out), "DIR", "the folder for parallel.svg (default: no plot)", 0, 0},
    {"devices", GNN_OPT_TEXT, AT(lists[GNN_BY_DEVICES]), "N,...", "how many; none is used (default " DEVICES ")", 0, 0},
    {"batch-size", GNN_OPT_TEXT, AT(lists[GNN_BY_BATCH_SIZE]), "N,...", "over all devices (default " BATCH_SIZES ")", 0,
     0},
    {"fanout", GNN_OPT_TEXT, AT(lists[GNN_BY_DEPTH]), "'N,...;...'", "one for each depth (default '" FANOUTS "')", 0,
     0},
    {"partitioner", GNN_OPT_TEXT, AT(partitioners), "NAME,...", "maps for split mode (default " PARTITIONERS ")", 0, 0},
    {"partition", GNN_OPT_TEXT, AT(map_path), "FILE", "also a map from gnn-partition; needs one device count", 0, 0},
    {"batches", GNN_OPT_INT, AT(batches), "N", "how many to count in each case (default 10)", 1, 1e6},
    {"model", GNN_OPT_TEXT, AT(train.model), "sage|gcn|gat", "as for gnn-train", 0, 0},
    {"hidden", GNN_OPT_INT, AT(train.hidden), "N", "as for gnn-train", 1, 1 << 16},
    {"sampling", GNN_OPT_CHOICE, AT(train.sampling), "uniform|weighted|labor", "as for gnn-train", 0, 0},
    {"labor-batches", GNN_OPT_INT, AT(train.labor_batches), "K", "as for gnn-train", 1, 1 << 30},
    {"seed", GNN_OPT_WHOLE, AT(train.seed), "N", "of batches, samples and maps (default 0)", 0, 0x1p63},
    {0},
};

typedef gnn_status add_fn(gnn_study *s, const parallel_options *o, const char *item, gnn_error *err);

static gnn_status add_each(gnn_study *s, const parallel_options *o, const char *list, const char *separator,
                           add_fn *add, gnn_error *err)
{
    char *copy = gnn_format("%s", list), *rest = copy;
    gnn_status rc = copy ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    while (rest && !rc) rc = add(s, o, strsep(&rest, separator), err);
    gnn_free(copy);
    return rc;
}

static gnn_status add_value(gnn_study *s, gnn_factor factor, const char *option, int64_t value, gnn_error *err)
{
    if (s->n_values[factor] == GNN_MAX_VALUES)
        return gnn_fail(err, GNN_EUSAGE, "--%s: at most %d values", option, GNN_MAX_VALUES);
    for (int i = 0; i < s->n_values[factor]; i++)
        if (s->values[factor][i] == value)
            return gnn_fail(err, GNN_EUSAGE, "--%s: %s%d is given twice", option,
                            factor == GNN_BY_DEPTH ? "a depth of " : "", (int)value);
    s->values[factor][s->n_values[factor]++] = value;
    return GNN_OK;
}

static gnn_status add_number(gnn_study *s, gnn_factor factor, const char *option, double most, const char *item,
                             gnn_error *err)
{
    int64_t n = 0;
    gnn_status rc =
        gnn_option_set(&(gnn_option){.name = option, .kind = GNN_OPT_INT, .min = 1, .max = most}, item, &n, err);
    return rc ? rc : add_value(s, factor, option, n, err);
}

static gnn_status add_devices(gnn_study *s, const parallel_options *o, const char *item, gnn_error *err)
{
    (void)o;
    return add_number(s, GNN_BY_DEVICES, "devices", GNN_MAX_RANKS, item, err);
}

static gnn_status add_batch_size(gnn_study *s, const parallel_options *o, const char *item, gnn_error *err)
{
    (void)o;
    return add_number(s, GNN_BY_BATCH_SIZE, "batch-size", 1 << 30, item, err);
}

static gnn_status add_fanout(gnn_study *s, const parallel_options *o, const char *item, gnn_error *err)
{
    gnn_train_options train = o->train;
    train.fanout = item;
    gnn_settings settings;
    gnn_status rc = gnn_settings_resolve(&train, &settings, err);
    if (!rc && settings.model.kind->relational)
        rc = gnn_fail(err, GNN_EUSAGE, "--model: expected sage, gcn or gat, not '%s'", train.model);
    if (!rc) rc = add_value(s, GNN_BY_DEPTH, "fanout", settings.sampling.n_layers, err);
    if (!rc) s->settings[s->n_values[GNN_BY_DEPTH] - 1] = settings;
    return rc;
}

static gnn_status add_partitioner(gnn_study *s, const parallel_options *o, const char *item, gnn_error *err)
{
    (void)o;
    const gnn_option choice = {.name = "partitioner", .kind = GNN_OPT_CHOICE, .value = "random|frequency|metis"};
    int index = 0;
    gnn_status rc = gnn_option_set(&choice, item, &index, err);
    if (!rc) s->has[GNN_DIVIDE_RANDOM + index] = true;
    return rc;
}

static gnn_status read_options(gnn_study *s, const parallel_options *o, gnn_error *err)
{
    s->has[GNN_DIVIDE_SEEDS] = true;
    gnn_status rc = add_each(s, o, o->lists[GNN_BY_DEVICES], ",", add_devices, err);
    if (!rc) rc = add_each(s, o, o->lists[GNN_BY_BATCH_SIZE], ",", add_batch_size, err);
    if (!rc) rc = add_each(s, o, o->lists[GNN_BY_DEPTH], ";", add_fanout, err);
    if (!rc) rc = add_each(s, o, o->partitioners, ",", add_partitioner, err);
    s->has[GNN_DIVIDE_FILE] = o->map_path;
    if (!rc && o->map_path && s->n_values[GNN_BY_DEVICES] > 1)
        rc = gnn_fail(err, GNN_EUSAGE, "--partition needs --devices N, with the one count that the map was made for");
    s->n_cases = s->n_values[GNN_BY_DEVICES] * s->n_values[GNN_BY_BATCH_SIZE] * s->n_values[GNN_BY_DEPTH];
    return rc;
}

static gnn_status open_store(gnn_study *s, const parallel_options *o, gnn_error *err)
{
    gnn_data *d = &s->data;
    gnn_status rc = gnn_data_open(d, s->store_path, GNN_IO_AUTO, s->observer, err);
    if (!rc && !gnn_graph_is_plain(&d->graph))
        rc = gnn_fail(err, GNN_EINPUT, "%s: the sweep needs one node type and one relation", s->store_path);
    for (int i = 0; i < s->n_values[GNN_BY_DEPTH] && !rc; i++)
        rc = gnn_settings_fit_sampling(&o->train, &d->graph, d->reader, &s->settings[i].sampling,
                                       i ? NULL : s->observer, err);
    return rc ? rc : gnn_data_place(d, (gnn_placement){.n_host_edges = d->graph.n_edges}, s->observer, err);
}

/* A map is made ahead of training, so one serves every batch size and depth: that of the first of each. */
static gnn_status make_map(const gnn_study *s, gnn_division division, int n_devices, gnn_owners *out, gnn_error *err)
{
    static const gnn_partition_method methods[GNN_N_DIVISIONS] = {[GNN_DIVIDE_RANDOM] = GNN_PARTITION_RANDOM,
                                                                  [GNN_DIVIDE_FREQUENCY] = GNN_PARTITION_FREQUENCY,
                                                                  [GNN_DIVIDE_METIS] = GNN_PARTITION_METIS};
    const gnn_data *d = &s->data;
    if (division == GNN_DIVIDE_FILE) return gnn_owners_read(s->map_path, &d->graph, d->reader, n_devices, out, err);
    gnn_partitioning how = {.method = methods[division],
                            .n_parts = n_devices,
                            .sampling = &s->settings->sampling,
                            .batch_size = s->values[GNN_BY_BATCH_SIZE][0],
                            .seed = s->settings->seed,
                            .memory_bytes = gnn_budget_bytes((gnn_size){0}, NULL)};
    return gnn_partition(&d->graph, d->reader, &how, s->observer, out, err);
}

/* The cases of one device count, which share their maps. */
static gnn_status count_cases(gnn_study *s, int at_devices, gnn_error *err)
{
    int n_devices = (int)s->values[GNN_BY_DEVICES][at_devices], n_depths = s->n_values[GNN_BY_DEPTH];
    int n_cases = s->n_values[GNN_BY_BATCH_SIZE] * n_depths;
    gnn_owners maps[GNN_N_DIVISIONS] = {0};
    gnn_status rc = GNN_OK;
    for (gnn_division k = GNN_DIVIDE_FILE; k > GNN_DIVIDE_SEEDS && !rc; k--) /* a bad file fails first */
        if (s->has[k]) rc = make_map(s, k, n_devices, &maps[k], err);
    for (int i = 0; i < n_cases && !rc; i++) {
        gnn_case *c = &s->cases[at_devices * n_cases + i];
        *c = (gnn_case){.at = {at_devices, i / n_depths, i % n_depths}};
        if (at_devices) c->single = s->cases[i].single;
        else rc = gnn_study_count(s, c, 1, NULL, &c->single, err);
        for (gnn_division k = 0; k < GNN_N_DIVISIONS && !rc; k++)
            if (s->has[k]) rc = gnn_study_count(s, c, n_devices, k ? &maps[k] : NULL, &c->divided[k], err);
        if (!rc) gnn_study_report(s, c);
    }
    for (gnn_division k = 0; k < GNN_N_DIVISIONS; k++) gnn_buffer_free(&maps[k].of_node);
    return rc;
}

static gnn_status sweep(gnn_study *s, gnn_error *err)
{
    s->cases = gnn_calloc((size_t)s->n_cases, sizeof *s->cases);
    if (!s->cases) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_event(s->observer, json_pack("{ss sI sI}", "event", "start", "nodes", (json_int_t)s->data.graph.n_nodes,
                                     "batches", (json_int_t)s->n_batches));
    gnn_status rc = GNN_OK;
    for (int i = 0; i < s->n_values[GNN_BY_DEVICES] && !rc; i++) rc = count_cases(s, i, err);
    if (!rc && s->out) rc = gnn_study_save_plot(s, err);
    gnn_free(s->cases);
    return rc;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    const parallel_options *o = options;
    gnn_study s = {.store_path = operands[0],
                   .map_path = o->map_path,
                   .out = o->train.out,
                   .observer = observer,
                   .n_batches = o->batches};
    gnn_status rc = read_options(&s, o, err);
    if (!rc) rc = open_store(&s, o, err);
    if (!rc && s.out) rc = gnn_make_folders(s.out, err);
    if (!rc) rc = sweep(&s, err);
    gnn_json_put(summary, "cases", json_integer(s.n_cases));
    gnn_data_close(&s.data);
    return rc;
}

int gnn_bench_parallel(int argc, char **argv)
{
    static const gnn_program program = {
        .name = "gnn-bench parallel",
        .command.operands = "STORE",
        .command.about =
            "Counts the rows loaded, edges computed and bytes exchanged under data and split parallelism, for each\n"
            "combination of the lists below. It samples training's batches, and needs no GPU.",
        .command.table = table,
        .command.run = run,
        .print = gnn_study_print,
    };
    parallel_options options = {.lists = {DEVICES, BATCH_SIZES, FANOUTS}, .partitioners = PARTITIONERS, .batches = 10};
    return gnn_program_main(&program, &options, argc, argv);
}
