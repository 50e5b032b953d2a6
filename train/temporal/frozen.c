#include "train/temporal/frozen.h"

#include "train/recall.h"

#define DRIFT_BYTES (2 * GNN_MIB) /* what the process may gain between our plan and the trainer's */
#define LOAD_BYTES (13 * GNN_MIB) /* of a reader that loads label rows */
enum { N_QUESTIONS = 1 << 16 };   /* asked at once */

static gnn_train_options machine_of(const gnn_trainer *t)
{
    const gnn_train_options *o = t->options;
    return (gnn_train_options){.devices = o->devices,
                               .threads = o->threads,
                               .io = o->io,
                               .precision = t->devices.backend->is_host ? 0 : o->precision,
                               .host_cache = o->host_cache,
                               .gpu_cache = o->gpu_cache,
                               .scratch = o->scratch && strcmp(o->scratch, "none") != 0 ? o->scratch : o->out};
}

/* What the link run recorded. */
static json_t *link_about(const gnn_weights_file *file)
{
    json_t *kept = json_object_get(file->about, GNN_ENCODER_KEY);
    return kept ? kept : file->about;
}

const char *gnn_frozen_prefix(const gnn_weights_file *file)
{
    return link_about(file) == file->about ? "" : GNN_ENCODER_PREFIX;
}

/* Snapshots are whole steps of the store's times, which may be coarser than the run's. */
static gnn_status fit_duration(gnn_real *duration, const char *store_path, const gnn_observer *observer, gnn_error *err)
{
    gnn_store *store;
    gnn_status rc = gnn_store_open(store_path, &store, err);
    if (rc) return rc;
    int digits = gnn_store_n_relations(store) ? gnn_store_relation(store, 0)->time_digits : 0;
    double step = pow(10, -digits), fitted = fmax(1, round(duration->value / step)) * step;
    if (gnn_store_is_timed(store) && fabs(fitted - duration->value) > 1e-9 * fitted) {
        gnn_note(observer, "%s: its times have steps of %g, so snapshots last %.15g in place of the run's %.15g",
                 store_path, step, fitted, duration->value);
        duration->value = fitted;
    }
    gnn_store_close(store);
    return GNN_OK;
}

gnn_status gnn_frozen_recall(const gnn_weights_file *file, const char *store_path, const gnn_observer *observer,
                             gnn_train_options *o, gnn_error *err)
{
    json_t *about = link_about(file);
    if (strcmp(gnn_event_text(json_object_get(about, "task"), "kind"), GNN_EVENTS_TASK) != 0)
        return gnn_fail(err, GNN_EINPUT, "%s: --from needs the run of a temporal model, such as --model tgn",
                        file->path);
    gnn_status rc = gnn_recall_options(&(gnn_weights_file){.path = file->path, .about = about}, o, err);
    if (rc) return rc;
    if (o->from || !o->model || !gnn_is_temporal_model(o->model))
        return gnn_fail(err, GNN_ECORRUPT, "%s: the file does not name its temporal model", file->path);
    o->temporal.chunks = o->eval_negatives = 1; /* They would only limit the batch, or cost memory. */
    return o->temporal.duration.value > 0 ? fit_duration(&o->temporal.duration, store_path, observer, err) : GNN_OK;
}

static gnn_status check_width(const gnn_weights_file *file, const gnn_trainer *t, bool of_nodes, gnn_error *err)
{
    const gnn_temporal_config *c = gnn_temporal_config_of(t);
    int32_t width = of_nodes ? c->n_node_features : c->n_event_features;
    double trained = gnn_event_number(link_about(file), of_nodes ? "features" : "edge_features");
    if (trained == width) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: its %s have %d features, but %s was trained on %.0f",
                    gnn_store_path(t->data.store), of_nodes ? "nodes" : "events", width, file->path, trained);
}

gnn_status gnn_frozen_check(const gnn_weights_file *file, const gnn_trainer *t, gnn_error *err)
{
    gnn_status rc = gnn_recall_check_nodes(link_about(file), file->path, t->data.store, err);
    if (!rc) rc = check_width(file, t, true, err);
    return rc ? rc : check_width(file, t, false, err);
}

static gnn_status take(gnn_frozen *f, gnn_trainer *owner, const gnn_weights_file *file, gnn_error *err)
{
    const char *store_path = gnn_store_path(owner->data.store);
    f->about = json_incref(link_about(file));
    f->tables = json_incref(json_object_get(file->about, GNN_TABLES_NAME));
    f->inference.run_folder = owner->options->resumed ? owner->options->out : owner->options->from;
    f->options = machine_of(owner);
    gnn_status rc = gnn_frozen_recall(file, store_path, owner->observer, &f->options, err);
    if (!rc) rc = gnn_trainer_open_model(store_path, &f->options, &f->inference, owner->observer, &f->trainer, err);
    if (!rc) rc = gnn_frozen_check(file, f->trainer, err);
    if (rc) return rc;
    const gnn_temporal_config *c = gnn_temporal_config_of(f->trainer);
    f->model = c->options.model, f->width = c->width;
    owner->tables = f->trainer->tables;
    gnn_tables_size_cache(&owner->tables, 0);
    f->params = f->trainer->ranks[0].params;
    f->params.list = f->params.few;
    f->params.device = NULL;
    rc = gnn_buffer_alloc(&f->weights, (size_t)f->params.n_floats, sizeof(float), err);
    if (rc) return rc;
    owner->frozen = (gnn_weight_group){&f->params, {GNN_ENCODER_PREFIX, f->weights.data}};
    return gnn_weights_read(file, &f->params, (gnn_weight_set){gnn_frozen_prefix(file), f->weights.data}, err);
}

gnn_status gnn_frozen_open(gnn_frozen *f, gnn_trainer *owner, gnn_error *err)
{
    *f = (gnn_frozen){0};
    /* The link run may have changed or gone since. */
    if (owner->options->resumed) return take(f, owner, owner->options->resumed, err);
    gnn_weights_file file;
    gnn_status rc = gnn_run_read(owner->options->from, GNN_WEIGHTS_FILE, &file, err);
    if (!rc) rc = take(f, owner, &file, err);
    gnn_weights_close(&file);
    return rc;
}

void gnn_frozen_close(gnn_frozen *f)
{
    gnn_trainer_close(f->trainer);
    gnn_buffer_free(&f->weights);
    json_decref(f->about);
    json_decref(f->tables);
}

typedef struct asking {
    gnn_frozen *frozen;
    gnn_sheet *sheet;
    gnn_question *questions;
    int64_t n;
} asking;

static gnn_status keep_answers(void *context, int64_t first, int64_t n, const float *answers, gnn_error *err)
{
    (void)first;
    const asking *a = context;
    return gnn_sheet_append(a->sheet, answers, n * a->frozen->width, err);
}

static gnn_status ask(asking *a, gnn_error *err)
{
    gnn_answering answering = {a->questions, a->n, .wants_embeddings = true, .sink = keep_answers, .context = a};
    a->n = 0;
    return gnn_temporal_answer(a->frozen->trainer, &answering, "embedding", err);
}

static gnn_status add_question(void *context, const gnn_label_row *row, gnn_error *err)
{
    asking *a = context;
    a->questions[a->n++] = (gnn_question){.src = row->node, .time = row->time};
    return a->n == N_QUESTIONS ? ask(a, err) : GNN_OK;
}

/* What embedding holds beside the trainer. */
static size_t asking_bytes(const gnn_label_rows *rows)
{
    return gnn_label_rows_bytes(rows) + LOAD_BYTES + N_QUESTIONS * sizeof(gnn_question);
}

size_t gnn_frozen_least_bytes(const gnn_frozen *f, const gnn_label_rows *rows)
{
    return gnn_temporal_least_bytes(f->trainer) + asking_bytes(rows) + DRIFT_BYTES;
}

gnn_status gnn_frozen_embed(gnn_frozen *f, const gnn_label_rows *rows, size_t budget_bytes, gnn_sheet *out,
                            gnn_error *err)
{
    gnn_buffer questions = {0};
    f->options.memory = (gnn_size){.set = true, .value = (double)(budget_bytes - asking_bytes(rows))};
    gnn_status rc = gnn_trainer_prepare(f->trainer, err);
    if (!rc) rc = gnn_trainer_set_weights(f->trainer, f->weights.data, err);
    if (!rc) rc = gnn_tables_restore(&f->trainer->tables, f->tables, NULL, err);
    if (!rc) rc = gnn_buffer_alloc(&questions, N_QUESTIONS, sizeof(gnn_question), err);
    asking a = {f, out, questions.data, 0};
    if (!rc) rc = gnn_label_rows_scan(rows, add_question, &a, err);
    if (!rc) rc = ask(&a, err);
    if (rc && rc != GNN_ESTOPPED) gnn_trainer_abandon(f->trainer, err);
    gnn_trainer_close(f->trainer);
    f->trainer = NULL;
    gnn_buffer_free(&questions);
    return rc;
}
