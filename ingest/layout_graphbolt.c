/* DGL GraphBolt's OnDiskDataset: metadata.yaml lists the files. Keys that DGL leaves free are ignored. */
#include <inttypes.h>
#include <string.h>

#include "ingest/layout_list.h"
#include "ingest/layout_yaml.h"
#include "ingest/row_reader.h"

#define METADATA "metadata.yaml"

static bool recognises(const char *source)
{
    return gnn_path_matches(source, METADATA);
}

/* Opens the file in any case. */
static void open_metadata(gnn_yaml *y, const char *source, gnn_path *path, gnn_error *err)
{
    *path = gnn_path_of("%s%s", source, gnn_is_folder(source) ? "/" METADATA : "");
    gnn_yaml_open(y, path->text, err);
}

/* The streams go by a file's name, so that must agree with the declared format. */
static void read_file(gnn_yaml *y, gnn_yaml_node entry, gnn_file *file)
{
    gnn_yaml_node path = gnn_yaml_need(y, entry, "path");
    const int format = gnn_yaml_choice(y, gnn_yaml_need(y, entry, "format"), "csv|numpy|torch", 0);
    const char *text = gnn_yaml_text(y, path, "");
    if (*text == '/' || strstr(gnn_path_of("/%s/", text).text, "/../"))
        gnn_yaml_fail(y, path, "'%s' leads out of the data set's folder", gnn_excerpt_text(text).text);
    gnn_yaml_path(y, path, &file->path);
    if (!y->rc && format != (gnn_path_matches(file->path.text, "*.npy")      ? 1
                             : gnn_path_matches(file->path.text, "*.pt?(h)") ? 2
                                                                             : 0))
        gnn_yaml_fail(y, path, "'%s' does not end as its format requires: .npy for numpy, .pt for torch",
                      gnn_excerpt_text(text).text);
    if (!format) file->header = GNN_HEADER_NO;
}

static gnn_type_files *type_of(gnn_yaml *y, gnn_yaml_node entry, gnn_description *d)
{
    const char *name = gnn_yaml_text(y, gnn_yaml_get(y, entry, "type"), "node");
    const int type = gnn_description_find(d, name);
    if (type < 0) gnn_yaml_fail(y, entry, "the type '%s' is not among graph.nodes", gnn_excerpt_text(name).text);
    return y->rc ? NULL : d->types[type];
}

static const char *triplet_of(gnn_yaml *y, gnn_yaml_node entry)
{
    return gnn_yaml_text(y, gnn_yaml_get(y, entry, "type"), "node:edge:node");
}

static gnn_relation_files *relation_of(gnn_yaml *y, gnn_yaml_node entry, gnn_description *d)
{
    const char *name = triplet_of(y, entry);
    for (gnn_relation_files **r = d->relations; !y->rc && r < d->relations + d->n_relations; r++)
        if (!strcmp(name,
                    gnn_path_of("%s:%s:%s", d->types[(*r)->src_type]->name, (*r)->name, d->types[(*r)->dst_type]->name)
                        .text))
            return *r;
    gnn_yaml_fail(y, entry, "the type '%s' is not among graph.edges", gnn_excerpt_text(name).text);
    return NULL;
}

static void read_graph(gnn_yaml *y, gnn_description *d)
{
    gnn_yaml_node entry = gnn_yaml_get(y, y->root, "graph_topology");
    if (entry)
        gnn_yaml_fail(y, entry, "this is a preprocessed copy, whose graph is a pickle; ingest the original folder");
    gnn_yaml_node graph = gnn_yaml_need(y, y->root, "graph"), nodes = gnn_yaml_need(y, graph, "nodes"),
                  edges = gnn_yaml_need(y, graph, "edges");
    for (int i = 0; (entry = gnn_yaml_item(y, nodes, i)); i++) {
        gnn_type_files *t = gnn_yaml_type(y, entry, gnn_yaml_text(y, gnn_yaml_get(y, entry, "type"), "node"), d);
        if (t)
            t->count =
                (gnn_count){gnn_yaml_place(y, entry), true, gnn_yaml_count(y, gnn_yaml_need(y, entry, "num"), 0)};
    }
    const int n_types = d->n_types;
    for (int i = 0; (entry = gnn_yaml_item(y, edges, i)); i++) {
        gnn_relation_files *r;
        const char *name = triplet_of(y, entry);
        if (y->rc || (y->rc = gnn_describe_triplet(d, gnn_yaml_place(y, entry).text, name, ":", &r, y->err))) return;
        if (d->n_types > n_types)
            gnn_yaml_fail(y, entry, "the type '%s' is not among graph.nodes", d->types[n_types]->name);
        read_file(y, entry, &r->edges);
    }
    if (!d->n_relations) gnn_yaml_fail(y, edges, "lists no edges");
}

/* Where a named feature goes, or NULL. */
static gnn_file *slot_for(gnn_yaml *y, gnn_yaml_node entry, const char *name, gnn_description *d)
{
    const int domain = gnn_yaml_choice(y, gnn_yaml_need(y, entry, "domain"), "node|edge|graph", 2);
    const bool features = gnn_is_one_of(name, "feat|feats|feature|features|x");
    gnn_type_files *t = domain == 0 ? type_of(y, entry, d) : NULL;
    gnn_relation_files *r = domain == 1 ? relation_of(y, entry, d) : NULL;
    if (t && features) return &t->of[GNN_ROLE_FEATURES];
    if (!r) return NULL;
    return features                                ? &r->features
           : gnn_is_one_of(name, "weight")         ? &r->weights
           : gnn_is_one_of(name, "time|timestamp") ? &r->times
                                                   : NULL;
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    gnn_path path;
    gnn_yaml y;
    open_metadata(&y, source, &path, err);
    read_graph(&y, d);
    gnn_yaml_node list = gnn_yaml_get(&y, y.root, "feature_data"), entry;
    for (int i = 0; (entry = gnn_yaml_item(&y, list, i)); i++) {
        const char *name = gnn_yaml_text(&y, gnn_yaml_need(&y, entry, "name"), "");
        gnn_file *file = slot_for(&y, entry, name, d);
        if (file && *file->path.text)
            gnn_yaml_fail(&y, entry, "'%s' has the same use as %s; rename the one to leave out", name, file->path.text);
        if (file) read_file(&y, entry, file);
        else if (!y.rc)
            gnn_note(d->observer, "%s: '%s' is not used; features are named feat", gnn_yaml_place(&y, entry).text,
                     gnn_excerpt_text(name).text);
    }
    return gnn_yaml_close(&y);
}

enum { SEEDS, LABELS };

/* The next pair of seeds whose label is the stream's setting. */
static gnn_status next_with_label(gnn_pair_stream *p, int64_t index, int64_t pair[2], gnn_error *err)
{
    (void)index;
    for (const int64_t *seeds, *label;;) {
        gnn_status rc = gnn_row_reader_next(&p->in[SEEDS], &seeds, err);
        if (!rc) rc = gnn_row_reader_next(&p->in[LABELS], &label, err);
        if (rc) return rc;
        if (!seeds || !label)
            return gnn_fail(err, GNN_EINPUT, "%s: has changed since the first pass over it", p->base.name);
        memcpy(pair, seeds, 2 * sizeof *pair);
        if (*label == p->setting) return GNN_OK;
    }
}

static gnn_status open_with_label(const gnn_file *file, const gnn_stream_options *options, gnn_stream **out,
                                  gnn_error *err)
{
    (void)options;
    gnn_status rc = gnn_pair_stream_open(file->path.text, next_with_label, out, err);
    gnn_pair_stream *p = (gnn_pair_stream *)*out;
    if (!rc) rc = gnn_row_reader_open(&p->in[SEEDS], file->path.text, (gnn_row_shape){.n_columns = 2}, err);
    if (!rc) rc = gnn_row_reader_open(&p->in[LABELS], file->other.text, (gnn_row_shape){.n_columns = 1}, err);
    if (rc) return rc;
    gnn_row_reader *labels = &p->in[LABELS];
    p->setting = file->numbers[0];
    rc = gnn_stream_check_rows(labels->stream, p->in[SEEDS].stream->n_rows, file->path.text, err);
    for (const int64_t *label; !rc && !(rc = gnn_row_reader_next(labels, &label, err)) && label;) {
        if (*label != 0 && *label != 1)
            rc = gnn_fail_row(err, labels->stream, labels->at, "a pair's label is 0 or 1, not %" PRId64, *label);
        p->base.n_rows += *label == p->setting;
    }
    gnn_stream_rewind(&p->base);
    return rc;
}

/* The files of one type in a train_set, validation_set or test_set. */
typedef struct item_set {
    gnn_file seeds, labels, indexes, negative_dsts;
} item_set;

static void read_links(gnn_yaml *y, gnn_yaml_node entry, const item_set *set, int split, gnn_description *d)
{
    gnn_relation_files *r = relation_of(y, entry, d);
    if (!r || !split) return; /* Training draws its pairs from the graph. */
    gnn_held_out_files *h = split == 1 ? &r->valid : &r->test;
    *h = (gnn_held_out_files){.edges = set->seeds, .negative_dsts = set->negative_dsts};
    h->edges.open = gnn_open_rows;
    if (!*set->labels.path.text) return;
    h->edges = (gnn_file){set->seeds.path, .open = open_with_label, .other = set->labels.path, .numbers = {1}};
    if (*set->indexes.path.text)
        gnn_note(d->observer, "%s: the negative pairs, which are grouped by indexes, are left out",
                 set->seeds.path.text);
    else h->negatives = (gnn_file){set->seeds.path, .open = open_with_label, .other = set->labels.path};
}

static void read_set(gnn_yaml *y, gnn_yaml_node entry, int split, gnn_description *d)
{
    item_set set = {0};
    gnn_file *const slots[] = {&set.seeds, &set.seeds, &set.seeds, &set.labels, &set.indexes, &set.negative_dsts};
    gnn_yaml_node list = gnn_yaml_need(y, entry, "data"), item;
    for (int i = 0; (item = gnn_yaml_item(y, list, i)); i++) {
        gnn_file *file = slots[gnn_yaml_choice(y, gnn_yaml_need(y, item, "name"),
                                               "seeds|seed_nodes|node_pairs|labels|indexes|negative_dsts", 0)];
        if (*file->path.text) gnn_yaml_fail(y, item, "repeats an earlier entry of this set");
        read_file(y, item, file);
    }
    if (!*set.seeds.path.text) gnn_yaml_fail(y, entry, "the set has no seeds");
    gnn_stream *s = NULL;
    if (!y->rc) y->rc = gnn_stream_open(set.seeds.path.text, &(gnn_stream_options){.n_threads = 1}, &s, y->err);
    const bool of_links = s && s->n_columns == 2;
    gnn_stream_close(s);
    if (of_links) read_links(y, entry, &set, split, d);
    gnn_type_files *t = of_links ? NULL : type_of(y, entry, d);
    if (!t) return;
    if (*t->of[GNN_ROLE_TRAIN + split].path.text) gnn_yaml_fail(y, entry, "the type '%s' is listed twice", t->name);
    t->of[GNN_ROLE_TRAIN + split] = set.seeds;
    t->seed_labels[split] = set.labels;
}

static gnn_yaml_node choose_task(gnn_yaml *y, const char *wanted)
{
    gnn_yaml_node tasks = gnn_yaml_get(y, y->root, "tasks"), task, found = NULL;
    gnn_path names = {""};
    int n = 0;
    for (; (task = gnn_yaml_item(y, tasks, n)); n++) {
        const char *name = gnn_yaml_text(y, gnn_yaml_get(y, task, "name"), "");
        names = gnn_path_of("%s%s%s", names.text, n ? ", " : "", gnn_excerpt_text(name).text);
        if (!wanted || !strcmp(name, wanted)) found = task;
    }
    if (!y->rc && wanted && !found)
        y->rc = gnn_fail(y->err, GNN_EUSAGE, "%s has no task named '%s'; it has %s", y->path, wanted,
                         n ? names.text : "none");
    if (!y->rc && !wanted && n > 1)
        y->rc = gnn_fail(y->err, GNN_EUSAGE, "%s has several tasks (%s); choose one with --split", y->path, names.text);
    return found;
}

static gnn_status find_splits(const char *source, const char *scheme, gnn_description *d, gnn_error *err)
{
    static const char *const sets[GNN_N_SPLITS] = {"train_set", "validation_set", "test_set"};
    gnn_path path;
    gnn_yaml y;
    open_metadata(&y, source, &path, err);
    gnn_yaml_node task = choose_task(&y, scheme), entry;
    for (int split = 0; split < GNN_N_SPLITS; split++)
        for (int i = 0; (entry = gnn_yaml_item(&y, gnn_yaml_get(&y, task, sets[split]), i)); i++)
            read_set(&y, entry, split, d);
    return gnn_yaml_close(&y);
}

const gnn_layout gnn_layout_graphbolt = {recognises, find_graph, find_splits};
