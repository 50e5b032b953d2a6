/* Private to store/: which key each slot of a cache holds, and which slot to reuse next. Keys are found through a
 * chained hash table. A hand circles the slots and takes the first that was not wanted since it last came by (CLOCK),
 * or for a favoured key, in many of its rounds. One thread at a time, except that any may drop a pin. */
#ifndef GNN_STORE_SLOTS_H
#define GNN_STORE_SLOTS_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/memory.h"
#include "base/random.h"

#define GNN_NO_SLOT (-1)
#define GNN_NO_KEY (-1)
#define GNN_MAX_SLOTS INT32_MAX
#define GNN_FAVORED_LIVES 31

typedef struct gnn_slot {
    int64_t key : 59;
    uint64_t n_lives : 5; /* how often the hand will pass over it */
    int32_t next;         /* in its bucket */
    atomic_uint n_pins;   /* a pinned slot is never reused */
} gnn_slot;

typedef struct gnn_slots {
    gnn_slot *at;
    int32_t *buckets; /* two for each slot */
    int32_t n, hand;
    int64_t n_favored; /* the keys below this */
    gnn_buffer memory;
} gnn_slots;

#define GNN_SLOT_BYTES (sizeof(gnn_slot) + 2 * sizeof(int32_t))

gnn_status gnn_slots_create(gnn_slots *m, int32_t n, gnn_error *err);
void gnn_slots_destroy(gnn_slots *m);

static inline int32_t *gnn_slots_bucket(const gnn_slots *m, int64_t key)
{
    return m->buckets + gnn_below(gnn_mix((uint64_t)key), 2 * (uint64_t)m->n);
}

static inline int32_t gnn_slots_follow(const gnn_slots *m, int32_t slot, int64_t key)
{
    while (slot != GNN_NO_SLOT && m->at[slot].key != key) slot = m->at[slot].next;
    return slot;
}

/* The key's slot, or GNN_NO_SLOT. */
static inline int32_t gnn_slots_find(const gnn_slots *m, int64_t key)
{
    return gnn_slots_follow(m, *gnn_slots_bucket(m, key), key);
}

/* Finds the slots of keys[0..n) >> shift, with the waits for memory overlapped, and counts them as wanted. */
enum { GNN_SLOTS_BLOCK = 64 }; /* the most for n */
void gnn_slots_find_block(gnn_slots *m, const int64_t *keys, int shift, int n, int32_t *slots);

/* The slot to reuse next, which still has its key; GNN_NO_SLOT if all are pinned. */
int32_t gnn_slots_choose(gnn_slots *m);
/* Replaces a slot's key by one that no slot has, or by GNN_NO_KEY. */
void gnn_slots_assign(gnn_slots *m, int32_t slot, int64_t key);

/* Puts a few thousand keys in ascending order, in place. */
void gnn_sort_keys(int64_t *keys, int64_t n);

#endif
