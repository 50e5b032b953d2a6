/* The sweep's options, and the order of its work. */
#include "bench/cache.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cli.h"
#include "base/io.h"
#include "bench/commands.h"

#define HOST_SIZES "0,5%,10%,25%,50%,100%"
#define GPU_SIZES "0,5%,25%"
enum { DEFAULT_STEPS = 20, MAX_STEPS = 10000, MAX_OPTIONS = 128 };

typedef struct cache_options {
    gnn_train_options train; /* first, so that the offsets in gnn-train's table hold */
    const char *host_sizes, *gpu_sizes;
} cache_options;

#define AT(field) offsetof(cache_options, field)

static const gnn_option own_options[] = {
    {"out", GNN_OPT_TEXT, AT(train.out), "DIR", "the folder for cache.csv and cache.svg (required)", 0, 0},
    {"host-cache", GNN_OPT_TEXT, AT(host_sizes), "SIZE|N%,...", "sizes to try (default " HOST_SIZES ")", 0, 0},
    {"gpu-cache", GNN_OPT_TEXT, AT(gpu_sizes), "SIZE|N%,...", "on a GPU, with each of those (default " GPU_SIZES ")", 0,
     0},
    {"max-steps", GNN_OPT_INT, AT(train.max_steps), "N", "steps at each size (default 20)", 1, MAX_STEPS},
};

/* Is this option of gnn-train replaced above, or without meaning for a few steps that are not saved? */
static bool is_left_out(const char *name)
{
    static const char *const unused[] = {"force",      "epochs",      "patience",  "no-eval",
                                         "log-every",  "resume",      "init",      "checkpoint-every",
                                         "eval-every", "eval-fanout", "metric",    "target",
                                         "time-limit", "lr-schedule", "lr-factor", "lr-every"};
    bool found = false;
    for (size_t i = 0; i < GNN_COUNT_OF(own_options); i++) found |= !strcmp(name, own_options[i].name);
    for (size_t i = 0; i < GNN_COUNT_OF(unused); i++) found |= !strcmp(name, unused[i]);
    return found;
}

static gnn_status parse_sizes(const char *name, const char *text, gnn_size_list *list, gnn_error *err)
{
    const gnn_option one = {.name = name, .kind = GNN_OPT_CACHE};
    char *copy = gnn_format("%s", text), *rest = copy;
    gnn_status rc = copy ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    while (rest && !rc) {
        if (list->n == GNN_MAX_SIZES) rc = gnn_fail(err, GNN_EUSAGE, "--%s: at most %d sizes", name, GNN_MAX_SIZES);
        else rc = gnn_option_set(&one, strsep(&rest, ","), &list->sizes[list->n++], err);
    }
    gnn_free(copy);
    return rc;
}

/* Sizes and percentages can be compared only once the store is known. */
static void sort_sizes(const gnn_sweep *s, gnn_size_list *list)
{
    for (int i = 1; i < list->n; i++) {
        gnn_size size = list->sizes[i];
        int at = i;
        for (; at > 0 && gnn_sweep_rows(s, list->sizes[at - 1]) > gnn_sweep_rows(s, size); at--)
            list->sizes[at] = list->sizes[at - 1];
        list->sizes[at] = size;
    }
}

static gnn_status read_options(gnn_sweep *s, const cache_options *o, gnn_error *err)
{
    s->options = o->train;
    s->options.no_eval = true;
    if (!s->options.max_steps) s->options.max_steps = DEFAULT_STEPS;
    if (!s->options.out) return gnn_fail(err, GNN_EUSAGE, "--out DIR is required: it names the folder for the results");
    gnn_status rc = gnn_settings_resolve(&s->options, &s->settings, err);
    if (!rc && s->settings.engine == GNN_IO_MMAP)
        rc = gnn_fail(err, GNN_EUSAGE, "--io mmap leaves caching to the system, so there is no host cache to sweep");
    if (!rc) rc = parse_sizes("host-cache", o->host_sizes ? o->host_sizes : HOST_SIZES, &s->host, err);
    return rc ? rc : parse_sizes("gpu-cache", o->gpu_sizes ? o->gpu_sizes : GPU_SIZES, &s->gpu, err);
}

static gnn_status inspect_device(gnn_sweep *s, const cache_options *o, gnn_error *err)
{
    gnn_devices ds;
    gnn_status rc = gnn_devices_open(&ds, s->settings.device, s->settings.n_threads, NULL, err);
    snprintf(s->device, sizeof s->device, "%s", ds.name);
    s->n_ranks = ds.n;
    s->on_gpu = !rc && !ds.backend->is_host;
    gnn_devices_close(&ds);
    if (rc) return rc;
    if (!s->on_gpu && o->gpu_sizes) gnn_note(s->observer, "training on the CPU, so --gpu-cache is ignored");
    if (!s->on_gpu) s->gpu = (gnn_size_list){.n = 1};
    s->n_points = s->gpu.n * s->host.n;
    return GNN_OK;
}

static gnn_status inspect_store(gnn_sweep *s, gnn_error *err)
{
    gnn_data data;
    gnn_status rc = gnn_data_open(&data, s->store_path, s->settings.engine, NULL, err);
    if (!rc && !gnn_graph_is_plain(&data.graph))
        rc = gnn_fail(err, GNN_EINPUT, "%s: the sweep needs one node type and one relation", s->store_path);
    if (!rc) {
        s->n_nodes = data.graph.n_nodes;
        s->row_bytes = data.features->row_bytes;
        sort_sizes(s, &s->host);
        sort_sizes(s, &s->gpu);
        rc = gnn_sweep_check_replay_memory(s, &data, err);
    }
    gnn_data_close(&data);
    return rc;
}

static gnn_status sweep(gnn_sweep *s, json_t *summary, gnn_error *err)
{
    gnn_event(s->observer,
              json_pack("{ss ss sI sI sI}", "event", "start", "device", s->device, "nodes", (json_int_t)s->n_nodes,
                        "feature_bytes", (json_int_t)gnn_sweep_bytes(s, s->n_nodes), "steps",
                        (json_int_t)s->options.max_steps));
    gnn_status rc = gnn_sweep_train(s, err);
    if (!rc) rc = gnn_sweep_replay(s, err);
    if (!rc) rc = gnn_sweep_save_csv(s, err);
    if (!rc) rc = gnn_sweep_save_plot(s, err);
    if (rc) return rc;
    const gnn_answer *a = &s->first->answer;
    json_object_update_new(summary, json_pack("{si sf so}", "points", s->n_points, "loss", a->last_loss, "weights_hash",
                                              json_sprintf("%016" PRIx64, a->weights_hash)));
    return GNN_OK;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    gnn_sweep s = {.store_path = operands[0], .observer = observer};
    gnn_status rc = read_options(&s, options, err);
    if (!rc) rc = inspect_device(&s, options, err);
    if (!rc) rc = inspect_store(&s, err);
    if (!rc) rc = gnn_make_folders(s.options.out, err);
    if (rc) return rc;
    s.points = gnn_calloc((size_t)s.n_points, sizeof *s.points);
    rc = s.points ? sweep(&s, summary, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_free(s.points);
    return rc;
}

int gnn_bench_cache(int argc, char **argv)
{
    gnn_option table[MAX_OPTIONS] = {0};
    gnn_option *end = mempcpy(table, own_options, sizeof own_options);
    for (const gnn_option *o = gnn_train_option_table; o->name; o++) {
        assert(end + 1 < table + MAX_OPTIONS);
        if (!is_left_out(o->name)) *end++ = *o;
    }
    const gnn_program program = {
        .name = "gnn-bench cache",
        .command.operands = "STORE",
        .command.about =
            "Trains for a few steps at each size of the feature caches, then replays the same batches under other\n"
            "cache policies. Writes a table, cache.csv and cache.svg.",
        .command.table = table,
        .command.run = run,
        .print = gnn_sweep_print,
    };
    return gnn_program_main(&program, &(cache_options){0}, argc, argv);
}
