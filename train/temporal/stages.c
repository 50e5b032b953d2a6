/* The pipeline of events: one stage samples, and the next reads features and pins the memory and learned rows that a
 * step will use. */
#include "train/temporal/work.h"

typedef struct ring {
    gnn_trainer *trainer;
    const gnn_temporal_work *work;
    gnn_event_batch *slots;
    gnn_builder **builders;
} ring;

void gnn_temporal_unpin(gnn_ledger *ledger, gnn_event_batch *batch)
{
    if (batch->is_pinned) gnn_ledger_unpin(ledger, batch->pins, batch->n_pins);
    batch->is_pinned = false;
}

static void *slot_of(void *context, int64_t index)
{
    const ring *r = context;
    return &r->slots[index % r->work->plan.n_slots];
}

static gnn_status look_up(const ring *r, gnn_event_batch *batch, gnn_error *err)
{
    const gnn_event_limits *most = &r->work->most;
    gnn_status rc = gnn_lookup_begin(&batch->lookup, most->n_shares * most->n_nodes, err);
    if (rc) return rc;
    for (int k = 0; k < most->n_shares; k++)
        for (int32_t i = 0; i < batch->shares[k].n_nodes; i++)
            gnn_lookup_add(&batch->lookup, k, batch->shares[k].nodes[i]);
    return gnn_lookup_pin(&batch->lookup, &r->trainer->tables, err);
}

static gnn_status fetch(const ring *r, gnn_stage_job *job, gnn_event_batch *batch, gnn_error *err)
{
    const gnn_temporal_work *w = r->work;
    int64_t n_rows = 0, n_misses = 0;
    gnn_status rc = GNN_OK;
    for (const gnn_event_share *s = batch->shares; s < batch->shares + w->most.n_shares && !rc; s++) {
        int32_t n_nodes = w->config.n_node_features ? s->n_nodes : 0;
        if (s->n_events)
            rc = gnn_timeline_event_features(&w->timeline, job->reader, s->events, s->n_events, s->event_features,
                                             &n_misses, err);
        if (!rc && n_nodes)
            rc = gnn_timeline_node_features(&w->timeline, job->reader, s->nodes, n_nodes, s->node_features, &n_misses,
                                            err);
        n_rows += s->n_events + n_nodes;
    }
    job->counts = (gnn_pipeline_counts){.n_rows = n_rows, .n_host_rows = n_rows - n_misses};
    batch->looks_up = w->config.learned_width && (job->pass->training || batch->leg.n_scored);
    if (!rc && batch->looks_up) rc = look_up(r, batch, err);
    if (rc || !batch->n_pins) return rc;
    rc = gnn_ledger_pin(r->trainer->ledger, batch->pinned_nodes, batch->n_pins, batch->pins, err);
    batch->is_pinned = !rc;
    return rc;
}

static gnn_status run_stage(void *context, gnn_stage_job *job, gnn_error *err)
{
    const ring *r = context;
    const gnn_temporal_work *w = r->work;
    gnn_event_batch *batch = slot_of(context, job->first);
    if (job->stage == GNN_FETCH) return fetch(r, job, batch, err);
    batch->leg = w->legs ? w->legs[job->first] : gnn_itinerary_leg(&w->itinerary, job->pass->n_skipped + job->first);
    return gnn_builder_build(r->builders[job->sampler], job->pass, job->first, &w->subject, batch, err);
}

static gnn_status equip(void *context, int sampler, gnn_reader *reader, gnn_error *err)
{
    const ring *r = context;
    return gnn_builder_create(&r->work->config, &r->work->most, &r->work->timeline, reader, &r->builders[sampler], err);
}

static void destroy_ring(void *context)
{
    ring *r = context;
    const gnn_devices *ds = &r->trainer->devices;
    for (int i = 0; r->builders && i < r->work->plan.n_samplers; i++) gnn_builder_destroy(r->builders[i]);
    for (int i = 0; r->slots && i < r->work->plan.n_slots; i++) {
        gnn_event_batch *batch = &r->slots[i];
        gnn_temporal_unpin(r->trainer->ledger, batch);
        gnn_lookup_free(&batch->lookup, &r->trainer->tables);
        gnn_buffer_free(&batch->notes.stage.pinned);
        for (int k = 0; k < ds->n; k++) gnn_arena_close(&batch->shares[k].arena, ds->list[k]);
    }
    gnn_free(r->builders);
    gnn_free(r->slots);
    gnn_free(r);
}

static gnn_status open_slot(const ring *r, gnn_event_batch *batch, gnn_error *err)
{
    const gnn_devices *ds = &r->trainer->devices;
    size_t bytes = gnn_event_stage_bytes(&r->work->config, &r->work->most);
    gnn_status rc = gnn_buffer_alloc(&batch->notes.stage.pinned, gnn_event_notes_bytes(&r->work->most), 1, err);
    for (int k = 0; k < ds->n && !rc; k++) rc = gnn_arena_open(&batch->shares[k].arena, ds->list[k], bytes, err);
    return rc;
}

gnn_status gnn_temporal_make_pipeline(gnn_trainer *t, gnn_error *err)
{
    const gnn_temporal_work *w = t->work;
    const gnn_temporal_plan *plan = &w->plan;
    ring *r = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *r = (ring){t, w, gnn_calloc((size_t)plan->n_slots, sizeof *r->slots),
                gnn_calloc((size_t)plan->n_samplers, sizeof(void *))};
    gnn_status rc = r->slots && r->builders ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int i = 0; i < plan->n_slots && !rc; i++) rc = open_slot(r, &r->slots[i], err);
    if (rc) return destroy_ring(r), rc;
    gnn_stages stages = {.context = r,
                         .n_stages = GNN_FETCH + 1,
                         .n_samplers = plan->n_samplers,
                         .n_slots = plan->n_slots,
                         .n_packs = plan->n_slots,
                         .span = {1, 1},
                         .takes_packs = GNN_FETCH,
                         .equip = equip,
                         .run = run_stage,
                         .batch = slot_of,
                         .destroy = destroy_ring};
    return gnn_pipeline_open(&t->data, &stages, &t->pipeline, err);
}
