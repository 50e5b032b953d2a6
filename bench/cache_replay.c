/* No cache's contents are stored. Both dynamic policies follow from the batch that last used each row, where batches
 * count from 1 and the preload is batch 0. */
#include "bench/cache_replay.h"

#include <assert.h>
#include <string.h>

enum { STRIPE_ROWS = 1 << 14 };

typedef struct cache {
    int64_t capacity, n_hits[GNN_N_POLICIES];
    /* LRU holds the rows last used after this batch, and those last used in it that are below this row. */
    int64_t oldest_batch, oldest_end;
    int64_t *n_held; /* by Belady, from each batch to the next */
} cache;

struct gnn_replay {
    int64_t n_nodes, n_stripes, n_batches, n_done;
    gnn_buffer degree_rank, last_use; /* uint32_t, by row */
    gnn_buffer by_stripe;             /* uint16_t (batch, stripe): n_last_used for each STRIPE_ROWS rows */
    int64_t *n_last_used;             /* by batch: the rows that no later one has used */
    int64_t *n_reused, *n_kept; /* by batch: its rows that the current one is next to use; Belady's hits of them */
    int n_caches;
    cache caches[];
};

/* Replaces each degree by the row's position in order of falling degree. */
static gnn_status rank_by_degree(uint32_t *degrees, int64_t n_nodes, gnn_error *err)
{
    int64_t highest = 0;
    for (int64_t row = 0; row < n_nodes; row++) highest = gnn_max(highest, degrees[row]);
    gnn_buffer counts = {0};
    gnn_status rc = gnn_buffer_alloc(&counts, (size_t)highest + 2, sizeof(uint32_t), err);
    if (rc) return rc;
    uint32_t *next = counts.data;
    for (int64_t row = 0; row < n_nodes; row++) next[highest - degrees[row] + 1]++;
    for (int64_t i = 1; i <= highest; i++) next[i] += next[i - 1];
    for (int64_t row = 0; row < n_nodes; row++) degrees[row] = next[highest - degrees[row]]++;
    gnn_buffer_free(&counts);
    return GNN_OK;
}

/* Returns n_caches if there is none. */
static int find_cache(const gnn_replay *r, int64_t capacity)
{
    int i = 0;
    while (i < r->n_caches && r->caches[i].capacity != capacity) i++;
    return i;
}

static gnn_status allocate(gnn_replay *r, gnn_replay_shape shape, gnn_error *err)
{
    size_t n = (size_t)r->n_batches + 1;
    r->n_last_used = gnn_calloc(n * (3 + (size_t)shape.n_capacities), sizeof(int64_t));
    if (!r->n_last_used) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    r->n_reused = r->n_last_used + n;
    r->n_kept = r->n_reused + n;
    for (int i = 0; i < shape.n_capacities; i++)
        if (find_cache(r, shape.capacities[i]) == r->n_caches)
            r->caches[r->n_caches++] = (cache){.capacity = shape.capacities[i], .n_held = r->n_kept + n * (i + 1)};
    gnn_status rc = gnn_buffer_alloc(&r->last_use, (size_t)r->n_nodes, sizeof(uint32_t), err);
    return rc ? rc : gnn_buffer_alloc(&r->by_stripe, n * (size_t)r->n_stripes, sizeof(uint16_t), err);
}

static void count_last_use(gnn_replay *r, int64_t batch, int64_t row, int change)
{
    r->n_last_used[batch] += change;
    ((uint16_t *)r->by_stripe.data)[batch * r->n_stripes + row / STRIPE_ROWS] += change;
}

gnn_status gnn_replay_create(gnn_replay_shape shape, gnn_buffer *degrees, gnn_replay **out, gnn_error *err)
{
    *out = NULL;
    gnn_replay *r = gnn_calloc(1, sizeof *r + (size_t)shape.n_capacities * sizeof(cache));
    if (!r) {
        gnn_buffer_free(degrees);
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    }
    r->n_nodes = shape.n_nodes;
    r->n_stripes = gnn_ceil_div(shape.n_nodes, STRIPE_ROWS);
    r->n_batches = shape.n_batches;
    r->degree_rank = *degrees;
    *degrees = (gnn_buffer){0};
    gnn_status rc = rank_by_degree(r->degree_rank.data, r->n_nodes, err);
    if (!rc) rc = allocate(r, shape, err);
    for (int64_t row = 0; row < r->n_nodes && !rc; row++) count_last_use(r, 0, row, 1);
    if (rc) gnn_replay_destroy(r);
    else *out = r;
    return rc;
}

void gnn_replay_destroy(gnn_replay *r)
{
    if (!r) return;
    gnn_buffer_free(&r->degree_rank);
    gnn_buffer_free(&r->last_use);
    gnn_buffer_free(&r->by_stripe);
    gnn_free(r->n_last_used);
    gnn_free(r);
}

size_t gnn_replay_bytes(gnn_replay_shape shape)
{
    size_t batch_bytes = (size_t)gnn_ceil_div(shape.n_nodes, STRIPE_ROWS) * sizeof(uint16_t) +
                         (3 + (size_t)shape.n_capacities) * sizeof(int64_t);
    return (size_t)shape.n_nodes * 2 * sizeof(uint32_t) + ((size_t)shape.n_batches + 1) * batch_bytes;
}

/* Fills the capacity from the latest batch backwards: with whole batches, then whole stripes, then rows. */
static void find_lru_boundary(const gnn_replay *r, cache *c)
{
    int64_t room = c->capacity, batch = r->n_done, stripe = 0;
    while (batch > 0 && room >= r->n_last_used[batch]) room -= r->n_last_used[batch--];
    const uint16_t *n_in_stripe = (const uint16_t *)r->by_stripe.data + batch * r->n_stripes;
    while (stripe < r->n_stripes && room >= n_in_stripe[stripe]) room -= n_in_stripe[stripe++];
    const uint32_t *last_use = r->last_use.data;
    int64_t row = stripe * STRIPE_ROWS;
    for (; row < r->n_nodes && room > 0; row++) room -= last_use[row] == batch;
    c->oldest_batch = batch;
    c->oldest_end = row;
}

/* A hit takes a slot from the row's last use until now. Granting such intervals in the order in which they end,
 * whenever a slot is free throughout, grants as many as can be: the same number as evicting the row needed latest. */
static void grant_belady_hits(gnn_replay *r, cache *c)
{
    int64_t room = c->capacity, n_granted = 0;
    for (int64_t batch = r->n_done; batch >= 0; batch--) {
        room = gnn_min(room, c->capacity - c->n_held[batch]);
        r->n_kept[batch] = gnn_min(room, r->n_reused[batch]);
        room -= r->n_kept[batch];
    }
    for (int64_t batch = 0; batch <= r->n_done; batch++) {
        n_granted += r->n_kept[batch];
        c->n_held[batch] += n_granted;
    }
    c->n_hits[GNN_POLICY_BELADY] += n_granted;
}

static void use_row(gnn_replay *r, gnn_node row)
{
    uint32_t *last_use = r->last_use.data;
    int64_t last = last_use[row], rank = ((const uint32_t *)r->degree_rank.data)[row];
    for (cache *c = r->caches; c < r->caches + r->n_caches; c++) {
        c->n_hits[GNN_POLICY_OURS] += row < c->capacity;
        c->n_hits[GNN_POLICY_DEGREE] += rank < c->capacity;
        c->n_hits[GNN_POLICY_LRU] += last + (row < c->oldest_end) > c->oldest_batch;
    }
    r->n_reused[last]++;
    count_last_use(r, last, row, -1);
    count_last_use(r, r->n_done + 1, row, 1);
    last_use[row] = (uint32_t)r->n_done + 1;
}

void gnn_replay_batch(gnn_replay *r, const gnn_node *rows, int64_t n_rows)
{
    assert(r->n_done < r->n_batches);
    memset(r->n_reused, 0, (size_t)(r->n_done + 1) * sizeof *r->n_reused);
    for (int i = 0; i < r->n_caches; i++) find_lru_boundary(r, &r->caches[i]);
    for (int64_t i = 0; i < n_rows; i++) use_row(r, rows[i]);
    for (int i = 0; i < r->n_caches; i++) grant_belady_hits(r, &r->caches[i]);
    r->n_done++;
}

int64_t gnn_replay_hits(const gnn_replay *r, gnn_policy policy, int64_t capacity)
{
    int i = find_cache(r, capacity);
    assert(i < r->n_caches);
    return r->caches[i].n_hits[policy];
}

int64_t gnn_replay_n_distinct(const gnn_replay *r)
{
    return r->n_nodes - r->n_last_used[0];
}
