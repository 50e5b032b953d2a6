/* A schema: the user's own list, in YAML, of the files of each node type and each relation. */
#include <stdio.h>
#include <string.h>

#include "ingest/layout_list.h"
#include "ingest/layout_yaml.h"

#define PATTERN "*.y?(a)ml"
#define BOOLEAN "false|true"

static bool recognises(const char *source)
{
    return !gnn_is_folder(source) && gnn_path_matches(source, PATTERN) && !gnn_layout_graphbolt.recognises(source);
}

/* A path, or a mapping that also says how to read it. */
static void read_file(gnn_yaml *y, gnn_yaml_node node, gnn_file *file)
{
    if (node && node->type == YAML_MAPPING_NODE) {
        gnn_yaml_only(y, node, "file|columns|header");
        gnn_yaml_node columns = gnn_yaml_get(y, node, "columns");
        if (snprintf(file->columns, sizeof file->columns, "%s", gnn_yaml_text(y, columns, "")) >=
            (int)sizeof file->columns)
            gnn_yaml_fail(y, columns, "longer than the limit of %zu bytes; use ranges", sizeof file->columns - 1);
        file->header =
            (gnn_header)gnn_yaml_choice(y, gnn_yaml_get(y, node, "header"), "auto|true|false", GNN_HEADER_AUTO);
        node = gnn_yaml_need(y, node, "file");
    }
    gnn_yaml_path(y, node, &file->path);
}

static void read_type(gnn_yaml *y, gnn_yaml_node entry, gnn_description *d)
{
    static const char *const keys[GNN_ROLE_SPLITS + 1] = {"", "features", "labels", "train", "valid", "test", "split"};
    gnn_yaml_only(y, entry, "name|count|first_id|features|labels|train|valid|test|split");
    gnn_type_files *t = gnn_yaml_type(y, entry, gnn_yaml_text(y, gnn_yaml_need(y, entry, "name"), ""), d);
    if (!t) return;
    gnn_yaml_node count = gnn_yaml_get(y, entry, "count"), first_id = gnn_yaml_get(y, entry, "first_id");
    if (count) t->count = (gnn_count){gnn_yaml_place(y, count), true, gnn_yaml_count(y, count, 0)};
    t->first_id = gnn_yaml_choice(y, first_id, "0|1", 0);
    t->any_ids = !count && !first_id;
    for (gnn_role role = GNN_ROLE_FEATURES; role <= GNN_ROLE_SPLITS; role++)
        read_file(y, gnn_yaml_get(y, entry, keys[role]), &t->of[role]);
    t->of[GNN_ROLE_LABELS].may_be_keyed = true;
}

static int read_end(gnn_yaml *y, gnn_yaml_node node, const gnn_description *d)
{
    const char *name = gnn_yaml_text(y, node, "");
    const int type = gnn_description_find(d, name);
    if (type < 0) gnn_yaml_fail(y, node, "the type '%s' is not among the nodes", gnn_excerpt_text(name).text);
    return type;
}

static void read_held_out(gnn_yaml *y, gnn_yaml_node entry, gnn_held_out_files *h)
{
    if (!entry) return;
    gnn_yaml_only(y, entry, "edges|negatives|negative_dsts");
    read_file(y, gnn_yaml_need(y, entry, "edges"), &h->edges);
    read_file(y, gnn_yaml_get(y, entry, "negatives"), &h->negatives);
    read_file(y, gnn_yaml_get(y, entry, "negative_dsts"), &h->negative_dsts);
}

static void read_relation(gnn_yaml *y, gnn_yaml_node entry, gnn_description *d)
{
    gnn_yaml_only(y, entry, "name|src|dst|edges|undirected|features|weights|times|valid|test");
    const char *name = gnn_yaml_text(y, gnn_yaml_need(y, entry, "name"), "");
    const int src = read_end(y, gnn_yaml_need(y, entry, "src"), d),
              dst = read_end(y, gnn_yaml_need(y, entry, "dst"), d);
    gnn_relation_files *r;
    if (y->rc || (y->rc = gnn_describe_relation(d, gnn_yaml_place(y, entry).text, src, name, dst, &r, y->err))) return;
    r->undirected = gnn_yaml_choice(y, gnn_yaml_get(y, entry, "undirected"), BOOLEAN, false);
    read_file(y, gnn_yaml_need(y, entry, "edges"), &r->edges);
    read_file(y, gnn_yaml_get(y, entry, "features"), &r->features);
    read_file(y, gnn_yaml_get(y, entry, "weights"), &r->weights);
    read_file(y, gnn_yaml_get(y, entry, "times"), &r->times);
    read_held_out(y, gnn_yaml_get(y, entry, "valid"), &r->valid);
    read_held_out(y, gnn_yaml_get(y, entry, "test"), &r->test);
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    gnn_yaml y;
    gnn_yaml_open(&y, source, err);
    gnn_yaml_only(&y, y.root, "nodes|relations");
    gnn_yaml_node nodes = gnn_yaml_need(&y, y.root, "nodes"), relations = gnn_yaml_need(&y, y.root, "relations"), entry;
    for (int i = 0; (entry = gnn_yaml_item(&y, nodes, i)); i++) read_type(&y, entry, d);
    for (int i = 0; (entry = gnn_yaml_item(&y, relations, i)); i++) read_relation(&y, entry, d);
    if (!d->n_relations) gnn_yaml_fail(&y, relations, "lists no relation");
    return gnn_yaml_close(&y);
}

const gnn_layout gnn_layout_schema = {recognises, find_graph, gnn_no_named_splits};
