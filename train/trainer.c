/* Opens and closes the trainer's parts; steps.c runs them. */
#include "train/trainer.h"

#include <unistd.h>

#include "base/budget.h"
#include "base/guard.h"
#include "base/io.h"
#include "sampler/timeline.h"
#include "store/clicks.h"
#include "train/link_edges.h"
#include "train/machines.h"

static gnn_status open_devices(gnn_trainer *t, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    gnn_status rc = gnn_devices_open(&t->devices, t->settings.device, t->settings.n_threads, t->observer, err);
    if (rc) return rc;
    t->devices.world = o->world;
    if (gnn_devices_ranks(&t->devices) > GNN_MAX_RANKS)
        return gnn_fail(err, GNN_EUSAGE, "%d processes of %d devices each are past the limit of %d devices in all",
                        gnn_world_size(o->world), t->devices.n, GNN_MAX_RANKS);
    long n_cores = sysconf(_SC_NPROCESSORS_ONLN);
    if (o->world && !o->threads && gnn_available_threads() < n_cores)
        gnn_note(t->observer, "this process is bound to %d of %ld cores; mpirun --bind-to none lifts its own limit",
                 gnn_available_threads(), n_cores);
    if (t->devices.backend->is_host && (o->precision || o->sampler > GNN_SAMPLER_CPU))
        gnn_note(t->observer, "running on the CPU, so %s is ignored", o->precision ? "--precision" : "--sampler");
    return gnn_team_create(t->devices.n, &t->team, err);
}

static bool has_training_nodes(const gnn_store *store)
{
    for (int type = 0; type < gnn_store_n_types(store); type++)
        if (gnn_store_array(store, GNN_OF_TYPE, type, GNN_TRAIN)) return true;
    return false;
}

static bool has_labels(const gnn_store *store)
{
    for (int type = 0; type < gnn_store_n_types(store); type++)
        if (gnn_store_array(store, GNN_OF_TYPE, type, GNN_LABELS) ||
            gnn_store_array(store, GNN_OF_TYPE, type, GNN_TARGETS))
            return true;
    return false;
}

/* A store that cannot be opened is left for the workload to report, after any mistake in the options. */
static gnn_status choose_clicks(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    gnn_store *store;
    gnn_error cause;
    if (gnn_probe_fails(gnn_store_open(store_path, &store, &cause), &cause)) return gnn_guard_check(err);
    bool has_clicks = gnn_store_has_clicks(store), is_named = o->model && !strcmp(o->model, GNN_WIDE_DEEP);
    gnn_store_close(store);
    if (!has_clicks && (is_named || o->task == GNN_TASK_CTR))
        return gnn_fail(err, GNN_EUSAGE, "%s needs a store of examples with categories, but %s holds a graph",
                        is_named ? "--model " GNN_WIDE_DEEP : "--task ctr", store_path);
    if (has_clicks && ((o->model && !is_named) || (o->task && o->task != GNN_TASK_CTR)))
        return gnn_fail(err, GNN_EUSAGE,
                        "%s holds examples with categories and no graph, so it needs --model " GNN_WIDE_DEEP
                        " and --task ctr, which are its defaults",
                        store_path);
    if (has_clicks) t->workload = &gnn_click_workload;
    return GNN_OK;
}

/* Without a --model, events get a temporal one, unless their nodes have labels to learn. Without a --task, a graph that
 * has held-out edges or no labels is trained for its links. */
static gnn_status choose_workload(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    t->workload = o->model && gnn_is_temporal_model(o->model) ? &gnn_temporal_workload : &gnn_static_workload;
    t->objective = &gnn_node_objective;
    if (o->from) t->workload = &gnn_classifier_workload;
    if (o->task == GNN_TASK_CTR || (o->model && !strcmp(o->model, GNN_WIDE_DEEP))) t->workload = &gnn_click_workload;
    gnn_status rc = choose_clicks(t, store_path, err);
    if (rc || t->workload != &gnn_static_workload || t->inference || o->task == GNN_TASK_NODE) return rc;
    gnn_store *store;
    rc = gnn_store_open(store_path, &store, err);
    if (rc) return rc;
    bool is_timed = gnn_store_is_timed(store), asks = o->task == GNN_TASK_LINK || o->relation || o->ignore_times;
    if (is_timed && !o->model && !o->ignore_times && (asks || !has_training_nodes(store)))
        t->workload = &gnn_temporal_workload;
    else if (asks || !has_labels(store) || (!is_timed && gnn_store_holds_out_edges(store)))
        t->objective = &gnn_link_objective;
    gnn_store_close(store);
    return GNN_OK;
}

static gnn_status check_spread(const gnn_trainer *t, gnn_error *err)
{
    if (!t->devices.world || t->workload == &gnn_static_workload || t->workload == &gnn_click_workload) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE,
                    "temporal models train in one process only, as their batches follow the order of events and node "
                    "memory is one table on one host; start one process, with several --devices");
}

static gnn_status open_ranks(gnn_trainer *t, gnn_error *err)
{
    t->learning_rate = t->settings.learning_rate;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; r++) {
        gnn_rank *rank = &t->ranks[r];
        rank->params = t->ranks[0].params;
        rank->params.device = rank->feed.device = t->table_stages[r].device = rank->device = t->devices.list[r];
        rank->params.is_adagrad = t->settings.is_adagrad;
        rank->device->precision = (gnn_precision)t->options->precision;
        rc = gnn_tape_create(&rank->params, &rank->tape, err);
    }
    return rc;
}

gnn_status gnn_trainer_place(gnn_trainer *t, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; r++) rc = gnn_params_place(&t->ranks[r].params, t->settings.seed, err);
    const char *folder = t->inference ? t->inference->run_folder : t->options->out;
    if (!gnn_trainer_leads(t) && t->options->scratch) folder = t->options->scratch;
    return rc ? rc : gnn_tables_open(&t->tables, folder, t->inference || !gnn_trainer_leads(t), err);
}

gnn_status gnn_trainer_prepare(gnn_trainer *t, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    if (!t->inference)
        rc = gnn_collective_create(&t->devices, t->team, (gnn_transport)t->options->collective,
                                   t->ranks[0].params.n_floats, t->observer, &t->collective, err);
    for (int r = 0; r < t->devices.n; r++) gnn_tape_join(t->ranks[r].tape, t->collective, r);
    if (!rc && t->options->out) rc = gnn_make_folders(t->options->out, err); /* The plan may put scratch files there. */
    if (!rc) rc = t->workload->prepare(t, err);
    return rc ? rc : t->workload->make_pipeline(t, err);
}

static gnn_status keep_if_open(gnn_trainer *t, gnn_status rc, gnn_trainer **out, gnn_error *err)
{
    if (rc == GNN_EDEVICE) gnn_trainer_abandon(t, err);
    if (rc) rc = gnn_world_agree(t->options->world, rc, err); /* Closing NCCL may wait for the others to do so. */
    if (rc) gnn_trainer_close(t);
    *out = rc ? NULL : t;
    return rc;
}

static gnn_status check_parallel(const gnn_trainer *t, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    bool is_static = t->workload == &gnn_static_workload;
    if (o->parallel == GNN_PARALLEL_SPLIT && !is_static && t->workload != &gnn_click_workload)
        return gnn_fail(err, GNN_EUSAGE,
                        "--parallel split is for the static models, whose nodes do not change with time");
    if (o->partition && (!is_static || o->parallel == GNN_PARALLEL_DATA))
        return gnn_fail(err, GNN_EUSAGE, "--partition is for --parallel split on a static graph");
    return GNN_OK;
}

gnn_status gnn_trainer_open_model(const char *store_path, const gnn_train_options *options,
                                  const gnn_inference *inference, const gnn_observer *observer, gnn_trainer **out,
                                  gnn_error *err)
{
    gnn_trainer *t = *out = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    t->options = options;
    t->inference = inference;
    t->observer = observer;
    gnn_status rc = gnn_settings_resolve_common(options, &t->settings, err);
    if (!rc) rc = open_devices(t, err);
    if (!rc) rc = choose_workload(t, store_path, err);
    if (!rc) rc = check_parallel(t, err);
    if (!rc) rc = check_spread(t, err);
    if (!rc) rc = t->workload->open(t, store_path, err);
    if (!rc) rc = gnn_machines_compare(t, err);
    if (!rc) rc = open_ranks(t, err);
    return keep_if_open(t, rc, out, err);
}

gnn_status gnn_trainer_open(const char *store_path, const gnn_train_options *options, const gnn_observer *observer,
                            gnn_trainer **out, gnn_error *err)
{
    gnn_status rc = gnn_trainer_open_model(store_path, options, NULL, observer, out, err);
    return rc ? rc : keep_if_open(*out, gnn_trainer_prepare(*out, err), out, err);
}

gnn_status gnn_trainer_cut_short(gnn_trainer *t, gnn_error *err)
{
    gnn_pipeline_destroy(t->pipeline);
    t->pipeline = NULL;
    return t->workload->make_pipeline(t, err);
}

void gnn_trainer_abandon(gnn_trainer *t, const gnn_error *cause)
{
    if (!t || t->abandoned || !t->devices.n || t->devices.backend->is_host) return;
    t->abandoned = true;
    gnn_devices_interrupt(&t->devices);
    if (t->observer && t->observer->failing) t->observer->failing(t->observer->context, cause->message);
}

static void close_rank(gnn_rank *rank)
{
    gnn_feed_close(&rank->feed);
    gnn_tape_destroy(rank->tape);
    gnn_params_release(&rank->params);
    rank->device->backend->release(rank->device, GNN_DEVICE_MEMORY, &rank->class_weights);
    for (int k = 0; k < GNN_MAX_IN_FLIGHT; k++)
        rank->device->backend->release(rank->device, GNN_PINNED_MEMORY, &rank->results[k]);
}

void gnn_trainer_close(gnn_trainer *t)
{
    if (!t) return;
    gnn_pipeline_destroy(t->pipeline);
    gnn_collective_destroy(t->collective);
    gnn_devices_drain(&t->devices);
    if (t->workload) t->workload->close(t);
    gnn_ledger_close(t->ledger);
    json_decref(t->ledger_version);
    for (int r = 0; r < t->devices.n && t->ranks[r].device; r++) {
        gnn_table_stage_close(&t->table_stages[r]);
        close_rank(&t->ranks[r]);
    }
    for (int seat = t->devices.n; seat < GNN_MAX_RANKS; seat++) {
        gnn_buffer_free(&t->far_results[seat]);
        gnn_buffer_free(&t->table_stages[seat].grads);
    }
    gnn_tables_close(&t->tables);
    gnn_model_close(&t->model);
    gnn_team_destroy(t->team);
    gnn_devices_close(&t->devices);
    gnn_data_close(&t->data);
    gnn_free(t);
}

gnn_status gnn_trainer_get_weights(const gnn_trainer *t, float *weights, gnn_error *err)
{
    const gnn_params *p = &t->ranks[0].params;
    return gnn_device_read(p->device, weights, p->weights, (size_t)p->n_floats * sizeof(float), err);
}

gnn_status gnn_trainer_set_weights(gnn_trainer *t, const float *weights, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; r++) {
        const gnn_params *p = &t->ranks[r].params;
        rc = gnn_device_write(p->device, p->weights, weights, (size_t)p->n_floats * sizeof(float), err);
    }
    return rc;
}

gnn_epoch gnn_trainer_epoch(const gnn_trainer *t, int64_t n_steps)
{
    for (gnn_epoch e = {0};; e.first_step += e.n_steps, e.number++) {
        e.n_steps = t->workload->pass_over(t, GNN_PART_TRAIN, e.number).n_batches;
        if (!t->traits.epochs_vary) return (gnn_epoch){n_steps / e.n_steps, n_steps - n_steps % e.n_steps, e.n_steps};
        if (n_steps < e.first_step + e.n_steps) return e;
    }
}

gnn_status gnn_trainer_seal(gnn_trainer *t, gnn_error *err)
{
    if (!t->ledger || t->ledger_is_lent) return GNN_OK;
    json_decref(t->ledger_version);
    t->ledger_version = NULL;
    return gnn_ledger_seal(t->ledger, &t->ledger_version, err);
}
