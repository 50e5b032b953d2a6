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
static gnn_status rank_keys(gnn_type_source *t, int64_t n_keys, gnn_error *err)
{
    gnn_buffer room = {0};
    gnn_stretch unread = {0, n_keys * (int64_t)sizeof(int64_t), .ahead_bytes = GNN_MIB};
    gnn_status rc = gnn_buffer_alloc(&room, PIECE_KEYS, sizeof(int64_t) + sizeof(uint32_t), err);
    for (int64_t first = 0, n, *ids = room.data; !rc && first < n_keys; first += n) {
        uint32_t *ranks = (uint32_t *)(ids + PIECE_KEYS);
        n = gnn_min(PIECE_KEYS, n_keys - first);
        rc = gnn_progress(t->job->observer, "ranking ids", first, n_keys, err);
        if (!rc) rc = gnn_spill_read(t->ids.ranks, &unread, ids, (size_t)n * sizeof *ids, err);
        gnn_id_map_rank(&t->ids.map, ids, n, ids, t->job->n_threads);
        for (int64_t i = 0; i < n; i++) ranks[i] = (uint32_t)ids[i];
        if (!rc)
            rc = gnn_spill_write(t->ids.ranks, first * (int64_t)sizeof *ranks, ranks, (size_t)n * sizeof *ranks, err);
    }
    gnn_buffer_free(&room);
    return rc ? rc : gnn_spill_settle(t->ids.ranks, err);
}

static gnn_status collect_integers(gnn_type_source *t, gnn_error *err)
{
    gnn_id_space *ids = &t->ids;
    collection c = {0};
    int64_t n_keys = 0;
    gnn_spill_destroy(ids->ranks);
    gnn_status rc = gnn_spill_create(t->job, 0, &ids->ranks, err);
    if (!rc) rc = gnn_appender_open(&c.keys, ids->ranks, 0, PIECE_KEYS * sizeof(int64_t), err);
    if (!rc)
        rc =
            gnn_id_collector_create(&ids->map, gnn_source_spare_bytes(t->source), t->job->n_threads, &c.collector, err);
    for (gnn_mention *m = t->mentions; m < t->mentions + t->n_mentions && !rc; m++) {
        gnn_part *p = m->part;
        gnn_ranking *ranking = &m->ranking;
        p->stream->met_non_integer = false;
        rc = gnn_mention_select(m, GNN_CELL_INTEGER, err);
        *ranking = (gnn_ranking){m->only_end == GNN_USE_DST, (int)p->stream->width, .map = &ids->map,
                                 .n_threads = t->job->n_threads};
        if (!gnn_part_defines_nodes(p)) continue;
        if (!rc) rc = gnn_part_scan(p, "collecting ids", add_ids, &c, t->job->observer, err);
        if (gnn_part_has_ends(p)) continue;
        *ranking = (gnn_ranking){
            .n_cells = 1, .ranks = ids->ranks, .offset = n_keys * (int64_t)sizeof(uint32_t), .n_rows = p->n_rows};
        n_keys += p->n_rows;
    }
    rc = gnn_appender_close(&c.keys, gnn_id_collector_finish(c.collector, rc, err), err);
    return rc || !ids->map.ids.data ? rc : rank_keys(t, n_keys, err);
}

static gnn_status collect_texts(gnn_type_source *t, gnn_word_pass *pass, gnn_error *err)
{
    *pass = (gnn_word_pass){t->mentions, t->n_mentions, .of_ids = true};
    gnn_id_map_free(&t->ids.map);
    t->ids.are_text = true;
    return gnn_source_rank_words(t->source, pass, &t->ids.ranks, &t->ids.texts, err);
}

/* Above ids that are numbers, a line of words is a header. Returns whether one was in doubt. */
static bool accept_headers(gnn_type_source *t)
{
    bool any = false;
    for (gnn_mention *m = t->mentions; m < t->mentions + t->n_mentions; m++) {
        if (!m->part->header_in_doubt) continue;
        gnn_part_try_header(m->part, true);
        m->part->header_in_doubt = false;
        any = true;
    }
    return any;
}

/* `err` tells of the id that was not an integer. */
static gnn_status retry_as_text(gnn_type_source *t, gnn_error *err)
{
    const gnn_error first = *err;
    gnn_word_pass pass;
    gnn_status rc = collect_texts(t, &pass, err);
    const int64_t *counts = pass.counts;
    int64_t total = 0, n_words = counts[GNN_SPELLED_WORD] + counts[GNN_SPELLED_BOOLEAN];
    int64_t n_odd =
        counts[GNN_SPELLED_REAL] + counts[GNN_SPELLED_FAULT] + counts[GNN_SPELLED_NA] + counts[GNN_SPELLED_MISSING];
    for (int i = 0; i < GNN_SPELLING_COUNT; i++) total += counts[i];
    if (rc) return rc;
    if (n_words ? n_words * LEAST_WORD_SHARE < total : n_odd)
        return gnn_fail(err, GNN_EINPUT, "%s; if the ids are text, add --ids text", first.message);
    if (!n_words && accept_headers(t)) rc = collect_texts(t, &pass, err);
    if (!rc && pass.doubted) rc = gnn_part_fail_doubt(pass.doubted, err);
    if (!rc) gnn_note(t->job->observer, "%s, so the ids are read as text", first.message);
    return rc;
}

/* 007 is the integer 7, unless that would merge two ids. */
static gnn_status compare_spellings(gnn_type_source *t, const gnn_stream *respelled, gnn_error *err)
{
    const int64_t n_integers = t->ids.map.n_ids;
    gnn_word_pass pass;
    accept_headers(t);
    gnn_status rc = collect_texts(t, &pass, err);
    if (rc) return rc;
    if (t->ids.texts.n > n_integers) {
        gnn_note(t->job->observer, "the ids are read as text, since some differ only as 007 and 7 do; see --ids");
        return GNN_OK;
    }
    gnn_note(t->job->observer,
             "%s: ids written like 007 are read as numbers, like 7; --ids text keeps them as they are",
             respelled->name);
    gnn_spill_destroy(t->ids.texts.spill);
    t->ids.texts = (gnn_text_list){0};
    t->ids.are_text = false;
    for (int i = 0; i < t->n_mentions; i++) t->mentions[i].part->stream->has_words = false;
    return collect_integers(t, err);
}

static gnn_status collect_either(gnn_type_source *t, gnn_error *err)
{
    if (t->options->ids == GNN_IDS_TEXT) {
        gnn_word_pass pass;
        gnn_status rc = collect_texts(t, &pass, err);
        return rc || !pass.doubted ? rc : gnn_part_fail_doubt(pass.doubted, err);
    }
    gnn_status rc = collect_integers(t, err);
    for (gnn_mention *m = t->mentions; m < t->mentions + t->n_mentions && t->options->ids == GNN_IDS_AUTO; m++) {
        const gnn_part *p = m->part;
        if (!gnn_part_defines_nodes(p)) continue;
        if (rc == GNN_EINPUT && p->stream->met_non_integer) return retry_as_text(t, err);
        if (!rc && p->stream->respelled && t->ids.map.ids.data) return compare_spellings(t, p->stream, err);
    }
    /* A single line of words has no number below it. */
    const gnn_part *edges = t->source->relations->parts;
    const bool only_line = t->source->data.n_relations == 1 && !edges->n_rows && edges->header_in_doubt;
    return rc || !only_line ? rc : gnn_part_fail_doubt(edges, err);
}

/* Another type may read these edges too, and must find the same rows. */
static void settle_edges(gnn_type_source *t)
{
    for (gnn_relation_source *r = t->source->relations; r < t->source->relations + t->source->data.n_relations; r++) {
        if (&t->source->types[r->data->src_type] != t && &t->source->types[r->data->dst_type] != t) continue;
        r->data->n_edges = r->parts->n_rows - gnn_part_padding(r->parts);
        r->data->n_edges_from = "the first pass over it";
    }
    for (gnn_mention *m = t->mentions; m < t->mentions + t->n_mentions; m++)
        if (gnn_part_has_ends(m->part) && t->source->data.n_types > 1) m->part->header_in_doubt = false;
}

gnn_status gnn_source_collect_ids(gnn_type_source *t, gnn_error *err)
{
    gnn_node_set *d = t->data;
    gnn_id_map *map = &t->ids.map;
    gnn_status rc = gnn_source_begin(t->source, err);
    if (!rc) rc = collect_either(t, err);
    if (rc) return rc;
    settle_edges(t);
    const gnn_dataset *all = &t->source->data;
    if (all->n_relations == 1 && all->relations->n_edges_from && !all->relations->n_edges)
        return gnn_fail(err, GNN_EINPUT, "%s: holds no edges", t->source->path);
    const int64_t *ids = map->ids.data;
    snprintf(t->n_nodes_from, sizeof t->n_nodes_from, "%s%s", t->source->path,
             ids || t->ids.are_text ? "" : " (an estimate)");
    d->n_nodes = t->ids.are_text ? t->ids.texts.n : map->n_ids;
    d->n_nodes_from = t->n_nodes_from;
    d->id_texts = t->ids.texts;
    d->first_id = 0;
    if (ids && map->n_ids && ids[0] == 0 && ids[map->n_ids - 1] == map->n_ids - 1) {
        gnn_id_map_free(map);
        for (int i = 0; i < t->n_mentions; i++) t->mentions[i].ranking = (gnn_ranking){0};
    }
    if (map->n_ids) d->id_map = map;
    return GNN_OK;
}

gnn_status gnn_source_rank_ids(const gnn_type_source *t, gnn_part *p, gnn_error *err)
{
    for (const gnn_mention *m = t->mentions; m < t->mentions + t->n_mentions; m++)
        if (m->part == p && m->ranking.n_cells) return gnn_ranked_open(&m->ranking, &p->stream, err);
    return GNN_OK;
}

gnn_status gnn_mention_select(const gnn_mention *m, gnn_cell_type ids, gnn_error *err)
{
    m->part->only_end = m->only_end;
    gnn_status rc = gnn_part_select(m->part, ids, GNN_CELL_SKIP, err);
    m->part->only_end = GNN_USE_NONE;
    return rc;
}
