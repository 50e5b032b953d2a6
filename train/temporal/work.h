/* What a temporal run holds beside its trainer. Private to the files that make up gnn_temporal_workload. */
#ifndef GNN_TRAIN_TEMPORAL_WORK_H
#define GNN_TRAIN_TEMPORAL_WORK_H

#include "train/temporal/answer.h"
#include "train/temporal/evaluation.h"
#include "train/temporal/state.h"

typedef struct gnn_temporal_plan {
    size_t budget_bytes, working_bytes, window_bytes;
    gnn_timeline_use use;
    gnn_timeline_sizes cached, whole;
    gnn_ledger_spec ledger;
    size_t table_bytes;
    int n_samplers, n_slots;
} gnn_temporal_plan;

typedef struct gnn_temporal_work {
    gnn_timeline timeline;
    gnn_temporal_config config;
    gnn_temporal_model model;
    gnn_negatives negatives;
    gnn_protocol protocol;
    gnn_event_limits most;
    gnn_temporal_plan plan;
    gnn_state state;
    gnn_buffer updated[GNN_MAX_DEVICES]; /* pinned: the new memory of the ends that each rank's share writes */
    gnn_evaluation *evaluation;
    json_t *score; /* of the latest */

    /* Of the pass under way. Questions have a list of legs in place of an itinerary. */
    gnn_subject subject;
    gnn_itinerary itinerary;
    const gnn_leg *legs;
    const gnn_answering *answering;
    int64_t n_replayed; /* events, for the questions so far */
} gnn_temporal_work;

/* The forward pass, with the loss if there is a dropout key. Sets *ends to the memory that the share will write. */
gnn_var gnn_temporal_forward(const gnn_temporal_step *s, bool wants_embeddings, double n_events, gnn_var *ends);

/* Fills w->plan. Fails with GNN_ENOMEM, naming a budget that would do. */
gnn_status gnn_temporal_plan_make(gnn_trainer *t, gnn_error *err);
/* Returns the bytes of a rank's tensors in the largest step, which it may also reserve. */
size_t gnn_temporal_rehearse(gnn_trainer *t, int rank, bool reserve);

gnn_status gnn_temporal_make_pipeline(gnn_trainer *t, gnn_error *err);
/* For a batch that the pipeline has handed over. */
void gnn_temporal_unpin(gnn_ledger *ledger, gnn_event_batch *batch);

json_t *gnn_temporal_model_json(const gnn_trainer *t);
void gnn_temporal_describe_run(const gnn_trainer *t, json_t *about);
void gnn_temporal_describe_start(const gnn_trainer *t, json_t *event);
void gnn_temporal_describe_result(const gnn_trainer *t, const gnn_pass_result *test, json_t *summary);

#endif
