/* Names, creates, writes and removes a ledger's files. */
#include "store/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/io.h"
#include "base/random.h"

#define WRITE_BYTES (512 * GNN_KIB)
#define DRAFT_SUFFIX ".partial"
#define SUFFIX ".rows"
#define ID_DIGITS 16

static size_t tail_bytes(const gnn_ledger_spec *spec)
{
    return WRITE_BYTES + (size_t)gnn_record_bytes(spec) + sizeof(gnn_journal_list) + GNN_BLOCK_BYTES;
}

size_t gnn_journal_bytes(const gnn_ledger_spec *spec)
{
    return sizeof(gnn_journal) + tail_bytes(spec) + sizeof(gnn_journal_list) + 2 * GNN_BLOCK_BYTES;
}

uint64_t gnn_journal_checksum(const gnn_journal *j, int64_t record, int64_t row, const void *data, size_t bytes)
{
    return XXH3_64bits_withSeed(data, bytes, gnn_key_fold(gnn_key_fold(j->id, (uint64_t)record), (uint64_t)row));
}

/* A name cut short is still too long to open. */
static void write_path(const gnn_journal *j, const char *suffix, char path[PATH_MAX + 1])
{
    snprintf(path, PATH_MAX + 1, "%s/%s.%016" PRIx64 "%s", j->spec->folder, j->spec->name, j->id, suffix);
}

static void set_direct(gnn_journal *j, bool is_wanted)
{
    j->is_direct = !fcntl(j->fd, F_SETFL, is_wanted ? O_DIRECT : 0) && is_wanted;
    if (!j->is_direct) posix_fadvise(j->fd, 0, 0, POSIX_FADV_RANDOM);
}

static gnn_status open_published(gnn_journal *j, gnn_error *err)
{
    write_path(j, SUFFIX, j->path);
    j->fd = open(j->path, O_RDONLY | O_CLOEXEC);
    if (j->fd < 0) return gnn_fail_errno(err, "%s: cannot open", j->path);
    set_direct(j, true);
    j->is_published = true;
    j->written_bytes = lseek(j->fd, 0, SEEK_END);
    return GNN_OK;
}

/* A random id keeps its name apart from those of any other run, and ties each checksum to the file. */
static gnn_status prepare_draft(gnn_journal *j, gnn_error *err)
{
    while (!j->id)
        if (TEMP_FAILURE_RETRY(getrandom(&j->id, sizeof j->id, 0)) < 0)
            return gnn_fail_errno(err, "%s: cannot draw a name for a file", j->spec->folder);
    write_path(j, DRAFT_SUFFIX, j->path);
    j->is_ours = true;
    gnn_status rc = gnn_buffer_alloc(&j->tail, tail_bytes(j->spec), 1, err);
    return rc ? rc : gnn_buffer_alloc(&j->list, 1, sizeof(gnn_journal_list), err);
}

gnn_status gnn_journal_open(const gnn_ledger_spec *spec, uint64_t id, gnn_journal **out, gnn_error *err)
{
    *out = NULL;
    gnn_journal *j = gnn_calloc(1, sizeof *j);
    if (!j) return gnn_no_memory(err, spec->folder);
    *j = (gnn_journal){.spec = spec, .id = id, .fd = -1};
    gnn_status rc = id ? open_published(j, err) : prepare_draft(j, err);
    if (rc) gnn_journal_close(j);
    else *out = j;
    return rc;
}

void gnn_journal_close(gnn_journal *j)
{
    if (!j) return;
    if (j->fd >= 0 && j->is_ours && !j->spec->is_scratch)
        (void)!(j->kept_bytes ? ftruncate(j->fd, j->kept_bytes) : unlink(j->path));
    if (j->fd >= 0) close(j->fd);
    gnn_buffer_free(&j->tail);
    gnn_buffer_free(&j->list);
    gnn_free(j);
}

static gnn_status create_file(gnn_journal *j, gnn_error *err)
{
    if (j->spec->is_scratch) j->fd = open(j->spec->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (j->fd < 0) {
        j->fd = open(j->path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
        if (j->fd < 0) return gnn_fail_errno(err, "%s: cannot create", j->path);
        if (j->spec->is_scratch) unlink(j->path);
    }
    if (j->spec->is_scratch) snprintf(j->path, sizeof j->path, "%s (scratch for %s)", j->spec->folder, j->spec->name);
    set_direct(j, true);
    return GNN_OK;
}

static gnn_status try_transfer(const gnn_journal *j, bool is_write, void *data, size_t bytes, int64_t at,
                               gnn_error *err)
{
    return is_write ? gnn_write_at(j->fd, j->path, data, bytes, at, err)
                    : gnn_read_at(j->fd, j->path, data, bytes, at, NULL, err);
}

gnn_status gnn_journal_transfer(gnn_journal *j, bool is_write, void *data, size_t bytes, int64_t at, gnn_error *err)
{
    if (j->is_direct) {
        if (!try_transfer(j, is_write, data, bytes, at, err)) return GNN_OK;
        set_direct(j, false); /* Some file systems refuse it only now, and it hides the cause of a short write. */
    }
    gnn_status rc = try_transfer(j, is_write, data, bytes, at, err);
    if (!rc && is_write && fdatasync(j->fd)) rc = gnn_fail_errno(err, "%s: cannot write", j->path);
    posix_fadvise(j->fd, 0, 0, POSIX_FADV_DONTNEED);
    return rc;
}

static int64_t held_bytes(const gnn_journal *j)
{
    return j->n_records * gnn_record_bytes(j->spec) - j->tail_at;
}

/* Writes the start of the tail, filled up to a whole block. */
static gnn_status write_tail(gnn_journal *j, int64_t bytes, gnn_error *err)
{
    gnn_status rc = j->fd < 0 ? create_file(j, err) : GNN_OK;
    memset((char *)j->tail.data + bytes, 0, (size_t)(gnn_block_ceil(bytes) - bytes));
    return rc ? rc : gnn_journal_transfer(j, true, j->tail.data, (size_t)gnn_block_ceil(bytes), j->tail_at, err);
}

/* The last block stays in the tail if it is not full, and is written again. */
gnn_status gnn_journal_flush(gnn_journal *j, gnn_error *err)
{
    int64_t held = held_bytes(j), whole = gnn_block_floor(held);
    gnn_status rc = write_tail(j, held, err);
    if (rc) return rc;
    memmove(j->tail.data, (char *)j->tail.data + whole, (size_t)(held - whole));
    j->written_bytes = j->tail_at + held;
    j->tail_at += whole;
    return GNN_OK;
}

int64_t gnn_journal_end(const gnn_journal *j, gnn_journal_run run)
{
    return gnn_block_ceil((run.first + run.n) * gnn_record_bytes(j->spec) + (int64_t)gnn_list_bytes(run.n));
}

void gnn_journal_rewind(gnn_journal *j, gnn_journal_run run)
{
    j->last = run;
    if (!j->is_ours) return;
    j->written_bytes = gnn_journal_end(j, run);
    j->n_records = gnn_ceil_div(j->written_bytes, gnn_record_bytes(j->spec));
    j->n_open = 0;
    j->tail_at = gnn_block_floor(j->n_records * gnn_record_bytes(j->spec));
    memset(j->tail.data, 0, GNN_BLOCK_BYTES);
}

gnn_status gnn_journal_commit(gnn_journal *j, gnn_error *err)
{
    if (!j->n_open) return GNN_OK;
    gnn_journal_list *list = j->list.data;
    list->before = j->last;
    size_t bytes = gnn_list_bytes(j->n_open);
    memcpy((char *)j->tail.data + held_bytes(j), list, bytes);
    gnn_status rc = write_tail(j, held_bytes(j) + (int64_t)bytes, err);
    if (rc) return rc;
    uint64_t checksum = gnn_journal_checksum(j, j->n_records, GNN_LIST_ROW, list, bytes);
    gnn_journal_rewind(j, (gnn_journal_run){j->n_records - j->n_open, j->n_open, checksum});
    return GNN_OK;
}

gnn_status gnn_journal_append(gnn_journal *j, int64_t row, const void *data, gnn_error *err)
{
    gnn_status rc = j->n_open == GNN_RUN_RECORDS ? gnn_journal_commit(j, err) : GNN_OK;
    if (!rc && held_bytes(j) >= (int64_t)WRITE_BYTES) rc = gnn_journal_flush(j, err);
    if (rc) return rc;
    if (j->n_records > GNN_MAX_RECORDS)
        return gnn_fail(err, GNN_ERANGE, "%s: too many rows are in use; the limit is a billion", j->path);
    uint64_t checksum = gnn_journal_checksum(j, j->n_records, row, data, j->spec->row_bytes);
    memcpy(mempcpy((char *)j->tail.data + held_bytes(j), data, j->spec->row_bytes), &checksum, sizeof checksum);
    ((gnn_journal_list *)j->list.data)->rows[j->n_open++] = row;
    j->n_records++;
    return GNN_OK;
}

gnn_status gnn_journal_publish(gnn_journal *j, gnn_error *err)
{
    gnn_status rc = gnn_journal_commit(j, err);
    if (rc || j->spec->is_scratch) return rc;
    char path[PATH_MAX + 1];
    write_path(j, SUFFIX, path);
    if (strcmp(j->path, path) != 0 && rename(j->path, path)) return gnn_fail_errno(err, "%s: cannot create", path);
    memcpy(j->path, path, sizeof path);
    if (fdatasync(j->fd)) return gnn_fail_errno(err, "%s: cannot flush to disk", path);
    if (!j->is_published) rc = gnn_sync_path(j->spec->folder, err);
    j->is_published = !rc;
    return rc;
}

/* The id in a file's name, or 0 if it is not such a file of this ledger. */
static uint64_t id_in(const char *file, const char *name, bool drafts_only)
{
    size_t length = strlen(name);
    if (strncmp(file, name, length) != 0 || file[length] != '.') return 0;
    const char *digits = file + length + 1;
    if (strspn(digits, "0123456789abcdef") != ID_DIGITS) return 0;
    bool matches = !strcmp(digits + ID_DIGITS, DRAFT_SUFFIX) || (!drafts_only && !strcmp(digits + ID_DIGITS, SUFFIX));
    return matches ? strtoull(digits, NULL, 16) : 0;
}

gnn_status gnn_journal_sweep(const char *folder, const char *name, bool drafts_only, const uint64_t *spared,
                             int n_spared, gnn_error *err)
{
    DIR *files = opendir(folder);
    if (!files) return errno == ENOENT ? GNN_OK : gnn_fail_errno(err, "%s: cannot list the folder", folder);
    gnn_status rc = GNN_OK;
    for (const struct dirent *file; !rc && (file = readdir(files));) {
        uint64_t id = id_in(file->d_name, name, drafts_only);
        for (int i = 0; i < n_spared; i++)
            if (id == spared[i]) id = 0;
        if (id && unlinkat(dirfd(files), file->d_name, 0) && errno != ENOENT)
            rc = gnn_fail_errno(err, "%s/%s: cannot remove", folder, file->d_name);
    }
    closedir(files);
    return rc;
}
