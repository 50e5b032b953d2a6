/* The training loop: epochs, validation, early stopping, and the test of the best epoch's weights. */
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "train/report.h"
#include "train/run.h"

/* A run without --epochs or --max-steps. A small training set has few steps an epoch, so each limit is also in steps.
 */
enum { DEFAULT_EPOCHS = 20, DEFAULT_STEPS = 200, PATIENCE_EPOCHS = 5, PATIENCE_STEPS = 40 };

typedef struct limits {
    int64_t epochs, steps, patience;
} limits;

typedef struct loop {
    gnn_trainer *trainer;
    gnn_history history;
    gnn_buffer best, last; /* weights, on the host */
} loop;

static gnn_pass pass_over(const gnn_trainer *t, gnn_part part, int64_t epoch)
{
    return gnn_pass_over(&t->data, part, t->settings.seed, epoch, t->settings.batch_size);
}

static limits choose_limits(const gnn_trainer *t)
{
    const gnn_train_options *o = t->options;
    limits l = {INT64_MAX, INT64_MAX, INT64_MAX};
    if (!o->epochs && !o->max_steps) {
        int64_t n_batches = pass_over(t, GNN_PART_TRAIN, 0).n_batches;
        l.epochs = gnn_max(DEFAULT_EPOCHS, gnn_ceil_div(DEFAULT_STEPS, n_batches));
        l.patience = gnn_max(PATIENCE_EPOCHS, gnn_ceil_div(PATIENCE_STEPS, n_batches));
    }
    if (o->patience && !o->no_eval && t->data.splits[GNN_PART_VALID].n) l.epochs = INT64_MAX;
    if (o->epochs) l.epochs = o->epochs;
    if (o->max_steps) l.steps = o->max_steps;
    if (o->patience) l.patience = o->patience;
    return l;
}

static gnn_status evaluate(gnn_trainer *t, gnn_part part, gnn_pass_result *result, gnn_error *err)
{
    gnn_pass pass = pass_over(t, part, 0);
    if (t->options->no_eval) pass.n_batches = 0;
    return gnn_trainer_run(t, &pass, part == GNN_PART_TEST ? "testing" : "validating", result, err);
}

static gnn_status run_epoch(loop *l, int64_t max_steps, gnn_error *err)
{
    gnn_trainer *t = l->trainer;
    gnn_history *h = &l->history;
    gnn_pass pass = pass_over(t, GNN_PART_TRAIN, h->n_epochs);
    pass.n_batches = gnn_min(pass.n_batches, max_steps - t->n_steps);
    char stage[32];
    snprintf(stage, sizeof stage, "epoch %" PRId64, h->n_epochs + 1);
    gnn_pass_result training, valid;
    gnn_status rc = gnn_trainer_run(t, &pass, stage, &training, err);
    if (!rc) rc = evaluate(t, GNN_PART_VALID, &valid, err);
    if (rc) return rc;
    gnn_history_add(h, &training);
    gnn_report_epoch(t, h, &training, &valid);
    if (!valid.score.n || (h->best_epoch && gnn_score_merit(&valid.score) <= gnn_score_merit(&h->valid))) return GNN_OK;
    h->best_epoch = h->n_epochs;
    h->valid = valid.score;
    return gnn_trainer_get_weights(t, l->best.data, err);
}

static gnn_status run_epochs(loop *l, gnn_error *err)
{
    limits limit = choose_limits(l->trainer);
    gnn_history *h = &l->history;
    gnn_status rc = GNN_OK;
    while (!rc && !h->stopped_early && h->n_epochs < limit.epochs && l->trainer->n_steps < limit.steps) {
        rc = run_epoch(l, limit.steps, err);
        h->stopped_early = h->best_epoch && h->n_epochs - h->best_epoch >= limit.patience;
    }
    return rc;
}

/* Hashes the last step's weights, which no loss has vouched for. */
static gnn_status hash_weights(loop *l, gnn_error *err)
{
    const gnn_params *params = &l->trainer->ranks[0].params;
    gnn_status rc = gnn_trainer_get_weights(l->trainer, l->last.data, err);
    for (int64_t i = 0; i < params->n_floats && !rc; i++)
        if (!isfinite(((const float *)l->last.data)[i]))
            rc = gnn_fail(err, GNN_ENUMERIC, "the weights became NaN or infinite at step %" PRId64 "; try a lower --lr",
                          l->trainer->n_steps);
    l->history.weights_hash = XXH3_64bits(l->last.data, l->last.capacity);
    return rc;
}

static gnn_status test_and_save(loop *l, json_t *summary, gnn_error *err)
{
    gnn_trainer *t = l->trainer;
    const gnn_buffer *kept = l->history.best_epoch ? &l->best : &l->last;
    gnn_pass_result test;
    gnn_status rc = gnn_trainer_set_weights(t, kept->data, err);
    if (!rc) rc = evaluate(t, GNN_PART_TEST, &test, err);
    if (rc) return rc;
    l->history.test = test.score;
    rc = gnn_report_summary(t, &l->history, summary, err);
    return rc ? rc : gnn_run_save(t->options->out, &t->ranks[0].params, kept->data, summary, err);
}

gnn_status gnn_train(const char *store_path, const gnn_train_options *options, const gnn_observer *observer,
                     json_t *summary, gnn_error *err)
{
    if (!options->out) return gnn_fail(err, GNN_EUSAGE, "--out RUN is required: it names the folder for the results");
    loop l = {0};
    gnn_status rc = gnn_run_check(options->out, options->force, err);
    if (!rc) rc = gnn_trainer_open(store_path, options, observer, &l.trainer, err);
    if (!rc) rc = gnn_buffer_alloc(&l.best, (size_t)l.trainer->ranks[0].params.n_floats, sizeof(float), err);
    if (!rc) rc = gnn_buffer_alloc(&l.last, (size_t)l.trainer->ranks[0].params.n_floats, sizeof(float), err);

    if (!rc) gnn_report_start(l.trainer);
    if (!rc) rc = run_epochs(&l, err);
    if (!rc) rc = hash_weights(&l, err);
    if (!rc) rc = test_and_save(&l, summary, err);
    gnn_buffer_free(&l.best);
    gnn_buffer_free(&l.last);
    if (rc && rc != GNN_ESTOPPED) gnn_trainer_abandon(l.trainer, err);
    gnn_trainer_close(l.trainer);
    return rc;
}
