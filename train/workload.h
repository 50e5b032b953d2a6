/* A workload is what the one loop trains on: it says what the batches, the forward pass, the loss and the scores are.
 * The trainer keeps the devices, the steps and the optimizer, and the loop keeps schedules, checkpoints and reports. */
#ifndef GNN_TRAIN_WORKLOAD_H
#define GNN_TRAIN_WORKLOAD_H

#include "nn/tape.h"
#include "train/pass.h"
#include "train/train.h"

struct gnn_trainer;
struct gnn_pass_result;

/* A batch from when the pipeline hands it over until its results are in. */
typedef struct gnn_step {
    void *batch;
    int64_t index;             /* in the pass */
    int flight;                /* which of the ranks' stages and results it uses */
    struct gnn_lookup *lookup; /* of a model with tables; the trainer unpins it */
    int32_t n_seeds;
    double weight; /* what its summed loss is divided by */
} gnn_step;

typedef struct gnn_workload {
    /* Given the devices, settles the options, opens t->data's store and reader, declares the first rank's parameters,
     * and sets t->traits, unless that waits for the next call. */
    gnn_status (*open)(struct gnn_trainer *t, const char *store_path, gnn_error *err);
    /* Given the tapes, divides the memory, calls gnn_trainer_place and fills the caches. */
    gnn_status (*prepare)(struct gnn_trainer *t, gnn_error *err);
    gnn_status (*make_pipeline)(struct gnn_trainer *t, gnn_error *err);
    /* After a failure too. The pipeline is gone, and the devices are idle. */
    void (*close)(struct gnn_trainer *t);

    gnn_pass (*pass_over)(const struct gnn_trainer *t, gnn_part part, int64_t epoch);
    /* Before the pipeline starts on t->pass. */
    gnn_status (*begin)(struct gnn_trainer *t, gnn_error *err);
    /* Fills the rest of the step. Until gnn_trainer_depth steps are over, the next may be admitted too. */
    gnn_status (*admit)(struct gnn_trainer *t, gnn_step *step, gnn_error *err);
    /* On the rank's thread. The result is its part of the loss in training, and otherwise its outputs. */
    gnn_status (*forward)(struct gnn_trainer *t, int rank, const gnn_step *step, gnn_var *result, gnn_error *err);
    /* Once the ranks' results are on the host. Clears *is_finite if an output is not. */
    gnn_status (*record)(struct gnn_trainer *t, const gnn_step *step, bool *is_finite, gnn_error *err);
    /* Ends a whole evaluation. */
    gnn_status (*conclude)(struct gnn_trainer *t, struct gnn_pass_result *result, gnn_error *err);
    /* Of the latest evaluation, whose result this is, if it had any seeds. */
    json_t *(*score_json)(const struct gnn_trainer *t, const struct gnn_pass_result *result);

    /* Spells out the defaults that were taken, so that the options mean the same to any later version. */
    void (*record_options)(const struct gnn_trainer *t, gnn_train_options *options);
    json_t *(*model_json)(const struct gnn_trainer *t);
    /* These add their own members to what the run records of itself, its start event and its summary. */
    void (*describe_run)(const struct gnn_trainer *t, json_t *about);
    void (*describe_start)(const struct gnn_trainer *t, json_t *event);
    void (*describe_result)(const struct gnn_trainer *t, const struct gnn_pass_result *test, json_t *summary);
} gnn_workload;

/* What the trainer and the loop must know of a workload once it is open. */
typedef struct gnn_traits {
    const char *metric; /* the key of a score that picks the best weights */
    bool lower_is_better;
    bool has_validation;
    bool epochs_vary;      /* in their number of steps */
    bool steps_depend;     /* each on the host's use of the results of the one before */
    int patience;          /* in validations, if not the usual default */
    int64_t n_late_floats; /* of the first parameters, whose gradients take longest */
} gnn_traits;

/* All that the rest of train/ knows of temporal/ and clicks/, which define what is theirs. */
extern const gnn_workload gnn_static_workload, gnn_temporal_workload, gnn_classifier_workload, gnn_click_workload;
#define GNN_WIDE_DEEP "wide-deep"
bool gnn_is_temporal_model(const char *name);
/* TGL's config files, as gnn-train's options. Every part that applies is set, so no preset's default shows through. */
extern const gnn_dialect gnn_tgl_dialect;

#endif
