/* train/tables/ holds learned embeddings, which may be far larger than memory. Each row lies in a ledger beside its
 * optimizer's state. A workload's pipeline lists the rows of each batch and pins them ahead of time (lookup.h). Their
 * values are read only at the step, and updated before the next, so none is ever stale (step.h).
 *
 * This header has the tables' shape, and their versions in a run's folder. docs/embeddings.md has the maths. */
#ifndef GNN_TRAIN_TABLES_TABLES_H
#define GNN_TRAIN_TABLES_TABLES_H

#include <stdatomic.h>

#include "base/progress.h"
#include "base/random.h"
#include "store/ledger.h"

#define GNN_TABLES_NAME "tables" /* of their files, and of their version in a file of weights */
#define GNN_MAX_TABLES 2
#define GNN_MAX_TABLE_WIDTH 4096
#define GNN_MAX_TABLE_ROWS ((int64_t)UINT32_MAX)

/* In the order of --embedding-optimizer. */
typedef enum gnn_row_optimizer {
    GNN_ROW_AUTO,
    GNN_ROW_ADAGRAD,
    GNN_ROW_ADAGRAD_BY_ROW,
    GNN_ROW_ADAM
} gnn_row_optimizer;

/* Tables with the same rows, which are always looked up together. */
typedef struct gnn_tables_spec {
    int64_t n_rows;
    int64_t n_blank_rows;           /* The first ones start as zeros. */
    int32_t widths[GNN_MAX_TABLES]; /* 0 after the last */
    gnn_row_optimizer optimizer;
    double learning_rate;
    double l2;       /* The loss gains this times the squares of the rows looked up, */
    bool l2_per_use; /* at each use, or else once a step. */
} gnn_tables_spec;

/* The zero value stands for a model without any. */
typedef struct gnn_tables {
    gnn_tables_spec spec;
    int32_t width; /* of all together. A row holds the values of each, and then the state of each. */
    gnn_key key;
    gnn_ledger_spec storage;
    gnn_ledger *ledger;
    _Atomic int64_t n_pinned; /* by look-ups, ahead of their steps */
    json_t *last, *best;      /* versions: of the latest seal, and of the best validation */
} gnn_tables;

/* Allocates nothing. */
gnn_status gnn_tables_declare(gnn_tables *t, gnn_tables_spec spec, uint64_t seed, gnn_error *err);
/* For a start event's plan; JSON null without tables. */
json_t *gnn_tables_json(const gnn_tables *t);

/* The floats of optimizer state for one row of a table. */
static inline int32_t gnn_state_width(gnn_row_optimizer optimizer, int32_t width)
{
    return optimizer == GNN_ROW_ADAM ? 2 * width : optimizer == GNN_ROW_ADAGRAD ? width : width > 0;
}

/* Of all rows, with their state. */
static inline size_t gnn_tables_whole_bytes(const gnn_tables *t)
{
    return (size_t)t->spec.n_rows * t->storage.row_bytes;
}

/* Set the cache to hold about this many bytes of rows, or as many as keep gnn_tables_bytes within this many. Either
 * stops at the fewest that work. */
void gnn_tables_size_cache(gnn_tables *t, size_t row_bytes);
void gnn_tables_fit_cache(gnn_tables *t, size_t memory_bytes);
/* All the memory that they hold with that cache, but for look-ups and stages. */
size_t gnn_tables_bytes(const gnn_tables *t);

/* Borrows the folder. Tables that are only read leave it as it is. */
gnn_status gnn_tables_open(gnn_tables *t, const char *folder, bool only_read, gnn_error *err);
void gnn_tables_close(gnn_tables *t);

/* The rest does nothing without tables, and is for between two steps. */

/* Makes the present rows t->last, at a cost that follows those changed; and with `is_best` t->best too. */
gnn_status gnn_tables_seal(gnn_tables *t, bool is_best, gnn_error *err);
/* Once a checkpoint records both versions. */
gnn_status gnn_tables_keep(gnn_tables *t, gnn_error *err);
/* The version that a run is used with: the best, or without validation the last. */
static inline json_t *gnn_tables_kept(const gnn_tables *t)
{
    return t->best ? t->best : t->last;
}
/* Replaces the rows by a version that was kept, and takes `best`, which may be NULL, for t->best. None may be pinned.
 */
gnn_status gnn_tables_restore(gnn_tables *t, json_t *version, json_t *best, gnn_error *err);
/* For tables just opened: takes the values, and not the optimizer's state, from a version in another run's folder that
 * has as many rows, as wide. It holds gnn_tables_copy_bytes meanwhile. */
gnn_status gnn_tables_copy(gnn_tables *t, const char *folder, const json_t *version, gnn_error *err);
size_t gnn_tables_copy_bytes(const gnn_tables *t);
/* Overwrites the start of a row. */
gnn_status gnn_tables_set_row(gnn_tables *t, int64_t row, const void *data, size_t bytes, gnn_error *err);
/* Adds a hash of the sealed rows to *hash. It reads every row that was ever updated. */
gnn_status gnn_tables_hash(gnn_tables *t, uint64_t *hash, gnn_error *err);

#endif
