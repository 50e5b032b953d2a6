/* The rows of the tables that one batch uses, over all ranks. A pipeline's thread lists and pins them, which reads
 * those that the cache lacks while earlier steps run. */
#ifndef GNN_TRAIN_TABLES_LOOKUP_H
#define GNN_TRAIN_TABLES_LOOKUP_H

#include "base/route.h"
#include "nn/device.h"
#include "train/tables/tables.h"

/* Start from the zero value. */
typedef struct gnn_lookup {
    int n_ranks; /* its owner's to set, if there may be over GNN_MAX_DEVICES */
    int64_t n_uses[GNN_MAX_RANKS], n_all_uses;
    gnn_buffer uses;   /* uint64: a row in the high half, and in the low a place above gnn_lookup_rank_bits of rank */
    int64_t n_rows;    /* distinct ones */
    gnn_buffer rows;   /* int64, ascending */
    gnn_buffer starts; /* uint32 (n_rows + 1): row i has the uses [starts[i], starts[i + 1]), in the order added */
    gnn_buffer where;  /* the address of each row that is pinned */
    int64_t n_loose;   /* The first rows found no room in the cache, so the step pins them a piece at a time. */
} gnn_lookup;

static inline int gnn_lookup_rank_bits(const gnn_lookup *l)
{
    return __builtin_ctz(l->n_ranks > GNN_MAX_DEVICES ? GNN_MAX_RANKS : GNN_MAX_DEVICES);
}

/* The memory of a look-up with this many uses. */
size_t gnn_lookup_bytes(int64_t n_uses);

/* Empties it, and makes room for this many uses. Fails with GNN_ERANGE if they are too many. */
gnn_status gnn_lookup_begin(gnn_lookup *l, int64_t n_uses, gnn_error *err);
/* The rank's next place holds this row. Rows may repeat. */
static inline void gnn_lookup_add(gnn_lookup *l, int rank, int64_t row)
{
    ((uint64_t *)l->uses.data)[l->n_all_uses++] =
        (uint64_t)row << 32 | (uint64_t)(l->n_uses[rank]++ << gnn_lookup_rank_bits(l) | rank);
}
/* Groups the uses by row, and pins what the cache has room for. One thread at a time for the same tables. */
gnn_status gnn_lookup_pin(gnn_lookup *l, gnn_tables *t, gnn_error *err);
void gnn_lookup_unpin(gnn_lookup *l, gnn_tables *t);
/* Unpins too. */
void gnn_lookup_free(gnn_lookup *l, gnn_tables *t);

/* Calls `visit` on runs [first, end) of the rows, each while it is pinned. */
typedef void gnn_lookup_fn(void *context, int64_t first, int64_t end);
gnn_status gnn_lookup_visit(gnn_lookup *l, gnn_tables *t, gnn_lookup_fn *visit, void *context, gnn_error *err);

#endif
