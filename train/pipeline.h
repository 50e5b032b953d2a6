/* Prepares batches ahead of the trainer, in up to three stages that each have their own threads. Several may sample,
 * and the later stages take batches in order, as the trainer does. A ring of slots, and one of packs for feature rows,
 * bound how far ahead they run. This decides only when a stage runs; a workload says what it does. */
#ifndef GNN_TRAIN_PIPELINE_H
#define GNN_TRAIN_PIPELINE_H

#include "train/pass.h"

typedef struct gnn_pipeline gnn_pipeline;

/* Seconds are summed over threads. Rows are counted once a share. */
typedef struct gnn_pipeline_counts {
    double sample_seconds, read_seconds;
    double wait_seconds; /* the trainer's, for a batch */
    int64_t n_rows, n_device_rows, n_host_rows;
} gnn_pipeline_counts;

typedef enum gnn_pipeline_stage { GNN_SAMPLE, GNN_FETCH, GNN_LOAD, GNN_MAX_STAGES } gnn_pipeline_stage;

/* Batches [first, first + n) of the pass, for one thread. */
typedef struct gnn_stage_job {
    const gnn_pass *pass;
    gnn_pipeline_stage stage;
    int sampler;        /* which of them this is */
    gnn_reader *reader; /* the thread's own; loading has none */
    int64_t first;
    int n;
    gnn_pipeline_counts counts; /* of rows, for the stage to fill */
} gnn_stage_job;

typedef struct gnn_stages {
    void *context;
    int n_stages, n_samplers, n_slots, n_packs, n_shares;
    int span[GNN_MAX_STAGES]; /* how many batches a stage takes at once */
    gnn_pipeline_stage takes_packs;
    int max_ready; /* batches that the last stage has begun and the trainer not released; 0 for no limit */
    /* Gives a sampler its reader. NULL if samplers read nothing. */
    gnn_status (*equip)(void *context, int sampler, gnn_reader *reader, gnn_error *err);
    gnn_status (*run)(void *context, gnn_stage_job *job, gnn_error *err);
    void *(*batch)(void *context, int64_t index);
    void (*destroy)(void *context); /* once the threads have stopped */
} gnn_stages;

/* Takes over the stages' context, after a failure too. Readers are like the data's. */
gnn_status gnn_pipeline_open(const gnn_data *d, const gnn_stages *stages, gnn_pipeline **out, gnn_error *err);
/* Allowed at any time. */
void gnn_pipeline_destroy(gnn_pipeline *p);

/* Makes gnn_pipeline_next report progress, also while it waits. Borrows both arguments. */
void gnn_pipeline_watch(gnn_pipeline *p, const gnn_observer *observer, const char *stage);
/* Every batch of the pass before must have been released. */
void gnn_pipeline_start(gnn_pipeline *p, const gnn_pass *pass);
/* Waits for the next batch, or returns the first failure of any thread. */
gnn_status gnn_pipeline_next(gnn_pipeline *p, void **out, gnn_error *err);
/* Once any threads have called this for each share, the feature rows of every batch taken are handed back, so that
 * the next pack can load during the backward pass. */
void gnn_pipeline_release_rows(gnn_pipeline *p);
/* Hands back the oldest batch that was taken. */
void gnn_pipeline_release(gnn_pipeline *p);
/* Since the last call, or the start of the pass. */
gnn_pipeline_counts gnn_pipeline_take_counts(gnn_pipeline *p);

#endif
