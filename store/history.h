/* Private to store/: the part of a ledger that is on the disk, and its versions. A version is one journal up to one of
 * its runs, and the last record of a row there counts. When half of the journal is outdated, the records that count
 * move to a new one, and the old one stays as long as a version needs it. One thread at a time. */
#ifndef GNN_STORE_HISTORY_H
#define GNN_STORE_HISTORY_H

#include <stdatomic.h>

#include "store/journal.h"

typedef struct gnn_history {
    const gnn_ledger_spec *spec;
    gnn_buffer index;              /* uint32 for each row: its record in `present` + 1, or 0 for zeros */
    int64_t n_live;                /* rows that have a record */
    gnn_journal *present, *sealed; /* often the same; NULL if no row has a record */
    gnn_journal_run sealed_run;
    bool has_changed;                 /* since the last seal */
    bool has_swept;                   /* the drafts of killed processes */
    uint64_t kept_id;                 /* the journal of the last version kept */
    uint64_t held_id, held_before_id; /* those of the version held, and of the one held at that keep */
    _Atomic gnn_status failure;       /* after which the rows are unknown, until a clear or a revert */
    gnn_error cause;
    gnn_journal_reader reader;
    gnn_journal_list list;
    int64_t wanted[GNN_RUN_RECORDS];
} gnn_history;

/* The memory beside the struct, which must start as zeros. */
size_t gnn_history_bytes(const gnn_ledger_spec *spec);
gnn_status gnn_history_open(gnn_history *h, const gnn_ledger_spec *spec, gnn_error *err);
void gnn_history_close(gnn_history *h);

/* Any thread may ask for the failure that left the rows unknown. */
static inline gnn_status gnn_history_check(const gnn_history *h, gnn_error *err)
{
    gnn_status rc = h->failure;
    if (rc) *err = h->cause;
    return rc;
}

static inline uint32_t *gnn_history_entry(const gnn_history *h, int64_t row)
{
    return (uint32_t *)h->index.data + row;
}

static inline bool gnn_history_has(const gnn_history *h, int64_t row)
{
    return *gnn_history_entry(h, row) != 0;
}

gnn_status gnn_history_put(gnn_history *h, int64_t row, const void *data, gnn_error *err);
/* Says that the row will be put before it is next read or sealed, so that its record need not move. */
void gnn_history_outdate(gnn_history *h, int64_t row);

/* Visits up to GNN_RUN_RECORDS distinct rows in any order, with NULL for one of zeros. */
gnn_status gnn_history_read(gnn_history *h, const int64_t *rows, int64_t n, gnn_row_fn *visit, void *context,
                            gnn_error *err);
/* Visits every row that has a record. */
gnn_status gnn_history_scan(gnn_history *h, gnn_row_fn *visit, void *context, gnn_error *err);

/* As in ledger.h. */
gnn_status gnn_history_seal(gnn_history *h, json_t **version, gnn_error *err);
gnn_status gnn_history_keep(gnn_history *h, gnn_error *err);
void gnn_history_hold(gnn_history *h, const json_t *version);
void gnn_history_clear(gnn_history *h);
/* Once cleared, returns to the last seal. */
gnn_status gnn_history_revert(gnn_history *h, gnn_error *err);
/* Takes a version for the last seal, to be reverted to. */
gnn_status gnn_history_adopt(gnn_history *h, const json_t *version, gnn_error *err);

#endif
