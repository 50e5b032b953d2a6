/* Fetches lists of rows from the disk in one ascending pass. A gap between wanted rows is read through when that costs
 * less than starting another read, so sparse rows become small random reads, dense ones a sequential sweep, and one
 * table may be both. Reads land in a ring of staging space, and the oldest is dealt out to the lists whenever room is
 * needed, which keeps the queue full. */
#include "store/open_reader.h"

/* Reads are planned a stretch at a time: CELLS cells of about CELL_BYTES, within which gaps are always read through. */
enum { CELLS = 64, CELL_BYTES = 4096, PREFETCH_ROWS = 4, PREFETCH_BYTES = 512 };

typedef struct pass {
    gnn_reader *reader;
    const gnn_array *array;
    gnn_row_list *lists;
    int n_lists;
} pass;

static inline int64_t row_at(const gnn_row_list *l, int64_t i)
{
    return l->rows ? l->rows[i] : l->nodes[i];
}

/* Copies the list's rows of this read, up to where its buffer is full. Inlined with a constant size for ids. */
static inline __attribute__((always_inline)) void copy_rows(gnn_row_list *list, const gnn_fetch *f, size_t row_bytes)
{
    gnn_row_list l = *list;
    const char *data = f->read.data + (f->first_at - f->read.offset);
    for (; l.n_delivered < l.n && row_at(&l, l.n_delivered) <= f->last && (!l.full || l.out < l.full);
         l.out += row_bytes) {
        int64_t ahead = row_bytes > 64 && l.n_delivered + PREFETCH_ROWS < l.n
                            ? row_at(&l, l.n_delivered + PREFETCH_ROWS)
                            : INT64_MAX;
        for (size_t at = 0; ahead <= f->last && at < row_bytes && at < PREFETCH_BYTES; at += 64)
            __builtin_prefetch(data + (size_t)(ahead - f->first) * row_bytes + at);
        memcpy(l.out, data + (size_t)(row_at(&l, l.n_delivered++) - f->first) * row_bytes, row_bytes);
    }
    *list = l;
}

static gnn_status deliver(gnn_row_list *l, const gnn_fetch *f, size_t row_bytes, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    while (!rc && l->n_delivered < l->n && row_at(l, l->n_delivered) <= f->last) {
        if (l->full && l->out >= l->full) rc = l->drain(l, err);
        else if (row_bytes == sizeof(gnn_node)) copy_rows(l, f, sizeof(gnn_node));
        else copy_rows(l, f, row_bytes);
    }
    return rc;
}

static gnn_status deliver_to_all(const pass *p, const gnn_fetch *f, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int k = 0; k < p->n_lists && !rc; k++) rc = deliver(&p->lists[k], f, p->array->row_bytes, err);
    return rc;
}

static int64_t next_undelivered(const pass *p)
{
    int64_t row = INT64_MAX;
    for (const gnn_row_list *l = p->lists; l < p->lists + p->n_lists; l++)
        if (l->n_delivered < l->n) row = gnn_min(row, row_at(l, l->n_delivered));
    return row;
}

/* Decodes each frame of the read that has a wanted row, and deals it out as if it had been read raw. */
static gnn_status deliver_frames(const pass *p, const gnn_fetch *f, gnn_error *err)
{
    gnn_reader *r = p->reader;
    const gnn_array *a = p->array;
    const int64_t mask = ((int64_t)1 << a->frame_shift) - 1;
    gnn_status rc = GNN_OK;
    for (int64_t row; !rc && (row = next_undelivered(p)) <= f->last;) {
        gnn_fetch frame = {.read.data = r->frame.data, .first = row & ~mask, .last = gnn_min(row | mask, f->last)};
        const char *stored = f->read.data + (gnn_row_begin(a, row) - f->read.offset);
        rc = gnn_frame_decode(r->decoder, r->store->path, a, frame.first, stored, frame.read.data, err);
        if (!rc) rc = deliver_to_all(p, &frame, err);
    }
    return rc;
}

static gnn_status finish_oldest(const pass *p, gnn_status rc, gnn_error *err)
{
    gnn_reader *r = p->reader;
    gnn_fetch *f = &r->fetches[r->n_finished++ % GNN_QUEUE_DEPTH];
    rc = gnn_read_finish(r, &f->read, rc, err);
    if (rc) return rc;
    const gnn_array *a = p->array;
    return a->chunks[f->first >> a->shift].compressed ? deliver_frames(p, f, err) : deliver_to_all(p, f, err);
}

static bool has_room(const gnn_reader *r, size_t staged_end)
{
    size_t n_in_flight = r->n_started - r->n_finished;
    const gnn_fetch *oldest = &r->fetches[r->n_finished % GNN_QUEUE_DEPTH];
    return !n_in_flight || (n_in_flight < GNN_QUEUE_DEPTH && staged_end - oldest->staged_at <= GNN_STAGING_BYTES);
}

/* Starts reading rows [first, last], which lie in one chunk. */
static gnn_status start(const pass *p, int64_t first, int64_t last, gnn_error *err)
{
    gnn_reader *r = p->reader;
    const gnn_array *a = p->array;
    int64_t begin = gnn_row_begin(a, first), end = gnn_row_end(a, last);
    size_t room = (size_t)(end - begin) + 2 * r->store->alignment, at = r->staged_end;
    if (at % GNN_STAGING_BYTES + room > GNN_STAGING_BYTES) at = gnn_round_up(at, GNN_STAGING_BYTES);
    while (!has_room(r, at + room)) {
        gnn_status rc = finish_oldest(p, GNN_OK, err);
        if (rc) return rc;
    }
    gnn_fetch *f = &r->fetches[r->n_started++ % GNN_QUEUE_DEPTH];
    *f = (gnn_fetch){.read.data = (char *)r->staging.data + at % GNN_STAGING_BYTES,
                     .staged_at = at,
                     .first = first,
                     .last = last,
                     .first_at = begin};
    gnn_read_start(r, &f->read, begin, end);
    r->staged_end = at + f->read.bytes;
    return GNN_OK;
}

/* The wanted rows of one stretch: which cells have any, and the first and last of each. */
typedef struct stretch {
    uint64_t used;
    int64_t first[CELLS], last[CELLS];
} stretch;

static void survey(const pass *p, int64_t first, stretch *s)
{
    const gnn_array *a = p->array;
    int64_t row_bytes = (int64_t)a->row_bytes;
    int cell_shift = 63 - __builtin_clzll((uint64_t)gnn_max(1, CELL_BYTES / row_bytes));
    int64_t n_rows = gnn_min((int64_t)CELLS << cell_shift, gnn_max(1, CELLS * CELL_BYTES / row_bytes));
    int64_t end = gnn_min(first + n_rows, ((first >> a->shift) + 1) << a->shift);
    for (int cell = 0; cell < CELLS; cell++) s->first[cell] = INT64_MAX, s->last[cell] = 0;
    uint64_t used = 0;
    for (gnn_row_list *l = p->lists; l < p->lists + p->n_lists; l++) {
        int64_t i = l->n_requested;
        for (; i < l->n && row_at(l, i) < end; i++) {
            int64_t row = row_at(l, i), cell = (row - first) >> cell_shift;
            s->first[cell] = gnn_min(s->first[cell], row);
            s->last[cell] = gnn_max(s->last[cell], row);
            used |= (uint64_t)1 << cell;
        }
        l->n_requested = i;
    }
    s->used = used;
}

/* The stored bytes between two rows of one chunk. */
static inline int64_t gap_bytes(const gnn_array *a, int64_t before, int64_t after)
{
    if (a->compressed) return gnn_row_begin(a, after) - gnn_row_end(a, before);
    return (after - before - 1) * (int64_t)a->row_bytes;
}

/* Starts the reads of the stretch that begins with the wanted row `first`. */
static gnn_status start_stretch(const pass *p, int64_t first, gnn_error *err)
{
    stretch s;
    survey(p, first, &s);
    int64_t last = first;
    for (; s.used; s.used &= s.used - 1) {
        int cell = __builtin_ctzll(s.used);
        if (gap_bytes(p->array, last, s.first[cell]) > p->reader->max_gap_bytes) {
            gnn_status rc = start(p, first, last, err);
            if (rc) return rc;
            first = s.first[cell];
        }
        last = s.last[cell];
    }
    return start(p, first, last, err);
}

static int64_t next_wanted(const pass *p)
{
    int64_t row = INT64_MAX;
    for (const gnn_row_list *l = p->lists; l < p->lists + p->n_lists; l++)
        if (l->n_requested < l->n) row = gnn_min(row, row_at(l, l->n_requested));
    return row;
}

static gnn_status begin_list(gnn_reader *r, const gnn_array *a, gnn_row_list *l, gnn_error *err)
{
    l->n_requested = l->n_delivered = 0;
    if (!l->n) return GNN_OK;
    r->counts.n_misses += l->n;
    gnn_status rc = gnn_check_rows(r, a, row_at(l, 0), 1, err);
    if (!rc) rc = gnn_check_rows(r, a, row_at(l, l->n - 1), 1, err);
    if (rc || r->queue) return rc;
    return gnn_fail(err, GNN_EUSAGE, "%s: an mmap reader needs a table opened with mmap", r->store->path);
}

gnn_status gnn_reader_fetch(gnn_reader *r, const gnn_array *a, gnn_row_list *lists, int n_lists, gnn_error *err)
{
    pass p = {r, a, lists, n_lists};
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n_lists && !rc; k++) rc = begin_list(r, a, &lists[k], err);
    for (int64_t row; !rc && (row = next_wanted(&p)) != INT64_MAX;)
        rc = r->cancelled ? gnn_fail(err, GNN_ESTOPPED, "interrupted") : start_stretch(&p, row, err);
    while (r->n_finished < r->n_started) rc = finish_oldest(&p, rc, err);
    return rc;
}
