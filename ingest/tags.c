/* The small facts about each node: its label and its split. They are read first, as they are quick to check. */
#include <assert.h>
#include <inttypes.h>

#include "base/random.h"
#include "ingest/build.h"

static gnn_status tag_class(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values, gnn_error *err)
{
    gnn_build *b = context;
    int64_t label = *(const int64_t *)values;
    if (label < GNN_NO_LABEL || label >= GNN_MAX_CLASSES)
        return gnn_fail_row(err, s, row,
                            "%" PRId64 " is not a class: classes run from 0 to at most %d, and -1 is none; --label-kind classes takes "
                            "such numbers as names, and regression as values", label, GNN_MAX_CLASSES - 1);
    ((gnn_tag *)b->tags.data)[id].label = (int32_t)label;
    b->n_classes = (int32_t)gnn_max(b->n_classes, label + 1);
    b->n_labelled += label != GNN_NO_LABEL;
    return GNN_OK;
}

/* A tag says only whether the node has any target. The values are read again with the features. */
static gnn_status tag_targets(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values, gnn_error *err)
{
    gnn_build *b = context;
    float *targets = values;
    bool any = false;
    gnn_build_mark_missing(b, targets);
    for (int64_t i = 0; i < gnn_value_count(s); i++) {
        if (isnan(targets[i])) continue;
        if (b->data->label_kind == GNN_LABELS_MULTILABEL && targets[i] != 0 && targets[i] != 1)
            return gnn_fail_row(err, s, row, "%g is not 0 or 1, as multi-label values are", (double)targets[i]);
        any = true;
    }
    ((gnn_tag *)b->tags.data)[id].label = any ? 0 : GNN_NO_LABEL;
    b->n_labelled += any;
    return GNN_OK;
}

void gnn_build_mark_missing(const gnn_build *b, float *targets)
{
    for (int64_t i = 0; i < gnn_value_count(b->data->streams[GNN_ROLE_LABELS]); i++)
        if (isnan(targets[i]) || (targets[i] == -1 && b->data->label_kind == GNN_LABELS_MULTILABEL)) targets[i] = NAN;
}

static gnn_status read_labels(gnn_build *b, gnn_stream *s, gnn_error *err)
{
    gnn_tag *tags = b->tags.data;
    int64_t n_nodes = b->data->n_nodes, n_rows = 0;
    for (int64_t id = 0; id < n_nodes; id++) tags[id].label = GNN_NO_LABEL;
    gnn_status rc = gnn_build_scan_nodes(b, s, "reading labels", b->data->label_kind ? tag_targets : tag_class, b, &n_rows, err);
    if (rc) return rc;
    if (!b->n_labelled) return gnn_fail(err, GNN_EINPUT, "%s: no node has a label", s->name);
    gnn_build_note_absent(b, s, n_rows, "have no label");
    if (b->data->label_kind || b->data->label_names.spill) return GNN_OK;
    for (int64_t id = 0; id < n_nodes; id++)
        if (tags[id].label != GNN_NO_LABEL && tags[id].label != b->n_classes - 1) return GNN_OK;
    gnn_note(b->job->observer, "%s: every labelled node has class %d; -1 means no label, so number two classes 0 and 1",
             s->name, b->n_classes - 1);
    return GNN_OK;
}

typedef struct split_reader {
    gnn_build *build;
    gnn_role role;
} split_reader;

int gnn_split_named(const char *word)
{
    static const char *const words[] = {"train|training", "valid|val|validation|dev", "test|testing"};
    for (int i = 0; i < GNN_N_SPLITS; i++)
        if (gnn_is_one_of(word, words[i])) return GNN_ROLE_TRAIN + i;
    return gnn_is_one_of(word, "|none|na|nan|-1") ? 0 : -1;
}

static gnn_status join_split(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values, gnn_error *err)
{
    gnn_build *b = ((split_reader *)context)->build;
    int role = (int)((split_reader *)context)->role;
    if (role == GNN_ROLE_SPLITS) role = gnn_split_named(*(const char **)values);
    else if (!s->keyed && !*(const int64_t *)values) role = 0;
    if (role < 0)
        return gnn_fail_row(err, s, row, "'%s' is not train, valid, test or empty", gnn_excerpt_text(*(const char **)values).text);
    gnn_tag *tag = (gnn_tag *)b->tags.data + id;
    if (!role) return GNN_OK;
    if (tag->split)
        return gnn_fail_row(err, s, row, "node %s is also in %s; splits must not overlap", gnn_build_user_id(s, row, id).text,
                            b->data->streams[tag->split]->name);
    if (tag->label == GNN_NO_LABEL) return gnn_fail_row(err, s, row, "node %s has no label", gnn_build_user_id(s, row, id).text);
    tag->split = (uint32_t)role;
    b->n_in_split[role - GNN_ROLE_TRAIN]++;
    return GNN_OK;
}

static gnn_status read_split(gnn_build *b, gnn_role role, gnn_error *err)
{
    gnn_stream *s = b->data->streams[role];
    gnn_status rc = GNN_OK;
    if (s->n_rows) rc = gnn_build_scan_nodes(b, s, "reading splits", join_split, &(split_reader){b, role}, NULL, err);
    if (!rc && role != GNN_ROLE_SPLITS && !b->n_in_split[role - GNN_ROLE_TRAIN]) gnn_note(b->job->observer, "%s holds no nodes", s->name);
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
        if (streams[role]) streams[role]->scratch = b->job->scratch;
    assert(!b->data->id_map || b->data->id_map->ids.data); /* The plan refuses a count that had to be estimated. */
    gnn_status rc = gnn_buffer_alloc(&b->tags, (size_t)b->data->n_nodes, sizeof(gnn_tag), err);
    if (!rc && streams[GNN_ROLE_LABELS]) rc = read_labels(b, streams[GNN_ROLE_LABELS], err);
    if (!rc && b->data->shares[0] > 0) draw_splits(b);
    for (gnn_role role = GNN_ROLE_TRAIN; !rc && role < GNN_ROLE_COUNT; role++)
        if (streams[role]) rc = read_split(b, role, err);
    return rc;
}
