/* The Open Graph Benchmark's node-property data sets: tables or .npz arrays in raw/, and tables in split/<scheme>/. */
#include <dirent.h>
#include <stdio.h>
#include <string.h>

#include "ingest/layout_list.h"

static bool find_table(gnn_path *path, const char *folder, const char *part, const char *name)
{
    return gnn_path_find(path, "%s/%s/%s.csv.gz", folder, part, name) ||
           gnn_path_find(path, "%s/%s/%s.csv", folder, part, name);
}

static gnn_status require_table(gnn_path *path, const char *folder, const char *part, const char *name, gnn_error *err)
{
    if (find_table(path, folder, part, name)) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s/%s/%s.csv.gz is missing", folder, part, name);
}

static bool recognises(const char *folder)
{
    gnn_path path;
    return gnn_path_find(&path, "%s/raw/", folder);
}

/* The first n_required arrays must be there. */
static gnn_status find_arrays(const char *archive, const gnn_wanted *wanted, int n_required,
                              const gnn_observer *observer, gnn_error *err)
{
    gnn_status rc = gnn_npz_find(archive, wanted, observer, err);
    for (int i = 0; !rc && i < n_required; i++)
        if (!*wanted[i].path->text)
            rc = gnn_fail(err, GNN_EINPUT, "%s: holds no array named '%s'", archive, wanted[i].key);
    return rc;
}

static gnn_status find_binary(const char *folder, const char *archive, const gnn_observer *observer, gnn_description *d,
                              gnn_error *err)
{
    const gnn_wanted graph[] = {
        {"edge_index", &d->relations[0]->edges.path},
        {"num_nodes_list", &d->types[0]->count.from},
        {"num_edges_list", &d->relations[0]->count.from},
        {"node_feat", &d->types[0]->of[GNN_ROLE_FEATURES].path},
        {0},
    };
    const gnn_wanted labels[] = {{"node_label", &d->types[0]->of[GNN_ROLE_LABELS].path}, {0}};
    gnn_status rc = find_arrays(archive, graph, 3, observer, err);
    gnn_path path;
    if (rc || !gnn_path_find(&path, "%s/raw/node-label.npz", folder)) return rc;
    return find_arrays(path.text, labels, 1, observer, err);
}

static gnn_status find_graph(const char *folder, const gnn_observer *observer, gnn_description *d, gnn_error *err)
{
    gnn_path other;
    gnn_status rc = gnn_describe_plain(d, err);
    if (rc) return rc;
    if (find_table(&other, folder, "raw", "triplet-type-list") ||
        gnn_path_find(&other, "%s/raw/edge_index_dict.npz", folder))
        return gnn_fail(err, GNN_EINPUT, "%s: OGB's heterogeneous layout is not supported", other.text);
    if (gnn_path_find(&other, "%s/raw/data.npz", folder)) return find_binary(folder, other.text, observer, d, err);
    if (find_table(&other, folder, "raw", "edge-feat")) gnn_note(observer, "%s is not used", other.text);
    find_table(&d->types[0]->of[GNN_ROLE_FEATURES].path, folder, "raw", "node-feat");
    find_table(&d->types[0]->of[GNN_ROLE_LABELS].path, folder, "raw", "node-label");
    rc = require_table(&d->relations[0]->edges.path, folder, "raw", "edge", err);
    if (!rc) rc = require_table(&d->types[0]->count.from, folder, "raw", "num-node-list", err);
    if (!rc) rc = require_table(&d->relations[0]->count.from, folder, "raw", "num-edge-list", err);
    return rc;
}

/* Joins the names of the folders in split/ with commas, and counts them. */
static int list_schemes(const char *folder, char *names, size_t capacity)
{
    gnn_path path;
    DIR *listing = gnn_path_find(&path, "%s/split", folder) ? opendir(path.text) : NULL;
    if (!listing) return 0;
    int n = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || !gnn_path_find(&path, "%s/split/%s/", folder, entry->d_name)) continue;
        size_t used = strlen(names);
        snprintf(names + used, capacity - used, "%s%s", n++ ? ", " : "", entry->d_name);
    }
    closedir(listing);
    return n;
}

static gnn_status find_splits(const char *folder, const char *scheme, gnn_description *d, gnn_error *err)
{
    char names[512] = "", part[PATH_MAX];
    int n_schemes = list_schemes(folder, names, sizeof names);
    if (!scheme && n_schemes == 0) return GNN_OK;
    if (!scheme && n_schemes > 1)
        return gnn_fail(err, GNN_EUSAGE, "%s has several splits (%s); choose one with --split", folder, names);
    gnn_path path;
    if (scheme && !gnn_path_find(&path, "%s/split/%s/", folder, scheme))
        return gnn_fail(err, GNN_EUSAGE, "%s has no split named '%s'; it has %s", folder, scheme,
                        n_schemes ? names : "none");

    static const char *const tables[GNN_N_SPLITS] = {"train", "valid", "test"};
    snprintf(part, sizeof part, "split/%s", scheme ? scheme : names);
    gnn_status rc = GNN_OK;
    for (int i = 0; !rc && i < GNN_N_SPLITS; i++)
        rc = require_table(&d->types[0]->of[GNN_ROLE_TRAIN + i].path, folder, part, tables[i], err);
    return rc;
}

const gnn_layout gnn_layout_ogb = {recognises, find_graph, find_splits};
