/* Opens a source's parts as the flags say. */
#include "ingest/source.h"

#include <stdio.h>
#include <string.h>

gnn_stream_options gnn_source_stream_options(const gnn_source *s, bool pairs)
{
    static const char separators[] = GNN_SEPARATOR_CHOICES;
    return (gnn_stream_options){pairs,
                                s->job.n_threads,
                                s->job.observer,
                                separators[s->options->separator],
                                s->options->comments,
                                .scratch = s->scratch};
}

gnn_status gnn_source_begin(gnn_source *s, gnn_error *err)
{
    gnn_status rc = gnn_job_open(&s->job, s->store, s->build.force, err);
    for (int i = 0; i < gnn_source_n_parts(s); i++)
        if (gnn_source_part(s, i)->stream) gnn_source_part(s, i)->stream->scratch = s->job.scratch;
    return rc;
}

size_t gnn_source_spare_bytes(const gnn_source *s)
{
    size_t budget = gnn_size_bytes(s->build.memory, 0), taken = 0;
    for (int i = 0; i < s->data.n_types; i++)
        taken += s->types[i].ids.map.ids.capacity + s->types[i].ids.map.starts.capacity;
    return budget > taken ? budget - taken : 0;
}

/* What a message names in place of a flag that would not reach the file. */
#define IN_SCHEMA "a schema's columns:"

/* The flag's list comes before the layout's. */
static gnn_part describe(gnn_role role, const gnn_file *file, const char *flag, const char *list)
{
    if (!list && *file->columns) list = file->columns;
    return (gnn_part){role, {flag, list}, .file = file};
}

static void describe_type(gnn_source *s, int index)
{
    static const gnn_ingest_options no_flags;
    const gnn_ingest_options *o = index == s->main_type ? s->options : &no_flags;
    const gnn_type_files *f = s->files.types[index];
    gnn_type_source *t = &s->types[index];
    *t = (gnn_type_source){s, s->options, &s->job, f, .data = &s->data.types[index]};
    *t->data = (gnn_node_set){f->name, .first_id = f->first_id, .in_id_order = f->in_id_order || f->sizes[0]};
    memcpy(t->data->shares, f->shares, sizeof f->shares);
    memcpy(t->data->sizes, f->sizes, sizeof f->sizes);
    t->parts[GNN_ROLE_FEATURES] =
        describe(GNN_ROLE_FEATURES, &f->of[GNN_ROLE_FEATURES], "--feature-columns", o->feature_columns);
    t->parts[GNN_ROLE_LABELS] = describe(GNN_ROLE_LABELS, &f->of[GNN_ROLE_LABELS], "--label-columns", o->label_columns);
    for (gnn_role role = GNN_ROLE_TRAIN; role < GNN_ROLE_COUNT; role++)
        t->parts[role] = describe(role, &f->of[role], "--split-columns", o->split_columns);
    for (gnn_role role = GNN_ROLE_FEATURES; o == &no_flags && role < GNN_ROLE_COUNT; role++)
        t->parts[role].list.flag = IN_SCHEMA;
    for (int i = 0; i < GNN_N_SPLITS; i++)
        t->parts[GNN_ROLE_COUNT + i] = describe(GNN_ROLE_SEED_LABELS, &f->seed_labels[i], "columns", NULL);
    t->parts[GNN_PART_TIMED_LABELS] = describe(GNN_ROLE_TIMED_LABELS, &f->timed_labels, "--timed-labels", NULL);
}

static void describe_relation(gnn_source *s, int index)
{
    const gnn_relation_files *f = s->files.relations[index];
    gnn_relation_source *r = &s->relations[index];
    gnn_part *values = r->parts + GNN_PART_VALUES;
    *r = (gnn_relation_source){s, f, .data = &s->data.relations[index]};
    *r->data = (gnn_edge_set){f->name, f->src_type, f->dst_type, .undirected = f->undirected};
    r->parts[GNN_PART_EDGES] = describe(GNN_ROLE_EDGES, &f->edges, s->files.n_relations > 1 ? IN_SCHEMA : "--columns",
                                        s->options->edge_columns);
    values[GNN_EDGE_FEATURES] = describe(GNN_ROLE_EDGE_FEATURES, &f->features, "columns", NULL);
    values[GNN_EDGE_WEIGHT] = describe(GNN_ROLE_WEIGHTS, &f->weights, "columns", NULL);
    values[GNN_EDGE_TIME] = describe(GNN_ROLE_TIMES, &f->times, "columns", NULL);
    for (int split = 0; split < GNN_N_HELD_SPLITS; split++) {
        const gnn_held_out_files *h = split ? &f->test : &f->valid;
        gnn_part *held = gnn_held_out_parts(r, split);
        held[GNN_HELD_EDGES] =
            describe(*h->dsts.path.text ? GNN_ROLE_ENDS : GNN_ROLE_EDGES, &h->edges, "columns", NULL);
        held[GNN_HELD_DSTS] = describe(GNN_ROLE_ENDS, &h->dsts, "columns", NULL);
        held[GNN_HELD_NEGATIVES] = describe(GNN_ROLE_EDGES, &h->negatives, "columns", NULL);
        held[GNN_HELD_NEGATIVE_DSTS] = describe(GNN_ROLE_ENDS, &h->negative_dsts, "columns", NULL);
    }
}

static gnn_status describe_parts(gnn_source *s, gnn_error *err)
{
    const size_t n_types = (size_t)s->files.n_types, n_relations = (size_t)s->files.n_relations;
    s->types = gnn_calloc(n_types, sizeof *s->types);
    s->relations = gnn_calloc(n_relations, sizeof *s->relations);
    s->data.types = gnn_calloc(n_types, sizeof *s->data.types);
    s->data.relations = gnn_calloc(n_relations, sizeof *s->data.relations);
    if (!s->types || !s->relations || !s->data.types || !s->data.relations)
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    while (s->data.n_types < s->files.n_types) describe_type(s, s->data.n_types++);
    while (s->data.n_relations < s->files.n_relations) describe_relation(s, s->data.n_relations++);
    return GNN_OK;
}

/* `list` is roles' names, or "all". */
static gnn_status set_headers(gnn_source *s, const char *flag, const char *list, gnn_header header, gnn_error *err)
{
    for (const char *end; list; list = *end ? end + 1 : NULL) {
        char word[16];
        end = strchrnul(list, ',');
        snprintf(word, sizeof word, "%.*s", (int)(end - list), list);
        bool known = false;
        for (int i = 0; i < gnn_source_n_parts(s); i++) {
            gnn_part *p = gnn_source_part(s, i);
            if (!p->file || (strcmp(word, "all") != 0 && strcmp(word, gnn_role_name(p->role)) != 0)) continue;
            if (p->header && p->header != header)
                return gnn_fail(err, GNN_EUSAGE, "--header and --no-header both name %s", gnn_role_name(p->role));
            p->header = header;
            known = true;
        }
        if (!known)
            return gnn_fail(err, GNN_EUSAGE,
                            "%s: '%s' is not one of edges, features, labels, train, valid, test, split-file, "
                            "timed-labels, edge-features and all",
                            flag, word);
    }
    return GNN_OK;
}

static gnn_status open_part(gnn_source *s, gnn_part *p, gnn_error *err)
{
    if (!p->file || !*p->file->path.text) return GNN_OK;
    if (!p->header) p->header = p->file->header;
    gnn_stream_options options = gnn_source_stream_options(s, p->role == GNN_ROLE_EDGES);
    gnn_status rc = gnn_part_open(p, p->file->path.text, &options, err);
    p->key_in_doubt &= p->file->may_be_keyed;
    return rc;
}

/* The columns listed for the features or the labels may include the values of a later role, which then shares the file.
 */
static gnn_status share_file(gnn_type_source *t, gnn_part *p, gnn_error *err)
{
    const gnn_use use = p->role < GNN_ROLE_COUNT ? gnn_role_values(p->role) : GNN_USE_NONE;
    for (const gnn_part *owner = &t->parts[GNN_ROLE_FEATURES]; use && owner < p; owner++) {
        if (!owner->stream || !gnn_columns_mention(owner->list.text, use)) continue;
        const char *given = t->options->files[p->role];
        if (given && strcmp(given, owner->stream->name) != 0)
            return gnn_fail(err, GNN_EUSAGE, "%s picks a %s, but there is also %s", owner->list.flag, gnn_use_name(use),
                            given);
        p->file = owner->file;
        if (!p->list.text) p->list = owner->list;
        if (!p->header) p->header = owner->header;
        break;
    }
    return GNN_OK;
}

static gnn_status open_communities(gnn_source *s, gnn_part *p, gnn_error *err)
{
    const gnn_ingest_options *o = s->options;
    if (o->files[GNN_ROLE_LABELS] || p->list.text || o->label_kind)
        return gnn_fail(err, GNN_EUSAGE, "--communities excludes --labels, a column of labels and --label-kind");
    gnn_stream_options options = gnn_source_stream_options(s, false);
    options.communities = true;
    options.top_communities = o->top_communities;
    p->list.text = "id,label";
    p->file = NULL;
    return gnn_part_open(p, o->communities, &options, err);
}

static gnn_status open_type(gnn_type_source *t, gnn_error *err)
{
    gnn_source *s = t->source;
    gnn_status rc = GNN_OK;
    for (gnn_part *p = t->parts + GNN_ROLE_FEATURES; p < t->parts + GNN_N_TYPE_PARTS && !rc; p++) {
        const bool communities = p->role == GNN_ROLE_LABELS && s->options->communities && t == &s->types[s->main_type];
        rc = share_file(t, p, err);
        if (!rc) rc = (communities ? open_communities : open_part)(s, p, err);
    }
    return rc;
}

static gnn_status check_flags(const gnn_source *s, gnn_error *err)
{
    const gnn_ingest_options *o = s->options;
    const gnn_part *p = s->types[s->main_type].parts;
    const gnn_stream *features = p[GNN_ROLE_FEATURES].stream, *labels = p[GNN_ROLE_LABELS].stream;
    bool lists = p[GNN_ROLE_TRAIN].stream || p[GNN_ROLE_VALID].stream || p[GNN_ROLE_TEST].stream;
    bool needs_no_features = o->random_dim;
    for (int t = 0; t < s->data.n_types; t++) needs_no_features &= s->types[t].parts[GNN_ROLE_FEATURES].stream != NULL;
    const gnn_stream *doubled = o->random_classes && labels ? labels : needs_no_features ? features : NULL;
    if (doubled)
        return gnn_fail(err, GNN_EUSAGE, "--random-%s is for a graph that has none, but there is %s",
                        doubled == labels ? "labels" : "features", doubled->name);
    if (o->top_communities && !o->communities)
        return gnn_fail(err, GNN_EUSAGE, "--top-communities needs --communities");
    if (o->feature_columns && !features) return gnn_fail(err, GNN_EUSAGE, "--feature-columns needs --features");
    if ((o->label_columns || o->label_kind) && !labels)
        return gnn_fail(err, GNN_EUSAGE, "--label-columns and --label-kind need --labels");
    if (!features && gnn_columns_mention(o->label_columns, GNN_USE_FEATURE))
        return gnn_fail(err, GNN_EUSAGE,
                        "--label-columns picks features; give that file as --features, with --feature-columns");
    if (o->split_columns && !lists && !p[GNN_ROLE_SPLITS].stream)
        return gnn_fail(err, GNN_EUSAGE, "--split-columns needs --split-file or --train");
    if (p[GNN_ROLE_SPLITS].stream && (lists || o->split))
        return gnn_fail(err, GNN_EUSAGE, "a column of splits excludes --split, --train, --valid and --test");
    return GNN_OK;
}

gnn_status gnn_source_open_parts(gnn_source *s, gnn_error *err)
{
    gnn_status rc = describe_parts(s, err);
    if (!rc) rc = set_headers(s, "--header", s->options->header, GNN_HEADER_YES, err);
    if (!rc) rc = set_headers(s, "--no-header", s->options->no_header, GNN_HEADER_NO, err);
    for (int i = 0; i < s->data.n_relations * GNN_N_RELATION_PARTS && !rc; i++)
        rc = open_part(s, gnn_source_part(s, i), err);
    for (int i = 0; i < s->data.n_types && !rc; i++) rc = open_type(&s->types[i], err);
    return rc ? rc : check_flags(s, err);
}
