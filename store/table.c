/* Tables: the rows of an array that are in memory, and the tight loops that serve them. */
#include "store/open_reader.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* How many rows ahead to prefetch, and how much of a wide row; the hardware follows on from there. */
enum { NARROW_AHEAD = 48, WIDE_AHEAD = 8, LINE_BYTES = 64, PREFETCH_BYTES = 512 };

/* The rows that are in memory: side by side in a cache, or chunk by chunk in the map. */
typedef struct resident {
    uint64_t first, n_rows;
    const char *base;
    const gnn_chunk *chunks; /* NULL for a cache */
    int shift;
} resident;

struct gnn_table {
    const gnn_array *array;
    resident in_memory;
    gnn_buffer cache;
};

typedef struct loading {
    gnn_table *table;
    const gnn_observer *observer;
    int64_t first, n_rows;
} loading;

static gnn_status keep_rows(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    const loading *l = context;
    size_t row_bytes = l->table->array->row_bytes;
    char *cache = l->table->cache.data;
    if (cache) memcpy(cache + (size_t)(first - l->first) * row_bytes, rows, (size_t)n * row_bytes);
    return gnn_progress(l->observer, "loading", first + n - l->first, l->n_rows, err);
}

gnn_status gnn_table_open(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n_cached,
                          const gnn_observer *observer, gnn_table **out, gnn_error *err)
{
    *out = NULL;
    gnn_table *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_no_memory(err, r->store->path);
    t->array = a;
    bool mapped = gnn_reader_maps(r, a);
    gnn_status rc = gnn_check_rows(r, a, first, n_cached, err);
    if (!rc && !mapped) rc = gnn_buffer_alloc(&t->cache, (size_t)n_cached, a->row_bytes, err);
    if (!rc) rc = gnn_array_scan(r, a, first, n_cached, keep_rows, &(loading){t, observer, first, n_cached}, err);
    t->in_memory = mapped ? (resident){0, (uint64_t)a->spec.n_rows, r->store->map, a->chunks, a->shift}
                          : (resident){(uint64_t)first, (uint64_t)n_cached, t->cache.data, NULL, 0};
    if (rc) gnn_table_close(t);
    else *out = t;
    return rc;
}

void gnn_table_close(gnn_table *t)
{
    if (t) gnn_buffer_free(&t->cache);
    gnn_free(t);
}

ALWAYS_INLINE bool holds(resident m, int64_t row)
{
    return (uint64_t)row - m.first < m.n_rows;
}

ALWAYS_INLINE const char *address(resident m, bool mapped, size_t row_bytes, int64_t row)
{
    if (!mapped) return m.base + ((uint64_t)row - m.first) * row_bytes;
    return m.base + m.chunks[row >> m.shift].offset + ((uint64_t)row & (((uint64_t)1 << m.shift) - 1)) * row_bytes;
}

/* Copies rows until one is not in memory, and returns how many. Inlined with constants for `mapped` and the size. */
ALWAYS_INLINE int64_t copy_run(resident m, bool mapped, size_t row_bytes, const int64_t *rows, int64_t n, char *out)
{
    const int64_t ahead = row_bytes <= LINE_BYTES ? NARROW_AHEAD : WIDE_AHEAD;
    int64_t i = 0;
    for (; i < n && holds(m, rows[i]); i++) {
        if (i + ahead < n && holds(m, rows[i + ahead]))
            for (size_t at = 0; at < row_bytes && at < PREFETCH_BYTES; at += LINE_BYTES)
                __builtin_prefetch(address(m, mapped, row_bytes, rows[i + ahead]) + at);
        memcpy(out + (size_t)i * row_bytes, address(m, mapped, row_bytes, rows[i]), row_bytes);
    }
    return i;
}

ALWAYS_INLINE int64_t copy_sized(resident m, bool mapped, size_t row_bytes, const int64_t *rows, int64_t n, char *out)
{
    if (row_bytes == 4) return copy_run(m, mapped, 4, rows, n, out);
    if (row_bytes == 8) return copy_run(m, mapped, 8, rows, n, out);
    return copy_run(m, mapped, row_bytes, rows, n, out);
}

int64_t gnn_table_copy(const gnn_table *t, const int64_t *rows, int64_t n, void *out)
{
    resident m = t->in_memory;
    size_t row_bytes = t->array->row_bytes;
    return m.chunks ? copy_sized(m, true, row_bytes, rows, n, out) : copy_sized(m, false, row_bytes, rows, n, out);
}

int64_t gnn_table_locate(const gnn_table *t, const gnn_node *rows, int64_t n, const void **where)
{
    resident m = t->in_memory;
    size_t row_bytes = t->array->row_bytes;
    int64_t i = 0;
    for (; i < n && holds(m, rows[i]); i++) where[i] = address(m, m.chunks != NULL, row_bytes, rows[i]);
    return i;
}

/* How many rows ascend before one is in memory: at least the first. */
static int64_t count_misses(const gnn_table *t, const int64_t *rows, int64_t n)
{
    int64_t i = 1;
    while (i < n && rows[i] >= rows[i - 1] && !holds(t->in_memory, rows[i])) i++;
    return i;
}

gnn_status gnn_reader_gather(gnn_reader *r, const gnn_table *t, const int64_t *rows, int64_t n, void *out,
                             gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t i = 0, n_run; i < n && !rc; i += n_run) {
        char *to = (char *)out + (size_t)i * t->array->row_bytes;
        n_run = gnn_table_copy(t, rows + i, n - i, to);
        r->counts.n_hits += n_run;
        if (n_run) continue;
        n_run = count_misses(t, rows + i, n - i);
        rc = gnn_reader_fetch(r, t->array, &(gnn_row_list){.rows = rows + i, .n = n_run, .out = to}, 1, err);
    }
    return rc;
}
