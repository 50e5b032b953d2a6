#include "train/predict/saved.h"

#include <stdio.h>
#include <unistd.h>

#include "train/link_objective.h"
#include "train/node_report.h"
#include "train/recall.h"
#include "train/temporal/frozen.h"

static bool holds(const char *folder, const char *name)
{
    return access(gnn_run_file(folder, name).text, F_OK) == 0;
}

static bool has_each(const gnn_saved *s, const json_t *list, bool of_texts)
{
    bool fits = json_array_size(list) == (size_t)s->n_outputs;
    for (size_t i = 0; i < json_array_size(list); i++)
        fits &= of_texts ? json_is_string(json_array_get(list, i)) : json_is_number(json_array_get(list, i));
    return fits;
}

static bool read_links(gnn_saved *s)
{
    const char *scorer;
    int symmetric;
    if (json_unpack(s->file.about, "{s{ss sb ss ss}}", "task", "scorer", &scorer, "symmetric", &symmetric, "src",
                    &s->end_types[0], "dst", &s->end_types[1]))
        return false;
    s->scorer = (gnn_link_scorer){.width = s->n_outputs, .is_mlp = !strcmp(scorer, "mlp"), .is_symmetric = symmetric};
    s->scores_pairs = true;
    s->kind = GNN_LABELS_MULTILABEL;
    return true;
}

static gnn_status read_task(gnn_saved *s, gnn_error *err)
{
    const char *kind;
    json_t *names = NULL, *shift = NULL, *scale = NULL;
    bool sound = !json_unpack(s->file.about, "{si s{ss si s?o s?o s?o}}", "features", &s->n_features, "task", "kind",
                              &kind, "outputs", &s->n_outputs, "names", &names, "shift", &shift, "scale", &scale);
    s->names = json_is_null(names) ? NULL : names;
    s->schema = json_object_get(s->file.about, "schema");
    s->shift = shift, s->scale = scale;
    sound = sound && s->n_outputs > 0 && (!s->names || has_each(s, names, true));
    s->is_temporal = json_object_get(s->file.about, GNN_ENCODER_KEY);
    s->labels_destinations = json_is_true(json_object_get(s->file.about, GNN_DESTINATIONS_KEY));
    if (sound && !strcmp(kind, GNN_EVENTS_TASK) && s->n_outputs == 1) {
        s->is_temporal = s->scores_pairs = true;
        s->kind = GNN_LABELS_MULTILABEL;
        return GNN_OK;
    }
    if (sound && !strcmp(kind, GNN_CLICKS_TASK) && s->n_outputs == 1) {
        s->scores_clicks = true;
        s->kind = GNN_LABELS_MULTILABEL;
        return GNN_OK;
    }
    if (sound && !strcmp(kind, GNN_LINKS_TASK) && read_links(s)) return GNN_OK;
    for (s->kind = GNN_LABELS_CLASSES; sound && s->kind <= GNN_LABELS_REGRESSION; s->kind++)
        if (!strcmp(kind, gnn_label_kind_name(s->kind)) &&
            (s->kind != GNN_LABELS_REGRESSION || (has_each(s, shift, false) && has_each(s, scale, false))))
            return GNN_OK;
    return gnn_fail(err, GNN_ECORRUPT, "%s: the file does not say what its model's outputs mean", s->file.path);
}

gnn_status gnn_saved_open(gnn_saved *s, const char *run_folder, bool last, gnn_error *err)
{
    *s = (gnn_saved){0};
    const char *name = last ? GNN_CHECKPOINT_FILE : GNN_WEIGHTS_FILE;
    /* A run that was killed between two renames has only the previous checkpoint. */
    if (last && !holds(run_folder, name) && holds(run_folder, GNN_PREVIOUS_FILE)) name = GNN_PREVIOUS_FILE;
    gnn_status rc = gnn_run_read(run_folder, name, &s->file, err);
    return rc ? rc : read_task(s, err);
}

void gnn_saved_close(gnn_saved *s)
{
    gnn_weights_close(&s->file);
}

gnn_status gnn_saved_store(const gnn_saved *s, const char **path, gnn_error *err)
{
    *path = json_string_value(json_object_get(s->file.about, "store"));
    if (!*path) return gnn_fail(err, GNN_EINPUT, "%s: the run's store is not recorded; give --store", s->file.path);
    gnn_error cause;
    gnn_status rc = gnn_recall_check_store(&s->file, *path, &cause);
    if (!rc) return GNN_OK;
    return gnn_fail(err, rc, "%s; --store can name any store with the same %sfeatures", cause.message,
                    gnn_saved_tables(s) ? "nodes and " : "");
}

typedef struct phrase {
    char text[3 * GNN_NAME_BYTES + 32];
} phrase;

static phrase describe_entry(const json_t *entry)
{
    phrase p = {"missing"};
    const char *name, *src, *dst;
    int width;
    if (!json_unpack((json_t *)entry, "{ss si}", "name", &name, "features", &width))
        snprintf(p.text, sizeof p.text, "'%.127s' with %d features", name, width);
    else if (!json_unpack((json_t *)entry, "{ss ss ss}", "src", &src, "name", &name, "dst", &dst))
        snprintf(p.text, sizeof p.text, "(%.127s, %.127s, %.127s)", src, name, dst);
    return p;
}

gnn_status gnn_saved_check_schema(const gnn_saved *s, const char *store_path, gnn_error *err)
{
    static const char *const lists[][2] = {{"types", "node type"}, {"relations", "relation"}};
    if (!s->schema) return GNN_OK;
    gnn_store *store;
    gnn_status rc = gnn_store_open(store_path, &store, err);
    if (rc) return rc;
    json_t *schema = gnn_node_schema_json(store);
    if (!schema) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (size_t k = 0; k < GNN_COUNT_OF(lists); k++) {
        const json_t *now = json_object_get(schema, lists[k][0]), *then = json_object_get(s->schema, lists[k][0]);
        for (size_t i = 0; (i < json_array_size(now) || i < json_array_size(then)) && !rc; i++)
            if (!json_equal(json_array_get(now, i), json_array_get(then, i)))
                rc = gnn_fail(err, GNN_EINPUT, "%s: its %s %zu is %s, but in the store of %s it was %s", store_path,
                              lists[k][1], i + 1, describe_entry(json_array_get(now, i)).text, s->file.path,
                              describe_entry(json_array_get(then, i)).text);
    }
    json_decref(schema);
    gnn_store_close(store);
    return rc;
}

/* A run that is still training removes the rows of the checkpoints that it has left behind. */
static bool has_moved_on(const gnn_saved *s)
{
    gnn_weights_file now;
    gnn_error ignored;
    bool differs = !gnn_weights_open(&now, s->file.path, true, &ignored) &&
                   !json_equal(json_object_get(now.about, GNN_TABLES_NAME), gnn_saved_tables(s));
    gnn_weights_close(&now);
    return differs;
}

gnn_status gnn_saved_load_tables(const gnn_saved *s, gnn_tables *tables, gnn_error *err)
{
    gnn_error cause;
    gnn_status rc = gnn_tables_restore(tables, gnn_saved_tables(s), NULL, &cause);
    if (rc && has_moved_on(s))
        return gnn_fail(err, rc, "%s: training replaced it and its embeddings while they were being read; try again",
                        s->file.path);
    return rc ? gnn_fail(err, rc, "%s; %s needs the embeddings that it learned", cause.message, s->file.path) : GNN_OK;
}

gnn_status gnn_saved_load(const gnn_saved *s, gnn_trainer *t, gnn_error *err)
{
    const gnn_params *params = &t->ranks[0].params;
    gnn_buffer weights = {0};
    gnn_status rc = gnn_buffer_alloc(&weights, (size_t)params->n_floats, sizeof(float), err);
    if (!rc) rc = gnn_weights_read(&s->file, params, (gnn_weight_set){gnn_frozen_prefix(&s->file), weights.data}, err);
    if (!rc) rc = gnn_trainer_set_weights(t, weights.data, err);
    if (!rc) rc = gnn_saved_load_tables(s, &t->tables, err);
    gnn_buffer_free(&weights);
    return rc;
}
