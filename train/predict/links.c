/* Prediction with a static link run. Each end's embeddings are computed once, as any outputs for nodes are; then the
 * model gives its memory to the scoring of pairs. */
#include <inttypes.h>

#include "base/budget.h"
#include "store/names.h"
#include "train/predict/best.h"
#include "train/predict/job.h"

#define SLACK_BYTES (48 * GNN_MIB) /* code, threads, a reader, and the sheets being read and written */

typedef struct job {
    gnn_prediction *prediction;
    const gnn_predict_options *options;
    int32_t width, k; /* k is 0 for --pairs */
    int types[2];
    int64_t n_destinations;
    gnn_embeddings embeddings[2];
    const gnn_embeddings *of_end[2];
    gnn_pair_scorer scorer;
    size_t advice_bytes; /* the most that a refusal has named */
    bool rows_refused;
    size_t unread_bytes;      /* of those rows */
    size_t resident_bytes[2]; /* when each end was checked, or 0 */
} job;

/* Refuses rows whose scoring cannot fit, before any work is done. */
static gnn_status admit_rows(void *context, int64_t n_rows, size_t bytes, gnn_error *err)
{
    job *j = context;
    size_t roster_bytes = bytes;
    const gnn_prediction *p = j->prediction;
    int64_t n_pairs = j->k ? n_rows * j->k : n_rows, n_nodes = p->trainer->data.graph.n_nodes;
    if (n_rows > INT32_MAX || n_pairs > INT32_MAX)
        return gnn_fail(err, GNN_ERANGE, "the result would have over 2^31 rows; predict fewer at a time");
    if (j->k) bytes += (size_t)n_pairs * (sizeof(gnn_pair) + sizeof(float)) + gnn_best_bytes(j->width, j->k);
    bytes += (size_t)gnn_min(2 * n_nodes, n_rows + (j->k ? j->n_destinations : n_rows)) * sizeof(int32_t);
    bytes += 2 * gnn_node_set_bytes(n_nodes) + gnn_pair_scorer_bytes(j->width) + SLACK_BYTES;
    if (gnn_prediction_room(p, bytes) >= 0) return GNN_OK;
    size_t least = gnn_plan_base_bytes(p->trainer) + bytes;
    j->advice_bytes = least + least / 64, j->unread_bytes = roster_bytes, j->rows_refused = true;
    return gnn_fail(err, GNN_ENOMEM,
                    "%s of memory is too little for %" PRId64 " pairs: give it --memory %zuM, or ask for fewer",
                    gnn_size_text(p->budget_bytes).text, n_pairs, j->advice_bytes / GNN_MIB);
}

static gnn_status read_rows(job *j, gnn_error *err)
{
    gnn_prediction *p = j->prediction;
    const gnn_data *d = &p->trainer->data;
    const char *top = j->options->top;
    gnn_status rc = GNN_OK;
    for (int end = 0; end < 2 && !rc && d->n_types > 1; end++)
        rc = gnn_data_find_type(d, p->saved.end_types[end], &j->types[end], err);
    if (rc) return rc;
    int64_t k = j->n_destinations = d->features[j->types[1]].n_rows;
    if (top && strcmp(top, "all") != 0 && (!gnn_plain_integer(top, strlen(top), &k) || k < 1))
        return gnn_fail(err, GNN_EUSAGE, "--top: expected a count of destinations or all, not '%s'", top);
    j->k = top ? (int32_t)gnn_min(gnn_min(k, j->n_destinations), INT32_MAX) : 0;
    gnn_roster_request request = gnn_prediction_request(p, j->options);
    memcpy(request.types, j->types, sizeof j->types);
    request.admit = admit_rows, request.context = j;
    rc = gnn_roster_read(&p->selection.roster, &request, err);
    p->selection.n_rows = p->selection.roster.n_rows * gnn_max(1, j->k);
    return rc;
}

/* Selects the nodes of the open model's type, at whichever ends have it. Rows that were not read may name any. */
static gnn_status select_ends(job *j, gnn_error *err)
{
    const gnn_data *d = &j->prediction->trainer->data;
    gnn_selection *s = &j->prediction->selection;
    int64_t n_nodes = d->features[d->type].n_rows;
    gnn_status rc = gnn_node_set_create(&s->set, n_nodes, err);
    if (rc) return rc;
    for (int end = 0; end < 2; end++) {
        if (j->types[end] != d->type) continue;
        if (end < s->roster.n_ends && !j->rows_refused)
            gnn_node_set_add(&s->set, s->roster.nodes[end].data, s->roster.n_rows);
        else
            for (int64_t node = 0; node < n_nodes; node++) gnn_node_set_add(&s->set, &(gnn_node){(gnn_node)node}, 1);
    }
    s->n_nodes = gnn_count_members(&s->set);
    return GNN_OK;
}

static gnn_status reopen_model(job *j, int end, gnn_error *err)
{
    gnn_prediction *p = j->prediction;
    gnn_trainer_close(p->trainer);
    p->trainer = NULL;
    p->options.type = p->saved.end_types[end];
    return gnn_prediction_open_model(p, j->options, err);
}

/* Plans for each end before either is computed, so that a refusal comes first, and names a budget that all fit. */
static gnn_status check_ends(job *j, gnn_error *err)
{
    gnn_prediction *p = j->prediction;
    int64_t n_nodes = p->trainer->data.graph.n_nodes;
    int64_t n_places = j->k || j->rows_refused ? n_nodes : gnn_min(n_nodes, 2 * p->selection.roster.n_rows);
    p->inference.pending_bytes = j->unread_bytes + (size_t)n_places * sizeof(int32_t) + gnn_node_set_bytes(n_nodes);
    gnn_status verdict = GNN_OK;
    for (int end = 0; end < 1 + (j->types[0] != j->types[1]); end++) {
        gnn_status rc = end ? reopen_model(j, end, err) : GNN_OK;
        if (!rc) rc = select_ends(j, err);
        if (!rc) rc = gnn_sampled_check(p, err);
        gnn_node_set_destroy(&p->selection.set);
        j->resident_bytes[end] = p->inference.resident_bytes;
        if (rc == GNN_ENOMEM) verdict = rc;
        else if (rc) return rc;
    }
    return verdict;
}

static gnn_status embed(job *j, int end, gnn_error *err)
{
    gnn_prediction *p = j->prediction;
    p->inference.resident_bytes = j->resident_bytes[end];
    gnn_status rc = select_ends(j, err);
    if (rc) return rc;
    rc = gnn_predict_nodes(p, j->options, err);
    j->embeddings[end] = (gnn_embeddings){p->selection.set, p->places, p->results};
    p->selection.set = (gnn_node_set){0}, p->places = (gnn_buffer){0}, p->results = NULL, p->n_placed = 0;
    return rc;
}

static gnn_status embed_ends(job *j, gnn_error *err)
{
    bool differ = j->types[0] != j->types[1];
    j->of_end[0] = &j->embeddings[0], j->of_end[1] = &j->embeddings[differ];
    if (!differ) return embed(j, 0, err);
    gnn_status rc = check_ends(j, err);
    for (int end = 0; end < 2 && !rc; end++) {
        rc = reopen_model(j, end, err);
        if (!rc) rc = embed(j, end, err);
    }
    return rc;
}

/* Rows of embeddings that are read at once, each such window being one pass over a sheet. */
typedef struct window {
    int32_t n_rows; /* whole tiles */
    gnn_buffer picks, rows;
} window;

static gnn_status open_window(const job *j, window *w, int n_ends, int64_t n_wanted, int64_t room_bytes, gnn_error *err)
{
    size_t row_bytes = (size_t)n_ends * (size_t)j->width * sizeof(float);
    int64_t n_fitting = room_bytes / (int64_t)(row_bytes + 2 * sizeof(gnn_sheet_pick)); /* Sorting takes as many. */
    int64_t n_tiles = gnn_min(gnn_min(n_fitting, INT32_MAX) / GNN_PAIR_TILE, gnn_ceil_div(n_wanted, GNN_PAIR_TILE));
    w->n_rows = (int32_t)gnn_max(1, n_tiles) * GNN_PAIR_TILE;
    gnn_status rc = gnn_buffer_alloc(&w->picks, (size_t)w->n_rows, sizeof(gnn_sheet_pick), err);
    return rc ? rc : gnn_buffer_alloc(&w->rows, (size_t)w->n_rows, row_bytes, err);
}

static void close_window(window *w)
{
    gnn_buffer_free(&w->picks);
    gnn_buffer_free(&w->rows);
}

static gnn_status score_window(job *j, const window *w, int64_t first, gnn_error *err)
{
    gnn_prediction *p = j->prediction;
    const gnn_roster *r = &p->selection.roster;
    int32_t n = (int32_t)gnn_min(w->n_rows, r->n_rows - first);
    float *rows[2] = {w->rows.data, (float *)w->rows.data + (int64_t)n * j->width}, logits[GNN_PAIR_TILE];
    gnn_status rc = GNN_OK;
    for (int end = 0; end < 2 && !rc; end++)
        rc = gnn_embeddings_gather(j->of_end[end], (const gnn_node *)r->nodes[end].data + first, n, w->picks.data,
                                   rows[end], err);
    for (int64_t i = 0; i < n && !rc; i += GNN_PAIR_TILE) {
        int32_t n_tile = (int32_t)gnn_min(GNN_PAIR_TILE, n - i);
        rc = gnn_score_pairs(&j->scorer, rows[0] + i * j->width, rows[1] + i * j->width, n_tile, logits, err);
        if (!rc) rc = gnn_sheet_append(p->results, logits, n_tile, err);
        if (!rc) rc = gnn_progress(p->observer, "scoring", first + i, r->n_rows, err);
    }
    return rc;
}

static gnn_status score_listed(job *j, gnn_error *err)
{
    gnn_prediction *p = j->prediction;
    int64_t n = p->selection.roster.n_rows;
    window w = {0};
    gnn_status rc = gnn_prediction_sheet(p, n, 1, 0, &p->results, err);
    if (!rc) rc = open_window(j, &w, 2, n, gnn_prediction_room(p, SLACK_BYTES + gnn_pair_scorer_bytes(j->width)), err);
    for (int64_t first = 0; first < n && !rc; first += w.n_rows) rc = score_window(j, &w, first, err);
    close_window(&w);
    return rc;
}

/* Copies the destinations' embeddings into the order of the CSR, so that every sweep is sequential. */
static gnn_status order_destinations(const job *j, int64_t room_bytes, gnn_sheet **out, gnn_error *err)
{
    window w = {0};
    gnn_buffer nodes = {0};
    size_t half = (size_t)gnn_max(0, room_bytes / 2);
    gnn_status rc = gnn_prediction_sheet(j->prediction, j->n_destinations, j->width, half, out, err);
    if (!rc) rc = open_window(j, &w, 1, j->n_destinations, room_bytes / 3, err);
    if (!rc) rc = gnn_buffer_alloc(&nodes, (size_t)w.n_rows, sizeof(gnn_node), err);
    for (int64_t first = 0; first < j->n_destinations && !rc; first += w.n_rows) {
        int32_t n = (int32_t)gnn_min(w.n_rows, j->n_destinations - first);
        for (int32_t i = 0; i < n; i++) ((gnn_node *)nodes.data)[i] = (gnn_node)(first + i);
        rc = gnn_embeddings_gather(j->of_end[1], nodes.data, n, w.picks.data, w.rows.data, err);
        if (!rc) rc = gnn_sheet_append(*out, w.rows.data, (int64_t)n * j->width, err);
        if (!rc) rc = gnn_progress(j->prediction->observer, "ordering", first, j->n_destinations, err);
    }
    gnn_buffer_free(&nodes);
    close_window(&w);
    return rc;
}

/* Replaces the roster of sources by that of their best pairs. */
static gnn_status find_best(job *j, const gnn_links *links, gnn_error *err)
{
    gnn_prediction *p = j->prediction;
    gnn_roster sources = p->selection.roster, *pairs = &p->selection.roster;
    *pairs = (gnn_roster){.n_ends = 2, .types = {j->types[0], j->types[1]}};
    size_t n = (size_t)sources.n_rows * (size_t)j->k;
    int64_t room_bytes =
        gnn_prediction_room(p, SLACK_BYTES + gnn_pair_scorer_bytes(j->width) + gnn_best_bytes(j->width, j->k) +
                                   n * (sizeof(gnn_pair) + sizeof(float)));
    gnn_best_request request = {.links = links,
                                .reader = p->reader,
                                .observer = p->observer,
                                .scorer = &j->scorer,
                                .src = j->of_end[0],
                                .sources = sources.nodes[0].data,
                                .n_sources = sources.n_rows,
                                .k = j->k,
                                .skips_edges = j->options->new_only};
    gnn_buffer logits = {0};
    gnn_status rc = order_destinations(j, room_bytes, &request.dst, err);
    for (int end = 0; end < 2 && !rc; end++) rc = gnn_buffer_alloc(&pairs->nodes[end], n, sizeof(gnn_node), err);
    if (!rc) rc = gnn_buffer_alloc(&logits, n, sizeof(float), err);
    if (!rc) rc = gnn_best_find(&request, pairs, logits.data, err);
    gnn_sheet_destroy(request.dst);
    p->selection.n_rows = pairs->n_rows;
    if (!rc && !pairs->n_rows) rc = gnn_fail(err, GNN_EINPUT, "--top: no source has a destination left to rank");
    if (!rc) rc = gnn_prediction_sheet(p, pairs->n_rows, 1, 0, &p->results, err);
    if (!rc) rc = gnn_sheet_append(p->results, logits.data, pairs->n_rows, err);
    gnn_buffer_free(&logits);
    gnn_roster_free(&sources);
    return rc;
}

static gnn_status score_all(job *j, gnn_error *err)
{
    gnn_prediction *p = j->prediction;
    gnn_graph graph = {0};
    gnn_links links;
    gnn_status rc = gnn_graph_open(&graph, p->store, p->reader, err);
    if (!rc) rc = gnn_links_open(&links, &graph, gnn_graph_is_plain(&graph) ? NULL : p->options.relation, err);
    if (!rc) rc = find_best(j, &links, err);
    gnn_graph_close(&graph);
    return rc;
}

gnn_status gnn_predict_links(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    job j = {.prediction = p, .options = o, .width = p->saved.scorer.width};
    gnn_columns scores = p->columns;
    p->columns.width = j.width;
    p->inference.advice_bytes = &j.advice_bytes;
    gnn_status rc = read_rows(&j, err);
    if (j.rows_refused && !gnn_predict_is_exact(o)) { /* The model may need more still. */
        gnn_status more = check_ends(&j, err);
        if (more) rc = more;
    }
    if (!rc) rc = embed_ends(&j, err);
    p->inference.advice_bytes = NULL;
    p->columns = scores;
    if (!rc) gnn_prediction_retire(p);
    if (!rc) rc = gnn_pair_scorer_open(&j.scorer, &p->saved, p->n_threads, err);
    if (!rc) rc = (j.k ? score_all : score_listed)(&j, err);
    gnn_pair_scorer_close(&j.scorer);
    for (int end = 0; end < 2; end++) gnn_embeddings_free(&j.embeddings[end]);
    return rc;
}
