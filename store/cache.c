/* A gather copies its hits at once. A miss pins a slot for its line and waits there, and the waiting lines are read in
 * one fetch when the gather ends or has no room for more. */
#include "store/cache.h"

#include "store/open_reader.h"
#include "store/slots.h"

/* A line is the largest power of two of rows that fits LINE_BYTES, or one row. */
enum { LINE_BYTES = 256, MIN_SLOTS = 16, MAX_WAITING = 1 << 15, AHEAD = 8, PREFETCH_BYTES = 512 };

typedef struct waiter {
    const char *from;
    char *to;
} waiter;

struct gnn_cache {
    const gnn_array *array;
    gnn_table *whole; /* if not NULL, nothing below is used */
    int shift;        /* a line has 1 << shift rows */
    size_t line_bytes;
    gnn_slots slots;
    gnn_buffer lines, scratch;
    waiter *waiters;  /* (max_waiting) */
    int64_t *missing; /* (max_waiting): lines, and then their rows */
    int64_t max_waiting, max_missing, n_waiting, n_missing;
};

#define WAITING_BYTES (sizeof(waiter) + sizeof(int64_t))
#define FIXED_BYTES (16 * GNN_KIB) /* the struct, and buffers rounded up to pages */

static int line_shift(const gnn_array *a)
{
    return 63 - __builtin_clzll((uint64_t)gnn_max(1, LINE_BYTES / (int64_t)a->row_bytes));
}

static size_t slot_bytes(const gnn_array *a)
{
    return (a->row_bytes << line_shift(a)) + GNN_SLOT_BYTES;
}

/* About a sixteenth of the memory, and room for the rows of a few lines. */
static int64_t max_waiting(size_t bytes)
{
    return gnn_min(gnn_max((int64_t)(bytes / 16 / WAITING_BYTES), 4 * (int64_t)LINE_BYTES), MAX_WAITING);
}

size_t gnn_cache_whole_bytes(const gnn_array *a)
{
    return (size_t)a->spec.n_rows * a->row_bytes + FIXED_BYTES;
}

size_t gnn_cache_least_bytes(const gnn_array *a)
{
    size_t bytes = FIXED_BYTES + (size_t)max_waiting(0) * WAITING_BYTES + MIN_SLOTS * slot_bytes(a);
    return (size_t)gnn_min((int64_t)bytes, (int64_t)gnn_cache_whole_bytes(a));
}

static gnn_status make_slots(gnn_cache *c, size_t bytes, gnn_error *err)
{
    c->shift = line_shift(c->array);
    c->line_bytes = c->array->row_bytes << c->shift;
    c->max_waiting = max_waiting(bytes);
    size_t left = bytes - FIXED_BYTES - (size_t)c->max_waiting * WAITING_BYTES;
    int32_t n_slots = (int32_t)gnn_min((int64_t)(left / slot_bytes(c->array)), GNN_MAX_SLOTS);
    c->max_missing = gnn_min(n_slots / 2, c->max_waiting >> c->shift);
    gnn_status rc = gnn_slots_create(&c->slots, n_slots, err);
    if (!rc) rc = gnn_buffer_alloc(&c->lines, (size_t)n_slots, c->line_bytes, err);
    if (!rc) rc = gnn_buffer_alloc(&c->scratch, (size_t)c->max_waiting, WAITING_BYTES, err);
    if (rc) return rc;
    c->waiters = c->scratch.data;
    c->missing = (int64_t *)(c->waiters + c->max_waiting);
    return GNN_OK;
}

gnn_status gnn_cache_open(gnn_reader *r, const gnn_array *a, size_t bytes, const gnn_observer *observer,
                          gnn_cache **out, gnn_error *err)
{
    *out = NULL;
    gnn_cache *c = gnn_calloc(1, sizeof *c);
    if (!c) return gnn_no_memory(err, r->store->path);
    c->array = a;
    if (bytes < gnn_cache_least_bytes(a)) bytes = gnn_cache_least_bytes(a);
    bool fits = bytes >= gnn_cache_whole_bytes(a);
    gnn_status rc = fits || gnn_reader_maps(r, a)
                        ? gnn_table_open(r, a, 0, fits ? a->spec.n_rows : 0, observer, &c->whole, err)
                        : make_slots(c, bytes, err);
    if (rc) gnn_cache_close(c);
    else *out = c;
    return rc;
}

void gnn_cache_close(gnn_cache *c)
{
    if (!c) return;
    gnn_table_close(c->whole);
    gnn_slots_destroy(&c->slots);
    gnn_buffer_free(&c->lines);
    gnn_buffer_free(&c->scratch);
    gnn_free(c);
}

static inline char *address(const gnn_cache *c, size_t row_bytes, int32_t slot, int64_t row)
{
    return (char *)c->lines.data + (size_t)slot * c->line_bytes + (size_t)(row & ((1 << c->shift) - 1)) * row_bytes;
}

/* Points the fetch at the slot of the line that it delivers next. */
static gnn_status aim(gnn_row_list *list, gnn_error *err)
{
    (void)err;
    const gnn_cache *c = list->context;
    list->out = address(c, 0, gnn_slots_find(&c->slots, list->rows[list->n_delivered] >> c->shift), 0);
    list->full = list->out + c->line_bytes;
    return GNN_OK;
}

/* Reads the missing lines and serves the waiters. After a failure, passed in or its own, it forgets those lines. */
static gnn_status read_missing(gnn_cache *c, gnn_reader *r, gnn_status rc, gnn_error *err)
{
    if (!c->n_missing) return rc;
    gnn_sort_keys(c->missing, c->n_missing);
    int64_t n = c->n_missing << c->shift, mask = (1 << c->shift) - 1;
    for (int64_t i = n - 1; i >= 0; i--) c->missing[i] = c->missing[i >> c->shift] << c->shift | (i & mask);
    while (c->missing[n - 1] >= c->array->spec.n_rows) n--;
    gnn_row_list list = {.rows = c->missing, .n = n, .drain = aim, .context = c};
    aim(&list, err);
    if (!rc) rc = gnn_reader_fetch(r, c->array, &list, 1, err);
    for (int64_t i = 0; i < c->n_waiting && !rc; i++) memcpy(c->waiters[i].to, c->waiters[i].from, c->array->row_bytes);
    for (int64_t i = 0; i < n; i += mask + 1) {
        int32_t slot = gnn_slots_find(&c->slots, c->missing[i] >> c->shift);
        c->slots.at[slot].n_pins = 0;
        if (rc) gnn_slots_assign(&c->slots, slot, GNN_NO_KEY);
    }
    c->n_waiting = c->n_missing = 0;
    return rc;
}

/* Serves a row that its block did not find ready, though a fetch since may have brought it. */
static gnn_status wait_for(gnn_cache *c, gnn_reader *r, int64_t row, char *to, gnn_error *err)
{
    if (row < 0 || row >= c->array->spec.n_rows) return gnn_check_rows(r, c->array, row, 1, err);
    int32_t slot = gnn_slots_find(&c->slots, row >> c->shift);
    if (slot == GNN_NO_SLOT) {
        slot = gnn_slots_choose(&c->slots);
        gnn_slots_assign(&c->slots, slot, c->missing[c->n_missing++] = row >> c->shift);
        c->slots.at[slot].n_pins = 1;
    }
    const char *from = address(c, c->array->row_bytes, slot, row);
    if (c->slots.at[slot].n_pins) c->waiters[c->n_waiting++] = (waiter){from, to};
    else memcpy(to, from, c->array->row_bytes);
    return c->n_missing < c->max_missing && c->n_waiting < c->max_waiting ? GNN_OK : read_missing(c, r, GNN_OK, err);
}

/* Copies a block's hits, and returns a bit for each other row. Inlined with a constant size for narrow rows. */
static inline __attribute__((always_inline)) uint64_t copy_hits(gnn_cache *c, size_t row_bytes, const int64_t *rows,
                                                                int n, char *out)
{
    int32_t slots[GNN_SLOTS_BLOCK];
    const char *from[GNN_SLOTS_BLOCK];
    gnn_slots_find_block(&c->slots, rows, c->shift, n, slots);
    uint64_t misses = 0, n_rows = (uint64_t)c->array->spec.n_rows;
    for (int i = 0; i < n; i++) {
        bool is_hit = slots[i] != GNN_NO_SLOT && (uint64_t)rows[i] < n_rows && !c->slots.at[slots[i]].n_pins;
        misses |= (uint64_t)!is_hit << i;
        __builtin_prefetch(from[i] = address(c, row_bytes, is_hit ? slots[i] : 0, rows[i]));
    }
    for (int i = 0; i < n; i++) {
        for (size_t at = 64; at < row_bytes && at < PREFETCH_BYTES && i + AHEAD < n; at += 64)
            __builtin_prefetch(from[i + AHEAD] + at);
        if (!(misses >> i & 1)) memcpy(out + (size_t)i * row_bytes, from[i], row_bytes);
    }
    return misses;
}

gnn_status gnn_cache_gather(gnn_cache *c, gnn_reader *r, const int64_t *rows, int64_t n, void *out, int64_t *n_misses,
                            gnn_error *err)
{
    if (c->whole) {
        int64_t n_copied = gnn_table_copy(c->whole, rows, n, out);
        return n_copied == n ? GNN_OK : gnn_check_rows(r, c->array, rows[n_copied], 1, err);
    }
    size_t row_bytes = c->array->row_bytes;
    gnn_status rc = GNN_OK;
    for (int64_t first = 0; first < n && !rc; first += GNN_SLOTS_BLOCK) {
        int n_block = (int)gnn_min(n - first, GNN_SLOTS_BLOCK);
        char *to = (char *)out + (size_t)first * row_bytes;
        uint64_t misses = row_bytes == 4   ? copy_hits(c, 4, rows + first, n_block, to)
                          : row_bytes == 8 ? copy_hits(c, 8, rows + first, n_block, to)
                                           : copy_hits(c, row_bytes, rows + first, n_block, to);
        if (n_misses) *n_misses += __builtin_popcountll(misses);
        for (; misses && !rc; misses &= misses - 1) {
            int i = __builtin_ctzll(misses);
            rc = wait_for(c, r, rows[first + i], to + (size_t)i * row_bytes, err);
        }
    }
    return read_missing(c, r, rc, err);
}
