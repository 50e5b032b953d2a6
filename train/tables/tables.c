#include "train/tables/tables.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum { MIN_CACHED_ROWS = 64 };

gnn_status gnn_tables_declare(gnn_tables *t, gnn_tables_spec spec, uint64_t seed, gnn_error *err)
{
    if (spec.n_rows > GNN_MAX_TABLE_ROWS)
        return gnn_fail(err, GNN_ERANGE, "embeddings are limited to %" PRId64 " rows, and %" PRId64 " are needed",
                        GNN_MAX_TABLE_ROWS, spec.n_rows);
    *t = (gnn_tables){.spec = spec, .key = gnn_key_for(seed, GNN_FOR_EMBEDDINGS)};
    size_t n_floats = 0;
    for (int k = 0; k < GNN_MAX_TABLES; k++) {
        t->width += spec.widths[k];
        n_floats += (size_t)(spec.widths[k] + gnn_state_width(spec.optimizer, spec.widths[k]));
    }
    t->storage = (gnn_ledger_spec){.name = GNN_TABLES_NAME,
                                   .n_rows = spec.n_rows,
                                   .row_bytes = gnn_round_up(n_floats * sizeof(float), 8),
                                   .n_cached = spec.n_rows};
    return GNN_OK;
}

json_t *gnn_tables_json(const gnn_tables *t)
{
    if (!t->width) return json_null();
    return json_pack("{sI si sI sI}", "rows", (json_int_t)t->spec.n_rows, "width", t->width, "bytes",
                     (json_int_t)gnn_tables_whole_bytes(t), "cache_bytes",
                     (json_int_t)t->storage.n_cached * (json_int_t)t->storage.row_bytes);
}

void gnn_tables_size_cache(gnn_tables *t, size_t row_bytes)
{
    if (!t->width) return;
    t->storage.n_cached =
        gnn_min(t->spec.n_rows, gnn_max(MIN_CACHED_ROWS, (int64_t)(row_bytes / t->storage.row_bytes)));
}

void gnn_tables_fit_cache(gnn_tables *t, size_t memory_bytes)
{
    if (t->width) t->storage.n_cached = gnn_ledger_fit(&t->storage, MIN_CACHED_ROWS, memory_bytes);
}

size_t gnn_tables_bytes(const gnn_tables *t)
{
    return t->width ? gnn_ledger_bytes(&t->storage) : 0;
}

gnn_status gnn_tables_open(gnn_tables *t, const char *folder, bool only_read, gnn_error *err)
{
    t->storage.folder = folder;
    t->storage.is_scratch = only_read;
    return t->width ? gnn_ledger_open(&t->storage, &t->ledger, err) : GNN_OK;
}

void gnn_tables_close(gnn_tables *t)
{
    gnn_ledger_close(t->ledger);
    json_decref(t->last);
    json_decref(t->best);
}

static void set_version(json_t **role, json_t *version)
{
    json_incref(version);
    json_decref(*role);
    *role = version;
}

gnn_status gnn_tables_seal(gnn_tables *t, bool is_best, gnn_error *err)
{
    if (!t->ledger) return GNN_OK;
    json_t *version;
    gnn_status rc = gnn_ledger_seal(t->ledger, &version, err);
    if (!rc) set_version(&t->last, version);
    if (!rc && is_best) set_version(&t->best, version);
    json_decref(version);
    return rc;
}

gnn_status gnn_tables_keep(gnn_tables *t, gnn_error *err)
{
    if (!t->ledger) return GNN_OK;
    gnn_ledger_hold(t->ledger, t->best);
    return gnn_ledger_keep(t->ledger, err);
}

gnn_status gnn_tables_restore(gnn_tables *t, json_t *version, json_t *best, gnn_error *err)
{
    if (!t->ledger) return GNN_OK;
    bool is_present = json_equal(version, t->last);
    set_version(&t->last, version);
    set_version(&t->best, best);
    if (is_present) return GNN_OK;
    gnn_ledger_close(t->ledger);
    gnn_status rc = gnn_ledger_open(&t->storage, &t->ledger, err);
    if (!rc) rc = gnn_ledger_restore(t->ledger, version, err);
    if (!rc) gnn_ledger_hold(t->ledger, best);
    return rc;
}

static gnn_ledger_spec source_spec(const gnn_tables *t, const char *folder, size_t row_bytes)
{
    return (gnn_ledger_spec){folder, GNN_TABLES_NAME, true, t->spec.n_rows, row_bytes, .n_cached = 1};
}

static size_t widest_row_bytes(const gnn_tables *t)
{
    return gnn_round_up((size_t)(t->width + gnn_state_width(GNN_ROW_ADAM, t->width)) * sizeof(float), 8);
}

size_t gnn_tables_copy_bytes(const gnn_tables *t)
{
    gnn_ledger_spec spec = source_spec(t, NULL, widest_row_bytes(t));
    return t->width ? gnn_ledger_bytes(&spec) : 0;
}

gnn_status gnn_tables_set_row(gnn_tables *t, int64_t row, const void *data, size_t bytes, gnn_error *err)
{
    void *where;
    gnn_status rc = gnn_ledger_pin(t->ledger, &row, 1, &where, err);
    if (rc) return rc;
    memcpy(where, data, bytes);
    gnn_ledger_mark(t->ledger, where);
    gnn_ledger_unpin(t->ledger, &where, 1);
    return GNN_OK;
}

static gnn_status copy_row(void *context, int64_t row, const void *data, gnn_error *err)
{
    gnn_tables *t = context;
    return gnn_tables_set_row(t, row, data, (size_t)t->width * sizeof(float), err);
}

gnn_status gnn_tables_copy(gnn_tables *t, const char *folder, const json_t *version, gnn_error *err)
{
    if (!t->ledger) return GNN_OK;
    gnn_ledger_spec spec = source_spec(t, folder, (size_t)json_integer_value(json_object_get(version, "row_bytes")));
    if (spec.row_bytes < (size_t)t->width * sizeof(float) || spec.row_bytes > widest_row_bytes(t))
        return gnn_fail(err, GNN_ECORRUPT, "%s/%s: rows of %zu bytes are not embeddings of width %d", folder, spec.name,
                        spec.row_bytes, t->width);
    gnn_ledger *source;
    gnn_status rc = gnn_ledger_open(&spec, &source, err);
    if (!rc) rc = gnn_ledger_restore(source, version, err);
    if (!rc) rc = gnn_ledger_scan(source, copy_row, t, err);
    gnn_ledger_close(source);
    return rc;
}

typedef struct hashing {
    size_t value_bytes;
    uint64_t sum; /* The order of rows on the disk depends on the cache. */
} hashing;

static gnn_status hash_row(void *context, int64_t row, const void *data, gnn_error *err)
{
    (void)err;
    hashing *h = context;
    h->sum += XXH3_64bits_withSeed(data, h->value_bytes, (uint64_t)row);
    return GNN_OK;
}

gnn_status gnn_tables_hash(gnn_tables *t, uint64_t *hash, gnn_error *err)
{
    hashing h = {.value_bytes = (size_t)t->width * sizeof(float)};
    gnn_status rc = t->ledger ? gnn_ledger_scan(t->ledger, hash_row, &h, err) : GNN_OK;
    *hash += h.sum;
    return rc;
}
