#include "ingest/job.h"

#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/guard.h"
#include "ingest/spill.h"

int64_t gnn_job_disk_bytes(const gnn_job *job)
{
    char draft[PATH_MAX]; /* A writer's scratch folder lies beside its unfinished store. */
    snprintf(draft, sizeof draft, "%s/..", job->scratch);
    int64_t bytes = gnn_spills_disk_bytes(job->spills);
    FTS *walk = fts_open((char *[]){draft, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk) return bytes;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F) bytes += entry->fts_statp->st_blocks * S_BLKSIZE;
    fts_close(walk);
    return bytes;
}

static bool watch_progress(void *context, const char *stage, int64_t done, int64_t total)
{
    gnn_job *job = context;
    job->stage = stage;
    job->done = done;
    job->total = total;
    job->peak_disk_bytes = gnn_max(job->peak_disk_bytes, gnn_job_disk_bytes(job));
    gnn_error ignored;
    return !gnn_progress(job->caller, stage, done, total, &ignored);
}

static void pass_note(void *context, const char *text)
{
    gnn_note(((gnn_job *)context)->caller, "%s", text);
}

gnn_status gnn_job_open(gnn_job *job, const char *path, bool force, gnn_error *err)
{
    if (job->writer) return GNN_OK;
    gnn_status rc = gnn_guard_check(err); /* of the probes that chose how to read the source */
    if (!rc) rc = gnn_writer_create(path, force, &job->writer, err);
    if (rc) return rc;
    job->scratch = gnn_writer_scratch(job->writer);
    job->caller = job->observer;
    job->watcher = (gnn_observer){.context = job, .progress = watch_progress, .note = pass_note};
    job->observer = &job->watcher;
    return GNN_OK;
}

void gnn_job_close(gnn_job *job)
{
    gnn_writer_destroy(job->writer);
    if (job->writer) job->observer = job->caller;
    job->writer = NULL;
}

gnn_status gnn_job_poll(gnn_job *job, gnn_error *err)
{
    return job->stage ? gnn_progress(job->observer, job->stage, job->done, job->total, err) : GNN_OK;
}
