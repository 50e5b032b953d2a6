/* The order in which feature rows enter the caches: by falling use per byte, over all types. Each type's nodes are
 * numbered hot first, so the order's first bytes are a prefix of each type, and a plan chooses only how many bytes.
 * GPUs take the start of the order, and the host what follows. */
#ifndef GNN_TRAIN_CACHE_ORDER_H
#define GNN_TRAIN_CACHE_ORDER_H

#include "train/data.h"

#define GNN_USE_BINS 256

/* A share's rows of one type in this and later bins, which divide the type's nodes equally. */
typedef struct gnn_row_use {
    double rows_from[GNN_USE_BINS + 1];
} gnn_row_use;

static inline int64_t gnn_use_bin_start(const gnn_features *f, int bin)
{
    return bin * f->n_rows / GNN_USE_BINS;
}

/* What a share asks for beyond a point of the order. */
typedef struct gnn_misses {
    double bytes;
    double n_fetched, fetched_bytes; /* those that no map serves */
} gnn_misses;

typedef struct gnn_cache_order {
    const gnn_data *data;
    int64_t bytes;       /* of all features */
    int64_t grain_bytes; /* divides the size of every row */
    int n_steps;
    struct gnn_order_step *steps;
} gnn_cache_order;

/* `use` has an entry for each type. Borrows the data. */
gnn_status gnn_cache_order_make(gnn_cache_order *o, const gnn_data *d, const gnn_row_use *use, gnn_error *err);
void gnn_cache_order_free(gnn_cache_order *o);

/* The most bytes, up to these, that whole rows from the start of the order take. */
int64_t gnn_cache_order_floor(const gnn_cache_order *o, int64_t bytes);
/* How many rows of each type those are. */
void gnn_cache_order_rows(const gnn_cache_order *o, int64_t bytes, int64_t n_rows[GNN_MAX_TYPES]);
gnn_misses gnn_cache_order_misses(const gnn_cache_order *o, int64_t bytes);

#endif
