/* From a source and the user's options to a data set: which layout, which files, which split, how many nodes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "ingest/input.h"
#include "ingest/layout.h"
#include "store/writer.h"

static const gnn_layout *const layouts[GNN_LAYOUT_COUNT] = {
    [GNN_LAYOUT_OGB] = &gnn_layout_ogb,
    [GNN_LAYOUT_NPY] = &gnn_layout_npy,
    [GNN_LAYOUT_EDGES] = &gnn_layout_edges,
};

typedef struct source {
    const char *path, *store;
    const gnn_ingest_options *options;
    const gnn_observer *observer;
    const gnn_layout *layout;
    gnn_files files;
    gnn_dataset data;
    gnn_build_options build; /* with the memory and threads settled */
    gnn_id_map id_map;
    char n_nodes_from[PATH_MAX + 32];
} source;

static gnn_status choose_layout(source *s, gnn_error *err)
{
    struct stat info;
    if (!gnn_npz_key(s->path) && stat(s->path, &info)) return gnn_fail_errno(err, "%s: cannot open", s->path);
    s->layout = layouts[s->options->format];
    for (int i = GNN_LAYOUT_AUTO + 1; s->options->format == GNN_LAYOUT_AUTO && i < GNN_LAYOUT_COUNT; i++) {
        if (!layouts[i]->recognises(s->path)) continue;
        if (s->layout) return gnn_fail(err, GNN_EUSAGE, "%s fits several layouts; choose with --format", s->path);
        s->layout = layouts[i];
    }
    if (s->layout) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: not a data set: it holds neither raw/ nor edges.npy", s->path);
}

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

static gnn_status choose_split(source *s, gnn_error *err)
{
    const char *split = s->options->split, *const *given = s->options->files + GNN_ROLE_TRAIN;
    int n_given = !!given[0] + !!given[1] + !!given[2];
    if (split && strchr(split, ',')) {
        if (n_given) return gnn_fail(err, GNN_EUSAGE, "--split %s excludes --train, --valid and --test", split);
        return parse_shares(split, s->data.shares, err);
    }
    return n_given == GNN_N_SPLITS ? GNN_OK : s->layout->find_splits(s->path, split, &s->files, err);
}

static gnn_stream_options stream_options(const source *s, bool pairs)
{
    return (gnn_stream_options){pairs, (int)s->build.threads, s->observer, .quiet = false};
}

static gnn_status open_streams(source *s, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int role = 0; !rc && role < GNN_ROLE_COUNT; role++) {
        const char *given = s->options->files[role], *path = given ? given : s->files.of[role].text;
        gnn_stream_options options = stream_options(s, role == GNN_ROLE_EDGES);
        if (given || *path) rc = gnn_stream_open(path, &options, &s->data.streams[role], err);
    }
    return rc;
}

/* What can be refused before a pass over the data, which may take minutes. */
static gnn_status check_streams(const source *s, gnn_error *err)
{
    gnn_stream *const *streams = s->data.streams;
    const gnn_stream *edges = streams[GNN_ROLE_EDGES], *labels = streams[GNN_ROLE_LABELS];
    const gnn_stream *doubled = s->options->random_dim ? streams[GNN_ROLE_FEATURES] : NULL;
    if (s->options->random_classes && labels) doubled = labels;
    if (doubled)
        return gnn_fail(err, GNN_EUSAGE, "--random-%s is for a graph that has none, but there is %s",
                        doubled == labels ? "labels" : "features", doubled->name);
    if (edges->n_rows && edges->width != 2)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: the first row has %" PRId64 " value%s, but an edge is a source and a destination%s",
                        edges->name, edges->width, edges->width == 1 ? "" : "s",
                        edges->width == 1 ? "" : "; weights, times and other columns are not supported");
    if (s->layout == &gnn_layout_edges && labels && labels->width > 1)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: the first row has %" PRId64 " values; expected one class and no id, with row i for node i",
                        labels->name, labels->width);
    return GNN_OK;
}

static gnn_status add_random_streams(source *s, gnn_error *err)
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

static void default_split(source *s)
{
    gnn_dataset *d = &s->data;
    gnn_stream *const *splits = d->streams + GNN_ROLE_TRAIN;
    if (!d->streams[GNN_ROLE_LABELS] || d->shares[0] > 0 || splits[0] || splits[1] || splits[2]) return;
    memcpy(d->shares, (double[]){0.6, 0.2, 0.2}, sizeof d->shares);
    gnn_note(s->observer, "%s has no split, so the labelled nodes are split 0.6,0.2,0.2 at random; see --split",
             s->path);
}

static gnn_status read_count(const source *s, const char *path, int64_t *count, gnn_error *err)
{
    gnn_stream *stream;
    gnn_stream_options options = stream_options(s, false);
    gnn_status rc = gnn_stream_open(path, &options, &stream, err);
    int64_t values[2] = {0}, n_rows = 0;
    if (!rc && stream->width == 1) rc = stream->read(stream, GNN_CELL_INTEGER, values, 2, &n_rows, err);
    if (!rc && (n_rows != 1 || values[0] < 0))
        rc = gnn_fail(err, GNN_EINPUT, "%s: expected one count, of a single graph", path);
    *count = values[0];
    gnn_stream_close(stream);
    return rc;
}

static gnn_status count_rows(void *count, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)s, (void)cells, (void)err;
    *(int64_t *)count = first + n;
    return GNN_OK;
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

/* Opens a file again, for a pass ahead of the builder's. A store that cannot be written is refused first. */
static gnn_status open_again(const source *s, const gnn_stream *stream, gnn_stream **out, gnn_error *err)
{
    *out = NULL;
    gnn_stream_options options = stream_options(s, stream == s->data.streams[GNN_ROLE_EDGES]);
    options.quiet = true;
    gnn_writer *writer = NULL;
    gnn_status rc = gnn_writer_create(s->store, s->build.force, &writer, err);
    gnn_writer_destroy(writer);
    return rc ? rc : gnn_stream_open(stream->name, &options, out, err);
}

/* The nodes of an edge file are the ids that occur in it. When those are 0 to n - 1, they need no map. */
static gnn_status collect_ids(source *s, gnn_error *err)
{
    gnn_dataset *d = &s->data;
    gnn_id_map *map = &s->id_map;
    gnn_stream *again;
    gnn_stream_options options = stream_options(s, true);
    gnn_status rc = open_again(s, d->streams[GNN_ROLE_EDGES], &again, err);
    if (!rc) rc = gnn_id_map_collect(map, again, gnn_size_bytes(s->build.memory, 0), &options, &d->n_edges, err);
    gnn_stream_close(again);
    if (rc) return rc;
    if (!d->n_edges) return gnn_fail(err, GNN_EINPUT, "%s: holds no edges", s->path);
    const int64_t *ids = map->ids.data;
    snprintf(s->n_nodes_from, sizeof s->n_nodes_from, "%s%s", s->path, ids ? "" : " (an estimate)");
    d->n_nodes = map->n_ids;
    d->n_nodes_from = s->n_nodes_from;
    d->n_edges_from = "the first pass over it";
    if (ids && ids[0] == 0 && ids[map->n_ids - 1] == map->n_ids - 1) gnn_id_map_free(map);
    else d->id_map = map;
    return GNN_OK;
}

/* pandas heads a table with its columns' numbers. Where nothing else gives the count, that line would shift every node.
 */
static gnn_status count_feature_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells,
                                     gnn_error *err)
{
    int64_t j = 0;
    while (first == 0 && n && j < s->width && ((const float *)cells)[j] == (float)j) j++;
    if (j < 3 || j < s->width) return count_rows(context, s, first, n, cells, err);
    return gnn_fail_row(err, s, 0, "%s",
                        "0,1,2,... may be a header or node 0's features; remove a header (header=False in pandas), or "
                        "else give the features or the labels as .npy");
}

/* There are as many nodes as rows of features or labels; failing those, as the edges' largest id implies. */
static gnn_status count_nodes(source *s, gnn_error *err)
{
    gnn_dataset *d = &s->data;
    gnn_scan scan = {GNN_CELL_FLOAT, "counting nodes", .visit = count_feature_rows, .context = &d->n_nodes};
    const gnn_stream *table = d->streams[GNN_ROLE_FEATURES], *labels = d->streams[GNN_ROLE_LABELS];
    if (labels && (!table || (labels->counted && !table->counted)))
        table = labels, scan.type = GNN_CELL_LABEL, scan.visit = count_rows;
    bool by_id = !table;
    if (by_id && s->layout == &gnn_layout_edges) return collect_ids(s, err);
    if (by_id) table = d->streams[GNN_ROLE_EDGES], scan.type = GNN_CELL_INTEGER, scan.visit = count_ids;
    snprintf(s->n_nodes_from, sizeof s->n_nodes_from, "%s%s", table->name,
             s->layout == &gnn_layout_edges ? ", whose row i is node i" : "");
    d->n_nodes_from = s->n_nodes_from;
    if (!by_id && table->counted) {
        d->n_nodes = table->n_rows;
        return GNN_OK;
    }
    gnn_stream *again;
    gnn_status rc = open_again(s, table, &again, err);
    if (!rc) rc = gnn_stream_scan(again, &scan, s->observer, err);
    gnn_stream_close(again);
    return rc;
}

static gnn_status find_counts(source *s, gnn_error *err)
{
    gnn_dataset *d = &s->data;
    gnn_status rc = GNN_OK;
    if (*s->files.edge_count.text) rc = read_count(s, d->n_edges_from = s->files.edge_count.text, &d->n_edges, err);
    if (rc) return rc;
    if (*s->files.node_count.text) return read_count(s, d->n_nodes_from = s->files.node_count.text, &d->n_nodes, err);
    return count_nodes(s, err);
}

gnn_status gnn_ingest(const char *source_path, const char *path, const gnn_ingest_options *options,
                      const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    source s = {.path = source_path, .store = path, .options = options, .observer = observer, .build = options->build};
    s.build.memory = (gnn_size){.set = true, .value = (double)gnn_budget_bytes(s.build.memory, observer)};
    if (!s.build.threads) s.build.threads = gnn_available_threads();
    gnn_status rc = choose_layout(&s, err);
    if (!rc) rc = s.layout->find_graph(source_path, observer, &s.files, err);
    if (!rc) rc = choose_split(&s, err);
    if (!rc) rc = open_streams(&s, err);
    if (!rc) rc = check_streams(&s, err);
    if (!rc) rc = find_counts(&s, err);
    if (!rc) rc = add_random_streams(&s, err);
    if (!rc) default_split(&s);
    if (!rc) rc = gnn_dataset_build(&s.data, path, &s.build, observer, summary, err);
    for (int role = 0; role < GNN_ROLE_COUNT; role++) gnn_stream_close(s.data.streams[role]);
    gnn_id_map_free(&s.id_map);
    return rc;
}
