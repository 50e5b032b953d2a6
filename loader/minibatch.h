/* Minibatches, and the pool that recycles them. Each field keeps its buffer, and a loader always adds its fields in one
 * order, so a recycled minibatch has its pages already. */
#ifndef GNN_LOADER_MINIBATCH_H
#define GNN_LOADER_MINIBATCH_H

#include <pthread.h>

#include "base/memory.h"

/* It lives until its loader has closed and its last minibatch is freed. The lock also guards the loader's queue, so
 * that one condition tells of everything that a thread may wait for. */
typedef struct gnn_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* on the monotonic clock */
    gnn_minibatch *idle;
    int64_t n_idle, n_taken;
    int64_t n_kept; /* a freed minibatch is kept while there are no more than this in all */
    bool is_orphan;
} gnn_pool;

struct gnn_minibatch {
    gnn_field *fields;
    gnn_buffer *buffers;
    int32_t n_fields, n_buffers;
    size_t bytes, max_bytes; /* of the fields */
    bool only_counts;        /* in planning: fields get no memory, and are not filled */
    gnn_pool *pool;
    gnn_minibatch *next_idle;
};

/* NULL without memory, as for the next. */
gnn_pool *gnn_pool_create(void);
/* An empty minibatch. The caller holds the lock. */
gnn_minibatch *gnn_pool_take(gnn_pool *p);
/* Sets n_kept, and frees the idle ones. */
void gnn_pool_keep(gnn_pool *p, int64_t n_kept);
void gnn_pool_abandon(gnn_pool *p);

/* Whose a field is. */
typedef struct gnn_owner_of {
    int32_t type, relation;
} gnn_owner_of;
#define GNN_FIELD_OF_TYPE(type) ((gnn_owner_of){type, -1})
#define GNN_FIELD_OF_RELATION(relation) ((gnn_owner_of){-1, relation})
#define GNN_FIELD_OF_ALL ((gnn_owner_of){-1, -1})

/* Adds an (n, width) field, or an (n) one if width is GNN_VECTOR, and points *(void **)data to its unset contents, or
 * to NULL if the minibatch only counts. For text, width is the bytes of all n. Fails with GNN_ENOMEM, past max_bytes
 * too. */
#define GNN_VECTOR (-1)
gnn_status gnn_minibatch_add(gnn_minibatch *b, const char *name, gnn_owner_of owner, gnn_element element, int64_t n,
                             int64_t width, void *data, gnn_error *err);
/* Adds a copy of n integers. */
gnn_status gnn_minibatch_put(gnn_minibatch *b, const char *name, gnn_owner_of owner, const int64_t *values, int64_t n,
                             gnn_error *err);

#endif
