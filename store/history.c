#include "store/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/slots.h"

#define FORMAT 1
#define SLACK_BYTES (256 * GNN_KIB) /* of outdated records, which are never worth a new file */

size_t gnn_history_bytes(const gnn_ledger_spec *spec)
{
    /* The sealed journal, the present one, and the one that its records move to. */
    return gnn_round_up((size_t)spec->n_rows * sizeof(uint32_t), GNN_BLOCK_BYTES) + 3 * gnn_journal_bytes(spec) +
           gnn_journal_reader_bytes(spec);
}

gnn_status gnn_history_open(gnn_history *h, const gnn_ledger_spec *spec, gnn_error *err)
{
    h->spec = spec;
    return gnn_buffer_alloc(&h->index, (size_t)spec->n_rows, sizeof(uint32_t), err);
}

/* Sets h->present or h->sealed, and closes a journal that is then neither. */
static void replace(gnn_history *h, gnn_journal **role, gnn_journal *j)
{
    gnn_journal *old = *role;
    *role = j;
    if (old != h->present && old != h->sealed) gnn_journal_close(old);
}

void gnn_history_close(gnn_history *h)
{
    replace(h, &h->present, NULL);
    replace(h, &h->sealed, NULL);
    gnn_journal_reader_close(&h->reader);
    gnn_buffer_free(&h->index);
}

gnn_status gnn_history_read(gnn_history *h, const int64_t *rows, int64_t n, gnn_row_fn *visit, void *context,
                            gnn_error *err)
{
    gnn_status rc = GNN_OK;
    int64_t n_wanted = 0;
    for (int64_t i = 0; i < n && !rc; i++) {
        int64_t record = (int64_t)*gnn_history_entry(h, rows[i]) - 1;
        if (record < 0) rc = visit(context, rows[i], NULL, err);
        else h->wanted[n_wanted++] = record * GNN_RUN_RECORDS + i;
    }
    gnn_sort_keys(h->wanted, n_wanted);
    return rc ? rc : gnn_journal_read(h->present, &h->reader, h->wanted, n_wanted, rows, visit, context, err);
}

gnn_status gnn_history_scan(gnn_history *h, gnn_row_fn *visit, void *context, gnn_error *err)
{
    if (!h->n_live) return GNN_OK;
    gnn_status rc = gnn_journal_commit(h->present, err);
    for (gnn_journal_run run = h->present->last; !rc && run.n; run = h->list.before) {
        rc = gnn_journal_read_list(h->present, &h->reader, run, &h->list, err);
        int64_t n = 0;
        for (int64_t i = 0; i < run.n && !rc; i++)
            if (*gnn_history_entry(h, h->list.rows[i]) == run.first + i + 1)
                h->wanted[n++] = (run.first + i) * GNN_RUN_RECORDS + i;
        if (!rc) rc = gnn_journal_read(h->present, &h->reader, h->wanted, n, h->list.rows, visit, context, err);
    }
    return rc;
}

/* Fills the index from the present journal's lists, latest record first. Either the index is empty, or that journal
 * `has_moved` and has one record for each entry. */
static gnn_status replay(gnn_history *h, bool has_moved, gnn_error *err)
{
    for (gnn_journal_run run = h->present->last; run.n; run = h->list.before) {
        gnn_status rc = gnn_journal_read_list(h->present, &h->reader, run, &h->list, err);
        if (rc) return rc;
        for (int64_t i = run.n - 1; i >= 0; i--) {
            uint32_t *e = gnn_history_entry(h, h->list.rows[i]);
            h->n_live += !*e;
            if (!*e || has_moved) *e = (uint32_t)(run.first + i + 1);
        }
    }
    return GNN_OK;
}

static gnn_status append(void *journal, int64_t row, const void *data, gnn_error *err)
{
    return gnn_journal_append(journal, row, data, err);
}

/* Moves the records that count to a new journal. The index changes only once all are there. */
static gnn_status move_on(gnn_history *h, gnn_error *err)
{
    const gnn_ledger_spec *spec = h->spec;
    gnn_status rc = GNN_OK;
    /* What a killed process never sealed would otherwise pile up until a keep. */
    if (!h->has_swept && !spec->is_scratch) rc = gnn_journal_sweep(spec->folder, spec->name, true, NULL, 0, err);
    h->has_swept = true;
    gnn_journal *next = NULL;
    if (!rc) rc = gnn_journal_open(spec, 0, &next, err);
    if (!rc) rc = gnn_history_scan(h, append, next, err);
    if (!rc) rc = gnn_journal_commit(next, err);
    if (rc) {
        gnn_journal_close(next);
        return rc;
    }
    replace(h, &h->present, next);
    h->failure = replay(h, true, &h->cause);
    return gnn_history_check(h, err);
}

/* An earlier process's journal is never written, so that restoring a version cannot harm a later one. */
static bool can_grow(const gnn_history *h)
{
    int64_t record_bytes = gnn_record_bytes(h->spec),
            live_bytes = h->n_live * (record_bytes + (int64_t)sizeof(int64_t));
    return h->present && h->present->is_ours &&
           h->present->n_records * record_bytes <= 2 * live_bytes + (int64_t)SLACK_BYTES;
}

gnn_status gnn_history_put(gnn_history *h, int64_t row, const void *data, gnn_error *err)
{
    h->has_changed = true;
    gnn_status rc = can_grow(h) ? GNN_OK : move_on(h, err);
    if (!rc) rc = gnn_journal_append(h->present, row, data, err);
    if (rc) return rc;
    h->n_live += !*gnn_history_entry(h, row);
    *gnn_history_entry(h, row) = (uint32_t)h->present->n_records;
    return GNN_OK;
}

void gnn_history_outdate(gnn_history *h, int64_t row)
{
    if (!*gnn_history_entry(h, row)) return;
    *gnn_history_entry(h, row) = 0;
    h->n_live--;
    h->has_changed = true;
}

void gnn_history_clear(gnn_history *h)
{
    for (int64_t row = 0; h->n_live; row++) gnn_history_outdate(h, row);
    replace(h, &h->present, NULL);
    h->has_changed = true;
    h->failure = GNN_OK;
}

gnn_status gnn_history_revert(gnn_history *h, gnn_error *err)
{
    replace(h, &h->present, h->sealed);
    h->has_changed = false;
    if (!h->present) return GNN_OK;
    gnn_journal_rewind(h->present, h->sealed_run);
    return replay(h, false, err);
}

static uint64_t id_of(const gnn_journal *j)
{
    return j ? j->id : 0;
}

static json_t *to_hex(uint64_t value)
{
    return json_sprintf("%016" PRIx64, value);
}

static bool from_hex(const char *text, uint64_t *value)
{
    *value = strtoull(text, NULL, 16);
    return strlen(text) == 16 && strspn(text, "0123456789abcdef") == 16;
}

gnn_status gnn_history_seal(gnn_history *h, json_t **version, gnn_error *err)
{
    gnn_status rc = h->has_changed && h->present ? gnn_journal_publish(h->present, err) : GNN_OK;
    if (rc) return rc;
    replace(h, &h->sealed, h->present);
    gnn_journal_run run = h->sealed_run = h->sealed ? h->sealed->last : (gnn_journal_run){0};
    h->has_changed = false;
    *version = json_pack("{si sI sI so sI sI so}", "format", FORMAT, "rows", (json_int_t)h->spec->n_rows, "row_bytes",
                         (json_int_t)h->spec->row_bytes, "file", to_hex(id_of(h->sealed)), "first",
                         (json_int_t)run.first, "count", (json_int_t)run.n, "checksum", to_hex(run.checksum));
    return *version ? GNN_OK : gnn_no_memory(err, h->spec->folder);
}

gnn_status gnn_history_keep(gnn_history *h, gnn_error *err)
{
    if (h->spec->is_scratch) return GNN_OK;
    if (h->sealed) h->sealed->kept_bytes = gnn_journal_end(h->sealed, h->sealed_run);
    const uint64_t spared[] = {h->kept_id, id_of(h->sealed), id_of(h->present), h->held_id, h->held_before_id};
    h->held_before_id = h->held_id;
    h->kept_id = id_of(h->sealed);
    return gnn_journal_sweep(h->spec->folder, h->spec->name, false, spared, GNN_COUNT_OF(spared), err);
}

void gnn_history_hold(gnn_history *h, const json_t *version)
{
    const char *file = json_string_value(json_object_get(version, "file"));
    if (!file || !from_hex(file, &h->held_id)) h->held_id = 0;
    if (!h->held_before_id) h->held_before_id = h->held_id; /* A restored checkpoint's needs no keep to count. */
}

gnn_status gnn_history_adopt(gnn_history *h, const json_t *version, gnn_error *err)
{
    const gnn_ledger_spec *spec = h->spec;
    json_int_t format = json_integer_value(json_object_get(version, "format")), n_rows, row_bytes, first, n;
    if (format > FORMAT)
        return gnn_fail(err, GNN_EINPUT, "%s/%s: the table has format %lld, which needs a newer gnnstream",
                        spec->folder, spec->name, format);
    const char *file, *checksum;
    uint64_t id, sum;
    if (format != FORMAT ||
        json_unpack((json_t *)version, "{sI sI ss sI sI ss}", "rows", &n_rows, "row_bytes", &row_bytes, "file", &file,
                    "first", &first, "count", &n, "checksum", &checksum) ||
        !from_hex(file, &id) || !from_hex(checksum, &sum) || !id != !n)
        return gnn_fail(err, GNN_ECORRUPT, "%s/%s: the checkpoint does not describe a version of this table",
                        spec->folder, spec->name);
    if (n_rows != spec->n_rows || row_bytes != (json_int_t)spec->row_bytes)
        return gnn_fail(err, GNN_ECORRUPT, "%s/%s: the checkpoint has %lld rows of %lld bytes, not %" PRId64 " of %zu",
                        spec->folder, spec->name, n_rows, row_bytes, spec->n_rows, spec->row_bytes);
    gnn_journal *j = NULL;
    gnn_status rc = id ? gnn_journal_open(spec, id, &j, err) : GNN_OK;
    if (rc) return rc;
    replace(h, &h->sealed, j);
    h->sealed_run = (gnn_journal_run){first, n, sum};
    h->has_changed = true;
    h->kept_id = id;
    return GNN_OK;
}
