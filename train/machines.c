#include "train/machines.h"

#include <inttypes.h>

#define OWN_OPTIONS " out force resume devices partition sampler threads memory host-cache gpu-cache scratch io "
enum { PARCEL_BYTES = 1 << 20 };

gnn_status gnn_machines_send_json(gnn_world *w, json_t **json, gnn_error *err)
{
    if (!w) return GNN_OK;
    char *text = *json ? json_dumps(*json, 0) : NULL;
    if (*json && !text) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    size_t bytes = text ? strlen(text) : 0;
    gnn_status rc = gnn_world_broadcast(w, &bytes, sizeof bytes, err);
    if (!rc && !text && !(text = gnn_calloc(bytes, 1))) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!rc) rc = gnn_world_broadcast(w, text, bytes, err);
    if (!rc && bytes && !*json && !(*json = json_loadb(text, bytes, 0, NULL)))
        rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_free(text);
    return rc;
}

static json_t *facts_json(const gnn_trainer *t)
{
    return json_pack("{ss so so ss ss}", "version of gnnstream", GNN_VERSION, "store's fingerprint",
                     json_sprintf("%016" PRIx64, gnn_store_fingerprint(t->data.store)), "number of devices",
                     json_sprintf("%d", t->devices.n), "kind of device", t->devices.backend->is_host ? "CPU" : "GPU",
                     "parallel mode", gnn_trainer_splits(t) ? "split" : "data");
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "at its default";
}

static gnn_status find_difference(const json_t *own, const json_t *first, gnn_error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (json_array_get(own, 0), key, value) {
        const char *there = text_of(json_array_get(first, 0), key);
        if (strcmp(json_string_value(value), there) != 0)
            return gnn_fail(err, GNN_EINPUT, "the %s is %s, but %s in process 0; all need the same", key,
                            json_string_value(value), there);
    }
    for (const gnn_option *o = gnn_train_option_table; o->name; o++) {
        const char *here = text_of(json_array_get(own, 1), o->name),
                   *there = text_of(json_array_get(first, 1), o->name);
        if (strcmp(here, there) != 0 && !gnn_option_is_among(o->name, OWN_OPTIONS))
            return gnn_fail(err, GNN_EUSAGE, "--%s is %s, but %s in process 0; all need the same", o->name, here,
                            there);
    }
    return GNN_OK;
}

gnn_status gnn_machines_compare(const gnn_trainer *t, gnn_error *err)
{
    gnn_world *w = t->devices.world;
    if (!w) return GNN_OK;
    json_t *own = json_pack("[oo]", facts_json(t), gnn_options_json(gnn_train_option_table, t->options));
    if (!own) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    json_t *first = gnn_world_index(w) ? NULL : json_incref(own);
    gnn_status rc = gnn_machines_send_json(w, &first, err);
    if (!rc) rc = find_difference(own, first, err);
    json_decref(own);
    json_decref(first);
    return gnn_world_agree(w, rc, err);
}

static gnn_status share_results(gnn_trainer *t, int flight, gnn_error *err)
{
    const gnn_devices *ds = &t->devices;
    int n = gnn_devices_ranks(ds);
    size_t bytes[GNN_MAX_RANKS], size_bytes[GNN_MAX_RANKS];
    void *pieces[GNN_MAX_RANKS];
    for (int k = 0; k < n; k++) {
        int seat = gnn_devices_seat(ds, k);
        bytes[k] = seat < ds->n ? t->ranks[seat].result_bytes[flight] : sizeof(float); /* a loss */
        pieces[k] = &bytes[k], size_bytes[k] = sizeof *bytes;
    }
    gnn_status rc = t->pass.training ? GNN_OK : gnn_world_share(ds->world, pieces, size_bytes, ds->n, err);
    for (int k = 0; k < n && !rc; k++) {
        int seat = gnn_devices_seat(ds, k);
        if (seat >= ds->n) rc = gnn_buffer_reserve(&t->far_results[seat], bytes[k], 1, err);
        pieces[k] = gnn_trainer_result(t, seat, flight);
    }
    return rc ? rc : gnn_world_share(ds->world, pieces, bytes, ds->n, err);
}

static gnn_status share_gradients(gnn_trainer *t, const gnn_lookup *lookup, gnn_error *err)
{
    const gnn_devices *ds = &t->devices;
    size_t bytes[GNN_MAX_RANKS];
    void *pieces[GNN_MAX_RANKS];
    gnn_status rc = GNN_OK;
    for (int k = 0; k < gnn_devices_ranks(ds) && !rc; k++) {
        int seat = gnn_devices_seat(ds, k);
        gnn_table_stage *s = &t->table_stages[seat];
        s->n_uses = lookup->n_uses[seat];
        bytes[k] = (size_t)s->n_uses * (size_t)t->tables.width * sizeof(float);
        if (seat >= ds->n) rc = gnn_buffer_reserve(&s->grads, bytes[k], 1, err);
        pieces[k] = s->grads.data;
    }
    return rc ? rc : gnn_world_share(ds->world, pieces, bytes, ds->n, err);
}

gnn_status gnn_machines_share_step(gnn_trainer *t, const gnn_step *step, gnn_error *err)
{
    if (!t->devices.world) return GNN_OK;
    gnn_status rc = share_results(t, step->flight, err);
    return rc || !step->lookup || !t->pass.training ? rc : share_gradients(t, step->lookup, err);
}

/* Rows on their way from the first process: their count, and then each after its number. */
typedef struct parcel {
    gnn_trainer *trainer;
    int64_t *words, row_words, capacity;
} parcel;

static gnn_status pass_on(const parcel *p, gnn_error *err)
{
    return gnn_world_broadcast(p->trainer->devices.world, p->words, PARCEL_BYTES, err);
}

static gnn_status pack_row(void *context, int64_t row, const void *data, gnn_error *err)
{
    parcel *p = context;
    int64_t *next = p->words + 1 + p->words[0]++ * p->row_words;
    *next = row;
    memcpy(next + 1, data, p->trainer->tables.storage.row_bytes);
    if (p->words[0] < p->capacity) return GNN_OK;
    gnn_status rc = pass_on(p, err);
    p->words[0] = 0;
    return rc;
}

/* A parcel that is not full is the last. */
static gnn_status take_rows(const parcel *p, gnn_error *err)
{
    gnn_tables *tables = &p->trainer->tables;
    gnn_ledger_clear(tables->ledger);
    gnn_status rc;
    do {
        rc = pass_on(p, err);
        for (int64_t i = 0; i < p->words[0] && !rc; i++) {
            const int64_t *next = p->words + 1 + i * p->row_words;
            rc = gnn_tables_set_row(tables, *next, next + 1, tables->storage.row_bytes, err);
        }
    } while (!rc && p->words[0] == p->capacity);
    return rc;
}

gnn_status gnn_machines_send_tables(gnn_trainer *t, gnn_error *err)
{
    if (!t->devices.world || !t->tables.ledger) return GNN_OK;
    gnn_buffer memory = {0};
    gnn_status rc = gnn_buffer_alloc(&memory, PARCEL_BYTES, 1, err);
    parcel p = {t, memory.data, .row_words = 1 + (int64_t)(t->tables.storage.row_bytes / sizeof(int64_t))};
    p.capacity = (PARCEL_BYTES / (int64_t)sizeof(int64_t) - 1) / p.row_words;
    if (!rc && gnn_trainer_leads(t)) {
        if (!t->tables.last) rc = gnn_tables_seal(&t->tables, false, err);
        if (!rc) rc = gnn_ledger_scan(t->tables.ledger, pack_row, &p, err);
        if (!rc) rc = pass_on(&p, err);
    } else if (!rc) {
        rc = take_rows(&p, err);
    }
    gnn_buffer_free(&memory);
    return rc;
}

size_t gnn_machines_bytes(const gnn_trainer *t, size_t output_bytes, int64_t n_lookups)
{
    const gnn_devices *ds = &t->devices;
    if (!ds->world) return 0;
    size_t n_far = (size_t)(gnn_devices_ranks(ds) - ds->n),
           n_copies = 2 + (ds->backend->is_host ? 0 : 2 * (size_t)ds->n);
    return PARCEL_BYTES + n_copies * gnn_with_headroom((size_t)t->ranks[0].params.n_floats * sizeof(float)) +
           n_far * (gnn_with_headroom(output_bytes) + gnn_table_stage_bytes(&t->tables, n_lookups) / 2);
}
