/* Exact inference: one layer at a time, over full neighbourhoods, for only the nodes that the selection depends on.
 * halves.h takes a layer apart, sums.h follows its edges, and sheets carry its rows to the next. */
#include <stdio.h>

#include "base/budget.h"
#include "train/predict/edges.h"
#include "train/predict/job.h"
#include "train/predict/sums.h"

/* Code yet to be touched, the reader, and for each thread a stack and sgemm's buffers. */
#define SLACK_BYTES (24 * GNN_MIB + GNN_READER_BYTES)
#define THREAD_BYTES (2 * GNN_MIB)
#define ADVICE_MARGIN_BYTES (8 * GNN_MIB) /* the size of the process differs a little between runs */
/* A layer has an input, messages and an output. Each stays in memory if it takes at most a share of what is spare. */
enum { N_SHEETS = 3, SHEET_SHARE = 5, TRACED_NODES = 1 << 16 };

typedef struct exact {
    gnn_prediction *prediction;
    gnn_trainer *trainer;
    int n_layers;
    gnn_cut cuts[GNN_MAX_LAYERS];
    gnn_node_set *needed[GNN_MAX_LAYERS + 1]; /* the nodes of each layer's input, then the selection */
    gnn_node_set sets[GNN_MAX_LAYERS];
    size_t room_bytes, spare_bytes;
    gnn_node_rows input;
} exact;

typedef struct layer {
    const gnn_cut *cut;
    gnn_halves *halves;
    gnn_sums *sums;
    gnn_node_rows messages, output;
    gnn_buffer nodes;
    int64_t n_nodes, n_edges, n_sweeps;
    char stage[32];
} layer;

static size_t sheets_least_bytes(const gnn_cut *cut)
{
    size_t widest = (size_t)gnn_max(gnn_max(cut->n_inputs, cut->n_outputs), gnn_cut_message_width(cut));
    return N_SHEETS * GNN_SHEET_BYTES * (1 + widest / (1 << 16));
}

static gnn_status plan(exact *x, gnn_error *err)
{
    gnn_trainer *t = x->trainer;
    int64_t n_nodes = t->data.graph.n_nodes, least = (int64_t)gnn_learned_least_bytes(&t->tables);
    for (int l = 0; l < x->n_layers; l++) {
        gnn_cut *cut = &x->cuts[l];
        gnn_status rc = gnn_cut_find(t, l, cut, err);
        if (rc) return rc;
        least =
            gnn_max(least, (int64_t)(cut->host_bytes + gnn_sums_least_bytes(cut, n_nodes) + sheets_least_bytes(cut)));
    }
    size_t fixed_bytes = SLACK_BYTES + (size_t)t->settings.n_threads * THREAD_BYTES +
                         (size_t)n_nodes * sizeof(gnn_node) + (size_t)x->n_layers * gnn_node_set_bytes(n_nodes) +
                         gnn_params_bytes(&t->ranks[0].params) * (size_t)(t->devices.n + 1);
    int64_t room = gnn_prediction_room(x->prediction, fixed_bytes);
    x->room_bytes = (size_t)room;
    x->spare_bytes = (size_t)(room - least);
    if (room >= least) return GNN_OK;
    size_t budget = x->prediction->budget_bytes, lacking = (size_t)(least - room);
    return gnn_fail(err, GNN_ENOMEM, "%s of memory is too little for exact mode: give it --memory %zuM",
                    gnn_size_text(budget).text, (budget + lacking + lacking / 128 + ADVICE_MARGIN_BYTES) / GNN_MIB);
}

static gnn_status add_sources(void *context, int64_t dst, const gnn_node *sources, int64_t n, gnn_error *err)
{
    (void)dst, (void)err;
    gnn_node_set_add(context, sources, n);
    return GNN_OK;
}

/* Finds the nodes that layer l reads, from those that it computes. */
static gnn_status trace(exact *x, int l, gnn_error *err)
{
    const gnn_data *d = &x->trainer->data;
    x->needed[l] = x->needed[l + 1];
    if (gnn_count_members(x->needed[l]) == d->graph.n_nodes) return GNN_OK;
    gnn_buffer list = {0};
    int64_t n;
    gnn_status rc = gnn_list_members(x->needed[l + 1], &list, &n, err);
    if (!rc) rc = gnn_node_set_create(x->needed[l] = &x->sets[l], d->graph.n_nodes, err);
    const gnn_node *nodes = list.data;
    if (!rc) gnn_node_set_add(x->needed[l], nodes, n);
    for (int64_t first = 0; first < n && !rc; first += TRACED_NODES) {
        rc = gnn_progress(x->trainer->observer, "finding neighbours", first, n, err);
        if (!rc)
            rc = gnn_edges_scan(d, false, nodes + first, gnn_min(TRACED_NODES, n - first), add_sources, x->needed[l],
                                err);
    }
    gnn_buffer_free(&list);
    return rc;
}

/* Lists a set as the layer's nodes, and makes a sheet for their rows. */
static gnn_status begin_rows(exact *x, layer *l, gnn_node_set *set, int32_t width, gnn_node_rows *rows, gnn_error *err)
{
    *rows = (gnn_node_rows){.data = &x->trainer->data, .set = set, .width = width, .dtype = GNN_F32};
    gnn_status rc = gnn_list_members(set, &l->nodes, &l->n_nodes, err);
    return rc ? rc
              : gnn_prediction_sheet(x->prediction, l->n_nodes, width, x->spare_bytes / SHEET_SHARE, &rows->sheet, err);
}

/* Runs a half on n nodes from `first` on, a round at a time so that the observer can stop it. */
static gnn_status run_half(const exact *x, const layer *l, int64_t first, int64_t n, const float *sums, gnn_sheet *out,
                           gnn_error *err)
{
    int64_t n_round = gnn_halves_round(l->halves);
    gnn_status rc = GNN_OK;
    for (int64_t done = 0; done < n && !rc; done += n_round) {
        rc = gnn_progress(x->trainer->observer, l->stage, first + done, l->n_nodes, err);
        if (!rc)
            rc = gnn_halves_run(l->halves, (const gnn_node *)l->nodes.data + first + done, gnn_min(n_round, n - done),
                                sums ? sums + done * l->cut->width : NULL, out, err);
    }
    return rc;
}

static gnn_status make_messages(exact *x, layer *l, gnn_error *err)
{
    snprintf(l->stage, sizeof l->stage, "layer %d, messages", l->cut->layer + 1);
    gnn_status rc = begin_rows(x, l, x->needed[l->cut->layer], gnn_cut_message_width(l->cut), &l->messages, err);
    return rc ? rc : run_half(x, l, 0, l->n_nodes, NULL, l->messages.sheet, err);
}

static gnn_status make_output(exact *x, layer *l, gnn_error *err)
{
    const gnn_cut *cut = l->cut;
    snprintf(l->stage, sizeof l->stage, "layer %d", cut->layer + 1);
    gnn_status rc = begin_rows(x, l, x->needed[cut->layer + 1], cut->n_outputs, &l->output, err);
    size_t sheet_bytes = gnn_sheet_memory_bytes(x->input.sheet) + gnn_sheet_memory_bytes(l->messages.sheet) +
                         gnn_sheet_memory_bytes(l->output.sheet);
    if (!rc)
        rc = gnn_sums_open(x->trainer, cut, cut->sends_input ? &x->input : &l->messages,
                           x->room_bytes - cut->host_bytes - sheet_bytes, &l->sums, err);
    gnn_range range = {0};
    for (int64_t first = 0; first < l->n_nodes && !rc; first += range.n_nodes) {
        rc = gnn_sums_next(l->sums, l->nodes.data, first, l->n_nodes, l->stage, &range, err);
        if (!rc) rc = run_half(x, l, first, range.n_nodes, range.sums, l->output.sheet, err);
        l->n_edges += range.n_edges;
        l->n_sweeps += range.n_sweeps;
    }
    return rc;
}

static void report(const exact *x, const layer *l, int64_t store_bytes_before)
{
    int64_t read_bytes = gnn_reader_counts(x->trainer->data.reader).read_bytes - store_bytes_before +
                         gnn_sheet_read_bytes(x->input.sheet) + gnn_sheet_read_bytes(l->messages.sheet);
    gnn_event(x->trainer->observer, json_pack("{ss si sI sI sI sI}", "event", "layer", "layer", l->cut->layer + 1,
                                              "nodes", (json_int_t)l->n_nodes, "edges", (json_int_t)l->n_edges,
                                              "sweeps", (json_int_t)l->n_sweeps, "read_bytes", (json_int_t)read_bytes));
}

/* Replaces the input by the layer's output. */
static gnn_status run_layer(exact *x, const gnn_cut *cut, gnn_error *err)
{
    layer l = {.cut = cut};
    int64_t store_bytes = gnn_reader_counts(x->trainer->data.reader).read_bytes;
    gnn_status rc = gnn_halves_open(x->trainer, cut, &x->input, &l.halves, err);
    if (!rc && !cut->sends_input) rc = make_messages(x, &l, err);
    if (!rc) rc = make_output(x, &l, err);
    if (!rc) report(x, &l, store_bytes);
    if (rc == GNN_EDEVICE) gnn_trainer_abandon(x->trainer, err);
    gnn_sums_close(l.sums);
    gnn_halves_close(l.halves);
    gnn_buffer_free(&l.nodes);
    gnn_sheet_destroy(l.messages.sheet);
    gnn_sheet_destroy(x->input.sheet);
    x->input = l.output;
    return rc;
}

/* Learned rows lie on the disk in the order of their updates, and so cannot be swept. They join the features in a
 * sheet.
 */
static gnn_status make_input(exact *x, gnn_error *err)
{
    layer l = {0};
    gnn_status rc = begin_rows(x, &l, x->needed[0], x->cuts[0].n_inputs, &x->input, err);
    if (!rc)
        rc = gnn_learned_inputs(x->prediction, l.nodes.data, l.n_nodes, x->spare_bytes - x->spare_bytes / SHEET_SHARE,
                                x->input.sheet, err);
    gnn_buffer_free(&l.nodes);
    return rc;
}

gnn_status gnn_predict_exact(gnn_prediction *p, gnn_error *err)
{
    gnn_trainer *t = p->trainer;
    exact x = {.prediction = p,
               .trainer = t,
               .n_layers = t->model.config.n_layers - t->model.headless,
               .input = {.data = &t->data, .width = t->data.features->width, .dtype = t->data.features->dtype}};
    x.needed[x.n_layers] = &p->selection.set;
    gnn_reader_adopt(t->data.reader, &t->data.costs);
    gnn_status rc = plan(&x, err);
    for (int r = 0; r < t->devices.n && !rc; r++) rc = gnn_params_place(&t->ranks[r].params, 0, err);
    if (!rc) rc = gnn_saved_load(&p->saved, t, err);
    if (!rc) gnn_prediction_announce(p, "exact");
    /* Features that are summed as they are can be read for any node. */
    for (int l = x.n_layers - 1; l >= (x.cuts[0].sends_input && !t->tables.width) && !rc; l--) rc = trace(&x, l, err);
    if (!rc && t->tables.width) rc = make_input(&x, err);
    for (int l = 0; l < x.n_layers && !rc; l++) rc = run_layer(&x, &x.cuts[l], err);
    p->results = x.input.sheet;
    for (int l = 0; l < x.n_layers; l++) gnn_node_set_destroy(&x.sets[l]);
    return rc;
}
