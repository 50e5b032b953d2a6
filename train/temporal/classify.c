/* Learning the classes of nodes over time. A frozen temporal model embeds each label row once, and from then on the
 * rows are a node task's seeds, with those embeddings as their features. */
#include "train/temporal/classify.h"

#include "base/io.h"
#include "store/spool.h"
#include "train/node_objective.h"
#include "train/node_report.h"

#define OTHER_OPTIONS                                                                                                  \
    GNN_RELATIONAL_OPTIONS GNN_SAMPLING_OPTIONS GNN_TABLE_OPTIONS GNN_NODE_EMBEDDING_OPTIONS                           \
        " type model fanout heads activation self-loops normalize layer-norm "                                         \
        "residual input-dropout attention-dropout "                                                                    \
        "eval-fanout" GNN_TEMPORAL_OPTIONS GNN_LINK_OPTIONS
#define DEFAULT_RATE 1e-3
#define RARE_SHARE 0.1 /* of the training rows */
enum { DEFAULT_HIDDEN = 100, DEFAULT_BATCH = 1024 };

static gnn_status settle_options(gnn_trainer *t, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    t->settings.batch_size = gnn_settings_batch_size(o, t->devices.n, DEFAULT_BATCH);
    t->settings.learning_rate = gnn_real_or(o->lr, DEFAULT_RATE);
    t->settings.weight_decay = gnn_real_or(o->weight_decay, 0);
    if (o->task == GNN_TASK_LINK)
        return gnn_fail(err, GNN_EUSAGE, "--from classifies nodes; to go on learning links, use --resume or --init");
    if (o->sampler > GNN_SAMPLER_CPU) return gnn_fail(err, GNN_EUSAGE, "--sampler: temporal models sample on the CPU");
    return gnn_refuse_options(o, OTHER_OPTIONS, NULL, err);
}

static gnn_status open_workload(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    gnn_classify_work *w = t->work = gnn_calloc(1, sizeof *w);
    if (!w) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_data *d = &t->data;
    gnn_status rc = settle_options(t, err);
    if (!rc) rc = gnn_store_open(store_path, &d->store, err);
    if (!rc) rc = gnn_frozen_open(&w->encoder, t, err);
    if (!rc) rc = gnn_reader_open(d->store, t->settings.engine, NULL, &d->reader, err);
    if (!rc) rc = gnn_timeline_open(&w->timeline, d->store, d->reader, err);
    if (!rc) rc = gnn_label_rows_open(&w->rows, &w->timeline, d->reader, t->observer, err);
    if (rc) return rc;
    d->label_kind = GNN_LABELS_CLASSES, d->n_classes = w->rows.n_classes;
    w->classifier = (gnn_classifier){.n_inputs = w->encoder.width,
                                     .hidden = t->options->hidden ? (int32_t)t->options->hidden : DEFAULT_HIDDEN,
                                     .n_classes = d->n_classes};
    gnn_classifier_declare(&w->classifier, &t->ranks[0].params);
    return GNN_OK;
}

/* The share of a split's rows that the rarer of two classes has. */
static double rarer_share(const gnn_split *s)
{
    gnn_moments classes[2];
    gnn_split_moments(s, 2, classes);
    return fmin(classes[0].mean, classes[1].mean);
}

/* Of two classes one is usually a rare state, which accuracy and an even loss would both overlook. */
static gnn_status open_task(gnn_trainer *t, gnn_error *err)
{
    gnn_classify_work *w = t->work;
    gnn_train_options o = *t->options;
    const gnn_split *train = &t->data.splits[GNN_PART_TRAIN], *valid = &t->data.splits[GNN_PART_VALID];
    if (w->rows.n_classes == 2 && !o.metric) o.metric = !valid->n || rarer_share(valid) > 0 ? "auc" : "logloss";
    if (w->rows.n_classes == 2 && !o.class_weights && rarer_share(train) < RARE_SHARE) o.class_weights = "balanced";
    w->class_weights = o.class_weights;
    return gnn_node_open_task(t, &o, err);
}

static gnn_status embed_rows(gnn_trainer *t, gnn_error *err)
{
    gnn_classify_work *w = t->work;
    const char *folder = w->encoder.options.scratch;
    gnn_status rc = gnn_make_folders(folder, err);
    if (!rc && !w->plan.holds_embeddings && !gnn_spool_capacity(folder))
        gnn_note(t->observer, "scratch files in %s may take memory beyond --memory; give a --scratch on a local disk",
                 folder);
    if (!rc)
        rc = gnn_sheet_create(folder, w->rows.n, w->encoder.width, w->plan.holds_embeddings ? SIZE_MAX : 0,
                              &w->embeddings, err);
    return rc ? rc : gnn_frozen_embed(&w->encoder, &w->rows, w->plan.budget_bytes, w->embeddings, err);
}

static gnn_status prepare(gnn_trainer *t, gnn_error *err)
{
    const gnn_classify_work *w = t->work;
    gnn_status rc = gnn_classify_plan_make(t, err);
    if (!rc) rc = gnn_label_rows_split(&w->rows, t->data.splits, err);
    if (!rc) rc = open_task(t, err);
    if (!rc) rc = embed_rows(t, err);
    if (!rc) rc = gnn_trainer_place(t, err);
    if (!rc && !t->options->resumed) rc = gnn_tables_copy(&t->tables, t->options->from, w->encoder.tables, err);
    for (int r = 0; r < t->devices.n && !rc && !t->devices.backend->is_host; r++) {
        gnn_classify_rehearse(t, r, true);
        rc = gnn_tape_status(t->ranks[r].tape, err);
    }
    return rc ? rc : gnn_node_place_task(t, err);
}

static void close_workload(gnn_trainer *t)
{
    gnn_classify_work *w = t->work;
    if (!w) return;
    gnn_scorer_close(&t->scorer);
    gnn_task_close(&t->task);
    gnn_sheet_destroy(w->embeddings);
    gnn_frozen_close(&w->encoder);
    gnn_timeline_close(&w->timeline);
    gnn_free(w);
}

static gnn_status admit(gnn_trainer *t, gnn_step *step, gnn_error *err)
{
    (void)err;
    const gnn_classify_share *shares = step->batch;
    step->n_seeds = gnn_pass_seeds(&t->pass, step->index);
    for (int r = 0; r < t->devices.n && t->pass.training; r++)
        step->weight += gnn_task_weigh(&t->task, &shares[r].sample);
    return GNN_OK;
}

static gnn_status forward(gnn_trainer *t, int r, const gnn_step *step, gnn_var *result, gnn_error *err)
{
    const gnn_classify_work *w = t->work;
    const gnn_rank *rank = &t->ranks[r];
    const gnn_classify_share *share = (const gnn_classify_share *)step->batch + r;
    gnn_status rc = gnn_arena_send(&share->arena, rank->device, err);
    if (rc) return rc;
    gnn_rank_phase(rank, "forward");
    gnn_dropout dropout = gnn_dropout_make(gnn_pass_key(&t->pass, GNN_FOR_DROPOUT, step->index),
                                           t->pass.training ? gnn_real_or(t->options->dropout, 0) : 0);
    *result = gnn_classifier_forward(&w->classifier, rank->tape, share->embeddings, dropout, share->rows);
    if (t->pass.training)
        *result = gnn_task_loss(&t->task, rank->tape, *result, &(gnn_input){.labels = share->labels},
                                rank->class_weights.data, step->weight);
    return GNN_OK;
}

static gnn_status record(gnn_trainer *t, const gnn_step *step, bool *is_finite, gnn_error *err)
{
    (void)err;
    for (int r = 0; r < t->devices.n && !t->pass.training; r++) {
        const gnn_sample *sample = &((const gnn_classify_share *)step->batch)[r].sample;
        *is_finite &=
            gnn_scorer_add(&t->scorer, t->ranks[r].results[step->flight].data, sample->labels.data, sample->n_seeds);
    }
    return GNN_OK;
}

static void record_options(const gnn_trainer *t, gnn_train_options *o)
{
    const gnn_classify_work *w = t->work;
    o->task = GNN_TASK_NODE;
    o->hidden = w->classifier.hidden;
    o->dropout = (gnn_real){true, gnn_real_or(o->dropout, 0)};
    o->class_weights = w->class_weights;
}

static json_t *model_json(const gnn_trainer *t)
{
    const gnn_classify_work *w = t->work;
    const gnn_classifier *c = &w->classifier;
    return json_pack("{ss ss si si si sI}", "name", "classifier", "encoder", w->encoder.model, "features", c->n_inputs,
                     "hidden", c->hidden, "classes", c->n_classes, "parameters",
                     (json_int_t)gnn_params_count(&t->ranks[0].params));
}

static void describe_run(const gnn_trainer *t, json_t *about)
{
    const gnn_classify_work *w = t->work;
    gnn_json_put(about, "features", json_integer(w->encoder.width));
    gnn_json_put(about, "task", gnn_task_json(&t->task));
    gnn_json_put(about, GNN_DESTINATIONS_KEY, json_boolean(w->rows.type != w->timeline.src_type));
    gnn_json_put(about, GNN_ENCODER_KEY, json_incref(w->encoder.about));
}

static void describe_start(const gnn_trainer *t, json_t *event)
{
    const gnn_classify_work *w = t->work;
    gnn_json_put(event, "nodes", GNN_JSON_INTEGER(w->timeline.n_nodes));
    gnn_json_put(event, "edges", GNN_JSON_INTEGER(w->timeline.n_events));
    gnn_json_put(event, "train_labels", GNN_JSON_INTEGER(w->rows.n_of_part[GNN_PART_TRAIN]));
    gnn_json_put(event, "label_kind", json_string(gnn_label_kind_name(t->task.kind)));
    gnn_json_put(event, "plan", gnn_classify_plan_json(&w->plan));
}

const gnn_workload gnn_classifier_workload = {
    .open = open_workload,
    .prepare = prepare,
    .make_pipeline = gnn_classify_make_pipeline,
    .close = close_workload,
    .pass_over = gnn_node_pass_over,
    .begin = gnn_node_begin,
    .admit = admit,
    .forward = forward,
    .record = record,
    .conclude = gnn_node_conclude,
    .score_json = gnn_node_score_json,
    .record_options = record_options,
    .model_json = model_json,
    .describe_run = describe_run,
    .describe_start = describe_start,
    .describe_result = gnn_node_describe_result,
};
