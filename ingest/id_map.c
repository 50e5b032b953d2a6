/* The map is the sorted ids, with a directory that cuts their range into about one bucket an id. Evenly spread ids are
 * found in two cache misses, and clustered ones by binary search within a bucket. Searches advance in groups, so that
 * their misses overlap.
 *
 * While collecting, ids that the map lacks gather in a small hash set, which is merged in whenever it is half full. A
 * map that outgrows the budget keeps a random half of the ids, again and again, which is enough to count them. */
#include "ingest/id_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"

enum { GROUP_IDS = 32, TASK_IDS = 8192, MIN_SLOTS = 1 << 10, MAX_SLOTS = 1 << 22 };
/* Any budget holds MIN_CAPACITY ids. Half as many give a count to 0.1%, which the margin exceeds tenfold. */
enum { MIN_CAPACITY = 1 << 21, MARGIN_DIVISOR = 100, ID_BYTES = 16 };
#define COLLECTOR_BYTES (80 * GNN_MIB) /* the set, its sorting, the stream and the program */

typedef struct lookup {
    const gnn_id_map *map;
    const int64_t *ids;
    int64_t *ranks, n;
} lookup;

typedef struct gnn_id_collector {
    gnn_id_map *map;
    int n_threads;
    int64_t capacity;
    uint64_t sample_mask; /* only ids whose hash has these bits clear are kept */
    gnn_buffer ranks;     /* of a batch */
    gnn_buffer set;       /* int64_t by slot, where 0 is empty and `has_zero` stands in for it */
    bool has_zero;
    int64_t n_slots, n_new;
} collector;

static uint64_t bucket_of(const gnn_id_map *map, int64_t id)
{
    const int64_t *sorted = map->ids.data;
    return ((uint64_t)gnn_max(gnn_min(id, sorted[map->n_ids - 1]), sorted[0]) - (uint64_t)sorted[0]) >> map->shift;
}

static void rank_group(const gnn_id_map *map, const int64_t *ids, int n, int64_t *ranks)
{
    const int64_t *sorted = map->ids.data;
    const uint32_t *starts = map->starts.data;
    uint32_t low[GROUP_IDS], length[GROUP_IDS], longest = 0;
    for (int i = 0; i < n; i++) {
        const uint32_t *start = starts + bucket_of(map, ids[i]);
        low[i] = start[0];
        length[i] = start[1] - start[0];
        longest = length[i] > longest ? length[i] : longest;
    }
    for (; longest > 1; longest -= longest / 2)
        for (int i = 0; i < n; i++) {
            uint32_t half = length[i] / 2;
            low[i] += half * (sorted[low[i] + half] <= ids[i]);
            length[i] -= half;
        }
    for (int i = 0; i < n; i++) ranks[i] = sorted[low[i]] == ids[i] ? (int64_t)low[i] : -1;
}

static void rank_task(void *context, int64_t task)
{
    const lookup *l = context;
    for (int64_t i = task * TASK_IDS, end = gnn_min(i + TASK_IDS, l->n); i < end; i += GROUP_IDS)
        rank_group(l->map, l->ids + i, (int)gnn_min(GROUP_IDS, end - i), l->ranks + i);
}

void gnn_id_map_rank(const gnn_id_map *map, const int64_t *ids, int64_t n, int64_t *ranks, int n_threads)
{
    if (!map->n_ids) memset(ranks, -1, (size_t)n * sizeof *ranks);
    else gnn_parallel_for(n_threads, gnn_ceil_div(n, TASK_IDS), rank_task, &(lookup){map, ids, ranks, n});
}

static gnn_status index_ids(gnn_id_map *map, gnn_error *err)
{
    if (!map->n_ids) return GNN_OK;
    const int64_t *sorted = map->ids.data;
    map->shift = 0;
    while (map->shift < 63 && bucket_of(map, INT64_MAX) >= (uint64_t)map->n_ids) map->shift++;
    uint64_t n_buckets = bucket_of(map, INT64_MAX) + 1;
    gnn_status rc = gnn_buffer_alloc(&map->starts, n_buckets + 1, sizeof(uint32_t), err);
    if (rc) return rc;
    uint32_t *starts = map->starts.data;
    for (int64_t rank = 0; rank < map->n_ids; rank++) starts[bucket_of(map, sorted[rank]) + 1]++;
    for (uint64_t bucket = 0; bucket < n_buckets; bucket++) starts[bucket + 1] += starts[bucket];
    return GNN_OK;
}

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool is_sampled(const collector *c, int64_t id)
{
    return !(gnn_key_fold(0, (uint64_t)id) & c->sample_mask);
}

static int64_t keep_sampled(const collector *c, int64_t *ids, int64_t n)
{
    int64_t n_kept = 0;
    for (int64_t i = 0; i < n; i++)
        if (is_sampled(c, ids[i])) ids[n_kept++] = ids[i];
    return n_kept;
}

/* Leaves the set's ids in order at its start, halving the sample until they fit beside the map's. */
static void sort_set(collector *c)
{
    int64_t *set = c->set.data, n = 0;
    for (int64_t slot = 0; slot < c->n_slots; slot++)
        if (set[slot]) set[n++] = set[slot];
    if (c->has_zero) set[n] = 0;
    while (c->map->n_ids + c->n_new > c->capacity) {
        c->sample_mask = 2 * c->sample_mask + 1;
        c->map->n_ids = keep_sampled(c, c->map->ids.data, c->map->n_ids);
        c->n_new = keep_sampled(c, set, c->n_new);
    }
    qsort(set, (size_t)c->n_new, sizeof *set, ascending);
}

static gnn_status empty_set(collector *c, gnn_error *err)
{
    while (c->n_slots < gnn_min(2 * c->map->n_ids, MAX_SLOTS)) c->n_slots *= 2;
    c->n_new = 0;
    c->has_zero = false;
    return gnn_buffer_alloc(&c->set, (size_t)c->n_slots, sizeof(int64_t), err);
}

static gnn_status merge_set(collector *c, gnn_error *err)
{
    gnn_id_map *map = c->map;
    gnn_buffer_free(&map->starts);
    sort_set(c);
    gnn_buffer merged = {0};
    gnn_status rc = gnn_buffer_alloc(&merged, (size_t)(map->n_ids + c->n_new), sizeof(int64_t), err);
    if (rc) return rc;
    const int64_t *old = map->ids.data, *added = c->set.data;
    int64_t *out = merged.data;
    for (int64_t i = 0, j = 0; i < map->n_ids || j < c->n_new;)
        *out++ = j == c->n_new || (i < map->n_ids && old[i] < added[j]) ? old[i++] : added[j++];
    gnn_buffer_free(&map->ids);
    map->ids = merged;
    map->n_ids += c->n_new;
    rc = index_ids(map, err);
    return rc ? rc : empty_set(c, err);
}

static void add_to_set(collector *c, int64_t id)
{
    int64_t *set = c->set.data;
    uint64_t mask = (uint64_t)c->n_slots - 1, slot = gnn_mix((uint64_t)id) & mask;
    while (set[slot] && set[slot] != id) slot = (slot + 1) & mask;
    c->n_new += id ? !set[slot] : !c->has_zero;
    c->has_zero |= !id;
    set[slot] = id;
}

/* Takes no more ids at a time than the set has room for, because a merge outdates what was looked up. */
gnn_status gnn_id_collector_add(collector *c, const int64_t *ids, int64_t n, gnn_error *err)
{
    const int64_t *end = ids + n;
    int64_t *ranks = c->ranks.data;
    gnn_status rc = GNN_OK;
    for (int64_t n_ids; !rc && ids < end; ids += n_ids) {
        n_ids = gnn_min(end - ids, c->n_slots / 8);
        gnn_id_map_rank(c->map, ids, n_ids, ranks, c->n_threads);
        for (int64_t i = 0; i < n_ids; i++)
            if (ranks[i] < 0 && is_sampled(c, ids[i])) add_to_set(c, ids[i]);
        if (c->n_new >= c->n_slots / 2) rc = merge_set(c, err);
    }
    return rc;
}

gnn_status gnn_id_collector_create(gnn_id_map *map, size_t budget_bytes, int n_threads, collector **out, gnn_error *err)
{
    int64_t room = budget_bytes > COLLECTOR_BYTES ? (int64_t)((budget_bytes - COLLECTOR_BYTES) / ID_BYTES) : 0;
    collector *c = *out = gnn_calloc(1, sizeof *c);
    if (!c) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *c = (collector){map, n_threads, gnn_min(gnn_max(room, MIN_CAPACITY), UINT32_MAX), .n_slots = MIN_SLOTS};
    gnn_status rc = gnn_buffer_alloc(&c->ranks, GNN_BATCH_CELLS, sizeof(int64_t), err);
    return rc ? rc : empty_set(c, err);
}

gnn_status gnn_id_collector_finish(collector *c, gnn_status rc, gnn_error *err)
{
    if (!c) return rc;
    if (!rc) rc = merge_set(c, err);
    if (c->sample_mask) {
        int64_t estimate = gnn_max(c->map->n_ids * (int64_t)(c->sample_mask + 1), c->capacity);
        gnn_id_map_free(c->map);
        c->map->n_ids = estimate + estimate / MARGIN_DIVISOR;
    }
    gnn_buffer_free(&c->ranks);
    gnn_buffer_free(&c->set);
    gnn_free(c);
    return rc;
}

void gnn_id_map_free(gnn_id_map *map)
{
    gnn_buffer_free(&map->ids);
    gnn_buffer_free(&map->starts);
    map->n_ids = 0;
}
