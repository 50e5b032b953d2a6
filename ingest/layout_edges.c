/* A single file of edges, such as SNAP's. Everything else comes by flag. */
#include <stdio.h>
#include <sys/stat.h>

#include "ingest/arrays.h"
#include "ingest/layout_list.h"

static bool recognises(const char *source)
{
    struct stat info;
    if (gnn_is_pipe(source) || gnn_names_shards(source)) return true;
    return !gnn_holds_keys(source) && (stat(source, &info) ? gnn_is_array_name(source) : !S_ISDIR(info.st_mode));
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    gnn_status rc = gnn_describe_plain(d, err);
    if (rc) return rc;
    d->types[0]->any_ids = true;
    snprintf(d->relations[0]->edges.path.text, sizeof(gnn_path), "%s", source);
    return GNN_OK;
}

const gnn_layout gnn_layout_edges = {recognises, find_graph, gnn_no_named_splits};
