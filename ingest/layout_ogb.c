/* The Open Graph Benchmark's graphs, plain or typed, as tables or as .npz arrays in raw/. */
#include <stdlib.h>
#include <string.h>

#include "ingest/layout_list.h"
#include "ingest/row_reader.h"

static bool recognises(const char *folder)
{
    gnn_path path;
    return gnn_path_find(&path, "%s/raw/", folder);
}

static void take_edge_tables(gnn_listing *l, gnn_relation_files *r)
{
    gnn_listing_take(l, l->suffixes ? "edge-feat" : "edge_feat", &r->features.path);
    gnn_listing_take(l, "edge_weight", &r->weights.path);
    gnn_listing_take(l, "edge_year", &r->times.path);
}

static gnn_status take_edges(gnn_listing *tables, gnn_relation_files *r, gnn_error *err)
{
    take_edge_tables(tables, r);
    gnn_status rc = gnn_listing_need(tables, "edge", &r->edges.path, err);
    return rc ? rc : gnn_listing_need(tables, "num-edge-list", &r->count.from, err);
}

static gnn_status find_plain_text(gnn_listing *tables, gnn_description *d, gnn_error *err)
{
    gnn_status rc = gnn_describe_plain(d, err);
    if (rc) return rc;
    gnn_listing_take(tables, "node-feat", &d->types[0]->of[GNN_ROLE_FEATURES].path);
    gnn_listing_take(tables, "node-label", &d->types[0]->of[GNN_ROLE_LABELS].path);
    rc = take_edges(tables, d->relations[0], err);
    return rc ? rc : gnn_listing_need(tables, "num-node-list", &d->types[0]->count.from, err);
}

static gnn_status find_plain_binary(const char *data, gnn_listing *archives, gnn_description *d, gnn_error *err)
{
    gnn_listing graph = {0}, labels = {0};
    gnn_path path;
    gnn_status rc = gnn_describe_plain(d, err);
    if (rc) return rc;
    rc = gnn_listing_open(&graph, data, NULL, err);
    if (!rc) rc = gnn_listing_need(&graph, "edge_index", &d->relations[0]->edges.path, err);
    if (!rc) rc = gnn_listing_need(&graph, "num_nodes_list", &d->types[0]->count.from, err);
    if (!rc) rc = gnn_listing_need(&graph, "num_edges_list", &d->relations[0]->count.from, err);
    gnn_listing_take(&graph, "node_feat", &d->types[0]->of[GNN_ROLE_FEATURES].path);
    take_edge_tables(&graph, d->relations[0]);
    if (!rc && gnn_listing_take(archives, "node-label", &path)) {
        rc = gnn_listing_open(&labels, path.text, NULL, err);
        if (!rc) rc = gnn_listing_need(&labels, "node_label", &d->types[0]->of[GNN_ROLE_LABELS].path, err);
    }
    gnn_listing_close(&graph, rc ? NULL : d);
    gnn_listing_close(&labels, rc ? NULL : d);
    return rc;
}

/* A header of the types' names, and one row of counts. */
static gnn_status read_types(const gnn_path *path, gnn_description *d, gnn_error *err)
{
    gnn_stream *s;
    gnn_row_reader c = {0};
    const int64_t *counts = NULL;
    gnn_status rc = gnn_stream_open(path->text, &(gnn_stream_options){.n_threads = 1, .separator = ','}, &s, err);
    for (int64_t i = 0; !rc && i < s->top->n_fields; i++)
        rc = gnn_describe_type(d, path->text, s->top->fields[i], NULL, err);
    gnn_stream_close(s);
    if (!rc) rc = gnn_row_reader_open(&c, path->text, (gnn_row_shape){d->n_types, .has_header = true}, err);
    if (!rc) rc = gnn_row_reader_next(&c, &counts, err);
    for (int i = 0; !rc && i < gnn_max(d->n_types, 1); i++) {
        if (c.n_rows != 1 || counts[i] < 0)
            rc = gnn_fail(err, GNN_EINPUT, "%s: expected the types' names above one row of counts", path->text);
        else d->types[i]->count = (gnn_count){*path, true, counts[i]};
    }
    gnn_row_reader_close(&c);
    return rc;
}

/* Gets rows of triplet-type-list, each of three texts. */
static gnn_status add_relations(void *description, const gnn_stream *s, int64_t first, int64_t n, void *cells,
                                gnn_error *err)
{
    (void)first;
    gnn_description *d = description;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; !rc && i < n; i++) {
        const char *const *names = gnn_row_at(s, cells, i);
        gnn_listing tables = {0};
        gnn_relation_files *r;
        rc = gnn_describe_relation(d, gnn_path_of("%s: %s", s->name, s->place(s, i).text).text,
                                   gnn_description_find(d, names[0]), names[1], gnn_description_find(d, names[2]), &r,
                                   err);
        const gnn_path folder =
            gnn_path_of("%s/relations/%s___%s___%s", gnn_path_parent(s->name).text, names[0], names[1], names[2]);
        if (!rc) rc = gnn_listing_open(&tables, folder.text, GNN_OGB_TABLES, err);
        if (!rc) rc = take_edges(&tables, r, err);
        gnn_listing_take(&tables, "edge_reltype", NULL); /* the relation's number, on every row */
        gnn_listing_close(&tables, rc ? NULL : d);
    }
    return rc;
}

static gnn_status read_relations(const char *path, gnn_description *d, gnn_error *err)
{
    gnn_stream *s;
    gnn_status rc = gnn_stream_open(path, &(gnn_stream_options){.n_threads = 1, .separator = ','}, &s, err);
    if (!rc && s->n_columns != 3) rc = gnn_fail(err, GNN_EINPUT, "%s: expected lines like author,writes,paper", path);
    if (!rc) rc = gnn_stream_deselect(s, err);
    for (int i = 0; !rc && i < 3; i++) gnn_stream_select(s, i, GNN_CELL_TEXT);
    if (!rc) rc = gnn_stream_scan(s, &(gnn_scan){"listing relations", .visit = add_relations, .context = d}, NULL, err);
    gnn_stream_close(s);
    return rc;
}

/* The folders tell which types have labels, as nodetype-has-label does. */
static gnn_status find_typed_text(const char *triplets, gnn_listing *tables, gnn_description *d, gnn_error *err)
{
    gnn_path counts;
    gnn_status rc = gnn_listing_need(tables, "num-node-dict", &counts, err);
    if (!rc) rc = read_types(&counts, d, err);
    if (!rc) rc = read_relations(triplets, d, err);
    gnn_listing_take(tables, "nodetype-has-label", NULL);
    for (int i = 0; i < d->n_types; i++)
        for (gnn_role role = GNN_ROLE_FEATURES; !rc && role <= GNN_ROLE_LABELS; role++) {
            const char *name = role == GNN_ROLE_FEATURES ? "node-feat" : "node-label";
            gnn_listing own;
            rc = gnn_listing_open(&own, gnn_path_of("%s/%s/%s", tables->place.text, name, d->types[i]->name).text,
                                  GNN_OGB_TABLES, err);
            gnn_listing_take(&own, name, &d->types[i]->of[role].path);
            gnn_listing_close(&own, rc ? NULL : d);
        }
    return rc;
}

/* Each archive holds an array for each type, or for each relation. DatasetSaver names it after the user's key. */
static gnn_status find_typed_binary(const char *edges, gnn_listing *archives, gnn_description *d, gnn_error *err)
{
    enum { N_NODES, N_EDGES, EDGES, FEATURES, LABELS, EDGE_FEATURES, N_ARCHIVES };
    static const char *const names[N_ARCHIVES] = {"num_nodes_dict", "num_edges_dict", "",
                                                  "node_feat",      "node-label",     "edge_feat"};
    gnn_listing of[N_ARCHIVES] = {0};
    gnn_status rc = GNN_OK;
    for (int i = 0; !rc && i < N_ARCHIVES; i++) {
        gnn_path path = gnn_path_of("%s", i == EDGES ? edges : "");
        if (i < EDGES) rc = gnn_listing_need(archives, names[i], &path, err);
        if (i > EDGES && !gnn_listing_take(archives, gnn_path_of("%s_dict", names[i]).text, &path))
            gnn_listing_take(archives, names[i], &path);
        if (!rc) rc = gnn_listing_open(&of[i], path.text, NULL, err);
    }
    for (gnn_path name, path; !rc && gnn_listing_next(&of[N_NODES], &name, &path);) {
        gnn_type_files *t;
        if ((rc = gnn_describe_type(d, of[N_NODES].place.text, name.text, &t, err))) break;
        t->count.from = path;
        gnn_listing_take(&of[FEATURES], name.text, &t->of[GNN_ROLE_FEATURES].path);
        gnn_listing_take(&of[LABELS], name.text, &t->of[GNN_ROLE_LABELS].path);
    }
    for (gnn_path name, path; !rc && gnn_listing_next(&of[EDGES], &name, &path);) {
        gnn_relation_files *r;
        if ((rc = gnn_describe_triplet(d, edges, name.text, "___", &r, err))) break;
        r->edges.path = path;
        gnn_listing_take(&of[EDGE_FEATURES], name.text, &r->features.path);
        rc = gnn_listing_need(&of[N_EDGES], name.text, &r->count.from, err);
    }
    for (int i = 0; i < N_ARCHIVES; i++) gnn_listing_close(&of[i], rc ? NULL : d);
    return rc || d->n_relations ? rc : gnn_fail(err, GNN_EINPUT, "%s: holds no relation", edges);
}

/* The sets whose reverse edges OGB's loader adds. Only the library records that, and it has none for binary sets. */
static const struct {
    const char *name, *folders, *scheme;
    int64_t n_nodes;
} mirrored[] = {
    {"ogbn-products", "products|ogbn_products|ogbn-products", "sales_ranking", 2449029},
    {"ogbn-proteins", "proteins|ogbn_proteins|ogbn-proteins", "species", 132534},
    {"ogbl-ppa", "ppassoc|ppa|ogbl_ppa|ogbl-ppa", "throughput", 576289},
    {"ogbl-collab", "collab|ogbl_collab|ogbl-collab", "time", 235868},
    {"ogbl-ddi", "ddi|ogbl_ddi|ogbl-ddi", "target", 4267},
};

static void mirror_if_known(const char *folder, gnn_description *d)
{
    char count[32];
    gnn_path whole, path;
    gnn_peek_line(d->types[0]->count.from.text, count, sizeof count); /* It is checked when it is read in earnest. */
    const char *resolved = gnn_path_base(realpath(folder, whole.text) ? whole.text : folder);
    for (size_t i = 0; i < GNN_COUNT_OF(mirrored); i++) {
        const bool named =
            gnn_is_one_of(resolved, mirrored[i].folders) || gnn_is_one_of(gnn_path_base(folder), mirrored[i].folders);
        if (!named && strcmp(count, gnn_integer_text(mirrored[i].n_nodes).text) != 0) continue;
        if (!gnn_path_find(&path, "%s/split/%s/", folder, mirrored[i].scheme)) continue;
        d->relations[0]->undirected = true;
        gnn_note(d->observer,
                 "%s is taken as %s, by its %s and split/%s, so each edge's reverse is added, as OGB's loader does",
                 folder, mirrored[i].name, named ? "name" : "number of nodes", mirrored[i].scheme);
    }
}

static gnn_status find_graph(const char *folder, gnn_description *d, gnn_error *err)
{
    gnn_listing tables = {0}, archives = {0};
    gnn_path path = gnn_path_of("%s/raw", folder);
    gnn_status rc = gnn_listing_open(&tables, path.text, GNN_OGB_TABLES, err);
    if (!rc) rc = gnn_listing_open(&archives, path.text, ".npz", err);
    if (rc) goto done;
    if (gnn_listing_take(&archives, "data", &path)) rc = find_plain_binary(path.text, &archives, d, err);
    else if (gnn_listing_take(&archives, "edge_index_dict", &path))
        rc = find_typed_binary(path.text, &archives, d, err);
    else if (gnn_listing_take(&tables, "triplet-type-list", &path)) rc = find_typed_text(path.text, &tables, d, err);
    else if (!(rc = find_plain_text(&tables, d, err))) mirror_if_known(folder, d);
done:
    gnn_listing_close(&tables, rc ? NULL : d);
    gnn_listing_close(&archives, rc ? NULL : d);
    return rc;
}

const gnn_layout gnn_layout_ogb = {recognises, find_graph, gnn_ogb_find_splits};
