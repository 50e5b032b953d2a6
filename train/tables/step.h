/* The tables' part of a step. The host gathers each rank's rows into a stage, the tape leaves their gradients in
 * another, and the host sums those of each row, in the order of their uses, for one update. */
#ifndef GNN_TRAIN_TABLES_STEP_H
#define GNN_TRAIN_TABLES_STEP_H

#include "nn/tape.h"
#include "train/tables/lookup.h"

/* One rank's. Each buffer has a matrix (n_uses, width) for each table in turn. Set the device, and leave the rest
 * zero. */
typedef struct gnn_table_stage {
    gnn_device *device;
    int64_t n_uses;
    gnn_buffer values, grads;               /* pinned */
    gnn_buffer device_values, device_grads; /* only on a GPU */
} gnn_table_stage;

/* What a stage holds on the host, and on a GPU as much again. */
size_t gnn_table_stage_bytes(const gnn_tables *t, int64_t n_uses);
gnn_status gnn_table_stage_reserve(gnn_table_stage *s, const gnn_tables *t, int64_t n_uses, bool training,
                                   gnn_error *err);
void gnn_table_stage_close(gnn_table_stage *s);

/* One step's work on the host, with a stage for each rank. Any after the first n_ranks belong to other processes, and
 * bring only their gradients. */
typedef struct gnn_table_step {
    gnn_tables *tables;
    gnn_lookup *lookup;
    gnn_table_stage *stages;
    int n_ranks, n_threads;
} gnn_table_step;

/* These follow each other in a step, the middle three on each rank's thread. */
gnn_status gnn_tables_gather(const gnn_table_step *step, bool training, gnn_error *err);
gnn_status gnn_table_stage_upload(const gnn_table_stage *s, const gnn_tables *t, gnn_error *err);
/* One table's rows at the places [first, first + n_rows * per_row), as n_rows rows. In training every place must be in
 * one such tensor that the loss depends on. */
gnn_var gnn_table_input(gnn_tape *tape, const gnn_table_stage *s, const gnn_tables *t, int table, int64_t first,
                        int32_t n_rows, int32_t per_row);
gnn_status gnn_table_stage_download(const gnn_table_stage *s, const gnn_tables *t, gnn_error *err);
/* `number` counts steps from 1. Clears *is_finite if a value is no longer so. */
gnn_status gnn_tables_update(const gnn_table_step *step, double learning_rate, int64_t number, bool *is_finite,
                             gnn_error *err);

#endif
