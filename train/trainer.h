/* Everything that a run holds, and its one unit of work: a pass.
 *
 * Each device is a rank, with a thread and a whole copy of the model. At each step a rank computes on its share of the
 * batch, the gradients are summed over ranks, and all make the same update. */
#ifndef GNN_TRAIN_TRAINER_H
#define GNN_TRAIN_TRAINER_H

#include "nn/collective.h"
#include "store/ledger.h"
#include "train/embeddings.h"
#include "train/objective.h"
#include "train/plan.h"
#include "train/run.h"
#include "train/settings.h"
#include "train/task.h"
#include "train/workload.h"

typedef struct gnn_rank {
    gnn_device *device;
    gnn_params params;
    gnn_tape *tape;
    gnn_feed feed;
    gnn_input input;          /* of the latest step, whose blocks its backward pass needs */
    gnn_buffer class_weights; /* on the device; empty without any */
    /* Pinned, for each step in flight: its part of the loss in training, its output in evaluation. */
    gnn_buffer results[GNN_MAX_IN_FLIGHT];
    size_t result_bytes[GNN_MAX_IN_FLIGHT];
    int64_t counted[GNN_N_COUNTS]; /* of the device's counts, those that are in a result */
} gnn_rank;

/* Names the rank's next span in a profiler's timeline. */
static inline void gnn_rank_phase(const gnn_rank *rank, const char *name)
{
    rank->device->backend->annotate(NULL);
    rank->device->backend->annotate(name);
}

/* What a trainer that only predicts has in place of labels and a task. Its nodes are its test split. */
typedef struct gnn_inference {
    int32_t n_outputs;
    /* Gets a row of outputs for each seed of every share, in order, on the thread that runs the pass. */
    gnn_status (*sink)(void *context, const gnn_sample *sample, const float *outputs, gnn_error *err);
    void *context;
    const char *run_folder;       /* which has the tables */
    const json_t *embedded_types; /* the names of those that the tables have rows for, or NULL */
    const char *const *end_types; /* the two of a typed link run, or NULL */
    size_t pending_bytes;         /* that its owner will hold, and that are not resident when the plan is made */
    /* For a prediction of several stages. The first is what was resident when this stage was checked, or 0: the plan's
     * slack covers what the process has grown by since. The other is the most that any refusal has named, or NULL. */
    size_t resident_bytes, *advice_bytes;
} gnn_inference;

typedef struct gnn_trainer {
    const gnn_train_options *options;
    const gnn_inference *inference; /* or NULL */
    const gnn_observer *observer;
    const gnn_workload *workload;
    void *work; /* the workload's own */
    gnn_traits traits;
    gnn_settings settings;
    gnn_data data;
    gnn_devices devices;
    gnn_team *team;
    gnn_collective *collective; /* NULL if there is nothing to sum */
    gnn_rank ranks[GNN_MAX_DEVICES];
    gnn_buffer far_results[GNN_MAX_RANKS]; /* by seat: those of other processes' ranks, for the step being recorded */
    gnn_pipeline *pipeline;
    gnn_pass pass;
    int64_t n_batches_done; /* of that */

    /* State beside the parameters, or NULL. An evaluation may change it, and is undone before the next pass. */
    gnn_ledger *ledger;
    json_t *ledger_version; /* of the last seal */
    bool ledger_is_lent;

    gnn_tables tables;                           /* which a workload declares, sizes and looks up */
    gnn_table_stage table_stages[GNN_MAX_RANKS]; /* by seat; another process's has only gradients, in plain memory */

    gnn_weight_group frozen; /* weights that are never trained, but go into each of the run's files; or zero */

    /* Of static graphs. */
    const gnn_objective *objective;
    gnn_task task;
    gnn_scorer scorer; /* of the latest evaluation */
    gnn_model model;
    size_t partition_bytes; /* that the process holds while it makes a map, or 0 */
    gnn_demand demand;
    gnn_plan plan;
    gnn_gpu_plan gpu_plan;
    gnn_gpu_cache gpu_cache;
    gnn_gpu_graph gpu_graph;

    int64_t n_steps;      /* of training, finished */
    double learning_rate; /* its owner's to change between steps */
    gnn_run *run;         /* where the owner wants losses logged, or NULL */
    bool abandoned;
} gnn_trainer;

typedef struct gnn_pass_result {
    int64_t n_seeds;
    double loss_sum, last_loss; /* in training; the sum is over seeds */
    gnn_score score;            /* of a whole evaluation, in the stretch that ends it */
    double seconds;
    gnn_pipeline_counts counts;
    int64_t n_gpu_steps, n_peer_rows, n_peer_bytes, device_counts[GNN_N_COUNTS]; /* over all ranks */
} gnn_pass_result;

/* Borrows the options and the observer. */
gnn_status gnn_trainer_open(const char *store_path, const gnn_train_options *options, const gnn_observer *observer,
                            gnn_trainer **out, gnn_error *err);
/* The same in two steps. The first opens the devices, the data and the model's declaration, and borrows `inference`
 * too, which may be NULL. The second plans, and allocates the parameters and all that passes need. */
gnn_status gnn_trainer_open_model(const char *store_path, const gnn_train_options *options,
                                  const gnn_inference *inference, const gnn_observer *observer, gnn_trainer **out,
                                  gnn_error *err);
gnn_status gnn_trainer_prepare(gnn_trainer *t, gnn_error *err);
/* For a workload, once its plan fits: allocates every rank's parameters, and opens the tables. */
gnn_status gnn_trainer_place(gnn_trainer *t, gnn_error *err);
/* Call before closing a trainer that has failed. It frees the threads that wait for a GPU, which may itself be waiting
 * for one that failed, and warns the observer. */
void gnn_trainer_abandon(gnn_trainer *t, const gnn_error *cause);
void gnn_trainer_close(gnn_trainer *t);

/* Queues the copy of a tensor on the rank's tape into a pinned buffer, which it makes large enough. */
gnn_status gnn_rank_download(const gnn_rank *rank, gnn_var tensor, gnn_buffer *pinned, gnn_error *err);

/* Copy the flat array of weights from the first rank, and to all. */
gnn_status gnn_trainer_get_weights(const gnn_trainer *t, float *weights, gnn_error *err);
gnn_status gnn_trainer_set_weights(gnn_trainer *t, const float *weights, gnn_error *err);

/* How many steps are queued before the first is waited for. With three, the host packs one, PCIe carries another and
 * the GPU computes a third. */
static inline int gnn_trainer_depth(const gnn_trainer *t)
{
    return t->devices.backend->is_host || t->traits.steps_depend || t->tables.width ? 1 : GNN_MAX_IN_FLIGHT;
}

/* Whether the ranks divide each batch by the owners of its nodes. */
static inline bool gnn_trainer_splits(const gnn_trainer *t)
{
    const gnn_train_options *o = t->options;
    return (o->parallel ? o->parallel == GNN_PARALLEL_SPLIT : o->full_graph || o->partition) &&
           gnn_devices_ranks(&t->devices) > 1 && !t->inference;
}

/* Whether each split is one batch that never changes, and so is sampled only once. Links draw new negatives. */
static inline bool gnn_trainer_repeats_batches(const gnn_trainer *t)
{
    return t->options->full_graph && t->objective == &gnn_node_objective;
}

/* Whether this is the process that writes the run. */
static inline bool gnn_trainer_leads(const gnn_trainer *t)
{
    return !gnn_world_index(t->devices.world);
}

/* Whether it samples the shares of other processes too, for their routes or their look-ups. */
static inline bool gnn_trainer_samples_all(const gnn_trainer *t)
{
    return t->devices.world && (gnn_trainer_splits(t) || t->tables.width);
}

/* Any rank's result, while its step is recorded. */
static inline void *gnn_trainer_result(const gnn_trainer *t, int seat, int flight)
{
    return seat < t->devices.n ? t->ranks[seat].results[flight].data : t->far_results[seat].data;
}

typedef struct gnn_epoch {
    int64_t number, first_step, n_steps;
} gnn_epoch;

/* The epoch that follows this many steps. */
gnn_epoch gnn_trainer_epoch(const gnn_trainer *t, int64_t n_steps);
/* Between two steps: makes ledger_version that of the training so far. */
gnn_status gnn_trainer_seal(gnn_trainer *t, gnn_error *err);

/* The pass before must be over. */
gnn_status gnn_trainer_start(gnn_trainer *t, const gnn_pass *pass, const char *stage, gnn_error *err);
/* Trains or evaluates until the pass ends or gnn_seconds() passes `until`, and describes that stretch. It returns
 * between two steps, also with GNN_ESTOPPED. Fails with GNN_ENUMERIC when the loss or the output is not finite. After
 * any other failure the trainer can only be closed. */
gnn_status gnn_trainer_continue(gnn_trainer *t, double until, gnn_pass_result *result, gnn_error *err);

/* Drops the rest of the pass, so that another can start. */
gnn_status gnn_trainer_cut_short(gnn_trainer *t, gnn_error *err);

static inline gnn_status gnn_trainer_run(gnn_trainer *t, const gnn_pass *pass, const char *stage,
                                         gnn_pass_result *result, gnn_error *err)
{
    *result = (gnn_pass_result){0};
    gnn_status rc = gnn_trainer_start(t, pass, stage, err);
    return rc ? rc : gnn_trainer_continue(t, INFINITY, result, err);
}

#endif
