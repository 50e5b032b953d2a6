#include "train/predict/predict.h"

#include <strings.h>

#include "base/budget.h"
#include "base/io.h"
#include "store/spool.h"
#include "train/link_objective.h"
#include "train/predict/job.h"
#include "train/recall.h"

enum { MAX_FILES = 2 };

typedef struct destination {
    gnn_outfile files[MAX_FILES];
    gnn_row_format formats[MAX_FILES];
    int n_files;
} destination;

int64_t gnn_prediction_room(const gnn_prediction *p, size_t slack_bytes)
{
    return (int64_t)gnn_plan_usable_bytes(p->budget_bytes) - (int64_t)(gnn_rss_bytes() + slack_bytes);
}

gnn_status gnn_prediction_sheet(gnn_prediction *p, int64_t n_rows, int32_t width, size_t memory_bytes, gnn_sheet **out,
                                gnn_error *err)
{
    const char *folder = p->options.scratch;
    gnn_status rc = gnn_sheet_create(folder, n_rows, width, memory_bytes, out, err);
    if (rc || p->scratch_checked || !gnn_sheet_has_file(*out)) return rc;
    p->scratch_checked = true;
    if (!gnn_spool_capacity(folder))
        gnn_note(p->observer, "scratch files in %s may take memory beyond --memory; give a --scratch on a local disk",
                 folder);
    return GNN_OK;
}

gnn_roster_request gnn_prediction_request(const gnn_prediction *p, const gnn_predict_options *o)
{
    return (gnn_roster_request){.path = o->pairs ? o->pairs : o->nodes,
                                .header = (gnn_id_header)o->header,
                                .columns = o->columns,
                                .n_ends = o->pairs ? 2 : 1,
                                .store = p->trainer->data.store,
                                .reader = p->trainer->data.reader,
                                .scratch = p->options.scratch,
                                .observer = p->observer};
}

static json_t *nodes_json(const gnn_prediction *p)
{
    return p->selection.set.words ? GNN_JSON_INTEGER(p->selection.n_nodes) : json_null();
}

void gnn_prediction_announce(const gnn_prediction *p, const char *mode)
{
    const gnn_trainer *t = p->trainer;
    gnn_event(p->observer, json_pack("{ss ss ss ss si so sI sI}", "event", "start", "mode", mode, "model",
                                     t->model.config.kind ? t->model.config.kind->name : p->options.model, "device",
                                     t->devices.name, "ranks", t->devices.n, "nodes", nodes_json(p), "rows",
                                     (json_int_t)p->selection.n_rows, "memory_bytes", (json_int_t)p->budget_bytes));
}

static gnn_status choose_formats(destination *to, const char *path, gnn_error *err)
{
    const char *ending = strrchr(path, '.');
    if (ending && !strcasecmp(ending, ".csv")) *to = (destination){.formats = {GNN_FORMAT_CSV}, .n_files = 1};
    else if (ending && !strcasecmp(ending, ".npy"))
        *to = (destination){.formats = {GNN_FORMAT_NPY, GNN_FORMAT_IDS}, .n_files = 2};
    else return gnn_fail(err, GNN_EUSAGE, "--out: expected a name that ends in .csv or .npy, not '%s'", path);
    return GNN_OK;
}

static gnn_status open_files(destination *to, const gnn_predict_options *o, gnn_error *err)
{
    gnn_status rc = gnn_outfile_open(&to->files[0], o->out, o->force, err);
    if (rc || to->n_files == 1) return rc;
    char *path = gnn_format("%.*s.ids.csv", (int)(strrchr(o->out, '.') - o->out), o->out);
    rc = path ? gnn_outfile_open(&to->files[1], path, o->force, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_free(path);
    return rc;
}

/* The run's options, with the evaluation's fan-out as the only one. */
static gnn_status settle_static(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    gnn_train_options *run = &p->options;
    gnn_settings settings = {0};
    gnn_status rc = gnn_recall_options(&p->saved.file, run, err);
    if (!rc) rc = gnn_settings_resolve(run, &settings, err);
    gnn_sampling asked = {0};
    if (!rc && o->fanout) rc = gnn_parse_fanout("fanout", o->fanout, &asked, err);
    if (rc) return rc;
    int n_layers = settings.model.n_layers;
    if (o->fanout && asked.n_layers != n_layers)
        return gnn_fail(err, GNN_EUSAGE, "--fanout: expected a number for each of the %d layers, not '%s'", n_layers,
                        o->fanout);
    if (gnn_predict_is_exact(o) && settings.model.kind->relational)
        return gnn_fail(err, GNN_EUSAGE,
                        "--mode exact sweeps one relation of one type, so it cannot apply %s; a --fanout of -1 for "
                        "each layer takes all neighbours too",
                        settings.model.kind->name);
    if (o->embeddings && !p->saved.scores_pairs && n_layers == 1 && settings.model.frame.head == GNN_HEAD_NONE)
        return gnn_fail(err, GNN_EUSAGE, "--embeddings: the model has one layer, and so no hidden one; try --logits");
    run->fanout = o->fanout ? o->fanout : run->eval_fanout ? run->eval_fanout : run->fanout;
    run->eval_fanout = NULL;
    if (run->full_graph) run->full_graph = false, run->batch_size = 0; /* It may be asked for far more nodes. */
    if (o->batch_size) run->batch_size = o->batch_size;
    run->input_dropout = (gnn_real){0}; /* It would cost a copy of the features. */
    if (p->saved.scores_pairs && p->saved.schema) run->type = o->type && !o->table ? o->type : p->saved.end_types[0];
    run->no_eval = false;
    run->hidden = settings.model.hidden;
    return GNN_OK;
}

static gnn_status choose_type(gnn_prediction *p, const char *name, gnn_error *err)
{
    gnn_data *d = &p->trainer->data;
    const char *trained = d->graph.topology.type_names[d->type];
    gnn_status rc = gnn_data_find_type(d, name, &d->type, err);
    if (rc || d->n_types == 1 || p->trainer->model.config.wanted[d->type]) return rc;
    return gnn_fail(err, GNN_EUSAGE, "--type: %s has outputs for '%s', and none for '%s'", p->saved.file.path, trained,
                    name);
}

gnn_status gnn_prediction_open_model(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    const char *path = o->store;
    gnn_status rc = path ? GNN_OK : gnn_saved_store(&p->saved, &path, err);
    if (!rc && o->store) rc = gnn_saved_check_schema(&p->saved, path, err);
    p->inference.n_outputs = p->saved.n_outputs;
    p->inference.embedded_types = json_object_get(p->saved.file.about, GNN_EMBEDDED_KEY);
    if (gnn_saved_is_static_links(&p->saved) && p->saved.schema) p->inference.end_types = p->saved.end_types;
    if (!rc) rc = gnn_trainer_open_model(path, &p->options, &p->inference, p->observer, &p->trainer, err);
    if (rc) return rc;
    p->n_threads = p->trainer->settings.n_threads;
    if (p->saved.is_temporal) return GNN_OK;
    p->trainer->model.headless = o->embeddings && !p->saved.scores_pairs;
    const gnn_data *d = &p->trainer->data;
    rc = gnn_recall_check_nodes(p->saved.file.about, p->saved.file.path, d->store, err);
    if (rc) return rc;
    if (!gnn_graph_is_plain(&d->graph) && !p->saved.schema)
        return gnn_fail(err, GNN_EINPUT, "%s: it has several types or relations, but %s was trained on one of each",
                        path, p->saved.file.path);
    if (p->saved.schema || d->features->width == p->saved.n_features)
        return o->type && !o->table ? choose_type(p, o->type, err) : GNN_OK;
    if (!d->features->width)
        return gnn_fail(err, GNN_EINPUT, "%s: its nodes have no features, but %s was trained on %d", path,
                        p->saved.file.path, p->saved.n_features);
    return gnn_fail(err, GNN_EINPUT, "%s: its nodes have %d features, but %s was trained on %d", path,
                    d->features->width, p->saved.file.path, p->saved.n_features);
}

static gnn_status settle_machine(gnn_prediction *p, const destination *to, gnn_error *err)
{
    gnn_train_options *run = &p->options;
    p->budget_bytes = gnn_budget_bytes(run->memory, p->observer);
    run->memory = (gnn_size){.set = true, .value = (double)p->budget_bytes};
    if (!run->scratch) run->scratch = to->files[0].folder;
    return gnn_make_folders(run->scratch, err);
}

gnn_status gnn_prediction_select(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    static const char *const splits[] = {NULL, GNN_TRAIN, GNN_VALID, GNN_TEST};
    const gnn_data *d = &p->trainer->data;
    gnn_roster_request request = gnn_prediction_request(p, o);
    request.types[0] = d->type;
    if (o->nodes) return gnn_select_listed(&p->selection, d, &request, err);
    return gnn_select_split(&p->selection, d, splits[o->split], err);
}

static gnn_status prepare(gnn_prediction *p, const char *run_folder, const gnn_predict_options *o, destination *to,
                          gnn_error *err)
{
    p->options = o->machine;
    gnn_status rc = gnn_predict_check_options(o, err);
    if (!rc) rc = choose_formats(to, o->out, err);
    if (!rc) rc = gnn_saved_open(&p->saved, run_folder, o->last, err);
    if (!rc) rc = gnn_saved_check_options(&p->saved, o, err);
    if (!rc)
        rc = (p->saved.scores_clicks ? gnn_clicks_settle
              : p->saved.is_temporal ? gnn_temporal_settle
                                     : settle_static)(p, o, err);
    if (!rc) rc = gnn_columns_choose(&p->columns, &p->saved, o, (int32_t)p->options.hidden, to->formats[0], err);
    if (!rc) rc = open_files(to, o, err);
    if (!rc) rc = settle_machine(p, to, err);
    if (!rc) rc = (p->saved.scores_clicks ? gnn_clicks_open_model : gnn_prediction_open_model)(p, o, err);
    return rc;
}

gnn_status gnn_predict_nodes(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    return (gnn_predict_is_exact(o) ? gnn_predict_exact : gnn_predict_sampled)(p, err);
}

static gnn_status compute(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    if (o->table) return gnn_predict_table(p, o, err);
    if (gnn_saved_is_static_links(&p->saved) && !o->embeddings) return gnn_predict_links(p, o, err);
    gnn_status rc = (p->saved.is_temporal ? gnn_temporal_select : gnn_prediction_select)(p, o, err);
    return rc ? rc : p->saved.is_temporal ? gnn_predict_temporal(p, err) : gnn_predict_nodes(p, o, err);
}

void gnn_prediction_retire(gnn_prediction *p)
{
    gnn_data *d = &p->trainer->data;
    p->store = d->store, p->reader = d->reader;
    d->store = NULL, d->reader = NULL;
    gnn_trainer_close(p->trainer);
    p->trainer = NULL;
}

static gnn_status summarize(const gnn_prediction *p, const gnn_predict_options *o, const destination *to,
                            json_t *summary, gnn_error *err)
{
    const gnn_saved *s = &p->saved;
    bool exact = gnn_predict_is_exact(o);
    json_t *facts = json_pack("{ss ss? ss so sI si so? so? sI}", "mode",
                              o->table           ? "table"
                              : s->scores_clicks ? GNN_CLICKS_TASK
                              : s->is_temporal   ? "temporal"
                              : exact            ? "exact"
                                                 : "sampled",
                              "fanout", exact || o->table ? NULL : p->options.fanout, "task",
                              gnn_saved_is_static_links(s) ? GNN_LINKS_TASK
                              : s->scores_clicks           ? GNN_CLICKS_TASK
                              : s->scores_pairs            ? GNN_EVENTS_TASK
                                                           : gnn_label_kind_name(s->kind),
                              "nodes", nodes_json(p), "rows", (json_int_t)p->selection.n_rows, "width",
                              p->columns.width, "out", json_string(to->files[0].path), "ids",
                              json_string(to->files[1].path), "disk_read_bytes", (json_int_t)gnn_disk_read_bytes());
    return json_object_update_new(summary, facts) ? gnn_fail(err, GNN_ENOMEM, "out of memory") : GNN_OK;
}

gnn_status gnn_predict(const char *run_folder, const gnn_predict_options *options, const gnn_observer *observer,
                       json_t *summary, gnn_error *err)
{
    gnn_prediction p = {.observer = observer, .inference.run_folder = run_folder};
    destination to = {0};
    gnn_status rc = prepare(&p, run_folder, options, &to, err);
    if (!rc) rc = compute(&p, options, err);
    if (rc && rc != GNN_ESTOPPED) gnn_trainer_abandon(p.trainer, err);
    if (!rc && p.trainer) gnn_prediction_retire(&p);
    if (!rc) rc = gnn_export(&p, to.files, to.formats, to.n_files, err);
    if (!rc) rc = summarize(&p, options, &to, summary, err);
    if (!rc) rc = gnn_outfiles_publish(to.files, to.n_files, err);

    gnn_trainer_close(p.trainer);
    for (int k = 0; k < MAX_FILES; k++) gnn_outfile_close(&to.files[k]);
    gnn_head_destroy(p.head);
    gnn_sheet_destroy(p.results);
    gnn_buffer_free(&p.places);
    gnn_selection_free(&p.selection);
    gnn_reader_close(p.reader);
    gnn_store_close(p.store);
    gnn_saved_close(&p.saved);
    return rc;
}
