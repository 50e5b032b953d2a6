/* Learning to predict events. A step reads memory as the steps before left it, so with memory no two overlap, and the
 * host writes every device's events in their order. */
#include "train/temporal/work.h"

static gnn_status open_timeline(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    gnn_temporal_work *w = t->work;
    gnn_status rc = gnn_store_open(store_path, &t->data.store, err);
    if (!rc) rc = gnn_reader_open(t->data.store, t->settings.engine, t->observer, &t->data.reader, err);
    if (!rc) rc = gnn_timeline_open(&w->timeline, t->data.store, t->data.reader, err);
    if (!rc && !t->inference && w->timeline.bounds[0] == w->timeline.bounds[1])
        rc = gnn_fail(err, GNN_EINPUT, "%s: the store has no training events", store_path);
    return rc;
}

static gnn_status note_time(void *context, int64_t first, int64_t n, const gnn_node *src, const gnn_node *dst,
                            const int64_t *times, gnn_error *err)
{
    (void)first, (void)n, (void)src, (void)dst, (void)err;
    *(int64_t *)context = *times;
    return GNN_OK;
}

static gnn_status open_workload(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    gnn_temporal_work *w = t->work = gnn_calloc(1, sizeof *w);
    if (!w) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    const gnn_timeline *l = &w->timeline;
    const gnn_temporal_config *c = &w->config;
    gnn_status rc = open_timeline(t, store_path, err);
    int64_t training_end = l->first_time;
    if (!rc && l->bounds[1])
        rc = gnn_timeline_scan(l, t->data.reader, l->bounds[1] - 1, 1, note_time, &training_end, err);
    if (!rc) rc = gnn_temporal_configure(t->options, l, training_end, t->devices.n, &t->settings, &w->config, err);
    if (rc) return rc;
    if (!l->is_undirected && (c->n_layers || c->forwards_mail))
        gnn_note(t->observer,
                 "%s: a node's neighbours are only those whose events arrive at it; a store made with --undirected has "
                 "both ways",
                 store_path);
    if (t->options->gpu_cache.set)
        gnn_note(t->observer, "temporal models keep no rows on GPUs, so --gpu-cache is ignored");
    w->most = gnn_event_limits_of(c, l, t->settings.batch_size, t->devices.n);
    gnn_temporal_declare(&w->model, c, &t->ranks[0].params);
    t->traits = (gnn_traits){.metric = c->options.metric,
                             .lower_is_better = !strcmp(c->options.metric, "logloss"),
                             .has_validation = l->bounds[1]<l->bounds[2], .epochs_vary = c->options.temporal.chunks> 1,
                             .steps_depend = c->state_width > 0};
    return gnn_embeddings_declare_table(t, l->n_nodes, c->learned_width, err);
}

static gnn_status prepare(gnn_trainer *t, gnn_error *err)
{
    gnn_temporal_work *w = t->work;
    const gnn_temporal_config *c = &w->config;
    gnn_reader *reader = t->data.reader;
    w->protocol = (gnn_protocol){&w->timeline, &w->negatives, t->settings.seed, t->settings.batch_size, {0}};
    memcpy(w->protocol.n_negatives, c->n_negatives, sizeof c->n_negatives);
    bool destinations = !t->inference && c->options.negatives == GNN_DESTINATIONS;
    gnn_status rc = gnn_negatives_open(&w->negatives, &w->timeline, reader, destinations, t->observer, err);
    if (!rc) rc = gnn_temporal_plan_make(t, err);
    if (!rc) rc = gnn_trainer_place(t, err);
    for (int r = 0; r < t->devices.n && !rc && !t->devices.backend->is_host; r++) {
        gnn_temporal_rehearse(t, r, true);
        rc = gnn_tape_status(t->ranks[r].tape, err);
        if (!rc && c->learned_width)
            rc = gnn_table_stage_reserve(&t->table_stages[r], &t->tables, w->most.n_nodes, !t->inference, err);
    }
    if (!rc && !t->options->no_eval && !t->inference)
        rc = gnn_evaluation_create(&w->protocol, reader, t->observer, &w->evaluation, err);
    if (!rc) rc = gnn_timeline_place(&w->timeline, reader, w->plan.use, w->plan.cached, t->observer, err);
    if (rc || !c->state_width) return rc;
    rc = gnn_ledger_open(&w->plan.ledger, &t->ledger, err);
    w->state = (gnn_state){.config = c, .most = &w->most, .timeline = &w->timeline, .ledger = t->ledger};
    return rc ? rc : gnn_state_open(&w->state, err);
}

static void close_workload(gnn_trainer *t)
{
    gnn_temporal_work *w = t->work;
    if (!w) return;
    for (int r = 0; r < t->devices.n; r++)
        t->devices.backend->release(t->devices.list[r], GNN_PINNED_MEMORY, &w->updated[r]);
    json_decref(w->score);
    gnn_evaluation_destroy(w->evaluation);
    gnn_state_close(&w->state);
    gnn_negatives_close(&w->negatives);
    gnn_timeline_close(&w->timeline);
    gnn_free(w);
}

static gnn_pass pass_of(const gnn_trainer *t, gnn_part part, int64_t epoch)
{
    return (gnn_pass){.part = part,
                      .training = part == GNN_PART_TRAIN,
                      .seed = t->settings.seed,
                      .epoch = epoch,
                      .batch_size = t->settings.batch_size};
}

/* How many events the steps so far have left in memory. */
static int64_t count_seen(const gnn_trainer *t)
{
    const gnn_temporal_work *w = t->work;
    if (!t->n_steps) return 0;
    gnn_epoch epoch = gnn_trainer_epoch(t, t->n_steps - 1);
    gnn_pass pass = pass_of(t, GNN_PART_TRAIN, epoch.number);
    gnn_itinerary it = gnn_itinerary_make(&w->config, &w->timeline, &pass, 0);
    gnn_leg last = gnn_itinerary_leg(&it, t->n_steps - 1 - epoch.first_step);
    return last.first + last.n_written;
}

static gnn_itinerary itinerary_of(const gnn_trainer *t, const gnn_pass *pass)
{
    const gnn_temporal_work *w = t->work;
    return gnn_itinerary_make(&w->config, &w->timeline, pass, pass->part == GNN_PART_VALID ? count_seen(t) : 0);
}

static gnn_pass pass_over(const gnn_trainer *t, gnn_part part, int64_t epoch)
{
    gnn_pass pass = pass_of(t, part, epoch);
    gnn_itinerary it = itinerary_of(t, &pass);
    pass.n_batches = gnn_itinerary_length(&it);
    return pass;
}

static gnn_status begin(gnn_trainer *t, gnn_error *err)
{
    (void)err;
    gnn_temporal_work *w = t->work;
    const gnn_pass *pass = &t->pass;
    if (w->answering) {
        w->subject =
            (gnn_subject){.questions = w->answering->questions, .wants_embeddings = w->answering->wants_embeddings};
        return GNN_OK;
    }
    if (!pass->n_batches) return GNN_OK;
    w->itinerary = itinerary_of(t, pass);
    w->subject = (gnn_subject){.negatives = &w->negatives, .n_negatives = w->itinerary.n_negatives};
    if (t->ledger && !w->itinerary.first && !pass->n_skipped) gnn_ledger_clear(t->ledger);
    if (!pass->training) gnn_evaluation_start(w->evaluation, (int)pass->part);
    return GNN_OK;
}

static gnn_status admit(gnn_trainer *t, gnn_step *step, gnn_error *err)
{
    gnn_event_batch *batch = step->batch;
    step->lookup = batch->looks_up ? &batch->lookup : NULL;
    step->weight = step->n_seeds = batch->leg.n_scored;
    return t->ledger ? gnn_state_settle(&((gnn_temporal_work *)t->work)->state, batch, err) : GNN_OK;
}

/* A replay is the start of a whole step, and so reuses its buffers in the same order. */
gnn_var gnn_temporal_forward(const gnn_temporal_step *s, bool wants_embeddings, double n_events, gnn_var *ends)
{
    const gnn_event_input *in = s->input;
    gnn_var state = s->model->config->state_width ? gnn_temporal_update(s) : (gnn_var){0};
    if (state.id) *ends = gnn_pick(s->tape, &in->end_picks, state);
    if (!s->dropout_key && !in->src_picks.n_dst) return (gnn_var){0};
    gnn_var embeddings = gnn_temporal_embed(s, state);
    if (wants_embeddings) return gnn_pick(s->tape, &in->src_picks, embeddings);
    gnn_var logits = gnn_temporal_score(s, embeddings);
    return s->dropout_key ? gnn_binary_cross_entropy(s->tape, logits, in->targets, NULL, (float)(1 / n_events))
                          : logits;
}

static gnn_status forward(gnn_trainer *t, int r, const gnn_step *step, gnn_var *result, gnn_error *err)
{
    gnn_temporal_work *w = t->work;
    const gnn_rank *rank = &t->ranks[r];
    const gnn_event_share *share = &((const gnn_event_batch *)step->batch)->shares[r];
    if (t->ledger) gnn_state_read(&w->state, share);
    gnn_status rc = gnn_arena_send(&share->arena, rank->device, err);
    if (rc) return rc;
    gnn_rank_phase(rank, "forward");
    gnn_key key = gnn_pass_key(&t->pass, GNN_FOR_DROPOUT, step->index);
    gnn_temporal_step s = {&w->model,  rank->tape,         &share->input, t->pass.training ? &key : NULL,
                           &t->tables, &t->table_stages[r]};
    gnn_var ends = {0};
    *result = gnn_temporal_forward(&s, w->subject.wants_embeddings, step->weight, &ends);
    return ends.id ? gnn_rank_download(rank, ends, &w->updated[r], err) : GNN_OK;
}

static gnn_status take_outputs(gnn_trainer *t, const gnn_step *step, bool *is_finite, gnn_error *err)
{
    const gnn_temporal_work *w = t->work;
    const gnn_event_batch *batch = step->batch;
    int64_t width = w->subject.wants_embeddings ? w->config.width : w->subject.n_negatives + 1, first = 0;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; first += batch->shares[r++].n_scored) {
        const float *outputs = t->ranks[r].results[step->flight].data;
        int64_t n = batch->shares[r].n_scored;
        for (int64_t i = 0; i < n * width; i++) *is_finite &= isfinite(outputs[i]) != 0;
        if (!*is_finite || !n) continue;
        if (w->answering)
            rc = w->answering->sink(w->answering->context, batch->leg.first_scored + first, n, outputs, err);
        else
            for (int64_t i = 0; i < n; i++)
                gnn_evaluation_add(w->evaluation, batch->src[first + i], batch->dst[first + i], outputs + i * width);
    }
    return rc;
}

static gnn_status record(gnn_trainer *t, const gnn_step *step, bool *is_finite, gnn_error *err)
{
    gnn_temporal_work *w = t->work;
    gnn_event_batch *batch = step->batch;
    const float *updated[GNN_MAX_DEVICES];
    for (int r = 0; r < t->devices.n; r++) updated[r] = w->updated[r].data;
    gnn_status rc = t->pass.training ? GNN_OK : take_outputs(t, step, is_finite, err);
    if (!rc && batch->leg.n_written) rc = gnn_state_write(&w->state, batch, updated, err);
    gnn_temporal_unpin(t->ledger, batch);
    return rc;
}

static gnn_status conclude(gnn_trainer *t, gnn_pass_result *result, gnn_error *err)
{
    gnn_temporal_work *w = t->work;
    if (w->answering || !result->n_seeds) return GNN_OK;
    json_decref(w->score);
    w->score = NULL;
    return gnn_evaluation_finish(w->evaluation, &w->score, err);
}

static json_t *score_json(const gnn_trainer *t, const gnn_pass_result *result)
{
    (void)result;
    return json_incref(((const gnn_temporal_work *)t->work)->score);
}

static void record_options(const gnn_trainer *t, gnn_train_options *options)
{
    gnn_temporal_record(gnn_temporal_config_of(t), options);
}

const gnn_workload gnn_temporal_workload = {
    .open = open_workload,
    .prepare = prepare,
    .make_pipeline = gnn_temporal_make_pipeline,
    .close = close_workload,
    .pass_over = pass_over,
    .begin = begin,
    .admit = admit,
    .forward = forward,
    .record = record,
    .conclude = conclude,
    .score_json = score_json,
    .record_options = record_options,
    .model_json = gnn_temporal_model_json,
    .describe_run = gnn_temporal_describe_run,
    .describe_start = gnn_temporal_describe_start,
    .describe_result = gnn_temporal_describe_result,
};
