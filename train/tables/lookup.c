#include "train/tables/lookup.h"

enum { DIGIT_BITS = 11, N_DIGITS = 1 << DIGIT_BITS, MAX_PIECE_ROWS = 1 << 16 };

size_t gnn_lookup_bytes(int64_t n_uses)
{
    return gnn_with_headroom((size_t)n_uses * (3 * sizeof(uint64_t) + sizeof(uint32_t))) + 32 * GNN_KIB;
}

gnn_status gnn_lookup_begin(gnn_lookup *l, int64_t n_uses, gnn_error *err)
{
    memset(l->n_uses, 0, sizeof l->n_uses);
    l->n_all_uses = l->n_rows = l->n_loose = 0;
    int place_bits = 32 - gnn_lookup_rank_bits(l);
    if (n_uses > (int64_t)1 << place_bits)
        return gnn_fail(err, GNN_ERANGE, "a batch looks up over 2^%d embeddings; lower --batch-size", place_bits);
    size_t n = (size_t)n_uses + 1;
    gnn_status rc = gnn_buffer_reserve(&l->uses, n, sizeof(uint64_t), err);
    if (!rc) rc = gnn_buffer_reserve(&l->rows, n, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_reserve(&l->starts, n, sizeof(uint32_t), err);
    return rc ? rc : gnn_buffer_reserve(&l->where, n, sizeof(void *), err);
}

static bool rows_ascend(const uint64_t *uses, int64_t n)
{
    for (int64_t i = 1; i < n; i++)
        if (uses[i] >> 32 < uses[i - 1] >> 32) return false;
    return true;
}

/* A stable radix sort, through the buffer of rows. */
static void sort_by_row(gnn_lookup *l, int64_t n_table_rows)
{
    for (int shift = 32; (n_table_rows - 1) >> (shift - 32); shift += DIGIT_BITS) {
        const uint64_t *from = l->uses.data;
        uint32_t next[N_DIGITS + 1] = {0};
        for (int64_t i = 0; i < l->n_all_uses; i++) next[(from[i] >> shift) % N_DIGITS + 1]++;
        for (int digit = 0; digit < N_DIGITS; digit++) next[digit + 1] += next[digit];
        for (int64_t i = 0; i < l->n_all_uses; i++)
            ((uint64_t *)l->rows.data)[next[(from[i] >> shift) % N_DIGITS]++] = from[i];
        gnn_buffer sorted = l->rows;
        l->rows = l->uses;
        l->uses = sorted;
    }
}

static void list_rows(gnn_lookup *l)
{
    const uint64_t *uses = l->uses.data;
    int64_t *rows = l->rows.data, n = 0, last = -1;
    uint32_t *starts = l->starts.data;
    for (int64_t i = 0; i < l->n_all_uses; i++) {
        int64_t row = (int64_t)(uses[i] >> 32);
        rows[n] = row;
        starts[n] = (uint32_t)i;
        n += row != last;
        last = row;
    }
    starts[n] = (uint32_t)l->n_all_uses;
    l->n_rows = l->n_loose = n;
}

/* The slots that look-ahead leaves for loose rows. */
static int64_t piece_rows(const gnn_tables *t)
{
    return gnn_min(MAX_PIECE_ROWS, t->storage.n_cached / 4);
}

gnn_status gnn_lookup_pin(gnn_lookup *l, gnn_tables *t, gnn_error *err)
{
    if (!rows_ascend(l->uses.data, l->n_all_uses)) sort_by_row(l, t->spec.n_rows);
    list_rows(l);
    /* It pins the last rows, which are the coldest and so the likeliest to need reading. */
    int64_t n = t->storage.n_cached == t->spec.n_rows
                    ? l->n_rows
                    : gnn_min(l->n_rows, t->storage.n_cached - piece_rows(t) - t->n_pinned),
            first = l->n_rows - n;
    gnn_status rc = gnn_ledger_pin(t->ledger, (int64_t *)l->rows.data + first, n, (void **)l->where.data + first, err);
    if (rc) return rc;
    t->n_pinned += n;
    l->n_loose = first;
    return GNN_OK;
}

void gnn_lookup_unpin(gnn_lookup *l, gnn_tables *t)
{
    int64_t n = l->n_rows - l->n_loose;
    if (!n) return;
    gnn_ledger_unpin(t->ledger, (void **)l->where.data + l->n_loose, n);
    t->n_pinned -= n;
    l->n_loose = l->n_rows;
}

void gnn_lookup_free(gnn_lookup *l, gnn_tables *t)
{
    gnn_lookup_unpin(l, t);
    gnn_buffer_free(&l->uses);
    gnn_buffer_free(&l->rows);
    gnn_buffer_free(&l->starts);
    gnn_buffer_free(&l->where);
}

gnn_status gnn_lookup_visit(gnn_lookup *l, gnn_tables *t, gnn_lookup_fn *visit, void *context, gnn_error *err)
{
    for (int64_t first = 0, n; first < l->n_loose; first += n) {
        void **where = (void **)l->where.data + first;
        n = gnn_min(piece_rows(t), l->n_loose - first);
        gnn_status rc = gnn_ledger_pin(t->ledger, (int64_t *)l->rows.data + first, n, where, err);
        if (rc) return rc;
        visit(context, first, first + n);
        gnn_ledger_unpin(t->ledger, where, n);
    }
    visit(context, l->n_loose, l->n_rows);
    return GNN_OK;
}
