#include "train/predict/best.h"

#include <stdlib.h>

enum { TILE = GNN_PAIR_TILE, MAX_CANDIDATES = 1 << 19, RUN_EDGES = 1 << 16 };

typedef struct candidate {
    float logit;
    gnn_node node;
} candidate;

typedef struct tile {
    int64_t offsets[TILE + 1], positions[RUN_EDGES];
    gnn_node edge_sources[RUN_EDGES];
    gnn_sheet_pick picks[TILE];
    uint64_t slots[TILE]; /* each source, above its row; ascending */
    int32_t n_kept[TILE];
    float logits[TILE * TILE]; /* (n_src, n_dst); -inf for a pair that is left out */
} tile;

typedef struct search {
    const gnn_best_request *request;
    tile *tile;
    float *src, *dst;
    candidate *heaps; /* k for each source, the worst at the root */
    const gnn_node *sources;
    int32_t n_src, n_dst;
    int64_t first_dst;
} search;

static int32_t tile_sources(int32_t k)
{
    return (int32_t)gnn_min(TILE, gnn_ceil_div(MAX_CANDIDATES, k));
}

size_t gnn_best_bytes(int32_t width, int32_t k)
{
    return sizeof(tile) + 2 * (size_t)TILE * (size_t)width * sizeof(float) +
           (size_t)tile_sources(k) * (size_t)k * sizeof(candidate);
}

static bool is_worse(candidate a, candidate b)
{
    return a.logit < b.logit || (a.logit == b.logit && a.node > b.node);
}

static int best_first(const void *left, const void *right)
{
    candidate a = *(const candidate *)left, b = *(const candidate *)right;
    return is_worse(a, b) - is_worse(b, a);
}

static void offer(candidate *heap, int32_t *n, int32_t k, candidate c)
{
    int64_t at = 0;
    if (*n < k)
        for (at = (*n)++; at && is_worse(c, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    else if (!is_worse(heap[0], c)) return;
    else
        for (int64_t child = 1; child < k; at = child, child = 2 * at + 1) {
            child += child + 1 < k && is_worse(heap[child + 1], heap[child]);
            if (!is_worse(heap[child], c)) break;
            heap[at] = heap[child];
        }
    heap[at] = c;
}

static int ascending(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void leave_out(const search *s, gnn_node src, int64_t column)
{
    const uint64_t *slots = s->tile->slots;
    int32_t low = 0;
    for (int32_t high = s->n_src; low < high;) {
        int32_t middle = (low + high) / 2;
        if (slots[middle] >> 32 < src) low = middle + 1;
        else high = middle;
    }
    for (; low < s->n_src && slots[low] >> 32 == src; low++)
        s->tile->logits[(int64_t)(uint32_t)slots[low] * s->n_dst + column] = -INFINITY;
}

static gnn_status leave_out_edges(const search *s, gnn_error *err)
{
    const gnn_best_request *r = s->request;
    const gnn_adjacency *a = &r->links->graph->relations[r->links->relation];
    tile *t = s->tile;
    for (int64_t i = 0; i <= s->n_dst; i++) t->positions[i] = s->first_dst + i;
    gnn_status rc = gnn_reader_gather(r->reader, a->offsets, t->positions, s->n_dst + 1, t->offsets, err);
    for (int64_t first = t->offsets[0], end = t->offsets[s->n_dst], column = 0; first < end && !rc;
         first += RUN_EDGES) {
        int64_t n = gnn_min(RUN_EDGES, end - first);
        for (int64_t i = 0; i < n; i++) t->positions[i] = first + i;
        rc = gnn_reader_gather(r->reader, a->sources, t->positions, n, t->edge_sources, err);
        for (int64_t i = 0; i < n && !rc; i++) {
            while (t->offsets[column + 1] <= first + i) column++;
            leave_out(s, t->edge_sources[i], column);
        }
    }
    return rc;
}

static gnn_status rank_tile(const search *s, gnn_error *err)
{
    const gnn_best_request *r = s->request;
    tile *t = s->tile;
    for (int32_t i = 0; i < s->n_dst; i++) t->picks[i] = (gnn_sheet_pick){(int32_t)s->first_dst + i, i};
    gnn_status rc = gnn_sheet_gather(r->dst, t->picks, s->n_dst, s->dst, err);
    if (!rc) rc = gnn_score_all_pairs(r->scorer, s->src, s->n_src, s->dst, s->n_dst, t->logits, err);
    bool is_finite = true;
    for (int32_t i = 0; i < s->n_src * s->n_dst; i++) is_finite &= isfinite(t->logits[i]) != 0;
    if (!rc && !is_finite)
        rc = gnn_fail(err, GNN_ENUMERIC, "a score is NaN or infinite; are these features on the scale of the run's?");
    if (!rc && r->skips_edges) rc = leave_out_edges(s, err);
    for (int32_t k = 0; k < s->n_dst && r->links->types[0] == r->links->types[1]; k++)
        leave_out(s, (gnn_node)(s->first_dst + k), k);
    for (int64_t i = 0; i < s->n_src && !rc; i++)
        for (int64_t k = 0; k < s->n_dst; k++) {
            candidate c = {t->logits[i * s->n_dst + k], (gnn_node)(s->first_dst + k)};
            if (c.logit > -INFINITY) offer(s->heaps + i * r->k, &t->n_kept[i], r->k, c);
        }
    return rc;
}

static gnn_status sweep(search *s, gnn_error *err)
{
    const gnn_best_request *r = s->request;
    tile *t = s->tile;
    for (int32_t i = 0; i < s->n_src; i++) t->slots[i] = (uint64_t)s->sources[i] << 32 | (uint64_t)i, t->n_kept[i] = 0;
    qsort(t->slots, (size_t)s->n_src, sizeof *t->slots, ascending);
    gnn_status rc = gnn_embeddings_gather(r->src, s->sources, s->n_src, t->picks, s->src, err);
    int64_t n_all = r->links->n_nodes[1];
    for (s->first_dst = 0; s->first_dst < n_all && !rc; s->first_dst += TILE) {
        s->n_dst = (int32_t)gnn_min(TILE, n_all - s->first_dst);
        rc = rank_tile(s, err);
        if (!rc)
            rc = gnn_progress(r->observer, "ranking", (s->sources - r->sources) * n_all + s->n_src * s->first_dst,
                              r->n_sources * n_all, err);
    }
    return rc;
}

static void list_best(const search *s, gnn_roster *pairs, float *logits)
{
    for (int64_t i = 0; i < s->n_src; i++) {
        candidate *best = s->heaps + i * s->request->k;
        qsort(best, (size_t)s->tile->n_kept[i], sizeof *best, best_first);
        for (int32_t k = 0; k < s->tile->n_kept[i]; k++) {
            ((gnn_node *)pairs->nodes[0].data)[pairs->n_rows] = s->sources[i];
            ((gnn_node *)pairs->nodes[1].data)[pairs->n_rows] = best[k].node;
            logits[pairs->n_rows++] = best[k].logit;
        }
    }
}

gnn_status gnn_best_find(const gnn_best_request *r, gnn_roster *pairs, float *logits, gnn_error *err)
{
    int64_t width = r->scorer->scorer.width;
    gnn_buffer memory = {0};
    gnn_status rc = gnn_buffer_alloc(&memory, gnn_best_bytes((int32_t)width, r->k), 1, err);
    if (rc) return rc;
    search s = {.request = r, .tile = memory.data};
    s.src = (float *)(s.tile + 1);
    s.dst = s.src + TILE * width;
    s.heaps = (candidate *)(s.dst + TILE * width);
    for (int64_t first = 0; first < r->n_sources && !rc; first += s.n_src) {
        s.sources = r->sources + first;
        s.n_src = (int32_t)gnn_min(tile_sources(r->k), r->n_sources - first);
        rc = sweep(&s, err);
        if (!rc) list_best(&s, pairs, logits);
    }
    gnn_buffer_free(&memory);
    return rc;
}
