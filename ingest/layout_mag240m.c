/* OGB-LSC's MAG240M: counts and splits in two dicts, and arrays in processed/. */
#include "ingest/layout_list.h"

static bool recognises(const char *folder)
{
    gnn_path path;
    return gnn_path_find(&path, "%s/meta.pt", folder) && gnn_path_find(&path, "%s/processed/paper/", folder);
}

static gnn_status open_dict(gnn_listing *l, const char *folder, const char *name, gnn_error *err)
{
    gnn_path path;
    gnn_status rc = gnn_path_need(&path, folder, name, err);
    return rc ? rc : gnn_listing_open(l, path.text, NULL, err);
}

static gnn_status find_graph(const char *folder, gnn_description *d, gnn_error *err)
{
    static const char *const relations[] = {"paper___cites___paper", "author___writes___paper",
                                            "author___affiliated_with___institution"};
    gnn_listing meta = {0}, papers = {0};
    gnn_status rc = open_dict(&meta, folder, "meta.pt", err);
    for (size_t i = 0; !rc && i < GNN_COUNT_OF(relations); i++) {
        gnn_relation_files *r;
        rc = gnn_describe_triplet(d, folder, relations[i], "___", &r, err);
        if (!rc)
            rc = gnn_path_need(&r->edges.path, folder, gnn_path_of("processed/%s/edge_index.npy", relations[i]).text,
                               err);
    }
    for (int i = 0; !rc && i < d->n_types; i++)
        rc = gnn_listing_need(&meta, d->types[i]->name, &d->types[i]->count.from, err);
    if (!rc) rc = gnn_listing_open(&papers, gnn_path_of("%s/processed/paper", folder).text, ".npy", err);
    if (!rc) rc = gnn_listing_need(&papers, "node_feat", &d->types[0]->of[GNN_ROLE_FEATURES].path, err);
    if (!rc) rc = gnn_listing_need(&papers, "node_label", &d->types[0]->of[GNN_ROLE_LABELS].path, err);
    gnn_listing_close(&meta, NULL);
    gnn_listing_close(&papers, rc ? NULL : d);
    return rc;
}

static gnn_status find_splits(const char *folder, const char *scheme, gnn_description *d, gnn_error *err)
{
    gnn_listing splits = {0};
    gnn_status rc = gnn_no_named_splits(folder, scheme, d, err);
    if (!rc) rc = open_dict(&splits, folder, "split_dict.pt", err);
    if (!rc) rc = gnn_listing_need(&splits, "train", &d->types[0]->of[GNN_ROLE_TRAIN].path, err);
    if (!rc) rc = gnn_listing_need(&splits, "valid", &d->types[0]->of[GNN_ROLE_VALID].path, err);
    if (!rc)
        gnn_note(d->observer, "%s: the test papers' labels are hidden, so the store has no test split",
                 splits.place.text);
    gnn_listing_close(&splits, NULL);
    return rc;
}

const gnn_layout gnn_layout_mag240m = {recognises, find_graph, find_splits};
