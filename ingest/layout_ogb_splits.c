/* The Open Graph Benchmark's split/SCHEME/: nodes in tables or in split_dict.pt, and held-out edges in dicts. */
#include "ingest/layout_list.h"

static const char *const names[GNN_N_SPLITS] = {"train", "valid", "test"};

/* Leaves *path alone if there is none to choose. */
static gnn_status choose_scheme(const char *folder, const char *scheme, gnn_path *path, gnn_error *err)
{
    gnn_listing l;
    gnn_status rc = gnn_listing_open(&l, gnn_path_of("%s/split", folder).text, "/", err);
    gnn_path all = gnn_listing_names(&l), name;
    if (!rc && scheme && !gnn_listing_take(&l, scheme, path))
        rc = gnn_fail(err, GNN_EUSAGE, "%s has no split named '%s'; it has %s", folder, scheme,
                      *all.text ? all.text : "none");
    if (!rc && !scheme && gnn_listing_next(&l, &name, path) && gnn_listing_next(&l, &name, NULL))
        rc = gnn_fail(err, GNN_EUSAGE, "%s has several splits (%s); choose one with --split", folder, all.text);
    gnn_listing_close(&l, NULL);
    return rc;
}

static gnn_status find_tables(const char *folder, gnn_type_files *t, gnn_error *err)
{
    gnn_listing l;
    gnn_status rc = gnn_listing_open(&l, folder, GNN_OGB_TABLES, err);
    for (int i = 0; !rc && i < GNN_N_SPLITS; i++)
        rc = gnn_listing_need(&l, names[i], &t->of[GNN_ROLE_TRAIN + i].path, err);
    gnn_listing_close(&l, NULL);
    return rc;
}

static gnn_status find_typed_tables(const char *folder, gnn_description *d, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    bool found = false;
    for (int i = 0; !rc && i < d->n_types; i++) {
        const gnn_path own = gnn_path_of("%s/%s", folder, d->types[i]->name);
        if (gnn_is_folder(own.text)) rc = find_tables(own.text, d->types[i], err), found = true;
    }
    return found ? rc : find_tables(folder, d->types[0], err);
}

static bool take(gnn_listing *l, const char *prefix, const char *key, gnn_file *file)
{
    return gnn_listing_take(l, gnn_path_of("%s%s", prefix, key).text, &file->path);
}

/* The keys start with `prefix`. */
static gnn_status take_held_out(gnn_listing *l, const char *prefix, gnn_held_out_files *h, gnn_error *err)
{
    h->edges.open = h->negatives.open = gnn_open_rows;
    take(l, prefix, "edge_neg", &h->negatives);
    if (take(l, prefix, "edge", &h->edges)) return GNN_OK;
    const bool triples = take(l, prefix, "head", &h->edges);
    take(l, prefix, triples ? "tail_neg" : "target_node_neg", &h->negative_dsts);
    gnn_status rc =
        triples ? GNN_OK : gnn_listing_need(l, gnn_path_of("%ssource_node", prefix).text, &h->edges.path, err);
    return rc ? rc
              : gnn_listing_need(l, gnn_path_of("%s%s", prefix, triples ? "tail" : "target_node").text, &h->dsts.path,
                                 err);
}

/* raw/ holds the training edges, so train.pt adds nothing. */
static gnn_status find_link_dicts(const char *folder, gnn_description *d, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int i = 1; !rc && i < GNN_N_SPLITS; i++) {
        gnn_listing l = {0};
        gnn_path path;
        rc = gnn_path_need(&path, folder, gnn_path_of("%s.pt", names[i]).text, err);
        if (!rc) rc = gnn_listing_open(&l, path.text, NULL, err);
        if (!rc) rc = take_held_out(&l, "", i == 1 ? &d->relations[0]->valid : &d->relations[0]->test, err);
        gnn_listing_close(&l, rc ? NULL : d);
    }
    return rc;
}

static gnn_status read_split_dict(gnn_listing *l, gnn_description *d, gnn_error *err)
{
    bool of_nodes = false;
    for (int i = 0; i < GNN_N_SPLITS; i++)
        for (int type = 0; type < d->n_types; type++) {
            gnn_file *file = &d->types[type]->of[GNN_ROLE_TRAIN + i];
            of_nodes |= (d->n_types == 1 && take(l, names[i], "", file)) ||
                        take(l, gnn_path_of("%s/", names[i]).text, d->types[type]->name, file);
        }
    if (of_nodes || d->n_relations > 1) return GNN_OK;
    gnn_held_out_files train = {0};
    gnn_status rc = take_held_out(l, "train/", &train, err);
    if (!rc) rc = take_held_out(l, "valid/", &d->relations[0]->valid, err);
    return rc ? rc : take_held_out(l, "test/", &d->relations[0]->test, err);
}

gnn_status gnn_ogb_find_splits(const char *folder, const char *scheme, gnn_description *d, gnn_error *err)
{
    gnn_path chosen = {""}, path;
    gnn_status rc = choose_scheme(folder, scheme, &chosen, err);
    if (rc || !*chosen.text) return rc;
    if (gnn_path_find(&path, "%s/split_dict.pt", chosen.text)) {
        gnn_listing l;
        rc = gnn_listing_open(&l, path.text, NULL, err);
        if (!rc) rc = read_split_dict(&l, d, err);
        gnn_listing_close(&l, rc ? NULL : d);
        return rc;
    }
    if (!gnn_path_find(&path, "%s/train.pt", chosen.text)) return find_typed_tables(chosen.text, d, err);
    if (d->n_relations == 1) return find_link_dicts(chosen.text, d, err);
    gnn_note(d->observer, "%s is not used: its held-out edges mix the relations", chosen.text);
    return GNN_OK;
}
