/* The small facts about each node: its label and its split. They are read first, as they are quick to check. */
#include <assert.h>
#include <inttypes.h>

#include "base/random.h"
#include "ingest/build.h"

static gnn_status tag_class(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values, gnn_error *err)
{
    gnn_type_build *t = context;
    int64_t label = *(const int64_t *)values;
    if (label < GNN_NO_LABEL || label >= GNN_MAX_CLASSES)
        return gnn_fail_row(
            err, s, row,
            "%" PRId64 " is not a class: classes run from 0 to at most %d, and -1 is none; --label-kind classes takes "
            "such numbers as names, and regression as values",
            label, GNN_MAX_CLASSES - 1);
    ((gnn_tag *)t->tags.data)[id].label = (int32_t)label;
    t->n_classes = (int32_t)gnn_max(t->n_classes, label + 1);
    t->n_labelled += label != GNN_NO_LABEL;
    return GNN_OK;
}

/* A tag says only whether the node has any target. The values are read again with the features. */
static gnn_status tag_targets(void *context, const gnn_stream *s, int64_t row, int64_t id, void *values, gnn_error *err)
{
    gnn_type_build *t = context;
    float *targets = values;
    bool any = false;
    gnn_build_mark_missing(t, targets);
    for (int64_t i = 0; i < gnn_value_count(s); i++) {
        if (isnan(targets[i])) continue;
        if (t->data->label_kind == GNN_LABELS_MULTILABEL && targets[i] != 0 && targets[i] != 1)
            return gnn_fail_row(err, s, row, "%g is not 0 or 1, as multi-label values are", (double)targets[i]);
        any = true;
    }
    ((gnn_tag *)t->tags.data)[id].label = any ? 0 : GNN_NO_LABEL;
    t->n_labelled += any;
    return GNN_OK;
}

void gnn_build_mark_missing(const gnn_type_build *t, float *targets)
{
    for (int64_t i = 0; i < gnn_value_count(t->data->streams[GNN_ROLE_LABELS]); i++)
        if (isnan(targets[i]) || (targets[i] == -1 && t->data->label_kind == GNN_LABELS_MULTILABEL)) targets[i] = NAN;
}

static gnn_status read_labels(gnn_type_build *t, gnn_stream *s, gnn_error *err)
{
    gnn_tag *tags = t->tags.data;
    int64_t n_nodes = t->data->n_nodes, n_rows = 0;
    gnn_status rc =
        gnn_build_scan_nodes(t, s, "reading labels", t->data->label_kind ? tag_targets : tag_class, t, &n_rows, err);
    if (rc) return rc;
    if (!t->n_labelled) return gnn_fail(err, GNN_EINPUT, "%s: no node has a label", s->name);
    gnn_build_note_absent(t, s, n_rows, "have no label");
    if (t->data->label_kind || t->data->label_names.spill) return GNN_OK;
    for (int64_t id = 0; id < n_nodes; id++)
        if (tags[id].label != GNN_NO_LABEL && tags[id].label != t->n_classes - 1) return GNN_OK;
    gnn_note(t->job->observer, "%s: every labelled node has class %d; -1 means no label, so number two classes 0 and 1",
             s->name, t->n_classes - 1);
    return GNN_OK;
}

typedef struct split_reader {
    gnn_type_build *type;
    gnn_role role;
    gnn_follower labels; /* with a stream if the split has labels of its own */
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
    gnn_type_build *t = ((split_reader *)context)->type;
    int role = (int)((split_reader *)context)->role;
    if (role == GNN_ROLE_SPLITS) role = gnn_split_named(*(const char **)values);
    else if (!s->keyed && !*(const int64_t *)values) role = 0;
    if (role < 0)
        return gnn_fail_row(err, s, row, "'%s' is not train, valid, test or empty",
                            gnn_excerpt_text(*(const char **)values).text);
    gnn_tag *tag = (gnn_tag *)t->tags.data + id;
    if (!role) return GNN_OK;
    if (tag->split)
        return gnn_fail_row(err, s, row, "node %s is also in %s; splits must not overlap",
                            gnn_build_user_id(t, s, row, id).text, t->data->streams[tag->split]->name);
    gnn_follower *labels = &((split_reader *)context)->labels;
    gnn_status rc = labels->stream ? gnn_follower_next(labels, s, err) : GNN_OK;
    if (!rc && labels->stream) rc = tag_class(t, labels->stream, labels->row, id, labels->cells, err);
    if (rc) return rc;
    if (tag->label == GNN_NO_LABEL)
        return gnn_fail_row(err, s, row, "node %s has no label", gnn_build_user_id(t, s, row, id).text);
    tag->split = (uint32_t)role;
    t->n_in_split[role - GNN_ROLE_TRAIN]++;
    return GNN_OK;
}

static gnn_status read_split(gnn_type_build *t, gnn_role role, gnn_error *err)
{
    gnn_stream *s = t->data->streams[role];
    gnn_status rc = GNN_OK;
    split_reader reader = {
        t, role, {.stream = role == GNN_ROLE_SPLITS ? NULL : t->data->seed_labels[role - GNN_ROLE_TRAIN]}};
    if (s->n_rows) rc = gnn_build_scan_nodes(t, s, "reading splits", join_split, &reader, NULL, err);
    rc = gnn_follower_close(&reader.labels, s, rc, err);
    if (!rc && role != GNN_ROLE_SPLITS && !t->n_in_split[role - GNN_ROLE_TRAIN])
        gnn_note(t->job->observer, "%s holds no nodes", s->name);
    return rc;
}

/* Each labelled node in turn takes one of the places that are left, which gives exact sizes without a shuffle. */
static gnn_status draw_splits(gnn_type_build *t, gnn_error *err)
{
    gnn_tag *tags = t->tags.data;
    int64_t n_left = 0, n_placed = 0, places[GNN_N_SPLITS];
    for (int64_t id = 0; id < t->data->n_nodes; id++) n_left += tags[id].label != GNN_NO_LABEL;
    double share = 0;
    for (int i = 0; i < GNN_N_SPLITS; i++) {
        share += t->data->shares[i];
        places[i] = share > 0 ? gnn_min(llround(share * (double)n_left), n_left) - n_placed : t->data->sizes[i];
        if (places[i] < 0 || places[i] > n_left - n_placed)
            return gnn_fail(err, GNN_EINPUT, "the splits of type '%s' need more than its %" PRId64 " labelled nodes",
                            t->data->name, n_left);
        t->n_in_split[i] = places[i];
        n_placed += places[i];
    }
    gnn_key key = gnn_key_for((uint64_t)t->owner.build->options->seed, GNN_FOR_SPLIT);
    for (int64_t id = 0; id < t->data->n_nodes; id++) {
        if (tags[id].label == GNN_NO_LABEL) continue;
        int64_t place =
            t->data->in_id_order ? 0 : (int64_t)gnn_below(gnn_key_fold(key, (uint64_t)id), (uint64_t)n_left--);
        int i = 0;
        while (i < GNN_N_SPLITS && place >= places[i]) place -= places[i++];
        if (i == GNN_N_SPLITS) continue;
        places[i]--;
        tags[id].split = GNN_ROLE_TRAIN + i;
    }
    return GNN_OK;
}

gnn_status gnn_build_read_nodes(gnn_type_build *t, gnn_error *err)
{
    gnn_stream *const *streams = t->data->streams;
    for (int role = 0; role < GNN_ROLE_COUNT; role++)
        if (streams[role]) streams[role]->scratch = t->job->scratch;
    assert(!t->data->id_map || t->data->id_map->ids.data); /* The plan refuses a count that had to be estimated. */
    gnn_status rc = gnn_buffer_alloc(&t->tags, (size_t)t->data->n_nodes, sizeof(gnn_tag), err);
    gnn_stream *const *of_seeds = t->data->seed_labels;
    if (!rc && (streams[GNN_ROLE_LABELS] || of_seeds[0] || of_seeds[1] || of_seeds[2]))
        for (int64_t id = 0; id < t->data->n_nodes; id++) ((gnn_tag *)t->tags.data)[id].label = GNN_NO_LABEL;
    if (!rc && streams[GNN_ROLE_LABELS]) rc = read_labels(t, streams[GNN_ROLE_LABELS], err);
    if (!rc && (t->data->shares[0] > 0 || t->data->sizes[0] > 0)) rc = draw_splits(t, err);
    for (gnn_role role = GNN_ROLE_TRAIN; !rc && role < GNN_ROLE_COUNT; role++)
        if (streams[role]) rc = read_split(t, role, err);
    return rc;
}
