/* Prepares batches ahead of the trainer. Sampler threads each make whole batches, a reader thread finds their feature
 * rows, and the trainer takes them in order. A ring of slots bounds how far ahead they run. */
#ifndef GNN_TRAIN_PIPELINE_H
#define GNN_TRAIN_PIPELINE_H

#include "train/pass.h"

typedef struct gnn_pipeline gnn_pipeline;

typedef struct gnn_pipeline_shape {
    int n_samplers;
    int n_slots;      /* at least 2 */
    bool sample_only; /* read no features */
} gnn_pipeline_shape;

/* A batch that is ready, on the host. */
typedef struct gnn_slot {
    gnn_sample sample;
    int32_t n_on_device; /* the first block's first src nodes, whose rows the device holds */
    gnn_buffer where;    /* const void *: the address of each other src node's row */
} gnn_slot;

/* Of one pass. Seconds are summed over threads. Rows are counted once a batch. */
typedef struct gnn_pipeline_counts {
    double sample_seconds, read_seconds;
    double wait_seconds; /* the trainer's, for a batch */
    int64_t n_rows, n_device_rows, n_host_rows;
} gnn_pipeline_counts;

/* Borrows the data, whose placement must stay as it is. */
gnn_status gnn_pipeline_create(const gnn_data *d, const gnn_sampling *how, gnn_pipeline_shape shape, gnn_pipeline **out,
                               gnn_error *err);
/* Allowed at any time. */
void gnn_pipeline_destroy(gnn_pipeline *p);

/* Every batch of the pass before must have been released. */
void gnn_pipeline_start(gnn_pipeline *p, const gnn_pass *pass);
/* Waits for the next batch, or returns the first failure of any thread. */
gnn_status gnn_pipeline_take(gnn_pipeline *p, const gnn_slot **out, gnn_error *err);
/* Hands back the oldest batch that was taken. */
void gnn_pipeline_release(gnn_pipeline *p);
gnn_pipeline_counts gnn_pipeline_totals(gnn_pipeline *p);

#endif
