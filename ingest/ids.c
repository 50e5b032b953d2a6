/* Collects the ids of the edges and the keyed tables. They are read as integers, which is fast, until one is not, and
 * then again as text. A few words among integers are more likely mistakes than ids, and are refused. */
#include <stdio.h>
#include <string.h>

#include "ingest/source.h"

enum { PIECE_KEYS = 1 << 15, LEAST_WORD_SHARE = 4 }; /* Text ids have a word in every four, or none. */

typedef struct collection {
    gnn_id_collector *collector;
    gnn_appender keys; /* Tables of nodes are read when the map has gone, so their ids are ranked beforehand. */
} collection;

static gnn_status add_ids(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first;
    collection *c = context;
    gnn_status rc = gnn_id_collector_add(c->collector, cells, n * s->width, err);
    for (int64_t i = 0; s->keyed && i < n && !rc; i++)
        rc = gnn_append(&c->keys, (int64_t *)cells + i, sizeof(int64_t), err);
    return rc;
}

/* Turns the spill's int64_t ids into uint32_t ranks, in place. */
static gnn_status rank_keys(gnn_source *s, int64_t n_keys, gnn_error *err)
{
    gnn_buffer room = {0};
    gnn_stretch unread = {0, n_keys * (int64_t)sizeof(int64_t), .ahead_bytes = GNN_MIB};
    gnn_status rc = gnn_buffer_alloc(&room, PIECE_KEYS, sizeof(int64_t) + sizeof(uint32_t), err);
    for (int64_t first = 0, n, *ids = room.data; !rc && first < n_keys; first += n) {
        uint32_t *ranks = (uint32_t *)(ids + PIECE_KEYS);
        n = gnn_min(PIECE_KEYS, n_keys - first);
        rc = gnn_progress(s->job.observer, "ranking ids", first, n_keys, err);
        if (!rc) rc = gnn_spill_read(s->ids.ranks, &unread, ids, (size_t)n * sizeof *ids, err);
        gnn_id_map_rank(&s->ids.map, ids, n, ids, s->job.n_threads);
        for (int64_t i = 0; i < n; i++) ranks[i] = (uint32_t)ids[i];
        if (!rc)
            rc = gnn_spill_write(s->ids.ranks, first * (int64_t)sizeof *ranks, ranks, (size_t)n * sizeof *ranks, err);
    }
    gnn_buffer_free(&room);
    return rc ? rc : gnn_spill_settle(s->ids.ranks, err);
}

static gnn_status collect_integers(gnn_source *s, gnn_error *err)
{
    gnn_id_space *ids = &s->ids;
    collection c = {0};
    int64_t n_keys = 0;
    gnn_spill_destroy(ids->ranks);
    gnn_status rc = gnn_spill_create(&s->job, 0, &ids->ranks, err);
    if (!rc) rc = gnn_appender_open(&c.keys, ids->ranks, 0, PIECE_KEYS * sizeof(int64_t), err);
    if (!rc)
        rc =
            gnn_id_collector_create(&ids->map, gnn_size_bytes(s->build.memory, 0), s->job.n_threads, &c.collector, err);
    for (gnn_part *p = s->parts; p < s->parts + GNN_ROLE_COUNT && !rc; p++) {
        gnn_ranking *ranking = &ids->rankings[p->role];
        *ranking = (gnn_ranking){.n_cells = p->role == GNN_ROLE_EDGES ? 2 : gnn_part_is_keyed(p),
                                 .map = &ids->map,
                                 .n_threads = s->job.n_threads};
        if (!gnn_part_defines_nodes(p)) continue;
        rc = gnn_part_select(p, GNN_CELL_INTEGER, GNN_CELL_SKIP, err);
        if (!rc) rc = gnn_part_scan(p, "collecting ids", add_ids, &c, s->job.observer, err);
        if (p->role == GNN_ROLE_EDGES) continue;
        *ranking = (gnn_ranking){
            .n_cells = 1, .ranks = ids->ranks, .offset = n_keys * (int64_t)sizeof(uint32_t), .n_rows = p->n_rows};
        n_keys += p->n_rows;
    }
    rc = gnn_appender_close(&c.keys, gnn_id_collector_finish(c.collector, rc, err), err);
    return rc || !ids->map.ids.data ? rc : rank_keys(s, n_keys, err);
}

static gnn_status collect_texts(gnn_source *s, gnn_word_pass *pass, gnn_error *err)
{
    *pass = (gnn_word_pass){.of_ids = true};
    for (gnn_part *p = s->parts; p < s->parts + GNN_ROLE_COUNT; p++)
        if (p->role == GNN_ROLE_EDGES || gnn_part_is_keyed(p)) pass->parts[p->role] = p;
    gnn_id_map_free(&s->ids.map);
    s->ids.are_text = true;
    gnn_status rc = gnn_source_rank_words(s, pass, &s->ids.ranks, &s->ids.texts, err);
    memcpy(s->ids.rankings, pass->rankings, sizeof pass->rankings);
    return rc;
}

/* Above ids that are numbers, a line of words is a header. Returns whether one was in doubt. */
static bool accept_headers(gnn_source *s)
{
    bool any = false;
    for (gnn_part *p = s->parts; p < s->parts + GNN_ROLE_COUNT; p++) {
        if (!p->header_in_doubt || !(p->role == GNN_ROLE_EDGES || gnn_part_is_keyed(p))) continue;
        gnn_part_try_header(p, true);
        p->header_in_doubt = false;
        any = true;
    }
    return any;
}

/* `err` tells of the id that was not an integer. */
static gnn_status retry_as_text(gnn_source *s, gnn_error *err)
{
    const gnn_error first = *err;
    gnn_word_pass pass;
    gnn_status rc = collect_texts(s, &pass, err);
    const int64_t *counts = pass.counts;
    int64_t total = 0, n_words = counts[GNN_SPELLED_WORD] + counts[GNN_SPELLED_BOOLEAN];
    int64_t n_odd =
        counts[GNN_SPELLED_REAL] + counts[GNN_SPELLED_FAULT] + counts[GNN_SPELLED_NA] + counts[GNN_SPELLED_MISSING];
    for (int i = 0; i < GNN_SPELLING_COUNT; i++) total += counts[i];
    if (rc) return rc;
    if (n_words ? n_words * LEAST_WORD_SHARE < total : n_odd)
        return gnn_fail(err, GNN_EINPUT, "%s; if the ids are text, add --ids text", first.message);
    if (!n_words && accept_headers(s)) rc = collect_texts(s, &pass, err);
    if (!rc && pass.doubted) rc = gnn_part_fail_doubt(pass.doubted, err);
    if (!rc) gnn_note(s->job.observer, "%s, so the ids are read as text", first.message);
    return rc;
}

/* 007 is the integer 7, unless that would merge two ids. */
static gnn_status compare_spellings(gnn_source *s, const gnn_stream *respelled, gnn_error *err)
{
    const int64_t n_integers = s->ids.map.n_ids;
    gnn_word_pass pass;
    accept_headers(s);
    gnn_status rc = collect_texts(s, &pass, err);
    if (rc) return rc;
    if (s->ids.texts.n > n_integers) {
        gnn_note(s->job.observer, "the ids are read as text, since some differ only as 007 and 7 do; see --ids");
        return GNN_OK;
    }
    gnn_note(s->job.observer, "%s: ids written like 007 are read as numbers, like 7; --ids text keeps them as they are",
             respelled->name);
    gnn_spill_destroy(s->ids.texts.spill);
    s->ids.texts = (gnn_text_list){0};
    s->ids.are_text = false;
    for (int role = 0; role < GNN_ROLE_COUNT; role++)
        if (pass.parts[role]) pass.parts[role]->stream->has_words = false;
    return collect_integers(s, err);
}

static gnn_status collect_either(gnn_source *s, gnn_error *err)
{
    if (s->options->ids == GNN_IDS_TEXT) {
        gnn_word_pass pass;
        gnn_status rc = collect_texts(s, &pass, err);
        return rc || !pass.doubted ? rc : gnn_part_fail_doubt(pass.doubted, err);
    }
    gnn_status rc = collect_integers(s, err);
    for (const gnn_part *p = s->parts; p < s->parts + GNN_ROLE_COUNT && s->options->ids == GNN_IDS_AUTO; p++) {
        if (!gnn_part_defines_nodes(p)) continue;
        if (rc == GNN_EINPUT && p->stream->met_non_integer) return retry_as_text(s, err);
        if (!rc && p->stream->respelled && s->ids.map.ids.data) return compare_spellings(s, p->stream, err);
    }
    /* A single line of words has no number below it. */
    const gnn_part *edges = &s->parts[GNN_ROLE_EDGES];
    return rc || edges->n_rows || !edges->header_in_doubt ? rc : gnn_part_fail_doubt(edges, err);
}

gnn_status gnn_source_collect_ids(gnn_source *s, gnn_error *err)
{
    gnn_dataset *d = &s->data;
    gnn_id_map *map = &s->ids.map;
    gnn_status rc = gnn_source_begin(s, err);
    if (!rc) rc = collect_either(s, err);
    if (rc) return rc;
    d->n_edges = s->parts[GNN_ROLE_EDGES].n_rows;
    if (!d->n_edges) return gnn_fail(err, GNN_EINPUT, "%s: holds no edges", s->path);
    const int64_t *ids = map->ids.data;
    snprintf(s->n_nodes_from, sizeof s->n_nodes_from, "%s%s", s->path, ids || s->ids.are_text ? "" : " (an estimate)");
    d->n_nodes = s->ids.are_text ? s->ids.texts.n : map->n_ids;
    d->n_nodes_from = s->n_nodes_from;
    d->n_edges_from = "the first pass over it";
    d->id_texts = s->ids.texts;
    if (ids && ids[0] == 0 && ids[map->n_ids - 1] == map->n_ids - 1) {
        gnn_id_map_free(map);
        memset(s->ids.rankings, 0, sizeof s->ids.rankings);
    }
    if (map->n_ids) d->id_map = map;
    return GNN_OK;
}
