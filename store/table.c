/* Tables, and the two ways to get their rows. A request is taken as alternating runs: rows in memory go through a tight
 * loop, and the others are handed to fetch.c, whose reads proceed meanwhile. */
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
    bool mapped = r->engine == GNN_IO_MMAP;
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

static int64_t copy_hits(resident m, size_t row_bytes, const int64_t *rows, int64_t n, char *out)
{
    return m.chunks ? copy_sized(m, true, row_bytes, rows, n, out) : copy_sized(m, false, row_bytes, rows, n, out);
}

static int64_t locate_hits(resident m, size_t row_bytes, const int64_t *rows, int64_t n, const void **where)
{
    int64_t i = 0;
    for (; i < n && holds(m, rows[i]); i++) where[i] = address(m, m.chunks != NULL, row_bytes, rows[i]);
    return i;
}

/* Starts fetching rows until one is in memory, and sets *n_taken. */
static gnn_status fetch_misses(gnn_reader *r, const gnn_table *t, const int64_t *rows, int64_t n, char *out,
                               int64_t *n_taken, gnn_error *err)
{
    int64_t i = *n_taken = 0;
    for (; i < n && !holds(t->in_memory, rows[i]); i++)
        if (rows[i] < 0 || rows[i] >= t->array->spec.n_rows) return gnn_check_rows(r, t->array, rows[i], 1, err);
    if (!r->queue)
        return gnn_fail(err, GNN_EUSAGE, "%s: an mmap reader needs a table opened with mmap", r->store->path);
    *n_taken = i;
    r->counts.n_misses += i;
    return gnn_fetch_start(r, t->array, rows, i, out, err);
}

gnn_status gnn_reader_gather(gnn_reader *r, const gnn_table *t, const int64_t *rows, int64_t n, void *out,
                             gnn_error *err)
{
    const size_t row_bytes = t->array->row_bytes;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0, n_run; i < n && !rc; i += n_run) {
        char *to = (char *)out + (size_t)i * row_bytes;
        n_run = copy_hits(t->in_memory, row_bytes, rows + i, n - i, to);
        r->counts.n_hits += n_run;
        if (!n_run) rc = fetch_misses(r, t, rows + i, n - i, to, &n_run, err);
    }
    return gnn_fetch_finish(r, rc, err);
}

static gnn_status reserve_pack(const gnn_table *t, const int64_t *rows, int64_t n, gnn_buffer *pack, gnn_error *err)
{
    size_t n_misses = 0;
    for (int64_t i = 0; i < n; i++) n_misses += !holds(t->in_memory, rows[i]);
    return gnn_buffer_reserve(pack, n_misses, t->array->row_bytes, err);
}

gnn_status gnn_reader_locate(gnn_reader *r, const gnn_table *t, const int64_t *rows, int64_t n, gnn_buffer *pack,
                             const void **where, gnn_error *err)
{
    const size_t row_bytes = t->array->row_bytes;
    size_t packed_bytes = 0;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0, n_run; i < n && !rc; i += n_run) {
        n_run = locate_hits(t->in_memory, row_bytes, rows + i, n - i, where + i);
        r->counts.n_hits += n_run;
        if (n_run) continue;
        if (!packed_bytes) rc = reserve_pack(t, rows + i, n - i, pack, err);
        if (!rc) rc = fetch_misses(r, t, rows + i, n - i, (char *)pack->data + packed_bytes, &n_run, err);
        for (int64_t k = i; k < i + n_run; k++, packed_bytes += row_bytes) where[k] = (char *)pack->data + packed_bytes;
    }
    return gnn_fetch_finish(r, rc, err);
}
