/* TGL's folders: events in edges.csv, with their split in its column ext_roll, and features as tensors. */
#include <string.h>

#include "ingest/layout_list.h"

static bool recognises(const char *folder)
{
    char line[256];
    gnn_path path;
    gnn_error ignored;
    return gnn_path_find(&path, "%s/edges.csv", folder) && !gnn_first_line(path.text, line, sizeof line, &ignored) &&
           strstr(line, "ext_roll");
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
    if (gnn_path_find(&path, "%s/labels.csv", folder))
        gnn_note(d->observer, "%s is not used: a node's label cannot change with time", path.text);
    return GNN_OK;
}

const gnn_layout gnn_layout_tgl = {recognises, find_graph, gnn_no_named_splits};
