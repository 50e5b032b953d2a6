/* Runs a pass. The calling thread takes each batch from the pipeline and has the ranks queue it, in step with each
 * other. They then wait only for an earlier step, whose results the caller combines in rank order. */
#include <inttypes.h>

#include "base/budget.h"
#include "train/machines.h"
#include "train/report.h"

typedef struct stepping {
    gnn_trainer *trainer;
    const gnn_pass *pass;
    gnn_pass_result *result;
    int depth;
    gnn_step steps[GNN_MAX_IN_FLIGHT]; /* step i is at i % depth, as are its stages, results and fence */
    int64_t n_queued, n_finished, end;
    bool stopped;          /* by the observer */
    bool queues, finishes; /* what this round does */
} stepping;

/* The later layers' gradients are summed over ranks while the first layer's, which take longest, are computed. */
static gnn_status backward(gnn_trainer *t, int r, gnn_var loss, gnn_error *err)
{
    gnn_rank *rank = &t->ranks[r];
    int64_t bounds[] = {rank->params.n_floats, t->traits.n_late_floats, 0};
    gnn_status rc = GNN_OK;
    for (int k = 1; k < 3 && !rc; k++) {
        gnn_tape_backward_to(rank->tape, loss, bounds[k]);
        rc = gnn_tape_status(rank->tape, err);
        if (!rc && t->collective && bounds[k] < bounds[k - 1])
            rc = gnn_collective_sum(t->collective, r, rank->params.grads + bounds[k], bounds[k - 1] - bounds[k], err);
    }
    return rc || !t->collective ? rc : gnn_collective_join(t->collective, r, err);
}

gnn_status gnn_rank_download(const gnn_rank *rank, gnn_var tensor, gnn_buffer *pinned, gnn_error *err)
{
    gnn_device *d = rank->device;
    const gnn_tensor *value = gnn_tape_value(rank->tape, tensor);
    size_t bytes = (size_t)value->n_rows * (size_t)value->width * sizeof(float);
    gnn_status rc = gnn_device_reserve(d, GNN_PINNED_MEMORY, pinned, bytes, err);
    return rc ? rc : d->backend->download(d, GNN_COMPUTE_STREAM, pinned->data, value->data, bytes, err);
}

static gnn_status queue_step(const stepping *s, int r, gnn_error *err)
{
    gnn_trainer *t = s->trainer;
    gnn_rank *rank = &t->ranks[r];
    const gnn_step *step = &s->steps[s->n_queued % s->depth];
    gnn_var result = {0};
    gnn_tape_reset(rank->tape);
    gnn_status rc = step->lookup ? gnn_table_stage_upload(&t->table_stages[r], &t->tables, err) : GNN_OK;
    if (!rc) rc = t->workload->forward(t, r, step, &result, err);
    if (!rc) rc = gnn_tape_status(rank->tape, err);
    if (!rc && s->pass->training) {
        gnn_rank_phase(rank, "backward");
        rc = backward(t, r, result, err);
        if (!rc && step->lookup) rc = gnn_table_stage_download(&t->table_stages[r], &t->tables, err);
        if (!rc && t->options->clip.set) rc = gnn_params_clip(&rank->params, t->options->clip.value, err);
        if (!rc) rc = gnn_params_update(&rank->params, t->learning_rate, t->settings.weight_decay, err);
    }
    if (!rc) rc = gnn_rank_download(rank, result, &rank->results[step->flight], err);
    const gnn_tensor *value = rc ? NULL : gnn_tape_value(rank->tape, result);
    if (value) rank->result_bytes[step->flight] = (size_t)value->n_rows * (size_t)value->width * sizeof(float);
    return rc ? rc
              : rank->device->backend->mark(rank->device, GNN_COMPUTE_STREAM, GNN_FENCE_RESULT + step->flight, err);
}

static gnn_status play_round(void *context, int r, gnn_error *err)
{
    const stepping *s = context;
    const gnn_rank *rank = &s->trainer->ranks[r];
    const gnn_backend *be = rank->device->backend;
    be->annotate("feed");
    gnn_status rc = s->queues ? queue_step(s, r, err) : GNN_OK;
    gnn_rank_phase(rank, "wait");
    if (!rc && s->finishes) rc = be->wait(rank->device, GNN_FENCE_RESULT + (int)(s->n_finished % s->depth), err);
    be->annotate(NULL);
    return rc;
}

static void raise_alarm(void *context, const gnn_error *cause)
{
    gnn_trainer_abandon(((stepping *)context)->trainer, cause);
}

static gnn_table_step table_step(gnn_trainer *t, const gnn_step *step)
{
    return (gnn_table_step){&t->tables, step->lookup, t->table_stages, t->devices.n, t->settings.n_threads};
}

/* The tables' rate follows the schedule of the other weights'. */
static gnn_status finish_tables(gnn_trainer *t, const gnn_step *step, bool *is_finite, gnn_error *err)
{
    double cut = t->settings.learning_rate > 0 ? t->learning_rate / t->settings.learning_rate : 1;
    gnn_table_step job = table_step(t, step);
    gnn_status rc = GNN_OK;
    if (t->pass.training)
        rc = gnn_tables_update(&job, cut * t->tables.spec.learning_rate, t->n_steps + 1, is_finite, err);
    gnn_lookup_unpin(step->lookup, &t->tables);
    return rc;
}

static gnn_status record_step(stepping *s, gnn_error *err)
{
    gnn_trainer *t = s->trainer;
    gnn_pass_result *r = s->result;
    const gnn_step *step = &s->steps[s->n_finished++ % s->depth];
    r->n_seeds += step->n_seeds;
    r->n_gpu_steps += t->devices.backend->is_host ? 0 : t->devices.n;
    r->last_loss = 0;
    gnn_status rc = gnn_machines_share_step(t, step, err);
    if (rc) return rc;
    for (int k = 0; k < gnn_devices_ranks(&t->devices) && s->pass->training; k++)
        r->last_loss += *(const float *)gnn_trainer_result(t, gnn_devices_seat(&t->devices, k), step->flight);
    bool is_finite = true;
    rc = t->workload->record(t, step, &is_finite, err);
    if (!rc && step->lookup) rc = finish_tables(t, step, &is_finite, err);
    r->loss_sum += r->last_loss * step->n_seeds;
    t->n_steps += s->pass->training;
    gnn_pipeline_release(t->pipeline);
    if (!is_finite || !isfinite(r->last_loss))
        return gnn_fail(err, GNN_ENUMERIC,
                        "the loss became NaN or infinite at step %" PRId64
                        "; try a lower --lr than %g, %sor --normalize if the features are large",
                        t->n_steps, t->learning_rate, t->tables.width ? "a lower --embedding-lr, " : "");
    return !rc && s->pass->training ? gnn_report_step(t, r->last_loss, err) : rc;
}

static gnn_status run_round(stepping *s, gnn_error *err)
{
    gnn_trainer *t = s->trainer;
    gnn_step *step = &s->steps[s->n_queued % s->depth];
    *step = (gnn_step){.index = s->n_queued, .flight = (int)(step - s->steps)};
    gnn_status rc = s->n_queued < s->end ? gnn_pipeline_next(t->pipeline, &step->batch, err) : GNN_OK;
    bool stops = rc == GNN_ESTOPPED;
    if (!rc || stops) rc = gnn_world_any(t->devices.world, &stops, err);
    if (stops) s->stopped = true, s->end = s->n_queued;
    s->queues = s->n_queued < s->end;
    s->finishes = s->queues ? s->n_queued + 1 - s->n_finished == s->depth : s->n_finished < s->n_queued;
    if (!rc && s->queues) rc = t->workload->admit(t, step, err);
    gnn_table_step job = table_step(t, step);
    if (!rc && step->lookup) rc = gnn_tables_gather(&job, s->pass->training, err);
    if (!rc) rc = gnn_team_run(t->team, play_round, raise_alarm, s, err);
    s->n_queued += s->queues;
    return rc || !s->finishes ? rc : record_step(s, err);
}

/* Adds what the ranks have done since the last call. */
static void take_counts(gnn_trainer *t, gnn_pass_result *result)
{
    for (gnn_rank *rank = t->ranks; rank < t->ranks + t->devices.n; rank++) {
        result->n_peer_rows += rank->feed.n_peer_rows;
        result->n_peer_bytes += rank->feed.n_peer_bytes;
        rank->feed.n_peer_rows = rank->feed.n_peer_bytes = 0;
        for (gnn_count k = 0; k < GNN_N_COUNTS; k++) {
            int64_t n_new = gnn_device_count(rank->device, k) - rank->counted[k];
            result->device_counts[k] += n_new;
            rank->counted[k] += n_new;
        }
    }
}

/* An evaluation gets the ledger as training left it, and training gets that back. */
static gnn_status hand_over_ledger(gnn_trainer *t, gnn_error *err)
{
    if (!t->ledger || t->inference || !t->pass.n_batches) return GNN_OK;
    if (t->ledger_is_lent) gnn_ledger_revert(t->ledger);
    gnn_status rc = t->pass.training ? GNN_OK : gnn_trainer_seal(t, err);
    t->ledger_is_lent = !rc && !t->pass.training;
    return rc;
}

gnn_status gnn_trainer_start(gnn_trainer *t, const gnn_pass *pass, const char *stage, gnn_error *err)
{
    t->pass = *pass;
    t->n_batches_done = 0;
    take_counts(t, &(gnn_pass_result){0});
    gnn_status rc = hand_over_ledger(t, err);
    if (!rc) rc = t->workload->begin(t, err);
    if (rc) return rc;
    gnn_pipeline_watch(t->pipeline, t->observer, stage);
    gnn_pipeline_start(t->pipeline, pass);
    return GNN_OK;
}

gnn_status gnn_trainer_continue(gnn_trainer *t, double until, gnn_pass_result *result, gnn_error *err)
{
    *result = (gnn_pass_result){0};
    double started = gnn_seconds();
    stepping s = {.trainer = t,
                  .pass = &t->pass,
                  .result = result,
                  .depth = gnn_trainer_depth(t),
                  .n_queued = t->n_batches_done,
                  .n_finished = t->n_batches_done,
                  .end = t->pass.n_batches};
    gnn_status rc = GNN_OK;
    while (s.n_finished < s.end && !rc) {
        rc = run_round(&s, err);
        bool is_late = gnn_seconds() > until;
        if (!rc && t->pass.training) rc = gnn_world_any(t->devices.world, &is_late, err);
        if (is_late) s.end = s.n_queued;
    }
    t->n_batches_done = s.n_finished;
    take_counts(t, result);
    if (!rc && !t->pass.training && s.n_finished == t->pass.n_batches) rc = t->workload->conclude(t, result, err);
    result->seconds = gnn_seconds() - started;
    result->counts = gnn_pipeline_take_counts(t->pipeline);
    return rc || !s.stopped ? rc : gnn_fail(err, GNN_ESTOPPED, "interrupted");
}
