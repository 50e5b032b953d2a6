/* Puts what the user's flags say into a layout's description. Flags about nodes apply to the first type that has
 * labels, or else to the first of all; flags about edges need a single relation, but --holdout-relation says which
 * one the held-out edges are of. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ingest/layout_list.h"
#include "ingest/source.h"

double gnn_parse_shares(const char *text, double shares[GNN_N_SPLITS])
{
    const char *p = text;
    bool valid = true;
    for (int i = 0; valid && i < GNN_N_SPLITS; i++) {
        char *end;
        shares[i] = strtod(p, &end);
        valid = end > p && shares[i] >= 0 && *end == (i + 1 < GNN_N_SPLITS ? ',' : '\0');
        p = end + 1;
    }
    const double sum = shares[0] + shares[1] + shares[2];
    return valid && shares[0] > 0 && sum <= 1 + 1e-9 ? sum : 0;
}

static gnn_status choose_split(gnn_source *s, double shares[GNN_N_SPLITS], gnn_error *err)
{
    const gnn_ingest_options *o = s->options;
    const char *split = o->split, *const *given = o->files + GNN_ROLE_TRAIN;
    int n_given = !!given[0] + !!given[1] + !!given[2];
    if (split && strchr(split, ',')) {
        if (n_given) return gnn_fail(err, GNN_EUSAGE, "--split %s excludes --train, --valid and --test", split);
        if (gnn_parse_shares(split, shares) > 0) return GNN_OK;
        return gnn_fail(err, GNN_EUSAGE,
                        "--split: expected three shares that add up to at most 1, like 0.6,0.2,0.2, not '%s'", split);
    }
    bool has_column = o->files[GNN_ROLE_SPLITS] || gnn_columns_mention(o->feature_columns, GNN_USE_SPLIT) ||
                      gnn_columns_mention(o->label_columns, GNN_USE_SPLIT);
    return n_given == GNN_N_SPLITS || has_column ? GNN_OK : s->layout->find_splits(s->path, split, &s->files, err);
}

static gnn_status replace(gnn_file *file, const char *path, gnn_error *err)
{
    if (!path) return GNN_OK;
    *file = (gnn_file){.may_be_keyed = true};
    const size_t bytes = (size_t)snprintf(file->path.text, sizeof file->path.text, "%s", path);
    return bytes && bytes < sizeof file->path.text
               ? GNN_OK
               : gnn_fail(err, GNN_EINPUT, "'%s': cannot open: the name is empty or too long",
                          gnn_excerpt_text(path).text);
}

static gnn_status make_bipartite(gnn_source *s, gnn_error *err)
{
    gnn_description *d = &s->files;
    gnn_type_files *src = d->types[0], *dst;
    if (d->n_types == 2 && d->n_relations == 1) return GNN_OK;
    if (d->n_types > 1 || d->n_relations > 1 || src->count.known || *src->count.from.text)
        return gnn_fail(err, GNN_EUSAGE, "--bipartite: %s says itself what its nodes are", s->path);
    snprintf(src->name, sizeof src->name, "src");
    gnn_status rc = gnn_describe_type(d, s->path, "dst", &dst, err);
    if (rc) return rc;
    dst->any_ids = src->any_ids;
    dst->first_id = src->first_id;
    d->relations[0]->dst_type = 1;
    return GNN_OK;
}

static gnn_status apply_to_edges(gnn_source *s, gnn_error *err)
{
    const gnn_ingest_options *o = s->options;
    if (s->files.n_relations > 1 && (o->edge_columns || o->edge_features))
        return gnn_fail(err, GNN_EUSAGE,
                        "%s has several relations, so no flag can give the columns or features of one; use a schema",
                        s->path);
    return replace(&s->files.relations[0]->features, o->edge_features, err);
}

/* A relation goes by its name or, as two may share one, by SRC:NAME:DST. */
static gnn_status choose_relation(const gnn_source *s, gnn_relation_files **out, gnn_error *err)
{
    const gnn_description *d = &s->files;
    const char *wanted = s->options->holdout_relation;
    gnn_path all = {""};
    int n_found = 0;
    for (int i = 0; i < d->n_relations; i++) {
        gnn_relation_files *r = d->relations[i];
        const gnn_path full =
            gnn_path_of("%s:%s:%s", d->types[r->src_type]->name, r->name, d->types[r->dst_type]->name);
        const size_t used = strlen(all.text);
        snprintf(all.text + used, sizeof all.text - used, "%s%.400s", i ? ", " : "", full.text);
        if (!wanted || !strcmp(wanted, r->name) || !strcmp(wanted, full.text)) *out = r, n_found++;
    }
    if (n_found == 1) return GNN_OK;
    if (!wanted)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s has several relations; choose the held-out one with --holdout-relation: %s", s->path,
                        all.text);
    return gnn_fail(err, GNN_EUSAGE, "%s has %s named '%s'; it has %s", s->path,
                    n_found ? "several relations" : "no relation", gnn_excerpt_text(wanted).text, all.text);
}

static gnn_status apply_holdout(const gnn_source *s, gnn_relation_files *r, gnn_error *err)
{
    const char *text = s->options->holdout;
    if (gnn_parse_shares(text, r->holdout) < 1 - 1e-6 || r->holdout[1] + r->holdout[2] <= 0)
        return gnn_fail(err, GNN_EUSAGE,
                        "--holdout: expected three shares that add up to 1 and hold something out, like "
                        "0.85,0.05,0.10, not '%s'",
                        text);
    if (*r->valid.edges.path.text || *r->test.edges.path.text)
        gnn_note(s->job.observer, "%s: --holdout replaces its own held-out edges, which are not read", s->path);
    memset(&r->valid, 0, sizeof r->valid);
    memset(&r->test, 0, sizeof r->test);
    return GNN_OK;
}

static gnn_status apply_held_out(gnn_source *s, gnn_error *err)
{
    const gnn_ingest_options *o = s->options;
    const bool any_file = o->held_edges[0] || o->held_edges[1] || o->held_negatives[0] || o->held_negatives[1];
    if (o->holdout && any_file)
        return gnn_fail(err, GNN_EUSAGE, "--holdout excludes --valid-edges, --test-edges and their negatives");
    if (!o->holdout && !any_file)
        return o->holdout_relation
                   ? gnn_fail(err, GNN_EUSAGE, "--holdout-relation needs --holdout, --valid-edges or --test-edges")
                   : GNN_OK;
    gnn_relation_files *r = s->files.relations[0];
    gnn_status rc = choose_relation(s, &r, err);
    if (!rc && o->holdout) rc = apply_holdout(s, r, err);
    gnn_held_out_files *held[GNN_N_HELD_SPLITS] = {&r->valid, &r->test};
    for (int i = 0; i < GNN_N_HELD_SPLITS && !rc; i++) {
        if (o->held_edges[i]) memset(held[i], 0, sizeof *held[i]);
        rc = replace(&held[i]->edges, o->held_edges[i], err);
        if (!rc) rc = replace(&held[i]->negatives, o->held_negatives[i], err);
        if (!rc && o->held_negatives[i] && !*held[i]->edges.path.text)
            rc = gnn_fail(err, GNN_EUSAGE, "--%s-negatives needs --%s-edges", i ? "test" : "valid",
                          i ? "test" : "valid");
    }
    return rc;
}

static bool has_labels(const gnn_type_files *t)
{
    return *t->of[GNN_ROLE_LABELS].path.text || *t->seed_labels[0].path.text;
}

static gnn_status apply_to_nodes(gnn_source *s, const double shares[GNN_N_SPLITS], gnn_error *err)
{
    const gnn_description *d = &s->files;
    const char *const *given = s->options->files;
    for (int i = d->n_types; i--;)
        if (has_labels(d->types[i])) s->main_type = i;
    gnn_type_files *t = d->types[s->main_type];
    gnn_status rc = replace(&t->timed_labels, s->options->timed_labels, err);
    for (gnn_role role = GNN_ROLE_FEATURES; role < GNN_ROLE_COUNT && !rc; role++) {
        rc = replace(&t->of[role], given[role], err);
        if (!given[role] || role == GNN_ROLE_FEATURES) continue;
        if (role == GNN_ROLE_LABELS || role == GNN_ROLE_SPLITS) memset(t->seed_labels, 0, sizeof t->seed_labels);
        else memset(&t->seed_labels[role - GNN_ROLE_TRAIN], 0, sizeof(gnn_file));
        if (role == GNN_ROLE_LABELS) continue;
        memset(t->sizes, 0, sizeof t->sizes);
        memset(t->shares, 0, sizeof t->shares);
    }
    for (int i = 0; shares[0] > 0 && i < d->n_types; i++) {
        if (i != s->main_type && !has_labels(d->types[i])) continue;
        memcpy(d->types[i]->shares, shares, sizeof t->shares);
        memset(d->types[i]->sizes, 0, sizeof t->sizes);
        d->types[i]->in_id_order = false;
    }
    return rc;
}

gnn_status gnn_source_apply_flags(gnn_source *s, gnn_error *err)
{
    double shares[GNN_N_SPLITS] = {0};
    if (!s->files.n_types || !s->files.n_relations)
        return gnn_fail(err, GNN_EINPUT, "%s: describes no node type, or no relation", s->path);
    for (int i = 0; i < s->files.n_relations; i++)
        if (!*s->files.relations[i]->edges.path.text)
            return gnn_fail(err, GNN_EINPUT, "%s: relation '%s' has no file of edges", s->path,
                            s->files.relations[i]->name);
    gnn_status rc = choose_split(s, shares, err);
    if (!rc && s->options->bipartite) rc = make_bipartite(s, err);
    if (!rc) rc = apply_to_edges(s, err);
    if (!rc) rc = apply_held_out(s, err);
    return rc ? rc : apply_to_nodes(s, shares, err);
}
