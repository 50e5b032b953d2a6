/* From a source and the user's options to a data set: which layout, which files, which split, how many nodes. */
#include <stdlib.h>
#include <string.h>

#include "ingest/dry_run.h"
#include "ingest/layout_list.h"
#include "ingest/source.h"

#define FEATURE_ADVICE "--feature-columns chooses the columns"

static gnn_status parse_shares(const char *text, double shares[GNN_N_SPLITS], gnn_error *err)
{
    const char *p = text;
    bool valid = true;
    for (int i = 0; valid && i < GNN_N_SPLITS; i++) {
        char *end;
        shares[i] = strtod(p, &end);
        valid = end > p && shares[i] >= 0 && *end == (i + 1 < GNN_N_SPLITS ? ',' : '\0');
        p = end + 1;
    }
    if (valid && shares[0] > 0 && shares[0] + shares[1] + shares[2] <= 1 + 1e-9) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE,
                    "--split: expected three shares that add up to at most 1, like 0.6,0.2,0.2, not '%s'", text);
}

static gnn_status choose_split(gnn_source *s, gnn_error *err)
{
    const char *split = s->options->split, *const *given = s->options->files + GNN_ROLE_TRAIN;
    int n_given = !!given[0] + !!given[1] + !!given[2];
    if (split && strchr(split, ',')) {
        if (n_given) return gnn_fail(err, GNN_EUSAGE, "--split %s excludes --train, --valid and --test", split);
        return parse_shares(split, s->data.shares, err);
    }
    const gnn_ingest_options *o = s->options;
    bool has_column = o->files[GNN_ROLE_SPLITS] || gnn_columns_mention(o->feature_columns, GNN_USE_SPLIT) || gnn_columns_mention(o->label_columns, GNN_USE_SPLIT);
    return n_given == GNN_N_SPLITS || has_column ? GNN_OK : s->layout->find_splits(s->path, split, &s->files, err);
}

/* Labels that are keyed wait for their ids to settle their first line; the others may give the number of nodes. */
static gnn_status look_through_parts(gnn_source *s, gnn_error *err)
{
    const gnn_part *labels = &s->parts[GNN_ROLE_LABELS];
    gnn_stream *features = s->parts[GNN_ROLE_FEATURES].stream;
    gnn_status rc = labels->stream ? gnn_source_survey_labels(s, err) : GNN_OK;
    const bool keyed = gnn_part_is_keyed(labels);
    if (features && !gnn_part_is_keyed(&s->parts[GNN_ROLE_FEATURES])) features->advice = FEATURE_ADVICE;
    if (!rc && labels->stream && !keyed) rc = gnn_source_name_labels(s, err);
    if (!rc) rc = gnn_source_count_nodes(s, err);
    return rc || !keyed ? rc : gnn_source_name_labels(s, err);
}

/* Makes the part's stream yield what the builder reads. */
static gnn_status hand_over(gnn_source *s, gnn_part *p, gnn_error *err)
{
    const gnn_ranking *ids = &s->ids.rankings[p->role];
    const bool of_labels = p->role == GNN_ROLE_LABELS;
    const gnn_cell_type values = of_labels ? s->label_cells : p->role == GNN_ROLE_FEATURES ? GNN_CELL_FLOAT : GNN_CELL_TEXT;
    if (p->role == GNN_ROLE_FEATURES) p->stream->advice = FEATURE_ADVICE;
    if (values == GNN_CELL_LABEL) p->stream->advice = "--label-kind classes takes all labels as names";
    gnn_status rc = gnn_part_explain(p, s->job.observer, err);
    if (!rc) rc = gnn_part_select(p, ids->are_text ? GNN_CELL_TEXT : GNN_CELL_INTEGER, values, err);
    if (!rc && ids->n_cells) rc = gnn_ranked_open(ids, &p->stream, err);
    if (!rc && of_labels && s->classes.n_cells) rc = gnn_ranked_open(&s->classes, &p->stream, err);
    s->data.streams[p->role] = p->stream;
    return rc;
}

static gnn_status add_random_streams(gnn_source *s, gnn_error *err)
{
    const gnn_ingest_options *o = s->options;
    gnn_dataset *d = &s->data;
    gnn_key key = gnn_key_for((uint64_t)o->build.seed, GNN_FOR_SYNTHETIC);
    gnn_status rc = GNN_OK;
    if (o->random_dim)
        rc = gnn_random_open(gnn_key_fold(key, GNN_ROLE_FEATURES), d->n_nodes, o->random_dim, 0,
                             &d->streams[GNN_ROLE_FEATURES], err);
    if (!rc && o->random_classes)
        rc = gnn_random_open(gnn_key_fold(key, GNN_ROLE_LABELS), d->n_nodes, 1, o->random_classes,
                             &d->streams[GNN_ROLE_LABELS], err);
    return rc;
}

static void default_split(gnn_source *s)
{
    gnn_dataset *d = &s->data;
    gnn_stream *const *splits = d->streams + GNN_ROLE_TRAIN;
    if (!d->streams[GNN_ROLE_LABELS] || d->shares[0] > 0 || splits[0] || splits[1] || splits[2] || d->streams[GNN_ROLE_SPLITS]) return;
    memcpy(d->shares, (double[]){0.6, 0.2, 0.2}, sizeof d->shares);
    gnn_note(s->job.observer, "%s has no split, so the labelled nodes are split 0.6,0.2,0.2 at random; see --split",
             s->path);
}

static void close_source(gnn_source *s)
{
    for (int role = 0; role < GNN_ROLE_COUNT; role++) {
        if (!s->parts[role].stream) gnn_stream_close(s->data.streams[role]); /* made up */
        gnn_part_close(&s->parts[role]);
    }
    gnn_id_map_free(&s->ids.map);
    gnn_spill_destroy(s->ids.texts.spill);
    gnn_spill_destroy(s->ids.ranks);
    gnn_spill_destroy(s->classes.ranks);
    gnn_spill_destroy(s->data.label_names.spill);
    gnn_scratch_free(s->scratch);
    gnn_job_close(&s->job);
    gnn_description_free(&s->files);
}

static gnn_status dry_run(gnn_source *s, json_t *summary, gnn_error *err)
{
    gnn_dry_part parts[GNN_ROLE_COUNT];
    for (int i = 0; i < GNN_ROLE_COUNT; i++) parts[i] = (gnn_dry_part){&s->parts[i], .of_relation = i == GNN_ROLE_EDGES};
    gnn_status rc = gnn_dry_run(&s->files, parts, GNN_ROLE_COUNT, s->scratch, summary, err);
    close_source(s);
    return rc;
}

gnn_status gnn_ingest(const char *source_path, const char *path, const gnn_ingest_options *options,
                      const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    gnn_source s = {.path = source_path, .store = path, .options = options, .job.observer = observer, .build = options->build};
    s.build.memory = (gnn_size){.set = true, .value = (double)gnn_budget_bytes(s.build.memory, observer)};
    if (!s.build.threads) s.build.threads = gnn_available_threads();
    s.job.n_threads = (int)s.build.threads;
    s.data.job = &s.job;
    s.scratch = &(gnn_scratch){&s.job, path, s.build.force, options->dry_run, .memory_bytes = (size_t)s.build.memory.value};
    s.files.options = options;
    gnn_status rc = gnn_layout_choose(source_path, options->format, &s.layout, err);
    if (!rc) rc = s.layout->find_graph(source_path, observer, &s.files, err);
    if (!rc) rc = choose_split(&s, err);
    if (!rc) rc = gnn_source_open_parts(&s, err);
    if (!rc && options->dry_run) return dry_run(&s, summary, err);
    if (!rc) rc = look_through_parts(&s, err);
    for (gnn_part *p = s.parts; p < s.parts + GNN_ROLE_COUNT && !rc; p++)
        if (p->stream) rc = hand_over(&s, p, err);
    if (!rc) rc = add_random_streams(&s, err);
    if (!rc) default_split(&s);
    if (!rc) rc = gnn_dataset_build(&s.data, path, &s.build, observer, summary, err);
    close_source(&s);
    return rc;
}
