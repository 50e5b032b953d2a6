/* Builds the description that a layout gives of a data set. */
#include <stdio.h>
#include <string.h>

#include "ingest/layout.h"
#include "store/names.h"

static gnn_status check_name(const char *from, const char *name, bool repeated, gnn_error *err)
{
    size_t bytes = strlen(name);
    if (!bytes || bytes >= GNN_NAME_BYTES || gnn_valid_text_bytes(name, bytes) < bytes)
        return gnn_fail(err, GNN_EINPUT, "%s: '%s' is not a name of 1 to %d bytes of UTF-8", from,
                        gnn_excerpt_text(name).text, GNN_NAME_BYTES - 1);
    return repeated ? gnn_fail(err, GNN_EINPUT, "%s: '%s' is listed twice", from, name) : GNN_OK;
}

int gnn_description_find(const gnn_description *d, const char *name)
{
    for (int i = 0; i < d->n_types; i++)
        if (!strcmp(d->types[i]->name, name)) return i;
    return -1;
}

gnn_status gnn_describe_type(gnn_description *d, const char *from, const char *name, gnn_type_files **out,
                             gnn_error *err)
{
    gnn_status rc = check_name(from, name, gnn_description_find(d, name) >= 0, err);
    if (rc) return rc;
    if (d->n_types == GNN_MAX_TYPES)
        return gnn_fail(err, GNN_EINPUT, "%s: has more than the limit of %d node types", from, GNN_MAX_TYPES);
    gnn_type_files *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    snprintf(t->name, sizeof t->name, "%s", name);
    d->types[d->n_types++] = t;
    if (out) *out = t;
    return GNN_OK;
}

gnn_status gnn_describe_relation(gnn_description *d, const char *from, int src_type, const char *name, int dst_type,
                                 gnn_relation_files **out, gnn_error *err)
{
    bool repeated = false;
    for (gnn_relation_files **r = d->relations; r < d->relations + d->n_relations; r++)
        repeated |= (*r)->src_type == src_type && (*r)->dst_type == dst_type && !strcmp((*r)->name, name);
    gnn_status rc = check_name(from, name, repeated, err);
    if (rc) return rc;
    if (src_type < 0 || src_type >= d->n_types || dst_type < 0 || dst_type >= d->n_types)
        return gnn_fail(err, GNN_EINPUT, "%s: relation '%s' joins a node type that is not listed", from, name);
    if (d->n_relations == GNN_MAX_RELATIONS)
        return gnn_fail(err, GNN_EINPUT, "%s: has more than the limit of %d relations", from, GNN_MAX_RELATIONS);
    gnn_relation_files *r = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    snprintf(r->name, sizeof r->name, "%s", name);
    r->src_type = src_type;
    r->dst_type = dst_type;
    d->relations[d->n_relations++] = r;
    if (out) *out = r;
    return GNN_OK;
}

gnn_status gnn_describe_plain(gnn_description *d, gnn_error *err)
{
    gnn_status rc = gnn_describe_type(d, "", "node", NULL, err);
    return rc ? rc : gnn_describe_relation(d, "", 0, "edge", 0, NULL, err);
}

void gnn_description_free(gnn_description *d)
{
    while (d->n_types) gnn_free(d->types[--d->n_types]);
    while (d->n_relations) gnn_free(d->relations[--d->n_relations]);
}
