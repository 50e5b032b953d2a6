/* gnn-bench sample: times the trainer's own sampling stage, on every thread, with the adjacency in memory. The blocks
 * are the ones that GraphSAGE trains on, deduplicated, renumbered and transposed. It can time subgraphs instead. */
#include <stdio.h>

#include "base/budget.h"
#include "base/cli.h"
#include "base/parallel.h"
#include "bench/commands.h"
#include "sampler/node_set.h"
#include "sampler/subgraph.h"
#include "train/settings.h"
#include "train/shares.h"

enum { LAYERED, MERGED, INDUCED };

typedef struct sample_options {
    gnn_train_options train; /* only those of sampling */
    int mode;
    int64_t batch_size, batches, threads;
    bool distinct;
} sample_options;

#define AT(field) offsetof(sample_options, field)

static const gnn_option table[] = {
    {"fanout", GNN_OPT_TEXT, AT(train.fanout), "15,10,5", "neighbours a layer, from the seeds outwards", 0, 0},
    {"relation-fanout", GNN_OPT_TEXT, AT(train.relation_fanout), "'NAME=10,5;...'", "as for gnn-train", 0, 0},
    {"sampling", GNN_OPT_CHOICE, AT(train.sampling), "uniform|weighted|labor", "as for gnn-train", 0, 0},
    {"labor-batches", GNN_OPT_INT, AT(train.labor_batches), "K", "as for gnn-train", 1, 1 << 30},
    {"mode", GNN_OPT_CHOICE, AT(mode), "layered|merged|induced", "blocks, or a subgraph of the drawn edges or of all",
     0, 0},
    {"batch-size", GNN_OPT_INT, AT(batch_size), "N", "seeds a batch (default 1024)", 1, 1 << 30},
    {"batches", GNN_OPT_INT, AT(batches), "N", "how many to time (default 200)", 1, 1e12},
    {"distinct", GNN_OPT_FLAG, AT(distinct), "", "also count the nodes of all the batches together", 0, 0},
    {"threads", GNN_OPT_INT, AT(threads), "N", "default: every CPU", 1, GNN_MAX_THREADS},
    {0},
};

typedef struct totals {
    int64_t n_batches, n_seeds, n_edges, n_nodes;
    gnn_node_set seen; /* with --distinct */
    int64_t n_seen;
} totals;

static void count_unseen(totals *sum, const gnn_block *inputs)
{
    for (int32_t i = 0; i < inputs->n_src; i++) sum->n_seen += !gnn_node_set_has(&sum->seen, inputs->src_nodes[i]);
    gnn_node_set_add(&sum->seen, inputs->src_nodes, inputs->n_src);
}

static gnn_status drain_pass(gnn_pipeline *pipeline, const gnn_topology *topology, const gnn_pass *pass, totals *sum,
                             gnn_error *err)
{
    gnn_pipeline_start(pipeline, pass);
    for (int64_t i = 0; i < pass->n_batches; i++) {
        const gnn_share *share;
        gnn_status rc = gnn_pipeline_take(pipeline, &share, err);
        if (rc) return rc;
        const gnn_batch *batch = &share->sample.batch;
        for (int l = 0; l < batch->n_layers; l++)
            for (int r = 0; r < topology->n_relations; r++) sum->n_edges += batch->typed[l].relations[r].n_edges;
        sum->n_nodes += batch->blocks[0].n_src;
        if (sum->seen.words) count_unseen(sum, &batch->blocks[0]);
        sum->n_seeds += share->sample.n_seeds;
        sum->n_batches++;
        gnn_pipeline_release(pipeline);
    }
    return GNN_OK;
}

typedef struct job {
    const gnn_data *data;
    const gnn_sampling *how;
    const sample_options *options;
    const gnn_observer *observer;
    struct worker *workers;
} job;

static gnn_pass pass_of(const job *j, int64_t epoch)
{
    return gnn_pass_over(j->data, GNN_PART_TRAIN, 0, epoch, (int32_t)j->options->batch_size);
}

static gnn_status sample_blocks(const job *j, totals *sum, double *seconds, gnn_error *err)
{
    const sample_options *o = j->options;
    gnn_pipeline_shape shape = {.n_samplers = (int)o->threads, .n_slots = 2 * (int)o->threads, .sample_only = true};
    gnn_pipeline *pipeline = NULL;
    gnn_status rc = gnn_pipeline_create(j->data, j->how, shape, &pipeline, err);
    if (!rc && o->distinct) rc = gnn_node_set_create(&sum->seen, j->data->graph.n_nodes, err);
    double started = gnn_seconds();
    for (int64_t epoch = 0; sum->n_batches < o->batches && !rc; epoch++) {
        gnn_pass pass = pass_of(j, epoch);
        pass.n_batches = gnn_min(pass.n_batches, o->batches - sum->n_batches);
        rc = gnn_progress(j->observer, "sampling", sum->n_batches, o->batches, err);
        if (!rc) rc = drain_pass(pipeline, &j->data->graph.topology, &pass, sum, err);
    }
    *seconds = gnn_seconds() - started;
    gnn_pipeline_destroy(pipeline);
    gnn_node_set_destroy(&sum->seen);
    return rc;
}

/* One thread's part in sampling subgraphs. */
typedef struct worker {
    gnn_reader *reader;
    gnn_sampler *sampler;
    gnn_sample sample;
    gnn_subgraph subgraph;
    int64_t next, end; /* its batches in this round */
    totals sum;
    gnn_status status;
    gnn_error error;
} worker;

static gnn_status sample_subgraph(const job *j, worker *w, gnn_error *err)
{
    const gnn_topology *t = &j->data->graph.topology;
    int64_t n_in_epoch = pass_of(j, 0).n_batches;
    gnn_pass pass = pass_of(j, w->next / n_in_epoch);
    gnn_subgraph_kind kind = j->options->mode == INDUCED ? GNN_SUBGRAPH_INDUCED : GNN_SUBGRAPH_DRAWN;
    gnn_request request;
    gnn_status rc = gnn_pass_request(&pass, w->next % n_in_epoch, 0, 1, w->reader, &w->sample, &request, err);
    if (!rc) rc = gnn_subgraph_sample(w->sampler, &request, kind, &w->subgraph, err);
    if (rc) return rc;
    for (int type = 0; type < t->n_types; type++) w->sum.n_nodes += w->subgraph.types[type].n;
    for (int r = 0; r < t->n_relations; r++) w->sum.n_edges += w->subgraph.relations[r].n;
    w->sum.n_seeds += request.n_seeds;
    w->sum.n_batches++;
    return GNN_OK;
}

static void work(void *context, int64_t thread)
{
    const job *j = context;
    worker *w = &j->workers[thread];
    for (; w->next < w->end && !w->status; w->next += j->options->threads) w->status = sample_subgraph(j, w, &w->error);
}

/* Works in rounds, between which it can report and be interrupted. */
static gnn_status run_workers(job *j, gnn_error *err)
{
    enum { ROUND_BATCHES = 32 }; /* for each thread */
    const sample_options *o = j->options;
    gnn_status rc = GNN_OK;
    for (int64_t first = 0, end; first < o->batches && !rc; first = end) {
        end = gnn_min(o->batches, first + ROUND_BATCHES * o->threads);
        for (int k = 0; k < o->threads; k++) j->workers[k].next = first + k, j->workers[k].end = end;
        gnn_parallel_for((int)o->threads, o->threads, work, j);
        for (int k = 0; k < o->threads; k++)
            if (j->workers[k].status) return *err = j->workers[k].error, j->workers[k].status;
        rc = gnn_progress(j->observer, "sampling", end, o->batches, err);
    }
    return rc;
}

static gnn_status sample_subgraphs(job *j, totals *sum, double *seconds, gnn_error *err)
{
    j->workers = gnn_calloc((size_t)j->options->threads, sizeof *j->workers);
    if (!j->workers) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    const worker *end = j->workers + j->options->threads;
    gnn_status rc = GNN_OK;
    for (worker *w = j->workers; w < end && !rc; w++) {
        rc = gnn_reader_open(j->data->store, GNN_IO_AUTO, NULL, &w->reader, err);
        if (!rc) rc = gnn_sampler_create(&j->data->graph, j->how, w->reader, &w->sampler, err);
    }
    double started = gnn_seconds();
    if (!rc) rc = run_workers(j, err);
    *seconds = gnn_seconds() - started;
    for (worker *w = j->workers; w < end; w++) {
        sum->n_batches += w->sum.n_batches, sum->n_seeds += w->sum.n_seeds;
        sum->n_edges += w->sum.n_edges, sum->n_nodes += w->sum.n_nodes;
        gnn_subgraph_free(&w->subgraph);
        gnn_sample_free(&w->sample);
        gnn_sampler_destroy(w->sampler);
        gnn_reader_close(w->reader);
    }
    gnn_free(j->workers);
    return rc;
}

static gnn_status measure(job *j, json_t *summary, gnn_error *err)
{
    totals sum = {0};
    double seconds = 0;
    gnn_status rc =
        j->options->mode == LAYERED ? sample_blocks(j, &sum, &seconds, err) : sample_subgraphs(j, &sum, &seconds, err);
    if (rc) return rc;
    double n = (double)sum.n_batches;
    json_object_update_new(summary,
                           json_pack("{sI sf sf sf sf}", "batches", (json_int_t)sum.n_batches, "seeds_per_s",
                                     (double)sum.n_seeds / seconds, "edges_per_s", (double)sum.n_edges / seconds,
                                     "mean_edges", (double)sum.n_edges / n, "mean_nodes", (double)sum.n_nodes / n));
    json_object_set_new(summary, "distinct_nodes", j->options->distinct ? json_integer(sum.n_seen) : json_null());
    return GNN_OK;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    const sample_options *o = options;
    if (o->distinct && o->mode != LAYERED) return gnn_fail(err, GNN_EUSAGE, "--distinct needs --mode layered");
    gnn_sampling how = {0};
    gnn_data data = {0};
    gnn_status rc = gnn_parse_fanout("fanout", o->train.fanout, &how, err);
    if (!rc) rc = gnn_data_open(&data, operands[0], GNN_IO_AUTO, observer, err);
    if (!rc) rc = gnn_settings_fit_sampling(&o->train, &data.graph, data.reader, &how, observer, err);
    if (!rc) rc = gnn_data_place(&data, (gnn_placement){.n_host_edges = data.graph.n_edges}, observer, err);
    if (!rc) rc = measure(&(job){&data, &how, o, observer, NULL}, summary, err);
    gnn_data_close(&data);
    return rc;
}

static void print(const json_t *e)
{
    printf("%.0f seeds/s, %.1fM edges/s; a batch has %.0f nodes and %.0f edges\n", gnn_event_number(e, "seeds_per_s"),
           gnn_event_number(e, "edges_per_s") / 1e6, gnn_event_number(e, "mean_nodes"),
           gnn_event_number(e, "mean_edges"));
    if (json_is_integer(json_object_get(e, "distinct_nodes")))
        printf("The batches together have %.0f nodes\n", gnn_event_number(e, "distinct_nodes"));
}

int gnn_bench_sample(int argc, char **argv)
{
    static const gnn_program program = {
        .name = "gnn-bench sample",
        .command.operands = "STORE",
        .command.about = "Times neighbour sampling from the training nodes, with no features and no model.",
        .command.table = table,
        .command.run = run,
        .print = print,
    };
    sample_options options = {{.fanout = "15,10,5"}, LAYERED, 1024, 200, gnn_available_threads(), false};
    return gnn_program_main(&program, &options, argc, argv);
}
