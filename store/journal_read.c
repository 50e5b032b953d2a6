/* Reads a ledger's records in waves: as many reads as the queue and the staging space hold, with near records merged
 * into one. Nothing is passed on before its checksum is checked. */
#include "store/journal.h"

#include <fcntl.h>
#include <inttypes.h>

#define WAVE_BYTES GNN_MIB
#define READ_BYTES (256 * GNN_KIB) /* the most in a read of several records */

#define damaged(err, j, format, ...)                                                                                   \
    gnn_fail(err, GNN_ECORRUPT, "%s: the file is damaged: " format, (j)->path, __VA_ARGS__)

typedef struct pass {
    gnn_journal *journal;
    gnn_journal_reader *reader;
    const int64_t *wanted, *rows;
    int64_t n, n_started, n_delivered;
    gnn_row_fn *visit;
    void *context;
} pass;

static size_t staging_bytes(const gnn_ledger_spec *spec)
{
    return WAVE_BYTES + (size_t)gnn_record_bytes(spec) + 2 * GNN_BLOCK_BYTES;
}

/* Twice, for the page cache that a transfer holds without O_DIRECT; and the queue's ring or stacks. */
size_t gnn_journal_reader_bytes(const gnn_ledger_spec *spec)
{
    return 2 * staging_bytes(spec) + 256 * GNN_KIB;
}

void gnn_journal_reader_close(gnn_journal_reader *r)
{
    if (r->queue) r->queue->close(r->queue);
    gnn_buffer_free(&r->staging);
}

static gnn_status prepare(const gnn_journal *j, gnn_journal_reader *r, gnn_error *err)
{
    if (!r->queue && gnn_queue_open_uring(j->fd, &r->queue) && gnn_queue_open_pread(&r->queue))
        return gnn_no_memory(err, j->path);
    return r->staging.data ? GNN_OK : gnn_buffer_alloc(&r->staging, staging_bytes(j->spec), 1, err);
}

static bool is_possible(gnn_journal_run run)
{
    return run.n > 0 && run.n <= GNN_RUN_RECORDS && run.first >= 0 && run.first <= GNN_MAX_RECORDS;
}

/* Whether the list keeps replaying in bounds, and brings it to an end. */
static bool is_sound(const gnn_journal *j, gnn_journal_run run, const gnn_journal_list *list)
{
    for (int64_t i = 0; i < run.n; i++)
        if (list->rows[i] < 0 || list->rows[i] >= j->spec->n_rows) return false;
    return !list->before.n || (is_possible(list->before) && list->before.first < run.first);
}

gnn_status gnn_journal_read_list(gnn_journal *j, gnn_journal_reader *r, gnn_journal_run run, gnn_journal_list *list,
                                 gnn_error *err)
{
    if (!is_possible(run) || gnn_journal_end(j, run) > j->written_bytes)
        return damaged(err, j, "it ends at byte %" PRId64 ", and lacks the index of this version", j->written_bytes);
    int64_t at = (run.first + run.n) * gnn_record_bytes(j->spec), begin = gnn_block_floor(at);
    gnn_status rc = prepare(j, r, err);
    if (!rc)
        rc = gnn_journal_transfer(j, false, r->staging.data, (size_t)(gnn_journal_end(j, run) - begin), begin, err);
    if (rc) return rc;
    memcpy(list, (char *)r->staging.data + (at - begin), gnn_list_bytes(run.n));
    uint64_t checksum = gnn_journal_checksum(j, run.first + run.n, GNN_LIST_ROW, list, gnn_list_bytes(run.n));
    if (checksum == run.checksum && is_sound(j, run, list)) return GNN_OK;
    return damaged(err, j, "the index at byte %" PRId64 " fails its check", at);
}

static int64_t record_begin(const pass *p, int64_t i)
{
    return p->wanted[i] / GNN_RUN_RECORDS * gnn_record_bytes(p->journal->spec);
}

static int64_t record_end(const pass *p, int64_t i)
{
    return record_begin(p, i) + gnn_record_bytes(p->journal->spec);
}

/* Starts a read of the next records, unless not even one fits in what is left of the staging space. */
static bool start(pass *p, gnn_read *read, size_t *staged_bytes)
{
    gnn_journal_reader *r = p->reader;
    int64_t begin = gnn_block_floor(record_begin(p, p->n_started)), end = begin;
    for (int64_t room = (int64_t)(r->staging.capacity - *staged_bytes); p->n_started < p->n; p->n_started++) {
        int64_t wider = gnn_block_ceil(record_end(p, p->n_started));
        if (wider - begin > room || gnn_block_floor(record_begin(p, p->n_started)) > end + (int64_t)GNN_BLOCK_BYTES)
            break;
        end = wider;
        room = gnn_min(room, READ_BYTES);
    }
    if (end == begin) return false;
    *read = (gnn_read){.fd = p->journal->fd,
                       .data = (char *)r->staging.data + *staged_bytes,
                       .offset = begin,
                       .bytes = (size_t)(end - begin)};
    *staged_bytes += read->bytes;
    r->queue->submit(r->queue, read);
    return true;
}

static gnn_status deliver(pass *p, const gnn_read *read, gnn_error *err)
{
    gnn_journal *j = p->journal;
    size_t row_bytes = j->spec->row_bytes;
    gnn_status rc = read->whole ? GNN_OK : gnn_journal_transfer(j, false, read->data, read->bytes, read->offset, err);
    int64_t end = read->offset + (int64_t)read->bytes;
    for (; !rc && p->n_delivered < p->n_started && record_end(p, p->n_delivered) <= end; p->n_delivered++) {
        int64_t wanted = p->wanted[p->n_delivered], at = record_begin(p, p->n_delivered);
        int64_t row = p->rows[wanted % GNN_RUN_RECORDS];
        const char *data = read->data + (at - read->offset);
        uint64_t checksum = gnn_journal_checksum(j, wanted / GNN_RUN_RECORDS, row, data, row_bytes);
        if (memcmp(data + row_bytes, &checksum, sizeof checksum) != 0)
            return damaged(err, j, "row %" PRId64 ", at byte %" PRId64 ", fails its checksum", row, at);
        rc = p->visit(p->context, row, data, err);
    }
    return rc;
}

static gnn_status read_wave(pass *p, gnn_error *err)
{
    gnn_journal_reader *r = p->reader;
    int n_reads = 0;
    size_t staged_bytes = 0;
    while (n_reads < GNN_QUEUE_DEPTH && p->n_started < p->n && start(p, &r->reads[n_reads], &staged_bytes)) n_reads++;
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n_reads; k++) {
        r->queue->wait(r->queue, &r->reads[k]);
        if (!rc) rc = deliver(p, &r->reads[k], err);
    }
    if (!p->journal->is_direct) posix_fadvise(p->journal->fd, 0, 0, POSIX_FADV_DONTNEED);
    return rc;
}

gnn_status gnn_journal_read(gnn_journal *j, gnn_journal_reader *r, const int64_t *wanted, int64_t n,
                            const int64_t *rows, gnn_row_fn *visit, void *context, gnn_error *err)
{
    if (!n) return GNN_OK;
    pass p = {.journal = j, .reader = r, .wanted = wanted, .rows = rows, .n = n, .visit = visit, .context = context};
    gnn_status rc = record_end(&p, n - 1) > j->written_bytes ? gnn_journal_flush(j, err) : GNN_OK;
    if (!rc) rc = prepare(j, r, err);
    while (!rc && p.n_delivered < n) rc = read_wave(&p, err);
    return rc;
}
