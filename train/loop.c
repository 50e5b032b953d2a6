/* The training loop: stretches of steps, with reviews and checkpoints between them, and a test of the best weights.
 *
 * What comes next always follows from the history alone, so a resumed run needs no path of its own. */
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/budget.h"
#include "train/checkpoint.h"
#include "train/machines.h"
#include "train/page.h"
#include "train/recall.h"
#include "train/report.h"
#include "train/schedule.h"

#define CHECKPOINT_SECONDS 300
#define PAGE_SECONDS 30
#define PAGE_SHARE 0.02 /* of the time, at most: a page reads all the metrics */

typedef struct loop {
    gnn_train_options options;
    gnn_weights_file resumed; /* whose texts the options may borrow */
    gnn_run run;
    gnn_trainer *trainer;
    gnn_schedule schedule;
    gnn_history history;
    gnn_snapshot snapshot;
    json_t *about;
    char stage[32];
    int64_t saved_step;
    double started_at, saved_at, page_due;
} loop;

static gnn_status evaluate(gnn_trainer *t, gnn_part part, gnn_pass_result *result, gnn_error *err)
{
    gnn_pass pass = t->workload->pass_over(t, part, 0);
    if (t->options->no_eval) pass.n_batches = 0;
    return gnn_trainer_run(t, &pass, part == GNN_PART_TEST ? "testing" : "validating", result, err);
}

static gnn_status save_page(loop *l, gnn_error *err)
{
    if (!gnn_trainer_leads(l->trainer)) return GNN_OK;
    double began = gnn_seconds();
    json_t *so_far = json_object();
    gnn_status rc = gnn_report_summary(l->trainer, &l->history, &(gnn_outcome){0}, so_far, err);
    if (!rc) rc = gnn_page_save(l->run.folder, l->about, so_far, err);
    json_decref(so_far);
    l->page_due = began + fmax(PAGE_SECONDS, (gnn_seconds() - began) / PAGE_SHARE);
    return rc;
}

static gnn_status save(loop *l, gnn_error *err)
{
    gnn_status rc = gnn_checkpoint_save(&l->snapshot, l->trainer, &l->history, l->about, err);
    l->saved_step = l->history.n_steps;
    l->saved_at = gnn_seconds();
    return rc || l->saved_at < l->page_due ? rc : save_page(l, err);
}

/* Validates, ends an epoch, or both. The review that closes a run off its schedule is not saved, so that a run taken
 * further goes on exactly as if it had never stopped. */
static gnn_status review(loop *l, bool closing, gnn_error *err)
{
    gnn_trainer *t = l->trainer;
    gnn_history *h = &l->history;
    const gnn_schedule *s = &l->schedule;
    bool ends_epoch = closing ? h->epoch.n_seeds > 0 : gnn_schedule_ends_epoch(s, h->n_steps);
    bool validates = closing ? s->validates && h->validated_at < h->n_steps : gnn_schedule_validates(s, h->n_steps);
    gnn_pass_result valid = {0};
    gnn_status rc = validates ? evaluate(t, GNN_PART_VALID, &valid, err) : GNN_OK;
    if (!rc && closing && l->saved_step < h->n_steps) rc = save(l, err);
    if (rc || (!ends_epoch && !validates)) return rc;
    json_t *event = gnn_report_review(t, h, ends_epoch, &valid);
    if (t->run) rc = gnn_run_log(t->run, event, err);
    if (!rc && validates && gnn_schedule_judge(s, h, json_object_get(event, "valid"))) {
        rc = gnn_trainer_get_weights(t, l->snapshot.best, err);
        if (!rc && t->run) rc = gnn_tables_seal(&t->tables, true, err);
    }
    h->reviewed_at = h->n_steps;
    if (ends_epoch) h->epoch = (gnn_pass_result){0};
    if (!rc && !closing) rc = save(l, err);
    if (rc) json_decref(event);
    else gnn_event(t->observer, event);
    return rc;
}

static double deadline(const loop *l)
{
    return l->started_at + gnn_real_or(l->options.time_limit, INFINITY);
}

/* By the clock of any process. */
static gnn_status check_time(const loop *l, bool *is_up, gnn_error *err)
{
    *is_up = gnn_seconds() > deadline(l);
    return gnn_world_any(l->options.world, is_up, err);
}

/* Trains until the next review is due, or the time is up. */
static gnn_status advance(loop *l, gnn_error *err)
{
    gnn_trainer *t = l->trainer;
    gnn_epoch epoch = gnn_trainer_epoch(t, t->n_steps);
    int64_t pause = gnn_schedule_next_pause(&l->schedule, t->n_steps);
    gnn_pass pass = t->workload->pass_over(t, GNN_PART_TRAIN, epoch.number);
    pass.n_skipped = t->n_steps - epoch.first_step;
    pass.n_batches = pause - t->n_steps;
    t->learning_rate = gnn_schedule_learning_rate(&l->schedule, &l->history);
    snprintf(l->stage, sizeof l->stage, "epoch %" PRId64, epoch.number + 1);
    gnn_status rc = gnn_trainer_start(t, &pass, l->stage, err);
    while (!rc) {
        double save_at = l->saved_at + gnn_real_or(l->options.checkpoint_every, CHECKPOINT_SECONDS);
        gnn_pass_result stretch;
        rc = gnn_trainer_continue(t, fmin(save_at, deadline(l)), &stretch, err);
        gnn_history_add(&l->history, &stretch);
        l->history.n_steps = t->n_steps;
        if (rc || t->n_steps == pause) return rc;
        bool is_up;
        rc = check_time(l, &is_up, err);
        if (!rc && is_up) return gnn_trainer_cut_short(t, err);
        if (!rc) rc = save(l, err);
    }
    return rc;
}

static gnn_status train(loop *l, gnn_outcome *outcome, gnn_error *err)
{
    gnn_history *h = &l->history;
    for (;;) {
        gnn_status rc = h->reviewed_at < h->n_steps ? review(l, false, err) : GNN_OK;
        outcome->ended_by = gnn_schedule_end(&l->schedule, h);
        bool is_up = false;
        if (!rc) rc = check_time(l, &is_up, err);
        if (!outcome->ended_by && h->n_steps && is_up) outcome->ended_by = "time-limit";
        if (!rc && !outcome->ended_by) rc = advance(l, err);
        if (rc || outcome->ended_by) return rc;
    }
}

static gnn_status finish(loop *l, gnn_outcome *outcome, json_t *summary, gnn_error *err)
{
    gnn_trainer *t = l->trainer;
    gnn_snapshot *s = &l->snapshot;
    gnn_status rc = review(l, true, err);
    if (rc) return rc;
    outcome->weights_hash = XXH3_64bits(s->last, (size_t)t->ranks[0].params.n_floats * sizeof(float));
    gnn_buffer weights = {0};
    if (t->run) rc = gnn_tables_hash(&t->tables, &outcome->weights_hash, err);
    if (!rc) rc = gnn_trainer_set_weights(t, gnn_snapshot_kept(s, &l->history), err);
    if (!rc && t->run) rc = gnn_tables_restore(&t->tables, gnn_tables_kept(&t->tables), t->tables.best, err);
    if (!rc && l->history.best_step && l->history.best_step < l->history.n_steps) rc = gnn_machines_send_tables(t, err);
    if (!rc) rc = evaluate(t, GNN_PART_TEST, &outcome->test, err);
    if (!rc) rc = gnn_report_summary(t, &l->history, outcome, summary, err);
    if (!t->run) return rc;
    if (!rc) rc = gnn_snapshot_export(s, t, &l->history, l->about, &weights, err);
    if (!rc) rc = gnn_run_save_result(&l->run, &weights, summary, err);
    gnn_buffer_free(&weights);
    return rc ? rc : gnn_page_save(l->run.folder, l->about, summary, err);
}

static gnn_status leave(loop *l, gnn_error *err)
{
    gnn_status rc = l->saved_step < l->history.n_steps ? save(l, err) : GNN_OK;
    if (!rc && l->history.n_steps) rc = save_page(l, err);
    return rc ? rc
              : gnn_fail(err, GNN_ESTOPPED, "interrupted after step %" PRId64 "; add --resume to go on from there",
                         l->history.n_steps);
}

/* Nothing in the folder changes until this has succeeded. */
static gnn_status prepare(loop *l, const char *store_path, const gnn_observer *observer, gnn_error *err)
{
    gnn_train_options *o = &l->options;
    bool leads = !gnn_world_index(o->world);
    gnn_status rc = leads ? gnn_run_open(&l->run, o->out, o->resume, o->force, &l->resumed, err) : GNN_OK;
    if (!leads && !(l->resumed.path = gnn_format("%s", o->out))) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!rc) rc = gnn_machines_send_json(o->world, &l->resumed.about, err);
    o->resumed = l->resumed.about ? &l->resumed : NULL;
    if (!rc && l->resumed.about) rc = gnn_recall_options(&l->resumed, o, err);
    if (!rc && l->resumed.about) rc = gnn_recall_check_store(&l->resumed, store_path, err);
    if (!rc) rc = gnn_trainer_open(store_path, o, observer, &l->trainer, err);
    if (!rc) rc = gnn_schedule_make(&l->schedule, l->trainer, o, err);
    if (!rc) rc = gnn_snapshot_create(&l->snapshot, l->trainer, err);
    if (rc) return rc;
    gnn_settings_record_common(&l->trainer->settings, o);
    l->trainer->workload->record_options(l->trainer, o);
    gnn_settings_record_tables(&l->trainer->tables, o);
    l->about = gnn_about_make(l->trainer, o);
    if (!l->about) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    bool has_state = l->resumed.about || o->init;
    if (l->resumed.about) rc = gnn_checkpoint_restore(&l->resumed, &l->snapshot, l->trainer, &l->history, err);
    else if (o->init) rc = gnn_checkpoint_init(o->init, &l->snapshot, l->trainer, l->about, err);
    if (!rc && has_state) rc = gnn_machines_send_tables(l->trainer, err);
    gnn_buffer_free(&l->resumed.bytes);
    return rc;
}

static gnn_status carry_out(loop *l, json_t *summary, gnn_error *err)
{
    l->trainer->run = gnn_trainer_leads(l->trainer) ? &l->run : NULL;
    l->trainer->learning_rate = gnn_schedule_learning_rate(&l->schedule, &l->history);
    l->saved_step = l->history.n_steps;
    l->saved_at = gnn_seconds();
    l->page_due = l->saved_at + PAGE_SECONDS;
    gnn_outcome outcome = {0};
    gnn_status rc = l->trainer->run ? gnn_run_begin(&l->run, l->history.metrics_bytes, l->about, err) : GNN_OK;
    if (!rc) rc = gnn_report_start(l->trainer, err);
    if (!rc) rc = train(l, &outcome, err);
    if (!rc) rc = finish(l, &outcome, summary, err);
    return rc == GNN_ESTOPPED ? leave(l, err) : rc;
}

gnn_status gnn_train(const char *store_path, const gnn_train_options *options, const gnn_observer *observer,
                     json_t *summary, gnn_error *err)
{
    if (!options->out) return gnn_fail(err, GNN_EUSAGE, "--out RUN is required: it names the folder for the results");
    loop l = {.options = *options, .run = {.lock_fd = -1, .metrics_fd = -1}, .started_at = gnn_seconds()};
    gnn_status own = prepare(&l, store_path, observer, err), rc = gnn_world_agree(options->world, own, err);
    if (!own && !rc) rc = carry_out(&l, summary, err);
    if (rc && rc != GNN_ESTOPPED) gnn_trainer_abandon(l.trainer, err);
    /* An interruption is agreed already, so a checkpoint that then failed is the news. */
    gnn_status shared = gnn_world_agree(options->world, rc == GNN_ESTOPPED ? GNN_OK : rc, err);
    if (shared) rc = shared;
    gnn_trainer_close(l.trainer);
    gnn_snapshot_destroy(&l.snapshot);
    gnn_run_close(&l.run);
    json_decref(l.about);
    json_decref(l.history.best_score);
    gnn_weights_close(&l.resumed);
    return rc;
}
