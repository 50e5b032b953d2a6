#include "ingest/sort.h"

#include <assert.h>
#include <string.h>

#include "base/parallel.h"

enum { MAX_DIGIT_BITS = 11, MAX_SLICES = 64, MIN_SLICE_KEYS = 1 << 14, MAX_FAN_IN = 256, MIN_WINDOW_KEYS = 2048 };

struct gnn_sorter {
    gnn_job *job;
    const char *stage;
    int key_bits;
    gnn_buffer keys, spare, counts;
    int64_t capacity, n_held;
    /* Runs of run_keys lie end to end in the spill; only the last may be shorter. */
    gnn_spill *spill;
    int64_t run_keys, n_spilled;
};

gnn_status gnn_sorter_create(gnn_job *job, const char *stage, int key_bits, int64_t most_keys, size_t memory_bytes,
                             gnn_sorter **out, gnn_error *err)
{
    gnn_sorter *s = *out = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    int64_t capacity = gnn_max(gnn_min(most_keys, (int64_t)(memory_bytes / 2 / sizeof(uint64_t))), 2 * MIN_WINDOW_KEYS);
    *s = (gnn_sorter){.job = job, .stage = stage, .key_bits = key_bits, .capacity = capacity, .run_keys = capacity};
    gnn_status rc = gnn_buffer_alloc(&s->keys, (size_t)capacity, sizeof(uint64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&s->spare, (size_t)capacity, sizeof(uint64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&s->counts, MAX_SLICES << MAX_DIGIT_BITS, sizeof(int64_t), err);
    return rc ? rc : gnn_spill_create(job, 0, &s->spill, err);
}

void gnn_sorter_destroy(gnn_sorter *s)
{
    if (!s) return;
    gnn_buffer_free(&s->keys);
    gnn_buffer_free(&s->spare);
    gnn_buffer_free(&s->counts);
    gnn_spill_destroy(s->spill);
    gnn_free(s);
}

/* One stable pass over one digit. Each slice of the keys has a row of counts, which then become its cursors. */
typedef struct radix_pass {
    const uint64_t *from;
    uint64_t *to;
    int64_t n_keys, n_slices, *counts;
    int shift, digit_bits;
} radix_pass;

static void count_slice(void *context, int64_t slice, int thread)
{
    (void)thread;
    const radix_pass p = *(radix_pass *)context;
    int64_t *counts = memset(p.counts + (slice << p.digit_bits), 0, sizeof *counts << p.digit_bits);
    uint64_t mask = (1u << p.digit_bits) - 1;
    for (int64_t i = p.n_keys * slice / p.n_slices, end = p.n_keys * (slice + 1) / p.n_slices; i < end; i++)
        counts[p.from[i] >> p.shift & mask]++;
}

static void scatter_slice(void *context, int64_t slice, int thread)
{
    (void)thread;
    const radix_pass p = *(radix_pass *)context;
    int64_t *cursors = p.counts + (slice << p.digit_bits);
    uint64_t mask = (1u << p.digit_bits) - 1;
    for (int64_t i = p.n_keys * slice / p.n_slices, end = p.n_keys * (slice + 1) / p.n_slices; i < end; i++) {
        uint64_t key = p.from[i], *to = p.to + cursors[key >> p.shift & mask]++;
        *to = key;
        __builtin_prefetch(to + 8, 1); /* There are too many cursors for the hardware to follow. */
    }
}

static void counts_to_cursors(const radix_pass *p)
{
    int64_t total = 0;
    for (int64_t digit = 0; digit < 1 << p->digit_bits; digit++)
        for (int64_t slice = 0; slice < p->n_slices; slice++) {
            int64_t *cell = &p->counts[(slice << p->digit_bits) + digit], count = *cell;
            *cell = total;
            total += count;
        }
}

static void sort_held(gnn_sorter *s)
{
    int n_threads = s->job->n_threads;
    radix_pass p = {.n_keys = s->n_held, .counts = s->counts.data};
    p.n_slices = gnn_min(gnn_min(n_threads, MAX_SLICES), s->n_held / MIN_SLICE_KEYS + 1);
    p.digit_bits = (int)gnn_ceil_div(s->key_bits, gnn_ceil_div(s->key_bits, MAX_DIGIT_BITS));
    for (p.shift = 0; p.shift < s->key_bits; p.shift += p.digit_bits) {
        gnn_buffer from = s->keys;
        p.from = from.data;
        p.to = s->spare.data;
        gnn_parallel_for(n_threads, p.n_slices, count_slice, &p);
        counts_to_cursors(&p);
        gnn_parallel_for(n_threads, p.n_slices, scatter_slice, &p);
        s->keys = s->spare;
        s->spare = from;
    }
}

static gnn_status append_to_spill(void *context, uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    gnn_sorter *s = context;
    int64_t offset = s->n_spilled * (int64_t)sizeof *keys;
    s->n_spilled += n_keys;
    return gnn_spill_write(s->spill, offset, keys, (size_t)n_keys * sizeof *keys, err);
}

static gnn_status spill_held(gnn_sorter *s, gnn_error *err)
{
    sort_held(s);
    int64_t n_keys = s->n_held;
    s->n_held = 0;
    return append_to_spill(s, s->keys.data, n_keys, err);
}

gnn_status gnn_sorter_add(gnn_sorter *s, const uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    for (int64_t n; n_keys; keys += n, n_keys -= n) {
        gnn_status rc = s->n_held == s->capacity ? spill_held(s, err) : GNN_OK;
        if (rc) return rc;
        n = gnn_min(n_keys, s->capacity - s->n_held);
        memcpy((uint64_t *)s->keys.data + s->n_held, keys, (size_t)n * sizeof *keys);
        s->n_held += n;
    }
    return GNN_OK;
}

typedef struct run {
    uint64_t *window, *next, *end; /* the part that is in memory */
    int64_t first, last;           /* the part still in the spill: keys [first, last) */
} run;

/* A tournament tree: node i holds the smaller head of nodes 2i and 2i + 1, and run r's own is at n_runs + r. */
typedef struct merge {
    gnn_spill *spill;
    int64_t n_runs, window_keys;
    run runs[MAX_FAN_IN];
    uint64_t heads[2 * MAX_FAN_IN];
    int64_t owners[2 * MAX_FAN_IN];
} merge;

static gnn_status refill(const merge *m, run *r, gnn_error *err)
{
    int64_t n = gnn_min(m->window_keys, r->last - r->first), offset = r->first * (int64_t)sizeof(uint64_t);
    r->first += n;
    r->next = r->window;
    r->end = r->window + n;
    if (!n) *r->end++ = UINT64_MAX;
    return n ? gnn_spill_take(m->spill, offset, r->window, (size_t)n * sizeof(uint64_t), err) : GNN_OK;
}

/* Enters a run's next key, and replays its matches up to the root. */
static inline gnn_status advance(merge *m, int64_t owner, gnn_error *err)
{
    run *r = &m->runs[owner];
    gnn_status rc = r->next == r->end ? refill(m, r, err) : GNN_OK;
    uint64_t head = *r->next++;
    for (int64_t node = m->n_runs + owner; node; node >>= 1) {
        m->heads[node] = head;
        m->owners[node] = owner;
        uint64_t rival = m->heads[node ^ 1];
        owner ^= (owner ^ m->owners[node ^ 1]) & -(int64_t)(rival < head); /* A branch here would be a coin toss. */
        head = rival < head ? rival : head;
    }
    return rc;
}

/* Merges the runs that make up keys [first, last) of `spill`, which holds n_total. */
static gnn_status merge_runs(gnn_sorter *s, gnn_spill *spill, int64_t first, int64_t last, int64_t n_total,
                             gnn_keys_fn *visit, void *context, gnn_error *err)
{
    merge m = {.spill = spill, .n_runs = gnn_ceil_div(last - first, s->run_keys)};
    assert(m.n_runs >= 1 && m.n_runs <= MAX_FAN_IN);
    m.window_keys = gnn_min(s->capacity / m.n_runs, GNN_KEY_BATCH);
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; !rc && i < m.n_runs; i++) {
        uint64_t *window = (uint64_t *)s->keys.data + i * m.window_keys;
        int64_t start = first + i * s->run_keys;
        m.runs[i] = (run){window, window, window, start, gnn_min(start + s->run_keys, last)};
        rc = advance(&m, i, err);
    }
    uint64_t *batch = s->spare.data;
    for (int64_t n; !rc && first < last; first += n) {
        n = gnn_min(gnn_min(s->capacity, GNN_KEY_BATCH), last - first);
        rc = gnn_progress(s->job->observer, s->stage, first, n_total, err);
        for (int64_t i = 0; !rc && i < n; i++) {
            batch[i] = m.heads[1];
            rc = advance(&m, m.owners[1], err);
        }
        if (!rc) rc = visit(context, batch, n, err);
    }
    return rc;
}

/* Replaces the spill by one whose runs are fan_in times longer. */
static gnn_status lengthen_runs(gnn_sorter *s, int64_t fan_in, gnn_error *err)
{
    gnn_spill *old = s->spill;
    int64_t n_keys = s->n_spilled, group_keys = s->run_keys * fan_in;
    s->n_spilled = 0;
    gnn_status rc = gnn_spill_create(s->job, 0, &s->spill, err);
    for (int64_t first = 0; !rc && first < n_keys; first += group_keys)
        rc = merge_runs(s, old, first, gnn_min(first + group_keys, n_keys), n_keys, append_to_spill, s, err);
    s->run_keys = group_keys;
    gnn_spill_destroy(old);
    return rc;
}

static gnn_status drain_held(gnn_sorter *s, gnn_keys_fn *visit, void *context, gnn_error *err)
{
    gnn_status rc = gnn_progress(s->job->observer, s->stage, 0, s->n_held, err);
    if (!rc) sort_held(s);
    for (int64_t done = 0; !rc && done < s->n_held; done += GNN_KEY_BATCH) {
        rc = gnn_progress(s->job->observer, s->stage, done, s->n_held, err);
        if (!rc) rc = visit(context, (uint64_t *)s->keys.data + done, gnn_min(GNN_KEY_BATCH, s->n_held - done), err);
    }
    return rc;
}

gnn_status gnn_sorter_drain(gnn_sorter *s, gnn_keys_fn *visit, void *context, gnn_error *err)
{
    if (!s->n_spilled) return drain_held(s, visit, context, err);
    int64_t fan_in = gnn_min(MAX_FAN_IN, s->capacity / MIN_WINDOW_KEYS);
    gnn_status rc = spill_held(s, err);
    while (!rc && gnn_ceil_div(s->n_spilled, s->run_keys) > fan_in) rc = lengthen_runs(s, fan_in, err);
    return rc ? rc : merge_runs(s, s->spill, 0, s->n_spilled, s->n_spilled, visit, context, err);
}
