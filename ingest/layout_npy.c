/* Arrays under their usual names: a folder of .npy files, one .npz, or a dict in a .pt file. */
#include <inttypes.h>
#include <string.h>

#include "base/guard.h"
#include "ingest/arrays.h"
#include "ingest/decimal.h"
#include "ingest/layout_list.h"

static const char *const split_names[GNN_N_SPLITS] = {
    "train|train_idx|train_mask|train_masks",
    "valid|valid_idx|valid_mask|valid_masks|val_idx|val_mask|val_masks",
    "test|test_idx|test_mask|test_masks",
};

static bool recognises(const char *source)
{
    if (!gnn_is_folder(source)) return gnn_holds_keys(source);
    /* GraphBolt's metadata may well list an edges.npy. */
    return gnn_path_matches(source, "@(edges|edge_index).npy") && !gnn_layout_graphbolt.recognises(source);
}

static gnn_status open_listing(gnn_listing *l, const char *source, gnn_error *err)
{
    return gnn_listing_open(l, source, gnn_is_folder(source) ? ".npy" : NULL, err);
}

/* Takes all of `names`, which are separated by '|'. Only one may be there, unless `advice` is NULL. */
static gnn_status take_one(gnn_listing *l, const char *names, gnn_path *path, const char *advice, gnn_error *err)
{
    for (const char *end; *names; names = end + (*end == '|')) {
        gnn_path found;
        end = strchrnul(names, '|');
        if (!gnn_listing_take(l, gnn_path_of("%.*s", (int)(end - names), names).text, &found)) continue;
        if (*path->text && advice)
            return gnn_fail(err, GNN_EUSAGE, "both %s and %s fit; %s", path->text, found.text, advice);
        *path = found;
    }
    return GNN_OK;
}

static gnn_status take_graph(gnn_listing *l, gnn_description *d, gnn_error *err)
{
    const char *const *given = d->options->files, *const by_schema = "name one in a schema .yml";
    gnn_type_files *t = d->types[0];
    gnn_relation_files *r = d->relations[0];
    gnn_status rc = take_one(l, "edges|edge_index", &r->edges.path, "give one of them as the source", err);
    if (!rc && !given[GNN_ROLE_FEATURES])
        rc = take_one(l, "features|node_features|node_feat|feat|x", &t->of[GNN_ROLE_FEATURES].path,
                      "choose with --features", err);
    if (!rc && !given[GNN_ROLE_LABELS])
        rc = take_one(l, "labels|node_labels|node_label|label|y", &t->of[GNN_ROLE_LABELS].path, "choose with --labels",
                      err);
    if (!rc) rc = take_one(l, "edge_features|edge_feat|edge_attr", &r->features.path, by_schema, err);
    if (!rc) rc = take_one(l, "edge_weights|edge_weight", &r->weights.path, by_schema, err);
    if (!rc) rc = take_one(l, "edge_times|edge_time", &r->times.path, by_schema, err);
    gnn_listing_take(l, "num_nodes", &t->count.from);
    for (int i = 0; !rc && i < GNN_N_SPLITS; i++) rc = take_one(l, split_names[i], &(gnn_path){""}, NULL, err);
    if (rc || *r->edges.path.text) return rc;
    if (l->suffixes) return gnn_listing_need(l, "edges", NULL, err);
    return gnn_fail(err, GNN_EINPUT, "%s: holds no array named 'edges' or 'edge_index'; name the edges as %s:NAME",
                    l->place.text, l->place.text);
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    gnn_listing l;
    gnn_status rc = open_listing(&l, source, err);
    if (!rc) rc = gnn_describe_plain(d, err);
    if (!rc) rc = take_graph(&l, d, err);
    gnn_listing_close(&l, rc ? NULL : d);
    return rc;
}

/* Older PyTorch has masks of uint8. */
static gnn_status open_mask(const gnn_file *file, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    gnn_status rc = gnn_stream_open(file->path.text, options, out, err);
    if (!rc) (*out)->boolean = true;
    return rc;
}

/* 0 if the array does not take this index. */
static int64_t count_picked(const char *array, const char *index)
{
    gnn_stream *s;
    const gnn_path name = gnn_path_of("%s%s", array, index);
    gnn_error cause;
    gnn_status rc = gnn_stream_open(name.text, &(gnn_stream_options){.n_threads = 1}, &s, &cause);
    const int64_t n = gnn_probe_fails(rc, &cause) ? 0 : s->n_rows;
    gnn_stream_close(s);
    return n;
}

/* A matrix of masks has the nodes along its longer side. */
static gnn_status choose_mask(gnn_path *path, const char *scheme, bool *chosen, gnn_error *err)
{
    const int64_t n_rows = count_picked(path->text, "[:,0]"), n_columns = count_picked(path->text, "[0,:]"),
                  n = gnn_min(n_rows, n_columns);
    gnn_decimal k = {.is_integer = n == 1};
    if (!n) return GNN_OK;
    if (n_rows == n_columns)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s may hold a mask in each row or in each column; pick them with --train, --valid and --test, "
                        "as in '%s[:,0]'",
                        path->text, path->text);
    if ((scheme && (!*scheme || *gnn_decimal_parse(scheme, &k))) || !k.is_integer || k.integer < 0 || k.integer >= n)
        return gnn_fail(err, GNN_EUSAGE, "%s holds %" PRId64 " splits; choose with --split 0 to --split %" PRId64,
                        path->text, n, n - 1);
    *path = gnn_path_of("%s[%s%" PRId64 "]", path->text, n_rows > n_columns ? ":," : "", k.integer);
    *chosen = true;
    return GNN_OK;
}

static gnn_status find_splits(const char *source, const char *scheme, gnn_description *d, gnn_error *err)
{
    gnn_listing l;
    bool chosen = false;
    gnn_status rc = open_listing(&l, source, err);
    for (int i = 0; !rc && i < GNN_N_SPLITS; i++) {
        gnn_file *file = &d->types[0]->of[GNN_ROLE_TRAIN + i];
        if (d->options->files[GNN_ROLE_TRAIN + i]) continue;
        rc = take_one(&l, split_names[i], &file->path, "choose with --train, --valid or --test", err);
        if (rc || !*file->path.text || !strstr(file->path.text + strlen(source), "_mask")) continue;
        file->open = open_mask;
        rc = choose_mask(&file->path, scheme, &chosen, err);
    }
    gnn_listing_close(&l, NULL);
    return rc || chosen ? rc : gnn_no_named_splits(source, scheme, d, err);
}

const gnn_layout gnn_layout_npy = {recognises, find_graph, find_splits};
