/* The Illinois Graph Benchmark, plain or heterogeneous: a folder of arrays for each type and each relation. In the two
 * largest sizes some of the .npy files are bare float32. */
#include <stdio.h>
#include <string.h>

#include "ingest/array_formats.h"
#include "ingest/layout_list.h"

#define CITATIONS "paper__cites__paper"

enum { FEATURE_DIM = 1024, FULL_PAPERS = 269346174 };

/* In the order of --igb-classes, after its default. In the full size, only the first papers are labelled. */
static const struct {
    const char *file;
    int64_t n_labelled_in_full;
} tasks[] = {{"node_label_19.npy", 227130858}, {"node_label_2K.npy", 157675969}};

static bool find_root(gnn_path *root, const char *source)
{
    gnn_path path;
    const bool inner = gnn_path_find(&path, "%s/processed/" CITATIONS, source);
    *root = gnn_path_of("%s%s", source, inner ? "/processed" : "");
    return inner || gnn_path_find(&path, "%s/" CITATIONS, source);
}

static bool recognises(const char *source)
{
    gnn_path root;
    return find_root(&root, source);
}

/* Has the file read as bare rows of this width, unless it has NumPy's header. */
static void allow_bare(gnn_file *file, int width)
{
    char start[sizeof GNN_NPY_MAGIC] = "";
    FILE *f = fopen(file->path.text, "re");
    if (!f) return;
    if (fread(start, sizeof start - 1, 1, f) != 1 || strcmp(start, GNN_NPY_MAGIC) != 0)
        file->path = gnn_path_of("%s:float32x%d", file->path.text, width);
    fclose(f);
}

static gnn_status find_labels(const char *root, gnn_description *d, gnn_error *err)
{
    gnn_path paths[2];
    const int chosen = d->options->igb_classes;
    gnn_file *labels = &d->types[0]->of[GNN_ROLE_LABELS];
    for (int i = 0; i < 2; i++) gnn_path_find(&paths[i], "%s/paper/%s", root, tasks[i].file);
    if (d->options->files[GNN_ROLE_LABELS]) return GNN_OK;
    if (!chosen && *paths[0].text && *paths[1].text)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s has two sets of labels; choose with --igb-classes 19 or --igb-classes 2983", root);
    labels->path = paths[!*paths[0].text];
    gnn_status rc =
        chosen ? gnn_path_need(&labels->path, root, gnn_path_of("paper/%s", tasks[chosen - 1].file).text, err) : GNN_OK;
    allow_bare(labels, 1);
    return rc;
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    gnn_path root, name, path;
    gnn_listing folders = {0};
    gnn_status rc = find_root(&root, source) ? gnn_listing_open(&folders, root.text, "/", err)
                                             : gnn_path_need(&path, source, CITATIONS, err);
    if (!rc) rc = gnn_describe_type(d, source, "paper", NULL, err);
    while (!rc && gnn_listing_next(&folders, &name, &path)) {
        gnn_relation_files *r;
        if (!strstr(name.text, "__")) continue;
        rc = gnn_describe_triplet(d, root.text, name.text, "__", &r, err);
        if (!rc) rc = gnn_path_need(&r->edges.path, path.text, "edge_index.npy", err);
        if (!rc) r->edges.open = gnn_open_rows;
    }
    gnn_listing_close(&folders, NULL);
    for (int i = 0; !rc && i < d->n_types; i++) {
        gnn_file *features = &d->types[i]->of[GNN_ROLE_FEATURES];
        gnn_path_find(&features->path, "%s/%s/node_feat.npy", root.text, d->types[i]->name);
        allow_bare(features, FEATURE_DIM);
    }
    return rc ? rc : find_labels(root.text, d, err);
}

/* There are no files of splits. IGB's loader cuts the full size in order of id, and shuffles the others. */
static gnn_status find_splits(const char *source, const char *scheme, gnn_description *d, gnn_error *err)
{
    gnn_type_files *papers = d->types[0];
    const char *labels = papers->of[GNN_ROLE_LABELS].path.text;
    gnn_stream *s = NULL;
    gnn_status rc = gnn_no_named_splits(source, scheme, d, err);
    if (!rc && *labels) rc = gnn_stream_open(labels, &(gnn_stream_options){.n_threads = 1}, &s, err);
    if (s && s->n_rows == FULL_PAPERS) {
        const int64_t n = tasks[strstr(gnn_path_base(labels), tasks[1].file) != NULL].n_labelled_in_full;
        memcpy(papers->sizes, (int64_t[]){n * 3 / 5, n / 5, n - n * 3 / 5 - n / 5}, sizeof papers->sizes);
    }
    gnn_stream_close(s);
    return rc;
}

const gnn_layout gnn_layout_igb = {recognises, find_graph, find_splits};
