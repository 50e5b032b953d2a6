/* A ledger is a table that training rewrites, such as node memory. Its rows start as zeros and cost nothing until they
 * are used. Those in use live in a cache, and the others in a run's folder, where no write ever replaces a row of a
 * version that is still wanted. So a kill at any moment leaves each checkpoint's version whole.
 *
 * Any thread may call these. Pins, marks, unpins and keeps may overlap each other, and all but marks may overlap a
 * seal. Nothing overlaps the other calls. docs/ledger.md has the files and the costs. */
#ifndef GNN_STORE_LEDGER_H
#define GNN_STORE_LEDGER_H

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/memory.h"

typedef struct gnn_ledger gnn_ledger;

typedef struct gnn_ledger_spec {
    const char *folder, *name; /* its files are folder/name.*; both are borrowed */
    bool is_scratch;           /* its files have no names, and no version outlives it */
    int64_t n_rows;
    size_t row_bytes;  /* a multiple of 8 */
    int64_t n_cached;  /* rows, and so the most that can be pinned at once */
    bool is_hot_first; /* the rows are in falling order of use, so the cache holds on to the first */
} gnn_ledger_spec;

/* All the memory that it can hold, page cache included. */
size_t gnn_ledger_bytes(const gnn_ledger_spec *spec);

/* The most rows, from `least` up, that a cache can have within that many bytes. */
int64_t gnn_ledger_fit(const gnn_ledger_spec *spec, int64_t least, size_t bytes);

/* Starts as zeros. It changes no file that is there already. */
gnn_status gnn_ledger_open(const gnn_ledger_spec *spec, gnn_ledger **out, gnn_error *err);
/* Removes what it wrote that no kept version needs: also a version that was sealed and never kept. */
void gnn_ledger_close(gnn_ledger *l);

/* Sets where[i] to the address of rows[i], aligned to 8, which holds until that pin is dropped. Rows may repeat and be
 * in any order; those that the cache lacks are read together. Unless every row is cached, it waits for
 * another thread's pin or seal. Fails with GNN_ERANGE (no such row), GNN_ENOMEM (over n_cached rows would be pinned),
 * GNN_EIO or GNN_ECORRUPT, and then none of them is pinned. */
gnn_status gnn_ledger_pin(gnn_ledger *l, const int64_t *rows, int64_t n, void **where, gnn_error *err);
/* These two never wait for another thread's reads or writes. A row is marked once it has changed, while it is pinned.
 */
void gnn_ledger_mark(gnn_ledger *l, void *row);
void gnn_ledger_unpin(gnn_ledger *l, void *const *where, int64_t n);

/* Makes the present rows a version on the disk, at a cost that follows the rows changed since the last seal. *version
 * describes it, for a checkpoint to record; the caller releases it. No row may change meanwhile. After a full disk,
 * here or in a pin, the rows and all versions are as they were. */
gnn_status gnn_ledger_seal(gnn_ledger *l, json_t **version, gnn_error *err);
/* Says that a checkpoint now records the last version sealed. That one and the one kept before it stay; the space of
 * all others is reused, and the files of any other ledger of this name in the folder are removed. */
gnn_status gnn_ledger_keep(gnn_ledger *l, gnn_error *err);

/* Makes later keeps spare this version too, which was kept or is about to be, and the one held at the keep before.
 * NULL holds none. */
void gnn_ledger_hold(gnn_ledger *l, const json_t *version);

/* Visits each row that was ever sealed, in any order. None may have changed since the last seal. */
typedef gnn_status gnn_row_fn(void *context, int64_t row, const void *data, gnn_error *err);
gnn_status gnn_ledger_scan(gnn_ledger *l, gnn_row_fn *visit, void *context, gnn_error *err);

/* For these no row may be pinned. The first makes all rows zeros, and the second as they were at the last seal, or
 * zeros if there was none. If that cannot be read back, pins and seals fail with the cause. */
void gnn_ledger_clear(gnn_ledger *l);
void gnn_ledger_revert(gnn_ledger *l);
/* For a ledger just opened: takes up a version that an earlier process kept, which then counts as sealed and kept.
 * Fails with GNN_ECORRUPT or GNN_EIO, naming the file; a damaged row may show only when it is pinned. It never writes
 * to that version's file, so a scratch ledger can work on from a run's checkpoint and leave the run as it is. */
gnn_status gnn_ledger_restore(gnn_ledger *l, const json_t *version, gnn_error *err);

/* Removes the files of every ledger of this name, none of which may be open. The folder need not exist. */
gnn_status gnn_ledger_remove(const char *folder, const char *name, gnn_error *err);

#endif
