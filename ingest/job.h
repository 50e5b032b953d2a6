/* What the steps of one build share: a place for temporary files, threads, and an observer. Each report of progress is
 * also the moment at which the build's use of the disk is measured. */
#ifndef GNN_INGEST_JOB_H
#define GNN_INGEST_JOB_H

#include "base/progress.h"
#include "store/writer.h"

typedef struct gnn_spill gnn_spill;

typedef struct gnn_job {
    gnn_writer *writer;
    const char *scratch; /* a folder */
    const gnn_observer *observer;
    int n_threads;
    int64_t spilled_bytes;
    gnn_spill *spills; /* those that are open */

    /* Kept by gnn_job_open. */
    const gnn_observer *caller;
    gnn_observer watcher;
    const char *stage;
    int64_t done, total, peak_disk_bytes;
} gnn_job;

/* Creates the writer and starts measuring, unless that is done. The job must stay where it is. */
gnn_status gnn_job_open(gnn_job *job, const char *path, bool force, gnn_error *err);
/* Due after its spills are destroyed. */
void gnn_job_close(gnn_job *job);
/* Repeats the latest report, so that a long step between two reports can be interrupted. */
gnn_status gnn_job_poll(gnn_job *job, gnn_error *err);
/* What the unfinished store and the temporary files take up now. */
int64_t gnn_job_disk_bytes(const gnn_job *job);

#endif
