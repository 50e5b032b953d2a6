#include "train/report.h"

#include <inttypes.h>

#include "base/budget.h"

enum { CURVE_STEPS = 1000 };

/* The simulator's speed says nothing of any GPU's. */
static json_t *timing_json(const gnn_trainer *t, double value)
{
    return gnn_json_number(t->devices.is_simulated ? NAN : value);
}

static json_t *hash_json(uint64_t hash)
{
    return json_sprintf("%016" PRIx64, hash);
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
    double host = gnn_data_maps_features(&t->data) ? NAN : (double)c->n_host_rows / n_rows;
    return json_pack("{so so so}", "gpu", gnn_json_number((double)c->n_device_rows / n_gpu_rows), "peer",
                     gnn_json_number((double)r->n_peer_rows / n_gpu_rows), "host", gnn_json_number(host));
}

/* Means over the training steps and the GPUs. */
static json_t *gpu_step_json(const gnn_pass_result *r)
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
    for (gnn_count k = 0; k < GNN_N_COUNTS; k++)
        gnn_json_put(step, keys[k], gnn_json_number((double)r->device_counts[k] / n));
    gnn_json_put(step, "peer_bytes", gnn_json_number((double)r->n_peer_bytes / n));
    return step;
}

static void put_devices(json_t *event, const gnn_trainer *t)
{
    static const char *const samplers[] = {"cpu", "cpu", "gpu", "pinned"}, *const transports[] = {"", "nccl", "copy"};
    gnn_json_put(event, "device", json_string(t->devices.name));
    gnn_json_put(event, "ranks", GNN_JSON_INTEGER(gnn_devices_ranks(&t->devices)));
    gnn_json_put(event, "processes", GNN_JSON_INTEGER(gnn_world_size(t->devices.world)));
    gnn_json_put(event, "parallel", json_string(t->data.owners.n_ranks ? "split" : "data"));
    gnn_json_put(event, "sampler", json_string(samplers[t->gpu_plan.sampler]));
    gnn_json_put(event, "collective",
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
    return GNN_JSON_INTEGER(step ? gnn_trainer_epoch(t, step - 1).number + 1 : 0);
}

static json_t *score_json(const gnn_trainer *t, const gnn_pass_result *result)
{
    return result->n_seeds ? t->workload->score_json(t, result) : json_null();
}

gnn_status gnn_report_start(const gnn_trainer *t, gnn_error *err)
{
    static const char *const engines[] = {"auto", "uring", "pread", "mmap"};
    json_t *event = json_pack("{ss}", "event", "start");
    put_devices(event, t);
    gnn_json_put(event, "io", json_string(engines[gnn_reader_engine(t->data.reader)]));
    t->workload->describe_start(t, event);
    gnn_json_put(event, "model", t->workload->model_json(t));
    gnn_json_put(event, "metric", json_string(t->traits.metric));
    gnn_json_put(event, "steps", GNN_JSON_INTEGER(t->n_steps));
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
    gnn_json_put(event, "epoch", epoch_json(t, h->n_steps));
    gnn_json_put(event, "steps", GNN_JSON_INTEGER(h->n_steps));
    gnn_json_put(event, "lr", gnn_json_number(t->learning_rate));
    gnn_json_put(event, "valid", score_json(t, valid));
    gnn_json_put(event, "valid_seconds", timing_json(t, valid->n_seeds ? valid->seconds : NAN));
    if (!ends_epoch) return event;
    gnn_json_put(event, "loss", gnn_json_number(h->epoch.loss_sum / (double)h->epoch.n_seeds));
    gnn_json_put(event, "train_seconds", timing_json(t, h->epoch.seconds));
    gnn_json_put(event, "stage_seconds", stages_json(t, &h->epoch));
    return event;
}

gnn_status gnn_report_summary(const gnn_trainer *t, const gnn_history *h, const gnn_outcome *outcome, json_t *summary,
                              gnn_error *err)
{
    const gnn_pass_result *total = &h->training;
    const char *ended_by = outcome->ended_by;
    gnn_json_put(summary, "valid", h->best_score ? json_incref(h->best_score) : json_null());
    gnn_json_put(summary, "test", score_json(t, &outcome->test));
    t->workload->describe_result(t, &outcome->test, summary);
    gnn_json_put(summary, "metric", json_string(t->traits.metric));
    gnn_json_put(summary, "loss", gnn_json_number(total->last_loss));
    gnn_json_put(summary, "steps", GNN_JSON_INTEGER(h->n_steps));
    gnn_json_put(summary, "epochs", epoch_json(t, h->n_steps));
    gnn_json_put(summary, "best_epoch", h->best_step ? epoch_json(t, h->best_step) : json_null());
    gnn_json_put(summary, "best_step", h->best_step ? GNN_JSON_INTEGER(h->best_step) : json_null());
    gnn_json_put(summary, "ended_by", ended_by ? json_string(ended_by) : json_null());
    gnn_json_put(summary, "stopped_early", json_boolean(ended_by && !strcmp(ended_by, "patience")));
    gnn_json_put(summary, "train_seconds", timing_json(t, total->seconds));
    gnn_json_put(summary, "seeds_per_s", timing_json(t, (double)total->n_seeds / total->seconds));
    gnn_json_put(summary, "stage_seconds", stages_json(t, total));
    gnn_json_put(summary, "weights_hash", ended_by ? hash_json(outcome->weights_hash) : json_null());
    gnn_json_put(summary, "disk_read_bytes", GNN_JSON_INTEGER(gnn_disk_read_bytes()));
    gnn_json_put(summary, "hit_rate", hit_rate_json(t, total));
    gnn_json_put(summary, "gpu_step", gpu_step_json(total));
    put_devices(summary, t);
    gnn_json_put(summary, "model", t->workload->model_json(t));
    gnn_json_put(summary, "store_fingerprint", hash_json(gnn_store_fingerprint(t->data.store)));
    if (json_object_set_new(summary, "run_version", GNN_JSON_INTEGER(GNN_RUN_VERSION)))
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    return GNN_OK;
}
