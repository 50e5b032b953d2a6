#include "store/slots.h"

gnn_status gnn_slots_create(gnn_slots *m, int32_t n, gnn_error *err)
{
    gnn_status rc = gnn_buffer_alloc(&m->memory, (size_t)n, GNN_SLOT_BYTES, err);
    if (rc) return rc;
    m->at = m->memory.data;
    m->buckets = (int32_t *)(m->at + n);
    m->n = n;
    m->hand = 0;
    m->n_favored = 0;
    for (int32_t slot = 0; slot < n; slot++) m->at[slot].key = GNN_NO_KEY;
    for (int64_t i = 0; i < 2 * (int64_t)n; i++) m->buckets[i] = GNN_NO_SLOT;
    return GNN_OK;
}

void gnn_slots_destroy(gnn_slots *m)
{
    gnn_buffer_free(&m->memory);
}

static void want(const gnn_slots *m, gnn_slot *s)
{
    s->n_lives = s->key < m->n_favored ? GNN_FAVORED_LIVES : 1;
}

void gnn_slots_find_block(gnn_slots *m, const int64_t *keys, int shift, int n, int32_t *slots)
{
    const int32_t *buckets[GNN_SLOTS_BLOCK];
    int firsts[GNN_SLOTS_BLOCK + 1], n_runs = 0; /* a run of one key is looked up once */
    for (int i = 0; i < n; i++) {
        firsts[n_runs] = i;
        n_runs += !i || keys[i] >> shift != keys[i - 1] >> shift;
    }
    firsts[n_runs] = n;
    for (int k = 0; k < n_runs; k++) __builtin_prefetch(buckets[k] = gnn_slots_bucket(m, keys[firsts[k]] >> shift));
    for (int k = 0; k < n_runs; k++) __builtin_prefetch(m->at + gnn_max(*buckets[k], 0), 1);
    for (int k = 0; k < n_runs; k++) {
        int32_t slot = gnn_slots_follow(m, *buckets[k], keys[firsts[k]] >> shift);
        if (slot != GNN_NO_SLOT) want(m, &m->at[slot]);
        for (int i = firsts[k]; i < firsts[k + 1]; i++) slots[i] = slot;
    }
}

int32_t gnn_slots_choose(gnn_slots *m)
{
    for (int64_t n_seen = 0; n_seen < (m->n_favored ? GNN_FAVORED_LIVES + 1 : 2) * (int64_t)m->n; n_seen++) {
        int32_t slot = m->hand;
        m->hand = slot + 1 < m->n ? slot + 1 : 0;
        gnn_slot *s = &m->at[slot];
        if (s->n_pins) continue;
        if (!s->n_lives) return slot;
        s->n_lives--;
    }
    return GNN_NO_SLOT;
}

void gnn_slots_assign(gnn_slots *m, int32_t slot, int64_t key)
{
    gnn_slot *s = &m->at[slot];
    if (s->key != GNN_NO_KEY) {
        int32_t *link = gnn_slots_bucket(m, s->key);
        while (*link != slot) link = &m->at[*link].next;
        *link = s->next;
    }
    s->key = key;
    s->n_lives = 0;
    if (key == GNN_NO_KEY) return;
    want(m, s);
    int32_t *bucket = gnn_slots_bucket(m, key);
    s->next = *bucket;
    *bucket = slot;
}

/* Shell's sort, since qsort allocates. */
void gnn_sort_keys(int64_t *keys, int64_t n)
{
    for (int64_t gap = n; gap > 1;) {
        gap = gap < 5 ? 1 : (gap * 4 / 9) | 1;
        for (int64_t i = gap; i < n; i++) {
            int64_t key = keys[i], j = i;
            for (; j >= gap && keys[j - gap] > key; j -= gap) keys[j] = keys[j - gap];
            keys[j] = key;
        }
    }
}
