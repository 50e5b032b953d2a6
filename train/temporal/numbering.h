/* Numbers distinct pairs of a node and a time in order of first appearance. Unlike the order of nodes, that owes
 * nothing to later events, so neither do a batch's layout and its rounding. */
#ifndef GNN_TRAIN_TEMPORAL_NUMBERING_H
#define GNN_TRAIN_TEMPORAL_NUMBERING_H

#include <assert.h>
#include <string.h>

#include "base/dtype.h"
#include "base/memory.h"
#include "base/random.h"

typedef struct gnn_numbering {
    int32_t n, capacity;
    int64_t *times;
    gnn_node *nodes;
    int32_t *table; /* by hash: a number + 1, or 0 */
    gnn_buffer memory;
} gnn_numbering;

static inline size_t gnn_numbering_slots(int64_t capacity)
{
    return 2 * (size_t)capacity + 1;
}

static inline size_t gnn_numbering_bytes(int64_t capacity)
{
    return (size_t)capacity * (sizeof(int64_t) + sizeof(gnn_node)) + gnn_numbering_slots(capacity) * sizeof(int32_t);
}

/* Release its memory after a failure too. */
static inline gnn_status gnn_numbering_open(gnn_numbering *s, int64_t capacity, gnn_error *err)
{
    *s = (gnn_numbering){.capacity = (int32_t)capacity};
    gnn_status rc = gnn_buffer_alloc(&s->memory, gnn_numbering_bytes(capacity), 1, err);
    if (rc) return rc;
    s->times = s->memory.data;
    s->nodes = (gnn_node *)(s->times + capacity);
    s->table = (int32_t *)(s->nodes + capacity);
    return GNN_OK;
}

static inline void gnn_numbering_clear(gnn_numbering *s)
{
    if (s->n) memset(s->table, 0, gnn_numbering_slots(s->capacity) * sizeof(int32_t));
    s->n = 0;
}

static inline uint64_t gnn_query_hash(gnn_node node, int64_t time)
{
    return gnn_key_fold((uint64_t)time, node);
}

static inline int32_t gnn_number(gnn_numbering *s, gnn_node node, int64_t time)
{
    size_t n_slots = gnn_numbering_slots(s->capacity), at = gnn_below(gnn_query_hash(node, time), n_slots);
    for (int32_t i; (i = s->table[at] - 1) >= 0; at = at + 1 < n_slots ? at + 1 : 0)
        if (s->nodes[i] == node && s->times[i] == time) return i;
    assert(s->n < s->capacity);
    s->nodes[s->n] = node, s->times[s->n] = time;
    s->table[at] = ++s->n;
    return s->n - 1;
}

#endif
