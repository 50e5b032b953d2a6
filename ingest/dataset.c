/* From a folder and the user's options to a data set: which layout, which files, which split, how many nodes. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "ingest/layout.h"

static const gnn_layout *const layouts[GNN_LAYOUT_COUNT] = {
    [GNN_LAYOUT_OGB] = &gnn_layout_ogb,
    [GNN_LAYOUT_NPY] = &gnn_layout_npy,
};

typedef struct source {
    const char *folder;
    const gnn_ingest_options *options;
    const gnn_observer *observer;
    const gnn_layout *layout;
    gnn_files files;
    gnn_dataset data;
} source;

bool gnn_path_find(gnn_path *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path->text, sizeof path->text, format, args);
    va_end(args);
    struct stat info;
    bool found = length < (int)sizeof path->text && !lstat(path->text, &info);
    if (!found) path->text[0] = '\0';
    return found;
}

static gnn_status choose_layout(source *s, gnn_error *err)
{
    struct stat info;
    if (stat(s->folder, &info)) return gnn_fail_errno(err, "%s: cannot open", s->folder);
    if (!S_ISDIR(info.st_mode))
        return gnn_fail(err, GNN_EINPUT, "%s is a file; give the data set's folder, unpacked", s->folder);
    s->layout = layouts[s->options->format];
    for (int i = GNN_LAYOUT_AUTO + 1; s->options->format == GNN_LAYOUT_AUTO && i < GNN_LAYOUT_COUNT; i++) {
        if (!layouts[i]->recognises(s->folder)) continue;
        if (s->layout) return gnn_fail(err, GNN_EUSAGE, "%s fits several layouts; choose with --format", s->folder);
        s->layout = layouts[i];
    }
    if (s->layout) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: not a data set: it holds neither raw/edge.csv.gz nor edges.npy", s->folder);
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
    return n_given == GNN_N_SPLITS ? GNN_OK : s->layout->find_splits(s->folder, split, &s->files, err);
}

static gnn_status open_streams(source *s, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int role = 0; !rc && role < GNN_ROLE_COUNT; role++) {
        const char *given = s->options->files[role], *path = given ? given : s->files.of[role].text;
        if (given || *path)
            rc = gnn_stream_open(path, role == GNN_ROLE_EDGES, s->observer, &s->data.streams[role], err);
    }
    return rc;
}

static void default_split(source *s)
{
    gnn_dataset *d = &s->data;
    gnn_stream *const *splits = d->streams + GNN_ROLE_TRAIN;
    if (!d->streams[GNN_ROLE_LABELS] || d->shares[0] > 0 || splits[0] || splits[1] || splits[2]) return;
    memcpy(d->shares, (double[]){0.6, 0.2, 0.2}, sizeof d->shares);
    gnn_note(s->observer, "%s has no split, so the labelled nodes are split 0.6,0.2,0.2 at random; see --split",
             s->folder);
}

static gnn_status read_count(const source *s, const char *path, int64_t *count, gnn_error *err)
{
    gnn_stream *stream;
    gnn_status rc = gnn_stream_open(path, false, s->observer, &stream, err);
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

/* There are as many nodes as rows of features or labels; failing those, as the edges' largest id implies. */
static gnn_status count_nodes(source *s, gnn_error *err)
{
    gnn_dataset *d = &s->data;
    gnn_scan scan = {GNN_CELL_FLOAT, "counting nodes", .visit = count_rows, .context = &d->n_nodes};
    const gnn_stream *table = d->streams[GNN_ROLE_FEATURES], *labels = d->streams[GNN_ROLE_LABELS];
    if (labels && (!table || (labels->counted && !table->counted))) table = labels, scan.type = GNN_CELL_LABEL;
    bool by_id = !table;
    if (by_id) table = d->streams[GNN_ROLE_EDGES], scan.type = GNN_CELL_INTEGER, scan.visit = count_ids;
    d->n_nodes_from = table->name;
    if (!by_id && table->counted) {
        d->n_nodes = table->n_rows;
        return GNN_OK;
    }
    gnn_stream *again;
    gnn_status rc = gnn_stream_open(table->name, by_id, NULL, &again, err);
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

gnn_status gnn_ingest(const char *folder, const char *path, const gnn_ingest_options *options,
                      const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    source s = {.folder = folder, .options = options, .observer = observer};
    gnn_status rc = choose_layout(&s, err);
    if (!rc) rc = s.layout->find_graph(folder, observer, &s.files, err);
    if (!rc) rc = choose_split(&s, err);
    if (!rc) rc = open_streams(&s, err);
    if (!rc) rc = find_counts(&s, err);
    if (!rc) default_split(&s);
    if (!rc) rc = gnn_dataset_build(&s.data, path, &options->build, observer, summary, err);
    for (int role = 0; role < GNN_ROLE_COUNT; role++) gnn_stream_close(s.data.streams[role]);
    return rc;
}
