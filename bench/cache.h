/* gnn-bench cache: the same training run at many cache sizes, and its trace replayed under other policies.
 *
 *     cache.c (options) -> cache_runs.c (trains) -> cache_trace.c (replays) -> cache_report.c, cache_plot.c */
#ifndef GNN_BENCH_CACHE_H
#define GNN_BENCH_CACHE_H

#include "bench/cache_replay.h"
#include "train/trainer.h"

enum { GNN_MAX_SIZES = 32 }; /* of each cache */

typedef struct gnn_size_list {
    int n;
    gnn_size sizes[GNN_MAX_SIZES];
} gnn_size_list;

/* Rows are counted once a batch. */
typedef struct gnn_hits {
    int64_t n_rows, n_device_rows, n_host_rows;
} gnn_hits;

typedef struct gnn_answer {
    double mean_loss, last_loss;
    uint64_t weights_hash;
} gnn_answer;

typedef enum gnn_stage { GNN_STAGE_SAMPLE, GNN_STAGE_READ, GNN_STAGE_COMPUTE, GNN_N_STAGES } gnn_stage;

typedef struct gnn_point {
    int64_t n_device_rows, n_host_rows; /* the capacities: as planned, or as asked for if they did not fit */
    bool fits;                          /* if not, nothing below is set */
    gnn_answer answer;
    gnn_hits hits, replays[GNN_N_POLICIES];
    int64_t disk_read_bytes;
    double seeds_per_s, stage_seconds[GNN_N_STAGES]; /* NaN on the simulator */
} gnn_point;

typedef struct gnn_sweep {
    const char *store_path;
    const gnn_observer *observer;
    gnn_train_options options;
    gnn_settings settings;
    char device[256];
    int n_ranks;
    bool on_gpu;
    int64_t n_nodes;
    size_t row_bytes;
    gnn_size_list gpu, host;
    int n_points;
    gnn_point *points;      /* (gpu.n, host.n) */
    const gnn_point *first; /* that fits */
} gnn_sweep;

/* An epoch's training pass, cut short where the sweep's steps end. */
gnn_pass gnn_sweep_pass(const gnn_sweep *s, const gnn_data *d, int64_t epoch, int64_t n_steps_done);

/* Trains at every point, reporting each. Fails if none fits. */
gnn_status gnn_sweep_train(gnn_sweep *s, gnn_error *err);
/* Samples the runs' batches once more, and fills and reports the points' replays. */
gnn_status gnn_sweep_replay(gnn_sweep *s, gnn_error *err);
/* Fails with GNN_ENOMEM if the replays would not keep the budget. */
gnn_status gnn_sweep_check_replay_memory(const gnn_sweep *s, const gnn_data *d, gnn_error *err);

/* Fail with GNN_ENUMERIC unless a point's answer is the first point's, and its counts those of our policy's replay. */
gnn_status gnn_sweep_check_answer(const gnn_sweep *s, const gnn_point *p, gnn_error *err);
gnn_status gnn_sweep_check_replay(const gnn_sweep *s, const gnn_point *p, gnn_error *err);

/* The busiest stage, or NULL if the point was not timed. */
const char *gnn_point_limit(const gnn_point *p);
/* `problem` says why the point did not fit, if so. */
void gnn_sweep_report_run(const gnn_sweep *s, const gnn_point *p, const char *problem);
void gnn_sweep_report_replays(const gnn_sweep *s, const gnn_point *p);
void gnn_sweep_print(const json_t *event);
gnn_status gnn_sweep_save_csv(const gnn_sweep *s, gnn_error *err);
gnn_status gnn_sweep_save_plot(const gnn_sweep *s, gnn_error *err);

static inline size_t gnn_sweep_bytes(const gnn_sweep *s, int64_t n_rows)
{
    return (size_t)n_rows * s->row_bytes;
}

/* The rows of a cache of this size. */
static inline int64_t gnn_sweep_rows(const gnn_sweep *s, gnn_size size)
{
    return gnn_min(s->n_nodes, (int64_t)(gnn_size_bytes(size, gnn_sweep_bytes(s, s->n_nodes)) / s->row_bytes));
}

#endif
