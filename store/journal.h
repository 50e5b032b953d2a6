/* Private to store/: one file of a ledger. It is a sequence of records of one size, each a row and its checksum, and
 * only grows at its end. A run of records is followed by a list of their rows, which also names the run before it. So
 * one run stands for all that was written up to it. docs/ledger.md has the bytes. One thread at a time. */
#ifndef GNN_STORE_JOURNAL_H
#define GNN_STORE_JOURNAL_H

#include <limits.h>

#include "store/catalog.h"
#include "store/ledger.h"
#include "store/queue.h"

#define GNN_RUN_RECORDS 16384                /* the most in a run */
#define GNN_MAX_RECORDS (UINT32_MAX - 65536) /* where the last may be, leaving room for a list */

typedef struct gnn_journal_run {
    int64_t first, n;  /* its records; with n == 0, there is no such run */
    uint64_t checksum; /* of its list */
} gnn_journal_run;

typedef struct gnn_journal_list {
    gnn_journal_run before;
    int64_t rows[GNN_RUN_RECORDS];
} gnn_journal_list;

typedef struct gnn_journal {
    const gnn_ledger_spec *spec;
    uint64_t id; /* in its name; never 0 */
    char path[PATH_MAX + 1];
    int fd; /* -1 until the first write */
    bool is_ours, is_direct, is_published;
    int64_t kept_bytes;    /* what stays when it is closed, if it is ours */
    gnn_journal_run last;  /* the last run that was committed */
    int64_t n_records;     /* the next record's number */
    int64_t n_open;        /* records since that run */
    int64_t written_bytes; /* what a read can see */
    int64_t tail_at;       /* the file offset of `tail` */
    gnn_buffer tail;       /* the last bytes appended */
    gnn_buffer list;       /* a gnn_journal_list of the open run */
} gnn_journal;

static inline int64_t gnn_record_bytes(const gnn_ledger_spec *spec)
{
    return (int64_t)(spec->row_bytes + sizeof(uint64_t));
}

/* The memory of a journal that is written. */
size_t gnn_journal_bytes(const gnn_ledger_spec *spec);

/* Makes one with no file yet, or with id != 0, opens a published one for reading. */
gnn_status gnn_journal_open(const gnn_ledger_spec *spec, uint64_t id, gnn_journal **out, gnn_error *err);
void gnn_journal_close(gnn_journal *j);

/* After a failure of any of these, all records appended before can still be read or committed. */
gnn_status gnn_journal_append(gnn_journal *j, int64_t row, const void *data, gnn_error *err);
/* Writes the records so far. */
gnn_status gnn_journal_flush(gnn_journal *j, gnn_error *err);
/* Ends the open run. No later write touches a block of it. */
gnn_status gnn_journal_commit(gnn_journal *j, gnn_error *err);
/* Commits, and unless it is scratch, makes the file durable under its lasting name. */
gnn_status gnn_journal_publish(gnn_journal *j, gnn_error *err);
/* Goes on from the end of a run, forgetting all that followed it. */
void gnn_journal_rewind(gnn_journal *j, gnn_journal_run run);
/* The file's size if it ended with this run. */
int64_t gnn_journal_end(const gnn_journal *j, gnn_journal_run run);

/* Removes the files of a ledger's name but for the `spared` ids; with `drafts_only`, those never published. */
gnn_status gnn_journal_sweep(const char *folder, const char *name, bool drafts_only, const uint64_t *spared,
                             int n_spared, gnn_error *err);

/* What reading needs. The zero value is ready. */
typedef struct gnn_journal_reader {
    gnn_queue *queue;
    gnn_buffer staging;
    gnn_read reads[GNN_QUEUE_DEPTH];
} gnn_journal_reader;

size_t gnn_journal_reader_bytes(const gnn_ledger_spec *spec);
void gnn_journal_reader_close(gnn_journal_reader *r);

/* Reads and checks a run's list. */
gnn_status gnn_journal_read_list(gnn_journal *j, gnn_journal_reader *r, gnn_journal_run run, gnn_journal_list *list,
                                 gnn_error *err);

/* Each of `wanted`, which ascend, is a record's number * GNN_RUN_RECORDS + the place in `rows` of the row that it
 * holds. They are read together, checked, and passed to `visit`. */
gnn_status gnn_journal_read(gnn_journal *j, gnn_journal_reader *r, const int64_t *wanted, int64_t n,
                            const int64_t *rows, gnn_row_fn *visit, void *context, gnn_error *err);

/* Shared by the two halves. A transfer is blocking and of whole blocks; it leaves nothing in the page cache. */
gnn_status gnn_journal_transfer(gnn_journal *j, bool is_write, void *data, size_t bytes, int64_t at, gnn_error *err);
uint64_t gnn_journal_checksum(const gnn_journal *j, int64_t record, int64_t row, const void *data, size_t bytes);
#define GNN_LIST_ROW (-1) /* stands for the row in a list's checksum */

static inline size_t gnn_list_bytes(int64_t n_records)
{
    return sizeof(gnn_journal_run) + (size_t)n_records * sizeof(int64_t);
}

static inline int64_t gnn_block_floor(int64_t offset)
{
    return offset & -(int64_t)GNN_BLOCK_BYTES;
}

static inline int64_t gnn_block_ceil(int64_t offset)
{
    return (int64_t)gnn_round_up((size_t)offset, GNN_BLOCK_BYTES);
}

#endif
