/* Reads a run's learned rows outside any step: for --table, and as exact mode's input. */
#include <inttypes.h>

#include "base/budget.h"
#include "train/predict/job.h"
#include "train/predict/node_rows.h"
#include "train/tables/rows.h"
#include "train/temporal/frozen.h"

#define PIECE_BYTES (2 * GNN_MIB)
#define SLACK_BYTES (48 * GNN_MIB) /* code, a reader, and later the export's least */
enum { MAX_PIECE_ROWS = 16384 };

size_t gnn_learned_least_bytes(const gnn_tables *tables)
{
    gnn_tables least = *tables;
    gnn_tables_size_cache(&least, 0);
    return tables->width ? gnn_tables_bytes(&least) + 3 * PIECE_BYTES + 2 * GNN_SHEET_BYTES : 0;
}

/* Nodes of one type, and where their columns come from. */
typedef struct source {
    gnn_tables *tables;
    int64_t first_row;
    gnn_node_rows features; /* of width 0 to leave them out */
    bool normalizes;
} source;

typedef struct piece {
    int64_t rows[MAX_PIECE_ROWS];
    void *where[MAX_PIECE_ROWS];
    float features[];
} piece;

static void normalize_row(float *row, int32_t width)
{
    double norm = 0;
    for (int32_t j = 0; j < width; j++) norm += fabsf(row[j]);
    for (int32_t j = 0; j < width; j++) row[j] = (float)(row[j] / fmax(norm, GNN_MIN_ROW_NORM));
}

static gnn_status append_piece(const source *s, piece *p, const gnn_node *nodes, int64_t n, gnn_sheet *out,
                               gnn_error *err)
{
    int32_t width = s->features.width;
    for (int64_t i = 0; i < n; i++) p->rows[i] = s->first_row + nodes[i];
    gnn_status rc = width ? gnn_node_rows_read_floats(&s->features, nodes, n, p->features, err) : GNN_OK;
    if (!rc) rc = gnn_ledger_pin(s->tables->ledger, p->rows, n, p->where, err);
    if (rc) return rc;
    for (int64_t i = 0; i < n && !rc; i++) {
        if (s->normalizes) normalize_row(p->features + i * width, width);
        gnn_row_start(s->tables, p->rows[i], p->where[i]);
        rc = gnn_sheet_append(out, p->features + i * width, width, err);
        if (!rc) rc = gnn_sheet_append(out, p->where[i], s->tables->width, err);
    }
    gnn_ledger_unpin(s->tables->ledger, p->where, n);
    return rc;
}

/* Holds the tables only meanwhile. A cache of all rows is filled in one sequential read, which pays if most are wanted.
 */
static gnn_status append_rows(gnn_prediction *p, const source *s, const gnn_node *nodes, int64_t n, size_t spare_bytes,
                              gnn_sheet *out, gnn_error *err)
{
    gnn_tables *t = s->tables;
    gnn_tables_size_cache(t, 0);
    gnn_tables_fit_cache(t, gnn_tables_bytes(t) + spare_bytes);
    if (t->storage.n_cached < t->spec.n_rows || n < t->spec.n_rows / 4)
        t->storage.n_cached = gnn_min(t->storage.n_cached, MAX_PIECE_ROWS);
    size_t feature_bytes = (size_t)s->features.width * sizeof(float);
    int64_t n_each =
        gnn_min(gnn_min(t->storage.n_cached, MAX_PIECE_ROWS), 1 + (int64_t)(PIECE_BYTES / (feature_bytes + 1)));
    gnn_buffer memory = {0};
    gnn_status rc = gnn_buffer_alloc(&memory, sizeof(piece) + (size_t)n_each * feature_bytes, 1, err);
    if (!rc) rc = gnn_tables_open(t, p->inference.run_folder, true, err);
    if (!rc) rc = gnn_saved_load_tables(&p->saved, t, err);
    for (int64_t first = 0; first < n && !rc; first += n_each) {
        rc = gnn_progress(p->observer, "reading embeddings", first, n, err);
        if (!rc) rc = append_piece(s, memory.data, nodes + first, gnn_min(n_each, n - first), out, err);
    }
    gnn_ledger_close(t->ledger);
    t->ledger = NULL;
    gnn_buffer_free(&memory);
    return rc;
}

gnn_status gnn_learned_inputs(gnn_prediction *p, const gnn_node *nodes, int64_t n, size_t spare_bytes, gnn_sheet *out,
                              gnn_error *err)
{
    gnn_trainer *t = p->trainer;
    const gnn_features *f = t->data.features;
    source s = {&t->tables, 0, {.data = &t->data, .width = f->width, .dtype = f->dtype}, t->model.config.normalize};
    return append_rows(p, &s, nodes, n, spare_bytes, out, err);
}

/* Without a --type: the run's own type if it has rows, or else the first that has. */
static gnn_status choose_static_type(gnn_prediction *p, const char *name, gnn_error *err)
{
    gnn_data *d = &p->trainer->data;
    gnn_status rc = name ? gnn_data_find_type(d, name, &d->type, err) : GNN_OK;
    int first = 0;
    while (!d->features[first].is_embedded) first++;
    if (rc || d->features[d->type].is_embedded) return rc;
    if (name)
        return gnn_fail(err, GNN_EUSAGE, "--type: %s learned no rows for '%s'; it did for '%s'", p->saved.file.path,
                        name, d->graph.topology.type_names[first]);
    d->type = first;
    if (json_array_size(p->inference.embedded_types) == 1) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--table: %s learned rows for several types; choose one, as in --type %s",
                    p->saved.file.path, d->graph.topology.type_names[first]);
}

static gnn_status check_room(const gnn_prediction *p, size_t bytes, gnn_error *err)
{
    bytes += gnn_learned_least_bytes(&p->trainer->tables) + SLACK_BYTES;
    int64_t lacking = -gnn_prediction_room(p, bytes);
    if (lacking <= 0) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM, "%s of memory is too little for --table: give it --memory %zuM",
                    gnn_size_text(p->budget_bytes).text,
                    (p->budget_bytes + (size_t)(lacking + lacking / 128)) / GNN_MIB + 8);
}

static gnn_status admit_rows(void *context, int64_t n_rows, size_t bytes, gnn_error *err)
{
    if (n_rows <= INT32_MAX) return check_room(context, bytes, err);
    return gnn_fail(err, GNN_ERANGE, "%" PRId64 " rows are past the limit of 2^31; export fewer at a time", n_rows);
}

/* Its rows have no times, and stay in the roster's order. */
static gnn_status select_temporal(gnn_prediction *p, const gnn_predict_options *o, source *s, gnn_error *err)
{
    gnn_roster_request request = gnn_prediction_request(p, o);
    request.admit = admit_rows, request.context = p;
    gnn_status rc = gnn_frozen_check(&p->saved.file, p->trainer, err);
    if (!rc) rc = gnn_temporal_choose_type(p, o, &request.types[0], err);
    if (!rc) rc = gnn_roster_read(&p->selection.roster, &request, err);
    p->selection.n_rows = p->selection.roster.n_rows;
    if (!rc) s->first_row = gnn_temporal_timeline(p->trainer)->first_of_type[request.types[0]];
    return rc;
}

static gnn_status select_static(gnn_prediction *p, const gnn_predict_options *o, source *s, gnn_buffer *listed,
                                gnn_error *err)
{
    const gnn_data *d = &p->trainer->data;
    gnn_status rc = choose_static_type(p, o->type, err);
    if (!rc) rc = gnn_prediction_select(p, o, err);
    if (!rc) rc = check_room(p, (size_t)p->selection.n_nodes * sizeof(gnn_node), err);
    s->first_row = d->features[d->type].first_embedding;
    return rc ? rc : gnn_list_members(&p->selection.set, listed, &p->selection.n_nodes, err);
}

gnn_status gnn_predict_table(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    source s = {.tables = &p->trainer->tables};
    gnn_buffer listed = {0};
    const gnn_selection *chosen = &p->selection;
    if (!s.tables->width)
        return gnn_fail(err, GNN_ECORRUPT, "%s: its options declare no embeddings", p->saved.file.path);
    p->columns.width = s.tables->width;
    bool is_temporal = p->saved.is_temporal;
    gnn_status rc = is_temporal ? select_temporal(p, o, &s, err) : select_static(p, o, &s, &listed, err);
    if (!rc) gnn_prediction_announce(p, "table");
    const gnn_node *nodes = is_temporal ? chosen->roster.nodes[0].data : listed.data;
    int64_t n = is_temporal ? chosen->n_rows : chosen->n_nodes;
    size_t spare_bytes = (size_t)gnn_max(0, gnn_prediction_room(p, gnn_learned_least_bytes(s.tables) + SLACK_BYTES));
    if (!rc) rc = gnn_prediction_sheet(p, n, s.tables->width, spare_bytes / 4, &p->results, err);
    if (!rc) rc = append_rows(p, &s, nodes, n, spare_bytes - spare_bytes / 4, p->results, err);
    gnn_buffer_free(&listed);
    return rc;
}
