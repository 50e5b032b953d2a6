/* Writes what is small about each node: its id, its class and its split, and the lists of texts. */
#include "ingest/build.h"

static const char *const split_names[GNN_N_SPLITS] = {GNN_TRAIN, GNN_VALID, GNN_TEST};

enum { PIECE_BYTES = 256 << 10 };

gnn_status gnn_build_park_ids(gnn_type_build *t, gnn_error *err)
{
    gnn_id_map *map = t->data->id_map;
    if (!map) return GNN_OK;
    gnn_status rc = gnn_spill_create(t->job, 0, &t->user_ids, err);
    if (!rc) rc = gnn_spill_write(t->user_ids, 0, map->ids.data, (size_t)map->n_ids * sizeof(int64_t), err);
    gnn_id_map_free(map);
    return rc || t->owner.build->n_types == 1 ? rc : gnn_spill_settle(t->user_ids, err);
}

static gnn_status fetch_ids(gnn_type_build *t, gnn_buffer *out, gnn_error *err)
{
    gnn_stretch all = {.end = t->data->n_nodes * (int64_t)sizeof(int64_t), .last_use = true};
    gnn_status rc = gnn_buffer_alloc(out, (size_t)all.end, 1, err);
    return rc ? rc : gnn_spill_read(t->user_ids, &all, out->data, (size_t)all.end, err);
}

/* `user_ids` is by rank, or NULL when ranks are ids. */
static gnn_status write_ids(gnn_type_build *t, const int64_t *user_ids, gnn_error *err)
{
    const gnn_node *ids = t->ids.data;
    gnn_array_writer *array;
    gnn_status rc = gnn_build_begin(&t->owner, GNN_IDS, GNN_I64, 1, &array, err);
    int64_t wide[4096];
    for (int64_t first = 0, n; !rc && first < t->data->n_nodes; first += n) {
        n = gnn_min(GNN_COUNT_OF(wide), t->data->n_nodes - first);
        for (int64_t i = 0; i < n; i++)
            wide[i] = user_ids ? user_ids[ids[first + i]] : ids[first + i] + t->data->first_id;
        rc = gnn_progress(t->job->observer, "writing nodes", first, t->data->n_nodes, err);
        if (!rc) rc = gnn_writer_append(array, wide, n, err);
    }
    return rc ? rc : gnn_writer_finish(array, err);
}

static gnn_status write_split(gnn_type_build *t, int split, gnn_node *column, gnn_error *err)
{
    const gnn_node *ids = t->ids.data;
    const gnn_tag *tags = t->tags.data;
    int64_t n = 0;
    for (int64_t v = 0; v < t->data->n_nodes; v++)
        if (tags[ids[v]].split == GNN_ROLE_TRAIN + split) column[n++] = (gnn_node)v;
    return gnn_build_write(&t->owner, split_names[split], GNN_U32, column, n, err);
}

static gnn_status write_labels(gnn_type_build *t, int32_t *column, gnn_error *err)
{
    const gnn_node *ids = t->ids.data;
    const gnn_tag *tags = t->tags.data;
    for (int64_t v = 0; v < t->data->n_nodes; v++) column[v] = tags[ids[v]].label;
    return gnn_build_write(&t->owner, GNN_LABELS, GNN_I32, column, t->data->n_nodes, err);
}

/* Writes a list's bytes without their terminators or, with `ends`, where each text ends. */
static gnn_status write_text_array(gnn_type_build *t, const gnn_text_list *list, const char *name, bool ends,
                                   gnn_error *err)
{
    gnn_buffer room = {0};
    gnn_stretch unread = {0, list->bytes, GNN_AHEAD_BYTES, .last_use = ends};
    gnn_array_writer *array;
    gnn_status rc = gnn_buffer_alloc(&room, PIECE_BYTES, sizeof(int64_t) + 1, err);
    if (!rc) rc = gnn_build_begin(&t->owner, name, ends ? GNN_I64 : GNN_U8, 1, &array, err);
    for (int64_t n_bytes = 0; !rc && unread.offset < unread.end;) {
        int64_t *found = room.data, n = gnn_min(PIECE_BYTES, unread.end - unread.offset), n_kept = 0, n_found = 0;
        char *piece = (char *)(found + PIECE_BYTES);
        rc = gnn_progress(t->job->observer, "writing names", unread.offset, unread.end, err);
        if (!rc) rc = gnn_spill_read(list->spill, &unread, piece, (size_t)n, err);
        for (int64_t i = 0; i < n; i++)
            if (piece[i]) piece[n_kept++] = piece[i];
            else found[n_found++] = n_bytes + n_kept;
        n_bytes += n_kept;
        if (!rc)
            rc = ends ? gnn_writer_append(array, found, n_found, err) : gnn_writer_append(array, piece, n_kept, err);
    }
    gnn_buffer_free(&room);
    return rc ? rc : gnn_writer_finish(array, err);
}

static gnn_status write_texts(gnn_type_build *t, const gnn_text_list *list, const char *text, const char *ends,
                              gnn_error *err)
{
    if (!list->spill) return GNN_OK;
    gnn_status rc = write_text_array(t, list, text, false, err);
    return rc ? rc : write_text_array(t, list, ends, true, err);
}

gnn_status gnn_build_write_nodes(gnn_type_build *t, gnn_error *err)
{
    gnn_buffer column = {0};
    gnn_status rc = gnn_buffer_alloc(&column, (size_t)t->data->n_nodes, sizeof(uint32_t), err);
    if (!rc) rc = gnn_build_write(&t->owner, GNN_BY_ID, GNN_U32, t->numbers.data, t->data->n_nodes, err);
    if (!rc && t->n_classes) rc = write_labels(t, column.data, err);
    for (int split = 0; !rc && split < GNN_N_SPLITS; split++)
        if (t->n_in_split[split]) rc = write_split(t, split, column.data, err);
    gnn_buffer_free(&column);
    gnn_buffer_free(&t->tags); /* which makes room for the user's ids */
    if (!rc && t->user_ids) rc = fetch_ids(t, &column, err);
    if (!rc) rc = write_ids(t, column.data, err);
    gnn_buffer_free(&column);
    if (!rc) rc = write_texts(t, &t->data->id_texts, GNN_ID_TEXT, GNN_ID_ENDS, err);
    return rc ? rc : write_texts(t, &t->data->label_names, GNN_LABEL_TEXT, GNN_LABEL_ENDS, err);
}
