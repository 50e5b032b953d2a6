/* gnn-bench sample: times the trainer's own sampling stage, on every thread, with the adjacency in memory. The blocks
 * are the ones that GraphSAGE trains on, deduplicated, renumbered and transposed. */
#include <stdio.h>

#include "base/budget.h"
#include "base/cli.h"
#include "base/parallel.h"
#include "bench/commands.h"
#include "train/settings.h"
#include "train/shares.h"

typedef struct sample_options {
    const char *fanout;
    int64_t batch_size, batches, threads;
} sample_options;

#define AT(field) offsetof(sample_options, field)

static const gnn_option table[] = {
    {"fanout", GNN_OPT_TEXT, AT(fanout), "15,10,5", "neighbours a layer, from the seeds outwards", 0, 0},
    {"batch-size", GNN_OPT_INT, AT(batch_size), "N", "seeds a batch (default 1024)", 1, 1 << 30},
    {"batches", GNN_OPT_INT, AT(batches), "N", "how many to time (default 200)", 1, 1e12},
    {"threads", GNN_OPT_INT, AT(threads), "N", "default: every CPU", 1, GNN_MAX_THREADS},
    {0},
};

typedef struct totals {
    int64_t n_batches, n_seeds, n_edges, n_nodes;
} totals;

static gnn_status drain_pass(gnn_pipeline *pipeline, const gnn_pass *pass, totals *sum, gnn_error *err)
{
    gnn_pipeline_start(pipeline, pass);
    for (int64_t i = 0; i < pass->n_batches; i++) {
        const gnn_share *share;
        gnn_status rc = gnn_pipeline_take(pipeline, &share, err);
        if (rc) return rc;
        const gnn_batch *batch = &share->sample.batch;
        for (int l = 0; l < batch->n_layers; l++) sum->n_edges += batch->blocks[l].n_edges;
        sum->n_nodes += batch->blocks[0].n_src;
        sum->n_seeds += share->sample.n_seeds;
        sum->n_batches++;
        gnn_pipeline_release(pipeline);
    }
    return GNN_OK;
}

static gnn_status measure(const gnn_data *data, gnn_pipeline *pipeline, const sample_options *o,
                          const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    totals sum = {0};
    gnn_status rc = GNN_OK;
    double started = gnn_seconds();
    for (int64_t epoch = 0; sum.n_batches < o->batches && !rc; epoch++) {
        gnn_pass pass = gnn_pass_over(data, GNN_PART_TRAIN, 0, epoch, (int32_t)o->batch_size);
        pass.n_batches = gnn_min(pass.n_batches, o->batches - sum.n_batches);
        rc = gnn_progress(observer, "sampling", sum.n_batches, o->batches, err);
        if (!rc) rc = drain_pass(pipeline, &pass, &sum, err);
    }
    double seconds = gnn_seconds() - started, n = (double)sum.n_batches;
    json_object_update_new(summary,
                           json_pack("{sI sf sf sf sf}", "batches", (json_int_t)sum.n_batches, "seeds_per_s",
                                     (double)sum.n_seeds / seconds, "edges_per_s", (double)sum.n_edges / seconds,
                                     "mean_edges", (double)sum.n_edges / n, "mean_nodes", (double)sum.n_nodes / n));
    return rc;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    const sample_options *o = options;
    gnn_pipeline_shape shape = {.n_samplers = (int)o->threads, .n_slots = 2 * (int)o->threads, .sample_only = true};
    gnn_sampling how = {0};
    gnn_data data = {0};
    gnn_pipeline *pipeline = NULL;
    gnn_status rc = gnn_parse_fanout("fanout", o->fanout, &how, err);
    if (!rc) rc = gnn_data_open(&data, operands[0], GNN_IO_AUTO, observer, err);
    if (!rc) rc = gnn_data_place(&data, (gnn_placement){.n_host_edges = data.graph.n_edges}, observer, err);
    if (!rc) rc = gnn_pipeline_create(&data, &how, shape, &pipeline, err);
    if (!rc) rc = measure(&data, pipeline, o, observer, summary, err);
    gnn_pipeline_destroy(pipeline);
    gnn_data_close(&data);
    return rc;
}

static void print(const json_t *e)
{
    printf("%.0f seeds/s, %.1fM edges/s; a batch has %.0f nodes and %.0f edges\n", gnn_event_number(e, "seeds_per_s"),
           gnn_event_number(e, "edges_per_s") / 1e6, gnn_event_number(e, "mean_nodes"),
           gnn_event_number(e, "mean_edges"));
}

int gnn_bench_sample(int argc, char **argv)
{
    static const gnn_program program = {
        .name = "gnn-bench sample",
        .operands = "STORE",
        .about = "Times neighbour sampling from the training nodes, with no features and no model.",
        .table = table,
        .run = run,
        .print = print,
    };
    sample_options options = {"15,10,5", 1024, 200, gnn_available_threads()};
    return gnn_program_main(&program, &options, argc, argv);
}
