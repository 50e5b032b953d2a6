/* The counts as events, and those as a table. */
#include <stdio.h>

#include "bench/parallel.h"

const char *gnn_division_partitioner(gnn_division division)
{
    static const char *const names[GNN_N_DIVISIONS] = {NULL, "random", "frequency", "metis", "file"};
    return names[division];
}

static void report(const gnn_study *s, const gnn_case *c, gnn_division division)
{
    const gnn_work *w = &c->divided[division];
    int64_t n_devices = gnn_case_value(s, c, GNN_BY_DEVICES);
    json_t *e = json_pack("{ss ss ss?}", "event", "count", "mode", division == GNN_DIVIDE_SEEDS ? "data" : "split",
                          "partitioner", gnn_division_partitioner(division));
    gnn_json_put(e, "devices", GNN_JSON_INTEGER(n_devices));
    gnn_json_put(e, "batch_size", GNN_JSON_INTEGER(gnn_case_value(s, c, GNN_BY_BATCH_SIZE)));
    gnn_json_put(e, "depth", GNN_JSON_INTEGER(gnn_case_value(s, c, GNN_BY_DEPTH)));
    gnn_json_put(e, "batches", GNN_JSON_INTEGER(s->n_batches));
    gnn_json_put(e, "rows", GNN_JSON_INTEGER(w->rows.all));
    gnn_json_put(e, "repeated_rows", GNN_JSON_INTEGER(w->rows.all - c->single.rows.all));
    gnn_json_put(e, "edges", GNN_JSON_INTEGER(w->edges.all));
    gnn_json_put(e, "repeated_edges", GNN_JSON_INTEGER(w->edges.all - c->single.edges.all));
    gnn_json_put(e, "exchanged_rows", GNN_JSON_INTEGER(w->n_exchanged_rows));
    gnn_json_put(e, "exchanged_bytes", GNN_JSON_INTEGER(w->exchanged_bytes));
    gnn_json_put(e, "row_imbalance", json_real(gnn_tally_imbalance(w->rows, n_devices)));
    gnn_json_put(e, "edge_imbalance", json_real(gnn_tally_imbalance(w->edges, n_devices)));
    gnn_event(s->observer, e);
}

void gnn_study_report(const gnn_study *s, const gnn_case *c)
{
    for (gnn_division division = 0; division < GNN_N_DIVISIONS; division++)
        if (s->has[division]) report(s, c, division);
}

static void print_count(const json_t *e)
{
    static const char *const loads[] = {"rows", "repeated_rows", "edges", "repeated_edges"};
    double n = gnn_event_number(e, "batches");
    printf("%7.0f %7.0f %5.0f  %-5s %-9s", gnn_event_number(e, "devices"), gnn_event_number(e, "batch_size"),
           gnn_event_number(e, "depth"), gnn_event_text(e, "mode"), gnn_event_text(e, "partitioner"));
    for (size_t i = 0; i < GNN_COUNT_OF(loads); i++) printf(" %10.0f", gnn_event_number(e, loads[i]) / n);
    printf(" %10.2f %9.1f%% %7.1f%%\n", gnn_event_number(e, "exchanged_bytes") / n / 1e6,
           100 * gnn_event_number(e, "row_imbalance"), 100 * gnn_event_number(e, "edge_imbalance"));
}

void gnn_study_print(const json_t *event)
{
    const char *kind = gnn_event_text(event, "event");
    if (!strcmp(kind, "count")) print_count(event);
    else if (!strcmp(kind, "start"))
        printf("The mean of %.0f batches, over all devices; these are counted, not run\n%48s%22s%22s%19s\n"
               "devices   batch depth  mode  map           loaded   repeated   computed   repeated         MB"
               "    of rows of edges\n",
               gnn_event_number(event, "batches"), "rows", "edges", "exchanged", "imbalance");
}
