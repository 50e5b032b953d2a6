/* TGL's folders: events in edges.csv, with their split in its column ext_roll, features as tensors, and labels that
 * change with time. */
#include <string.h>

#include "ingest/layout_list.h"

/* Whether the folder has this table, with this column. */
static bool find_table(gnn_path *path, const char *folder, const char *name, const char *column)
{
    char line[256];
    return gnn_path_find(path, "%s/%s", folder, name) && gnn_peek_line(path->text, line, sizeof line) &&
           strstr(line, column);
}

static bool recognises(const char *folder)
{
    gnn_path path;
    return find_table(&path, folder, "edges.csv", "ext_roll");
}

static gnn_status keep_largest(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells,
                               gnn_error *err)
{
    (void)first, (void)err;
    int64_t *largest = context;
    for (int64_t i = 0; i < n * s->width; i++) *largest = gnn_max(*largest, ((const int64_t *)cells)[i]);
    return GNN_OK;
}

/* TGL's trainers see only this adjacency. If it was built with reverse edges, it lists each edge id twice. */
static gnn_status find_direction(const char *folder, gnn_description *d, gnn_error *err)
{
    gnn_path path;
    if (d->options->build.undirected || !gnn_path_find(&path, "%s/ext_full.npz", folder)) return GNN_OK;
    const gnn_path name = gnn_path_of("%s:eid", path.text);
    gnn_stream *s = NULL;
    int64_t largest = -1;
    gnn_status rc =
        gnn_stream_open_file(name.text, &(gnn_stream_options){.n_threads = 1, .observer = d->observer}, &s, err);
    if (!rc) rc = gnn_stream_deselect(s, err);
    if (!rc && s->n_columns) gnn_stream_select(s, 0, GNN_CELL_INTEGER);
    if (!rc)
        rc = gnn_stream_scan(s, &(gnn_scan){"looking for reverse edges", .visit = keep_largest, .context = &largest},
                             d->observer, err);
    d->relations[0]->undirected = !rc && s->n_rows - 1 > largest;
    if (d->relations[0]->undirected)
        gnn_note(d->observer, "%s has reverse edges, so --undirected is assumed", path.text);
    gnn_stream_close(s);
    return rc;
}

static gnn_status find_graph(const char *folder, gnn_description *d, gnn_error *err)
{
    gnn_path path;
    gnn_status rc = gnn_path_need(&path, folder, "edges.csv", err);
    if (!rc) rc = gnn_describe_plain(d, err);
    if (rc) return rc;
    gnn_describe_table(&d->relations[0]->edges, path.text, "src=src,dst=dst,time=time,split=ext_roll");
    gnn_path_find(&d->relations[0]->features.path, "%s/edge_features.pt", folder);
    gnn_path_find(&d->types[0]->of[GNN_ROLE_FEATURES].path, "%s/node_features.pt", folder);
    if (find_table(&path, folder, "labels.csv", "time")) d->types[0]->timed_labels.path = path;
    else if (*path.text) gnn_note(d->observer, "%s has no column of times, and is read only as --labels", path.text);
    return find_direction(folder, d, err);
}

const gnn_layout gnn_layout_tgl = {recognises, find_graph, gnn_no_named_splits};
