/* The small facts about each node: its label, its split and its id. They are read first, as they are quick to check. */
#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/random.h"
#include "ingest/build.h"

static const char *const split_names[GNN_N_SPLITS] = {GNN_TRAIN, GNN_VALID, GNN_TEST};

static gnn_status tag_labels(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    gnn_build *b = context;
    gnn_tag *tags = (gnn_tag *)b->tags.data + first;
    const int64_t *labels = cells;
    for (int64_t i = 0; i < n; i++) {
        if (labels[i] < GNN_NO_LABEL || labels[i] >= GNN_MAX_CLASSES)
            return gnn_fail_row(err, s, i,
                                "%" PRId64 " is not a class: classes run from 0 to at most %d, and -1 is none",
                                labels[i], GNN_MAX_CLASSES - 1);
        tags[i].label = (int32_t)labels[i];
        b->n_classes = (int32_t)gnn_max(b->n_classes, labels[i] + 1);
    }
    return GNN_OK;
}

static gnn_status read_labels(gnn_build *b, gnn_stream *s, gnn_error *err)
{
    gnn_scan scan = {GNN_CELL_LABEL, "reading labels", b->data->n_nodes_from, b->data->n_nodes, tag_labels, b};
    gnn_status rc = gnn_stream_scan(s, &scan, b->job.observer, err);
    if (rc) return rc;
    if (!b->n_classes) return gnn_fail(err, GNN_EINPUT, "%s: no node has a label", s->name);
    const gnn_tag *tags = b->tags.data;
    for (int64_t id = 0; id < b->data->n_nodes; id++)
        if (tags[id].label != GNN_NO_LABEL && tags[id].label != b->n_classes - 1) return GNN_OK;
    gnn_note(b->job.observer, "%s: every labelled node has class %d; -1 means no label, so number two classes 0 and 1",
             s->name, b->n_classes - 1);
    return GNN_OK;
}

typedef struct split_reader {
    gnn_build *build;
    gnn_role role;
} split_reader;

static gnn_status join_split(const split_reader *r, const gnn_stream *s, int64_t row, int64_t id, gnn_error *err)
{
    gnn_build *b = r->build;
    int64_t rank = id;
    if (b->data->id_map) gnn_id_map_rank(b->data->id_map, &id, 1, &rank, 1);
    if (b->data->id_map && rank < 0)
        return gnn_fail_row(err, s, row, "node %" PRId64 " is in no edge of %s", id, b->data->n_nodes_from);
    if (rank < 0 || rank >= b->data->n_nodes) return gnn_build_fail_id(b, s, row, id, err);
    gnn_tag *tag = (gnn_tag *)b->tags.data + rank;
    if (tag->split == r->role)
        return gnn_fail_row(err, s, row, "node %" PRId64 " is listed twice%s", id,
                            id <= 1 ? " (a mask must be a .npy file of type bool)" : "");
    if (tag->split)
        return gnn_fail_row(err, s, row, "node %" PRId64 " is also in %s; splits must not overlap", id,
                            b->data->streams[tag->split]->name);
    if (tag->label == GNN_NO_LABEL) return gnn_fail_row(err, s, row, "node %" PRId64 " has no label", id);
    tag->split = r->role;
    b->n_in_split[r->role - GNN_ROLE_TRAIN]++;
    return GNN_OK;
}

static gnn_status tag_split(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    const int64_t *values = cells;
    if (s->boolean && ((split_reader *)context)->build->data->id_map)
        return gnn_fail(
            err, GNN_EINPUT,
            "%s: a mask does not say which nodes it means, as the edges' ids are not 0 to N - 1; give a list of ids",
            s->name);
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; !rc && i < n; i++)
        if (!s->boolean || values[i]) rc = join_split(context, s, i, s->boolean ? first + i : values[i], err);
    return rc;
}

/* Each labelled node in turn takes one of the places that are left, which gives exact sizes without a shuffle. */
static void draw_splits(gnn_build *b)
{
    gnn_tag *tags = b->tags.data;
    int64_t n_left = 0, n_placed = 0, places[GNN_N_SPLITS];
    for (int64_t id = 0; id < b->data->n_nodes; id++) n_left += tags[id].label != GNN_NO_LABEL;
    double share = 0;
    for (int i = 0; i < GNN_N_SPLITS; i++) {
        share += b->data->shares[i];
        b->n_in_split[i] = places[i] = gnn_min(llround(share * (double)n_left), n_left) - n_placed;
        n_placed += places[i];
    }
    gnn_key key = gnn_key_for((uint64_t)b->options->seed, GNN_FOR_SPLIT);
    for (int64_t id = 0; id < b->data->n_nodes; id++) {
        if (tags[id].label == GNN_NO_LABEL) continue;
        int64_t place = (int64_t)gnn_below(gnn_key_fold(key, (uint64_t)id), (uint64_t)n_left--);
        int i = 0;
        while (i < GNN_N_SPLITS && place >= places[i]) place -= places[i++];
        if (i == GNN_N_SPLITS) continue;
        places[i]--;
        tags[id].split = GNN_ROLE_TRAIN + i;
    }
}

gnn_status gnn_build_read_nodes(gnn_build *b, gnn_error *err)
{
    gnn_stream *const *streams = b->data->streams;
    for (int role = 0; role < GNN_ROLE_COUNT; role++)
        if (streams[role]) streams[role]->scratch = b->job.scratch;
    assert(!b->data->id_map || b->data->id_map->ids.data); /* The plan refuses a count that had to be estimated. */
    gnn_status rc = gnn_buffer_alloc(&b->tags, (size_t)b->data->n_nodes, sizeof(gnn_tag), err);
    if (!rc && streams[GNN_ROLE_LABELS]) rc = read_labels(b, streams[GNN_ROLE_LABELS], err);
    if (!rc && b->data->shares[0] > 0) draw_splits(b);
    for (gnn_role role = GNN_ROLE_TRAIN; !rc && role < GNN_ROLE_COUNT; role++) {
        gnn_scan scan = {GNN_CELL_INTEGER, "reading splits", .visit = tag_split, .context = &(split_reader){b, role}};
        if (!streams[role]) continue;
        rc = gnn_stream_scan(streams[role], &scan, b->job.observer, err);
        if (!rc && !b->n_in_split[role - GNN_ROLE_TRAIN])
            gnn_note(b->job.observer, "%s holds no nodes", streams[role]->name);
    }
    return rc;
}

bool gnn_build_is_synthetic(const gnn_build *b, const char *name)
{
    const gnn_stream *s = NULL;
    if (!strcmp(name, GNN_FEATURES)) s = b->data->streams[GNN_ROLE_FEATURES];
    if (!strcmp(name, GNN_LABELS)) s = b->data->streams[GNN_ROLE_LABELS];
    return b->data->synthetic || (s && s->synthetic);
}

gnn_status gnn_build_park_ids(gnn_build *b, gnn_error *err)
{
    gnn_id_map *map = b->data->id_map;
    if (!map) return GNN_OK;
    gnn_status rc = gnn_spill_create(&b->job, 0, &b->user_ids, err);
    if (!rc) rc = gnn_spill_write(b->user_ids, 0, map->ids.data, (size_t)map->n_ids * sizeof(int64_t), err);
    gnn_id_map_free(map);
    return rc;
}

static gnn_status fetch_ids(gnn_build *b, gnn_buffer *out, gnn_error *err)
{
    gnn_stretch all = {.end = b->data->n_nodes * (int64_t)sizeof(int64_t), .last_use = true};
    gnn_status rc = gnn_buffer_alloc(out, (size_t)all.end, 1, err);
    return rc ? rc : gnn_spill_read(b->user_ids, &all, out->data, (size_t)all.end, err);
}

/* `user_ids` is by rank, or NULL when ranks are ids. */
static gnn_status write_ids(gnn_build *b, const int64_t *user_ids, gnn_error *err)
{
    const gnn_node *ids = b->ids.data;
    gnn_array_writer *array;
    gnn_status rc = gnn_build_begin(b, GNN_OF_TYPE, GNN_IDS, GNN_I64, 1, &array, err);
    int64_t wide[4096];
    for (int64_t first = 0, n; !rc && first < b->data->n_nodes; first += n) {
        n = gnn_min(GNN_COUNT_OF(wide), b->data->n_nodes - first);
        for (int64_t i = 0; i < n; i++) wide[i] = user_ids ? user_ids[ids[first + i]] : ids[first + i];
        rc = gnn_progress(b->job.observer, "writing nodes", first, b->data->n_nodes, err);
        if (!rc) rc = gnn_writer_append(array, wide, n, err);
    }
    return rc ? rc : gnn_writer_finish(array, err);
}

static gnn_status write_split(gnn_build *b, int split, gnn_node *column, gnn_error *err)
{
    const gnn_node *ids = b->ids.data;
    const gnn_tag *tags = b->tags.data;
    int64_t n = 0;
    for (int64_t v = 0; v < b->data->n_nodes; v++)
        if (tags[ids[v]].split == GNN_ROLE_TRAIN + split) column[n++] = (gnn_node)v;
    return gnn_build_write(b, GNN_OF_TYPE, split_names[split], GNN_U32, column, n, err);
}

static gnn_status write_labels(gnn_build *b, int32_t *column, gnn_error *err)
{
    const gnn_node *ids = b->ids.data;
    const gnn_tag *tags = b->tags.data;
    for (int64_t v = 0; v < b->data->n_nodes; v++) column[v] = tags[ids[v]].label;
    return gnn_build_write(b, GNN_OF_TYPE, GNN_LABELS, GNN_I32, column, b->data->n_nodes, err);
}

gnn_status gnn_build_write_nodes(gnn_build *b, gnn_error *err)
{
    gnn_buffer column = {0};
    gnn_status rc = gnn_buffer_alloc(&column, (size_t)b->data->n_nodes, sizeof(uint32_t), err);
    if (!rc) rc = gnn_build_write(b, GNN_OF_TYPE, GNN_BY_ID, GNN_U32, b->numbers.data, b->data->n_nodes, err);
    if (!rc && b->n_classes) rc = write_labels(b, column.data, err);
    for (int split = 0; !rc && split < GNN_N_SPLITS; split++)
        if (b->n_in_split[split]) rc = write_split(b, split, column.data, err);
    gnn_buffer_free(&column);
    gnn_buffer_free(&b->tags); /* which makes room for the user's ids */
    if (!rc && b->user_ids) rc = fetch_ids(b, &column, err);
    if (!rc) rc = write_ids(b, column.data, err);
    gnn_buffer_free(&column);
    return rc;
}
