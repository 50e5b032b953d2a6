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

static gnn_status read_count(const gnn_source *s, const char *path, int64_t *count, gnn_error *err)
{
    gnn_part p = {GNN_ROLE_TRAIN, .list = {"a count", "id,_..."}}; /* A list of one number. */
    gnn_stream_options options = gnn_source_stream_options(s, false);
    gnn_status rc = gnn_part_open(&p, path, &options, err);
    if (!rc) rc = gnn_part_select(&p, GNN_CELL_INTEGER, GNN_CELL_SKIP, err);
    if (!rc && p.stream->n_columns == 1) rc = gnn_part_scan(&p, "counting", keep_first, count, NULL, err);
    if (!rc && (p.n_rows != 1 || *count < 0)) rc = gnn_fail(err, GNN_EINPUT, "%s: expected one count, of a single graph", path);
    gnn_part_close(&p);
    return rc;
}

static gnn_status count_ids(void *count, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first;
    const int64_t *ids = cells;
    for (int64_t i = 0; i < n * s->width; i++) {
        if (ids[i] >= UINT32_MAX)
            return gnn_fail_row(err, s, i / s->width, "node %" PRId64 " is past the limit of %u nodes", ids[i], UINT32_MAX);
        *(int64_t *)count = gnn_max(*(int64_t *)count, ids[i] + 1);
    }
    return GNN_OK;
}

static gnn_status count_by_largest_id(gnn_source *s, gnn_error *err)
{
    s->data.n_nodes_from = s->parts[GNN_ROLE_EDGES].stream->name;
    gnn_status rc = gnn_source_begin(s, err);
    for (gnn_part *p = s->parts; p < s->parts + GNN_ROLE_COUNT && !rc; p++) {
        if (!gnn_part_defines_nodes(p)) continue;
        rc = gnn_part_select(p, GNN_CELL_INTEGER, GNN_CELL_SKIP, err);
        if (!rc) rc = gnn_part_scan(p, "counting nodes", count_ids, &s->data.n_nodes, s->job.observer, err);
    }
    return rc;
}

/* Sums of hashes, which are equal if the first column holds 0 to n - 1, or 1 to n, in any order. */
typedef struct first_column {
    uint64_t found, from_zero, from_one;
} first_column;

static uint64_t hash_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return gnn_mix(bits);
}

/* pandas heads a table with its columns' numbers. Where nothing else gives the count, that would shift every node. */
static gnn_status look_at_features(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    first_column *c = context;
    int64_t j = 0;
    while (!first && j < s->width && ((const float *)cells)[j] == (float)j) j++;
    if (j >= 3 && j == s->width)
        return gnn_fail_row(err, s, 0, "%s", "0,1,2,... may be a header or node 0's features; add --header features or --no-header features");
    for (int64_t i = 0; i < n; i++) {
        c->found += hash_of(*(const float *)gnn_row_at(s, cells, i));
        c->from_zero += hash_of((float)(first + i));
        c->from_one += hash_of((float)(first + i + 1));
    }
    return GNN_OK;
}

static gnn_status count_feature_rows(gnn_source *s, gnn_part *p, gnn_error *err)
{
    first_column c = {0};
    gnn_status rc = gnn_source_begin(s, err);
    if (!rc) rc = gnn_part_select(p, GNN_CELL_SKIP, GNN_CELL_FLOAT, err);
    if (!rc) rc = gnn_part_scan(p, "counting nodes", p->header ? NULL : look_at_features, &c, s->job.observer, err);
    if (!rc && c.found && !p->list.text && p->stream->width > 1 && (c.found == c.from_zero || c.found == c.from_one))
        gnn_note(s->job.observer, "%s: the first column is read as a feature, but looks like ids; if so, add --feature-columns id,feature...", p->stream->name);
    return rc;
}

static gnn_part *by_row(gnn_source *s, gnn_role role)
{
    return s->parts[role].stream && !gnn_part_is_keyed(&s->parts[role]) ? &s->parts[role] : NULL;
}

gnn_status gnn_source_count_nodes(gnn_source *s, gnn_error *err)
{
    gnn_dataset *d = &s->data;
    gnn_part *table = by_row(s, GNN_ROLE_FEATURES), *labels = by_row(s, GNN_ROLE_LABELS);
    const bool edge_file = s->files.types[0]->any_ids;
    if (edge_file && !table && !labels) return gnn_source_collect_ids(s, err);
    if (s->options->ids == GNN_IDS_TEXT)
        return gnn_fail(err, GNN_EUSAGE, "--ids text needs an edge file, and a column of ids in its features and labels");
    if (edge_file) s->parts[GNN_ROLE_EDGES].stream->advice = "other ids need a column of ids in the features and labels";

    gnn_status rc = GNN_OK;
    if (*s->files.relations[0]->count.from.text) rc = read_count(s, d->n_edges_from = s->files.relations[0]->count.from.text, &d->n_edges, err);
    if (rc) return rc;
    if (*s->files.types[0]->count.from.text) return read_count(s, d->n_nodes_from = s->files.types[0]->count.from.text, &d->n_nodes, err);
    if (labels && (!table || (labels->stream->counted && !table->stream->counted))) table = labels;
    if (!table) return count_by_largest_id(s, err);
    snprintf(s->n_nodes_from, sizeof s->n_nodes_from, "%s%s", table->stream->name, edge_file ? ", whose row i is node i" : "");
    if (table != labels && !table->stream->counted) rc = count_feature_rows(s, table, err);
    d->n_nodes = table->stream->counted ? table->stream->n_rows : table->n_rows;
    d->n_nodes_from = s->n_nodes_from;
    return rc;
}
