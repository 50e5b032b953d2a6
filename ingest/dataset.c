/* From a source and the user's options to a data set: which layout, which files, which split, how many nodes. */
#include <string.h>

#include "ingest/clicks.h"
#include "ingest/dry_run.h"
#include "ingest/layout_list.h"
#include "ingest/padded.h"
#include "ingest/source.h"

#define FEATURE_ADVICE "--feature-columns chooses the columns"

/* Due once it is known which of the type's tables are keyed. */
static gnn_status list_mentions(gnn_type_source *t, gnn_error *err)
{
    const gnn_source *s = t->source;
    t->mentions =
        gnn_calloc((size_t)s->data.n_relations * GNN_N_RELATION_PARTS + GNN_N_TYPE_PARTS, sizeof *t->mentions);
    if (!t->mentions) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (gnn_relation_source *r = s->relations; r < s->relations + s->data.n_relations; r++)
        for (gnn_part *p = r->parts; p < r->parts + GNN_N_RELATION_PARTS; p++) {
            if (!p->stream || !gnn_part_has_ends(p)) continue;
            const bool src = gnn_end_type(r, p, GNN_USE_SRC) == t, dst = gnn_end_type(r, p, GNN_USE_DST) == t;
            if (src || dst)
                t->mentions[t->n_mentions++] = (gnn_mention){p, .only_end = src == dst ? GNN_USE_NONE
                                                                            : src      ? GNN_USE_SRC
                                                                                       : GNN_USE_DST};
        }
    for (gnn_part *p = t->parts; p < t->parts + GNN_N_TYPE_PARTS; p++)
        if (gnn_part_is_keyed(p)) t->mentions[t->n_mentions++] = (gnn_mention){.part = p};
    return GNN_OK;
}

/* Labels that are keyed wait for their ids to settle their first line; the others may give the number of nodes. */
static gnn_status look_through_parts(gnn_type_source *t, gnn_error *err)
{
    const gnn_part *labels = &t->parts[GNN_ROLE_LABELS];
    gnn_stream *features = t->parts[GNN_ROLE_FEATURES].stream;
    gnn_status rc = labels->stream ? gnn_source_survey_labels(t, err) : GNN_OK;
    const bool keyed = gnn_part_is_keyed(labels);
    if (features && !gnn_part_is_keyed(&t->parts[GNN_ROLE_FEATURES])) features->advice = FEATURE_ADVICE;
    if (!rc && labels->stream && !keyed) rc = gnn_source_name_labels(t, err);
    if (!rc) rc = list_mentions(t, err);
    if (!rc) rc = gnn_source_count_nodes(t, err);
    return rc || !keyed ? rc : gnn_source_name_labels(t, err);
}

/* Makes the part's stream yield what the builder reads. */
static gnn_status hand_over(gnn_type_source *t, gnn_part *p, gnn_error *err)
{
    const bool of_labels = p->role == GNN_ROLE_LABELS, of_seeds = p->role == GNN_ROLE_SEED_LABELS;
    const gnn_cell_type values = of_labels                      ? t->label_cells
                                 : of_seeds                     ? GNN_CELL_LABEL
                                 : p->role == GNN_ROLE_FEATURES ? GNN_CELL_FLOAT
                                                                : GNN_CELL_TEXT;
    if (p->role == GNN_ROLE_FEATURES) p->stream->advice = FEATURE_ADVICE;
    if (of_labels && values == GNN_CELL_LABEL) p->stream->advice = "--label-kind classes takes all labels as names";
    gnn_status rc = gnn_part_explain(p, t->job->observer, err);
    if (!rc) rc = gnn_part_select(p, gnn_id_cells(t), values, err);
    if (!rc) rc = gnn_source_rank_ids(t, p, err);
    if (!rc && of_labels && t->classes.n_cells) rc = gnn_ranked_open(&t->classes, &p->stream, err);
    if (!rc) rc = gnn_padded_open(gnn_part_padding(p), &p->stream, err);
    *(of_seeds ? &t->data->seed_labels[p - t->parts - GNN_ROLE_COUNT] : &t->data->streams[p->role]) = p->stream;
    return rc;
}

/* Every type without features gets random ones, but only the main type gets labels. */
static gnn_status add_random_streams(gnn_type_source *t, int index, gnn_error *err)
{
    const gnn_ingest_options *o = t->options;
    gnn_node_set *d = t->data;
    const gnn_key key = gnn_key_for((uint64_t)o->build.seed, GNN_FOR_SYNTHETIC);
    gnn_status rc = GNN_OK;
    if (o->random_dim && !d->streams[GNN_ROLE_FEATURES])
        rc = gnn_random_open(gnn_key_fold(key, GNN_ROLE_FEATURES + (uint64_t)index * GNN_ROLE_COUNT), d->n_nodes,
                             o->random_dim, 0, &d->streams[GNN_ROLE_FEATURES], err);
    if (!rc && o->random_classes && index == t->source->main_type)
        rc = gnn_random_open(gnn_key_fold(key, GNN_ROLE_LABELS), d->n_nodes, 1, o->random_classes,
                             &d->streams[GNN_ROLE_LABELS], err);
    return rc;
}

static void default_split(gnn_type_source *t)
{
    gnn_node_set *d = t->data;
    gnn_stream *const *splits = d->streams + GNN_ROLE_TRAIN;
    if (!d->streams[GNN_ROLE_LABELS] || d->shares[0] > 0 || d->sizes[0] || splits[0] || splits[1] || splits[2] ||
        d->streams[GNN_ROLE_SPLITS])
        return;
    memcpy(d->shares, (double[]){0.6, 0.2, 0.2}, sizeof d->shares);
    d->in_id_order = false;
    gnn_note(t->job->observer, "%s has no split, so the labelled nodes are split 0.6,0.2,0.2 at random; see --split",
             t->source->path);
}

static gnn_status hand_over_type(gnn_type_source *t, int index, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (gnn_part *p = t->parts; p < t->parts + GNN_PART_TIMED_LABELS && !rc; p++)
        if (p->stream) rc = hand_over(t, p, err);
    if (!rc && t->parts[GNN_PART_TIMED_LABELS].stream) rc = gnn_source_hand_over_timed_labels(t, err);
    if (!rc) rc = add_random_streams(t, index, err);
    if (!rc) default_split(t);
    return rc;
}

static gnn_status build(gnn_source *s, const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int i = 0; i < s->data.n_types && !rc; i++) rc = look_through_parts(&s->types[i], err);
    for (int i = 0; i < s->data.n_relations && !rc; i++) rc = gnn_source_hand_over_relation(&s->relations[i], err);
    for (int i = 0; i < s->data.n_types && !rc; i++) rc = hand_over_type(&s->types[i], i, err);
    return rc ? rc : gnn_dataset_build(&s->data, s->store, &s->build, observer, summary, err);
}

static gnn_status dry_run(gnn_source *s, json_t *summary, gnn_error *err)
{
    const int n = gnn_source_n_parts(s), n_of_relations = s->data.n_relations * GNN_N_RELATION_PARTS;
    gnn_dry_part *parts = gnn_calloc((size_t)n, sizeof *parts);
    if (!parts) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int i = 0; i < n; i++) {
        const bool of_relation = i < n_of_relations;
        parts[i] = (gnn_dry_part){gnn_source_part(s, i), of_relation,
                                  of_relation ? i / GNN_N_RELATION_PARTS : (i - n_of_relations) / GNN_N_TYPE_PARTS,
                                  of_relation && i % GNN_N_RELATION_PARTS >= GNN_PART_HELD_OUT};
    }
    gnn_status rc = gnn_dry_run(&s->files, parts, n, s->scratch, summary, err);
    gnn_free(parts);
    return rc;
}

static void close_type(gnn_type_source *t)
{
    for (int role = 0; role < GNN_ROLE_COUNT; role++)
        if (!t->parts[role].stream) gnn_stream_close(t->data->streams[role]); /* made up */
    gnn_id_map_free(&t->ids.map);
    gnn_spill_destroy(t->ids.texts.spill);
    gnn_spill_destroy(t->ids.ranks);
    gnn_spill_destroy(t->classes.ranks);
    gnn_spill_destroy(t->data->label_names.spill);
    gnn_free(t->mentions);
}

static void close_source(gnn_source *s)
{
    for (int i = 0; i < gnn_source_n_parts(s); i++) gnn_part_close(gnn_source_part(s, i));
    for (int i = 0; i < s->data.n_types; i++) close_type(&s->types[i]);
    gnn_scratch_free(s->scratch);
    gnn_job_close(&s->job);
    gnn_description_free(&s->files);
    gnn_free(s->types);
    gnn_free(s->relations);
    gnn_free(s->data.types);
    gnn_free(s->data.relations);
}

gnn_status gnn_ingest(const char *source_path, const char *path, const gnn_ingest_options *options,
                      const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    if (gnn_source_has_clicks(source_path, options))
        return gnn_ingest_clicks(source_path, path, options, observer, summary, err);
    gnn_source s = {
        .path = source_path, .store = path, .options = options, .job.observer = observer, .build = options->build};
    s.build.memory = (gnn_size){.set = true, .value = (double)gnn_budget_bytes(s.build.memory, observer)};
    if (!s.build.threads) s.build.threads = gnn_available_threads();
    s.job.n_threads = (int)s.build.threads;
    s.data.job = &s.job;
    s.scratch =
        &(gnn_scratch){&s.job, path, s.build.force, options->dry_run, .memory_bytes = (size_t)s.build.memory.value};
    s.files.options = options;
    s.files.observer = observer;
    gnn_status rc = gnn_layout_choose(source_path, options->format, &s.layout, err);
    if (!rc) rc = s.layout->find_graph(source_path, &s.files, err);
    if (!rc) rc = gnn_source_apply_flags(&s, err);
    if (!rc) rc = gnn_source_open_parts(&s, err);
    if (!rc) rc = options->dry_run ? dry_run(&s, summary, err) : build(&s, observer, summary, err);
    close_source(&s);
    return rc;
}
