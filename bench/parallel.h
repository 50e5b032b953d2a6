/* gnn-bench parallel: what data and split parallelism ask of the devices, counted from training's own batches.
 *
 *     parallel.c (options, maps) -> parallel_count.c -> parallel_report.c, parallel_plot.c */
#ifndef GNN_BENCH_PARALLEL_H
#define GNN_BENCH_PARALLEL_H

#include "train/pass.h"
#include "train/settings.h"

enum { GNN_MAX_VALUES = 8 }; /* of each thing that varies */

typedef enum gnn_factor { GNN_BY_DEVICES, GNN_BY_BATCH_SIZE, GNN_BY_DEPTH, GNN_N_FACTORS } gnn_factor;

/* How a batch is divided: by its seeds, or else by one of the maps. */
typedef enum gnn_division {
    GNN_DIVIDE_SEEDS,
    GNN_DIVIDE_RANDOM,
    GNN_DIVIDE_FREQUENCY,
    GNN_DIVIDE_METIS,
    GNN_DIVIDE_FILE,
    GNN_N_DIVISIONS
} gnn_division;

/* Summed over the batches. */
typedef struct gnn_tally {
    int64_t all, busiest; /* of the devices together, and of the one that has most in each batch */
} gnn_tally;

typedef struct gnn_work {
    gnn_tally rows, edges;
    int64_t n_exchanged_rows, exchanged_bytes;
} gnn_work;

typedef struct gnn_case {
    int at[GNN_N_FACTORS]; /* the index of each factor's value */
    gnn_work single, divided[GNN_N_DIVISIONS];
} gnn_case;

typedef struct gnn_study {
    const char *store_path, *map_path, *out; /* the last two may be NULL */
    const gnn_observer *observer;
    gnn_data data;
    int64_t n_batches;
    bool has[GNN_N_DIVISIONS];
    int n_values[GNN_N_FACTORS];
    int64_t values[GNN_N_FACTORS][GNN_MAX_VALUES];
    gnn_settings settings[GNN_MAX_VALUES]; /* for each depth */
    int n_cases;
    gnn_case *cases; /* (devices, batch sizes, depths) */
} gnn_study;

static inline int64_t gnn_case_value(const gnn_study *s, const gnn_case *c, gnn_factor factor)
{
    return s->values[factor][c->at[factor]];
}

/* How much more the busiest device has than the mean one. */
static inline double gnn_tally_imbalance(gnn_tally load, int64_t n_devices)
{
    return load.all ? (double)load.busiest * (double)n_devices / (double)load.all - 1 : 0;
}

/* Samples the case's batches for this many devices. Without owners, they share the seeds. */
gnn_status gnn_study_count(const gnn_study *s, const gnn_case *c, int n_devices, const gnn_owners *owners,
                           gnn_work *out, gnn_error *err);

/* "random" and so on; NULL for GNN_DIVIDE_SEEDS. */
const char *gnn_division_partitioner(gnn_division division);
void gnn_study_report(const gnn_study *s, const gnn_case *c);
void gnn_study_print(const json_t *event);
gnn_status gnn_study_save_plot(const gnn_study *s, gnn_error *err);

#endif
