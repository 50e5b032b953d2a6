/* As many records as fit are ordered by a radix sort of their keys and places. If there are more, such runs go to a
 * spill and are merged through a heap. All runs but the last have one length, so none needs a header. */
#include "ingest/records.h"

#include <string.h>

enum { DIGIT_BITS = 11, MAX_FAN_IN = 256, BLOCK_BYTES = 64 << 10, REPORT_RECORDS = 1 << 18, PREFETCH_RECORDS = 16 };

typedef struct entry {
    uint64_t key;
    int64_t index; /* of a record in memory, or of a run */
} entry;

typedef struct run {
    gnn_stretch unread;
    char *block, *next, *end;
} run;

struct gnn_records {
    gnn_job *job;
    const char *stage;
    int64_t record_bytes, capacity, n_held, n_spilled, n_visited;
    gnn_buffer held, entries, spare;
    gnn_spill *spill;
    gnn_appender out;
};

gnn_status gnn_records_create(gnn_job *job, const char *stage, size_t record_bytes, int64_t most_records,
                              size_t memory_bytes, gnn_records **out, gnn_error *err)
{
    gnn_records *r = *out = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    int64_t capacity = gnn_max(gnn_min(most_records, (int64_t)(memory_bytes / (record_bytes + 2 * sizeof(entry)))), 2);
    *r = (gnn_records){job, stage, (int64_t)record_bytes, .capacity = capacity};
    gnn_status rc = gnn_buffer_alloc(&r->held, (size_t)capacity, record_bytes, err);
    if (!rc) rc = gnn_buffer_alloc(&r->entries, (size_t)capacity, sizeof(entry), err);
    return rc ? rc : gnn_buffer_alloc(&r->spare, (size_t)capacity, sizeof(entry), err);
}

void gnn_records_destroy(gnn_records *r)
{
    if (!r) return;
    gnn_buffer_free(&r->held);
    gnn_buffer_free(&r->entries);
    gnn_buffer_free(&r->spare);
    gnn_free(r->out.buffer);
    gnn_spill_destroy(r->spill);
    gnn_free(r);
}

static void sort_digit(gnn_records *r, int shift)
{
    enum { N_DIGITS = 1 << DIGIT_BITS };
    const gnn_buffer from = r->entries;
    const entry *first = from.data, *end = first + r->n_held;
    entry *to = r->spare.data;
    int64_t starts[N_DIGITS + 1] = {0};
    for (const entry *e = first; e < end; e++) starts[(e->key >> shift) % N_DIGITS + 1]++;
    for (int digit = 0; digit < N_DIGITS; digit++) starts[digit + 1] += starts[digit];
    for (const entry *e = first; e < end; e++) to[starts[(e->key >> shift) % N_DIGITS]++] = *e;
    r->entries = r->spare;
    r->spare = from;
}

static gnn_status pass_on(gnn_records *r, const void *record, gnn_record_fn *visit, void *context, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    if (r->n_visited++ % (REPORT_RECORDS * (int64_t)sizeof(uint64_t) / r->record_bytes + 1) == 0)
        rc = gnn_job_poll(r->job, err);
    return rc ? rc : visit(context, record, err);
}

static gnn_status drain_held(gnn_records *r, gnn_record_fn *visit, void *context, gnn_error *err)
{
    const entry *entries = r->entries.data;
    uint64_t varying = 0;
    for (int64_t i = 0; i < r->n_held; i++) varying |= entries[i].key ^ entries->key;
    gnn_status rc = GNN_OK;
    while (varying && !rc) {
        int shift = __builtin_ctzll(varying);
        sort_digit(r, shift);
        varying &= ~((((uint64_t)1 << DIGIT_BITS) - 1) << shift);
        rc = gnn_job_poll(r->job, err);
    }
    entries = r->entries.data;
    const char *held = r->held.data;
    for (int64_t i = 0; i < r->n_held && !rc; i++) {
        __builtin_prefetch(held + entries[gnn_min(i + PREFETCH_RECORDS, r->n_held - 1)].index * r->record_bytes);
        rc = pass_on(r, held + entries[i].index * r->record_bytes, visit, context, err);
    }
    return rc;
}

static gnn_status start_spill(gnn_records *r, gnn_error *err)
{
    gnn_status rc = gnn_spill_create(r->job, 0, &r->spill, err);
    return rc ? rc : gnn_appender_open(&r->out, r->spill, 0, (size_t)gnn_max(GNN_MIB, r->record_bytes), err);
}

static gnn_status spill_record(void *context, const void *record, gnn_error *err)
{
    gnn_records *r = context;
    return gnn_append(&r->out, record, (size_t)r->record_bytes, err);
}

static gnn_status spill_held(gnn_records *r, gnn_error *err)
{
    gnn_status rc = r->spill ? GNN_OK : start_spill(r, err);
    if (!rc) rc = drain_held(r, spill_record, r, err);
    r->n_spilled += r->n_held;
    r->n_held = 0;
    return rc;
}

gnn_status gnn_records_add(gnn_records *r, const void *record, gnn_error *err)
{
    gnn_status rc = r->n_held == r->capacity ? spill_held(r, err) : GNN_OK;
    if (rc) return rc;
    entry *e = (entry *)r->entries.data + r->n_held;
    memcpy(&e->key, record, sizeof e->key);
    e->index = r->n_held++;
    memcpy((char *)r->held.data + e->index * r->record_bytes, record, (size_t)r->record_bytes);
    return GNN_OK;
}

/* Of equal keys, the earlier run's comes first. */
static bool precedes(entry a, entry b)
{
    return a.key != b.key ? a.key < b.key : a.index < b.index;
}

static void sift_down(entry *heap, int64_t n, int64_t at)
{
    const entry moved = heap[at];
    for (int64_t child; (child = 2 * at + 1) < n; at = child) {
        child += child + 1 < n && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], moved)) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* Reads the key of a run's next record, of which there must be one. */
static gnn_status peek(gnn_spill *spill, run *from, int64_t block_bytes, uint64_t *key, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    if (from->next == from->end) {
        int64_t bytes = gnn_min(block_bytes, from->unread.end - from->unread.offset);
        rc = gnn_spill_read(spill, &from->unread, from->block, (size_t)bytes, err);
        from->next = from->block;
        from->end = from->block + bytes;
    }
    memcpy(key, from->next, sizeof *key);
    return rc;
}

/* Merges the runs that make up the records [first, end) of a spill. Their blocks share the records' memory. */
static gnn_status merge(gnn_records *r, gnn_spill *spill, int64_t first, int64_t end, int64_t run_length,
                        gnn_record_fn *visit, void *context, gnn_error *err)
{
    run runs[MAX_FAN_IN];
    entry heap[MAX_FAN_IN];
    int64_t n = gnn_ceil_div(end - first, run_length);
    const int64_t block_bytes = r->capacity / n * r->record_bytes;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; i++, first += run_length) {
        runs[i] = (run){{first * r->record_bytes, gnn_min(first + run_length, end) * r->record_bytes, .last_use = true},
                        .block = (char *)r->held.data + i * block_bytes};
        heap[i].index = i;
        rc = peek(spill, &runs[i], block_bytes, &heap[i].key, err);
    }
    for (int64_t i = n / 2; !rc && i--;) sift_down(heap, n, i);
    while (n > 0 && !rc) {
        run *from = &runs[heap->index];
        rc = pass_on(r, from->next, visit, context, err);
        from->next += r->record_bytes;
        if (from->next == from->end && from->unread.offset == from->unread.end) *heap = heap[--n];
        else if (!rc) rc = peek(spill, from, block_bytes, &heap->key, err);
        sift_down(heap, n, 0);
    }
    return rc;
}

/* Replaces the spill by one whose runs are `longer`. */
static gnn_status lengthen_runs(gnn_records *r, int64_t run_length, int64_t longer, gnn_error *err)
{
    gnn_spill *old = r->spill;
    gnn_status rc = start_spill(r, err);
    for (int64_t first = 0; first < r->n_spilled && !rc; first += longer)
        rc = merge(r, old, first, gnn_min(first + longer, r->n_spilled), run_length, spill_record, r, err);
    gnn_spill_destroy(old);
    return gnn_appender_close(&r->out, rc, err);
}

gnn_status gnn_records_drain(gnn_records *r, gnn_record_fn *visit, void *context, gnn_error *err)
{
    gnn_status rc = gnn_progress(r->job->observer, r->stage, 0, 0, err);
    if (rc || !r->spill) return rc ? rc : drain_held(r, visit, context, err);
    rc = gnn_appender_close(&r->out, spill_held(r, err), err);
    gnn_buffer_free(&r->entries);
    gnn_buffer_free(&r->spare);
    const int64_t fan_in =
        gnn_max(gnn_min(r->capacity * r->record_bytes / gnn_max(BLOCK_BYTES, r->record_bytes), MAX_FAN_IN), 2);
    int64_t run_length = r->capacity;
    for (; !rc && gnn_ceil_div(r->n_spilled, run_length) > fan_in; run_length *= fan_in)
        rc = lengthen_runs(r, run_length, run_length * fan_in, err);
    return rc ? rc : merge(r, r->spill, 0, r->n_spilled, run_length, visit, context, err);
}
