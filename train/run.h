/* The run folder, whose files docs/runs.md describes. One process at a time holds it. */
#ifndef GNN_TRAIN_RUN_H
#define GNN_TRAIN_RUN_H

#include <limits.h>

#include "train/weights_file.h"

#define GNN_RUN_VERSION 1
#define GNN_WEIGHTS_FILE "weights.safetensors"
#define GNN_CHECKPOINT_FILE "checkpoint.safetensors"
#define GNN_PREVIOUS_FILE "previous.safetensors"
#define GNN_METRICS_FILE "metrics.jsonl"
#define GNN_REPORT_FILE "report.html"
#define GNN_LEDGER_NAME "memory" /* of its files */
#define GNN_EVENTS_TASK "events" /* the kind of task that a temporal model records */
/* Where a classifier's files keep its frozen temporal model: what that run recorded, and before its tensors' names. */
#define GNN_ENCODER_KEY "encoder"
#define GNN_ENCODER_PREFIX "_encoder."

typedef struct gnn_run {
    const char *folder;
    int lock_fd, metrics_fd;
    int64_t metrics_bytes;
    const json_t *about;
    bool begun, has_checkpoint;
    bool replaces; /* an earlier run, which stays whole until this one has a checkpoint */
} gnn_run;

typedef struct gnn_run_path {
    char text[PATH_MAX + 1]; /* A name cut short is still too long to open. */
} gnn_run_path;

gnn_run_path gnn_run_file(const char *folder, const char *name);
/* Opens a run's weights or checkpoint, and refuses those of a newer version. Close `f` after a failure too. */
gnn_status gnn_run_read(const char *folder, const char *name, gnn_weights_file *f, gnn_error *err);

/* Creates and locks the folder, and changes nothing in it. With `resume` it opens the newest checkpoint, if there is
 * one. A run that is neither resumed nor to be replaced is an error. Close both after a failure too. */
gnn_status gnn_run_open(gnn_run *run, const char *folder, bool resume, bool force, gnn_weights_file *checkpoint,
                        gnn_error *err);
/* A run that never reached a checkpoint leaves nothing. */
void gnn_run_close(gnn_run *run);

/* Records `about`, which it borrows, and the options in that. A resumed run drops its metrics past metrics_bytes. */
gnn_status gnn_run_begin(gnn_run *run, int64_t metrics_bytes, const json_t *about, gnn_error *err);
/* Adds a line to the metrics, whole or not at all. */
gnn_status gnn_run_log(gnn_run *run, const json_t *event, gnn_error *err);
/* The checkpoint before it stays as the previous one. `weights` may be empty. It can fail with the checkpoint in place.
 */
gnn_status gnn_run_save_checkpoint(gnn_run *run, const gnn_buffer *checkpoint, const gnn_buffer *weights,
                                   bool *is_placed, gnn_error *err);
gnn_status gnn_run_save_result(gnn_run *run, const gnn_buffer *weights, const json_t *summary, gnn_error *err);

#endif
