#include "train/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/options.h"

#define SUMMARY_FILE "summary.json"
#define OPTIONS_FILE "options.yml"
#define ABOUT_FILE "run.json"
#define JSON_FOR_PEOPLE (JSON_INDENT(2) | JSON_REAL_PRECISION(9))

#define METRICS_DRAFT "." GNN_METRICS_FILE ".partial"

static const char *const names[] = {SUMMARY_FILE,     GNN_WEIGHTS_FILE, GNN_PREVIOUS_FILE, GNN_CHECKPOINT_FILE,
                                    GNN_METRICS_FILE, GNN_REPORT_FILE,  OPTIONS_FILE,      ABOUT_FILE};

gnn_run_path gnn_run_file(const char *folder, const char *name)
{
    gnn_run_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static bool holds(const gnn_run *run, const char *name)
{
    return access(gnn_run_file(run->folder, name).text, F_OK) == 0;
}

gnn_status gnn_run_read(const char *folder, const char *name, gnn_weights_file *f, gnn_error *err)
{
    gnn_status rc = gnn_weights_open(f, gnn_run_file(folder, name).text, true, err);
    json_int_t version = json_integer_value(json_object_get(f->about, "run_version"));
    if (rc || version <= GNN_RUN_VERSION) return rc;
    return gnn_fail(err, GNN_EINPUT, "%s: the run has version %lld, which needs a newer gnnstream", f->path, version);
}

static gnn_status read_checkpoint(const gnn_run *run, gnn_weights_file *f, gnn_error *err)
{
    bool has_latest = holds(run, GNN_CHECKPOINT_FILE), has_previous = holds(run, GNN_PREVIOUS_FILE);
    gnn_status rc = gnn_run_read(run->folder, has_latest ? GNN_CHECKPOINT_FILE : GNN_PREVIOUS_FILE, f, err);
    if (rc != GNN_ECORRUPT || !has_latest || !has_previous) return rc;
    gnn_error cause = *err;
    return gnn_fail(err, rc, "%s; delete it to resume from " GNN_PREVIOUS_FILE, cause.message);
}

gnn_status gnn_run_open(gnn_run *run, const char *folder, bool resume, bool force, gnn_weights_file *checkpoint,
                        gnn_error *err)
{
    *run = (gnn_run){.folder = folder, .lock_fd = -1, .metrics_fd = -1};
    gnn_status rc = gnn_make_folders(folder, err);
    if (rc) return rc;
    run->lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A file system without locks is no reason to refuse. */
    if (flock(run->lock_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return gnn_fail(err, GNN_EIO, "%s: another gnn-train is using the folder", folder);
    run->has_checkpoint = resume && (holds(run, GNN_CHECKPOINT_FILE) || holds(run, GNN_PREVIOUS_FILE));
    if (run->has_checkpoint) return read_checkpoint(run, checkpoint, err);
    const char *found = NULL;
    for (size_t i = 0; i < GNN_COUNT_OF(names) && !found; i++) found = holds(run, names[i]) ? names[i] : NULL;
    run->replaces = found && force;
    if (!found || force) return GNN_OK;
    if (resume && holds(run, GNN_WEIGHTS_FILE))
        return gnn_fail(err, GNN_EIO,
                        "%s: the run has weights but no checkpoint to resume; start another from them with --init, or "
                        "replace it with --force",
                        folder);
    if (resume && holds(run, ABOUT_FILE)) return GNN_OK;
    return gnn_fail(err, GNN_EIO,
                    "%s: the folder holds a run already (%s); go on with --resume, choose another --out, or replace it "
                    "with --force",
                    folder, found);
}

static gnn_status discard(const gnn_run *run, const char *name, gnn_error *err)
{
    gnn_run_path path = gnn_run_file(run->folder, name);
    return !unlink(path.text) || errno == ENOENT ? GNN_OK : gnn_fail_errno(err, "%s: cannot remove", path.text);
}

static gnn_run_path metrics_path(const gnn_run *run)
{
    return gnn_run_file(run->folder, run->replaces ? METRICS_DRAFT : GNN_METRICS_FILE);
}

void gnn_run_close(gnn_run *run)
{
    if (run->begun && !run->has_checkpoint) {
        unlink(metrics_path(run).text);
        if (!run->replaces)
            unlink(gnn_run_file(run->folder, OPTIONS_FILE).text), unlink(gnn_run_file(run->folder, ABOUT_FILE).text);
    }
    if (run->metrics_fd >= 0) close(run->metrics_fd);
    if (run->lock_fd >= 0) close(run->lock_fd);
}

/* Writes the run's description, after up to two other files. */
static gnn_status write_with_description(const gnn_run *run, const gnn_new_file *others, int n_others, gnn_error *err)
{
    char *options = gnn_config_text(json_object_get(run->about, "options")),
         *text = json_dumps(run->about, JSON_FOR_PEOPLE);
    gnn_status rc = options && text ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!rc) {
        gnn_new_file files[4];
        for (int i = 0; i < n_others; i++) files[i] = others[i];
        files[n_others] = (gnn_new_file){ABOUT_FILE, text, strlen(text)};
        files[n_others + 1] = (gnn_new_file){OPTIONS_FILE, options, strlen(options)};
        rc = gnn_write_files(run->folder, files, n_others + 2, err);
    }
    gnn_free(options);
    gnn_free(text);
    return rc;
}

gnn_status gnn_run_begin(gnn_run *run, int64_t metrics_bytes, const json_t *about, gnn_error *err)
{
    run->about = about;
    run->begun = true;
    gnn_status rc = run->replaces ? GNN_OK : write_with_description(run, NULL, 0, err);
    if (!rc && run->has_checkpoint) rc = discard(run, SUMMARY_FILE, err);
    if (rc) return rc;
    gnn_run_path path = metrics_path(run);
    run->metrics_fd = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (run->metrics_fd < 0) return gnn_fail_errno(err, "%s: cannot create", path.text);
    run->metrics_bytes = gnn_min(metrics_bytes, lseek(run->metrics_fd, 0, SEEK_END));
    return ftruncate(run->metrics_fd, run->metrics_bytes) ? gnn_fail_errno(err, "%s: cannot write", path.text) : GNN_OK;
}

gnn_status gnn_run_log(gnn_run *run, const json_t *event, gnn_error *err)
{
    char *line = json_dumps(event, JSON_REAL_PRECISION(9));
    if (!line) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    size_t bytes = strlen(line) + 1;
    line[bytes - 1] = '\n';
    gnn_status rc = gnn_write_at(run->metrics_fd, gnn_run_file(run->folder, GNN_METRICS_FILE).text, line, bytes,
                                 run->metrics_bytes, err);
    gnn_free(line);
    if (rc) (void)!ftruncate(run->metrics_fd, run->metrics_bytes);
    else run->metrics_bytes += (int64_t)bytes;
    return rc;
}

/* Once the new checkpoint is in place, nothing of the earlier run may stay beside it, even if the save failed with
 * `rc`. Resuming writes the weights and the description again. */
static gnn_status drop_earlier_run(gnn_run *run, gnn_status rc, gnn_error *err)
{
    static const char *const outdated[] = {GNN_PREVIOUS_FILE, SUMMARY_FILE, GNN_REPORT_FILE, GNN_METRICS_FILE,
                                           GNN_WEIGHTS_FILE,  OPTIONS_FILE, ABOUT_FILE};
    enum { N_NOT_WRITTEN = 4 };
    gnn_error later;
    for (size_t i = 0, n = rc ? GNN_COUNT_OF(outdated) : N_NOT_WRITTEN; i < n; i++) {
        gnn_status status = discard(run, outdated[i], rc ? &later : err);
        if (!rc) rc = status;
    }
    gnn_run_path draft = metrics_path(run), metrics = gnn_run_file(run->folder, GNN_METRICS_FILE);
    run->replaces = false;
    if (!rename(draft.text, metrics.text)) return rc;
    if (!rc) rc = gnn_fail_errno(err, "%s: cannot replace", metrics.text);
    unlink(draft.text);
    return rc;
}

static ino_t checkpoint_inode(const gnn_run *run)
{
    struct stat info;
    return stat(gnn_run_file(run->folder, GNN_CHECKPOINT_FILE).text, &info) ? 0 : info.st_ino;
}

gnn_status gnn_run_save_checkpoint(gnn_run *run, const gnn_buffer *checkpoint, const gnn_buffer *weights,
                                   bool *is_placed, gnn_error *err)
{
    ino_t before = checkpoint_inode(run);
    gnn_status rc = gnn_sync_path(metrics_path(run).text, err);
    if (!rc && run->has_checkpoint && holds(run, GNN_CHECKPOINT_FILE)) {
        /* A second name, so that the latest never goes missing. Without hard links there is no previous one. */
        rc = discard(run, GNN_PREVIOUS_FILE, err);
        (void)!link(gnn_run_file(run->folder, GNN_CHECKPOINT_FILE).text,
                    gnn_run_file(run->folder, GNN_PREVIOUS_FILE).text);
    }
    const gnn_new_file files[] = {{GNN_CHECKPOINT_FILE, checkpoint->data, checkpoint->capacity},
                                  {GNN_WEIGHTS_FILE, weights->data, weights->capacity}};
    int n_files = weights->data ? 2 : 1;
    if (!rc)
        rc = run->replaces ? write_with_description(run, files, n_files, err)
                           : gnn_write_files(run->folder, files, n_files, err);
    *is_placed = !rc || checkpoint_inode(run) != before;
    run->has_checkpoint |= *is_placed;
    return *is_placed && run->replaces ? drop_earlier_run(run, rc, err) : rc;
}

gnn_status gnn_run_save_result(gnn_run *run, const gnn_buffer *weights, const json_t *summary, gnn_error *err)
{
    char *text = json_dumps(summary, JSON_FOR_PEOPLE);
    if (!text) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    const gnn_new_file files[] = {{GNN_WEIGHTS_FILE, weights->data, weights->capacity},
                                  {SUMMARY_FILE, text, strlen(text)}};
    gnn_status rc = gnn_write_files(run->folder, files, GNN_COUNT_OF(files), err);
    gnn_free(text);
    return rc;
}
