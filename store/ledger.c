/* The part of a ledger that is in memory. If every row fits, row r is in slot r. Otherwise a pin gives each row that it
 * lacks a slot, whose last row goes to the history if it has changed. One mutex covers that and all I/O; marks and pin
 * counts are atomic, so that marking and unpinning need none. */
#include "store/ledger.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>

#include "store/history.h"
#include "store/slots.h"

#define WIDE_ROW_BYTES GNN_KIB
enum { PREFETCH_BYTES = 256, LINE_BYTES = 64, PASSING_SHARE = 8 /* of a cache, left for rows that are not hot */ };

struct gnn_ledger {
    gnn_ledger_spec spec; /* n_cached is the number of slots */
    bool is_whole;
    gnn_buffer rows;
    gnn_buffer marks; /* a bit for each slot whose row differs from the history's */
    pthread_mutex_t mutex;
    gnn_slots slots; /* unless it is whole */
    gnn_history history;
    int64_t n_missing, missing[GNN_RUN_RECORDS]; /* rows whose slots are still to be filled */
};

static int64_t count_slots(const gnn_ledger_spec *spec)
{
    return spec->n_cached >= spec->n_rows ? spec->n_rows : gnn_min(spec->n_cached, GNN_MAX_SLOTS);
}

static size_t marks_bytes(int64_t n_slots)
{
    return (size_t)(n_slots / 64 + 1) * sizeof(uint64_t);
}

size_t gnn_ledger_bytes(const gnn_ledger_spec *spec)
{
    int64_t n_slots = count_slots(spec);
    return sizeof(gnn_ledger) + (size_t)n_slots * (spec->row_bytes + (n_slots < spec->n_rows ? GNN_SLOT_BYTES : 0)) +
           marks_bytes(n_slots) + 4 * GNN_BLOCK_BYTES + gnn_history_bytes(spec);
}

int64_t gnn_ledger_fit(const gnn_ledger_spec *spec, int64_t least, size_t bytes)
{
    gnn_ledger_spec trial = *spec;
    trial.n_cached = spec->n_rows;
    if (!spec->n_rows || gnn_ledger_bytes(&trial) <= bytes) return spec->n_rows;
    for (int64_t most = spec->n_rows; least + 1 < most;) {
        trial.n_cached = least + (most - least) / 2;
        if (gnn_ledger_bytes(&trial) <= bytes) least = trial.n_cached;
        else most = trial.n_cached;
    }
    return gnn_min(least, spec->n_rows);
}

gnn_status gnn_ledger_open(const gnn_ledger_spec *spec, gnn_ledger **out, gnn_error *err)
{
    *out = NULL;
    int64_t n_slots = count_slots(spec);
    if (!spec->row_bytes || spec->row_bytes % 8 || spec->n_rows < 0 || (spec->n_rows && n_slots < 1))
        return gnn_fail(err, GNN_EUSAGE, "%s: cannot hold %" PRId64 " rows of %zu bytes with %" PRId64 " in memory",
                        spec->name, spec->n_rows, spec->row_bytes, spec->n_cached);
    gnn_ledger *l = gnn_calloc(1, sizeof *l);
    if (!l) return gnn_no_memory(err, spec->name);
    l->spec = *spec;
    l->spec.n_cached = n_slots;
    l->is_whole = n_slots == spec->n_rows;
    pthread_mutex_init(&l->mutex, NULL);
    gnn_status rc = gnn_buffer_alloc(&l->rows, (size_t)n_slots, spec->row_bytes, err);
    /* On huge pages, each row used would bring in many that are not. Narrow rows need them, to spare the TLB. */
    if (!rc && l->is_whole && spec->row_bytes >= WIDE_ROW_BYTES)
        madvise(l->rows.data, l->rows.capacity, MADV_NOHUGEPAGE);
    if (!rc) rc = gnn_buffer_alloc(&l->marks, marks_bytes(n_slots), 1, err);
    if (!rc && !l->is_whole) rc = gnn_slots_create(&l->slots, (int32_t)n_slots, err);
    if (spec->is_hot_first) l->slots.n_favored = n_slots - n_slots / PASSING_SHARE;
    if (!rc) rc = gnn_history_open(&l->history, &l->spec, err);
    if (rc) gnn_ledger_close(l);
    else *out = l;
    return rc;
}

void gnn_ledger_close(gnn_ledger *l)
{
    if (!l) return;
    gnn_history_close(&l->history);
    gnn_slots_destroy(&l->slots);
    gnn_buffer_free(&l->marks);
    gnn_buffer_free(&l->rows);
    pthread_mutex_destroy(&l->mutex);
    gnn_free(l);
}

static char *address(const gnn_ledger *l, int64_t slot)
{
    return (char *)l->rows.data + (size_t)slot * l->spec.row_bytes;
}

static int64_t slot_at(const gnn_ledger *l, const void *row)
{
    return (int64_t)((size_t)((const char *)row - (const char *)l->rows.data) / l->spec.row_bytes);
}

static int64_t row_in(const gnn_ledger *l, int64_t slot)
{
    return l->is_whole ? slot : l->slots.at[slot].key;
}

static _Atomic uint64_t *marks_of(const gnn_ledger *l, int64_t slot)
{
    return (_Atomic uint64_t *)l->marks.data + slot / 64;
}

static bool is_marked(const gnn_ledger *l, int64_t slot)
{
    return *marks_of(l, slot) >> (slot % 64) & 1;
}

static void unmark(gnn_ledger *l, int64_t slot)
{
    *marks_of(l, slot) &= ~((uint64_t)1 << (slot % 64));
}

/* The first marked slot from this one on, or -1. */
static int64_t next_marked(const gnn_ledger *l, int64_t slot)
{
    for (; slot < l->spec.n_cached; slot = (slot | 63) + 1) {
        uint64_t bits = *marks_of(l, slot) >> (slot % 64);
        if (bits) return slot + __builtin_ctzll(bits);
    }
    return -1;
}

void gnn_ledger_mark(gnn_ledger *l, void *row)
{
    int64_t slot = slot_at(l, row);
    if (!is_marked(l, slot)) *marks_of(l, slot) |= (uint64_t)1 << (slot % 64);
}

void gnn_ledger_unpin(gnn_ledger *l, void *const *where, int64_t n)
{
    if (l->is_whole) return;
    for (int64_t i = 0; i < n; i++) l->slots.at[slot_at(l, where[i])].n_pins--;
}

static gnn_status write_back(gnn_ledger *l, int64_t slot, gnn_error *err)
{
    gnn_status rc = gnn_history_put(&l->history, row_in(l, slot), address(l, slot), err);
    if (!rc) unmark(l, slot);
    return rc;
}

static gnn_status fill(void *context, int64_t row, const void *data, gnn_error *err)
{
    (void)err;
    const gnn_ledger *l = context;
    char *to = address(l, l->is_whole ? row : gnn_slots_find(&l->slots, row));
    if (data) memcpy(to, data, l->spec.row_bytes);
    else memset(to, 0, l->spec.row_bytes);
    return GNN_OK;
}

/* Fills the missing rows. After a failure, passed in or its own, they lose their slots. */
static gnn_status read_missing(gnn_ledger *l, gnn_status rc, gnn_error *err)
{
    if (!rc) rc = gnn_history_read(&l->history, l->missing, l->n_missing, fill, l, err);
    for (int64_t i = 0; i < l->n_missing && rc && !l->is_whole; i++)
        gnn_slots_assign(&l->slots, gnn_slots_find(&l->slots, l->missing[i]), GNN_NO_KEY);
    l->n_missing = 0;
    return rc;
}

static gnn_status add_missing(gnn_ledger *l, int64_t row, gnn_error *err)
{
    l->missing[l->n_missing++] = row;
    return l->n_missing < GNN_RUN_RECORDS ? GNN_OK : read_missing(l, GNN_OK, err);
}

static void *pin_slot(gnn_ledger *l, int32_t slot)
{
    if (slot == GNN_NO_SLOT) return NULL;
    l->slots.at[slot].n_pins++;
    return address(l, slot);
}

/* Slots that are about to be reused. They are chosen together, so that the waits for their memory overlap. */
typedef struct victims {
    int n, n_used;
    int32_t slots[GNN_SLOTS_BLOCK];
} victims;

/* Pins one for each of these rows that has no address, as far as there are any. */
static void choose_victims(gnn_ledger *l, const int64_t *rows, int n, void *const *where, victims *v)
{
    v->n = v->n_used = 0;
    for (int i = 0; i < n; i++) {
        if (where[i]) continue;
        int32_t slot = gnn_slots_choose(&l->slots);
        if (slot == GNN_NO_SLOT) return;
        const char *data = pin_slot(l, v->slots[v->n++] = slot);
        for (size_t at = 0; at < l->spec.row_bytes && at < PREFETCH_BYTES; at += LINE_BYTES)
            __builtin_prefetch(data + at);
        __builtin_prefetch(gnn_history_entry(&l->history, rows[i]));
        if (row_in(l, slot) == GNN_NO_KEY) continue;
        __builtin_prefetch(gnn_history_entry(&l->history, row_in(l, slot)));
        __builtin_prefetch(gnn_slots_bucket(&l->slots, row_in(l, slot)));
    }
}

static gnn_status pin_miss(gnn_ledger *l, int64_t row, victims *v, void **where, gnn_error *err)
{
    if ((*where = pin_slot(l, gnn_slots_find(&l->slots, row)))) return GNN_OK; /* a repeat */
    if (v->n_used == v->n)
        return gnn_fail(err, GNN_ENOMEM, "%s: more than the %" PRId64 " rows that fit in memory are needed at once",
                        l->spec.name, l->spec.n_cached);
    int32_t slot = v->slots[v->n_used];
    gnn_status rc = is_marked(l, slot) ? write_back(l, slot, err) : GNN_OK;
    if (rc) return rc;
    v->n_used++;
    gnn_slots_assign(&l->slots, slot, row);
    *where = address(l, slot);
    if (gnn_history_has(&l->history, row)) return add_missing(l, row, err);
    memset(*where, 0, l->spec.row_bytes);
    return GNN_OK;
}

static gnn_status pin_misses(gnn_ledger *l, const int64_t *rows, int n, void **where, gnn_error *err)
{
    victims v;
    choose_victims(l, rows, n, where, &v);
    gnn_status rc = GNN_OK;
    for (int i = 0; i < n && !rc; i++)
        if (!where[i]) rc = pin_miss(l, rows[i], &v, &where[i], err);
    if (v.n_used < v.n) l->slots.hand = v.slots[v.n_used]; /* Repeats left these over, and they may be empty. */
    for (int k = v.n_used; k < v.n; k++) l->slots.at[v.slots[k]].n_pins--;
    return rc;
}

/* Pins all hits first, so that no miss evicts one. */
static gnn_status pin_cached(gnn_ledger *l, const int64_t *rows, int64_t n, void **where, gnn_error *err)
{
    for (int64_t first = 0; first < n; first += GNN_SLOTS_BLOCK) {
        int32_t slots[GNN_SLOTS_BLOCK];
        int n_block = (int)gnn_min(n - first, GNN_SLOTS_BLOCK);
        gnn_slots_find_block(&l->slots, rows + first, 0, n_block, slots);
        for (int i = 0; i < n_block; i++) where[first + i] = pin_slot(l, slots[i]);
    }
    gnn_status rc = gnn_history_check(&l->history, err);
    for (int64_t first = 0; first < n && !rc; first += GNN_SLOTS_BLOCK)
        rc = pin_misses(l, rows + first, (int)gnn_min(n - first, GNN_SLOTS_BLOCK), where + first, err);
    rc = read_missing(l, rc, err);
    for (int64_t i = 0; i < n && rc; i++) gnn_ledger_unpin(l, &where[i], where[i] != NULL);
    return rc;
}

gnn_status gnn_ledger_pin(gnn_ledger *l, const int64_t *rows, int64_t n, void **where, gnn_error *err)
{
    for (int64_t i = 0; i < n; i++) {
        if (rows[i] < 0 || rows[i] >= l->spec.n_rows)
            return gnn_fail(err, GNN_ERANGE, "%s has %" PRId64 " rows, and no row %" PRId64, l->spec.name,
                            l->spec.n_rows, rows[i]);
        if (l->is_whole) where[i] = address(l, rows[i]);
    }
    if (l->is_whole) return gnn_history_check(&l->history, err);
    pthread_mutex_lock(&l->mutex);
    gnn_status rc = pin_cached(l, rows, n, where, err);
    pthread_mutex_unlock(&l->mutex);
    return rc;
}

static gnn_status write_marked(gnn_ledger *l, gnn_error *err)
{
    for (int64_t slot = -1; (slot = next_marked(l, slot + 1)) >= 0;) gnn_history_outdate(&l->history, row_in(l, slot));
    for (int64_t slot = -1; (slot = next_marked(l, slot + 1)) >= 0;) {
        gnn_status rc = write_back(l, slot, err);
        if (rc) return rc;
    }
    return GNN_OK;
}

gnn_status gnn_ledger_seal(gnn_ledger *l, json_t **version, gnn_error *err)
{
    *version = NULL;
    pthread_mutex_lock(&l->mutex);
    gnn_status rc = gnn_history_check(&l->history, err);
    if (!rc) rc = write_marked(l, err);
    if (!rc) rc = gnn_history_seal(&l->history, version, err);
    pthread_mutex_unlock(&l->mutex);
    return rc;
}

gnn_status gnn_ledger_keep(gnn_ledger *l, gnn_error *err)
{
    pthread_mutex_lock(&l->mutex);
    gnn_status rc = gnn_history_keep(&l->history, err);
    pthread_mutex_unlock(&l->mutex);
    return rc;
}

void gnn_ledger_hold(gnn_ledger *l, const json_t *version)
{
    gnn_history_hold(&l->history, version);
}

gnn_status gnn_ledger_scan(gnn_ledger *l, gnn_row_fn *visit, void *context, gnn_error *err)
{
    gnn_status rc = gnn_history_check(&l->history, err);
    if (!rc && !l->is_whole) return gnn_history_scan(&l->history, visit, context, err);
    for (int64_t row = 0; row < l->spec.n_rows && !rc; row++)
        if (gnn_history_has(&l->history, row)) rc = visit(context, row, address(l, row), err);
    return rc;
}

void gnn_ledger_clear(gnn_ledger *l)
{
    for (int64_t slot = 0; slot < l->spec.n_cached; slot++) {
        bool has_changed = is_marked(l, slot);
        if (has_changed) unmark(l, slot);
        if (!l->is_whole) gnn_slots_assign(&l->slots, (int32_t)slot, GNN_NO_KEY);
        else if (has_changed || gnn_history_has(&l->history, slot)) memset(address(l, slot), 0, l->spec.row_bytes);
    }
    gnn_history_clear(&l->history);
}

/* Reverts when the history is still as it was sealed. A row that could not be read stays marked, for a clear to find.
 */
static gnn_status undo_marked(gnn_ledger *l, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t slot = -1; (slot = next_marked(l, slot + 1)) >= 0;) {
        if (!l->is_whole) gnn_slots_assign(&l->slots, (int32_t)slot, GNN_NO_KEY);
        else if (!rc) rc = add_missing(l, slot, err);
    }
    rc = read_missing(l, rc, err);
    if (rc) return rc;
    for (int64_t slot = -1; (slot = next_marked(l, slot + 1)) >= 0;) unmark(l, slot);
    return GNN_OK;
}

static gnn_status reload(gnn_ledger *l, gnn_error *err)
{
    gnn_ledger_clear(l);
    gnn_status rc = gnn_history_revert(&l->history, err);
    return rc || !l->is_whole ? rc : gnn_history_scan(&l->history, fill, l, err);
}

void gnn_ledger_revert(gnn_ledger *l)
{
    gnn_history *h = &l->history;
    h->failure = h->has_changed || h->failure ? reload(l, &h->cause) : undo_marked(l, &h->cause);
}

gnn_status gnn_ledger_restore(gnn_ledger *l, const json_t *version, gnn_error *err)
{
    gnn_status rc = gnn_history_adopt(&l->history, version, err);
    if (rc) return rc;
    gnn_ledger_revert(l);
    return gnn_history_check(&l->history, err);
}

gnn_status gnn_ledger_remove(const char *folder, const char *name, gnn_error *err)
{
    return gnn_journal_sweep(folder, name, false, NULL, 0, err);
}
