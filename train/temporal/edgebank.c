/* A hash table gives the time of a pair's first event. If the whole past fits, one scan fills it while scoring.
 * Otherwise the queries come a chunk at a time, and each scan of the past watches only for the chunk's pairs. */
#include "train/temporal/edgebank.h"

#include <assert.h>
#include <string.h>

typedef struct slot {
    uint64_t pair; /* 0 if empty */
    int64_t first_time;
} slot;

typedef struct edgebank {
    const gnn_protocol *protocol;
    const gnn_observer *observer;
    gnn_link_scores *scores;
    gnn_key key;
    int32_t n_negatives;
    bool keeps_all;
    int64_t first, end, chunk_first; /* events */
    slot *slots;
    size_t n_slots;
    float *logits;
} edgebank;

static int64_t pairs_kept(const gnn_protocol *p, int part, int64_t max_pairs)
{
    const int64_t *bounds = p->timeline->bounds + part;
    int64_t n_queries = gnn_min(bounds[1] - bounds[0], max_pairs) * (p->n_negatives[part] + 1);
    return gnn_min(gnn_min(n_queries, gnn_max(bounds[1], 1)), max_pairs);
}

/* The table is at most half full. The logits follow it. */
static size_t table_bytes(int64_t n_pairs, int32_t n_negatives)
{
    return 2 * (size_t)n_pairs * sizeof(slot) + ((size_t)n_negatives + 1) * sizeof(float);
}

size_t gnn_edgebank_bytes(const gnn_protocol *p, int part, int64_t max_pairs)
{
    return table_bytes(pairs_kept(p, part, max_pairs), p->n_negatives[part]) + GNN_TIMELINE_SCAN_BYTES;
}

/* NULL if the pair is absent and not to be inserted. */
static slot *find(const edgebank *b, gnn_node src, gnn_node dst, bool insert)
{
    uint64_t pair = ((uint64_t)src << 32 | dst) + 1;
    size_t i = gnn_below(gnn_mix(pair), b->n_slots);
    while (b->slots[i].pair && b->slots[i].pair != pair) i = i + 1 < b->n_slots ? i + 1 : 0;
    if (!b->slots[i].pair && insert) b->slots[i] = (slot){pair, INT64_MAX};
    return b->slots[i].pair ? &b->slots[i] : NULL;
}

/* An event's own dst for k = 0, then its negatives. */
static gnn_node candidate(const edgebank *b, int64_t event, gnn_node dst, int32_t k)
{
    return k ? gnn_negative(b->protocol->negatives, false, b->key, event, k - 1) : dst;
}

static gnn_status watch(void *context, int64_t first, int64_t n, const gnn_node *src, const gnn_node *dst,
                        const int64_t *times, gnn_error *err)
{
    (void)times, (void)err;
    const edgebank *b = context;
    for (int64_t i = 0; i < n; i++)
        for (int32_t k = 0; k <= b->n_negatives; k++) find(b, src[i], candidate(b, first + i, dst[i], k), true);
    return GNN_OK;
}

static void score(const edgebank *b, int64_t event, gnn_node src, gnn_node dst, int64_t time)
{
    for (int32_t k = 0; k <= b->n_negatives; k++) {
        const slot *s = find(b, src, candidate(b, event, dst, k), false);
        b->logits[k] = s && s->first_time < time ? 1 : 0;
    }
    if (event % b->protocol->batch_size == 0) gnn_link_scores_end_batch(b->scores);
    gnn_link_scores_add(b->scores, b->logits, b->n_negatives);
}

static gnn_status replay(void *context, int64_t first, int64_t n, const gnn_node *src, const gnn_node *dst,
                         const int64_t *times, gnn_error *err)
{
    const edgebank *b = context;
    for (int64_t i = 0; i < n; i++) {
        if (first + i >= b->chunk_first) score(b, first + i, src[i], dst[i], times[i]);
        slot *s = find(b, src[i], dst[i], b->keeps_all);
        if (s && times[i] < s->first_time) s->first_time = times[i];
    }
    return gnn_progress(b->observer, "EdgeBank", gnn_max(first + n, b->chunk_first) - b->first, b->end - b->first, err);
}

gnn_status gnn_edgebank_score(const gnn_protocol *p, int part, int64_t max_pairs, gnn_reader *r,
                              const gnn_observer *observer, gnn_link_scores *scores, gnn_error *err)
{
    const gnn_timeline *l = p->timeline;
    int64_t n_pairs = pairs_kept(p, part, max_pairs);
    edgebank b = {p,
                  observer,
                  scores,
                  gnn_negatives_key(p->seed, -1),
                  p->n_negatives[part],
                  .keeps_all = l->bounds[part + 1] <= n_pairs,
                  .first = l->bounds[part],
                  .end = l->bounds[part + 1],
                  .n_slots = 2 * (size_t)n_pairs};
    assert(max_pairs > b.n_negatives);
    gnn_buffer table = {0};
    gnn_status rc = gnn_buffer_alloc(&table, table_bytes(n_pairs, b.n_negatives), 1, err);
    if (rc) return rc;
    b.slots = table.data;
    b.logits = (float *)(b.slots + b.n_slots);
    int64_t chunk = b.keeps_all ? b.end : n_pairs / (b.n_negatives + 1);
    for (b.chunk_first = b.first; b.chunk_first < b.end && !rc; b.chunk_first += chunk) {
        int64_t n = gnn_min(chunk, b.end - b.chunk_first);
        memset(b.slots, 0, b.n_slots * sizeof *b.slots);
        if (!b.keeps_all) rc = gnn_timeline_scan(l, r, b.chunk_first, n, watch, &b, err);
        if (!rc) rc = gnn_timeline_scan(l, r, 0, b.chunk_first + n, replay, &b, err);
    }
    gnn_buffer_free(&table);
    return rc;
}
