/* gnn-bench parse: one pass over an edge file with the reader that gnn-ingest uses. */
#include <stdio.h>
#include <time.h>

#include "base/cli.h"
#include "bench/commands.h"
#include "ingest/part.h"

static gnn_status add_ids(void *sum, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first, (void)err;
    uint64_t total = 0;
    for (int64_t i = 0; i < n * s->width; i++) total += ((const uint64_t *)cells)[i];
    *(uint64_t *)sum += total;
    return GNN_OK;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    (void)options;
    gnn_part edges = {.role = GNN_ROLE_EDGES, .list = {.flag = "gnn-ingest --columns"}};
    uint64_t sum = 0;
    const clock_t started = clock();
    gnn_status rc = gnn_part_open(&edges, operands[0], &(gnn_stream_options){.pairs = true, .n_threads = 1}, err);
    if (!rc) rc = gnn_part_select(&edges, GNN_CELL_INTEGER, GNN_CELL_SKIP, err);
    if (!rc) rc = gnn_part_scan(&edges, "parsing", add_ids, &sum, observer, err);
    const double seconds = (double)(clock() - started + 1) / CLOCKS_PER_SEC;
    if (!rc && json_object_update_new(summary, json_pack("{sI sI sf}", "edges", (json_int_t)edges.n_rows, "sum_of_ids",
                                                         (json_int_t)(sum & INT64_MAX), "megabytes_per_cpu_second",
                                                         (double)edges.stream->file_bytes / 1e6 / seconds)))
        rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_part_close(&edges);
    return rc;
}

static void print(const json_t *summary)
{
    printf("%.0f edges at %.0f MB for each second of CPU time\n", gnn_event_number(summary, "edges"),
           gnn_event_number(summary, "megabytes_per_cpu_second"));
}

int gnn_bench_parse(int argc, char **argv)
{
    static const gnn_option no_options[] = {{0}};
    static const gnn_program program = {
        .name = "gnn-bench parse",
        .command.operands = "FILE",
        .command.about = "Times one thread's reading of a FILE of integer edges, with the system's part in it.",
        .command.table = no_options,
        .command.run = run,
        .print = print,
    };
    return gnn_program_main(&program, NULL, argc, argv);
}
