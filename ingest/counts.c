/* How many nodes there are: as the source declares, as a table with a row for each has, or as the ids imply. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ingest/source.h"

static gnn_status keep_first(void *count, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)s, (void)first, (void)n, (void)err;
    *(int64_t *)count = *(int64_t *)cells;
    return GNN_OK;
}

gnn_status gnn_source_read_count(const gnn_source *s, const gnn_count *declared, int64_t *count, const char **from,
                                 gnn_error *err)
{
    const char *path = *declared->from.text ? declared->from.text : s->path;
    if (declared->known || *declared->from.text) *from = path;
    if (declared->known) *count = declared->value;
    if (declared->known || !*declared->from.text) return GNN_OK;
    gnn_part p = {GNN_ROLE_TRAIN, .list = {"a count", "id,_..."}}; /* A list of one number. */
    gnn_stream_options options = gnn_source_stream_options(s, false);
    gnn_status rc = gnn_part_open(&p, path, &options, err);
    if (!rc) rc = gnn_part_select(&p, GNN_CELL_INTEGER, GNN_CELL_SKIP, err);
    if (!rc && p.stream->n_columns == 1) rc = gnn_part_scan(&p, "counting", keep_first, count, NULL, err);
    if (!rc && (p.n_rows != 1 || *count < 0))
        rc = gnn_fail(err, GNN_EINPUT, "%s: expected one count, of a single graph", path);
    gnn_part_close(&p);
    return rc;
}

static gnn_status count_ids(void *count, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first;
    const int64_t *ids = cells;
    for (int64_t i = 0; i < n * s->width; i++) {
        if (ids[i] >= UINT32_MAX)
            return gnn_fail_row(err, s, i / s->width, "node %" PRId64 " is past the limit of %u nodes", ids[i],
                                UINT32_MAX);
        *(int64_t *)count = gnn_max(*(int64_t *)count, ids[i] + 1);
    }
    return GNN_OK;
}

static gnn_status count_by_largest_id(gnn_type_source *t, gnn_error *err)
{
    t->data->n_nodes_from = t->n_mentions ? t->mentions->part->stream->name : t->source->path;
    gnn_status rc = gnn_source_begin(t->source, err);
    for (const gnn_mention *m = t->mentions; m < t->mentions + t->n_mentions && !rc; m++) {
        if (!gnn_part_defines_nodes(m->part)) continue;
        rc = gnn_mention_select(m, GNN_CELL_INTEGER, err);
        if (!rc) rc = gnn_part_scan(m->part, "counting nodes", count_ids, &t->data->n_nodes, t->job->observer, err);
    }
    t->data->n_nodes = gnn_max(t->data->n_nodes - t->data->first_id, 0);
    return rc;
}

/* Sums of hashes, which are equal if the first column holds 0 to n - 1, or 1 to n, in any order. */
typedef struct first_column {
    uint64_t found, from_zero, from_one;
    bool header_is_settled;
} first_column;

static uint64_t hash_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return gnn_mix(bits);
}

/* pandas heads a table with its columns' numbers. Where nothing else gives the count, that would shift every node. */
static gnn_status look_at_features(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells,
                                   gnn_error *err)
{
    first_column *c = context;
    int64_t j = 0;
    while (!first && j < s->width && ((const float *)cells)[j] == (float)j) j++;
    /* Two such values are a likely row, unless they are written unlike the next. */
    const bool stands_out = j == 2 && s->top && s->top[1].n_fields && !strchr(s->top[0].fields[0], '.') &&
                            strchr(s->top[1].fields[0], '.') && strchr(s->top[1].fields[s->top[1].n_fields - 1], '.');
    if (!c->header_is_settled && (j >= 3 || stands_out) && j == s->width)
        return gnn_fail_row(
            err, s, 0, "%s",
            "0,1,2,... may be a header or node 0's features; add --header features or --no-header features");
    for (int64_t i = 0; i < n; i++) {
        c->found += hash_of(*(const float *)gnn_row_at(s, cells, i));
        c->from_zero += hash_of((float)(first + i));
        c->from_one += hash_of((float)(first + i + 1));
    }
    return GNN_OK;
}

static gnn_status count_feature_rows(gnn_type_source *t, gnn_part *p, gnn_error *err)
{
    first_column c = {.header_is_settled = p->header};
    gnn_status rc = gnn_source_begin(t->source, err);
    if (!rc) rc = gnn_part_select(p, GNN_CELL_SKIP, GNN_CELL_FLOAT, err);
    if (!rc) rc = gnn_part_scan(p, "counting nodes", look_at_features, &c, t->job->observer, err);
    if (!rc && p->n_rows > 2 && !p->list.text && p->stream->width > 1 &&
        (c.found == c.from_zero || c.found == c.from_one))
        return gnn_fail(err, GNN_EINPUT,
                        "%s: the first column looks like ids; add --feature-columns id,feature... if it is, or "
                        "feature... if row i is node i",
                        p->stream->name);
    return rc;
}

static gnn_part *by_row(gnn_type_source *t, gnn_role role)
{
    return t->parts[role].stream && !gnn_part_is_keyed(&t->parts[role]) ? &t->parts[role] : NULL;
}

gnn_status gnn_source_count_nodes(gnn_type_source *t, gnn_error *err)
{
    gnn_node_set *d = t->data;
    gnn_part *table = by_row(t, GNN_ROLE_FEATURES), *labels = by_row(t, GNN_ROLE_LABELS);
    const bool edge_file = t->files->any_ids && !t->files->count.known && !*t->files->count.from.text;
    if (edge_file && !table && !labels) return gnn_source_collect_ids(t, err);
    if (t->options->ids == GNN_IDS_TEXT && (t->files->any_ids || t->source->data.n_types == 1))
        return gnn_fail(err, GNN_EUSAGE,
                        "--ids text needs an edge file, and a column of ids in its features and labels");
    for (int i = 0; edge_file && i < t->n_mentions; i++)
        if (gnn_part_has_ends(t->mentions[i].part))
            t->mentions[i].part->stream->advice = "other ids need a column of ids in the features and labels";

    gnn_status rc = gnn_source_read_count(t->source, &t->files->count, &d->n_nodes, &d->n_nodes_from, err);
    if (rc || d->n_nodes_from) return rc;
    if (labels && (!table || (labels->stream->counted && !table->stream->counted))) table = labels;
    if (!table) return count_by_largest_id(t, err);
    snprintf(t->n_nodes_from, sizeof t->n_nodes_from, "%s%s", table->stream->name,
             edge_file ? ", whose row i is node i" : "");
    if (table != labels && !table->stream->counted) rc = count_feature_rows(t, table, err);
    d->n_nodes = (table->stream->counted ? table->stream->n_rows : table->n_rows) - gnn_part_padding(table);
    d->n_nodes_from = t->n_nodes_from;
    return rc;
}
