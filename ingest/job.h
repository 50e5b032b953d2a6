/* What the steps of one build share: a place for temporary files, threads, and an observer. Each report of progress is
 * also the moment at which the build's use of the disk is measured. */
#ifndef GNN_INGEST_JOB_H
#define GNN_INGEST_JOB_H

#include "base/progress.h"

typedef struct gnn_spill gnn_spill;

typedef struct gnn_job {
    const char *scratch; /* a folder */
    const gnn_observer *observer;
    int n_threads;
    int64_t spilled_bytes;
    gnn_spill *spills; /* those that are open */

    /* Kept by gnn_job_watch. */
    const gnn_observer *caller;
    gnn_observer watcher;
    const char *stage;
    int64_t done, total, peak_disk_bytes;
} gnn_job;

/* Starts measuring. The job must stay where it is, and its scratch folder must be a writer's. */
void gnn_job_watch(gnn_job *job);
/* Repeats the latest report, so that a long step between two reports can be interrupted. */
gnn_status gnn_job_poll(gnn_job *job, gnn_error *err);
/* What the unfinished store and the temporary files take up now. */
int64_t gnn_job_disk_bytes(const gnn_job *job);

#endif
