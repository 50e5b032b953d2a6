/* Writes a relation's events twice: as tables by edge id, and as a CSR. They enter the sort by destination in order of
 * id, and it is stable, so each destination's edges come out in time order. */
#include <stddef.h>
#include <string.h>

#include "ingest/csr.h"
#include "ingest/events.h"
#include "ingest/records.h"

enum { PIECE_EVENTS = 1 << 14, ALWAYS = GNN_EDGE_VALUE_COUNT };

/* An event under the nodes' numbers. */
typedef struct entry {
    uint64_t key;
    int64_t id, time;
    gnn_node src, dst;
    float weight;
    int32_t label;
} entry;

/* An array that is one member of the entries. */
typedef struct column {
    const char *name;
    size_t offset;
    gnn_dtype dtype;
    int needs; /* a gnn_edge_value, or ALWAYS */
} column;

static const column by_id[] = {
    {GNN_EDGE_SRC, offsetof(entry, src), GNN_U32, ALWAYS},
    {GNN_EDGE_DST, offsetof(entry, dst), GNN_U32, ALWAYS},
    {GNN_EDGE_TIMES, offsetof(entry, time), GNN_I64, GNN_EDGE_TIME},
    {GNN_EDGE_WEIGHTS, offsetof(entry, weight), GNN_F32, GNN_EDGE_WEIGHT},
    {GNN_LABELS, offsetof(entry, label), GNN_I32, GNN_EDGE_LABEL},
    {0},
};

static const column by_dst[] = {
    {GNN_EDGE_IDS, offsetof(entry, id), GNN_I64, ALWAYS},
    {GNN_TIMES, offsetof(entry, time), GNN_I64, GNN_EDGE_TIME},
    {GNN_WEIGHTS, offsetof(entry, weight), GNN_F32, GNN_EDGE_WEIGHT},
    {0},
};

typedef struct writing {
    gnn_relation_build *relation;
    const column *columns;
    gnn_array_writer *arrays[GNN_COUNT_OF(by_id)], *splits[GNN_N_SPLITS];
    gnn_buffer entries, values; /* a piece of each */
    int64_t n_waiting;
    gnn_sorter *pairs; /* for counting duplicates */
    uint64_t previous;
    gnn_records *sorter;
    bool reversed;
    gnn_csr csr;
} writing;

static gnn_status begin_columns(writing *w, const gnn_owner *owner, const column *columns, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    w->columns = columns;
    memset(w->arrays, 0, sizeof w->arrays);
    for (const column *c = columns; c->name && !rc; c++)
        if (c->needs == ALWAYS || w->relation->data->values[c->needs].stream)
            rc = gnn_build_begin(owner, c->name, c->dtype, 1, &w->arrays[c - columns], err);
    return rc;
}

static gnn_status flush(writing *w, gnn_error *err)
{
    const entry *entries = w->entries.data;
    const int64_t n = w->n_waiting;
    gnn_status rc = GNN_OK;
    w->n_waiting = 0;
    for (int k = 0; w->columns[k].name && !rc; k++) {
        if (!w->arrays[k]) continue;
        const size_t bytes = gnn_dtype_bytes(w->columns[k].dtype);
        for (int64_t i = 0; i < n; i++)
            memcpy((char *)w->values.data + (size_t)i * bytes, (const char *)&entries[i] + w->columns[k].offset, bytes);
        rc = gnn_writer_append(w->arrays[k], w->values.data, n, err);
    }
    uint64_t *keys = w->values.data;
    for (int64_t i = 0; i < n; i++)
        keys[i] = gnn_pair_key(entries[i].src, entries[i].dst, w->relation->build->id_bits,
                               w->pairs && w->relation->symmetric);
    return rc ? rc : w->pairs ? gnn_sorter_add(w->pairs, keys, n, err) : gnn_csr_add(&w->csr, keys, n, err);
}

static gnn_status append_entry(void *context, const void *record, gnn_error *err)
{
    writing *w = context;
    ((entry *)w->entries.data)[w->n_waiting++] = *(const entry *)record;
    return w->n_waiting == PIECE_EVENTS ? flush(w, err) : GNN_OK;
}

static gnn_status finish_columns(writing *w, gnn_error *err)
{
    gnn_status rc = flush(w, err);
    for (int k = 0; w->columns[k].name && !rc; k++)
        if (w->arrays[k]) rc = gnn_writer_finish(w->arrays[k], err);
    return rc;
}

typedef gnn_status event_fn(writing *w, const gnn_edge_event *event, entry e, gnn_error *err);

static gnn_status scan_events(writing *w, const char *stage, bool last_use, event_fn *visit, gnn_error *err)
{
    const gnn_relation_build *r = w->relation;
    const gnn_node *srcs = r->src->numbers.data, *dsts = r->dst->numbers.data;
    gnn_stretch unread = {0, r->n_events * (int64_t)sizeof(gnn_edge_event), GNN_AHEAD_BYTES, .last_use = last_use};
    gnn_buffer piece = {0};
    gnn_status rc = gnn_buffer_alloc(&piece, PIECE_EVENTS, sizeof(gnn_edge_event), err);
    for (int64_t id = 0; id < r->n_events && !rc;) {
        const int64_t n = gnn_min(PIECE_EVENTS, r->n_events - id);
        if (id % GNN_KEY_BATCH == 0) rc = gnn_progress(r->build->job->observer, stage, id, r->n_events, err);
        if (!rc) rc = gnn_spill_read(r->events, &unread, piece.data, (size_t)n * sizeof(gnn_edge_event), err);
        for (const gnn_edge_event *e = piece.data, *end = e + n; e < end && !rc; e++)
            rc = visit(w, e, (entry){0, id++, gnn_event_time(e), srcs[e->src], dsts[e->dst], e->weight, e->label}, err);
    }
    gnn_buffer_free(&piece);
    return rc;
}

static gnn_status add_to_tables(writing *w, const gnn_edge_event *event, entry e, gnn_error *err)
{
    gnn_status rc = event->split ? gnn_writer_append(w->splits[event->split - GNN_ROLE_TRAIN], &e.id, 1, err) : GNN_OK;
    return rc ? rc : append_entry(w, &e, err);
}

static gnn_status count_duplicates(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    (void)err;
    writing *w = context;
    for (int64_t i = 0; i < n; w->previous = keys[i++]) w->relation->n_duplicates += keys[i] == w->previous;
    return GNN_OK;
}

static gnn_status write_tables(writing *w, gnn_error *err)
{
    static const char *const split_names[GNN_N_SPLITS] = {GNN_TRAIN, GNN_VALID, GNN_TEST};
    const gnn_relation_build *r = w->relation;
    const gnn_build *b = r->build;
    gnn_status rc = gnn_sorter_create(b->job, "counting duplicates", 2 * b->id_bits, r->n_events,
                                      gnn_build_sort_bytes(b), &w->pairs, err);
    if (!rc) rc = begin_columns(w, &r->owner, by_id, err);
    for (int i = 0; i < GNN_N_SPLITS && !rc; i++)
        if (r->n_in_split[i]) rc = gnn_build_begin(&r->owner, split_names[i], GNN_I64, 1, &w->splits[i], err);
    if (!rc) rc = scan_events(w, "writing events", false, add_to_tables, err);
    if (!rc) rc = finish_columns(w, err);
    for (int i = 0; i < GNN_N_SPLITS && !rc; i++)
        if (w->splits[i]) rc = gnn_writer_finish(w->splits[i], err);
    if (!rc) rc = gnn_sorter_drain(w->pairs, count_duplicates, w, err);
    gnn_sorter_destroy(w->pairs);
    w->pairs = NULL;
    return rc;
}

/* Without times, a destination's edges are in order of source. */
static gnn_status sort_entry(const writing *w, entry e, gnn_node src, gnn_node dst, gnn_error *err)
{
    const gnn_relation_build *r = w->relation;
    e.src = src;
    e.dst = dst;
    e.key = gnn_pair_key(r->data->values[GNN_EDGE_TIME].stream ? 0 : src, dst, r->build->id_bits, false);
    return gnn_records_add(w->sorter, &e, err);
}

static gnn_status add_to_sorter(writing *w, const gnn_edge_event *event, entry e, gnn_error *err)
{
    if (!gnn_event_is_stored(w->relation, event)) return GNN_OK;
    gnn_status rc = w->reversed ? GNN_OK : sort_entry(w, e, e.src, e.dst, err);
    if (!rc && (w->reversed || (w->relation->symmetric && e.src != e.dst))) rc = sort_entry(w, e, e.dst, e.src, err);
    return rc;
}

static gnn_status write_csr(writing *w, bool reversed, gnn_error *err)
{
    const gnn_relation_build *r = w->relation;
    w->reversed = reversed;
    gnn_status rc = gnn_records_create(r->build->job, "writing edges", sizeof(entry), r->n_stored,
                                       gnn_build_sort_bytes(r->build), &w->sorter, err);
    if (!rc) rc = scan_events(w, "sorting edges", reversed || !r->reverse.build, add_to_sorter, err);
    if (!rc) rc = gnn_csr_open(&w->csr, r, reversed, err);
    if (!rc) rc = begin_columns(w, w->csr.owner, by_dst, err);
    if (!rc) rc = gnn_records_drain(w->sorter, append_entry, w, err);
    gnn_records_destroy(w->sorter);
    return gnn_csr_close(&w->csr, rc ? rc : finish_columns(w, err), err);
}

gnn_status gnn_build_write_events(gnn_relation_build *r, gnn_error *err)
{
    writing w = {r, .previous = UINT64_MAX};
    gnn_status rc = gnn_buffer_alloc(&w.entries, PIECE_EVENTS, sizeof(entry), err);
    if (!rc) rc = gnn_buffer_alloc(&w.values, PIECE_EVENTS, sizeof(uint64_t), err);
    if (!rc) rc = write_tables(&w, err);
    if (!rc) rc = write_csr(&w, false, err);
    if (!rc && r->reverse.build) rc = write_csr(&w, true, err);
    gnn_buffer_free(&w.entries);
    gnn_buffer_free(&w.values);
    gnn_spill_destroy(r->events);
    r->events = NULL;
    return rc;
}
