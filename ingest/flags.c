/* Puts what the user's flags say into a layout's description. Flags about nodes apply to the first type that has
 * labels, or else to the first of all; flags about edges need a single relation. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ingest/source.h"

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

static gnn_status choose_split(gnn_source *s, double shares[GNN_N_SPLITS], gnn_error *err)
{
    const gnn_ingest_options *o = s->options;
    const char *split = o->split, *const *given = o->files + GNN_ROLE_TRAIN;
    int n_given = !!given[0] + !!given[1] + !!given[2];
    if (split && strchr(split, ',')) {
        if (n_given) return gnn_fail(err, GNN_EUSAGE, "--split %s excludes --train, --valid and --test", split);
        return parse_shares(split, shares, err);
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
    gnn_relation_files *r = s->files.relations[0];
    gnn_held_out_files *held[GNN_N_HELD_SPLITS] = {&r->valid, &r->test};
    bool any = o->edge_columns || o->edge_features;
    gnn_status rc = replace(&r->features, o->edge_features, err);
    for (int i = 0; i < GNN_N_HELD_SPLITS && !rc; i++) {
        any |= o->held_edges[i] || o->held_negatives[i];
        if (o->held_edges[i]) memset(held[i], 0, sizeof *held[i]);
        rc = replace(&held[i]->edges, o->held_edges[i], err);
        if (!rc) rc = replace(&held[i]->negatives, o->held_negatives[i], err);
        if (!rc && o->held_negatives[i] && !*held[i]->edges.path.text)
            rc = gnn_fail(err, GNN_EUSAGE, "--%s-negatives needs --%s-edges", i ? "test" : "valid",
                          i ? "test" : "valid");
    }
    if (rc || !any || s->files.n_relations == 1) return rc;
    return gnn_fail(
        err, GNN_EUSAGE,
        "%s has several relations, so no flag can give the columns, features or held-out edges of one; use a schema",
        s->path);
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
    return rc ? rc : apply_to_nodes(s, shares, err);
}
