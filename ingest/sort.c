#include "ingest/sort.h"

#include <string.h>

#include "base/parallel.h"

enum { MAX_DIGIT_BITS = 11, MAX_SLICES = 64, MIN_SLICE_KEYS = 1 << 14, MIN_BLOCK_KEYS = 2048 };

struct gnn_sorter {
    gnn_job *job;
    const char *stage;
    int key_bits;
    gnn_buffer keys, spare, counts;
    int64_t capacity, n_held;
    gnn_reel *reel; /* from the first run on */
    int64_t block_keys, n_runs, n_spilled;
};

gnn_status gnn_sorter_create(gnn_job *job, const char *stage, int key_bits, int64_t most_keys, size_t memory_bytes,
                             gnn_sorter **out, gnn_error *err)
{
    gnn_sorter *s = *out = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    int64_t capacity = gnn_max(gnn_min(most_keys, (int64_t)(memory_bytes / 2 / sizeof(uint64_t))), 2 * MIN_BLOCK_KEYS);
    *s = (gnn_sorter){.job = job, .stage = stage, .key_bits = key_bits, .capacity = capacity};
    s->block_keys = gnn_max(gnn_min(capacity / GNN_MAX_FAN_IN, GNN_BLOCK_KEYS), MIN_BLOCK_KEYS);
    gnn_status rc = gnn_buffer_alloc(&s->keys, (size_t)capacity, sizeof(uint64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&s->spare, (size_t)capacity, sizeof(uint64_t), err);
    return rc ? rc : gnn_buffer_alloc(&s->counts, MAX_SLICES << MAX_DIGIT_BITS, sizeof(int64_t), err);
}

void gnn_sorter_destroy(gnn_sorter *s)
{
    if (!s) return;
    gnn_buffer_free(&s->keys);
    gnn_buffer_free(&s->spare);
    gnn_buffer_free(&s->counts);
    gnn_reel_destroy(s->reel);
    gnn_free(s);
}

/* One stable pass over one digit. Each slice of the keys has a row of counts, which then become its cursors. */
typedef struct radix_pass {
    const uint64_t *from;
    uint64_t *to;
    int64_t n_keys, n_slices, *counts;
    int shift, digit_bits;
} radix_pass;

static void count_slice(void *context, int64_t slice)
{
    const radix_pass p = *(radix_pass *)context;
    int64_t *counts = memset(p.counts + (slice << p.digit_bits), 0, sizeof *counts << p.digit_bits);
    uint64_t mask = (1u << p.digit_bits) - 1;
    for (int64_t i = p.n_keys * slice / p.n_slices, end = p.n_keys * (slice + 1) / p.n_slices; i < end; i++)
        counts[p.from[i] >> p.shift & mask]++;
}

static void scatter_slice(void *context, int64_t slice)
{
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

static gnn_status sort_held(gnn_sorter *s, gnn_error *err)
{
    int n_threads = s->job->n_threads;
    radix_pass p = {.n_keys = s->n_held, .counts = s->counts.data};
    p.n_slices = gnn_min(gnn_min(n_threads, MAX_SLICES), s->n_held / MIN_SLICE_KEYS + 1);
    p.digit_bits = (int)gnn_ceil_div(s->key_bits, gnn_ceil_div(s->key_bits, MAX_DIGIT_BITS));
    for (p.shift = 0; p.shift < s->key_bits; p.shift += p.digit_bits) {
        gnn_status rc = gnn_job_poll(s->job, err);
        if (rc) return rc;
        gnn_buffer from = s->keys;
        p.from = from.data;
        p.to = s->spare.data;
        gnn_parallel_for(n_threads, p.n_slices, count_slice, &p);
        counts_to_cursors(&p);
        gnn_parallel_for(n_threads, p.n_slices, scatter_slice, &p);
        s->keys = s->spare;
        s->spare = from;
    }
    return GNN_OK;
}

static gnn_status start_reel(gnn_sorter *s, gnn_error *err)
{
    return gnn_reel_create(s->job, &(gnn_reel_options){.key_bits = s->key_bits, .block_keys = s->block_keys}, &s->reel,
                           err);
}

static gnn_status append_to_reel(void *reel, uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    return gnn_reel_append(reel, keys, n_keys, err);
}

static gnn_status end_run(gnn_sorter *s, gnn_error *err)
{
    s->n_runs++;
    return gnn_reel_end_run(s->reel, err);
}

static gnn_status spill_held(gnn_sorter *s, gnn_error *err)
{
    gnn_status rc = s->reel ? GNN_OK : start_reel(s, err);
    if (!rc) rc = sort_held(s, err);
    for (int64_t done = 0; !rc && done < s->n_held; done += GNN_KEY_BATCH) {
        rc = gnn_reel_append(s->reel, (uint64_t *)s->keys.data + done, gnn_min(GNN_KEY_BATCH, s->n_held - done), err);
        if (!rc) rc = gnn_job_poll(s->job, err);
    }
    s->n_spilled += s->n_held;
    s->n_held = 0;
    return rc ? rc : end_run(s, err);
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

/* Of the memory that held the keys, half goes to the runs' blocks and a quarter to reading ahead. */
static gnn_merge_pass begin_pass(const gnn_sorter *s)
{
    int64_t ahead_bytes = s->capacity * (int64_t)sizeof(uint64_t) / 2;
    return (gnn_merge_pass){s->job, s->stage, s->reel, s->block_keys, ahead_bytes, .n_keys = s->n_spilled};
}

/* Replaces the reel by one whose runs are fan_in times longer. */
static gnn_status lengthen_runs(gnn_sorter *s, int64_t fan_in, gnn_error *err)
{
    gnn_merge_pass pass = begin_pass(s);
    int64_t n_left = s->n_runs;
    s->n_runs = 0;
    gnn_status rc = start_reel(s, err);
    for (; !rc && n_left > 0; n_left -= fan_in) {
        rc = gnn_merge_runs(&pass, gnn_min(fan_in, n_left), append_to_reel, s->reel, err);
        if (!rc) rc = end_run(s, err);
    }
    gnn_reel_destroy(pass.reel);
    return rc;
}

static gnn_status drain_held(gnn_sorter *s, gnn_keys_fn *visit, void *context, gnn_error *err)
{
    gnn_status rc = gnn_progress(s->job->observer, s->stage, 0, s->n_held, err);
    if (!rc) rc = sort_held(s, err);
    for (int64_t done = 0; !rc && done < s->n_held; done += GNN_KEY_BATCH) {
        rc = gnn_progress(s->job->observer, s->stage, done, s->n_held, err);
        if (!rc) rc = visit(context, (uint64_t *)s->keys.data + done, gnn_min(GNN_KEY_BATCH, s->n_held - done), err);
    }
    return rc;
}

gnn_status gnn_sorter_drain(gnn_sorter *s, gnn_keys_fn *visit, void *context, gnn_error *err)
{
    if (!s->n_spilled) return drain_held(s, visit, context, err);
    int64_t fan_in = gnn_min(GNN_MAX_FAN_IN, s->capacity / s->block_keys);
    gnn_status rc = spill_held(s, err);
    gnn_buffer_free(&s->keys);
    gnn_buffer_free(&s->spare);
    while (!rc && s->n_runs > fan_in) rc = lengthen_runs(s, fan_in, err);
    gnn_merge_pass pass = begin_pass(s);
    return rc ? rc : gnn_merge_runs(&pass, s->n_runs, visit, context, err);
}
