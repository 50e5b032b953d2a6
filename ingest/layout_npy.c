/* A folder of NumPy arrays, each named after its role. */
#include "ingest/layout.h"

static bool recognises(const char *folder)
{
    gnn_path path;
    return gnn_path_find(&path, "%s/edges.npy", folder);
}

static gnn_status find_graph(const char *folder, const gnn_observer *observer, gnn_files *files, gnn_error *err)
{
    (void)observer;
    gnn_path_find(&files->of[GNN_ROLE_FEATURES], "%s/features.npy", folder);
    gnn_path_find(&files->of[GNN_ROLE_LABELS], "%s/labels.npy", folder);
    if (gnn_path_find(&files->of[GNN_ROLE_EDGES], "%s/edges.npy", folder)) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s/edges.npy is missing", folder);
}

static gnn_status find_splits(const char *folder, const char *scheme, gnn_files *files, gnn_error *err)
{
    if (scheme) return gnn_fail(err, GNN_EUSAGE, "--split %s: a folder of .npy files has no named splits", scheme);
    gnn_path_find(&files->of[GNN_ROLE_TRAIN], "%s/train.npy", folder);
    gnn_path_find(&files->of[GNN_ROLE_VALID], "%s/valid.npy", folder);
    gnn_path_find(&files->of[GNN_ROLE_TEST], "%s/test.npy", folder);
    return GNN_OK;
}

const gnn_layout gnn_layout_npy = {recognises, find_graph, find_splits};
