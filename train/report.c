#include "train/report.h"

#include <inttypes.h>

#include "base/budget.h"

#define INTEGER(value) json_integer((json_int_t)(value))

enum { CURVE_STEPS = 1000 };

/* Jansson takes over each value, and copes with a NULL object or value. */
static void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

/* The simulator's speed says nothing of any GPU's. */
static json_t *timing_json(const gnn_trainer *t, double value)
{
    return gnn_json_number(t->devices.is_simulated ? NAN : value);
}

static json_t *hash_json(uint64_t hash)
{
    return json_sprintf("%016" PRIx64, hash);
}

static json_t *model_json(const gnn_trainer *t)
{
    const gnn_model_config *m = &t->model.config;
    const gnn_sampling *how = &t->settings.sampling;
    json_t *fanout = json_array();
    for (int hop = 0; hop < how->n_layers; hop++) json_array_append_new(fanout, INTEGER(how->fanout[hop]));
    return json_pack("{ss so si si si si ss sb sb sb sb}", "name", m->kind->name, "fanout", fanout, "features",
                     m->n_inputs, "hidden", m->hidden, "classes", m->n_outputs, "heads", m->heads, "activation",
                     m->activation == GNN_ELU ? "elu" : "relu", "self_loops", how->self_loops, "normalize",
                     m->normalize, "layer_norm", m->layer_norm, "residual", m->residual);
}

static json_t *plan_json(const gnn_trainer *t)
{
    const gnn_placement *p = &t->plan.placement;
    json_t *plan = json_object();
    put(plan, "memory_bytes", INTEGER(t->plan.budget_bytes));
    put(plan, "working_bytes", INTEGER(t->plan.working_bytes));
    put(plan, "adjacency_cache_bytes", INTEGER((size_t)p->n_host_edges * sizeof(gnn_node)));
    put(plan, "adjacency_bytes", INTEGER((size_t)t->data.graph.n_edges * sizeof(gnn_node)));
    put(plan, "host_cache_bytes", INTEGER((size_t)p->n_host_rows * t->data.row_bytes));
    put(plan, "gpu_cache_bytes", INTEGER((size_t)p->n_device_rows * t->data.row_bytes));
    put(plan, "gpu_replicated_bytes", INTEGER((size_t)t->gpu_plan.n_replicated * t->data.row_bytes));
    put(plan, "gpu_shards", INTEGER(t->gpu_plan.shards.n));
    put(plan, "window_batches", INTEGER(t->plan.pipeline.window));
    put(plan, "window_bytes", INTEGER(t->plan.window_bytes));
    put(plan, "scratch_bytes", INTEGER(t->plan.scratch_bytes));
    put(plan, "max_gap_bytes", INTEGER(t->data.costs.max_gap_bytes));
    put(plan, "feature_bytes", INTEGER((size_t)t->data.graph.n_nodes * t->data.row_bytes));
    return plan;
}

static json_t *stages_json(const gnn_trainer *t, const gnn_pass_result *r)
{
    const gnn_pipeline_counts *c = &r->counts;
    return json_pack("{so so so so}", "sample", timing_json(t, c->sample_seconds), "read",
                     timing_json(t, c->read_seconds), "compute", timing_json(t, r->seconds - c->wait_seconds), "wait",
                     timing_json(t, c->wait_seconds));
}

static json_t *hit_rate_json(const gnn_trainer *t, const gnn_pass_result *r)
{
    const gnn_pipeline_counts *c = &r->counts;
    double n_rows = (double)c->n_rows, n_gpu_rows = t->devices.backend->is_host ? NAN : n_rows;
    /* What the map serves may or may not be in the page cache. */
    double host = gnn_reader_maps(t->data.reader, t->data.feature_array) ? NAN : (double)c->n_host_rows / n_rows;
    return json_pack("{so so so}", "gpu", gnn_json_number((double)c->n_device_rows / n_gpu_rows), "peer",
                     gnn_json_number((double)r->n_peer_rows / n_gpu_rows), "host", gnn_json_number(host));
}

/* Means over the training steps and the GPUs. */
static json_t *gpu_step_json(const gnn_trainer *t, const gnn_pass_result *r)
{
    static const char *const keys[GNN_N_COUNTS] = {[GNN_LAUNCHES] = "launches",
                                                   [GNN_SAMPLING_LAUNCHES] = "sampling_launches",
                                                   [GNN_WAITS] = "waits",
                                                   [GNN_SAMPLING_WAITS] = "sampling_waits",
                                                   [GNN_ALLOCATIONS] = "allocations",
                                                   [GNN_UPLOAD_BYTES] = "upload_bytes",
                                                   [GNN_DOWNLOAD_BYTES] = "download_bytes",
                                                   [GNN_COLLECTIVE_BYTES] = "collective_bytes"};
    if (!r->n_gpu_steps) return json_null();
    double n = (double)r->n_gpu_steps;
    json_t *step = json_object();
    for (gnn_count k = 0; k < GNN_N_COUNTS; k++) put(step, keys[k], gnn_json_number((double)r->device_counts[k] / n));
    put(step, "peer_bytes", gnn_json_number((double)r->n_peer_rows * (double)t->data.row_bytes / n));
    return step;
}

static void put_devices(json_t *event, const gnn_trainer *t)
{
    static const char *const samplers[] = {"cpu", "cpu", "gpu", "pinned"}, *const transports[] = {"", "nccl", "copy"};
    put(event, "device", json_string(t->devices.name));
    put(event, "ranks", INTEGER(t->devices.n));
    put(event, "sampler", json_string(samplers[t->gpu_plan.sampler]));
    put(event, "collective",
        t->collective ? json_string(transports[gnn_collective_transport(t->collective)]) : json_null());
}

/* Releases the event. */
static gnn_status emit(const gnn_trainer *t, json_t *event, bool shown, gnn_error *err)
{
    gnn_status rc = t->run ? gnn_run_log(t->run, event, err) : GNN_OK;
    gnn_event(shown && !rc ? t->observer : NULL, event);
    return rc;
}

static json_t *epoch_json(const gnn_trainer *t, int64_t step)
{
    return INTEGER(gnn_ceil_div(step, gnn_ceil_div(t->data.splits[GNN_PART_TRAIN].n, t->settings.batch_size)));
}

gnn_status gnn_report_start(const gnn_trainer *t, gnn_error *err)
{
    static const char *const engines[] = {"auto", "uring", "pread", "mmap"};
    json_t *event = json_pack("{ss}", "event", "start");
    put_devices(event, t);
    put(event, "io", json_string(engines[gnn_reader_engine(t->data.reader)]));
    put(event, "nodes", INTEGER(t->data.graph.n_nodes));
    put(event, "edges", INTEGER(t->data.graph.n_edges));
    put(event, "train_nodes", INTEGER(t->data.splits[GNN_PART_TRAIN].n));
    put(event, "model", model_json(t));
    put(event, "label_kind", json_string(gnn_label_kind_name(t->task.kind)));
    put(event, "metric", json_string(t->task.metric));
    put(event, "plan", plan_json(t));
    put(event, "steps", INTEGER(t->n_steps));
    return emit(t, event, true, err);
}

gnn_status gnn_report_step(const gnn_trainer *t, double loss, gnn_error *err)
{
    int64_t spacing = 1; /* of the logged steps, which thin out as a run grows */
    while (t->n_steps > CURVE_STEPS * spacing) spacing *= 10;
    bool shown = t->options->log_every && t->n_steps % t->options->log_every == 0;
    if (!shown && (!t->run || t->n_steps % spacing)) return GNN_OK;
    return emit(t, json_pack("{ss sI sf}", "event", "step", "step", (json_int_t)t->n_steps, "loss", loss), shown, err);
}

json_t *gnn_report_review(const gnn_trainer *t, const gnn_history *h, bool ends_epoch, const gnn_pass_result *valid)
{
    json_t *event = json_pack("{ss}", "event", ends_epoch ? "epoch" : "valid");
    put(event, "epoch", epoch_json(t, h->n_steps));
    put(event, "steps", INTEGER(h->n_steps));
    put(event, "lr", gnn_json_number(t->learning_rate));
    put(event, "valid", gnn_score_json(&valid->score));
    put(event, "valid_seconds", timing_json(t, valid->n_seeds ? valid->seconds : NAN));
    if (!ends_epoch) return event;
    put(event, "loss", gnn_json_number(h->epoch.loss_sum / (double)h->epoch.n_seeds));
    put(event, "train_seconds", timing_json(t, h->epoch.seconds));
    put(event, "stage_seconds", stages_json(t, &h->epoch));
    return event;
}

gnn_status gnn_report_summary(const gnn_trainer *t, const gnn_history *h, const gnn_outcome *outcome, json_t *summary,
                              gnn_error *err)
{
    const gnn_pass_result *total = &h->training;
    const char *ended_by = outcome->ended_by;
    put(summary, "valid", h->best_score ? json_incref(h->best_score) : json_null());
    put(summary, "test", gnn_score_json(&outcome->test.score));
    put(summary, "test_classes",
        outcome->test.score.n ? gnn_scorer_classes_json(&t->scorer, t->task.names) : json_null());
    put(summary, "label_kind", json_string(gnn_label_kind_name(t->task.kind)));
    put(summary, "metric", json_string(t->task.metric));
    put(summary, "loss", gnn_json_number(total->last_loss));
    put(summary, "steps", INTEGER(h->n_steps));
    put(summary, "epochs", epoch_json(t, h->n_steps));
    put(summary, "best_epoch", h->best_step ? epoch_json(t, h->best_step) : json_null());
    put(summary, "best_step", h->best_step ? INTEGER(h->best_step) : json_null());
    put(summary, "ended_by", ended_by ? json_string(ended_by) : json_null());
    put(summary, "stopped_early", json_boolean(ended_by && !strcmp(ended_by, "patience")));
    put(summary, "train_seconds", timing_json(t, total->seconds));
    put(summary, "seeds_per_s", timing_json(t, (double)total->n_seeds / total->seconds));
    put(summary, "stage_seconds", stages_json(t, total));
    put(summary, "weights_hash", ended_by ? hash_json(outcome->weights_hash) : json_null());
    put(summary, "disk_read_bytes", INTEGER(gnn_disk_read_bytes()));
    put(summary, "hit_rate", hit_rate_json(t, total));
    put(summary, "gpu_step", gpu_step_json(t, total));
    put_devices(summary, t);
    put(summary, "model", model_json(t));
    put(summary, "store_fingerprint", hash_json(gnn_store_fingerprint(t->data.store)));
    if (json_object_set_new(summary, "run_version", INTEGER(GNN_RUN_VERSION)))
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    return GNN_OK;
}
