/* Opens a source's parts as the flags say. */
#include "ingest/source.h"

#include <stdio.h>
#include <string.h>

gnn_stream_options gnn_source_stream_options(const gnn_source *s, bool pairs)
{
    static const char separators[] = GNN_SEPARATOR_CHOICES;
    return (gnn_stream_options){pairs, s->job.n_threads, s->job.observer, separators[s->options->separator], s->options->comments, .scratch = s->scratch};
}

gnn_status gnn_source_begin(gnn_source *s, gnn_error *err)
{
    gnn_status rc = gnn_job_open(&s->job, s->store, s->build.force, err);
    for (gnn_part *p = s->parts; p < s->parts + GNN_ROLE_COUNT; p++)
        if (p->stream) p->stream->scratch = s->job.scratch;
    return rc;
}

/* `list` is roles' names, or "all". */
static gnn_status set_headers(gnn_source *s, const char *flag, const char *list, gnn_header header, gnn_error *err)
{
    for (const char *end; list; list = *end ? end + 1 : NULL) {
        char word[16];
        end = strchrnul(list, ',');
        snprintf(word, sizeof word, "%.*s", (int)(end - list), list);
        bool known = false;
        for (gnn_part *p = s->parts; p < s->parts + GNN_ROLE_COUNT; p++) {
            if (strcmp(word, "all") != 0 && strcmp(word, gnn_role_name(p->role)) != 0) continue;
            if (p->header && p->header != header)
                return gnn_fail(err, GNN_EUSAGE, "--header and --no-header both name %s", gnn_role_name(p->role));
            p->header = header;
            known = true;
        }
        if (!known)
            return gnn_fail(err, GNN_EUSAGE, "%s: '%s' is not one of edges, features, labels, train, valid, test, split-file and all", flag, word);
    }
    return GNN_OK;
}

static gnn_column_list list_for(const gnn_ingest_options *o, gnn_role role)
{
    if (role == GNN_ROLE_EDGES) return (gnn_column_list){"--columns", o->edge_columns};
    if (role == GNN_ROLE_FEATURES) return (gnn_column_list){"--feature-columns", o->feature_columns};
    if (role == GNN_ROLE_LABELS) return (gnn_column_list){"--label-columns", o->label_columns};
    return (gnn_column_list){"--split-columns", o->split_columns};
}

/* The columns listed for the features or the labels may include the values of a later role, which then shares the file. */
static gnn_status share_file(gnn_source *s, gnn_part *p, const char **path, gnn_error *err)
{
    const gnn_use use = gnn_role_values(p->role);
    for (const gnn_part *owner = &s->parts[GNN_ROLE_FEATURES]; use && owner < p; owner++) {
        if (!owner->stream || !gnn_columns_mention(owner->list.text, use)) continue;
        const char *given = s->options->files[p->role];
        if (given && strcmp(given, owner->stream->name) != 0)
            return gnn_fail(err, GNN_EUSAGE, "%s picks a %s, but there is also %s", owner->list.flag, gnn_use_name(use), given);
        *path = owner->stream->name;
        if (!p->list.text) p->list = owner->list;
        if (!p->header) p->header = owner->header;
        break;
    }
    return GNN_OK;
}

static gnn_status open_part(gnn_source *s, gnn_part *p, gnn_error *err)
{
    const char *given = s->options->files[p->role], *own = p->role ? s->files.types[0]->of[p->role].path.text : s->files.relations[0]->edges.path.text;
    const char *path = given ? given : *own ? own : NULL;
    gnn_status rc = share_file(s, p, &path, err);
    gnn_stream_options options = gnn_source_stream_options(s, p->role == GNN_ROLE_EDGES);
    if (!rc && p->role == GNN_ROLE_LABELS && s->options->communities) {
        if (given || p->list.text || s->options->label_kind)
            return gnn_fail(err, GNN_EUSAGE, "--communities excludes --labels, a column of labels and --label-kind");
        path = s->options->communities;
        p->list.text = "id,label";
        options.communities = true;
        options.top_communities = s->options->top_communities;
    }
    if (rc || !path) return rc;
    rc = gnn_part_open(p, path, &options, err);
    p->key_in_doubt &= given != NULL; /* A layout's own tables are by row. */
    return rc;
}

static gnn_status check_flags(const gnn_source *s, gnn_error *err)
{
    const gnn_ingest_options *o = s->options;
    const gnn_part *p = s->parts;
    const gnn_stream *features = p[GNN_ROLE_FEATURES].stream, *labels = p[GNN_ROLE_LABELS].stream;
    bool lists = p[GNN_ROLE_TRAIN].stream || p[GNN_ROLE_VALID].stream || p[GNN_ROLE_TEST].stream;
    const gnn_stream *doubled = o->random_classes && labels ? labels : o->random_dim ? features : NULL;
    if (doubled)
        return gnn_fail(err, GNN_EUSAGE, "--random-%s is for a graph that has none, but there is %s",
                        doubled == labels ? "labels" : "features", doubled->name);
    if (o->top_communities && !o->communities) return gnn_fail(err, GNN_EUSAGE, "--top-communities needs --communities");
    if (o->feature_columns && !features) return gnn_fail(err, GNN_EUSAGE, "--feature-columns needs --features");
    if ((o->label_columns || o->label_kind) && !labels)
        return gnn_fail(err, GNN_EUSAGE, "--label-columns and --label-kind need --labels");
    if (!features && gnn_columns_mention(o->label_columns, GNN_USE_FEATURE))
        return gnn_fail(err, GNN_EUSAGE, "--label-columns picks features; give that file as --features, with --feature-columns");
    if (o->split_columns && !lists && !p[GNN_ROLE_SPLITS].stream)
        return gnn_fail(err, GNN_EUSAGE, "--split-columns needs --split-file or --train");
    if (p[GNN_ROLE_SPLITS].stream && (lists || o->split))
        return gnn_fail(err, GNN_EUSAGE, "a column of splits excludes --split, --train, --valid and --test");
    return GNN_OK;
}

gnn_status gnn_source_open_parts(gnn_source *s, gnn_error *err)
{
    for (gnn_role role = 0; role < GNN_ROLE_COUNT; role++) s->parts[role] = (gnn_part){role, .list = list_for(s->options, role)};
    gnn_status rc = set_headers(s, "--header", s->options->header, GNN_HEADER_YES, err);
    if (!rc) rc = set_headers(s, "--no-header", s->options->no_header, GNN_HEADER_NO, err);
    for (gnn_part *p = s->parts; p < s->parts + GNN_ROLE_COUNT && !rc; p++) rc = open_part(s, p, err);
    return rc ? rc : check_flags(s, err);
}
